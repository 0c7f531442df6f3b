"""Give each window its boot bundle."""

from context_mcp.hooks.context import HookContext
from context_mcp.hooks.handlers.compaction import offer_checkpoint


def send_bundle(hook: HookContext) -> None:
    """Push the bundle at the start of a conversation, unless the model already has it."""
    event = hook.event
    if event.cause == "resume":  # The client has kept what was sent before.
        return
    if event.subagent and not event.cause:
        with hook.window(write=False) as window:
            if window.has("boot"):  # A subagent that is being continued.
                return
    _send(hook)


def send_bundle_late(hook: HookContext) -> None:
    """Push the bundle at the first chance after a compaction, for clients that have no event at its end."""
    if hook.client.reports_compaction or not hook.carries_context or not hook.event.session:
        return
    with hook.window(write=False) as window:
        is_due = window.number > 1 and not window.has("boot")
    if is_due:
        _send(hook)


def _send(hook: HookContext) -> None:
    """Push the bundle, which is lean for a subagent, and then any checkpoint."""
    from context_mcp.features.boot.api import bundle  # It needs the index and the parsers.

    event = hook.event
    lean = bool(event.subagent)
    caller = hook.caller._replace(agent=event.agent_type) if lean else hook.caller
    arguments = {"cause": event.cause, "agent": caller.agent}
    compose = bundle(hook.workspace, caller, lean=lean, inherited=event.inherited)
    hook.push("boot", arguments, hook.config.budget.boot, compose)
    offer_checkpoint(hook)
