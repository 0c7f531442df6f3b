"""One root's index on disk, shared by every process, and rebuilt when it is missing, corrupt or of another version."""

import math
import os
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple

from context_mcp.base.errors import logger
from context_mcp.base.files import TOO_RECENT, digest, write_atomically
from context_mcp.tree.index.catalog import Catalog
from context_mcp.tree.index.errors import IndexBusyError, IndexCorruptError, reports_damage
from context_mcp.tree.index.mapped import MappedFiles
from context_mcp.tree.index.records import FileToIndex, IndexedFile, Progress
from context_mcp.tree.index.search import Engine, Searcher
from context_mcp.tree.listing import Scope
from context_mcp.version import __version__

if TYPE_CHECKING:
    from filelock import BaseFileLock

FORMAT = 6  # Raise it with any change to what a file is reduced to.
ROOT_FILE = "root"  # Names the root, so that the index can be reclaimed when that is gone.
STALL_SECONDS = 18.0  # A process at work on the index commits more often than this.


class IndexView(NamedTuple):
    """The index as of one commit."""

    generation: int
    entries: Mapping[str, IndexedFile]
    catalog: Catalog
    searcher: Searcher
    mark: str


class Index:
    """Methods that take the lock raise IndexBusyError at `deadline`, a time on the monotonic clock.

    They also raise it once the lock's holder has committed nothing for STALL_SECONDS, so no wait is without bound.
    """

    def __init__(self, folder: str, root: str, scope: Scope) -> None:
        self.folder = folder
        self._root, self._scope = root, scope
        self._format = f"{__version__} {FORMAT} {scope.document_bytes} {scope.front_matter_bytes}"
        self._guard = threading.Lock()
        self._opened: tuple[int, Catalog, Engine] | None = None
        self._view: IndexView | None = None
        self._mapped = MappedFiles()
        self._is_scratch = False

    def peek(self) -> IndexView | None:
        """The latest commit, without waiting for a writer; None if there is no usable index."""
        with self._guard:
            try:
                return self._load()
            except IndexCorruptError:
                self._mapped.forget()
                self._opened = self._view = None
                return None

    def view(self, deadline: float = math.inf) -> IndexView:
        known, view = self._view, self.peek()
        if view is not None and (view is known or view.searcher.has_mark(view.mark)):
            return view
        with self._locked(deadline):
            return self._sound_view()

    def update(
        self, wanted: Mapping[str, FileToIndex | None], progress: Progress, deadline: float = math.inf
    ) -> IndexView:
        """Make the index hold these files as they are now, and not those that map to None."""
        with self._locked(deadline):
            entries = self._sound_view().entries  # Another process may have done the work while we waited.
            gone = [path for path, want in wanted.items() if want is None and path in entries]
            changed = [
                (want, _reusable_digest(entries.get(path), want))
                for path, want in wanted.items()
                if want is not None and not holds(entries, want)
            ]
            if gone or changed:
                from context_mcp.tree.index.update import Update  # A hook seldom needs it.

                assert self._opened is not None
                writing = Catalog(self._path("catalog.sqlite3"))
                Update(writing, self._opened[2], self._root, self._scope).run(changed, gone, progress)
            return self._sound_view()

    def rebuild(self, *, elsewhere: bool = False, deadline: float = math.inf) -> None:
        """Start again from nothing; `elsewhere` if the cache folder itself may be the trouble."""
        if elsewhere and not self._is_scratch:
            self._move_to_scratch()
            self.view(deadline)  # An earlier process may have left a sound index there.
            return
        with self._locked(deadline):
            self._create()

    def _sound_view(self) -> IndexView:
        view = self.peek()
        if view is not None and not view.searcher.has_mark(view.mark):
            with self._guard:
                self._opened = self._view = None  # The searcher may only have been ahead of the catalog.
            view = self.peek()
        if view is None or not view.searcher.has_mark(view.mark):
            self._create()
            with self._guard:
                return self._load()
        return view

    @reports_damage
    def _load(self) -> IndexView:
        if self._mapped.pad_truncated():
            raise IndexCorruptError("a file of the index was cut short")
        inode = os.stat(self._path("catalog.sqlite3")).st_ino
        if self._opened is None or self._opened[0] != inode:
            self._opened, self._view = (
                (inode, Catalog(self._path("catalog.sqlite3")), Engine(self._path("search"))),
                None,
            )
        _, catalog, engine = self._opened
        meta, known = catalog.meta(), self._view
        if meta.get("format") != self._format or not meta.keys() >= {"generation", "mark"}:
            raise IndexCorruptError("the index is of another version")
        if known is None or known.generation != meta["generation"]:
            entries = dict(known.entries) if known else {}
            entries.update((entry.path, entry) for entry in catalog.entries(known.generation if known else -1))
            if len(entries) != catalog.file_count():
                entries = {path: entries[path] for path in catalog.paths() & entries.keys()}
            known = self._view = IndexView(meta["generation"], entries, catalog, engine.searcher(), meta["mark"])
            self._mapped.note(self.folder)
        return known

    @reports_damage
    def _create(self) -> None:
        import shutil

        with self._guard:
            self._opened = self._view = None
            self._mapped.forget()
            shutil.rmtree(self.folder, ignore_errors=True)
            os.makedirs(self.folder, mode=0o700, exist_ok=True)
            write_atomically(self._path(ROOT_FILE), os.fsencode(self._root))
            Engine(self._path("search"), create=True)
            Catalog(self._path("catalog.sqlite3")).create(format=self._format, generation=0, mark="")

    @contextmanager
    def _locked(self, deadline: float) -> Iterator[None]:
        lock = self._acquire(deadline)
        try:
            yield
        finally:
            lock.release()

    @reports_damage
    def _acquire(self, deadline: float) -> "BaseFileLock":
        from filelock import FileLock, Timeout

        os.makedirs(os.path.dirname(self.folder), mode=0o700, exist_ok=True)
        lock = FileLock(f"{self.folder}.lock")
        while True:
            before = self._generation()
            try:
                lock.acquire(timeout=max(0.0, min(STALL_SECONDS, deadline - time.monotonic())))
                return lock
            except Timeout:
                if time.monotonic() >= deadline or self._generation() == before:
                    raise IndexBusyError(
                        f"Another process holds the index's lock, {lock.lock_file}. Try again in a moment, or end "
                        "any context-mcp command that is suspended. page still serves a file by its path."
                    ) from None

    def _generation(self) -> int | None:
        view = self.peek()
        return view.generation if view else None

    @reports_damage
    def _move_to_scratch(self) -> None:
        from context_mcp.tree.index.scratch import make_scratch_cache

        folder = os.path.join(make_scratch_cache(), "index", f"root-{digest(ascii(self._root))[:16]}")
        logger(__name__).warning("The index cannot be kept in %s, so it is kept in %s.", self.folder, folder)
        with self._guard:
            self.folder, self._is_scratch = folder, True
            self._opened = self._view = None

    def _path(self, name: str) -> str:
        return os.path.join(self.folder, name)


def _reusable_digest(known: IndexedFile | None, wanted: FileToIndex) -> str:
    """The digest at which the file need not be parsed again; empty if it must be in any case."""
    # Converting a file's encoding can end its problem and leave its text the same.
    if known is None or known.problem or known.listed != wanted.listed or known.private != wanted.private:
        return ""
    return known.digest


def holds(entries: Mapping[str, IndexedFile], wanted: FileToIndex) -> bool:
    """Whether the index is certain to have this file as it is."""
    entry = entries.get(wanted.path)
    return entry is not None and entry[:4] == wanted and wanted.stamp != TOO_RECENT
