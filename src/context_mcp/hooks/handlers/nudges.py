"""After a tool, remind the agent of one policy, if it is time."""

from context_mcp.hooks.context import HookContext


def remind(hook: HookContext) -> None:
    event = hook.event
    if not (event.session and hook.carries_context and (facets := hook.config.nudges.facets)):
        return
    from context_mcp.features.nudges.firing import Activity, nudge

    files = event.files if any(facet.files for facet in facets) else ()
    activity = Activity((event.tool, event.action), [path for file in files if (path := hook.path_of(file))])
    nudge(hook.workspace, hook.caller, activity, hook.push)
