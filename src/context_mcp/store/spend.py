"""Read chosen rows of the ledger back: the calls, and what they add up to."""

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from context_mcp.store.database import Connection
from context_mcp.store.ledger import READ, SCHEMAS
from context_mcp.store.usage import CALL_COLUMNS, LARGEST_ID, LedgerCall, Totals, call_from, totals_of

_CALLS = f"SELECT {CALL_COLUMNS} FROM ledger LEFT JOIN payloads USING (id) WHERE surface <> '{SCHEMAS}' AND"


class Filter(NamedTuple):
    """Which rows of the ledger to read. A field that is None admits every row; an empty name, the rows without one."""

    since: float | None = None
    until: float | None = None  # Not included.
    conversation: str | None = None  # With its subagents.
    principal: str | None = None
    tool: str | None = None
    expert: str | None = None
    after_id: int | None = None
    last_id: int | None = None  # Keeps rows that arrive meanwhile out of a report of several queries.

    def sql(self) -> tuple[str, list[object]]:
        """Return the condition of a WHERE clause, and the values for its placeholders."""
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
    """Return what the chosen rows add up to."""
    where, values = chosen.sql()
    query = f"SELECT surface, tool, COUNT(*), SUM(tokens), SUM(1 - exact) FROM ledger WHERE {where} GROUP BY 1, 2"
    return totals_of(connection.execute(query, values).fetchall())


def served(connection: Connection, chosen: Filter, columns: Sequence[str]) -> Iterable[tuple[Any, ...]]:
    """Return `columns` of each chosen row that counts towards the total. `columns` go into the SQL as they are."""
    where, values = chosen.sql()
    query = f"SELECT {', '.join(columns)} FROM ledger WHERE surface NOT IN (?, ?) AND {where}"
    return connection.execute(query, (SCHEMAS, READ, *values))


def last_calls(connection: Connection, chosen: Filter, count: int) -> list[LedgerCall]:
    """Return the latest `count` chosen calls, oldest first."""
    where, values = chosen.sql()
    query = f"{_CALLS} {where} ORDER BY at DESC, id DESC LIMIT ?"
    newest_first = connection.execute(query, (*values, min(count, LARGEST_ID))).fetchall()
    return [call_from(row) for row in reversed(newest_first)]


def calls_after(connection: Connection, chosen: Filter, previous: LedgerCall | None, count: int) -> list[LedgerCall]:
    """Return the `count` chosen calls that follow `previous` in time, or the first ones if it is None."""
    if previous is None:
        where, values = chosen.sql()
    else:
        where, values = chosen._replace(since=previous.at).sql()
        where += " AND (at > ? OR id > ?)"
        values += [previous.at, previous.id]
    return list(map(call_from, connection.execute(f"{_CALLS} {where} ORDER BY at, id LIMIT ?", (*values, count))))


def arrivals(connection: Connection, chosen: Filter) -> list[LedgerCall]:
    """Return the chosen calls in the order in which they were recorded. This is quick with `after_id`."""
    where, values = chosen.sql()
    return list(map(call_from, connection.execute(f"{_CALLS} {where} ORDER BY id", values)))


def latest_conversation(connection: Connection, principal: str) -> str:
    """Return the principal's most recently active conversation, or an empty string."""
    query = "SELECT conversation FROM windows WHERE principal = ? ORDER BY at DESC LIMIT 1"
    row = connection.execute(query, (principal,)).fetchone()
    return str(row[0]) if row else ""


def is_window_exact(connection: Connection, principal: str, conversation: str, window: int) -> bool:
    """Return whether every reply in a window was counted exactly, and none was estimated."""
    query = """SELECT 1 FROM ledger WHERE conversation = ? AND principal = ? AND window_number = ?
               AND surface NOT IN (?, ?) AND exact = 0 LIMIT 1"""
    return not connection.execute(query, (conversation, principal, window, SCHEMAS, READ)).fetchall()
