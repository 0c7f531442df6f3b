"""Running sums of the ledger, by tool, by conversation and by document.

Readers add the new rows to the sums, which is called folding, so that writing a reply costs nothing extra.
"""

import json
import re
from collections import defaultdict
from collections.abc import Iterable
from functools import lru_cache

from context_mcp.store.database import Connection
from context_mcp.store.ledger import READ, SCHEMAS, drop_orphaned_tasks

BATCH_ROWS = 10_000  # Few enough that a hook's write can wait for one batch without timing out.
# Tools that name sections to read.
POINTING = frozenset({"route", "pointers", "file_pointers", "checkpoint", "nudge", "brief"})

_PATH = re.compile(r"(.*?\.\w+)(?:#|:\d+(?:-\d+)?$)")
_IS_CALL = f"surface NOT IN ('{SCHEMAS}', '{READ}')"
_ADD_CONVERSATIONS = f"""
    INSERT INTO usage_conversations
      (principal, conversation, first_at, last_at, last_id, calls, tokens, reads, read_tokens, windows)
    SELECT principal, conversation, MIN(at), MAX(at), MAX(id),
      SUM(CASE WHEN {_IS_CALL} THEN 1 ELSE 0 END), SUM(CASE WHEN {_IS_CALL} THEN tokens ELSE 0 END),
      SUM(CASE WHEN surface = '{READ}' THEN 1 ELSE 0 END), SUM(CASE WHEN surface = '{READ}' THEN tokens ELSE 0 END),
      MAX(window_number)
    FROM ledger WHERE surface <> '{SCHEMAS}' AND {{}} GROUP BY principal, conversation
    ON CONFLICT (principal, conversation) DO UPDATE SET last_id = excluded.last_id, """


def latest_id(connection: Connection) -> int:
    """Return the id of the ledger's newest row, or zero if it is empty."""
    return int(connection.execute("SELECT COALESCE(MAX(id), 0) FROM ledger").fetchone()[0])


def is_behind(connection: Connection) -> bool:
    """Return whether the ledger has rows that are not yet in the sums."""
    return latest_id(connection) > _folded_id(connection)


def fold(connection: Connection) -> bool:
    """Add one batch of new rows to the sums. Return whether more remain.

    Call it within a write transaction. That keeps out other processes that are folding, and writers whose ids would
    commit out of order.
    """
    after = _folded_id(connection)
    batch = "SELECT MAX(id) FROM (SELECT id FROM ledger WHERE id > ? ORDER BY id LIMIT ?) AS batch"
    (upto,) = connection.execute(batch, (after, BATCH_ROWS)).fetchone()
    if upto is None:
        return False
    _add_sums(connection, "id > ? AND id <= ?", (after, upto), sign=1)
    _add_conversations(connection, "id > ? AND id <= ?", (after, upto))
    connection.execute("UPDATE usage_mark SET folded_id = ?", (upto,))
    return is_behind(connection)


def delete_before(connection: Connection, before: float) -> int:
    """Delete the rows older than `before`, with their text and their share of the sums. Return their number.

    Call it within a write transaction.
    """
    folded = _folded_id(connection)
    _add_sums(connection, "at < ? AND id <= ?", (before, folded), sign=-1)
    connection.execute("DELETE FROM usage_tools WHERE calls = 0")
    connection.execute("DELETE FROM usage_documents WHERE sent = 0 AND opened = 0 AND listed = 0")
    connection.execute("DELETE FROM payloads WHERE id IN (SELECT id FROM ledger WHERE at < ?)", (before,))
    deleted = connection.execute("DELETE FROM ledger WHERE at < ?", (before,)).rowcount
    drop_orphaned_tasks(connection)
    touched = "DELETE FROM usage_conversations WHERE first_at < ? RETURNING principal, conversation, last_at"
    for principal, conversation, last_at in connection.execute(touched, (before,)).fetchall():
        if last_at >= before:
            remaining = "principal = ? AND conversation = ? AND id <= ?"
            _add_conversations(connection, remaining, (principal, conversation, folded))
    # SQLite gives out the ids of deleted last rows again.
    connection.execute("UPDATE usage_mark SET folded_id = ?", (min(folded, latest_id(connection)),))
    return deleted


def document_of(section: str) -> str:
    """Return the path in a section's id. A path may itself hold a `#`."""
    found = _PATH.match(section)
    return found[1] if found else section


def apportion(sections: str, tokens: int) -> Iterable[tuple[str, int]]:
    """Yield each document of a ledger row with its share of `tokens`, in proportion to its number of sections.

    `sections` is the row's JSON list of ids. The shares are whole numbers that add up to `tokens`. A row with no
    section yields the empty path.
    """
    given = 0
    ends = _ends(sections)
    for path, end in ends:
        share = tokens * end // ends[-1][1] - given
        given += share
        yield path, share


@lru_cache(maxsize=16_384)
def _ends(sections: str) -> tuple[tuple[str, int], ...]:
    """Return each document, with the running count of sections up to and including its own."""
    paths = [document_of(section) for section in json.loads(sections)] or [""]
    ends = []
    end = 0
    for path in dict.fromkeys(paths):
        end += paths.count(path)
        ends.append((path, end))
    return tuple(ends)


def _folded_id(connection: Connection) -> int:
    return int(connection.execute("SELECT folded_id FROM usage_mark").fetchone()[0])


def _add_conversations(connection: Connection, where: str, values: tuple[object, ...]) -> None:
    """Add the rows that match `where` to the sums by conversation."""
    old = "usage_conversations"
    sums = [f"{column} = {old}.{column} + excluded.{column}" for column in ("calls", "tokens", "reads", "read_tokens")]
    extremes = [
        f"{column} = CASE WHEN excluded.{column} {sign} {old}.{column} THEN excluded.{column} ELSE {old}.{column} END"
        for column, sign in (("first_at", "<"), ("last_at", ">"), ("windows", ">"))
    ]
    connection.execute(_ADD_CONVERSATIONS.format(where) + ", ".join(sums + extremes), values)


def _add_sums(connection: Connection, where: str, values: tuple[object, ...], sign: int) -> None:
    """Add the rows that match `where` to the sums by tool and by document, or subtract them if `sign` is -1."""
    connection.execute(
        f"""INSERT INTO usage_tools (surface, tool, calls, tokens, estimates)
            SELECT surface, tool, {sign} * COUNT(*), {sign} * SUM(tokens), {sign} * SUM(1 - exact)
            FROM ledger WHERE {where} GROUP BY surface, tool
            ON CONFLICT (surface, tool) DO UPDATE SET calls = usage_tools.calls + excluded.calls,
            tokens = usage_tools.tokens + excluded.tokens, estimates = usage_tools.estimates + excluded.estimates""",
        values,
    )
    documents: defaultdict[str, defaultdict[str, int]] = defaultdict(lambda: defaultdict(int))
    query = f"SELECT tool, outcome, sections, tokens FROM ledger WHERE {where} AND sections <> '[]'"
    for tool, outcome, sections, tokens in connection.execute(query, values):
        for path, share in apportion(sections, tokens):
            sums = documents[path]
            if tool == READ:
                sums["opened"] += sign
            elif tool in POINTING or outcome == "repeat":
                sums["listed"] += sign
            else:
                sums["sent"] += sign
                sums["tokens"] += sign * share
    connection.executemany(
        """INSERT INTO usage_documents (path, sent, tokens, opened, listed) VALUES (?, ?, ?, ?, ?)
           ON CONFLICT (path) DO UPDATE SET sent = usage_documents.sent + excluded.sent,
           tokens = usage_documents.tokens + excluded.tokens, opened = usage_documents.opened + excluded.opened,
           listed = usage_documents.listed + excluded.listed""",
        [(path, sums["sent"], sums["tokens"], sums["opened"], sums["listed"]) for path, sums in documents.items()],
    )
