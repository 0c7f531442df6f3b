"""After a tool, remind the agent of one policy, if it is time."""

from context_mcp.hooks.context import HookContext


def remind(hook: HookContext) -> None:
    """Count this tool call, and push a nudge if one is due."""
    event = hook.event
    if not (event.session and hook.carries_context and hook.config.nudges.facets):
        return
    from context_mcp.features.nudges.events import Activity, nudge

    paths = []
    if any(facet.files for facet in hook.config.nudges.facets):
        paths = [path for path in map(hook.path_of, event.files) if path]
    nudge(hook.workspace, hook.caller, Activity((event.tool, event.action), paths), hook.push)
