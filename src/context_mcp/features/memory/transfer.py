"""Export and import memories as JSON lines."""

import json
from typing import Any

from context_mcp.base.caller import Caller
from context_mcp.base.errors import ContextError, RefusedError, UsageError
from context_mcp.core.workspace import Workspace
from context_mcp.features.memory.recall import ID
from context_mcp.features.memory.writing import free_id, new_memory, supersede
from context_mcp.store import memories
from context_mcp.store.memories import Memory

_STATUSES = ("open", "done", "superseded")
_TYPES = {name: kind for name, kind in Memory.__annotations__.items() if name != "fingerprint"}
_TYPE_NAMES = {str: "text", bool: "true or false", int: "a whole number", float: "a time in seconds since 1970"}
_LIMITS = {int: 2**30, float: 2**35}  # What every store and calendar can hold.
_HISTORY = ("id", "status", "superseded_by", "created_at", "updated_at", "mentions", "uses", "used_at")


def as_record(memory: Memory) -> dict[str, Any]:
    """Return a memory as the JSON object that is exported and listed."""
    return {name: getattr(memory, name) for name in _TYPES}


def export_lines(workspace: Workspace, principal: str | None) -> list[str]:
    """One line for each memory that the principal may see, oldest first."""
    with workspace.store.transaction(write=False) as connection:
        found = memories.every(connection, principal)
    return [json.dumps(as_record(memory)) + "\n" for memory in reversed(found)]


def import_lines(workspace: Workspace, principal: str | None, text: str, source: str) -> tuple[int, int]:
    """Import every line of `text`, or none. `source` names the text in errors.

    Returns how many memories were added, and how many were here already and stay as they are.
    """
    given = []
    for number, line in enumerate(text.split("\n"), 1):
        try:
            if line.strip():
                given.append(_parsed(workspace, principal, line))
        except ContextError as error:
            raise RefusedError(f"{source}, line {number}: {error} Nothing was imported.") from None
    with workspace.store.transaction() as connection:
        added = []
        ids = {}  # From a memory's id in the file to its id here.
        for memory in given:
            kept = memories.duplicate_of(connection, memory)
            if kept is None:
                kept = memory._replace(id=free_id(connection, memory.id))
                memories.save(connection, kept)
                added.append(kept)
            ids[memory.id] = kept.id
        for memory in added:
            if memory.superseded_by and memory.superseded_by in ids:  # Its successor may go by another id here.
                memories.save(connection, memory._replace(superseded_by=ids[memory.superseded_by]))
        for memory in added:
            if memory.kind != "summary":
                continue
            if summaries := memories.open_alike(connection, memory):
                supersede(connection, summaries, summaries[0])
    return len(added), len(given) - len(added)


def _parsed(workspace: Workspace, principal: str | None, line: str) -> Memory:
    """Read one line as a memory, and check it as `remember` would."""
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        record = None
    if not isinstance(record, dict) or not {"kind", "text"} <= record.keys():
        raise UsageError('Each line must be a JSON object with at least "kind" and "text".')
    for name, value in record.items():
        _check_field(name, value)
    author = Caller(principal=record.get("principal", principal), agent=record.get("agent", ""))
    memory = new_memory(
        workspace, author, record["kind"], record["text"], record.get("shared"), record.get("importance")
    )
    if not memory.shared and memory.principal != principal:
        raise RefusedError(f"It is private to {memory.principal!r}, who can import it with --principal.")
    return memory._replace(**{name: record[name] for name in _HISTORY if name in record})


def _check_field(name: str, value: Any) -> None:
    """Raise UsageError unless `name` is a field of a memory and `value` suits it."""
    kind = _TYPES.get(name)
    if kind is None:
        raise UsageError(f"There is no field {name[:40]!r}. The fields are {', '.join(_TYPES)}.")
    is_typed = type(value) is kind or (kind is float and type(value) is int)
    if not is_typed or (kind in _LIMITS and not 0 <= value < _LIMITS[kind]):
        raise UsageError(f"{name} must be {_TYPE_NAMES[kind]}.")
    if name == "status" and value not in _STATUSES:
        raise UsageError(f"status must be one of {', '.join(_STATUSES)}.")
    if name in ("id", "superseded_by") and value and not ID.fullmatch(value):
        raise UsageError(f"{name} must be 8 hexadecimal digits, or be left out.")
