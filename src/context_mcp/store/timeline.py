"""What a conversation's window had used by some call. The scan is bounded, so an endless window costs no more."""

from typing import NamedTuple

from context_mcp.store.database import Connection
from context_mcp.store.ledger import READ, SCHEMAS
from context_mcp.store.usage import LedgerCall

_MOST_CALLS = 1000


class Used(NamedTuple):
    tokens: dict[tuple[str, str], int]  # By surface and tool.
    exact: bool
    complete: bool  # False if earlier calls may have been left out.


def used_by(connection: Connection, call: LedgerCall) -> Used:
    """Counting `call` itself, and not the schemas or the agent's own reads."""
    rows = connection.execute(
        """SELECT window_number, surface, tool, SUM(tokens), MIN(exact), COUNT(*) FROM
             (SELECT window_number, surface, tool, tokens, exact FROM ledger
              WHERE conversation = ? AND principal = ? AND at <= ? AND (at < ? OR id <= ?)
              ORDER BY at DESC LIMIT ?) AS latest
           GROUP BY window_number, surface, tool""",
        (call.conversation, call.principal, call.at, call.at, call.id, _MOST_CALLS),
    ).fetchall()
    own = [row for row in rows if row[0] == call.window]
    served = [row for row in own if row[1] not in (READ, SCHEMAS)]
    tokens = {(row[1], row[2]): int(row[3]) for row in served}
    return Used(tokens, all(row[4] for row in served), sum(row[5] for row in own) < _MOST_CALLS)
