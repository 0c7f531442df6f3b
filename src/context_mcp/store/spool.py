"""Files that hold the ledger's rows until the store takes writes again. Several processes may share the folder."""

import os
import time
from collections.abc import Callable
from contextlib import suppress
from itertools import islice
from threading import Lock

from context_mcp.base.errors import StoreError, logger
from context_mcp.base.files import write_atomically
from context_mcp.store.database import Store

_RETRY_SECONDS = 0.25
_QUICKLY_COUNTED = 200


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
            logger(__name__).error("The spool %s is full or cannot be written. Ledger rows are lost.", self._folder)
        try:
            with open(self._losses, "ab", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                file.write(b".")
        except OSError:
            self._unwritten_losses += 1

    def _watch(self) -> None:
        if not self._is_watched:
            from threading import Thread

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
