"""Read and write the rows of a plan: its steps, and the log of their changes of status."""

import json
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from context_mcp.store.database import Connection

Status = Literal["open", "active", "done", "incomplete", "split", "waiting", "dropped"]


class Step(NamedTuple):
    """One item of a plan, as the `steps` table holds it. A field that names another step is 0 if there is none.

    A sizing step is one that the verifier adds after an overflow. Its only job is to split the step that overflowed.
    """

    id: int
    title: str
    requirement: str
    checks: list[str]  # The names of its step checks. Empty for the configured defaults.
    position: int  # Its order among its siblings.
    parent: int = 0  # The step that it is a part of.
    after: int = 0  # The step that must be done first.
    splits_step_id: int = 0  # Of a sizing step: the step that it has to split.
    primer: str = ""  # Of a sizing step: what is known of the attempt that overflowed.
    status: Status = "open"
    pinned: Mapping[str, Any] = {}  # The commands and limits that were fixed when it first started.
    failures: int = 0
    attempt: int = 0  # Counts its starts, so that a late verdict cannot settle a later attempt.
    holder: str = ""  # The conversation or run that has the lease. Empty if that is not known.
    worktree: str = ""
    base: str = ""  # The working tree's hash at its first start.
    started_at: float = 0
    alive_at: float = 0  # When the holder was last known to be active.
    claimed_at: float = 0


class Transition(NamedTuple):
    """One entry of a step's log: who changed its status from `before` to `after`, and on what evidence."""

    step: int
    at: float
    actor: str
    event: str
    before: str
    after: str
    evidence: dict[str, Any]


_COLUMN_OF_FIELD = {"splits_step_id": "sizes", "pinned": "terms"}  # Every other column is named like its field.
_COLUMNS = [f'"{_COLUMN_OF_FIELD.get(field, field)}"' for field in Step._fields]
_STEP_COLUMNS = ", ".join(_COLUMNS)
_STEP_UPDATES = ", ".join(f"{column} = excluded.{column}" for column in _COLUMNS if column != '"id"')
_LOG_COLUMNS = ", ".join(f'"{name}"' for name in Transition._fields)


def all_steps(connection: Connection, status: Status | None = None) -> list[Step]:
    """Return the steps in order of id: all of them, or those with the given status."""
    if status:
        rows = connection.execute(f"SELECT {_STEP_COLUMNS} FROM steps WHERE status = ? ORDER BY id", [status])
    else:
        rows = connection.execute(f"SELECT {_STEP_COLUMNS} FROM steps ORDER BY id")
    return [row._replace(checks=_from_json(row.checks), pinned=_from_json(row.pinned)) for row in map(Step._make, rows)]


def save(connection: Connection, step: Step) -> None:
    """Insert the step, or overwrite the row with its id."""
    values = {**step._asdict(), "checks": json.dumps(step.checks), "pinned": json.dumps(step.pinned)}
    placeholders = ", ".join("?" for _ in values)
    connection.execute(
        f"INSERT INTO steps ({_STEP_COLUMNS}) VALUES ({placeholders}) ON CONFLICT (id) DO UPDATE SET {_STEP_UPDATES}",
        list(values.values()),
    )


def log(connection: Connection, transition: Transition) -> None:
    """Append an entry to a step's log."""
    values = {**transition._asdict(), "evidence": json.dumps(transition.evidence)}
    connection.execute(f"INSERT INTO transitions ({_LOG_COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?)", list(values.values()))


def history(connection: Connection, step: int | None = None) -> list[Transition]:
    """Return the log of one step, or of all steps, oldest entry first."""
    if step is None:
        rows = connection.execute(f"SELECT {_LOG_COLUMNS} FROM transitions ORDER BY id")
    else:
        rows = connection.execute(f"SELECT {_LOG_COLUMNS} FROM transitions WHERE step = ? ORDER BY id", [step])
    return [row._replace(evidence=_from_json(row.evidence)) for row in map(Transition._make, rows)]


def _from_json(text: Any) -> Any:
    """Parse a field that still holds its column's JSON text, although its type says otherwise."""
    return json.loads(text)
