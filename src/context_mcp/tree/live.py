"""Keep a `Tree` up to date with the disk.

A sweep compares every file's fingerprint with the index. Without a watcher every call sweeps, so a watcher only saves
work: answers are right without one.
"""

import marshal
import math
import os
import threading
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from dataclasses import astuple
from typing import NamedTuple, TypeVar

from context_mcp.base.background import start_module
from context_mcp.base.errors import ContextError
from context_mcp.base.files import fingerprint, unchanged, write_atomically
from context_mcp.tree import data_files, last_walk
from context_mcp.tree.conventions import is_guide
from context_mcp.tree.discovery import discover
from context_mcp.tree.index import stand_ins
from context_mcp.tree.index.cache import STALL_SECONDS, Index, IndexView, holds
from context_mcp.tree.index.errors import IndexBusyError, IndexCorruptError
from context_mcp.tree.index.records import FileToIndex, Progress
from context_mcp.tree.listing import Listing, Scope
from context_mcp.tree.reclaim import reclaim_if_due
from context_mcp.tree.rediscovery import rediscover
from context_mcp.tree.snapshot import Tree

T = TypeVar("T")

SWEPT_DOCUMENTS = 2000  # Up to this many, a sweep is cheap enough for every call.
_INLINE_FILES = 300  # More than this is indexed in the background, so that a caller can stop waiting.
_INLINE_BYTES = 2_000_000  # The same, for a few large files.
_UNWATCHED_LAG_SECONDS = 0.2
_OVERVIEW = "experts.txt"
_MOST_ATTEMPTS = 4
_MOST_REBUILDS = 2  # One in the cache folder, then one in a scratch folder.
_NOT_READY = "The index is still being set up. Try again in a moment."


class Stale(Exception):
    """Raised by a reader that finds these files to differ from the index."""

    def __init__(self, paths: Collection[str]) -> None:
        self.paths = paths


class _LargeJob(Exception):
    """There is more to index than a waiting caller should do itself."""


class _Comparison(NamedTuple):
    """Which files one catching up compares with the index."""

    listing: Listing
    is_sweep: bool  # All of them.
    suspects: Collection[str] = ()  # Otherwise only these, since the watcher vouches for the rest.


def cached_overview(index_folder: str) -> list[str]:
    """Return the names of the top-level experts as of the last indexing, at the cost of one small read."""
    with suppress(OSError, ValueError), open(os.path.join(index_folder, _OVERVIEW), encoding="utf-8") as file:
        return file.read(8192).splitlines()
    return []


class LiveTree:
    """The source of current trees for one root. The workspace holds one, and threads may share it.

    `read` is the way in. Beneath it, `discover` walks the root and `Index` keeps what the files say in `folder`.

    `wait_seconds` bounds how long a call waits for indexing. With None, the call does all of the work itself.
    With `waits_once`, that time runs from the start of a background job, so later calls do not wait for it again.
    `progress` is told how far an indexing has come.
    """

    def __init__(
        self,
        root: str,
        scope: Scope,
        folder: str,
        wait_seconds: float | None,
        progress: Progress,
        *,
        waits_once: bool = False,
    ) -> None:
        self.root = root
        self.scope = scope
        self.index = Index(folder, root, scope)
        self.watched: Collection[str] | None = None  # The folders whose changes a watcher is reporting.
        self.swept_documents = SWEPT_DOCUMENTS  # With no more than this, every call sweeps, even when watched.
        self.latest: Tree | None = None
        self._waits_once = waits_once
        self._job_started: float | None = None  # When the job that is running in the background began.
        self._wait_seconds = wait_seconds
        self._progress = progress
        self._lock = threading.Lock()
        self._walking = threading.Lock()
        self._listing: Listing | None = None
        self._is_walk_worth_saving = False
        self._data_files: dict[str, bool] = {}  # Whether each is private.
        self._saved_walk: last_walk.Walk | None = None
        self._unwatched_checked = 0.0
        self._failure: BaseException | None = None  # From background indexing, for the next call to raise.
        self._may_detach = False  # Whether the next large job goes to another process.

    def resume(self) -> None:
        """Prepare for a process that ends soon, such as a hook.

        It starts from the walk that another process saved, if that is still current, and it hands a large job of
        indexing to a process that outlives this one.
        """
        self._may_detach = True
        self._saved_walk = last_walk.load(self.index.folder, self.scope)
        self._listing = self._saved_walk.listing if self._saved_walk else None

    def read(self, reader: Callable[[Tree], T], *, sweep: bool = False, just_read: Tree | None = None) -> T:
        """Call `reader` with the current tree, and return its result.

        The disk and the index can change under `reader`, so it may be called several times.

        Args:
            reader: A function without side effects. It raises `Stale` if it finds files that differ from the index.
            sweep: Compare every file with the index, even if a watcher is running.
            just_read: The tree that this same call was given a moment ago, which spares looking at the disk again.

        Raises:
            ContextError: The index cannot be rebuilt or is not ready, or a file keeps changing.
        """
        suspects: Collection[str] = ()
        rebuilds = 0
        for attempt in range(1, _MOST_ATTEMPTS + 1):
            is_last = attempt == _MOST_ATTEMPTS
            tree = None
            try:
                tree = just_read if just_read and attempt == 1 else self._current_tree(sweep, suspects)
                reclaim_if_due(self.index.folder)
                return reader(tree)
            except Stale as stale:
                # Files changed since they were indexed. The next attempt indexes them first.
                suspects = stale.paths
            except (LookupError, ValueError):
                # Rows vanish under a reader when another process commits. Otherwise this is a bug, and is not hidden.
                if is_last or not self._has_newer_commit(tree):
                    raise
                sweep = True
            except IndexCorruptError as error:
                # Another process's commit can look like damage, so it gets one retry. Real damage is rebuilt.
                sweep = True
                if attempt == 1 and self._has_newer_commit(tree):
                    continue
                if is_last or rebuilds == _MOST_REBUILDS:
                    raise self._unusable(error) from error
                import logging

                logging.getLogger(__name__).info("Rebuilding the index after: %r", error)
                self._rebuild(elsewhere=rebuilds > 0)
                rebuilds += 1
        raise ContextError(f"{', '.join(sorted(suspects))} keeps changing. Try again in a moment.")

    def refresh(self, changed: Collection[str] | None = None) -> Tree:
        """Index the changes to these paths, or sweep if none are given, and return the new tree."""
        if changed is None:
            return self.read(lambda tree: tree, sweep=True)
        return self._current_tree(sweep=False, suspects=changed)

    def listing(self, path: str | None = None) -> Listing:
        """Return a listing that is current, everywhere or only for `path`. This never waits for indexing."""
        listing = self._listing
        if listing is not None and path is not None and listing.is_current(path):
            return listing
        return self._walk()

    def _walk(self, among: Iterable[str] | None = None) -> Listing:
        """Bring the listing up to date with every folder, or with those `among`, and return it."""
        with self._walking:
            if self._listing is None:
                self._listing = discover(self.root, self.scope)
            else:
                self._listing, was_costly = rediscover(self._listing, among)
                self._is_walk_worth_saving |= was_costly
            return self._listing

    def _has_newer_commit(self, tree: Tree | None) -> bool:
        return tree is not None and self.index.peek() is not tree.view

    def _rebuild(self, *, elsewhere: bool) -> None:
        """Empty the index: in the cache folder if that works and `elsewhere` is false, else in a scratch folder."""
        seconds = STALL_SECONDS if self._wait_seconds is None else self._wait_seconds
        deadline = time.monotonic() + seconds
        if not self._lock.acquire(timeout=seconds):
            raise IndexBusyError(_NOT_READY)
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
        import logging

        logging.getLogger(__name__).info("The index cannot be used.", exc_info=error)
        return ContextError(
            f"The index cannot be used ({error}). If the disk is full, free some space. "
            "page still serves a file by its path."
        )

    def _current_tree(self, sweep: bool, suspects: Collection[str]) -> Tree:
        """Return the current tree or, if that cannot be had in time, what the index holds so far."""
        try:
            if self._wait_seconds is not None:
                started = (self._waits_once and self._job_started) or time.monotonic()
                return self._catch_up_by(started + self._wait_seconds, sweep, suspects)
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
            except _LargeJob:
                if self._may_detach:
                    self._may_detach = False
                    _index_in_another_process(self.root, self.scope, self.index.folder, deadline - time.monotonic())
                else:
                    self._job_started = time.monotonic()
                    threading.Thread(target=self._index_and_release, name="indexing", daemon=True).start()
                    handed_over = True
            finally:
                if not handed_over:
                    self._lock.release()
            if time.monotonic() >= deadline:
                break
        raise IndexBusyError(_NOT_READY)

    def _index_and_release(self) -> None:
        """Do a large job in the background. The thread that started this one handed it the lock."""
        try:
            with suppress(IndexBusyError):  # The next call tries again.
                self._catch_up(sweep=True, suspects=(), deadline=math.inf)
        except BaseException as error:
            self._failure = error
        finally:
            self._job_started = None
            self._lock.release()

    def _catch_up(self, sweep: bool, suspects: Collection[str], deadline: float) -> Tree:
        """Bring the index in line with the disk, and return the tree. The caller holds the lock.

        Documents are indexed before data files, since the guides among them say which data files there are. With a
        finite `deadline`, a large job raises _LargeJob instead of being done.
        """
        previous = self.latest
        if previous is not None and not previous.editions.configuration.is_current():
            previous = None  # Another version may now be the stable one, though no document has changed.
        view = self.index.view(deadline)
        comparison = self._choose_comparison(previous, view, sweep, suspects)
        if previous is not None and not comparison.is_sweep and not comparison.suspects:
            return previous
        self.latest = None  # If this stops half way, the next call starts afresh.

        tree = self._index_documents(previous, view, comparison, deadline)
        saved_walk = self._take_saved_walk(tree)
        if _guides_may_have_changed(previous, tree, comparison):
            if saved_walk:
                self._data_files = saved_walk.listed
            else:
                self._data_files = data_files.find(tree.listing, tree.resolver.sites, tree.all_guides())
        tree = self._index_data_files(tree, deadline)
        if tree is not previous and saved_walk is None:
            self._save_for_other_processes(tree)
        elif self._is_walk_worth_saving:
            self._save_walk(tree)

        self.latest = tree
        return tree

    def _choose_comparison(
        self, previous: Tree | None, view: IndexView, sweep: bool, suspects: Collection[str]
    ) -> _Comparison:
        """Decide which files to compare with the index: all, unless a watcher vouches for all but `suspects`."""
        if previous is None or sweep or not self._can_rely_on_watcher(previous, view):
            return _Comparison(self.listing(), is_sweep=True)
        if not suspects:
            return _Comparison(previous.listing, is_sweep=False)
        listing = self.listing()
        if listing is not previous.listing:  # The watcher vouches only for the documents that both walks found.
            arrived = listing.documents - previous.listing.documents
            changed_privacy = listing.private ^ previous.listing.private
            suspects = {*suspects, *arrived, *changed_privacy}
        return _Comparison(listing, is_sweep=False, suspects=suspects)

    def _index_documents(
        self, previous: Tree | None, view: IndexView, comparison: _Comparison, deadline: float
    ) -> Tree:
        """Index the documents that changed and drop those that are gone. Returns `previous` if nothing differs."""
        listing = comparison.listing
        paths = listing.documents if comparison.is_sweep else listing.documents.intersection(comparison.suspects)
        wanted = [FileToIndex(path, self._fingerprint(path), False, path in listing.private) for path in paths]
        gone = [path for path in view.entries.keys() - listing.documents if not view.entries[path].listed]
        view = self._update_index(view, wanted, gone, deadline)
        if previous is not None and previous.listing is listing and previous.view is view:
            return previous
        return Tree(listing, view)

    def _take_saved_walk(self, tree: Tree) -> last_walk.Walk | None:
        """Return the walk that `resume` loaded, if it still describes `tree`. It is offered only once."""
        walk = self._saved_walk
        self._saved_walk = None
        if walk is None or walk.listing is not tree.listing or walk.generation != tree.view.generation:
            return None
        return walk if all(unchanged(f"{self.root}/{path}", known) for path, known in walk.settings.items()) else None

    def _index_data_files(self, tree: Tree, deadline: float) -> Tree:
        """Index the data files that changed and drop those that are gone. Returns `tree` if nothing differs."""
        wanted = {}
        for path, private in self._data_files.items():
            current = self._fingerprint(path)
            if current:  # An absent file has none.
                wanted[path] = FileToIndex(path, current, listed=True, private=private)
        gone = [path for path in tree.view.entries.keys() - tree.listing.documents if path not in wanted]
        view = self._update_index(tree.view, wanted.values(), gone, deadline)
        return tree if view is tree.view else Tree(tree.listing, view)

    def _can_rely_on_watcher(self, tree: Tree, view: IndexView) -> bool:
        """Return whether a sweep is worth avoiding, and the watcher would report any change since `tree`."""
        watched, listing = self.watched, tree.listing
        if watched is None or view is not tree.view or listing is not self._listing:
            return False
        if len(listing.documents) <= self.swept_documents:
            return False
        if time.monotonic() - self._unwatched_checked > _UNWATCHED_LAG_SECONDS:
            # Folders without documents are not watched, and may have gained one.
            unwatched = listing.folders.keys() - watched
            if not unwatched.isdisjoint(tree.by_folder) or self._walk(unwatched) is not listing:
                return False
            self._unwatched_checked = time.monotonic()
        return True

    def _update_index(
        self, view: IndexView, wanted: Iterable[FileToIndex], gone: list[str], deadline: float
    ) -> IndexView:
        """Drop the `gone` files, index those of `wanted` that changed, and return the resulting view."""
        changes: dict[str, FileToIndex | None] = dict.fromkeys(gone)
        changes.update((want.path, want) for want in wanted if not holds(view.entries, want))
        if deadline < math.inf and self._is_large(changes):
            raise _LargeJob
        return self.index.update(changes, self._progress, deadline) if changes else view

    def _is_large(self, paths: Collection[str]) -> bool:
        if len(paths) > _INLINE_FILES:
            return True
        total = 0
        for path in paths:
            with suppress(OSError):
                size = os.lstat(f"{self.root}/{path}").st_size
                if size <= self.scope.document_bytes:  # A larger file is not read.
                    total += size
        return total > _INLINE_BYTES

    def _fingerprint(self, path: str) -> str:
        return fingerprint(f"{self.root}/{path}")

    def _save_for_other_processes(self, tree: Tree) -> None:
        """Save the experts' names for a server that is starting, and the walk and the editions for hooks."""
        stand_ins.save(self.index.folder, tree.stand_ins)
        overview = tree.experts.overview()
        if overview != cached_overview(self.index.folder):
            with suppress(OSError):
                write_atomically(os.path.join(self.index.folder, _OVERVIEW), "\n".join(overview).encode())
        self._save_walk(tree)

    def _save_walk(self, tree: Tree) -> None:
        self._is_walk_worth_saving = False
        _ = tree.editions  # Finding them reads the configuration that they rest on.
        settings = tree.resolver.sites.files.fingerprints
        walk = last_walk.Walk(tree.listing, self._data_files, tree.view.generation, settings)
        last_walk.save(self.index.folder, walk)


def _guides_may_have_changed(previous: Tree | None, tree: Tree, comparison: _Comparison) -> bool:
    """Return whether the data files must be looked for again."""
    if tree is previous:
        return False
    if previous is None or comparison.is_sweep or previous.listing is not tree.listing:
        return True
    return any(map(is_guide, comparison.suspects))


def _index_in_another_process(root: str, scope: Scope, folder: str, wait_seconds: float) -> None:
    """Start `tree.indexer` on the index in `folder`, and wait up to `wait_seconds` for it to end.

    A thread would not do: a hook ends within seconds, and its threads end with it.
    """
    with suppress(OSError):  # The caller then does what it can by itself.
        process = start_module("context_mcp.tree.indexer", folder=os.path.dirname(folder), with_stdin=True)
        job = marshal.dumps((root, astuple(scope), folder))
        waiting = threading.Thread(target=process.communicate, args=(job,), daemon=True)
        waiting.start()
        waiting.join(max(wait_seconds, 0.1))
