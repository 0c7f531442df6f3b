"""Build a subagent's brief, or find the mandatory snippets that a brief lacks."""

from context_mcp.features.briefs.brief import brief, send_brief
from context_mcp.features.briefs.snippets import SnippetRegistry, snippet_text, snippets_block

__all__ = ["SnippetRegistry", "brief", "send_brief", "snippet_text", "snippets_block"]
