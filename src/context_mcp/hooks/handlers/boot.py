"""Give each window its boot bundle."""

from context_mcp.hooks.context import HookContext


def send_bundle(hook: HookContext) -> None:
    event = hook.event
    if event.cause == "resume":  # The client has kept what was sent before.
        return
    if event.subagent and not event.cause:
        with hook.window(write=False) as window:
            if window.has("boot"):  # A subagent that is being continued.
                return
    _send(hook)


def send_bundle_late(hook: HookContext) -> None:
    """Some clients have no event after a compaction, so the first that can carry text stands in."""
    if hook.client.reports_compaction or not hook.carries_context or not hook.event.session:
        return
    with hook.window(write=False) as window:
        is_due = window.number > 1 and not window.has("boot")
    if is_due:
        _send(hook)


def _send(hook: HookContext) -> None:
    from context_mcp.features.boot.bundle import bundle
    from context_mcp.hooks.handlers.compaction import offer_checkpoint

    event, lean = hook.event, bool(hook.event.subagent)
    caller = hook.caller._replace(agent=event.agent_type) if lean else hook.caller
    arguments = {"cause": event.cause, "agent": caller.agent}
    hook.push("boot", arguments, hook.config.budget.boot, bundle(hook.workspace, caller, lean=lean))
    offer_checkpoint(hook)
