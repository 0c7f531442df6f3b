"""Build the index when the server starts, then keep it fresh as files change.

The system's file events can be lost, so the watcher also sweeps now and then: it checks every file for changes.
"""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterator, Mapping

from context_mcp.base.errors import ContextError
from context_mcp.base.letter_case import as_listed
from context_mcp.base.locations import FOLDER
from context_mcp.core.workspace import Workspace
from context_mcp.tree.live import LiveTree
from context_mcp.tree.snapshot import Tree

log = logging.getLogger(__name__)

# Takes the paths that changed, and whether any file was added or removed.
Announce = Callable[[set[str], bool], None]

_SWEEP_SECONDS = 15.0
_LONGEST_SWEEP_SECONDS = 600.0
_SWEEP_SHARE = 1 / 400  # Of one core, at most, however large the tree.
_RETRY_SECONDS = 0.5
_LONGEST_RETRY_SECONDS = 60.0
_TICK_MS = 1000
_STEP_MS = 25
_DEBOUNCE_MS = 100


class Watcher(threading.Thread):
    """A background thread that refreshes the workspace's tree, and calls `announce` with what changed.

    With `watch` off, it only builds the index and loads the vocabulary ahead of the first call. Set `stopping` to end
    it. `settled` is set once the first indexing has ended, well or badly.
    """

    def __init__(self, workspace: Workspace, announce: Announce, *, watch: bool) -> None:
        super().__init__(name="watcher", daemon=True)
        self.stopping = threading.Event()
        self.settled = threading.Event()
        self._workspace = workspace
        self._announce = announce
        self._watch = watch
        self._announced: Tree | None = None
        self._digests: Mapping[str, object] | None = None  # Of the files as they were last announced.
        self._next_sweep = 0.0

    def begin(self) -> None:
        """Start the thread, unless it has already been started or told to stop."""
        if self.ident is None and not self.stopping.is_set():
            self.start()

    def run(self) -> None:
        """Sweep and watch until stopped. After an error, try again at growing intervals."""
        threading.Thread(target=self._workspace.counter, name="tokenizer", daemon=True).start()
        last_error = ""
        pause = 0.0
        while not self.stopping.is_set():
            try:
                live = self._current()
                tree = self._sweep(live)
                if tree.indexing:
                    self.stopping.wait(_RETRY_SECONDS)
                    continue
                self.settled.set()
                if not self._watch:
                    return
                if self._needs_watches(live):
                    self._follow(live, tree)
                else:
                    self._rest(live)
                pause = 0.0
            except Exception as error:  # Calls sweep for themselves meanwhile, so answers stay right.
                self.settled.set()
                if str(error) != last_error:
                    last_error = str(error)
                    log.warning(
                        "Not watching for now: %s", error, exc_info=not isinstance(error, ContextError | OSError)
                    )
                # Soon at first, for a folder that vanished; seldom later, for a system that has no watches left.
                pause = min(_LONGEST_RETRY_SECONDS, pause * 2 or _RETRY_SECONDS)
                self.stopping.wait(pause)

    def _current(self) -> LiveTree:
        """Return the tree to watch, which is another one after a change to the configuration."""
        return self._workspace.live()

    def _needs_watches(self, live: LiveTree) -> bool:
        """Return whether to ask the system for file events. Otherwise a sweep now and then is enough."""
        return True

    def _rest(self, live: LiveTree) -> None:
        """Wait for the next sweep, or until there is reason not to."""
        while time.monotonic() < self._next_sweep and not self.stopping.wait(_TICK_MS / 1000):
            if self._current() is not live or self._needs_watches(live):
                return

    def _follow(self, live: LiveTree, tree: Tree) -> None:
        """Refresh the tree at each file event. Return when the watches must be set up anew."""
        folders = _folders_to_watch(tree)
        try:
            for paths in self._events(live.root, folders):
                if self._current() is not live:
                    return
                if live.watched is None or time.monotonic() > self._next_sweep:
                    latest = self._sweep(live)  # The first covers the gap before the watches were in place.
                    live.watched = folders
                elif paths:
                    latest = live.refresh(paths)
                    self._announce_changes(latest)
                else:
                    latest = live.latest or tree  # A call may have refreshed it.
                    self._announce_changes(latest)
                if latest.indexing:
                    return
                if latest is not tree and _folders_to_watch(latest) != folders:
                    return
                tree = latest
        finally:
            live.watched = None

    def _events(self, root: str, folders: dict[str, str]) -> Iterator[set[str]]:
        """Yield each batch of changed paths, or an empty set after a quiet second. Stop if a watched folder changes."""
        from watchfiles import watch

        root = as_listed(root)  # macOS reports paths in their own letter case, whatever was asked for.
        for changes in watch(
            *(os.path.join(root, folder) for folder in folders),
            watch_filter=None,
            recursive=False,  # A recursive watch would cover ignored folders too, and follow links out of the root.
            poll_delay_ms=_TICK_MS,  # It polls under WSL, or if WATCHFILES_FORCE_POLLING says so.
            debounce=_DEBOUNCE_MS,
            step=_STEP_MS,
            rust_timeout=_TICK_MS,
            yield_on_timeout=True,
            stop_event=self.stopping,
        ):
            paths = {os.path.relpath(path, root).replace(os.sep, "/") for _, path in changes}
            if "." in paths or not paths.isdisjoint(folders):
                return  # A folder that was replaced has the same name, and no watch.
            yield paths

    def _sweep(self, live: LiveTree) -> Tree:
        """Check every file for changes, set the time of the next sweep, and return the tree."""
        started = time.thread_time()
        tree = live.refresh()
        cpu_seconds = time.thread_time() - started
        interval = max(_SWEEP_SECONDS, cpu_seconds / _SWEEP_SHARE)
        self._next_sweep = time.monotonic() + min(interval, _LONGEST_SWEEP_SECONDS)
        self._announce_changes(tree)
        if embedder := self._workspace.embedder(live):
            embedder.follow(tree)  # At every sweep, so that an idle server's vectors count as in use.
        return tree

    def _announce_changes(self, tree: Tree) -> None:
        if tree is not self._announced and not tree.indexing:
            self._announced = tree
            self._announce_digests(_public_digests(tree))

    def _announce_digests(self, digests: Mapping[str, object]) -> None:
        old, self._digests = self._digests, digests
        if old is not None and (changed := {path for path, _ in old.items() ^ digests.items()}):
            self._announce(changed, old.keys() != digests.keys())


def _public_digests(tree: Tree) -> dict[str, object]:
    return {path: entry.digest for path, entry in tree.files.items() if not entry.private}


def _folders_to_watch(tree: Tree) -> dict[str, str]:
    """Map each folder that holds served files, or leads to them, to its inode, which changes if it is replaced."""
    found = {folder: _inode(tree.root, folder) for folder in (*tree.by_folder, FOLDER)}
    return {folder: inode for folder, inode in found.items() if inode}


def _inode(root: str, folder: str) -> str:
    """Return the folder's inode number, or "" if it is missing, unreadable or a link."""
    path = os.path.join(root, folder)
    try:
        return str(os.lstat(path).st_ino) if os.access(path, os.R_OK) and not os.path.islink(path) else ""
    except OSError:
        return ""
