"""Keep a tree true to the disk. A watcher only saves work here: without one, every call sweeps."""

import math
import os
import threading
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from typing import TypeVar

from context_mcp.base.errors import ContextError, logger
from context_mcp.base.files import fingerprint, write_atomically
from context_mcp.tree import data_files, last_walk
from context_mcp.tree.conventions import is_guide
from context_mcp.tree.discovery import discover
from context_mcp.tree.index.cache import STALL_SECONDS, Index, IndexView, holds
from context_mcp.tree.index.errors import IndexBusyError, IndexCorruptError
from context_mcp.tree.index.records import FileToIndex, Progress
from context_mcp.tree.listing import Listing, Scope
from context_mcp.tree.reclaim_schedule import reclaim_if_due
from context_mcp.tree.snapshot import Tree

T = TypeVar("T")

SWEPT_DOCUMENTS = 2000  # Up to this many, a sweep is cheap enough for every call.
_INLINE_FILES = 300  # More than this is indexed in the background, so that a caller can stop waiting.
_INLINE_BYTES = 2_000_000  # The same, for a few large files.
_UNWATCHED_LAG_SECONDS = 0.2
_OVERVIEW = "experts.txt"


class Stale(Exception):
    """Raised by a reader that finds these files to differ from the index."""

    def __init__(self, paths: Collection[str]) -> None:
        self.paths = paths


class _TooMuch(Exception):
    """There is more to index than a waiting caller should do itself."""


def cached_overview(index_folder: str) -> list[str]:
    """The top-level experts as of the last indexing, at the cost of one small read."""
    with suppress(OSError, ValueError), open(os.path.join(index_folder, _OVERVIEW), encoding="utf-8") as file:
        return file.read(8192).splitlines()
    return []


class LiveTree:
    """`wait_seconds` bounds how long a call waits for indexing; with None it does all of the work itself."""

    def __init__(self, root: str, scope: Scope, folder: str, wait_seconds: float | None, progress: Progress) -> None:
        self.root, self.scope = root, scope
        self.index = Index(folder, root, scope)
        self.watched: Collection[str] | None = None  # The folders whose changes a watcher is reporting.
        self.latest: Tree | None = None
        self._wait_seconds, self._progress = wait_seconds, progress
        self._lock = threading.Lock()
        self._listing: Listing | None = None
        self._listed: dict[str, bool] = {}
        self._resumed: last_walk.Walk | None = None
        self._unwatched_checked = 0.0
        self._failure: BaseException | None = None
        self._may_detach = False  # Whether the next large job goes to another process.

    def resume(self) -> None:
        """Prepare for a process that ends soon, such as a hook.

        It starts from the walk that another process left, checking its stamps as for one of its own. It hands a large
        job of indexing to a process that outlives it.
        """
        self._may_detach = True
        self._resumed = last_walk.load(self.index.folder, self.scope)
        self._listing = self._resumed.listing if self._resumed else None

    def read(self, reader: Callable[[Tree], T], *, sweep: bool = False) -> T:
        """Run `reader` on the current tree; again, if it finds the index stale or damaged."""
        suspects: Collection[str] = ()
        rebuilds = 0
        for attempt in range(4):
            tree = None
            try:
                tree = self._tree(sweep, suspects)
                reclaim_if_due(self.index.folder)
                return reader(tree)
            except Stale as stale:
                suspects = stale.paths
            except (LookupError, ValueError):
                # Rows vanish under a reader when another writer moves on. Otherwise this is a bug, and is not hidden.
                if attempt == 3 or not self._has_moved_on(tree):
                    raise
                sweep = True
            except IndexCorruptError as error:
                sweep = True
                if attempt == 0 and self._has_moved_on(tree):
                    continue
                if rebuilds == 2 or attempt == 3:
                    raise self._unusable(error) from error
                logger(__name__).info("Rebuilding the index after: %r", error)
                self._rebuild(elsewhere=rebuilds > 0)
                rebuilds += 1
        raise ContextError(f"{', '.join(sorted(suspects))} keeps changing. Try again in a moment.")

    def refresh(self, changed: Collection[str] | None = None) -> Tree:
        """Take in changes to these paths, or sweep for any."""
        return self.read(lambda tree: tree, sweep=True) if changed is None else self._tree(False, changed)

    def listing(self, path: str | None = None) -> Listing:
        """A walk that is current, everywhere or for one path. It never waits for indexing."""
        listing = self._listing
        if listing is None or not listing.is_current(path):
            found = discover(self.root, self.scope)
            self._resumed = None  # So that the new stamps are saved.
            if listing is not None and listing.adopt_stamps(found):
                return listing
            listing = self._listing = found
        return listing

    def _has_moved_on(self, tree: Tree | None) -> bool:
        return tree is not None and self.index.peek() is not tree.view

    def _rebuild(self, *, elsewhere: bool) -> None:
        seconds = STALL_SECONDS if self._wait_seconds is None else self._wait_seconds
        deadline = time.monotonic() + seconds
        if not self._lock.acquire(timeout=seconds):
            raise IndexBusyError("The index is still being set up. Try again in a moment.")
        try:
            self.latest = None
            if not elsewhere:
                with suppress(IndexCorruptError):  # The cache folder itself is the trouble.
                    self.index.rebuild(deadline=deadline)
                    return
            self.index.rebuild(elsewhere=True, deadline=deadline)
        except IndexCorruptError as error:
            raise self._unusable(error) from error
        finally:
            self._lock.release()

    def _unusable(self, error: BaseException) -> ContextError:
        logger(__name__).info("The index cannot be used.", exc_info=error)
        return ContextError(
            f"The index cannot be used ({error}). If the disk is full, free some space. "
            "page still serves a file by its path."
        )

    def _tree(self, sweep: bool, suspects: Collection[str]) -> Tree:
        """Return the current tree or, if that cannot be had in time, what the index holds so far."""
        try:
            if self._wait_seconds is not None:
                return self._catch_up_by(time.monotonic() + self._wait_seconds, sweep, suspects)
            with self._lock:
                return self._catch_up(sweep, suspects, math.inf)
        except IndexBusyError:
            view = self.index.peek()
            # A command that sweeps, such as `check` or `init`, would draw wrong conclusions from a part of the tree.
            if view is None or (sweep and self._wait_seconds is None):
                raise
            return Tree(self.listing(), view, indexing=True)

    def _catch_up_by(self, deadline: float, sweep: bool, suspects: Collection[str]) -> Tree:
        """Do a small job here, and wait for a large one in the background. Raises IndexBusyError at `deadline`."""
        while self._lock.acquire(timeout=max(0.0, deadline - time.monotonic())):
            handed_over = False
            try:
                failure, self._failure = self._failure, None
                if failure is not None:
                    raise failure
                return self._catch_up(sweep, suspects, deadline)
            except _TooMuch:
                if self._may_detach:
                    from context_mcp.tree.index.detached import index_in_another_process  # A hook seldom needs it.

                    self._may_detach = False
                    index_in_another_process(self.root, self.scope, self.index.folder, deadline - time.monotonic())
                else:
                    threading.Thread(target=self._index_and_release, name="indexing", daemon=True).start()
                    handed_over = True
            finally:
                if not handed_over:
                    self._lock.release()
            if time.monotonic() >= deadline:
                break
        raise IndexBusyError("The index is still being set up. Try again in a moment.")

    def _index_and_release(self) -> None:
        try:
            with suppress(IndexBusyError):  # The next call tries again.
                self._catch_up(True, (), math.inf)
        except BaseException as error:
            self._failure = error
        finally:
            self._lock.release()

    def _catch_up(self, sweep: bool, suspects: Collection[str], deadline: float) -> Tree:
        """Bring the index in line with the documents, and then with the data files that those list.

        Every file is compared with the index, unless a watcher vouches for all but `suspects`. With a finite
        `deadline`, a large job raises _TooMuch instead of being done.
        """
        before, view = self.latest, self.index.view(deadline)
        if before is not None and not sweep and self._can_rely_on_watcher(before, view):
            if not suspects:
                return before
            listing = self.listing()
            if listing is not before.listing:  # The watcher vouches for the documents that both walks found.
                arrived = listing.documents - before.listing.documents
                suspects = {*suspects, *arrived, *(listing.private ^ before.listing.private)}
        else:
            listing, sweep = self.listing(), True
        self.latest = None  # If this stops half way, the next call starts afresh.
        documents = listing.documents if sweep else listing.documents.intersection(suspects)
        wanted = [FileToIndex(path, self._stamp(path), False, path in listing.private) for path in documents]
        gone = [path for path in view.entries.keys() - listing.documents if not view.entries[path].listed]
        view = self._apply(view, wanted, gone, deadline)
        tree = before if before and before.listing is listing and before.view is view else Tree(listing, view)
        same_guides = not sweep and before and before.listing is listing and not any(map(is_guide, suspects))
        resumed, self._resumed = self._resumed, None
        if resumed and (resumed.listing is not listing or resumed.generation != view.generation):
            resumed = None
        if tree is not before and not same_guides:
            self._listed = resumed.listed if resumed else data_files.find(listing, tree.all_guides())
        wanted = [
            FileToIndex(path, now, True, private)
            for path, private in self._listed.items()
            if (now := self._stamp(path))
        ]
        kept = {want.path for want in wanted}
        gone = [path for path in view.entries.keys() - listing.documents if path not in kept]
        if (view := self._apply(view, wanted, gone, deadline)) is not tree.view:
            tree = Tree(listing, view)
        if tree is not before and not resumed:
            self._save_overview(tree)
            last_walk.save(self.index.folder, last_walk.Walk(listing, self._listed, view.generation))
        self.latest = tree
        return tree

    def _can_rely_on_watcher(self, tree: Tree, view: IndexView) -> bool:
        watched, listing = self.watched, tree.listing
        if watched is None or view is not tree.view or listing is not self._listing:
            return False
        if len(listing.documents) <= SWEPT_DOCUMENTS:
            return False
        if time.monotonic() - self._unwatched_checked > _UNWATCHED_LAG_SECONDS:
            # Folders without documents are not watched, and may have gained one.
            unwatched = listing.folders.keys() - watched
            if not unwatched.isdisjoint(tree.by_folder) or not listing.folders_are_current(unwatched):
                return False
            self._unwatched_checked = time.monotonic()
        return True

    def _apply(self, view: IndexView, wanted: Iterable[FileToIndex], gone: list[str], deadline: float) -> IndexView:
        changes: dict[str, FileToIndex | None] = dict.fromkeys(gone)
        changes.update((want.path, want) for want in wanted if not holds(view.entries, want))
        if deadline < math.inf and self._is_large(changes):
            raise _TooMuch
        return self.index.update(changes, self._progress, deadline) if changes else view

    def _is_large(self, paths: Collection[str]) -> bool:
        if len(paths) > _INLINE_FILES:
            return True
        total = 0
        for path in paths:
            with suppress(OSError):
                size = os.lstat(f"{self.root}/{path}").st_size
                total += size if size <= self.scope.document_bytes else 0  # A larger one is not read.
        return total > _INLINE_BYTES

    def _stamp(self, path: str) -> str:
        return fingerprint(f"{self.root}/{path}")

    def _save_overview(self, tree: Tree) -> None:
        overview = tree.experts.overview()
        if overview != cached_overview(self.index.folder):
            with suppress(OSError):
                write_atomically(os.path.join(self.index.folder, _OVERVIEW), "\n".join(overview).encode())
