"""The store on PostgreSQL, which replicas share.

The pool is kept here because psycopg's own hides why it cannot connect, and makes each caller wait out an outage.
"""

import os
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any, cast
from zlib import crc32

import psycopg
from psycopg.conninfo import conninfo_to_dict

from context_mcp.base.errors import ConfigError, StoreError
from context_mcp.base.files import storable
from context_mcp.store.database import PATIENT_SECONDS, Connection, Store, T
from context_mcp.store.migrations import MIGRATIONS
from context_mcp.store.postgres.connection import WatchedConnection
from context_mcp.store.postgres.sql import Numbers, Row, Session, definition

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


class PostgresStore(Store):
    """`path` still names the embedded store, which keeps this machine's trust and has the spool beside it."""

    engine = "postgresql"
    callers = 6  # Leaves connections for tokens, hooks and the spool.

    def __init__(self, path: str, url: str, spool_rows: int) -> None:
        super().__init__(path)
        given = _parsed(url)
        self._parameters: dict[str, Any] = {**_DEFAULTS, **given, "client_encoding": "UTF8"}
        user, port = f"{given['user']}@" if "user" in given else "", f":{given['port']}" if "port" in given else ""
        self.name = f"postgresql://{user}{given.get('host', '')}{port}/{given.get('dbname', '')}"
        self.local, self.spool_rows = Store(path), spool_rows
        self._idle: list[WatchedConnection] = []
        self._locations = threading.Semaphore(POOL_SIZE)
        self._outage = ""  # Why the database cannot be reached, while a thread keeps trying.
        with suppress(OSError):
            os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)

    @contextmanager
    def transaction(
        self, *, write: bool = True, wait_seconds: float = PATIENT_SECONDS, principal: str | None = None
    ) -> Iterator[Connection]:
        wait_seconds *= 1 if principal is None else _QUEUE_PATIENCE
        opening = _opening(write, wait_seconds, principal)
        with self._linked(wait_seconds, lambda link: link.execute(opening)) as (link, _):
            session = Session(link)
            yield cast(Connection, session)
            session.execute("COMMIT")

    def look_up(self, read: Callable[[Connection], T], wait_seconds: float = PATIENT_SECONDS) -> T:
        def ask(link: WatchedConnection) -> T:
            session = Session(link)
            session.execute(_time_limit(wait_seconds))  # Statements that travel together are one transaction.
            return read(cast(Connection, session))

        with self._linked(wait_seconds, ask) as (_, found):
            return found

    def stream(self, connection: Connection, query: str) -> Iterator[Row]:
        connection.execute(f"DECLARE streamed NO SCROLL CURSOR FOR {query}")
        while rows := connection.execute("FETCH 500 FROM streamed").fetchall():
            yield from rows
        connection.execute("CLOSE streamed")

    def resume_ids(self, connection: Connection, table: str, column: str) -> None:
        (last,) = connection.execute(f'SELECT COALESCE(MAX("{column}"), 0) FROM "{table}"').fetchone()
        # Unlike setval, this is undone with the transaction.
        connection.execute(f'ALTER TABLE "{table}" ALTER "{column}" RESTART WITH {max(last, 0) + 1}')

    def empty_log(self) -> bool:
        """The server's log and backups are beyond a client's reach."""
        return False

    def close(self) -> None:
        self.is_closed = True
        self._drop_idle()
        self.local.close()

    @contextmanager
    def _linked(
        self, wait_seconds: float, first: Callable[[WatchedConnection], T]
    ) -> Iterator[tuple[WatchedConnection, T]]:
        """A connection of the pool on which `first` has succeeded, and what that gave."""
        self.is_closed, link = False, None
        if not self._locations.acquire(timeout=max(wait_seconds, 1)):
            raise self._unusable(f"all {POOL_SIZE} of this process's connections are busy")
        try:
            link, result = self._begin(first)
            yield link, result
        except (psycopg.Error, OSError) as error:
            raise self._unusable(_reason(error)) from error
        finally:
            if link is not None:
                self._put_back(link)
            self._locations.release()

    def _begin(self, first: Callable[[WatchedConnection], T]) -> tuple[WatchedConnection, T]:
        while True:
            if outage := self._outage:
                raise self._unusable(outage)
            try:
                link, is_new = self._idle.pop(), False
            except IndexError:
                link, is_new = self._open(), True
            try:
                return link, first(link)
            except BaseException as error:
                is_stale = isinstance(error, psycopg.Error) and link.closed and not is_new
                self._put_back(link)
                if not is_stale:
                    raise

    def _put_back(self, link: WatchedConnection) -> None:
        with suppress(psycopg.Error):
            link.rollback()  # Sends nothing after a commit.
        if link.closed or self.is_closed:
            link.close()
            self._drop_idle()  # Whatever ended one has ended the rest.
        else:
            self._idle.append(link)

    def _drop_idle(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop().close()

    def _open(self) -> WatchedConnection:
        try:
            link = self._link()
        except psycopg.OperationalError as error:
            with self._lock:
                was_up, self._outage = not self._outage, _reason(error)
            if was_up:
                threading.Thread(target=self._await_return, name="store-retry", daemon=True).start()
            raise
        try:
            link.adapters.register_loader("numeric", Numbers)
            self._migrate(link)
        except BaseException:
            link.close()
            raise
        return link

    def _link(self) -> WatchedConnection:
        return WatchedConnection.to(self._parameters)

    def _await_return(self) -> None:
        while not self.is_closed:
            time.sleep(_RETRY_SECONDS)
            try:
                self._link().close()
                break
            except psycopg.Error as error:
                self._outage = _reason(error)
        with self._lock:
            self._outage = ""

    def _migrate(self, link: WatchedConnection) -> None:
        if self._version(link) == len(MIGRATIONS):
            return
        if (encoding := link.info.parameter_status("server_encoding")) not in ("UTF8", "SQL_ASCII"):
            raise self._unusable(f"its encoding is {encoding}. Create the database with ENCODING 'UTF8'")
        link.execute(_opening(True, 60, None))  # Replicas start together.
        link.execute("CREATE TABLE IF NOT EXISTS store_format (version BIGINT NOT NULL)")
        for step in MIGRATIONS[self._version(link) :]:
            for statement in step:
                link.execute(definition(statement))
        link.execute(f"DELETE FROM store_format; INSERT INTO store_format VALUES ({len(MIGRATIONS)}); COMMIT")

    def _version(self, link: WatchedConnection) -> int:
        if link.execute("SELECT to_regclass('store_format')").fetchall() == [(None,)]:
            return 0
        version: int = link.execute("SELECT COALESCE(MAX(version), 0) FROM store_format").fetchall()[0][0]
        if version > len(MIGRATIONS):
            raise StoreError(
                f"The store {self.name} is from a newer context-mcp (format {version}). Upgrade to use it."
            )
        return version

    def _unusable(self, reason: str) -> StoreError:
        return StoreError(f"The store {self.name} cannot be used: {reason}.")


def _time_limit(wait_seconds: float) -> str:
    return f"SET LOCAL lock_timeout = {max(int(wait_seconds * 1000), 1)}"


def _opening(write: bool, wait_seconds: float, principal: str | None) -> str:
    """Begin and lock in one round trip. A writer reads what was committed up to the moment that it got the lock."""
    timeout = _time_limit(wait_seconds)
    if not write:
        return f"BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; {timeout}"
    begin = f"BEGIN ISOLATION LEVEL READ COMMITTED; {timeout}"
    if principal is None:
        return f"{begin}; SELECT pg_advisory_xact_lock({_STORE_LOCK})"
    own = crc32(storable(principal).encode()) >> 1
    return (  # The time limit takes the locks back from a replica that has frozen.
        f"{begin}; SET LOCAL idle_in_transaction_session_timeout = '30s'; "
        f"SELECT pg_advisory_xact_lock_shared({_STORE_LOCK}), pg_advisory_xact_lock({_STORE_LOCK}, {own})"
    )


def _parsed(url: str) -> dict[str, Any]:
    """No complaint quotes the URL. A stray @ or / would make part of the password pass for a host, which is shown."""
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


def _reason(error: Exception) -> str:
    """The first line alone, since the rest may quote a statement with its values."""
    if isinstance(error, psycopg.errors.LockNotAvailable):
        return "another writer holds its lock"
    return " ".join(str(error).partition("\n")[0].split()).rstrip(".")
