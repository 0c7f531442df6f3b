"""The ledger: one row for each reply. Rows that the store cannot take wait in a spool of files beside it.

The sender writes through `Ledger`. `usage.py` and `spend.py` read the rows back.
"""

import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from threading import Lock, Thread
from typing import Any, NamedTuple

from context_mcp.base.errors import StoreError, logger
from context_mcp.base.files import write_atomically
from context_mcp.store import contexts, daily_usage, nudges, windows
from context_mcp.store.database import Connection, Store

SCHEMAS = "schemas"  # The surface of the instructions and tool schemas, which no call asks for.
READ = "read"  # The surface of the documents that an agent opened by itself.
CANCELLED = "cancelled"  # The outcome of a call whose reply was never read.
IS_SERVED = f"surface NOT IN ('{SCHEMAS}', '{READ}')"  # The condition for a row that counts towards the total.
_EXPIRY_INTERVAL_SECONDS = 3600
_DRAINED_ROWS = 100  # At a time, while every other replica waits.
_RETRY_SECONDS = 0.25
_QUICKLY_COUNTED = 200  # A spool with more files than this is recounted only once a second.


class LedgerRow(NamedTuple):
    """One reply, as it is written to the ledger. `arguments` and `text` are None if they are not to be kept."""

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
    client: str = ""
    sent: dict[str, int] | None = None  # The sections whose text it held, with the tokens of each. None if unknown.


class Withdrawal(NamedTuple):
    """What to undo for a recorded reply whose call was then cancelled."""

    uid: str  # Of its row.
    keys: list[str]  # What its window was marked as having been sent.
    refund: bool  # Whether its tokens are given back too.
    account: str  # Whose daily budget paid for it, if any.
    pushed: bool  # Whether it counted against the window's budget for pushes.


class Ledger:
    """Writes to a store's ledger, keeps rows in the spool while it cannot, and drops text after `retention_days`."""

    def __init__(self, store: Store, retention_days: float) -> None:
        self._store = store
        self.retention_days = retention_days
        self._next_expiry = 0.0
        self.backlog = Spool(store, self._catch_up)

    @contextmanager
    def writing(self, wait_seconds: float, principal: str | None = None) -> Iterator[Connection]:
        """Open a write transaction that first takes in spooled rows and drops expired text.

        A caller that names a `principal` may touch only that principal's rows. Part of a long spool may then be left
        for later, so that the reply is not held up. Raises StoreError.
        """
        drains_all = principal is None or self._store.spool_rows is None
        waiting = self.backlog.waiting(None if drains_all else _DRAINED_ROWS)
        is_due = time.time() >= self._next_expiry
        if waiting or is_due:
            principal = None  # Draining and expiry touch everyone's rows.
        with self._store.transaction(wait_seconds=wait_seconds, principal=principal) as connection:
            drained = self._drain(connection, waiting)
            if is_due:
                self._expire(connection)
            yield connection
        for path in drained:
            with suppress(OSError):
                os.unlink(path)

    def spool(self, row: LedgerRow, account: str = "") -> bool:
        """Keep `row` until the store takes writes, to be charged to `account` then. Return False if it is lost."""
        return self.backlog.keep(row.uid, json.dumps({**row._asdict(), "account": account}).encode())

    def withdraw(self, withdrawal: Withdrawal, wait_seconds: float, principal: str) -> None:
        """Undo a reply to `principal`, now or once the store takes writes."""
        try:
            with self.writing(wait_seconds, principal) as connection:
                _withdraw(connection, withdrawal)
        except StoreError:
            # The name sorts after that of the row, which may be waiting too.
            self.backlog.keep(f"{withdrawal.uid}_withdrawal", json.dumps({"withdrawal": withdrawal._asdict()}).encode())

    def _catch_up(self) -> None:
        """Take in one batch of the spool. Naming a principal is what limits it to a batch."""
        with self.writing(1, principal=""):
            pass

    def _drain(self, connection: Connection, paths: list[str]) -> list[str]:
        """Apply spooled files, and return those that can be deleted. One that cannot be read is left for later."""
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
        """Delete text that is past its retention, and the state of conversations that have long been silent."""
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
            nudges.expire(connection, before, silent_since)
            contexts.expire(connection, before, silent_since)


class Spool:
    """A folder with one file for each row that waits for the store. Several processes may share it.

    With a database server the spool has a size limit, and a background thread calls `drain` until it is empty.
    """

    def __init__(self, store: Store, drain: Callable[[], None]) -> None:
        self._store = store
        self._drain = drain
        self._folder = os.path.join(os.path.dirname(store.path), "spool")
        self._losses = f"{self._folder}.lost"  # A byte for each row, so that processes can count without a lock.
        self._unwritten_losses = 0
        self._lock = Lock()
        self._rows = 0
        self._counted_at = 0.0
        self._is_watched = False  # Whether the background thread is running.
        self._is_losing = False  # Whether the last row was lost, so that a run of losses is logged once.
        if store.spool_rows is not None and self.waiting(1):
            self._watch()

    def waiting(self, most: int | None = None) -> list[str]:
        """Return the sorted paths of the waiting files, or of `most` of them."""
        try:
            with os.scandir(self._folder) as entries:
                return sorted(islice((entry.path for entry in entries if entry.name.endswith(".json")), most))
        except OSError:
            return []

    @property
    def lost(self) -> int:
        """The number of rows lost because the spool was full or could not be written."""
        with suppress(OSError):
            return os.path.getsize(self._losses) + self._unwritten_losses
        return self._unwritten_losses

    def keep(self, uid: str, data: bytes) -> bool:
        """Write `data` to a file named after `uid`. Return False if it is lost."""
        with self._lock:
            is_kept = False
            if self._has_space():
                with suppress(OSError):
                    write_atomically(os.path.join(self._folder, f"{uid}.json"), data)
                    self._rows += 1
                    is_kept = True
            if self._store.spool_rows is not None:
                if not is_kept:
                    self._count_loss()
                self._is_losing = not is_kept
                self._watch()
        return is_kept

    def _has_space(self) -> bool:
        if self._store.spool_rows is None:
            return True
        if self._rows < _QUICKLY_COUNTED or time.monotonic() - self._counted_at > 1:
            self._rows = len(self.waiting())
            self._counted_at = time.monotonic()
        return self._rows < self._store.spool_rows

    def _count_loss(self) -> None:
        if not self._is_losing:
            logger(__name__).error("The spool %s is full or cannot be written. Ledger rows are lost.", self._folder)
        try:
            with open(self._losses, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.write(b".")
        except OSError:
            self._unwritten_losses += 1

    def _watch(self) -> None:
        """Start the background thread, unless it is running."""
        if not self._is_watched:
            self._is_watched = True
            Thread(target=self._drain_all, name="spool", daemon=True).start()

    def _drain_all(self) -> None:
        pause = _RETRY_SECONDS
        while True:
            time.sleep(pause)
            with self._lock:
                first = self.waiting(1)
                if self._store.is_closed or not first:
                    self._is_watched = False
                    return
            with suppress(StoreError):
                self._drain()
            pause = _RETRY_SECONDS if self.waiting(1) == first else 0.02  # Lets replies in between the batches.


def _record_late(connection: Connection, row: LedgerRow, account: str) -> None:
    """Record a spooled row unless it is already there, and charge it to its current window and its account."""
    if connection.execute("SELECT 1 FROM ledger WHERE uid = ?", (row.uid,)).fetchall():
        return
    if row.conversation:
        window = windows.Window(connection, row.principal, row.conversation)
        record(connection, row._replace(window=window.number))
        window.add(0 if row.surface == READ else row.tokens)
    else:
        record(connection, row._replace(window=0))
    if account:
        daily_usage.charge_late(connection, account, row.tokens, row.at)


def _withdraw(connection: Connection, withdrawal: Withdrawal) -> None:
    """Undo a reply. This is safe to repeat, since a refund leaves the row with no tokens to give back."""
    query = "SELECT id, at, principal, conversation, window_number, tokens FROM ledger WHERE uid = ?"
    for row_id, at, principal, conversation, number, cost in connection.execute(query, (withdrawal.uid,)).fetchall():
        tokens = cost if withdrawal.refund else 0
        window = windows.Window(connection, principal, conversation) if conversation else None
        if window and window.number == number:  # A later window never counted it.
            window.take_back(tokens, withdrawal.keys, pushed=tokens if withdrawal.pushed else 0)
        if withdrawal.refund:
            emptied = "UPDATE ledger SET tokens = 0, sections = '[]', sent = '{}', outcome = ? WHERE id = ?"
            connection.execute(emptied, (CANCELLED, row_id))
            connection.execute("UPDATE payloads SET text = NULL WHERE id = ?", (row_id,))
            for marks in ("usage_mark", "usage_zones"):  # Seldom has a reader summed it already. If so, it starts over.
                connection.execute(f"UPDATE {marks} SET folded_id = 0 WHERE folded_id >= ? AND ? > 0", (row_id, cost))
        if withdrawal.account:
            daily_usage.charge_late(connection, withdrawal.account, -tokens, at)


def new_uid() -> str:
    """Return a unique id for a row. Ids sort by time, which keeps their index compact."""
    return f"{time.time_ns():016x}{os.urandom(6).hex()}"


def sections_and_last_task(
    connection: Connection, principal: str, conversation: str, window: int
) -> tuple[list[str], str]:
    """Return the sections that a window was given or pointed to, latest first, and the last task that it routed."""
    rows = connection.execute(
        """SELECT tool, sections, arguments FROM ledger LEFT JOIN payloads USING (id)
           WHERE conversation = ? AND principal = ? AND window_number = ? AND outcome = 'ok'
           ORDER BY at DESC LIMIT 200""",
        (conversation, principal, window),
    ).fetchall()
    opened = [_first_of_each_file(json.loads(ids)) for tool, ids, _ in rows if tool in ("page", "open_manifest", READ)]
    offered = [json.loads(ids) for tool, ids, _ in rows if tool in ("pointers", "file_pointers", "checkpoint")]
    tasks = (json.loads(arguments).get("task") for tool, _, arguments in rows if tool == "route" and arguments)
    sections = dict.fromkeys(section for ids in opened + offered for section in ids)
    return list(sections), str(next(tasks, None) or "")


def sections_named(connection: Connection, principal: str, conversation: str, window: int) -> set[str]:
    """Return the id of each section that a window was given or pointed to, by any tool or hook."""
    rows = connection.execute(
        "SELECT sections FROM ledger WHERE conversation = ? AND principal = ? AND window_number = ? AND outcome = 'ok'",
        (conversation, principal, window),
    )
    return {section for (ids,) in rows for section in json.loads(ids)}


def drop_orphaned_tasks(connection: Connection) -> None:
    """Remove the task from each checkpoint whose `route` call has lost its text in the ledger.

    A checkpoint quotes the last task that was routed before it, and that copy must not outlast the ledger's.
    """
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
    """Add `row` to the ledger. It reads nothing back, so PostgreSQL gets it in one round trip with the commit."""
    connection.execute(
        """INSERT INTO ledger (uid, at, principal, conversation, window_number, surface, tool, expert, sections,
                               tokens, budget, exact, milliseconds, outcome, client, sent)
           VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)""",
        (
            row.uid,
            row.at,
            row.principal,
            windows.indexable(row.conversation),
            row.window,
            row.surface,
            row.tool,
            row.expert,
            json.dumps(row.sections),
            row.tokens,
            row.budget,
            int(row.exact),
            row.milliseconds,
            row.outcome,
            row.client,
            "" if row.sent is None else json.dumps(row.sent),
        ),
    )
    if row.arguments is not None:
        query = "INSERT INTO payloads (id, arguments, text) VALUES ((SELECT id FROM ledger WHERE uid = ?), ?, ?)"
        connection.execute(query, (row.uid, json.dumps(row.arguments), row.text))


def _first_of_each_file(ids: list[str]) -> list[str]:
    """Return the sections that a page was asked for. The others of each file came with them, as subsections."""
    firsts: dict[str, str] = {}
    for section in ids:
        firsts.setdefault(section.rpartition("#")[0] or section, section)
    return list(firsts.values())
