"""Briefs for subagents, and the snippets that they must carry."""
