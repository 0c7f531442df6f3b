"""Start a new index from that of another checkout, such as the one that a worktree or a clone was made from.

A file's record depends only on its path and its text. So a public document that has both in common with a file of the
lender needs no parsing, and its rows are copied. Every file is read here to tell that: nothing rests on git or on
times. The lender is only read, without its lock, so it may be in use.
"""

import logging
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress

from context_mcp.base.errors import ContextError
from context_mcp.base.files import decode, digest
from context_mcp.tree.index.catalog import LENDER, Catalog
from context_mcp.tree.index.errors import IndexCorruptError, reports_damage
from context_mcp.tree.index.mentions import CATALOG_FILE
from context_mcp.tree.index.records import FileToIndex, IndexedFile
from context_mcp.tree.index.search import SEARCH_FOLDER, Engine, copy_commit, new_mark
from context_mcp.tree.listing import Scope
from context_mcp.tree.reading import encoding_problem, read_bytes

log = logging.getLogger(__name__)

_SAMPLE_FILES = 24  # A lender must have half of them.
_MOST_CANDIDATES = 100
_MOST_LENDERS_TRIED = 3
_STAGING_FOLDER = "borrowed"


def borrow(folder: str, root: str, scope: Scope, wanted: Sequence[FileToIndex]) -> None:
    """Fill the empty index in `folder` with those of the `wanted` files that an index beside it already holds.

    The caller holds the lock of `folder`. If no lender is similar and sound, the index stays empty.
    """
    public = sorted(file for file in wanted if not file.private and not file.listed)
    candidates = _other_catalogs(folder)
    if not public or not candidates:
        return
    with closing(Catalog(os.path.join(folder, CATALOG_FILE))) as catalog:
        index_format = catalog.meta()["format"]
    sample = _as_they_are(root, scope, public[:: max(1, len(public) // _SAMPLE_FILES)])
    lenders = _most_similar(candidates, index_format, sample)
    here = _as_they_are(root, scope, public) if lenders else {}
    for lender in lenders:
        try:
            _borrow_from(lender, folder, index_format, here)
            return
        except IndexCorruptError as error:
            log.info("Nothing was taken from the index in %s: %s", lender, error)
        finally:
            shutil.rmtree(os.path.join(folder, _STAGING_FOLDER), ignore_errors=True)


@reports_damage
def _other_catalogs(folder: str) -> list[str]:
    """Return the catalogs of the indexes beside `folder`, the most recently written first."""
    parent, own_name = os.path.split(folder)
    written = {}
    for name in set(os.listdir(parent)) - {own_name}:
        path = os.path.join(parent, name, CATALOG_FILE)
        with suppress(OSError):
            written[path] = os.stat(path).st_mtime
    return sorted(written, key=written.__getitem__, reverse=True)[:_MOST_CANDIDATES]


def _as_they_are(root: str, scope: Scope, files: Sequence[FileToIndex]) -> dict[str, IndexedFile]:
    """Read the files, and return each with its digest, by path. One that is unreadable or miscoded is left out."""
    found = {}
    for file in files:
        with suppress(ContextError):
            data = read_bytes(root, file.path, scope.document_bytes)
            if not encoding_problem(data):
                found[file.path] = IndexedFile(*file, digest=digest(decode(data)))
    return found


def _most_similar(catalogs: Sequence[str], index_format: str, sample: Mapping[str, IndexedFile]) -> list[str]:
    """Return the folders of the few indexes that hold most of the sample, best first."""
    shared = {}
    for path in catalogs:
        with suppress(IndexCorruptError), closing(Catalog(path, read_only=True)) as catalog:
            if catalog.meta().get("format") == index_format:
                count = sum(_is_same(catalog.entry(file.path), file) for file in sample.values())
                if count and count * 2 >= len(sample):
                    shared[os.path.dirname(path)] = count
    return sorted(shared, key=shared.__getitem__, reverse=True)[:_MOST_LENDERS_TRIED]


def _is_same(theirs: IndexedFile | None, ours: IndexedFile | None) -> bool:
    """Return whether the lender's record of a file is the one that parsing ours would give."""
    if theirs is None or ours is None:
        return False
    return theirs.digest == ours.digest and not (theirs.private or theirs.listed or theirs.problem)


@reports_damage
def _borrow_from(lender: str, folder: str, index_format: str, here: Mapping[str, IndexedFile]) -> None:
    """Copy from one commit of `lender`. The search engine's files are staged, so that a failure leaves no trace."""
    staging = os.path.join(folder, _STAGING_FOLDER)
    shutil.rmtree(staging, ignore_errors=True)  # A killed process may have left it.
    with closing(Catalog(os.path.join(folder, CATALOG_FILE))) as catalog:
        catalog.begin_borrowing(os.path.join(lender, CATALOG_FILE))
        meta = catalog.meta(LENDER)
        if meta.get("format") != index_format:
            raise IndexCorruptError("it is of another version")
        # The engine's files keep a deleted file's terms for a while, so they are not taken if any were private.
        engine = None if meta.get("held_private") else _copy_engine(lender, staging, meta["mark"])
        theirs = catalog.entries(after_generation=-1, schema=LENDER)
        taken = list(_in_common(theirs, here))
        catalog.copy_from_lender(taken, generation=1)
        mark = new_mark()
        with closing((engine or Engine(staging, create=True)).writer()) as writer:
            if engine is None:
                for entry in taken:
                    writer.add(entry.id, catalog.record(entry))
            else:
                for file_id in {entry.id for entry in theirs} - {entry.id for entry in taken}:
                    writer.remove(file_id)
            writer.commit(meta["mark"], mark)
        copy_commit(staging, os.path.join(folder, SEARCH_FOLDER))
        catalog.commit(generation=1, mark=mark)


def _copy_engine(lender: str, staging: str, mark: str) -> Engine | None:
    """Return a copy of the lender's search engine as of `mark`, or None if it has moved on or is damaged."""
    with suppress(IndexCorruptError):
        copy_commit(os.path.join(lender, SEARCH_FOLDER), staging)
        engine = Engine(staging)
        if engine.searcher().has_mark(mark):
            return engine
    shutil.rmtree(staging, ignore_errors=True)
    return None


def _in_common(theirs: Sequence[IndexedFile], here: Mapping[str, IndexedFile]) -> Iterator[IndexedFile]:
    """Yield the lender's entries that hold here too, with our fingerprints. A copy comes only with its original."""
    same = [entry for entry in theirs if _is_same(entry, here.get(entry.path))]
    originals = {entry.digest for entry in same if entry.indexed}
    for entry in same:
        if entry.digest in originals:
            yield entry._replace(fingerprint=here[entry.path].fingerprint)
