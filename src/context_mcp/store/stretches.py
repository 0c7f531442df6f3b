"""Cut the ledger into stretches of a fixed number of rows, for questions that no running total can answer."""

from typing import NamedTuple

from context_mcp.base.errors import NotFoundError
from context_mcp.store.database import Connection
from context_mcp.store.spend import Filter

STRETCH_ROWS = 10_000


class Stretch(NamedTuple):
    """Consecutive rows of the ledger. Reading them takes the same time however long the ledger is."""

    rows: Filter
    with_sequel: Filter  # Those rows and the next stretch, where what became of them is found.
    earlier: int  # The call before which the previous stretch ends, or 0 if there is none.


def stretch_before(connection: Connection, call: int) -> Stretch:
    """Return the stretch that ends just before a call, or the latest for 0. Raises NotFoundError."""
    until = sequel_end = None
    if call:
        found = connection.execute("SELECT at FROM ledger WHERE id = ?", (call,)).fetchall()
        if not found:
            raise NotFoundError("The ledger has no such call. It may have expired.")
        until = found[0][0]
        query = "SELECT at FROM ledger WHERE at >= ? ORDER BY at LIMIT 1 OFFSET ?"
        sequel_end = next((at for (at,) in connection.execute(query, (until, STRETCH_ROWS)).fetchall()), None)
    where, values = Filter(until=until).sql()
    query = f"SELECT id, at FROM ledger WHERE {where} ORDER BY at DESC LIMIT 2 OFFSET ?"
    edge = connection.execute(query, (*values, STRETCH_ROWS - 1)).fetchall()
    first, since = edge[0] if len(edge) == 2 else (0, None)
    return Stretch(Filter(since=since, until=until), Filter(since=since, until=sequel_end), first)
