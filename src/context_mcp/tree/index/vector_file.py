"""The file that holds one model's vectors, and the day on which each was last used.

This needs none of the `semantic` extra, so that vectors are reclaimed after the extra has been removed.
"""

import sqlite3
import time
from contextlib import closing, suppress

DAY_SECONDS = 86_400


def today() -> int:
    """Return the number of days since 1970."""
    return int(time.time() // DAY_SECONDS)


def open_vectors(path: str, wait_seconds: float = 10) -> sqlite3.Connection:
    """Open the file, creating it and its tables if need be."""
    connection = sqlite3.connect(path, timeout=wait_seconds, isolation_level=None)
    with suppress(sqlite3.OperationalError):  # Another process is making the same switch.
        connection.execute("PRAGMA journal_mode = WAL")
    connection.execute("PRAGMA synchronous = OFF")
    connection.execute("CREATE TABLE IF NOT EXISTS vectors (key TEXT PRIMARY KEY, vector BLOB)")
    # A table of its own, so that an earlier release can share the file.
    connection.execute("CREATE TABLE IF NOT EXISTS used (key TEXT PRIMARY KEY, day INTEGER) WITHOUT ROWID")
    return connection


def drop_unused_vectors(path: str, days: int) -> None:
    """Delete the vectors that were last used more than `days` ago, and give their space back."""
    with closing(open_vectors(path, wait_seconds=0)) as connection:
        connection.execute("INSERT OR IGNORE INTO used SELECT key, ? FROM vectors", (today(),))
        oldest = (today() - days,)
        connection.execute("DELETE FROM vectors WHERE key IN (SELECT key FROM used WHERE day < ?)", oldest)
        if connection.execute("DELETE FROM used WHERE day < ?", oldest).rowcount:
            connection.execute("VACUUM")
