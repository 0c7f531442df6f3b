"""What the rest of the package may expect of a store, whichever engine holds it.

`sqlite.py` and `postgres/` implement these protocols, and `database.open_store` chooses between them. Queries are
written once, with `?` placeholders, in the SQL that both engines understand.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol, TypeVar

PATIENT_SECONDS = 10.0  # How long a transaction waits for a lock, unless its caller is in a hurry.

T = TypeVar("T")


class Cursor(Protocol):
    """The result of one statement. Iterating over it gives its rows, as tuples."""

    @property
    def rowcount(self) -> int:
        """The number of rows that the statement inserted, changed or deleted."""

    def fetchone(self) -> Any:
        """Return the next row, or None if there is none."""

    def fetchall(self) -> list[Any]:
        """Return the remaining rows."""

    def __iter__(self) -> Iterator[Any]: ...

    def __next__(self) -> Any: ...


class Connection(Protocol):
    """Runs statements within one transaction. It is valid only inside the `with` block that gave it."""

    def execute(self, query: str, values: Sequence[Any] = ..., /) -> Cursor:
        """Run one statement, with a value for each `?` in it."""

    def executemany(self, query: str, rows: Iterable[Sequence[Any]], /) -> object:
        """Run one statement once for each row of values."""


class Store(Protocol):
    """A repository's database of everything that must last. Threads may share one, and it connects on first use.

    A workspace owns one. Callers open a transaction, and pass its connection to the modules of this package that
    hold the queries.
    """

    engine: str  # "sqlite" or "postgresql".
    name: str  # For people to read. It never holds a password.
    path: str  # The SQLite file. With PostgreSQL, that file still keeps trust, and the spool lies beside it.
    callers: int  # How many calls a server should run at once.
    spool_rows: int | None  # The most rows to spool while a database server is down. None for SQLite.
    is_closed: bool  # Tells the background threads that wait for a database server to end.
    set_aside: str  # Where this process moved a corrupt file, until a reply has reported that. Otherwise empty.

    @property
    def local(self) -> "Store":
        """The SQLite store that holds what is for this machine alone. A SQLite store is its own."""

    def transaction(
        self, *, write: bool = True, wait_seconds: float = PATIENT_SECONDS, principal: str | None = None
    ) -> AbstractContextManager[Connection]:
        """Open a transaction, which commits when the `with` block ends and rolls back if the block raises.

        Args:
            write: Whether it may write. A writer takes the lock at the start, since a transaction that has already
                read cannot wait for it.
            wait_seconds: How long to wait for the lock.
            principal: A promise to touch only this principal's rows, so that an engine may run the transaction
                beside those of other principals.

        Raises:
            StoreError: The store is locked, unreachable, full, corrupt or from a newer version.
        """

    def look_up(self, read: Callable[[Connection], T], wait_seconds: float = PATIENT_SECONDS) -> T:
        """Return the result of `read`, which makes one query and is safe to repeat. It costs one round trip."""

    def stream(self, connection: Connection, query: str) -> Iterator[tuple[Any, ...]]:
        """Yield the rows of a query whose result may not fit in memory."""

    def resume_ids(self, connection: Connection, table: str, column: str) -> None:
        """Make the ids generated for `column` continue after those that were inserted explicitly."""

    def empty_log(self) -> bool:
        """Clear the write-ahead log, which still holds deleted text. Return whether that succeeded."""

    def close(self) -> None:
        """Close the connections. Using the store again reopens them."""
