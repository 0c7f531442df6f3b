"""After a tool, remind the agent of one policy, if it is time."""

from context_mcp.hooks.context import Occasion


def remind(occasion: Occasion) -> None:
    event = occasion.event
    if not (event.session and occasion.carries_context and (facets := occasion.config.nudges.facets)):
        return
    from context_mcp.features.nudges.firing import Activity, nudge

    files = event.files if any(facet.files for facet in facets) else ()
    activity = Activity((event.tool, event.action), [path for file in files if (path := occasion.path_of(file))])
    nudge(occasion.workspace, occasion.caller, activity, occasion.push)
