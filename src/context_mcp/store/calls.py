"""Find a page of calls, the latest or the costliest first, by way of the running sums.

Ask within `with usage.reading(store) as connection`.
"""

import json
import math
from datetime import timedelta
from typing import Any, NamedTuple

from context_mcp.store import days, rollups, shares
from context_mcp.store.database import Connection
from context_mcp.store.ledger import IS_SERVED, READ, SCHEMAS
from context_mcp.store.usage import CALL_COLUMNS, LARGEST_ID, LedgerCall, call_from, totals

END_OF_TIME = 1e11
USES = {
    "read": (shares.SENT, shares.OPENED),
    "sent": (shares.SENT,),
    "opened": (shares.OPENED,),
    "listed": (shares.LISTED,),
}
_NAMED_BY = ("tool", "expert", "client", "principal")
_UNINDEXED_CONVERSATION = "conversation || ''"  # The same value, for which the planner has no index.
_FEW_CALLS = 5000  # A conversation with fewer is read whole, however many others ran beside it.
_LOOKUP_COST = 4  # Of a row that is reached through the index of costs, against one that is read in order of time.


class Choice(NamedTuple):
    """Which calls to find. A field that is None admits every call; an empty name, the calls without one."""

    since: float = 0  # The start of a local day.
    until: float = END_OF_TIME  # The same, and not included.
    tool: str | None = None  # The agents' own reads are found only by `READ`, a document or a conversation.
    expert: str | None = None
    client: str | None = None
    principal: str | None = None
    conversation: str | None = None  # With its subagents.
    document: str | None = None  # Empty for the calls that sent no document's text.
    section: str = ""  # Of `document`.
    use: str = ""  # What became of `document`: a key of `USES`, or empty for anything.


class FoundCall(NamedTuple):
    """A call, with the chosen document's share of it and what it did with that; or else with all of its tokens."""

    call: LedgerCall
    tokens: int
    use: str = ""
    document: str = ""


def find(
    connection: Connection, choice: Choice, *, by_cost: bool = False, limit: int = 50, after: int = 0
) -> list[FoundCall]:
    """Return up to `limit` chosen calls. For the next page, pass the last one's id as `after`."""
    tests: dict[str, tuple[object, ...]] = {}
    for column in _NAMED_BY:
        if (name := getattr(choice, column)) is not None:
            tests[f"{column} = ?"] = (name,)
    if choice.document:
        return _of_document(connection, choice, tests, by_cost, limit, after)
    return _of_ledger(connection, choice, tests, by_cost, limit, after)


def _of_document(
    connection: Connection, choice: Choice, tests: dict[str, tuple[object, ...]], by_cost: bool, limit: int, after: int
) -> list[FoundCall]:
    """Go through the list of one document's calls."""
    tests["path = ? AND used.at >= ? AND used.at < ?"] = (choice.document, choice.since, choice.until)
    if choice.conversation is not None:
        family, names = rollups.family_sql(choice.conversation, _UNINDEXED_CONVERSATION)
        tests[family] = names
    if choice.use:
        tests[f"kind IN ({', '.join('?' * len(USES[choice.use]))})"] = USES[choice.use]
    if choice.section:
        # The parts of a long section have `~N` after its id. An agent that opens a file reads every section.
        quoted = json.dumps(choice.section)
        holds = "(replace(replace({0}, ?, ''), ?, '') <> {0})"
        was_sent = holds.format("CASE WHEN sent = '' THEN sections ELSE sent END")
        was_named = holds.format("sections")
        test = was_sent if choice.use in ("read", "sent") else f"{was_sent} OR {was_named}"
        tests[f"(kind = '{shares.OPENED}' OR {test})"] = (quoted, f"{quoted[:-1]}~") * (test.count("?") // 2)
    order = ("share", "used.at", "used.id") if by_cost else ("used.at", "used.id")
    if after:
        edge = f"SELECT {', '.join(order)} FROM usage_calls AS used WHERE path = ? AND id = ?"
        if not _continue_from(connection, tests, order, edge, (choice.document, after)):
            return []
    source = "usage_calls AS used JOIN ledger ON ledger.id = used.id"
    rows = _select(connection, "used.id, share, kind, path", source, tests, order, limit)
    return [FoundCall(call, *row[1:]) for call, row in zip(_calls(connection, rows), rows, strict=True)]


def _of_ledger(
    connection: Connection, choice: Choice, tests: dict[str, tuple[object, ...]], by_cost: bool, limit: int, after: int
) -> list[FoundCall]:
    """Go through the ledger, by whichever of its indexes the sums say will fill a page soonest."""
    with_reads = choice.tool == READ or (choice.conversation is not None and choice.document is None)
    tests[f"surface <> '{SCHEMAS}'" if with_reads else IS_SERVED] = ()
    if choice.document is not None:
        tests[shares.SENT_NOTHING] = ()
    if choice.conversation is not None:
        bounds = _bounds_of_conversation(connection, choice.principal, choice.conversation)
    else:
        bounds = _bounds_of_reads(connection) if with_reads else _bounds_by_day(connection, choice)
    if bounds is None:
        return []
    since, until, most = max(choice.since, bounds.since), min(choice.until, bounds.until), bounds.most
    # Adding zero to a column keeps the planner off its index.
    passed_over = limit * rollups.latest_id(connection) / max(bounds.matches, 1)
    is_by_index_of_costs = by_cost and passed_over * _LOOKUP_COST < bounds.rows
    is_short_conversation = choice.conversation is not None and bounds.rows < _FEW_CALLS
    at = "at + 0" if is_by_index_of_costs or is_short_conversation else "at"
    cost = "tokens" if is_by_index_of_costs else "tokens + 0"
    if choice.conversation is not None:
        column = _UNINDEXED_CONVERSATION if is_by_index_of_costs else "conversation"
        family, names = rollups.family_sql(choice.conversation, column)
        tests[family] = names
    order = (cost if by_cost else at, "id")
    if after:
        edge = _continue_from(connection, tests, order, f"SELECT {order[0]}, id FROM ledger WHERE id = ?", (after,))
        if edge is None:
            return []
        if by_cost:  # An index takes only one upper bound, so that must be the tighter.
            most = min(most, edge[0])
        else:
            until = min(until, edge[0] + 1)
    tests[f"{at} >= ? AND {at} < ? AND {cost} <= ?"] = (since, until, most)
    rows = _select(connection, "id", "ledger", tests, order, limit)
    return [FoundCall(call, call.tokens) for call in _calls(connection, rows)]


class _Bounds(NamedTuple):
    """What the running sums say of the chosen calls."""

    matches: float  # About how many there are.
    rows: int  # How many must be read to find them all in order of time.
    since: float = 0
    until: float = END_OF_TIME
    most: int = LARGEST_ID  # None of them costs more.


def _bounds_of_conversation(connection: Connection, principal: str | None, name: str) -> _Bounds | None:
    query = "SELECT MIN(first_at), MAX(last_at), SUM(calls + reads) FROM usage_families WHERE conversation = ?"
    values = [rollups.parent_of(name)]
    if principal is not None:
        query += " AND principal = ?"
        values.append(principal)
    first_at, last_at, rows = connection.execute(query, values).fetchone()
    return _Bounds(rows, rows, first_at, last_at + 1) if rows else None


def _bounds_of_reads(connection: Connection) -> _Bounds | None:
    reads = totals(connection).reads.calls
    return _Bounds(reads, rollups.latest_id(connection)) if reads else None


def _bounds_by_day(connection: Connection, choice: Choice) -> _Bounds | None:
    """Narrow the range to the days on which each chosen name was served. Return None if there is no such day."""
    since, until = choice.since, choice.until
    named = [(split, [getattr(choice, split)]) for split in days.SPLITS if getattr(choice, split) is not None]
    sums = []
    for split, names in [*named, ("tool", None)]:
        found = days.by_day(connection, split, since, until, names)
        if not found:
            return None
        since, until = days.start_of(found[0][0]), days.start_of(found[-1][0] + timedelta(days=1))
        sums.append(days.added(spent for *_, spent in found))
    rows = sums[-1].calls
    matches = rows * math.prod(min(1, spent.calls / rows) for spent in sums)  # As if the names were independent.
    return _Bounds(matches, rows, since, until, min(spent.most for spent in sums))


def _continue_from(
    connection: Connection,
    tests: dict[str, tuple[object, ...]],
    order: tuple[str, ...],
    edge: str,
    values: tuple[object, ...],
) -> tuple[Any, ...] | None:
    """Add a test for the rows after the one that the query `edge` finds. Return that row, or None if it is gone."""
    row = connection.execute(edge, values).fetchone()
    if row is None:
        return None
    tests[f"({', '.join(order)}) < ({', '.join('?' * len(order))})"] = tuple(row)
    return tuple(row)


def _select(
    connection: Connection,
    columns: str,
    source: str,
    tests: dict[str, tuple[object, ...]],
    order: tuple[str, ...],
    limit: int,
) -> list[tuple[Any, ...]]:
    ordering = ", ".join(f"{column} DESC" for column in order)
    query = f"SELECT {columns} FROM {source} WHERE {' AND '.join(tests)} ORDER BY {ordering} LIMIT ?"
    return connection.execute(query, (*(value for values in tests.values() for value in values), limit)).fetchall()


def _calls(connection: Connection, rows: list[tuple[Any, ...]]) -> list[LedgerCall]:
    """Return the call for each row, whose first column is its id."""
    ids = [row[0] for row in rows]
    if not ids:
        return []
    query = f"SELECT {CALL_COLUMNS} FROM ledger LEFT JOIN payloads USING (id) WHERE id IN ({', '.join('?' * len(ids))})"
    found = {call.id: call for call in map(call_from, connection.execute(query, ids))}
    return [found[call_id] for call_id in ids]
