"""The queries of `upkeep`: each worktree's last report, the dismissed proposals, and its questions to the ledger."""

import json
from collections.abc import Iterable
from typing import Any, NamedTuple

from context_mcp.store.database import Connection
from context_mcp.store.ledger import READ, SCHEMAS
from context_mcp.store.spend import Filter

_SITTING_SECONDS = 1800


class PastCall(NamedTuple):
    """A call in the ledger, with what `upkeep` needs to tell whether routing missed."""

    id: int
    at: float
    principal: str
    conversation: str
    tool: str
    outcome: str
    tokens: int
    sections: list[str]
    arguments: dict[str, Any]  # Empty once the text has expired, or where none is recorded.


def load(connection: Connection, root: str) -> tuple[dict[str, Any], list[dict[str, Any]]] | None:
    """Return the last report for `root`, and what it takes to apply each of its proposals. None if there is none."""
    rows = connection.execute("SELECT report, work FROM upkeep_reports WHERE root = ?", (root,)).fetchall()
    if not rows:
        return None
    report, work = rows[0]
    return json.loads(report), json.loads(work)


def save(connection: Connection, root: str, report: dict[str, Any], work: list[dict[str, Any]]) -> None:
    """Replace the report for `root`, and the `work` that applies its proposals."""
    connection.execute(
        """INSERT INTO upkeep_reports (root, report, work) VALUES (?, ?, ?)
           ON CONFLICT (root) DO UPDATE SET report = excluded.report, work = excluded.work""",
        (root, json.dumps(report), json.dumps(work)),
    )


def dismissed(connection: Connection) -> set[str]:
    """Return the keys of the proposals that a person has dismissed."""
    return {key for (key,) in connection.execute("SELECT key FROM upkeep_dismissals").fetchall()}


def dismiss(connection: Connection, keys: Iterable[str]) -> None:
    """Record that the proposals with these keys are not to be made again."""
    for key in keys:
        connection.execute("INSERT INTO upkeep_dismissals (key) VALUES (?) ON CONFLICT DO NOTHING", (key,))


def conversations_since(connection: Connection, since: float, enough: int) -> int:
    """Count the conversations after `since`, stopping at `enough`.

    A principal's calls that name no conversation count as one for each half hour.
    """
    rows = connection.execute(
        f"""SELECT DISTINCT principal, conversation,
              CASE WHEN conversation = '' THEN CAST(at / {_SITTING_SECONDS} AS INTEGER) ELSE 0 END
            FROM ledger WHERE at > ? AND surface != ? LIMIT ?""",
        (since, SCHEMAS, min(enough, 2**31)),
    )
    return len(rows.fetchall())


def latest_calls(connection: Connection, chosen: Filter, most: int) -> list[PastCall]:
    """Return the latest `most` chosen calls that asked for a document or opened one, oldest first."""
    where, values = chosen.sql()
    rows = connection.execute(
        f"""SELECT id, at, principal, conversation, tool, outcome, tokens, sections, arguments
            FROM ledger LEFT JOIN payloads USING (id)
            WHERE {where} AND tool IN ('route', 'page', 'pointers', ?) ORDER BY at DESC, id DESC LIMIT ?""",
        (*values, READ, most),
    ).fetchall()
    return [
        PastCall._make((*plain_columns, json.loads(sections), json.loads(arguments or "{}")))
        for *plain_columns, sections, arguments in reversed(rows)
    ]


def memory_texts(connection: Connection) -> list[str]:
    """Return the text of everyone's memories, so that their words can be kept out of a patch."""
    return [text for (text,) in connection.execute("SELECT text FROM memories").fetchall()]


def events_before(connection: Connection, before: float, most: int) -> list[str]:
    """Return the ids of up to `most` memories of the kind `event` that were last changed and used before then."""
    rows = connection.execute(
        "SELECT id FROM memories WHERE kind = 'event' AND updated_at < ? AND used_at < ? LIMIT ?",
        (before, before, most),
    )
    return [memory_id for (memory_id,) in rows.fetchall()]


def batch_end(connection: Connection, before: float, rows: int) -> float:
    """Return a time, no later than `before`, that about the oldest `rows` rows of the ledger precede."""
    query = "SELECT at FROM ledger WHERE at > (SELECT MIN(at) FROM ledger) AND at < ? ORDER BY at LIMIT 1 OFFSET ?"
    found = connection.execute(query, (before, rows)).fetchall()
    return float(found[0][0] if found else before)
