"""The store on PostgreSQL, which replicas share.

The pool is kept here because psycopg's own hides why it cannot connect, and makes each caller wait out an outage.
"""

import os
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any
from zlib import crc32

import psycopg
from psycopg.conninfo import conninfo_to_dict

from context_mcp.base.errors import ConfigError, StoreError
from context_mcp.base.files import storable
from context_mcp.store.migrations import MIGRATIONS
from context_mcp.store.postgres.connection import (
    NumericLoader,
    PostgresTransaction,
    Row,
    WatchedConnection,
    translate_definition,
)
from context_mcp.store.protocols import PATIENT_SECONDS, Connection, T
from context_mcp.store.sqlite import SqliteStore

POOL_SIZE = 10
_RETRY_SECONDS = 0.2
_STORE_LOCK = 0x636D6370  # Any number that other users of the database are unlikely to choose.
# A reply that gives up on its lock is not held to its budget, and may be queueing behind those of every replica.
_QUEUE_PATIENCE = 5
_DEFAULTS = {
    "application_name": "context-mcp",
    "connect_timeout": "2",
    # So that a host that has vanished is noticed within seconds.
    "keepalives_idle": "2",
    "keepalives_interval": "1",
    "keepalives_count": "3",
    "tcp_user_timeout": "5000",
}


class PostgresStore:
    """A `Store` in a PostgreSQL database, with a small pool of connections.

    Once a connection fails, calls fail at once while a background thread waits for the database to return.
    """

    engine = "postgresql"
    callers = 6  # Leaves connections for tokens, hooks and the spool.

    def __init__(self, path: str, url: str, spool_rows: int) -> None:
        """`path` is this machine's SQLite store, which keeps trust. Raises ConfigError if `url` is malformed."""
        given = _parse_url(url)
        self.path = path
        self.name = _public_name(given)
        self.local = SqliteStore(path)
        self.spool_rows: int | None = spool_rows
        self.is_closed = False
        self.set_aside = ""  # Stays empty: only a SQLite file is ever set aside.
        self._parameters: dict[str, Any] = {**_DEFAULTS, **given, "client_encoding": "UTF8"}
        self._outage_lock = threading.Lock()
        self._idle: list[WatchedConnection] = []
        self._free_slots = threading.Semaphore(POOL_SIZE)
        self._outage = ""  # Why the database cannot be reached, while a thread keeps trying.
        with suppress(OSError):
            os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)

    @contextmanager
    def transaction(
        self, *, write: bool = True, wait_seconds: float = PATIENT_SECONDS, principal: str | None = None
    ) -> Iterator[Connection]:
        """Open a transaction, as `Store.transaction` describes. Advisory locks keep writers apart."""
        if principal is not None:
            wait_seconds *= _QUEUE_PATIENCE
        opening = _begin_statement(write, wait_seconds, principal)
        with self._borrow(wait_seconds, lambda connection: connection.execute(opening)) as (connection, _):
            transaction = PostgresTransaction(connection)
            yield transaction
            transaction.execute("COMMIT")

    def look_up(self, read: Callable[[Connection], T], wait_seconds: float = PATIENT_SECONDS) -> T:
        """Return the result of `read`, whose one query is sent without BEGIN and COMMIT."""

        def ask(connection: WatchedConnection) -> T:
            transaction = PostgresTransaction(connection)
            transaction.execute(_time_limit(wait_seconds))  # Statements that travel together are one transaction.
            return read(transaction)

        with self._borrow(wait_seconds, ask) as (_, found):
            return found

    def stream(self, connection: Connection, query: str) -> Iterator[Row]:
        """Yield the rows of `query`, fetched in batches through a cursor on the server."""
        connection.execute(f"DECLARE streamed NO SCROLL CURSOR FOR {query}")
        while rows := connection.execute("FETCH 500 FROM streamed").fetchall():
            yield from rows
        connection.execute("CLOSE streamed")

    def resume_ids(self, connection: Connection, table: str, column: str) -> None:
        """Restart the identity of `column` after its highest value."""
        (last,) = connection.execute(f'SELECT COALESCE(MAX("{column}"), 0) FROM "{table}"').fetchone()
        # Unlike setval, this is undone with the transaction.
        connection.execute(f'ALTER TABLE "{table}" ALTER "{column}" RESTART WITH {max(last, 0) + 1}')

    def empty_log(self) -> bool:
        """Return False, since a client cannot clear the server's log and backups."""
        return False

    def close(self) -> None:
        """Close the idle connections and the local store, and end the background threads."""
        self.is_closed = True
        self._drop_idle()
        self.local.close()

    @contextmanager
    def _borrow(
        self, wait_seconds: float, first: Callable[[WatchedConnection], T]
    ) -> Iterator[tuple[WatchedConnection, T]]:
        """Lend a connection from the pool, together with the result of running `first` on it."""
        self.is_closed = False
        connection = None
        if not self._free_slots.acquire(timeout=max(wait_seconds, 1)):
            raise self._unusable(f"all {POOL_SIZE} of this process's connections are busy")
        try:
            connection, result = self._begin(first)
            yield connection, result
        except (psycopg.Error, OSError) as error:
            raise self._unusable(_reason(error)) from error
        finally:
            if connection is not None:
                self._put_back(connection)
            self._free_slots.release()

    def _begin(self, first: Callable[[WatchedConnection], T]) -> tuple[WatchedConnection, T]:
        """Run `first` on an idle or new connection. An idle one that turns out to be dead is replaced."""
        while True:
            outage = self._outage  # Read once, since another thread may clear it.
            if outage:
                raise self._unusable(outage)
            try:
                connection, is_new = self._idle.pop(), False
            except IndexError:
                connection, is_new = self._open(), True
            try:
                return connection, first(connection)
            except BaseException as error:
                is_stale = isinstance(error, psycopg.Error) and connection.closed and not is_new
                self._put_back(connection)
                if not is_stale:
                    raise

    def _put_back(self, connection: WatchedConnection) -> None:
        with suppress(psycopg.Error):
            connection.rollback()  # Sends nothing after a commit.
        if connection.closed or self.is_closed:
            connection.close()
            self._drop_idle()  # Whatever ended one has ended the rest.
        else:
            self._idle.append(connection)

    def _drop_idle(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    def _open(self) -> WatchedConnection:
        """Open a new connection and migrate the database. A failure to connect starts an outage."""
        try:
            connection = self._connect()
        except psycopg.OperationalError as error:
            with self._outage_lock:
                was_up = not self._outage
                self._outage = _reason(error)
            if was_up:
                threading.Thread(target=self._retry_until_reachable, name="store-retry", daemon=True).start()
            raise
        try:
            connection.adapters.register_loader("numeric", NumericLoader)
            self._migrate(connection)
        except BaseException:
            connection.close()
            raise
        return connection

    def _connect(self) -> WatchedConnection:
        return WatchedConnection.open(self._parameters)

    def _retry_until_reachable(self) -> None:
        while not self.is_closed:
            time.sleep(_RETRY_SECONDS)
            try:
                self._connect().close()
                break
            except psycopg.Error as error:
                self._outage = _reason(error)
        with self._outage_lock:
            self._outage = ""

    def _migrate(self, connection: WatchedConnection) -> None:
        if self._version(connection) == len(MIGRATIONS):
            return
        encoding = connection.info.parameter_status("server_encoding")
        if encoding not in ("UTF8", "SQL_ASCII"):
            raise self._unusable(f"its encoding is {encoding}. Create the database with ENCODING 'UTF8'")
        connection.execute(_begin_statement(write=True, wait_seconds=60, principal=None))  # Replicas start together.
        connection.execute("CREATE TABLE IF NOT EXISTS store_format (version BIGINT NOT NULL)")
        for step in MIGRATIONS[self._version(connection) :]:
            for statement in step:
                connection.execute(translate_definition(statement))
        connection.execute(f"DELETE FROM store_format; INSERT INTO store_format VALUES ({len(MIGRATIONS)}); COMMIT")

    def _version(self, connection: WatchedConnection) -> int:
        if connection.execute("SELECT to_regclass('store_format')").fetchall() == [(None,)]:
            return 0
        version: int = connection.execute("SELECT COALESCE(MAX(version), 0) FROM store_format").fetchall()[0][0]
        if version > len(MIGRATIONS):
            raise StoreError(
                f"The store {self.name} is from a newer context-mcp (format {version}). Upgrade to use it."
            )
        return version

    def _unusable(self, reason: str) -> StoreError:
        return StoreError(f"The store {self.name} cannot be used: {reason}.")


def _time_limit(wait_seconds: float) -> str:
    return f"SET LOCAL lock_timeout = {max(int(wait_seconds * 1000), 1)}"


def _begin_statement(write: bool, wait_seconds: float, principal: str | None) -> str:
    """Return the SQL that begins a transaction and takes its locks, in one round trip.

    A writer sees what was committed up to the moment at which it got the lock.
    """
    timeout = _time_limit(wait_seconds)
    if not write:
        return f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {timeout}"
    begin = f"BEGIN ISOLATION LEVEL READ COMMITTED; {timeout}"
    if principal is None:
        return f"{begin}; SELECT pg_advisory_xact_lock({_STORE_LOCK})"
    principal_lock = crc32(storable(principal).encode()) >> 1
    return (  # The time limit takes the locks back from a replica that has frozen.
        f"{begin}; SET LOCAL idle_in_transaction_session_timeout = '30s'; "
        f"SELECT pg_advisory_xact_lock_shared({_STORE_LOCK}), pg_advisory_xact_lock({_STORE_LOCK}, {principal_lock})"
    )


def _parse_url(url: str) -> dict[str, Any]:
    """Return libpq's parameters for `url`. Raises ConfigError, which never quotes the URL.

    A stray @ or / is refused, since part of the password would then be taken for the host, which is shown.
    """
    given: dict[str, Any] | None = None
    if re.fullmatch(r"postgres(?:ql)?://(?:[^@/]*@)?[^@]*", url):
        with suppress(psycopg.Error, UnicodeError):
            given = conninfo_to_dict(url)
    if given is None or not re.fullmatch(r"[0-9,]*", given.get("port", "")):
        raise ConfigError(
            "CONTEXT_MCP_DATABASE_URL is not a PostgreSQL URL. Write postgresql://USER:PASSWORD@HOST:PORT/DATABASE, "
            "with any @, /, % or space in the password percent-encoded."
        )
    return given


def _public_name(parameters: dict[str, Any]) -> str:
    """Return the database's URL without its password and options."""
    address = parameters.get("host", "")
    if "user" in parameters:
        address = f"{parameters['user']}@{address}"
    if "port" in parameters:
        address += f":{parameters['port']}"
    return f"postgresql://{address}/{parameters.get('dbname', '')}"


def _reason(error: Exception) -> str:
    """Return the first line of an error. The rest may quote a statement with its values."""
    if isinstance(error, psycopg.errors.LockNotAvailable):
        return "another writer holds its lock"
    return " ".join(str(error).partition("\n")[0].split()).rstrip(".")
