"""Recognise the other clients that run Claude Code's hooks.

Only what points to one of them counts. A field that is merely unfamiliar does not: Claude Code may add one any day,
and its hooks carry the guards.
"""

import os
from typing import Any

_TRANSCRIPT_FOLDERS = {"/github.copilot-chat/": "VS Code", "/.copilot/session-state/": "Copilot CLI"}
# VS Code sets its variable for extensions, which run the hooks, and removes it from terminals.
_VARIABLES = {"COPILOT_CLI": "Copilot CLI", "VSCODE_HANDLES_UNCAUGHT_ERRORS": "VS Code"}


def other_sender(payload: dict[str, Any]) -> str | None:
    """Return the name of the client that sent this event, or None if nothing says that it is not Claude Code."""
    if "cursor_version" in payload:
        return "Cursor"
    transcript = payload.get("transcript_path")
    if isinstance(transcript, str) and transcript:
        # Claude Code always names its transcript. The weaker signs below are then left out, since it inherits
        # the variables of whichever program started it.
        path = transcript.replace("\\", "/").lower()
        return next((client for folder, client in _TRANSCRIPT_FOLDERS.items() if folder in path), None)
    for variable, client in _VARIABLES.items():
        if os.environ.get(variable):
            return client
    if payload.get("source") == "new" or ("hookEventName" in payload and "hook_event_name" not in payload):
        return "VS Code"
    return None
