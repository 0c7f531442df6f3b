"""Questions about the whole ledger whose answers take no longer as it grows.

Ask them within `with usage.reading(store) as connection`, which first brings the running sums up to date.
"""

import json
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from context_mcp.base.errors import StoreError
from context_mcp.store.database import Connection, Store
from context_mcp.store.ledger import READ, SCHEMAS
from context_mcp.store.rollups import delete_before as delete_before
from context_mcp.store.rollups import fold, is_behind
from context_mcp.store.rollups import latest_id as latest_id

BOOT = "boot"
LARGEST_ID = 2**63 - 1
CALL_COLUMNS = """id, at, principal, conversation, window_number, surface, tool, expert, sections, tokens, budget,
                  exact, milliseconds, outcome, arguments"""
_FOLD_WAIT_SECONDS = 2.0
_WRITERS_TURN_SECONDS = 0.03  # A waiting writer polls, and would never find the lock free between batches.


class Sum(NamedTuple):
    calls: int = 0
    tokens: int = 0
    exact: bool = True


class Totals(NamedTuple):
    served: Sum  # The sum of `tools`.
    tools: dict[str, Sum]  # Dearest first.
    boot: Sum  # Also among `tools`.
    schemas: Sum  # Not in `served`, since the client decides how often a model sees them.
    reads: Sum  # Not in `served`: the documents that agents opened by themselves.


class Conversation(NamedTuple):
    principal: str  # Empty for none.
    conversation: str  # Empty for a principal's calls that named none.
    first_at: float
    last_at: float
    last_id: int
    calls: int
    tokens: int
    reads: int
    read_tokens: int
    windows: int


class LedgerCall(NamedTuple):
    id: int
    at: float
    principal: str
    conversation: str
    window: int  # Zero without a conversation.
    surface: str
    tool: str
    expert: str
    sections: list[str]
    tokens: int
    budget: int
    exact: bool
    milliseconds: float
    outcome: str
    arguments: dict[str, Any] | None  # None if never kept, expired or erased.
    text: str | None = None  # Only `call` fetches it. Where arguments are kept, None means private or a read.

    def seen_by(self, viewer: str | None) -> "LedgerCall":
        """A run without a principal gets only the figures of a principal's row."""
        return self._replace(arguments=None, text=None, sections=[]) if viewer is None and self.principal else self


class DocumentUse(NamedTuple):
    sent: int  # Replies that held its text.
    tokens: int  # Its share of those replies.
    opened: int  # By the agent itself.
    listed: int  # Named by `route`, a pointer or a reminder, which is not being read.


@contextmanager
def reading(store: Store) -> Iterator[Connection]:
    """A read transaction. While the store takes no writes, the sums are those of the last time that it did."""
    with store.transaction(write=False) as connection:
        behind = is_behind(connection)
    with suppress(StoreError):
        while behind:
            with store.transaction(wait_seconds=_FOLD_WAIT_SECONDS) as connection:
                behind = fold(connection)
            time.sleep(_WRITERS_TURN_SECONDS * behind)
    with store.transaction(write=False) as connection:
        yield connection


def totals(connection: Connection) -> Totals:
    return totals_of(connection.execute("SELECT surface, tool, calls, tokens, estimates FROM usage_tools").fetchall())


def totals_of(rows: Sequence[tuple[str, str, int, int, int]]) -> Totals:
    """From rows of surface, tool, calls, tokens and the number of estimates among them."""

    def add(some: Sequence[tuple[str, str, int, int, int]]) -> Sum:
        return Sum(sum(row[2] for row in some), int(sum(row[3] for row in some)), not any(row[4] for row in some))

    served = [row for row in rows if row[0] not in (SCHEMAS, READ)]
    sums = {tool: add([row for row in served if row[1] == tool]) for tool in {row[1] for row in served}}
    tools = dict(sorted(sums.items(), key=lambda pair: (-pair[1].tokens, pair[0])))
    schemas, reads = (add([row for row in rows if row[0] == surface]) for surface in (SCHEMAS, READ))
    return Totals(add(served), tools, tools.get(BOOT, Sum()), schemas, reads)


def conversations(connection: Connection, limit: int = 50, before: int | None = None) -> list[Conversation]:
    """Latest activity first. For the next page, `before` is the `last_id` of this page's last."""
    query = f"""SELECT {", ".join(Conversation._fields)} FROM usage_conversations WHERE last_id < ?
                ORDER BY last_id DESC LIMIT ?"""
    return list(map(Conversation._make, connection.execute(query, (_bounded(before), limit))))


def conversation(connection: Connection, principal: str, name: str) -> Conversation | None:
    query = f"""SELECT {", ".join(Conversation._fields)} FROM usage_conversations
                WHERE principal = ? AND conversation = ?"""
    return next(map(Conversation._make, connection.execute(query, (principal, name)).fetchall()), None)


def calls_of(
    connection: Connection, principal: str, name: str, limit: int = 200, before: int | None = None
) -> list[LedgerCall]:
    """A conversation's calls and own reads, newest first. For the next page, `before` is the `id` of the last."""
    if (known := conversation(connection, principal, name)) is None:
        return []
    edge = connection.execute("SELECT at FROM ledger WHERE id = ?", (_bounded(before),)).fetchone()
    if before is not None and edge is None:
        return []
    # The times bound the scan where several principals share a name, as all do the empty one.
    until = edge[0] if edge else known.last_at
    rows = connection.execute(
        f"""SELECT {CALL_COLUMNS} FROM ledger LEFT JOIN payloads USING (id)
            WHERE conversation = ? AND principal = ? AND surface <> ? AND at >= ? AND at <= ? AND (at < ? OR id < ?)
            ORDER BY at DESC, id DESC LIMIT ?""",
        (name, principal, SCHEMAS, known.first_at, until, until, _bounded(before), limit),
    )
    return list(map(call_from, rows))


def call(connection: Connection, call_id: int) -> LedgerCall | None:
    query = f"SELECT {CALL_COLUMNS}, text FROM ledger LEFT JOIN payloads USING (id) WHERE id = ?"
    return next(map(call_from, connection.execute(query, (_bounded(call_id),)).fetchall()), None)


def document_use(connection: Connection) -> dict[str, DocumentUse]:
    """By path. A document that was never sent, opened or listed is absent."""
    rows = connection.execute("SELECT path, sent, tokens, opened, listed FROM usage_documents")
    return {row[0]: DocumentUse._make(row[1:]) for row in rows}


def call_from(row: Sequence[Any]) -> LedgerCall:
    """From `CALL_COLUMNS`, and perhaps the text."""
    cells = list(row)
    cells[8], cells[11], cells[14] = json.loads(row[8]), bool(row[11]), json.loads(row[14] or "null")
    return LedgerCall(*cells)


def _bounded(call_id: int | None) -> int:
    return LARGEST_ID if call_id is None else max(0, min(call_id, LARGEST_ID))
