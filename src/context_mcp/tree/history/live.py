"""Keep one root's history up with HEAD, without making a caller wait. Hooks use it, so it imports nothing heavy."""

import os
import sqlite3
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from context_mcp.base.files import TOO_RECENT
from context_mcp.tree.history.database import HistoryDatabase, State
from context_mcp.tree.history.paths import HistoryPaths, git_fingerprint

if TYPE_CHECKING:
    from subprocess import Popen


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
        self._has_failed = False

    @contextmanager
    def read(self) -> Iterator[tuple[HistoryDatabase | None, bool]]:
        """Open the history as far as it has been read, and start catching up if HEAD has moved. This never waits.

        Yields the database, or None if there is none yet; and whether it has still to reach HEAD.
        """
        current = git_fingerprint(self.paths.root)
        database, state = self._open() if current else (None, None)
        is_behind = bool(current) and (current == TOO_RECENT or state is None or state.git_fingerprint != current)
        is_behind = is_behind and not self._has_failed and self._start_building()
        try:
            yield (database if state and state.commits else None), is_behind
        finally:
            if database:
                database.close()

    def wait(self) -> State:
        """Bring the history up to HEAD now, and return its state."""
        from context_mcp.tree.history.building import catch_up  # It loads the parsers.

        return catch_up(self.paths)

    def state(self) -> State | None:
        """Return how far the history has been read, or None if it has not been."""
        database, state = self._open()
        if database:
            database.close()
        return state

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
        """Have the history built in the background. Returns False if it cannot be, since the cache is unwritable."""
        try:
            os.makedirs(self.paths.folder, mode=0o700, exist_ok=True)
        except OSError:
            return False
        if self._building.acquire(blocking=False):
            process = None if self._in_thread else _start_builder(self.paths)
            threading.Thread(target=self._finish_building, args=[process], name="history", daemon=True).start()
        return True

    def _finish_building(self, process: "Popen[bytes] | None") -> None:
        """Wait for the builder's process, or else do its work. After a failure no more is tried, or promised."""
        has_failed = True
        try:
            has_failed = process.wait() != 0 if process else self.wait().is_unsaved
        finally:
            self._has_failed = has_failed
            self._building.release()


def _start_builder(paths: HistoryPaths) -> "Popen[bytes] | None":
    """Start `building` as a process that can outlive this one. Returns None if it cannot be started."""
    import subprocess

    try:
        return subprocess.Popen(
            [sys.executable, "-P", "-m", "context_mcp.tree.history.building", *paths],
            cwd=paths.folder,
            # A client waits until the hook's own output is closed, so the process must not inherit it.
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
    except OSError:
        return None
