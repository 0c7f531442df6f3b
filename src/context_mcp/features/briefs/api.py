"""Build a subagent's brief, or find the mandatory snippets that a brief lacks."""

from context_mcp.features.briefs.brief import brief, send_brief
from context_mcp.features.briefs.snippets import Registry, joined, snippet_text

__all__ = ["Registry", "brief", "joined", "send_brief", "snippet_text"]
