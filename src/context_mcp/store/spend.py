"""Read chosen rows of the ledger back: the calls, and what they add up to."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from context_mcp.store.database import Connection
from context_mcp.store.ledger import READ, SCHEMAS
from context_mcp.store.usage import CALL_COLUMNS, LARGEST_ID, LedgerCall, Totals, call_from, totals_of

_CALLS = f"SELECT {CALL_COLUMNS} FROM ledger LEFT JOIN payloads USING (id) WHERE surface <> '{SCHEMAS}' AND"


class Filter(NamedTuple):
    """None admits everything, and an empty name the rows that have none."""

    since: float | None = None
    until: float | None = None  # Not included.
    conversation: str | None = None  # With its subagents.
    principal: str | None = None
    tool: str | None = None
    expert: str | None = None
    after_id: int | None = None
    last_id: int | None = None  # Keeps rows that arrive meanwhile out of a report of several queries.

    def sql(self) -> tuple[str, list[object]]:
        tests = {
            "at >= ?": self.since,
            "at < ?": self.until,
            "principal = ?": self.principal,
            "tool = ?": self.tool,
            "expert = ?": self.expert,
            "id > ?": self.after_id,
            "id + 0 <= ?": self.last_id,  # The sum keeps the planner on the index of times.
        }
        clauses = [clause for clause, value in tests.items() if value is not None]
        values: list[object] = [value for value in tests.values() if value is not None]
        if self.conversation is not None:
            clauses.append("(conversation = ? OR substr(conversation, 1, ?) = ?)")
            values += [self.conversation, len(self.conversation) + 1, f"{self.conversation}/"]
        return " AND ".join(clauses) or "1 = 1", values


def totals(connection: Connection, chosen: Filter) -> Totals:
    where, values = chosen.sql()
    query = f"SELECT surface, tool, COUNT(*), SUM(tokens), SUM(1 - exact) FROM ledger WHERE {where} GROUP BY 1, 2"
    return totals_of(connection.execute(query, values).fetchall())


def served(connection: Connection, chosen: Filter, columns: Sequence[str]) -> Iterable[tuple[Any, ...]]:
    """Some columns of each row that counts towards the total."""
    where, values = chosen.sql()
    query = f"SELECT {', '.join(columns)} FROM ledger WHERE surface NOT IN (?, ?) AND {where}"
    return connection.execute(query, (SCHEMAS, READ, *values))


def last_calls(connection: Connection, chosen: Filter, count: int) -> list[LedgerCall]:
    """Oldest first."""
    where, values = chosen.sql()
    query = f"{_CALLS} {where} ORDER BY at DESC, id DESC LIMIT ?"
    return list(map(call_from, connection.execute(query, (*values, min(count, LARGEST_ID)))))[::-1]


def calls_after(connection: Connection, chosen: Filter, previous: LedgerCall | None, count: int) -> list[LedgerCall]:
    """The next calls in order of time."""
    where, values = (chosen._replace(since=previous.at) if previous else chosen).sql()
    if previous:
        where, values = f"{where} AND (at > ? OR id > ?)", [*values, previous.at, previous.id]
    return list(map(call_from, connection.execute(f"{_CALLS} {where} ORDER BY at, id LIMIT ?", (*values, count))))


def arrivals(connection: Connection, chosen: Filter) -> list[LedgerCall]:
    """In order of id, which is quick for a filter with `after_id`."""
    where, values = chosen.sql()
    return list(map(call_from, connection.execute(f"{_CALLS} {where} ORDER BY id", values)))


def latest_conversation(connection: Connection, principal: str) -> str:
    query = "SELECT conversation FROM windows WHERE principal = ? ORDER BY at DESC LIMIT 1"
    row = connection.execute(query, (principal,)).fetchone()
    return str(row[0]) if row else ""


def is_window_exact(connection: Connection, principal: str, conversation: str, window: int) -> bool:
    query = """SELECT 1 FROM ledger WHERE conversation = ? AND principal = ? AND window_number = ?
               AND surface NOT IN (?, ?) AND exact = 0 LIMIT 1"""
    return not connection.execute(query, (conversation, principal, window, SCHEMAS, READ)).fetchall()
