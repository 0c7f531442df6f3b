"""The pointers that hooks pushed, and which of them the agent then opened."""

import json
from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from context_mcp.store.database import Connection
from context_mcp.store.ledger import READ
from context_mcp.store.spend import Filter

PUSHING_TOOLS = ("pointers", "file_pointers")
_PUSHES = "surface = 'hook' AND tool IN (?, ?) AND outcome = 'ok'"


class PointerUse(NamedTuple):
    """How many pointers were pushed, and how many of those were opened later in the same window."""

    pushed: int
    opened: int


class PushedPointer(NamedTuple):
    """One pointer of one push."""

    call: int
    at: float
    principal: str
    tool: str
    section: str
    tokens: int  # Its even share of the push.
    opened_by: int  # The first later call of the window that opened it, or 0.


def pointer_use(connection: Connection, chosen: Filter) -> dict[str, PointerUse]:
    """Return the use of the chosen rows' pointers, by the name of the push."""
    pushed: Counter[str] = Counter()
    opened: Counter[str] = Counter()
    for pointer in pushed_pointers(connection, chosen, Filter()):
        pushed[pointer.tool] += 1
        opened[pointer.tool] += bool(pointer.opened_by)
    return {tool: PointerUse(pushed[tool], opened[tool]) for tool in PUSHING_TOOLS}


def pushed_pointers(connection: Connection, chosen: Filter, opened_in: Filter) -> Iterator[PushedPointer]:
    """Yield the pointers of the `chosen` rows, each with the call among `opened_in` that opened it.

    A pointer is opened if its section, or a part of it, is paged, or if the agent reads its file by itself.
    """
    where, values = chosen.sql()
    open_where, open_values = opened_in.sql()
    pushes = f"FROM ledger WHERE {_PUSHES} AND {where}"
    columns = "principal, conversation, window_number, tool, sections"
    opens = connection.execute(
        f"""SELECT id, {columns} FROM ledger WHERE tool IN ('page', ?) AND outcome = 'ok' AND {open_where}
            AND conversation IN (SELECT conversation {pushes})""",
        (READ, *open_values, *PUSHING_TOOLS, *values),
    )
    openers: dict[tuple[object, ...], list[int]] = defaultdict(list)  # By window, and by section or file.
    for row_id, *window, tool, sections in opens:
        for section in json.loads(sections):
            openers[(*window, section.partition("#" if tool == READ else "~")[0])].append(row_id)
    for calls in openers.values():
        calls.sort()

    rows = connection.execute(f"SELECT id, at, tokens, {columns} {pushes}", (*PUSHING_TOOLS, *values))
    for row_id, at, tokens, *window, tool, sections in rows:
        named = json.loads(sections)
        for section in named:
            if section.startswith("memory:"):
                continue
            later: list[int] = []
            for name in (section.partition("~")[0], section.partition("#")[0]):
                calls = openers.get((*window, name), [])
                after = bisect_right(calls, row_id)
                later += calls[after : after + 1]
            yield PushedPointer(row_id, at, window[0], tool, section, tokens // len(named), min(later, default=0))


def push_arguments(connection: Connection, chosen: Filter) -> dict[int, dict[str, Any]]:
    """Return the prompt or the files that brought each chosen push, by its call, where that text is kept."""
    where, values = chosen.sql()
    query = f"SELECT id, arguments FROM ledger JOIN payloads USING (id) WHERE {_PUSHES} AND {where}"
    return {call: json.loads(kept) for call, kept in connection.execute(query, (*PUSHING_TOOLS, *values))}
