"""Record, recall, close, forget, export and import memories."""

from context_mcp.features.memory.recall import DATA_NOTICE, day_of, find_memories, memory_page, quoted, with_memories
from context_mcp.features.memory.transfer import as_record, export_lines, import_lines
from context_mcp.features.memory.writing import DEFAULT_IMPORTANCE, finish, forget, remember, supersede

__all__ = [
    "DATA_NOTICE",
    "DEFAULT_IMPORTANCE",
    "as_record",
    "day_of",
    "export_lines",
    "find_memories",
    "finish",
    "forget",
    "import_lines",
    "memory_page",
    "quoted",
    "remember",
    "supersede",
    "with_memories",
]
