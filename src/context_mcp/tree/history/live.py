"""Keep one root's history up with HEAD, without making a caller wait. Hooks use it, so it imports nothing heavy."""

import os
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING

from context_mcp.base.background import start_module
from context_mcp.base.files import TOO_RECENT
from context_mcp.tree.history.database import HistoryDatabase, State
from context_mcp.tree.history.paths import HistoryPaths, git_fingerprint

if TYPE_CHECKING:
    from subprocess import Popen

_RETRY_SECONDS = 60  # After a failure.
_MOST_CRASHES = 3  # In a row. A builder that is killed cannot leave word of its failure.


class LiveHistory:
    """The source of one root's history. The workspace holds one for each worktree, and threads may share it.

    Args:
        paths: Where the history is kept.
        in_thread: Whether this process lasts long enough to do the building in a thread. If not, another process does.
    """

    def __init__(self, paths: HistoryPaths, *, in_thread: bool) -> None:
        self.paths = paths
        self._in_thread = in_thread
        self._building = threading.Lock()
        self._crashes = 0
        self._started_at = 0.0

    @contextmanager
    def read(self) -> Iterator[tuple[HistoryDatabase | None, bool]]:
        """Open the history as far as it has been read, and start catching up if HEAD has moved. This never waits.

        Yields the database, or None if there is none yet; and whether it has still to reach HEAD. After a failure
        that is false, so that no caller waits for ever, and another attempt is made once a minute.
        """
        current = git_fingerprint(self.paths.root)
        database, state = self._open() if current else (None, None)
        is_behind = bool(current) and (current == TOO_RECENT or state is None or state.git_fingerprint != current)
        is_behind = is_behind and self._start_building()
        try:
            yield (database if state and state.commits else None), is_behind
        finally:
            if database:
                database.close()
                if database.is_damaged:
                    with suppress(OSError):
                        os.unlink(self.paths.database)  # The next call has it built again.

    def wait(self) -> State:
        """Bring the history up to HEAD now, and return its state."""
        if not git_fingerprint(self.paths.root):
            return State()
        from context_mcp.tree.history.building import catch_up  # It loads the parsers.

        return catch_up(self.paths)

    def state(self) -> State | None:
        """Return how far the history has been read, or None if it has not been."""
        database, state = self._open()
        if database:
            database.close()
        return state

    def problem(self) -> str:
        """Return why the history cannot be read, or an empty string if nothing is known to be wrong."""
        if not self._is_writable():
            return f"its cache cannot be written ({self.paths.folder})"
        with suppress(OSError), open(self.paths.failure, encoding="utf-8", errors="replace") as file:
            return file.read(1000) or "its cache cannot be written"
        return "the process that reads it keeps ending early" if self._crashes >= _MOST_CRASHES else ""

    def _is_writable(self) -> bool:
        try:
            os.makedirs(self.paths.folder, mode=0o700, exist_ok=True)
        except OSError:
            return False
        return os.access(self.paths.folder, os.W_OK)

    def _open(self) -> tuple[HistoryDatabase | None, State | None]:
        if not os.path.exists(self.paths.database):
            return None, None
        database = None
        try:
            database = HistoryDatabase(self.paths.database)
            return database, database.state()
        except (sqlite3.Error, TypeError):  # The builder replaces a damaged file.
            if database:
                database.close()
            return None, None

    def _start_building(self) -> bool:
        """Have the history built in the background. Returns whether that can be expected to succeed."""
        if not self._is_writable():
            return False
        failed_at = self._started_at if self._crashes >= _MOST_CRASHES else 0.0
        with suppress(OSError):
            failed_at = max(failed_at, os.stat(self.paths.failure).st_mtime)
        if abs(time.time() - failed_at) > _RETRY_SECONDS and self._building.acquire(blocking=False):
            self._started_at = time.time()
            process = None if self._in_thread else _start_builder(self.paths)
            threading.Thread(target=self._finish_building, args=[process], name="history", daemon=True).start()
        return not failed_at

    def _finish_building(self, process: "Popen[bytes] | None") -> None:
        """Wait for the builder's process, or else do its work."""
        has_crashed = True
        try:
            if process:
                has_crashed = process.wait() != 0
            else:
                self.wait()
                has_crashed = False
        finally:
            self._crashes = self._crashes + 1 if has_crashed else 0
            self._building.release()


def _start_builder(paths: HistoryPaths) -> "Popen[bytes] | None":
    """Start `building` as a process that can outlive this one. Returns None if it cannot be started."""
    try:
        return start_module("context_mcp.tree.history.building", *paths, folder=paths.folder)
    except OSError:
        return None
