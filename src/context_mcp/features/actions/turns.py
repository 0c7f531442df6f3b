"""Track a conversation's current turn: what it edited, whether a check ran afterwards, and postponed notes."""

import os
import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from context_mcp.base.caller import Caller
from context_mcp.core.delivery.allowance import sent_key
from context_mcp.core.workspace import Workspace
from context_mcp.features.actions.notes import Note
from context_mcp.store.turns import Turn

_STORE_WAIT_SECONDS = 2.0
_MOST_EDITS = 50
_MOST_WAITING = 20
_LONGEST_WAITING = 40_000
_ONLY_MENTIONING = (
    "echo",
    "printf",
    "grep",
    "rg",
    "cat",
    "git",
    "which",
    "#",
)  # These name a check without running it.


@contextmanager
def turn_of(workspace: Workspace, caller: Caller, *, write: bool = True) -> Iterator[Turn]:
    """Open the stored values of the caller's current turn, within one transaction."""
    with workspace.store.transaction(write=write, wait_seconds=_STORE_WAIT_SECONDS) as connection:
        yield Turn(connection, caller.principal or "", caller.conversation)


def begin_turn(workspace: Workspace, caller: Caller) -> None:
    """Forget the last turn, and note what the built-in actions will compare this turn's end with."""
    documents = None
    if workspace.config.lifecycle.index_reminder:
        live = workspace.live_for(caller)
        documents = [live.root, *sorted(live.listing().documents)]
    if workspace.config.lifecycle.impact:
        from context_mcp.features.impact.api import save_baseline  # It loads the parsers, which a tool event must not.

        save_baseline(workspace.live_for(caller).listing(), baseline_file(workspace, caller))
    with turn_of(workspace, caller) as turn:
        turn.drop("blocks", "edited", "edited_at", "unchecked", "impact_named")
        turn.put("began_at", time.time())
        if documents != turn.get("documents"):
            turn.put("documents", documents)


def baseline_file(workspace: Workspace, caller: Caller) -> str:
    """Return the file that says how the working tree stood when the caller's turn began."""
    return os.path.join(workspace.locations.cache, "turns", sent_key(caller.principal or "", caller.conversation))


def note_edits(workspace: Workspace, caller: Caller, paths: Sequence[str]) -> None:
    """Record that the turn edited `paths`, and that no check has run since."""
    with turn_of(workspace, caller) as turn:
        turn.put("edited", list(dict.fromkeys([*turn.get("edited", []), *paths]))[:_MOST_EDITS])
        turn.put("edited_at", time.time())
        turn.put("unchecked", True)


def note_check(workspace: Workspace, caller: Caller) -> None:
    """Record that a check has run since the last edit."""
    with turn_of(workspace, caller) as turn:
        turn.drop("unchecked")


def runs_check(checks: dict[str, str], command: str) -> bool:
    """Whether a shell command has every part of some check, perhaps with a launcher before it or options after."""
    parts = _parts(command)
    executed = [part for part in parts if part.split()[0] not in _ONLY_MENTIONING]
    executed += [part.replace("/", " ") for part in executed]  # So that `.venv/bin/pytest` counts as `pytest`.

    def is_run(wanted: str) -> bool:
        return wanted in parts or any(wanted in part for part in executed)

    return any(all(map(is_run, _parts(check))) for check in checks.values())


def _parts(command: str) -> list[str]:
    """Split a shell line into its simple commands, each padded with spaces so that only whole words match."""
    return [f" {' '.join(part.split())} " for part in re.split(r"[;&|()\n]", command) if part.strip()]


def postpone(workspace: Workspace, caller: Caller, notes: Sequence[Note]) -> None:
    """Keep notes for the next event whose text reaches the model. An action's newer ones replace its older."""
    names = {note.name for note in notes}
    with turn_of(workspace, caller) as turn:
        older = [row for row in turn.get("waiting", []) if Note(*row).name not in names]
        newer = [note._replace(text=note.text[:_LONGEST_WAITING]) for note in notes]
        turn.put("waiting", [*older, *newer][-_MOST_WAITING:])


def take_waiting(workspace: Workspace, caller: Caller) -> list[Note]:
    """Remove and return the notes that `postpone` kept."""
    with turn_of(workspace, caller) as turn:
        rows = turn.get("waiting", [])
        turn.drop("waiting")
    return [Note(*row) for row in rows]
