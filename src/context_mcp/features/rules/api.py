"""Find the rules that govern some files, word them as a reply, and read the rule index."""

from context_mcp.features.rules.building import unreadable_rules
from context_mcp.features.rules.governing import rules_for
from context_mcp.features.rules.reply import rules_reply, with_rules
from context_mcp.features.rules.rule_index import NumberedRules, cited_span, read_index, rule_span
from context_mcp.features.rules.source_rules import unread_sources

__all__ = [
    "NumberedRules",
    "cited_span",
    "read_index",
    "rule_span",
    "rules_for",
    "rules_reply",
    "unread_sources",
    "unreadable_rules",
    "with_rules",
]
