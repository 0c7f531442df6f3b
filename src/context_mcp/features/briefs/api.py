"""What the rest of context-mcp may use of this feature."""

from context_mcp.features.briefs.brief import brief
from context_mcp.features.briefs.snippets import Registry, joined, snippet_text

__all__ = ["Registry", "brief", "joined", "snippet_text"]
