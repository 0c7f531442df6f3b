"""What a conversation's window had used by some call. The scan is bounded, so an endless window costs no more."""

from typing import NamedTuple

from context_mcp.store.database import Connection
from context_mcp.store.ledger import READ, SCHEMAS
from context_mcp.store.usage import LedgerCall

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
