"""Insert many rows with few statements. PostgreSQL would otherwise parse and plan one for each row."""

from collections.abc import Sequence

from context_mcp.store.database import Connection

_ROWS_A_STATEMENT = 100


def insert(connection: Connection, statement: str, rows: Sequence[Sequence[object]]) -> None:
    """Run an INSERT that has `{}` in place of its list of values. No two of `rows` may have the same key."""
    for start in range(0, len(rows), _ROWS_A_STATEMENT):
        some = rows[start : start + _ROWS_A_STATEMENT]
        blanks = ", ".join([f"({', '.join('?' * len(some[0]))})"] * len(some))
        connection.execute(statement.format(blanks), [value for row in some for value in row])
