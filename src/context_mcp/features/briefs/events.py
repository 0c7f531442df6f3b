"""The part of the briefs feature that a hook on a tool event may import. It loads no parser."""

from context_mcp.features.briefs.snippets import Registry, RequiredSnippet

__all__ = ["Registry", "RequiredSnippet"]
