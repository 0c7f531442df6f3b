"""Bring the catalog and the search engine in line with some changed files. The caller holds the index's lock."""

import time
from collections.abc import Iterable, Sequence

from context_mcp.tree.conventions import copy_rank
from context_mcp.tree.index.catalog import Catalog
from context_mcp.tree.index.records import FileToIndex, IndexedFile, Progress, Record, prepare
from context_mcp.tree.index.search import Engine, SearchWriter, new_mark
from context_mcp.tree.index.workers import prepare_all
from context_mcp.tree.listing import Scope

# The time between commits doubles. Early ones keep the work of a process that is ended soon, and the longest is
# short enough that a long indexing shows its work before a waiting call gives up.
_FIRST_COMMIT_SECONDS = 1.5
_LONGEST_COMMIT_SECONDS = 12.0


class Update:
    """One run of changes to the index. It commits as it goes, and keeps one indexed file for each set of copies."""

    def __init__(self, catalog: Catalog, engine: Engine, root: str, scope: Scope) -> None:
        self._catalog, self._engine, self._root, self._scope = catalog, engine, root, scope
        meta = catalog.meta()
        self._generation: int = meta["generation"] + 1
        self._mark: str = meta["mark"]
        self._writer: SearchWriter | None = None
        self._vacated: set[str] = set()  # Digests that lost the file which held their sections.

    def run(self, changed: Sequence[tuple[FileToIndex, str]], gone: Iterable[str], progress: Progress) -> None:
        """Remove the `gone` files, and index the `changed` ones, each given with its digest in the index."""
        try:
            self._catalog.begin()
            for path in gone:
                self._remove(self._catalog.entry(path))
            committed = time.monotonic()
            interval = _FIRST_COMMIT_SECONDS
            ordered = sorted(changed, key=lambda pair: copy_rank(pair[0].path))
            for done, record in enumerate(prepare_all(self._root, self._scope, ordered), 1):
                _, known_digest = ordered[done - 1]
                self._put(record, known_digest)
                progress(done, len(ordered))
                if time.monotonic() - committed > interval:
                    self._commit()
                    self._catalog.begin()
                    committed = time.monotonic()
                    interval = min(2 * interval, _LONGEST_COMMIT_SECONDS)
            self._commit()
        finally:
            self._catalog.close()
            if self._writer is not None:
                self._writer.close()

    def _put(self, record: Record, known_digest: str = "") -> None:
        """Add or replace one file. Of identical public documents, only the first by `copy_rank` keeps its sections."""
        entry = record.entry
        if known_digest and entry.digest == known_digest and not entry.problem:
            self._catalog.update_fingerprint(entry, self._generation)
            return
        self._remove(self._catalog.entry(entry.path))
        indexed = not entry.skipped
        if indexed and not entry.listed and not entry.private:
            original = self._catalog.indexed_copy(entry.digest)
            indexed = original is None or copy_rank(entry.path) < copy_rank(original.path)
            if original is not None and indexed:
                self._catalog.make_copy(original.id, self._generation)
                self._search().remove(original.id)
        file_id = self._catalog.add(record, self._generation, indexed=indexed)
        if indexed:
            self._search().add(file_id, record)

    def _remove(self, entry: IndexedFile | None) -> None:
        if entry is not None:
            self._catalog.remove(entry.id)
            if entry.indexed:
                self._search().remove(entry.id)
                self._vacated.add(entry.digest)

    def _commit(self) -> None:
        """Index a copy in place of each original that was removed, then commit the search engine and the catalog."""
        while self._vacated:
            digest = self._vacated.pop()
            successor = min(self._catalog.copies(digest), key=lambda copy: copy_rank(copy.path), default=None)
            if successor is not None and not successor.indexed:
                self._put(prepare(self._root, self._scope, successor.as_indexed))
                self._vacated.add(digest)  # The successor may have changed as well.
        if self._writer is not None:
            old_mark, self._mark = self._mark, new_mark()
            self._writer.commit(old_mark, self._mark)
        self._catalog.commit(generation=self._generation, mark=self._mark)
        self._generation += 1

    def _search(self) -> SearchWriter:
        """Return the search engine's writer, which is opened on first use."""
        if self._writer is None:
            self._writer = self._engine.writer()
        return self._writer
