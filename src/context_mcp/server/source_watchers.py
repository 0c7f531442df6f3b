"""Index the sources in the background, and keep a watcher on each as they are added, trusted and removed."""

import logging
import threading
import time
from collections.abc import Mapping
from contextlib import suppress

from context_mcp.base.caller import Caller
from context_mcp.base.errors import ContextError, SourceError
from context_mcp.base.source_ids import qualified
from context_mcp.config.sources import SourceEntry
from context_mcp.core.workspace import Workspace
from context_mcp.server.watcher import Announce, Watcher
from context_mcp.tree.live import SWEPT_DOCUMENTS, LiveTree

log = logging.getLogger(__name__)

_TICK_SECONDS = 1.0
_TURN_SECONDS = 20.0  # How long one source's first indexing may keep the next from starting.
_SWEPT_AMONG_MANY = SWEPT_DOCUMENTS // 10


class SourceWatchers(threading.Thread):
    """A background thread that runs a watcher for each source that `caller` may read, until `root` is stopped.

    Each source has a thread of its own, so that one on a dead drive holds up no other. `announce` gets qualified paths.
    With `watch` off, the sources are only indexed ahead of the first call.
    """

    def __init__(self, workspace: Workspace, caller: Caller, root: Watcher, announce: Announce, *, watch: bool) -> None:
        super().__init__(name="source watchers", daemon=True)
        self._workspace = workspace
        self._caller = caller
        self._root = root
        self._announce = announce
        self._watch = watch
        self._watchers: dict[SourceEntry, _SourceWatcher] = {}

    def run(self) -> None:
        """Wait for the root's index, then follow the list of sources."""
        stopping = self._root.stopping
        self._wait_for(self._root, float("inf"))
        try:
            while not stopping.is_set():
                with suppress(ContextError):  # The root's watcher reports a broken configuration.
                    self._update()
                if not self._watch:
                    return
                self._share_sweeps()
                stopping.wait(_TICK_SECONDS)
        except Exception:  # Calls sweep for themselves, so answers stay right.
            log.exception("Not watching the sources any longer.")
        finally:
            for watcher in self._watchers.values():
                watcher.stopping.set()

    def _update(self) -> None:
        """Stop the watchers of sources that are gone, and start those of new ones, in turn."""
        self._workspace.reload_config()
        entries = [entry for entry in self._workspace.sources.searched_for(self._caller) if entry.trusted]
        for entry in self._watchers.keys() - entries:
            watcher = self._watchers.pop(entry)
            watcher.stopping.set()
            watcher.announce_gone()
        for entry in entries:
            if entry not in self._watchers and not self._root.stopping.is_set():
                watcher = _SourceWatcher(self._workspace, self._caller, entry, self._announce, watch=self._watch)
                self._watchers[entry] = watcher
                watcher.begin()
                self._wait_for(watcher, _TURN_SECONDS)

    def _wait_for(self, watcher: Watcher, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        while not watcher.settled.wait(_TICK_SECONDS):
            if self._root.stopping.is_set() or time.monotonic() > deadline:
                return

    def _share_sweeps(self) -> None:
        """Decide which sources every call sweeps, so that together they cost no more than one root of their size."""
        sizes = {watcher.live: watcher.documents for watcher in self._watchers.values() if watcher.live}
        # A sweep sees a change before its event arrives, so the smallest sources keep theirs even among many.
        left = SWEPT_DOCUMENTS if sum(sizes.values()) <= SWEPT_DOCUMENTS else _SWEPT_AMONG_MANY
        for live in sorted(sizes, key=sizes.__getitem__):
            left -= sizes[live]
            live.swept_documents = SWEPT_DOCUMENTS if left >= 0 else 0


class _SourceWatcher(Watcher):
    """The watcher of one source. It follows the source to a new folder after an update or an upgrade."""

    def __init__(
        self, workspace: Workspace, caller: Caller, entry: SourceEntry, announce: Announce, *, watch: bool
    ) -> None:
        def announce_ids(paths: set[str], list_changed: bool) -> None:
            announce({qualified(entry.name, path) for path in paths}, list_changed)

        super().__init__(workspace, announce_ids, watch=watch)
        self.name = f"watcher of {entry.name}"
        self.live: LiveTree | None = None
        self._caller = caller
        self._entry = entry

    @property
    def documents(self) -> int:
        """How many files the source had when it was last seen whole."""
        return len(self._digests or ())

    def announce_gone(self) -> None:
        """Tell clients that the source's files are no longer served."""
        if self._digests:
            self._announce_digests({})
        self._announced = None

    def _current(self) -> LiveTree:
        try:
            self.live = self._workspace.sources.open(self._entry, self._caller).live
        except SourceError:
            self.live = None
            self.announce_gone()
            raise
        return self.live

    def _needs_watches(self, live: LiveTree) -> bool:
        # A user has few watchers to spend, and nobody edits a fetched or installed copy.
        return self._entry.kind == "folder" or self.documents > live.swept_documents

    def _announce_digests(self, digests: Mapping[str, object]) -> None:
        if self._digests is None:  # A client may have listed the resources before this source was ready.
            self._announce(set(), True)
        super()._announce_digests(digests)
