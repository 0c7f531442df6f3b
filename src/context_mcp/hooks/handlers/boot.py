"""Give each window its boot bundle."""

from context_mcp.hooks.context import Occasion


def send_bundle(occasion: Occasion) -> None:
    event = occasion.event
    if event.cause == "resume":  # The client has kept what was sent before.
        return
    if event.subagent and not event.cause:
        with occasion.window(write=False) as window:
            if window.has("boot"):  # A subagent that is being continued.
                return
    _send(occasion)


def send_bundle_late(occasion: Occasion) -> None:
    """Some clients have no event after a compaction, so the first that can carry text stands in."""
    if occasion.client.reports_compaction or not occasion.carries_context or not occasion.event.session:
        return
    with occasion.window(write=False) as window:
        is_due = window.number > 1 and not window.has("boot")
    if is_due:
        _send(occasion)


def _send(occasion: Occasion) -> None:
    from context_mcp.features.boot.bundle import bundle
    from context_mcp.hooks.handlers.compaction import offer_checkpoint

    event, lean = occasion.event, bool(occasion.event.subagent)
    caller = occasion.caller._replace(agent=event.agent_type) if lean else occasion.caller
    arguments = {"cause": event.cause, "agent": caller.agent}
    occasion.push("boot", arguments, occasion.config.budget.boot, bundle(occasion.workspace, caller, lean=lean))
    offer_checkpoint(occasion)
