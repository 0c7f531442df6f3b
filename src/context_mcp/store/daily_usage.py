"""What each account has been served today, by UTC. One row an account, so that no call scans the ledger."""

import time

from context_mcp.store.database import Connection


def day_of(at: float) -> int:
    """Return the number of the UTC day that holds the time `at`."""
    return int(at // 86_400)


def used_today(connection: Connection, account: str) -> int:
    """Return the tokens served to `account` today, starting a new day's count if one has begun.

    This writes, so that the account's row is locked against other replicas until the transaction ends.
    """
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
    """Add `tokens` to the account's count. Call `used_today` first, in the same transaction."""
    connection.execute("UPDATE allowances SET used = used + ? WHERE account = ?", (tokens, account))


def charge_late(connection: Connection, account: str, tokens: int, at: float) -> None:
    """Charge for a reply that was served earlier, at the time `at`, unless its day has ended."""
    if day_of(at) >= day_of(time.time()):
        used_today(connection, account)
        charge(connection, account, tokens)
