"""Give each window its boot bundle."""

from context_mcp.core.delivery.sender import Compose
from context_mcp.hooks.context import HookContext, unconfirmed
from context_mcp.hooks.handlers.compaction import offer_checkpoint


def send_bundle(hook: HookContext) -> None:
    """Push the bundle at the start of a conversation, unless the model already has it."""
    event = hook.event
    if not hook.carries_context:
        return
    if event.cause == "resume" and hook.client.keeps_start_text:  # The client has kept what was sent before.
        return
    if event.subagent and not event.cause:
        with hook.window(write=False) as window:
            if window.has("boot"):  # A subagent that is being continued.
                return
    _send(hook)


def send_bundle_late(hook: HookContext) -> None:
    """Push the bundle at the first chance in a window, if no start could be relied on to carry it.

    That is so after a compaction in a client that has no event at its end, and in every window of a client that
    discards a start's text or does not wait for it.
    """
    client = hook.client
    if not (client.takes_bundle_late and hook.carries_context and hook.event.session):
        return
    with hook.window(write=False) as window:
        is_due = (window.number > 1 or not client.takes_text_at_start) and not window.has("boot")
    if is_due:
        _send(hook)


def bundle_for_brief(hook: HookContext) -> None:
    """Add a lean bundle to the brief of the subagent that is being dispatched, and count it in that one's window."""
    event = hook.event
    key = next((key for key, value in event.arguments.items() if event.text and value == event.text), None)
    if key is None:
        return
    hook.reassign(hook.dispatched, event.agent_type)
    try:
        arguments, compose = _bundle(hook)
        text = hook.deliver("boot", arguments, hook.config.budget.boot, compose, binding=False)
    finally:
        hook.reassign(event.subagent, event.agent_type)
    if text:
        given = hook.response.arguments or event.arguments
        hook.response.arguments = {**given, key: f"{given[key]}\n\n{text}"}


def _send(hook: HookContext) -> None:
    """Push the bundle, and then any checkpoint."""
    arguments, compose = _bundle(hook)
    if hook.event.kind == "start" and not hook.is_awaited:
        compose = unconfirmed(compose)
    hook.push("boot", arguments, hook.config.budget.boot, compose)
    offer_checkpoint(hook)


def _bundle(hook: HookContext) -> tuple[dict[str, str], Compose]:
    """Return the ledger's arguments for the bundle, and the function that writes it. A subagent's is lean."""
    from context_mcp.features.boot.api import bundle  # It needs the index and the parsers.

    event = hook.event
    lean = bool(event.subagent)
    caller = hook.caller._replace(agent=event.agent_type) if lean else hook.caller
    compose = bundle(hook.workspace, caller, lean=lean, inherited=event.inherited)
    return {"cause": event.cause, "agent": caller.agent}, compose
