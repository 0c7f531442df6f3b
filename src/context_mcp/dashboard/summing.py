"""Bring running sums up to date in the background, when so much is new that a page would have to wait for it."""

import threading
from collections.abc import Callable, Iterable
from typing import NamedTuple

from context_mcp.base.errors import ContextError, logger
from context_mcp.core.workspace import Workspace
from context_mcp.features.nudges.api import nudge_report
from context_mcp.store import nudges, rollups, usage
from context_mcp.store.database import Connection

_QUICK_ROWS = 12_000  # A page sums up to this many rows itself.


class Sums(NamedTuple):
    """Some running sums that a page reads."""

    backlog: Callable[[Connection], int]  # About how many rows they lack.
    catch_up: Callable[[Workspace], object]  # Adds them all.


def _sum_ledger(workspace: Workspace) -> None:
    with usage.reading(workspace.store):
        pass


LEDGER = Sums(rollups.backlog, _sum_ledger)
NUDGES = Sums(nudges.backlog, nudge_report)


class Summing:
    """Runs at most one thread for each of the sums. Each step of one is a transaction, so it is safe to abandon."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._lock = threading.Lock()
        self._threads: dict[Sums, threading.Thread] = {}

    def rows_left(self, needed: Iterable[Sums]) -> int:
        """Return how many rows must be summed before a page can be shown, and see that the work is under way.

        It is zero if the page can sum what is left by itself.
        """
        left = 0
        for sums in needed:
            with self._workspace.store.transaction(write=False) as connection:
                rows = sums.backlog(connection)
            if rows > _QUICK_ROWS:
                left = max(left, rows)
                self._start(sums)
        return left

    def _start(self, sums: Sums) -> None:
        with self._lock:
            if sums not in self._threads or not self._threads[sums].is_alive():
                self._threads[sums] = threading.Thread(target=self._run, args=(sums,), name="summing", daemon=True)
                self._threads[sums].start()

    def _run(self, sums: Sums) -> None:
        try:
            sums.catch_up(self._workspace)
        except ContextError as error:  # The next request starts it again.
            logger(__name__).warning("%s", error)
