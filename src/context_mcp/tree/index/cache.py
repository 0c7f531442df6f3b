"""One root's index on disk, shared by every process, and rebuilt when it is missing, corrupt or of another version."""

import math
import os
import stat
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, NamedTuple

from context_mcp.base.files import TOO_RECENT, digest, write_atomically
from context_mcp.tree.index.catalog import Catalog
from context_mcp.tree.index.errors import IndexBusyError, IndexCorruptError, reports_damage
from context_mcp.tree.index.records import FileToIndex, IndexedFile, Progress
from context_mcp.tree.index.search import SEARCH_FOLDER, Engine, Searcher
from context_mcp.tree.listing import Scope
from context_mcp.version import __version__

if TYPE_CHECKING:
    from filelock import BaseFileLock

FORMAT = 13  # Raise it with any change to what a file is reduced to.
ROOT_FILE = "root"  # Names the root, so that the index can be reclaimed when that is gone.
STALL_SECONDS = 18.0  # A process at work on the index commits more often than this.


SCRATCH_PREFIX = "context-mcp-"


class IndexView(NamedTuple):
    """The index as of one commit."""

    generation: int
    entries: Mapping[str, IndexedFile]
    catalog: Catalog
    searcher: Searcher
    mark: str  # A random value that the catalog and the search engine both record at each commit.
    folder: str  # Where the index is kept.


class _OpenFiles(NamedTuple):
    inode: int  # Of the catalog. It changes when another process rebuilds the index.
    catalog: Catalog
    engine: Engine


class Index:
    """The index of one root, kept in `folder`. `LiveTree` says what it should hold, and reads it through views.

    Writers take a lock that all processes share. Methods that take it raise IndexBusyError at `deadline`, a time on the
    monotonic clock. They also raise it once the lock's holder has committed nothing for STALL_SECONDS, so no wait is
    without bound.
    """

    def __init__(self, folder: str, root: str, scope: Scope) -> None:
        self.folder = folder
        self._root, self._scope = root, scope
        self._format = f"{__version__} {FORMAT} {scope.document_bytes} {scope.front_matter_bytes}"
        self._guard = threading.Lock()
        self._opened: _OpenFiles | None = None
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
        """Return the latest commit. If there is no usable index, create an empty one first."""
        known = self._view
        view = self.peek()
        if view is not None and (view is known or view.searcher.has_mark(view.mark)):
            return view
        with self._locked(deadline):
            return self._consistent_view()

    def update(
        self, wanted: Mapping[str, FileToIndex | None], progress: Progress, deadline: float = math.inf
    ) -> IndexView:
        """Make the index hold these files as they are now, and not those that map to None."""
        with self._locked(deadline):
            view = self._consistent_view()  # Another process may have done the work while we waited.
            if view.generation == 0 and view.catalog.meta().get("may_borrow"):
                view = self._borrow([want for want in wanted.values() if want is not None])
            entries = view.entries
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
                Update(writing, self._opened.engine, self._root, self._scope).run(changed, gone, progress)
            return self._consistent_view()

    def rebuild(self, *, elsewhere: bool = False, deadline: float = math.inf) -> None:
        """Empty the index. With `elsewhere`, move to a scratch folder, since the cache folder may be the trouble."""
        if elsewhere and not self._is_scratch:
            self._move_to_scratch()
            self.view(deadline)  # An earlier process may have left a sound index there.
            return
        with self._locked(deadline):
            self._create(may_borrow=False)  # The damage may have come from the lender.

    def _borrow(self, wanted: Sequence[FileToIndex]) -> IndexView:
        """Fill the empty index from another checkout's, as far as that holds the same files. Needs the lock."""
        from context_mcp.tree.index.borrowing import borrow

        borrow(self.folder, self._root, self._scope, wanted)
        with self._guard:
            self._opened = self._view = None  # An open engine does not know of the files that were copied in.
        return self._consistent_view()

    def _consistent_view(self) -> IndexView:
        """Return a view whose catalog and search engine agree, emptying the index if need be. Needs the lock."""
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
        """Open the index if need be, and return its latest commit. Only the files that changed are read."""
        if self._mapped.pad_truncated():
            raise IndexCorruptError("a file of the index was cut short")
        inode = os.stat(self._path("catalog.sqlite3")).st_ino
        if self._opened is None or self._opened.inode != inode:
            self._opened = _OpenFiles(inode, Catalog(self._path("catalog.sqlite3")), Engine(self._path(SEARCH_FOLDER)))
            self._view = None
        _, catalog, engine = self._opened
        meta = catalog.meta()
        known = self._view
        if meta.get("format") != self._format or not meta.keys() >= {"generation", "mark"}:
            raise IndexCorruptError("the index is of another version")
        if known is None or known.generation != meta["generation"]:
            entries = dict(known.entries) if known else {}
            entries.update((entry.path, entry) for entry in catalog.entries(known.generation if known else -1))
            if len(entries) != catalog.file_count():
                entries = {path: entries[path] for path in catalog.paths() & entries.keys()}
            known = self._view = IndexView(
                meta["generation"], entries, catalog, engine.searcher(), meta["mark"], self.folder
            )
            self._mapped.note(self.folder)
        return known

    @reports_damage
    def _create(self, *, may_borrow: bool = True) -> None:
        with self._guard:
            self._opened = self._view = None
            self._mapped.forget()
            import shutil

            shutil.rmtree(self.folder, ignore_errors=True)
            os.makedirs(self.folder, mode=0o700, exist_ok=True)
            write_atomically(self._path(ROOT_FILE), os.fsencode(self._root))
            Engine(self._path(SEARCH_FOLDER), create=True)
            Catalog(self._path("catalog.sqlite3")).create(
                format=self._format, generation=0, mark="", may_borrow=may_borrow
            )

    @contextmanager
    def _locked(self, deadline: float) -> Iterator[None]:
        lock = self._acquire(deadline)
        try:
            yield
        finally:
            lock.release()

    @reports_damage
    def _acquire(self, deadline: float) -> "BaseFileLock":
        """Take the lock, waiting for as long as its holder keeps committing and `deadline` allows."""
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
        folder = os.path.join(make_scratch_cache(), "index", f"root-{digest(ascii(self._root))[:16]}")
        import logging

        logging.getLogger(__name__).warning("The index cannot be kept in %s, so it is kept in %s.", self.folder, folder)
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
    return entry is not None and entry.as_indexed == wanted and wanted.fingerprint != TOO_RECENT


class MappedFiles:
    """Notices that a file mapped into memory has been cut short. Reading past its new end would be fatal (SIGBUS).

    The mapped files of an index are tantivy's segments and SQLite's shared memory.
    """

    def __init__(self) -> None:
        self._known: dict[str, os.stat_result] = {}

    def note(self, folder: str) -> None:
        """Record the files of the index in `folder`, which has just been opened or has moved on."""
        search = os.path.join(folder, SEARCH_FOLDER)
        segments = [os.path.join(search, name) for name in os.listdir(search) if not name.endswith((".json", ".lock"))]
        self._known = {}
        for path in (os.path.join(folder, "catalog.sqlite3-shm"), *segments):
            with suppress(FileNotFoundError):  # Merged away since it was listed.
                self._known[path] = os.stat(path)

    def pad_truncated(self) -> bool:
        """Give each truncated file its length back, in zeros, so that it is safe to close. Return whether any was."""
        found = False
        for path, known in self._known.items():
            with suppress(FileNotFoundError):  # A deleted file stays whole for whoever has mapped it.
                now = os.stat(path)
                if now.st_ino == known.st_ino and now.st_size < known.st_size:
                    os.truncate(path, known.st_size)
                    found = True
        return found

    def forget(self) -> None:
        """Stop checking the files, which are no longer open."""
        self._known = {}


def scratch_cache() -> str:
    """Return this user's stand-in for the cache folder. It is the same each time, so that hooks share one index."""
    user = os.getuid() if hasattr(os, "getuid") else "user"
    import tempfile

    return os.path.join(tempfile.gettempdir(), f"{SCRATCH_PREFIX}cache-{user}")


def make_scratch_cache() -> str:
    """Create the scratch cache and return it; or a folder with a random name, if someone else could write to it."""
    folder = scratch_cache()
    try:
        os.mkdir(folder, 0o700)
    except FileExistsError:
        if not is_own_folder(folder):
            import tempfile

            return tempfile.mkdtemp(prefix=SCRATCH_PREFIX)
    return folder


def is_own_folder(path: str) -> bool:
    """Whether `path` is a real folder, not a link, to which only this user has access."""
    try:
        status = os.lstat(path)
    except OSError:
        return False
    is_private = sys.platform == "win32" or (status.st_uid == os.getuid() and not status.st_mode & 0o077)
    return stat.S_ISDIR(status.st_mode) and is_private
