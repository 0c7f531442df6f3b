"""Carry out the configured and built-in actions of an event, and decide whether a turn may end."""

from context_mcp.features.actions.ending import end_turn, keep_summary, run_without_hooks
from context_mcp.features.actions.notes import Note, compose_notes
from context_mcp.features.actions.running import ActionEvent, ActionRun, named_actions

__all__ = [
    "ActionEvent",
    "ActionRun",
    "Note",
    "compose_notes",
    "end_turn",
    "keep_summary",
    "named_actions",
    "run_without_hooks",
]
