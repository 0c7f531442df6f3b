"""What the rest of context-mcp may use of this feature."""

from context_mcp.features.project_map.document import MAP_PAGE, MAP_PATH, map_span, map_status, render_map, write_map

__all__ = ["MAP_PAGE", "MAP_PATH", "map_span", "map_status", "render_map", "write_map"]
