"""The part of the actions feature that a hook on a tool event may import. It loads no parser or other feature."""

from context_mcp.features.actions.notes import Note, compose_notes
from context_mcp.features.actions.running import ActionEvent, ActionRun, due_actions, edits_outside_root
from context_mcp.features.actions.turns import begin_turn, note_check, note_edits, postpone, runs_check, take_waiting

__all__ = [
    "ActionEvent",
    "ActionRun",
    "Note",
    "begin_turn",
    "compose_notes",
    "due_actions",
    "edits_outside_root",
    "note_check",
    "note_edits",
    "postpone",
    "runs_check",
    "take_waiting",
]
