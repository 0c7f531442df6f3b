"""The default store: one SQLite file, which is created, migrated and, if corrupt, set aside when it is opened."""

import os
import sqlite3
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from threading import RLock
from typing import Any

from context_mcp.base.errors import StoreError, logger
from context_mcp.store.migrations import MIGRATIONS
from context_mcp.store.origin import record_origin
from context_mcp.store.protocols import PATIENT_SECONDS, Connection, T

CORRUPT = ".corrupt-"  # In the name of a store that was set aside, between its old name and the time.
_SET_ASIDE_WAIT_SECONDS = 1.0  # Whoever holds that lock has only three files to rename.
_LONG_LOG_BYTES = 500_000  # A process that opens the store alone reads all of the log first.


class SqliteStore:
    """A `Store` in a SQLite file. It has one connection, opened on first use and shared by this process's threads."""

    engine = "sqlite"
    callers = 40

    def __init__(self, path: str, root: str = "") -> None:
        """`path` is the file. `root` is the repository that it belongs to, which is noted beside it on opening."""
        self.path = path
        self._root = root
        self.name = path
        self.spool_rows: int | None = None
        self.is_closed = False  # Never set, since nothing waits for this store in the background.
        self.set_aside = ""
        self._lock = RLock()
        self._connection: sqlite3.Connection | None = None
        self._inode = 0
        self._wait_seconds = 0.0

    @property
    def local(self) -> "SqliteStore":
        """This store itself, which is already on this machine."""
        return self

    @contextmanager
    def transaction(
        self, *, write: bool = True, wait_seconds: float = PATIENT_SECONDS, principal: str | None = None
    ) -> Iterator[Connection]:
        """Open a transaction, as `Store.transaction` describes. SQLite has one writer, so `principal` is unused."""
        with self._hold_connection(wait_seconds):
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
        """Return the result of `read`, run in a read transaction."""
        with self.transaction(write=False, wait_seconds=wait_seconds) as connection:
            return read(connection)

    def stream(self, connection: Connection, query: str) -> Iterator[tuple[Any, ...]]:
        """Return the rows of `query`, which SQLite reads as they are asked for."""
        return connection.execute(query)

    def resume_ids(self, connection: Connection, table: str, column: str) -> None:
        """Do nothing, since SQLite's generated ids always follow the highest one."""

    def empty_log(self) -> bool:
        """Clear the write-ahead log. Return False if another process is using it."""
        with suppress(sqlite3.Error, OSError, StoreError), self._hold_connection(0):
            is_blocked = self._connect(PATIENT_SECONDS).execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]
            return not is_blocked
        return False

    def close(self) -> None:
        """Close the connection, unless another thread keeps it busy."""
        with suppress(StoreError), self._hold_connection(0):
            if self._connection is not None:
                self._connection.close()
                self._connection = None

    @contextmanager
    def _hold_connection(self, wait_seconds: float) -> Iterator[None]:
        """Keep other threads off the connection. The wait is longer than `wait_seconds`, to allow for their queue."""
        if not self._lock.acquire(timeout=wait_seconds + PATIENT_SECONDS):
            raise StoreError(f"The store {self.path} cannot be used: other calls of this process keep it busy.")
        try:
            yield
        finally:
            self._lock.release()

    def _connect(self, wait_seconds: float) -> sqlite3.Connection:
        """Return the open connection, opening a new one if there is none or the file has been replaced."""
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
            self._inode = _inode(self.path)
            self._wait_seconds = wait_seconds
            if self._root:
                record_origin(os.path.dirname(self.path), self._root)
        if wait_seconds != self._wait_seconds:
            self._connection.execute(f"PRAGMA busy_timeout = {int(wait_seconds * 1000)}")
            self._wait_seconds = wait_seconds
        return self._connection

    def _set_aside(self) -> None:
        """Keep a corrupt store for recovery, so that a new one can take its place. Raises StoreError if that fails."""
        from filelock import FileLock, Timeout  # Slow to import, and hooks load this module.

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


def _open(path: str, wait_seconds: float) -> sqlite3.Connection:
    """Connect to the file, creating it for its owner alone and migrating it if needed."""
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


def _bound_log(connection: sqlite3.Connection, path: str) -> None:
    """Checkpoint a long write-ahead log, so that the next write restarts it.

    SQLite restarts its log only at a write that follows a checkpoint, and a hook exits before that happens by
    itself.
    """
    with suppress(OSError, sqlite3.OperationalError):
        if os.path.getsize(f"{path}-wal") > _LONG_LOG_BYTES:
            connection.execute("PRAGMA journal_size_limit = 0")
            connection.execute("PRAGMA wal_checkpoint(PASSIVE)").fetchall()


def _version(connection: sqlite3.Connection, path: str) -> int:
    """Return the store's format. Raises StoreError if it is newer than this version knows."""
    version: int = connection.execute("PRAGMA user_version").fetchone()[0]
    if version > len(MIGRATIONS):
        raise StoreError(f"The store {path} is from a newer context-mcp (format {version}). Upgrade to use it.")
    return version


def _migrate(connection: sqlite3.Connection, path: str) -> None:
    """Switch to write-ahead logging, and apply the missing migrations in one transaction."""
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
