"""What the rest of context-mcp may use of this feature."""

from context_mcp.features.actions.notes import Note

__all__ = ["Note"]
