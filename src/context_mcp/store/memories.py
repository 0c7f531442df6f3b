"""Read and write the rows of memories. features/memory decides what may be written, and how it is shown."""

import json
from collections.abc import Callable
from typing import NamedTuple

from context_mcp.store.database import Connection

KINDS = ("fact", "decision", "task", "feedback", "event", "summary", "failure")


class Memory(NamedTuple):
    """One remembered item. The fields are the table's columns, in order."""

    id: str
    kind: str
    text: str
    fingerprint: str  # The same for duplicates.
    principal: str  # Who wrote it; empty for a scheduled run.
    shared: bool
    agent: str  # Empty if it is for all agents.
    importance: int  # From 1 to 5.
    status: str  # open, done or superseded
    superseded_by: str
    created_at: float
    updated_at: float  # When it was last written or repeated.
    mentions: int  # How often it was written.
    uses: int  # How often it was paged.
    used_at: float


_COLUMNS = ", ".join(Memory._fields)
_SHARED_AT = Memory._fields.index("shared")
_MAY_SEE = "(shared = 1 OR (principal = ? AND principal != ''))"
_ALIKE = "kind = ? AND principal = ? AND shared = ? AND agent = ?"


def visible(connection: Connection, principal: str | None, agent: str) -> list[Memory]:
    """The open memories that are shared or this principal's own, and are for this agent or for all. Newest first."""
    return _select(connection, f"status = 'open' AND {_MAY_SEE} AND agent IN ('', ?)", principal or "", agent)


def every(connection: Connection, principal: str | None) -> list[Memory]:
    """All that this principal may see, closed ones and every agent's too. Newest first."""
    return _select(connection, _MAY_SEE, principal or "")


def find(connection: Connection, principal: str | None, memory_id: str) -> Memory | None:
    """Return the memory with this id, or None if there is none that the principal may see."""
    return next(iter(_select(connection, f"{_MAY_SEE} AND id = ?", principal or "", memory_id)), None)


def is_taken(connection: Connection, memory_id: str) -> bool:
    """Whether any memory has this id, whoever may see it."""
    return bool(_select(connection, "id = ?", memory_id))


def duplicate_of(connection: Connection, memory: Memory) -> Memory | None:
    """Return the memory with the same fingerprint, kind, owner, visibility and agent, if there is one."""
    return next(iter(_select(connection, f"fingerprint = ? AND {_ALIKE}", memory.fingerprint, *_scope(memory))), None)


def open_alike(connection: Connection, memory: Memory) -> list[Memory]:
    """The open memories of the same kind, owner, visibility and agent. Newest first."""
    return _select(connection, f"status = 'open' AND {_ALIKE}", *_scope(memory))


def save(connection: Connection, memory: Memory) -> None:
    """Insert a memory, or replace the one with its id."""
    connection.execute(
        f"""INSERT INTO memories ({_COLUMNS}) VALUES ({", ".join("?" * len(memory))}) ON CONFLICT (id) DO UPDATE
            SET {", ".join(f"{name} = excluded.{name}" for name in Memory._fields[1:])}""",
        [int(value) if isinstance(value, bool) else value for value in memory],
    )


def count_use(connection: Connection, memory_id: str, at: float) -> None:
    """Record that a memory was paged at the time `at`."""
    connection.execute("UPDATE memories SET uses = uses + 1, used_at = ? WHERE id = ?", (at, memory_id))


def delete(connection: Connection, memory_id: str) -> None:
    """Delete a memory, and the references to it in those that it superseded."""
    connection.execute("DELETE FROM memories WHERE id = ?", (memory_id,))
    connection.execute("UPDATE memories SET superseded_by = '' WHERE superseded_by = ?", (memory_id,))


def erase_copies(connection: Connection, is_copy: Callable[[str], bool], recalls: Callable[[str], bool]) -> int:
    """Drop the payloads and checkpointed tasks that hold a copy, and count the payloads. The figures stay.

    The text of a private reply is not kept, so `recalls` says whether its task would have found the memory.
    """
    rows = connection.execute(
        "SELECT id, principal, conversation, arguments, text FROM payloads JOIN ledger USING (id)"
    )
    copies = {}
    for row_id, principal, conversation, arguments_json, text in rows:
        arguments = json.loads(arguments_json)
        holds_copy = any(map(is_copy, [text or "", *_strings(arguments)]))
        if holds_copy or (text is None and recalls(str(arguments.get("task", "")))):
            copies[row_id] = (principal, conversation)
    connection.executemany("DELETE FROM payloads WHERE id = ?", [(row_id,) for row_id in copies])
    touched = set(copies.values())
    checkpoints = connection.execute("SELECT principal, conversation, checkpoint FROM windows WHERE checkpoint != '{}'")
    for principal, conversation, checkpoint in checkpoints.fetchall():
        kept = json.loads(checkpoint)
        # A checkpoint cuts its task short, perhaps past recognition, so the conversation's payloads decide too.
        if (principal, conversation) in touched or any(map(is_copy, kept.get("task", []))):
            connection.execute(
                "UPDATE windows SET checkpoint = ? WHERE principal = ? AND conversation = ?",
                (json.dumps({**kept, "task": []}), principal, conversation),
            )
    return len(copies)


def _strings(arguments: dict[str, object]) -> list[str]:
    """Return every argument's value as text, with lists flattened."""
    return [str(item) for value in arguments.values() for item in (value if isinstance(value, list) else [value])]


def _scope(memory: Memory) -> tuple[str, str, int, str]:
    return memory.kind, memory.principal, int(memory.shared), memory.agent


def _select(connection: Connection, condition: str, *values: object) -> list[Memory]:
    rows = connection.execute(f"SELECT {_COLUMNS} FROM memories WHERE {condition} ORDER BY updated_at DESC, id", values)
    # The column `shared` holds 0 or 1.
    return [Memory._make((*row[:_SHARED_AT], bool(row[_SHARED_AT]), *row[_SHARED_AT + 1 :])) for row in rows]
