"""The project map says what a project is and how to verify a change, in under 1,000 tokens.

`render_map` and `map_of` make its text, and `map_span` serves that as the `map:` page. `write_map` and `map_status`
write and check the copy at `MAP_PATH`.
"""

from context_mcp.features.project_map.document import (
    MAP_PAGE,
    MAP_PATH,
    map_of,
    map_span,
    map_status,
    render_map,
    write_map,
)

__all__ = ["MAP_PAGE", "MAP_PATH", "map_of", "map_span", "map_status", "render_map", "write_map"]
