"""One root's index on disk, shared by every process, and rebuilt when it is missing, corrupt or of another version."""

import atexit
import os
import sqlite3
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import NamedTuple

from context_mcp.errors import logger
from context_mcp.files import UNSETTLED
from context_mcp.tree.index.catalog import Catalog
from context_mcp.tree.index.records import Entry, Progress, Wanted
from context_mcp.tree.index.search import Engine, Searcher
from context_mcp.tree.listing import Scope
from context_mcp.version import __version__

FORMAT = 6  # Raise it with any change to what a file is reduced to.


class View(NamedTuple):
    """The index as of one commit."""

    generation: int
    entries: Mapping[str, Entry]
    catalog: Catalog
    searcher: Searcher
    mark: str


def is_damage(error: BaseException) -> bool:
    """Whether an error may come from the index's files. tantivy raises ValueError, or panics."""
    return isinstance(error, sqlite3.DatabaseError | ValueError | KeyError) or type(error).__name__ == "PanicException"


class Index:
    def __init__(self, folder: str, root: str, scope: Scope) -> None:
        self.folder = folder
        self._root, self._scope = root, scope
        self._format = f"{__version__} {FORMAT} {scope.document_bytes} {scope.front_matter_bytes}"
        self._guard = threading.Lock()
        self._opened: tuple[int, Catalog, Engine] | None = None
        self._view: View | None = None

    def peek(self) -> View | None:
        """The latest commit, without waiting for a writer; None if there is no usable index."""
        with self._guard:
            try:
                return self._load()
            except BaseException as error:
                if not is_damage(error) and not isinstance(error, OSError):
                    raise
                self._opened = self._view = None
                return None

    def view(self) -> View:
        known, view = self._view, self.peek()
        if view is not None and (view is known or view.searcher.has_mark(view.mark)):
            return view
        with self._locked():
            return self._sound_view()

    def update(self, wanted: Mapping[str, Wanted | None], progress: Progress) -> View:
        """Make the index hold these files as they are now, and not those that map to None."""
        with self._locked():
            entries = self._sound_view().entries  # Another process may have done the work while we waited.
            gone = [path for path, want in wanted.items() if want is None and path in entries]
            changed = [
                (want, known.digest if (known := entries.get(path)) and known[2:4] == want[2:] else "")
                for path, want in wanted.items()
                if want is not None and not holds(entries, want)
            ]
            if gone or changed:
                from context_mcp.tree.index.update import Update  # A hook seldom needs it.

                assert self._opened is not None
                writing = Catalog(self._path("catalog.sqlite3"))
                Update(writing, self._opened[2], self._root, self._scope).run(changed, gone, progress)
            return self._sound_view()

    def rebuild(self, *, elsewhere: bool = False) -> None:
        """Start again from nothing; `elsewhere` if the cache folder itself may be the trouble."""
        if elsewhere:
            self._move_to_scratch()
        with self._locked():
            self._create()

    def _sound_view(self) -> View:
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

    def _load(self) -> View:
        inode = os.stat(self._path("catalog.sqlite3")).st_ino
        if self._opened is None or self._opened[0] != inode:
            self._opened, self._view = (
                (inode, Catalog(self._path("catalog.sqlite3")), Engine(self._path("search"))),
                None,
            )
        _, catalog, engine = self._opened
        meta, known = catalog.meta(), self._view
        if meta["format"] != self._format:
            raise ValueError("the index is of another version")
        if known is None or known.generation != meta["generation"]:
            entries = dict(known.entries) if known else {}
            entries.update((entry.path, entry) for entry in catalog.entries(known.generation if known else -1))
            if len(entries) != catalog.file_count():
                entries = {path: entries[path] for path in catalog.paths() & entries.keys()}
            known = self._view = View(meta["generation"], entries, catalog, engine.searcher(), meta["mark"])
        return known

    def _create(self) -> None:
        import shutil

        with self._guard:
            self._opened = self._view = None
            shutil.rmtree(self.folder, ignore_errors=True)
            os.makedirs(self.folder, mode=0o700)
            Engine(self._path("search"), create=True)
            Catalog(self._path("catalog.sqlite3")).create(format=self._format, generation=0, mark="")

    @contextmanager
    def _locked(self) -> Iterator[None]:
        from filelock import FileLock

        os.makedirs(os.path.dirname(self.folder), mode=0o700, exist_ok=True)
        with FileLock(f"{self.folder}.lock"):
            yield

    def _move_to_scratch(self) -> None:
        import shutil
        import tempfile

        scratch = tempfile.mkdtemp(prefix="context-mcp-")
        atexit.register(shutil.rmtree, scratch, ignore_errors=True)
        logger(__name__).warning(
            "The index cannot be kept in %s, so it will be built again at each start.", self.folder
        )
        self.folder = os.path.join(scratch, "index")

    def _path(self, name: str) -> str:
        return os.path.join(self.folder, name)


def holds(entries: Mapping[str, Entry], wanted: Wanted) -> bool:
    """Whether the index is certain to have this file as it is."""
    entry = entries.get(wanted.path)
    return entry is not None and entry[:4] == wanted and wanted.stamp != UNSETTLED
