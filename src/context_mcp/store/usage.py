"""Read the ledger: its totals, its calls, and what a window had used by some call.

Questions about the whole ledger whose answers take no longer as it grows.

Ask them within `with usage.reading(store) as connection`, which first brings the running sums up to date.

What a conversation's window had used by some call. The scan is bounded, so an endless window costs no more.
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
    """A number of calls and their tokens. It is `exact` if none of them was estimated."""

    calls: int = 0
    tokens: int = 0
    exact: bool = True


class Totals(NamedTuple):
    """What some rows of the ledger add up to."""

    served: Sum  # The sum of `tools`.
    tools: dict[str, Sum]  # Most tokens first.
    boot: Sum  # Also among `tools`.
    schemas: Sum  # Not in `served`, since the client decides how often a model sees them.
    reads: Sum  # Not in `served`: the documents that agents opened by themselves.


class Conversation(NamedTuple):
    """The sums of one conversation, over all of its windows."""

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
    """One row of the ledger, as it is read back."""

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
        """Return what `viewer` may see. A run without a principal gets only the figures of a principal's row."""
        if viewer is None and self.principal:
            return self._replace(arguments=None, text=None, sections=[])
        return self


# The positions of the columns that are stored in another form than `LedgerCall` has them in.
_SECTIONS, _EXACT, _ARGUMENTS = map(LedgerCall._fields.index, ("sections", "exact", "arguments"))


class DocumentUse(NamedTuple):
    """How often one document has been sent, opened and listed."""

    sent: int  # Replies that held its text.
    tokens: int  # Its share of those replies.
    opened: int  # By the agent itself.
    listed: int  # Named by `route`, a pointer or a reminder, which is not being read.


@contextmanager
def reading(store: Store) -> Iterator[Connection]:
    """Bring the running sums up to date, and open a read transaction.

    While the store takes no writes, the sums stay as they last were.
    """
    with store.transaction(write=False) as connection:
        behind = is_behind(connection)
    with suppress(StoreError):
        while behind:
            with store.transaction(wait_seconds=_FOLD_WAIT_SECONDS) as connection:
                behind = fold(connection)
            if behind:
                time.sleep(_WRITERS_TURN_SECONDS)
    with store.transaction(write=False) as connection:
        yield connection


def totals(connection: Connection) -> Totals:
    """Return what the whole ledger adds up to."""
    return totals_of(connection.execute("SELECT surface, tool, calls, tokens, estimates FROM usage_tools").fetchall())


def totals_of(rows: Sequence[tuple[str, str, int, int, int]]) -> Totals:
    """Add up rows of surface, tool, calls, tokens, and the number of those calls that were estimated."""
    served = schemas = reads = Sum()
    by_tool: dict[str, Sum] = {}
    for surface, tool, calls, tokens, estimates in rows:
        part = Sum(calls, int(tokens), exact=not estimates)
        if surface == SCHEMAS:
            schemas = _add(schemas, part)
        elif surface == READ:
            reads = _add(reads, part)
        else:
            served = _add(served, part)
            by_tool[tool] = _add(by_tool.get(tool, Sum()), part)
    order = sorted(by_tool, key=lambda tool: (-by_tool[tool].tokens, tool))
    return Totals(served, {tool: by_tool[tool] for tool in order}, by_tool.get(BOOT, Sum()), schemas, reads)


def _add(first: Sum, second: Sum) -> Sum:
    return Sum(first.calls + second.calls, first.tokens + second.tokens, first.exact and second.exact)


def conversations(connection: Connection, limit: int = 50, before: int | None = None) -> list[Conversation]:
    """Return conversations, the latest active first. For the next page, pass the last `last_id` as `before`."""
    query = f"""SELECT {", ".join(Conversation._fields)} FROM usage_conversations WHERE last_id < ?
                ORDER BY last_id DESC LIMIT ?"""
    return list(map(Conversation._make, connection.execute(query, (_bounded(before), limit))))


def conversation(connection: Connection, principal: str, name: str) -> Conversation | None:
    """Return the sums of one conversation, or None if the ledger has no such conversation."""
    query = f"""SELECT {", ".join(Conversation._fields)} FROM usage_conversations
                WHERE principal = ? AND conversation = ?"""
    return next(map(Conversation._make, connection.execute(query, (principal, name)).fetchall()), None)


def calls_of(
    connection: Connection, principal: str, name: str, limit: int = 200, before: int | None = None
) -> list[LedgerCall]:
    """Return a conversation's calls and own reads, newest first. For the next page, pass the last `id` as `before`."""
    known = conversation(connection, principal, name)
    if known is None:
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
    """Return one call with its text, or None if no row has that id."""
    query = f"SELECT {CALL_COLUMNS}, text FROM ledger LEFT JOIN payloads USING (id) WHERE id = ?"
    return next(map(call_from, connection.execute(query, (_bounded(call_id),)).fetchall()), None)


def document_use(connection: Connection) -> dict[str, DocumentUse]:
    """Return each document's use, by path. One that was never sent, opened or listed is absent."""
    rows = connection.execute("SELECT path, sent, tokens, opened, listed FROM usage_documents")
    return {path: DocumentUse._make(counts) for path, *counts in rows}


def call_from(row: Sequence[Any]) -> LedgerCall:
    """Build a call from a row of `CALL_COLUMNS`, which the text may follow."""
    cells = list(row)
    cells[_SECTIONS] = json.loads(row[_SECTIONS])
    cells[_EXACT] = bool(row[_EXACT])
    cells[_ARGUMENTS] = json.loads(row[_ARGUMENTS] or "null")
    return LedgerCall(*cells)


def _bounded(call_id: int | None) -> int:
    """Return `call_id` within the range that the database can compare. None gives the largest id."""
    return LARGEST_ID if call_id is None else max(0, min(call_id, LARGEST_ID))


_MOST_CALLS = 1000


class Used(NamedTuple):
    """The tokens that a window had used by the time of some call."""

    tokens: dict[tuple[str, str], int]  # By surface and tool.
    exact: bool
    complete: bool  # False if earlier calls may have been left out.


def used_by(connection: Connection, call: LedgerCall) -> Used:
    """Return what the window had used up to and including `call`, without the schemas and the agent's own reads.

    Only the latest calls are scanned, so a very long window costs no more.
    """
    rows = connection.execute(
        """SELECT window_number, surface, tool, SUM(tokens), MIN(exact), COUNT(*) FROM
             (SELECT window_number, surface, tool, tokens, exact FROM ledger
              WHERE conversation = ? AND principal = ? AND at <= ? AND (at < ? OR id <= ?)
              ORDER BY at DESC LIMIT ?) AS latest
           GROUP BY window_number, surface, tool""",
        (call.conversation, call.principal, call.at, call.at, call.id, _MOST_CALLS),
    ).fetchall()
    tokens = {}
    is_exact = True
    scanned = 0
    for window, surface, tool, total, all_exact, calls in rows:
        if window != call.window:
            continue
        scanned += calls
        if surface not in (READ, SCHEMAS):
            tokens[surface, tool] = int(total)
            is_exact = is_exact and bool(all_exact)
    return Used(tokens, is_exact, complete=scanned < _MOST_CALLS)
