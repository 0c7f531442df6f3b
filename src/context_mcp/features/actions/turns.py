"""Follow a turn: what it edited, whether a check came after, and what waits to be said."""

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from context_mcp.base.caller import Caller
from context_mcp.core.workspace import Workspace
from context_mcp.features.actions.notes import Note
from context_mcp.store.turns import Turn

_STORE_WAIT_SECONDS = 2.0
_MOST_EDITS = 50
_MOST_WAITING = 20
_LONGEST_WAITING = 40_000
_ONLY_MENTIONING = ("echo", "printf", "grep", "rg", "cat", "git", "which", "#")


@contextmanager
def turn_of(workspace: Workspace, caller: Caller, *, write: bool = True) -> Iterator[Turn]:
    with workspace.store.transaction(write=write, wait_seconds=_STORE_WAIT_SECONDS) as connection:
        yield Turn(connection, caller.principal or "", caller.conversation)


def begin(workspace: Workspace, caller: Caller) -> None:
    """Forget the last turn, and note which documents there are now."""
    documents = None
    if workspace.config.lifecycle.index_reminder:
        live = workspace.live_for(caller)
        documents = [live.root, *sorted(live.listing().documents)]
    with turn_of(workspace, caller) as turn:
        turn.drop("blocks", "edited", "edited_at", "unchecked")
        turn.put("began_at", time.time())
        if documents != turn.get("documents"):
            turn.put("documents", documents)


def note_edits(workspace: Workspace, caller: Caller, paths: Sequence[str]) -> None:
    with turn_of(workspace, caller) as turn:
        turn.put("edited", list(dict.fromkeys([*turn.get("edited", []), *paths]))[:_MOST_EDITS])
        turn.put("edited_at", time.time())
        turn.put("unchecked", True)


def note_check(workspace: Workspace, caller: Caller) -> None:
    with turn_of(workspace, caller) as turn:
        turn.drop("unchecked")


def runs_check(checks: dict[str, str], command: str) -> bool:
    """Whether a shell command has every part of some check, perhaps with a launcher before it or options after."""
    parts = _parts(command)
    run = [one for part in parts if part.split()[0] not in _ONLY_MENTIONING for one in (part, part.replace("/", " "))]
    return any(
        all(wanted in parts or any(wanted in one for one in run) for wanted in _parts(check))
        for check in checks.values()
    )


def _parts(command: str) -> list[str]:
    return [f" {' '.join(words)} " for part in re.split(r"[;&|()\n]", command) if (words := part.split())]


def put_off(workspace: Workspace, caller: Caller, notes: Sequence[Note]) -> None:
    """Keep notes for the next event whose text reaches the model. An action's newer ones replace its older."""
    names = {note.name for note in notes}
    with turn_of(workspace, caller) as turn:
        older = [row for row in turn.get("waiting", []) if row[0] not in names]
        newer = [note._replace(text=note.text[:_LONGEST_WAITING]) for note in notes]
        turn.put("waiting", [*older, *newer][-_MOST_WAITING:])


def take_waiting(workspace: Workspace, caller: Caller) -> list[Note]:
    with turn_of(workspace, caller) as turn:
        rows = turn.get("waiting", [])
        turn.drop("waiting")
    return [Note(*row) for row in rows]
