"""The ledger: one row for each payload. Rows that the store cannot take wait in a spool beside it."""

import json
import logging
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from threading import Lock, Thread
from typing import Any, NamedTuple

from context_mcp.base.errors import StoreError
from context_mcp.base.files import write_atomically
from context_mcp.store import daily_usage, windows
from context_mcp.store.database import Connection, Store

log = logging.getLogger(__name__)

SCHEMAS = "schemas"  # The surface of the instructions and tool schemas, which no call asks for.
READ = "read"  # The surface of the documents that an agent opened by itself.
CANCELLED = "cancelled"  # The outcome of a call whose reply was never read.
_EXPIRY_INTERVAL_SECONDS = 3600
_DRAINED_ROWS = 100  # At a time, while every other replica waits.
_RETRY_SECONDS = 0.25
_QUICKLY_COUNTED = 200


class LedgerRow(NamedTuple):
    uid: str  # Made by the writer, so that a row offered twice is kept once.
    at: float
    principal: str
    conversation: str
    window: int
    surface: str
    tool: str
    expert: str
    sections: list[str]
    tokens: int
    budget: int
    exact: bool
    milliseconds: float
    outcome: str
    arguments: dict[str, Any] | None
    text: str | None


class Withdrawal(NamedTuple):
    """What to undo for a recorded reply whose call was then cancelled."""

    uid: str  # Of its row.
    keys: list[str]  # What its window was marked as having been sent.
    refund: bool  # Whether its tokens are given back too.
    account: str  # Whose daily budget paid for it, if any.
    pushed: bool  # Whether it counted against the window's budget for pushes.


class Ledger:
    def __init__(self, store: Store, retention_days: float) -> None:
        self._store = store
        self.retention_days = retention_days
        self._next_expiry = 0.0
        self.backlog = Spool(store, self._catch_up)

    @contextmanager
    def writing(self, wait_seconds: float, principal: str | None = None) -> Iterator[Connection]:
        """A write transaction that first takes in spooled rows and drops expired text.

        One that names a `principal` may touch only that one's rows, and may leave part of a long spool for later.
        """
        is_whole = principal is None or self._store.spool_rows is None
        waiting, is_due = self.backlog.waiting(None if is_whole else _DRAINED_ROWS), time.time() >= self._next_expiry
        principal = None if waiting or is_due else principal  # These touch everyone's rows.
        with self._store.transaction(wait_seconds=wait_seconds, principal=principal) as connection:
            drained = self._drain(connection, waiting)
            if is_due:
                self._expire(connection)
            yield connection
        for path in drained:
            with suppress(OSError):
                os.unlink(path)

    def spool(self, row: LedgerRow, account: str = "") -> bool:
        """Keep a row, and whose daily budget owes for it, until the store takes writes; False if that fails too."""
        return self.backlog.keep(row.uid, json.dumps({**row._asdict(), "account": account}).encode())

    def withdraw(self, withdrawal: Withdrawal, wait_seconds: float, principal: str) -> None:
        """Undo a reply of `principal`'s, now or once the store takes writes."""
        try:
            with self.writing(wait_seconds, principal) as connection:
                _withdraw(connection, withdrawal)
        except StoreError:
            # The name sorts after that of the row, which may be waiting too.
            self.backlog.keep(f"{withdrawal.uid}_withdrawal", json.dumps({"withdrawal": withdrawal._asdict()}).encode())

    def _catch_up(self) -> None:
        with self.writing(1, principal=""):
            pass

    def _drain(self, connection: Connection, paths: list[str]) -> list[str]:
        """Take in spooled files, and return those that are done with. One that cannot be read now waits its turn."""
        done = []
        for path in paths:
            try:
                with open(path, "rb") as file:
                    data = file.read()
            except OSError:
                continue
            done.append(path)
            try:
                fields = dict(json.loads(data))
                account = fields.pop("account", "")
                entry = Withdrawal(**fields["withdrawal"]) if "withdrawal" in fields else LedgerRow(**fields)
            except (ValueError, TypeError):  # Damaged for good.
                continue
            if isinstance(entry, Withdrawal):
                _withdraw(connection, entry)
            else:
                _record_late(connection, entry, account)
        return done

    def _expire(self, connection: Connection) -> None:
        self._next_expiry = time.time() + _EXPIRY_INTERVAL_SECONDS
        before = time.time() - self.retention_days * 86_400
        # Ids follow time, but for spooled rows; the latest expired rows bound the scan closely enough.
        expired = connection.execute(
            """DELETE FROM payloads WHERE id <= (SELECT MAX(id) FROM
                 (SELECT id FROM ledger WHERE at < ? ORDER BY at DESC LIMIT 1000) AS latest)
               AND (SELECT at FROM ledger WHERE ledger.id = payloads.id) < ?""",
            (before, before),
        )
        if expired.rowcount:
            drop_orphaned_tasks(connection)
        silent_since = min(before, time.time() - 7 * 86_400)
        windows.expire(connection, silent_since)
        old = """SELECT 1 FROM contexts WHERE seen_at < ? UNION ALL SELECT 1 FROM nudge_tempo WHERE at < ?
                 UNION ALL SELECT 1 FROM overflows WHERE at < ? UNION ALL SELECT 1 FROM nudges WHERE at < ? LIMIT 1"""
        if connection.execute(old, (silent_since, silent_since, before, before)).fetchall():
            from context_mcp.store import contexts, nudges  # Late, since hooks pass through here.

            nudges.expire(connection, before, silent_since)
            contexts.expire(connection, before, silent_since)


class Spool:
    """With a database server it is bounded, and `drain` is called in the background until it is empty."""

    def __init__(self, store: Store, drain: Callable[[], None]) -> None:
        self._store, self._drain = store, drain
        self._folder = os.path.join(os.path.dirname(store.path), "spool")
        self._losses = f"{self._folder}.lost"  # A byte for each row, so that processes can count without a lock.
        self._unwritten_losses = 0
        self._lock = Lock()
        self._rows, self._counted_at = 0, 0.0
        self._is_watched = self._is_losing = False
        if store.spool_rows is not None and self.waiting(1):
            self._watch()

    def waiting(self, most: int | None = None) -> list[str]:
        try:
            with os.scandir(self._folder) as entries:
                return sorted(islice((entry.path for entry in entries if entry.name.endswith(".json")), most))
        except OSError:
            return []

    @property
    def lost(self) -> int:
        with suppress(OSError):
            return os.path.getsize(self._losses) + self._unwritten_losses
        return self._unwritten_losses

    def keep(self, uid: str, data: bytes) -> bool:
        """False if the row is lost."""
        with self._lock:
            is_kept = False
            if self._has_room():
                with suppress(OSError):
                    write_atomically(os.path.join(self._folder, f"{uid}.json"), data)
                    self._rows, is_kept = self._rows + 1, True
            if self._store.spool_rows is not None:
                if not is_kept:
                    self._count_loss()
                self._is_losing = not is_kept
                self._watch()
        return is_kept

    def _has_room(self) -> bool:
        if self._store.spool_rows is None:
            return True
        if self._rows < _QUICKLY_COUNTED or time.monotonic() - self._counted_at > 1:
            self._rows, self._counted_at = len(self.waiting()), time.monotonic()
        return self._rows < self._store.spool_rows

    def _count_loss(self) -> None:
        if not self._is_losing:
            log.error("The spool %s is full or cannot be written. Ledger rows are lost.", self._folder)
        try:
            with open(self._losses, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.write(b".")
        except OSError:
            self._unwritten_losses += 1

    def _watch(self) -> None:
        if not self._is_watched:
            self._is_watched = True
            Thread(target=self._drain_all, name="spool", daemon=True).start()

    def _drain_all(self) -> None:
        pause = _RETRY_SECONDS
        while True:
            time.sleep(pause)
            with self._lock:
                if self._store.is_closed or not (first := self.waiting(1)):
                    self._is_watched = False
                    return
            with suppress(StoreError):
                self._drain()
            pause = _RETRY_SECONDS if self.waiting(1) == first else 0.02  # Lets replies in between the batches.


def _record_late(connection: Connection, row: LedgerRow, account: str) -> None:
    if connection.execute("SELECT 1 FROM ledger WHERE uid = ?", (row.uid,)).fetchall():
        return
    window = windows.Window(connection, row.principal, row.conversation) if row.conversation else None
    record(connection, row._replace(window=window.number if window else 0))
    if window:
        window.add(0 if row.surface == READ else row.tokens)
    if account:
        daily_usage.charge_late(connection, account, row.tokens, row.at)


def _withdraw(connection: Connection, withdrawal: Withdrawal) -> None:
    """Safe to repeat: a refund leaves the row with no tokens to give back."""
    query = "SELECT id, at, principal, conversation, window_number, tokens FROM ledger WHERE uid = ?"
    for row_id, at, principal, conversation, number, cost in connection.execute(query, (withdrawal.uid,)).fetchall():
        tokens = cost if withdrawal.refund else 0
        window = windows.Window(connection, principal, conversation) if conversation else None
        if window and window.number == number:  # A later window never counted it.
            window.take_back(tokens, withdrawal.keys, pushed=tokens if withdrawal.pushed else 0)
        if withdrawal.refund:
            emptied = "UPDATE ledger SET tokens = 0, sections = '[]', outcome = ? WHERE id = ?"
            connection.execute(emptied, (CANCELLED, row_id))
            connection.execute("UPDATE payloads SET text = NULL WHERE id = ?", (row_id,))
        if withdrawal.account:
            daily_usage.charge_late(connection, withdrawal.account, -tokens, at)


def new_uid() -> str:
    """Sorts by time, which keeps the index on it compact."""
    return f"{time.time_ns():016x}{os.urandom(6).hex()}"


def loaded(connection: Connection, principal: str, conversation: str, window: int) -> tuple[list[str], str]:
    """The sections that a window was given or pointed to, latest first, and the last task that it routed."""
    rows = connection.execute(
        """SELECT tool, sections, arguments FROM ledger LEFT JOIN payloads USING (id)
           WHERE conversation = ? AND principal = ? AND window_number = ? AND outcome = 'ok'
           ORDER BY at DESC LIMIT 200""",
        (conversation, principal, window),
    ).fetchall()
    opened = [json.loads(ids)[:1] for tool, ids, _ in rows if tool in ("page", "open_manifest", READ)]
    offered = [json.loads(ids) for tool, ids, _ in rows if tool in ("pointers", "checkpoint")]
    tasks = (json.loads(arguments).get("task") for tool, _, arguments in rows if tool == "route" and arguments)
    return list(dict.fromkeys(one for ids in opened + offered for one in ids)), str(next(tasks, None) or "")


def drop_orphaned_tasks(connection: Connection) -> None:
    """A checkpoint quotes the last task routed before it, and must not outlast the ledger's copy."""
    orphans = connection.execute(
        """SELECT principal, conversation, checkpoint FROM windows WHERE checkpoint LIKE ? AND NOT EXISTS
             (SELECT 1 FROM ledger JOIN payloads USING (id) WHERE ledger.conversation = windows.conversation
              AND ledger.principal = windows.principal AND window_number < windows.number
              AND tool = 'route' AND outcome = 'ok')""",
        ('%"task": ["%',),
    ).fetchall()
    connection.executemany(
        "UPDATE windows SET checkpoint = ? WHERE principal = ? AND conversation = ?",
        [(json.dumps({**json.loads(kept), "task": []}), *owner) for *owner, kept in orphans],
    )


def record(connection: Connection, row: LedgerRow) -> None:
    """Add a new row. It asks for nothing back, so that it can travel to a server with the commit."""
    row = row._replace(conversation=windows.indexable(row.conversation))
    connection.execute(
        """INSERT INTO ledger (uid, at, principal, conversation, window_number, surface, tool, expert, sections,
                               tokens, budget, exact, milliseconds, outcome)
           VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)""",
        (*row[:8], json.dumps(row.sections), row.tokens, row.budget, int(row.exact), row.milliseconds, row.outcome),
    )
    if row.arguments is not None:
        query = "INSERT INTO payloads (id, arguments, text) VALUES ((SELECT id FROM ledger WHERE uid = ?), ?, ?)"
        connection.execute(query, (row.uid, json.dumps(row.arguments), row.text))
