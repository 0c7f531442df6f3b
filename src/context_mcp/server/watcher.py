"""Index at start, then follow the disk. Events are only hints, so a periodic sweep backs them up."""

import logging
import os
import threading
import time
from collections.abc import Callable, Iterator

from context_mcp.base.errors import ContextError
from context_mcp.base.locations import FOLDER
from context_mcp.core.workspace import Workspace
from context_mcp.tree.live import LiveTree
from context_mcp.tree.snapshot import Tree

log = logging.getLogger(__name__)

Announce = Callable[[set[str], bool], None]

_SWEEP_SECONDS = 15.0
_SWEEP_SHARE = 1 / 400  # Of one core, at most, however large the tree.
_RETRY_SECONDS = 0.5
_LONGEST_RETRY_SECONDS = 60.0
_TICK_MS = 1000
_STEP_MS = 25
_DEBOUNCE_MS = 100


class Watcher(threading.Thread):
    """With `watch` off it only builds the index and loads the vocabulary ahead of the first call."""

    def __init__(self, workspace: Workspace, announce: Announce, *, watch: bool) -> None:
        super().__init__(name="watcher", daemon=True)
        self.stopping = threading.Event()
        self._workspace, self._announce, self._watch = workspace, announce, watch
        self._announced: Tree | None = None
        self._next_sweep = 0.0

    def begin(self) -> None:
        if self.ident is None and not self.stopping.is_set():
            self.start()

    def run(self) -> None:
        threading.Thread(target=self._workspace.counter, name="tokenizer", daemon=True).start()
        complaint, pause = "", 0.0
        while not self.stopping.is_set():
            try:
                live = self._workspace.live()
                tree = self._sweep(live)
                if not self._watch:
                    return
                if not tree.indexing:
                    self._follow(live, tree)
                pause = 0.0
            except Exception as error:  # Calls sweep for themselves meanwhile, so answers stay right.
                if complaint != (complaint := str(error)):
                    log.warning(
                        "Not watching for now: %s", error, exc_info=not isinstance(error, ContextError | OSError)
                    )
                # Soon at first, for a folder that vanished; seldom later, for a system that has no watches left.
                pause = min(_LONGEST_RETRY_SECONDS, pause * 2 or _RETRY_SECONDS)
                self.stopping.wait(pause)

    def _follow(self, live: LiveTree, tree: Tree) -> None:
        """Returns when the set of folders to watch has changed."""
        folders = _folders(tree)
        try:
            for paths in self._events(live.root, folders):
                if self._workspace.live() is not live:
                    return
                if live.watched is None or time.monotonic() > self._next_sweep:
                    latest = self._sweep(live)  # The first covers the gap before the watches were in place.
                    live.watched = folders
                else:
                    latest = live.refresh(paths) if paths else live.latest or tree
                    self._tell(latest)
                if latest.indexing or (latest is not tree and _folders(tree := latest) != folders):
                    return
        finally:
            live.watched = None

    def _events(self, root: str, folders: dict[str, str]) -> Iterator[set[str]]:
        from watchfiles import watch

        for changes in watch(
            *(os.path.join(root, folder) for folder in folders),
            watch_filter=None,
            recursive=False,  # A recursive watch would cover ignored folders too, and follow links out of the root.
            force_polling=False,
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
        started = time.thread_time()
        tree = live.refresh()
        self._next_sweep = time.monotonic() + min(
            600, max(_SWEEP_SECONDS, (time.thread_time() - started) / _SWEEP_SHARE)
        )
        self._tell(tree)
        if embedder := self._workspace.embedder(live):
            embedder.follow(tree)  # At every sweep, so that an idle server's vectors count as in use.
        return tree

    def _tell(self, tree: Tree) -> None:
        before = self._announced
        if tree is before or tree.indexing:
            return
        self._announced = tree
        if before is not None:
            old, new = ({path: one.digest for path, one in t.files.items() if not one.private} for t in (before, tree))
            if changed := {path for path, _ in old.items() ^ new.items()}:
                self._announce(changed, old.keys() != new.keys())


def _folders(tree: Tree) -> dict[str, str]:
    """The folders that hold served files or lead to them, each with its identity."""
    found = {folder: _identity(tree.root, folder) for folder in (*tree.by_folder, FOLDER)}
    return {folder: identity for folder, identity in found.items() if identity}


def _identity(root: str, folder: str) -> str:
    path = os.path.join(root, folder)
    try:
        return str(os.lstat(path).st_ino) if os.access(path, os.R_OK) and not os.path.islink(path) else ""
    except OSError:
        return ""
