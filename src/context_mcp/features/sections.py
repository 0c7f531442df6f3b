"""Find the text that a setting names as its `section`: a boot entry, a snippet, a nudge's policy and the like."""

from context_mcp.core.lookup import checked_name, find_file_span
from context_mcp.features.project_map.api import MAP_PAGE, map_span
from context_mcp.routing.locate import Span
from context_mcp.tree.live import LiveTree


def find_span(live: LiveTree, section: str, *, private: bool) -> Span:
    """Return the text of a file or of the project map. `private` is whether a private file may be the answer."""
    in_map = MAP_PAGE.fullmatch(checked_name("section", section))
    if in_map:
        return map_span(live.listing(), in_map[1])
    return find_file_span(live, section, private=private)
