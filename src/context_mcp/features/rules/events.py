"""The part of the rules feature that a hook on a tool event may import. It loads no parser."""

from context_mcp.features.rules.entry import Match
from context_mcp.features.rules.governing import current_rows, matches_in, pushed_rows, without_copies
from context_mcp.features.rules.reply import has_text, keys_of, rules_reply

__all__ = ["Match", "current_rows", "has_text", "keys_of", "matches_in", "pushed_rows", "rules_reply", "without_copies"]
