"""What each account has been served today, by UTC. One row an account, so that no call scans the ledger."""

import time

from context_mcp.store.database import Connection


def day_of(at: float) -> int:
    return int(at // 86_400)


def used_today(connection: Connection, account: str) -> int:
    """A write, so that it holds the account's row against other replicas until the transaction ends."""
    # The day only moves forward, or replicas whose clocks differ would reset each other's count at midnight.
    rows = connection.execute(
        """INSERT INTO allowances (account, day, used) VALUES (?, ?, 0) ON CONFLICT (account) DO UPDATE
           SET used = CASE WHEN allowances.day < excluded.day THEN 0 ELSE allowances.used END,
               day = CASE WHEN allowances.day < excluded.day THEN excluded.day ELSE allowances.day END
           RETURNING used""",
        (account, day_of(time.time())),
    ).fetchall()
    return int(rows[0][0])


def charge(connection: Connection, account: str, tokens: int) -> None:
    connection.execute("UPDATE allowances SET used = used + ? WHERE account = ?", (tokens, account))


def charge_late(connection: Connection, account: str, tokens: int, at: float) -> None:
    """For a reply that was served while the store was down. A day that has ended is not charged to the next."""
    if day_of(at) >= day_of(time.time()):
        used_today(connection, account)
        charge(connection, account, tokens)
