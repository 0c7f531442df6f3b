"""Count the pointers that hooks pushed, and how many of them the agent then opened."""

import json
from collections import defaultdict
from typing import NamedTuple

from context_mcp.store.database import Connection
from context_mcp.store.ledger import READ
from context_mcp.store.spend import Filter

PUSHING_TOOLS = ("pointers", "file_pointers")


class PointerUse(NamedTuple):
    """How many pointers were pushed, and how many of those were opened later in the same window."""

    pushed: int
    opened: int


def pointer_use(connection: Connection, chosen: Filter) -> dict[str, PointerUse]:
    """Return the use of the chosen rows' pointers, by the name of the push.

    A pointer is opened if its section, or a part of it, is paged, or if the agent reads its file by itself.
    """
    where, values = chosen.sql()
    pushes = f"FROM ledger WHERE surface = 'hook' AND tool IN (?, ?) AND outcome = 'ok' AND {where}"
    columns = "id, principal, conversation, window_number, tool, sections"
    opens = connection.execute(
        f"""SELECT {columns} FROM ledger WHERE tool IN ('page', ?) AND outcome = 'ok'
            AND conversation IN (SELECT conversation {pushes}) ORDER BY id""",
        (READ, *PUSHING_TOOLS, *values),
    )
    last_opened: dict[tuple[object, ...], int] = defaultdict(int)  # By window, and by section or file.
    for row_id, *window, tool, sections in opens:
        for section in json.loads(sections):
            last_opened[(*window, section.partition("#" if tool == READ else "~")[0])] = row_id

    pushed = dict.fromkeys(PUSHING_TOOLS, 0)
    opened = dict.fromkeys(PUSHING_TOOLS, 0)
    for row_id, *window, tool, sections in connection.execute(f"SELECT {columns} {pushes}", (*PUSHING_TOOLS, *values)):
        for section in json.loads(sections):
            if not section.startswith("memory:"):
                names = (section.partition("~")[0], section.partition("#")[0])
                pushed[tool] += 1
                opened[tool] += any(last_opened.get((*window, name), 0) > row_id for name in names)
    return {tool: PointerUse(pushed[tool], opened[tool]) for tool in PUSHING_TOOLS}
