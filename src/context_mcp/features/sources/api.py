"""What other code may use of the sources feature."""

from context_mcp.features.sources.changing import Removed, Updated, add_source, remove_source, update_sources
from context_mcp.features.sources.states import SourceState, source_states
from context_mcp.features.sources.typed_locations import typed_source

__all__ = [
    "Removed",
    "SourceState",
    "Updated",
    "add_source",
    "remove_source",
    "source_states",
    "typed_source",
    "update_sources",
]
