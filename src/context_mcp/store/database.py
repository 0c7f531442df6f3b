"""Choose the store's engine; open, migrate and transact on the embedded one, SQLite."""

import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import RLock
from typing import Any, TypeVar

from context_mcp.base.errors import ConfigError, StoreError, logger
from context_mcp.base.locations import Locations
from context_mcp.store.migrations import MIGRATIONS
from context_mcp.store.origin import record_origin
from context_mcp.store.recovery import CORRUPT

PATIENT_SECONDS = 10.0
_SET_ASIDE_WAIT_SECONDS = 1.0  # Whoever holds that lock has only three files to rename.
_SPOOL_ROWS = 50_000
_LONG_LOG_BYTES = 500_000  # A process that opens the store alone reads all of the log first.

Connection = sqlite3.Connection
T = TypeVar("T")


class Store:
    """One connection, opened on first use and shared by this process's threads."""

    engine = "sqlite"
    callers = 40  # How many calls a server should run at once.

    def __init__(self, path: str, root: str = "") -> None:
        """`root` is the repository that it belongs to, which is noted beside it once it is opened."""
        self.path = path
        self._root = root
        self.name = path  # For people to read.
        self.local = self  # Holds what is for this machine alone.
        self.spool_rows: int | None = None  # The spool's bound, where the store is a server that can be down.
        self.is_closed = False  # Ends such a store's work in the background.
        self.set_aside = ""
        self._lock = RLock()
        self._connection: Connection | None = None
        self._inode = 0
        self._wait_seconds = 0.0

    @contextmanager
    def transaction(
        self, *, write: bool = True, wait_seconds: float = PATIENT_SECONDS, principal: str | None = None
    ) -> Iterator[Connection]:
        """All or nothing. A writer takes the lock first, since one that reads and then writes cannot wait for it.

        One that names a `principal` touches no other's rows, so an engine may run it beside other principals'.
        """
        with self._turn(wait_seconds):
            try:
                connection = self._connect(wait_seconds)
                connection.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                with connection:
                    yield connection
            except (sqlite3.Error, OSError) as error:
                if _is_corrupt(error):
                    self._set_aside()
                reason = error.strerror if isinstance(error, OSError) else error
                raise StoreError(f"The store {self.path} cannot be used: {reason}.") from error

    def look_up(self, read: Callable[[Connection], T], wait_seconds: float = PATIENT_SECONDS) -> T:
        """Run `read`, which makes one query and may be repeated. A server answers that in one round trip."""
        with self.transaction(write=False, wait_seconds=wait_seconds) as connection:
            return read(connection)

    def stream(self, connection: Connection, query: str) -> Iterator[tuple[Any, ...]]:
        """The rows of a query that may not fit in memory."""
        return connection.execute(query)

    def resume_ids(self, connection: Connection, table: str, column: str) -> None:
        """Have generated ids follow those that were inserted, as SQLite's do by themselves."""

    def empty_log(self) -> bool:
        """Clear the write-ahead log, which still holds deleted text. False if another process is in the way."""
        with suppress(sqlite3.Error, OSError, StoreError), self._turn(0):
            return not self._connect(PATIENT_SECONDS).execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
        return False

    def close(self) -> None:
        with suppress(StoreError), self._turn(0):
            if self._connection is not None:
                self._connection.close()
                self._connection = None

    @contextmanager
    def _turn(self, wait_seconds: float) -> Iterator[None]:
        """Hold the connection. Beyond `wait_seconds`, this allows for the queue of this process's other threads."""
        if not self._lock.acquire(timeout=wait_seconds + PATIENT_SECONDS):
            raise StoreError(f"The store {self.path} cannot be used: other calls of this process keep it busy.")
        try:
            yield
        finally:
            self._lock.release()

    def _connect(self, wait_seconds: float) -> Connection:
        if self._connection is not None and _inode(self.path) != self._inode:
            self.close()  # Deleted or set aside by another process.
        if self._connection is None:
            self._inode = _inode(self.path)
            try:
                self._connection = _open(self.path, wait_seconds)
            except sqlite3.DatabaseError as error:
                if not _is_corrupt(error):
                    raise
                self._set_aside()
                self._connection = _open(self.path, wait_seconds)
            self._inode, self._wait_seconds = _inode(self.path), wait_seconds
            if self._root:
                record_origin(os.path.dirname(self.path), self._root)
        if wait_seconds != self._wait_seconds:
            self._connection.execute(f"PRAGMA busy_timeout = {int(wait_seconds * 1000)}")
            self._wait_seconds = wait_seconds
        return self._connection

    def _set_aside(self) -> None:
        """Keep a corrupt store for recovery, so that a new one can take its place. Raises StoreError if that fails."""
        from filelock import FileLock, Timeout

        kept = f"{self.path}{CORRUPT}{time.strftime('%Y%m%dT%H%M%S')}-{os.urandom(3).hex()}"
        try:
            with FileLock(f"{self.path}.lock", timeout=_SET_ASIDE_WAIT_SECONDS):
                self.close()  # Windows cannot rename an open file.
                if _inode(self.path) != self._inode:  # Another process has done it, and this is the new store.
                    return
                _rename_store(self.path, kept)
        except OSError as error:
            self.close()
            reason = "another process holds its lock" if isinstance(error, Timeout) else error.strerror
            raise StoreError(f"The store {self.path} is corrupt, and cannot be set aside: {reason}.") from error
        self.set_aside = kept
        logger(__name__).warning("The store was corrupt, and is kept as %s.", kept)


def _rename_store(path: str, new_path: str) -> None:
    """Rename a store with its log, or leave all of it where it is."""
    renamed = []
    try:
        for suffix in ("-wal", "-shm", ""):  # The file last, or a new store's log could be taken.
            if not suffix or os.path.exists(path + suffix):
                os.rename(path + suffix, new_path + suffix)
                renamed.append(suffix)
    except OSError:
        for suffix in renamed:
            os.rename(new_path + suffix, path + suffix)
        raise


def open_store(locations: Locations) -> Store:
    """PostgreSQL if the environment names a database, and else the embedded store. Neither connects until used."""
    if not locations.database_url:
        return Store(locations.store, locations.main_root)
    rows = locations.environ.get("CONTEXT_MCP_SPOOL_ROWS", "").strip() or str(_SPOOL_ROWS)
    if not rows.isdecimal():
        raise ConfigError(f"CONTEXT_MCP_SPOOL_ROWS is {rows!r}. Set it to a whole number, such as {_SPOOL_ROWS}.")
    try:
        from context_mcp.store.postgres.engine import PostgresStore
    except ImportError:
        raise ConfigError("CONTEXT_MCP_DATABASE_URL needs the postgres extra: install context-mcp[postgres].") from None
    return PostgresStore(locations.store, locations.database_url, int(rows))


def _open(path: str, wait_seconds: float) -> Connection:
    if not os.path.exists(path):
        os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
        os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
    connection = sqlite3.connect(path, timeout=wait_seconds, isolation_level=None, check_same_thread=False)
    try:
        connection.execute("PRAGMA synchronous = NORMAL")
        connection.execute("PRAGMA secure_delete = ON")  # Expired text must not linger in free pages.
        if _version(connection, path) < len(MIGRATIONS):
            _migrate(connection, path)
        _bound_log(connection, path)
    except BaseException:
        connection.close()
        raise
    return connection


def _bound_log(connection: Connection, path: str) -> None:
    """SQLite restarts its log only at a write that follows a checkpoint, and a lone hook never lives to see one."""
    with suppress(OSError, sqlite3.OperationalError):
        if os.path.getsize(f"{path}-wal") > _LONG_LOG_BYTES:
            connection.execute("PRAGMA journal_size_limit = 0")
            connection.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()


def _version(connection: Connection, path: str) -> int:
    version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    if version > len(MIGRATIONS):
        raise StoreError(f"The store {path} is from a newer context-mcp (format {version}). Upgrade to use it.")
    return version


def _migrate(connection: Connection, path: str) -> None:
    deadline = time.monotonic() + 3
    while True:  # The switch to WAL ignores the busy timeout, and processes often start together.
        try:
            connection.execute("PRAGMA journal_mode = WAL")
            connection.execute("BEGIN IMMEDIATE")
            break
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
            time.sleep(0.005 + os.urandom(1)[0] / 10_000)
    with connection:
        for step in MIGRATIONS[_version(connection, path) :]:
            for statement in step:
                connection.execute(statement)
        connection.execute(f"PRAGMA user_version = {len(MIGRATIONS)}")


def _is_corrupt(error: Exception) -> bool:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def _inode(path: str) -> int:
    try:
        return os.stat(path).st_ino
    except OSError:
        return 0
