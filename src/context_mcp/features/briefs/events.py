"""The part of the briefs feature that a hook on a tool event may import. It loads no parser."""

from context_mcp.features.briefs.snippets import RequiredSnippet, SnippetRegistry, sections_sent

__all__ = ["RequiredSnippet", "SnippetRegistry", "sections_sent"]
