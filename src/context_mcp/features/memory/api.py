"""What the rest of context-mcp may use of this feature."""

from context_mcp.features.memory.recall import DATA_NOTICE, find_memories, memory_page, quoted, with_memories
from context_mcp.features.memory.writing import finish, remember, supersede

__all__ = ["DATA_NOTICE", "find_memories", "finish", "memory_page", "quoted", "remember", "supersede", "with_memories"]
