"""What `upkeep` keeps: each worktree's last report, and what was dismissed. And what it asks of the ledger."""

import json
from collections.abc import Iterable
from typing import Any, NamedTuple

from context_mcp.store.database import Connection
from context_mcp.store.ledger import READ, SCHEMAS

_SITTING_SECONDS = 1800


class PastCall(NamedTuple):
    id: int
    at: float
    principal: str
    conversation: str
    tool: str
    outcome: str
    sections: list[str]
    arguments: dict[str, Any]  # Empty once the text has expired, or where none is recorded.


def load(connection: Connection, root: str) -> tuple[dict[str, Any], list[dict[str, Any]]] | None:
    """The report, and for each of its proposals what applying it takes."""
    rows = connection.execute("SELECT report, work FROM upkeep_reports WHERE root = ?", (root,)).fetchall()
    return (json.loads(rows[0][0]), json.loads(rows[0][1])) if rows else None


def save(connection: Connection, root: str, report: dict[str, Any], work: list[dict[str, Any]]) -> None:
    connection.execute(
        """INSERT INTO upkeep_reports (root, report, work) VALUES (?, ?, ?)
           ON CONFLICT (root) DO UPDATE SET report = excluded.report, work = excluded.work""",
        (root, json.dumps(report), json.dumps(work)),
    )


def dismissed(connection: Connection) -> set[str]:
    return {key for (key,) in connection.execute("SELECT key FROM upkeep_dismissals").fetchall()}


def dismiss(connection: Connection, keys: Iterable[str]) -> None:
    for key in keys:
        connection.execute("INSERT INTO upkeep_dismissals (key) VALUES (?) ON CONFLICT DO NOTHING", (key,))


def conversations_since(connection: Connection, since: float, enough: int) -> int:
    """Up to `enough`. A principal's calls that name no conversation count as one for each half hour."""
    rows = connection.execute(
        f"""SELECT DISTINCT principal, conversation,
              CASE WHEN conversation = '' THEN CAST(at / {_SITTING_SECONDS} AS INTEGER) ELSE 0 END
            FROM ledger WHERE at > ? AND surface != ? LIMIT ?""",
        (since, SCHEMAS, min(enough, 2**31)),
    )
    return len(rows.fetchall())


def latest_calls(connection: Connection, since: float, most: int) -> list[PastCall]:
    """Those that ask for a document or open one, oldest first."""
    rows = connection.execute(
        """SELECT id, at, principal, conversation, tool, outcome, sections, arguments
           FROM ledger LEFT JOIN payloads USING (id)
           WHERE at > ? AND tool IN ('route', 'page', 'pointers', ?) ORDER BY at DESC, id DESC LIMIT ?""",
        (since, READ, most),
    ).fetchall()
    return [PastCall._make((*row[:6], json.loads(row[6]), json.loads(row[7] or "{}"))) for row in reversed(rows)]


def memory_texts(connection: Connection) -> list[str]:
    """Everyone's, so that their words can be kept out of a patch."""
    return [text for (text,) in connection.execute("SELECT text FROM memories").fetchall()]


def events_before(connection: Connection, before: float, most: int) -> list[str]:
    rows = connection.execute(
        "SELECT id FROM memories WHERE kind = 'event' AND updated_at < ? AND used_at < ? LIMIT ?",
        (before, before, most),
    )
    return [memory_id for (memory_id,) in rows.fetchall()]


def batch_end(connection: Connection, before: float, rows: int) -> float:
    """The time before which lie about the oldest `rows` rows, and at most `before`."""
    query = "SELECT at FROM ledger WHERE at > (SELECT MIN(at) FROM ledger) AND at < ? ORDER BY at LIMIT 1 OFFSET ?"
    return float(next((at for (at,) in connection.execute(query, (before, rows)).fetchall()), before))
