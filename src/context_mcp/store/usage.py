"""Questions about the whole ledger whose answers take no longer as it grows: totals, conversations and documents.

Ask them within `with usage.reading(store) as connection`, which first brings the running sums up to date.
"""

import json
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

from context_mcp.base.errors import StoreError
from context_mcp.store import shares
from context_mcp.store.database import Connection, Store
from context_mcp.store.ledger import READ, SCHEMAS
from context_mcp.store.rollups import backlog, family_sql, fold
from context_mcp.store.rollups import delete_before as delete_before
from context_mcp.store.rollups import latest_id as latest_id

BOOT = "boot"
LARGEST_ID = 2**63 - 1
CALL_COLUMNS = """id, at, principal, conversation, window_number, surface, tool, expert, sections, tokens, budget,
                  exact, milliseconds, outcome, arguments, client, sent"""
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
    """The sums of one conversation, over all of its windows, with or without its subagents."""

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
    estimates: int  # How many of the calls were not counted exactly.
    task: str  # The first that it gave, while the ledger keeps that call's text.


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
    client: str  # Empty if no client asked, or the row is older than this column.
    sent: dict[str, int]  # The sections whose text it held, each with its weight in the call's tokens.
    text: str | None = None  # Only `call` fetches it. Where arguments are kept, None means private or a read.

    def seen_by(self, viewer: str | None) -> "LedgerCall":
        """Return what `viewer` may see. A run without a principal gets only the figures of a principal's row."""
        if viewer is None and self.principal:
            return self._replace(arguments=None, text=None, sections=[], sent={})
        return self


# The positions of the columns that are stored in another form than `LedgerCall` has them in.
_SECTIONS, _EXACT, _ARGUMENTS, _SENT = map(LedgerCall._fields.index, ("sections", "exact", "arguments", "sent"))
_TOOL, _OUTCOME = map(LedgerCall._fields.index, ("tool", "outcome"))


class DocumentUse(NamedTuple):
    """How often one document has been sent, opened and listed."""

    sent: int  # Replies that held any of its text, be it one quoted line.
    tokens: int  # Its share of those replies.
    opened: int  # By the agent itself.
    listed: int  # Replies that only named it, which is not being read.


class SectionUse(NamedTuple):
    """How often one section has been sent, its share of those replies, and how often it was only named."""

    sent: int
    tokens: int
    listed: int


@contextmanager
def reading(store: Store) -> Iterator[Connection]:
    """Bring the running sums up to date, and open a read transaction.

    While the store takes no writes, the sums stay as they last were.
    """
    left = _backlog_of(store)
    while left:
        try:
            with store.transaction(wait_seconds=_FOLD_WAIT_SECONDS) as connection:
                left = fold(connection)
        except StoreError:
            before, left = left, _backlog_of(store)
            if left >= before:  # Otherwise the lock was with another reader, which is folding.
                break
        if left:
            time.sleep(_WRITERS_TURN_SECONDS)
    with store.transaction(write=False) as connection:
        yield connection


def _backlog_of(store: Store) -> int:
    with store.transaction(write=False) as connection:
        return backlog(connection)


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


def conversations(
    connection: Connection,
    limit: int = 50,
    before: int | None = None,
    *,
    by_cost: bool = False,
    skip: int = 0,
    principal: str | None = None,
    since: float = 0,
    containing: str = "",
    floor: int = 0,
) -> list[Conversation]:
    """Return conversations, each with its subagents counted in it: the latest active first, or the costliest.

    Args:
        connection: From `reading`.
        limit: The most to return.
        before: Only those whose `last_id` is lower.
        by_cost: Put the one with the most tokens first.
        skip: How many to pass over first.
        principal: Only this principal's.
        since: Only those that were active at this time or later.
        containing: Only those that have this text in their id or their task.
        floor: Only those whose `last_id` is at least this. See `search_floor`.
    """
    tests = ["last_at >= ?"]
    values: list[object] = [since]
    if before is not None:
        tests.append("last_id < ?")
        values.append(_bounded(before))
    if floor:
        tests.append("last_id >= ?")
        values.append(floor)
    if principal is not None:
        tests.append("principal || '' = ?")  # This keeps the planner on the index that gives the order.
        values.append(principal)
    if containing:
        tests.append("(lower(conversation) LIKE lower(?) ESCAPE '!' OR lower(arguments) LIKE lower(?) ESCAPE '!')")
        values += [f"%{_literal(containing)}%", f'%"task": "%{_literal(json.dumps(containing)[1:-1])}%']
    cost = "tokens + 0" if floor else "tokens"  # With a floor, the index of `last_id` finds fewer rows.
    order = f"{cost} DESC, last_id DESC" if by_cost else "last_id DESC"
    rest = f"{' AND '.join(tests)} ORDER BY {order} LIMIT ? OFFSET ?"
    return _conversations(connection, "usage_families", rest, (*values, limit, skip))


def search_floor(connection: Connection, before: int | None, count: int) -> int:
    """Return the `floor` that admits the latest `count` conversations before `before`, or zero if there are no more."""
    query = "SELECT last_id FROM usage_families WHERE last_id < ? ORDER BY last_id DESC LIMIT 2 OFFSET ?"
    edge = connection.execute(query, (_bounded(before), count - 1)).fetchall()
    return int(edge[0][0]) if len(edge) == 2 else 0


def conversation(connection: Connection, principal: str, name: str, *, whole: bool = False) -> Conversation | None:
    """Return the sums of one conversation, with its subagents if `whole`. None if the ledger has no such rows."""
    table = "usage_families" if whole else "usage_conversations"
    return next(iter(_conversations(connection, table, "principal = ? AND conversation = ?", (principal, name))), None)


def subagents(connection: Connection, principal: str, name: str) -> list[Conversation]:
    """Return the sums of each subagent of a conversation, the costliest first."""
    family, names = family_sql(name)
    rest = f"principal = ? AND {family} AND conversation <> ? ORDER BY tokens DESC, last_id DESC"
    return _conversations(connection, "usage_conversations", rest, (principal, *names, name))


def _conversations(connection: Connection, table: str, rest: str, values: Sequence[object]) -> list[Conversation]:
    columns = ", ".join(Conversation._fields[:-1])
    query = f"SELECT {columns}, arguments FROM {table} LEFT JOIN payloads ON payloads.id = task_id WHERE {rest}"
    return [
        Conversation._make((*sums, str(json.loads(arguments or "{}").get("task", ""))))
        for *sums, arguments in connection.execute(query, values)
    ]


def _literal(text: str) -> str:
    """Return `text` as a pattern for LIKE, with `!` as its escape, that matches only itself."""
    return text.replace("!", "!!").replace("%", "!%").replace("_", "!_")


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


def section_use(connection: Connection, path: str) -> dict[str, SectionUse]:
    """Return the use of a document's sections, by the ids that they were served under."""
    rows = connection.execute("SELECT section, sent, tokens, listed FROM usage_sections WHERE path = ?", (path,))
    return {section: SectionUse._make(counts) for section, *counts in rows}


def call_from(row: Sequence[Any]) -> LedgerCall:
    """Build a call from a row of `CALL_COLUMNS`, which the text may follow."""
    cells = list(row)
    cells[_SECTIONS] = json.loads(row[_SECTIONS])
    cells[_SENT] = shares.sent_sections(row[_TOOL], row[_OUTCOME], row[_SECTIONS], row[_SENT])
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
