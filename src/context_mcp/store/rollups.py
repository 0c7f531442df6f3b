"""Running sums of the ledger, by tool, conversation, document and section. `days.py` keeps those by day.

Readers add the new rows to the sums, which is called folding, so that writing a reply costs nothing extra.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from context_mcp.store import bulk, days, shares
from context_mcp.store.database import Connection
from context_mcp.store.ledger import IS_SERVED, READ, SCHEMAS, drop_orphaned_tasks
from context_mcp.store.windows import indexable

BATCH_ROWS = 4000  # Few enough that a hook's write can wait for one batch without timing out.
# `usage_conversations` has each conversation alone. `usage_families` has each with its subagents.
_CONVERSATION_TABLES = ("usage_conversations", "usage_families")
_TABLES = (*_CONVERSATION_TABLES, "usage_tools", "usage_documents", "usage_sections", "usage_calls")
DERIVED_TABLES = (*_TABLES, "usage_mark", "usage_days", "usage_zones")

_SUM_CONVERSATIONS = f"""
    SELECT principal, conversation, MIN(at), MAX(at), MAX(id),
      SUM(CASE WHEN {IS_SERVED} THEN 1 ELSE 0 END), SUM(CASE WHEN {IS_SERVED} THEN tokens ELSE 0 END),
      SUM(CASE WHEN surface = '{READ}' THEN 1 ELSE 0 END), SUM(CASE WHEN surface = '{READ}' THEN tokens ELSE 0 END),
      MAX(window_number), SUM(CASE WHEN {IS_SERVED} THEN 1 - exact ELSE 0 END),
      COALESCE(MIN(CASE WHEN arguments LIKE ? THEN id END), 0)
    FROM ledger LEFT JOIN payloads USING (id) WHERE surface <> '{SCHEMAS}' AND {{}}
    GROUP BY principal, conversation ORDER BY MIN(id)"""


def latest_id(connection: Connection) -> int:
    """Return the id of the ledger's newest row, or zero if it is empty."""
    return int(connection.execute("SELECT COALESCE(MAX(id), 0) FROM ledger").fetchone()[0])


def backlog(connection: Connection) -> int:
    """Return about how many rows of the ledger are not yet in all the sums. It is zero only if none is missing."""
    folded = min(_folded_id(connection), days.folded_id(connection))
    (first,) = connection.execute("SELECT MIN(id) FROM ledger WHERE id > ?", (folded,)).fetchone()
    return 0 if first is None else latest_id(connection) - int(first) + 1


def fold(connection: Connection) -> int:
    """Add one batch of new rows to the sums. Return the `backlog` that remains.

    Call it within a write transaction. That keeps out other processes that are folding, and writers whose ids would
    commit out of order.
    """
    after = _folded_id(connection)
    if not after:  # Whatever makes the sums untrue, such as a migration, only sets the mark back.
        for table in _TABLES:
            connection.execute(f"DELETE FROM {table}")
    if upto := _batch_end(connection, after):
        _add_sums(connection, "id > ? AND id <= ?", (after, upto), sign=1)
        _add_conversations(connection, "id > ? AND id <= ?", (after, upto))
        connection.execute("UPDATE usage_mark SET folded_id = ?", (upto,))
    after = days.folded_id(connection)
    if upto := _batch_end(connection, after):
        days.add_rows(connection, after, upto)
    return backlog(connection)


def delete_before(connection: Connection, before: float) -> int:
    """Delete the rows older than `before`, with their text and their share of the sums. Return their number.

    Call it within a write transaction.
    """
    folded = _folded_id(connection)
    _add_sums(connection, "at < ? AND id <= ?", (before, folded), sign=-1)
    days.subtract_before(connection, before)
    connection.execute("DELETE FROM usage_tools WHERE calls = 0")
    connection.execute("DELETE FROM usage_documents WHERE sent = 0 AND opened = 0 AND listed = 0")
    connection.execute("DELETE FROM usage_sections WHERE sent = 0 AND listed = 0")
    connection.execute("DELETE FROM payloads WHERE id IN (SELECT id FROM ledger WHERE at < ?)", (before,))
    deleted = connection.execute("DELETE FROM ledger WHERE at < ?", (before,)).rowcount
    drop_orphaned_tasks(connection)
    touched = "DELETE FROM usage_families WHERE first_at < ? RETURNING principal, conversation, last_at"
    for principal, name, last_at in connection.execute(touched, (before,)).fetchall():
        family, values = family_sql(name)
        connection.execute(f"DELETE FROM usage_conversations WHERE principal = ? AND {family}", (principal, *values))
        if last_at >= before:
            _add_conversations(connection, f"principal = ? AND {family} AND id + 0 <= ?", (principal, *values, folded))
    # SQLite gives out the ids of deleted last rows again.
    latest = latest_id(connection)
    for table in ("usage_mark", "usage_zones"):
        connection.execute(f"UPDATE {table} SET folded_id = ? WHERE folded_id > ?", (latest, latest))
    return deleted


def parent_of(conversation: str) -> str:
    """Return the conversation that a subagent's belongs to. Any other is its own."""
    return conversation.partition("/")[0] or conversation


def family_sql(name: str, column: str = "conversation") -> tuple[str, tuple[str, ...]]:
    """Return the condition, and its values, for the rows of a conversation and of its subagents."""
    if not name or "/" in name:
        return f"{column} = ?", (name,)
    # "0" follows "/", so an index can find the names that start with a prefix.
    return f"{column} >= ? AND {column} < ? AND ({column} = ? OR {column} >= ?)", (name, f"{name}0", name, f"{name}/")


def _folded_id(connection: Connection) -> int:
    return int(connection.execute("SELECT folded_id FROM usage_mark").fetchone()[0])


def _batch_end(connection: Connection, after: int) -> int:
    """Return the last id of the batch that follows `after`, or zero if no row does."""
    batch = "SELECT MAX(id) FROM (SELECT id FROM ledger WHERE id > ? ORDER BY id LIMIT ?) AS batch"
    return int(connection.execute(batch, (after, BATCH_ROWS)).fetchone()[0] or 0)


def _add_conversations(connection: Connection, where: str, values: tuple[object, ...]) -> None:
    """Add the rows that match `where` to the sums by conversation."""
    own = connection.execute(_SUM_CONVERSATIONS.format(where), ('%"task": "%', *values)).fetchall()
    families = []
    for principal, name, first_at, last_at, last_id, *sums, windows, estimates, task_id in own:
        if parent_of(name) != name:  # A subagent has windows and a task of its own.
            windows = task_id = 0
        families.append((principal, parent_of(name), first_at, last_at, last_id, *sums, windows, estimates, task_id))
    for table, rows in zip(_CONVERSATION_TABLES, (own, families), strict=True):
        _add_conversation_rows(connection, table, rows)


def _add_conversation_rows(connection: Connection, table: str, rows: Sequence[Sequence[Any]]) -> None:
    added = ("calls", "tokens", "reads", "read_tokens", "estimates")
    changes = [f"{column} = {table}.{column} + excluded.{column}" for column in added]
    changes += [
        f"{column} = CASE WHEN excluded.{column} {sign} {table}.{column} "
        f"THEN excluded.{column} ELSE {table}.{column} END"
        for column, sign in (("first_at", "<"), ("last_at", ">"), ("last_id", ">"), ("windows", ">"))
    ]
    connection.executemany(
        f"""INSERT INTO {table} (principal, conversation, first_at, last_at, last_id, calls, tokens, reads, read_tokens,
                                 windows, estimates, task_id)
            VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?) ON CONFLICT (principal, conversation) DO UPDATE
            SET {", ".join(changes)}, task_id = COALESCE(NULLIF({table}.task_id, 0), excluded.task_id)""",
        rows,
    )


def _add_sums(connection: Connection, where: str, values: tuple[object, ...], sign: int) -> None:
    """Add the rows that match `where` to the sums by tool, document and section, or subtract them if `sign` is -1."""
    connection.execute(
        f"""INSERT INTO usage_tools (surface, tool, calls, tokens, estimates)
            SELECT surface, tool, {sign} * COUNT(*), {sign} * SUM(tokens), {sign} * SUM(1 - exact)
            FROM ledger WHERE {where} GROUP BY surface, tool
            ON CONFLICT (surface, tool) DO UPDATE SET calls = usage_tools.calls + excluded.calls,
            tokens = usage_tools.tokens + excluded.tokens, estimates = usage_tools.estimates + excluded.estimates""",
        values,
    )
    documents: defaultdict[str, Counter[str]] = defaultdict(Counter)
    sections: defaultdict[str, Counter[str]] = defaultdict(Counter)
    calls = []
    for call_id, at, *row in connection.execute(f"SELECT id, at, {shares.COLUMNS} FROM ledger WHERE {where}", values):
        for section, use, tokens in shares.by_section(*row):
            if use != shares.OPENED:
                sections[section][use] += sign
                sections[section]["tokens"] += sign * tokens
        for path, use, tokens in shares.by_document(*row):
            documents[path][use] += sign
            documents[path]["tokens"] += sign * tokens
            calls.append((path, at, call_id, use, tokens))
    bulk.insert(
        connection,
        """INSERT INTO usage_documents (path, sent, tokens, opened, listed) VALUES {}
           ON CONFLICT (path) DO UPDATE SET sent = usage_documents.sent + excluded.sent,
           tokens = usage_documents.tokens + excluded.tokens, opened = usage_documents.opened + excluded.opened,
           listed = usage_documents.listed + excluded.listed""",
        [(path, sums["sent"], sums["tokens"], sums["opened"], sums["listed"]) for path, sums in documents.items()],
    )
    bulk.insert(
        connection,
        """INSERT INTO usage_sections (path, section, sent, tokens, listed) VALUES {}
           ON CONFLICT (path, section) DO UPDATE SET sent = usage_sections.sent + excluded.sent,
           tokens = usage_sections.tokens + excluded.tokens, listed = usage_sections.listed + excluded.listed""",
        [
            (shares.document_of(section), indexable(section), sums["sent"], sums["tokens"], sums["listed"])
            for section, sums in sections.items()
        ],
    )
    if sign > 0:
        query = "INSERT INTO usage_calls (path, at, id, kind, share) VALUES {} ON CONFLICT DO NOTHING"
        bulk.insert(connection, query, sorted(calls))
    else:
        keys = [(path, at, call_id) for path, at, call_id, _, _ in calls]
        connection.executemany("DELETE FROM usage_calls WHERE path = ? AND at = ? AND id = ?", keys)
