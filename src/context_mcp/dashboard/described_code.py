"""Which code a document describes, and which sections describe a file of code.

`find_links` starts from the code. To go the other way, this gathers the files that might be linked to a document, and
asks `find_links` about each. So a page shows the links that `route` and the hooks use.
"""

import os
import sqlite3
import threading
import time
from collections import Counter, defaultdict
from contextlib import suppress
from typing import NamedTuple

from context_mcp.base.errors import ContextError
from context_mcp.base.files import fingerprint, unchanged
from context_mcp.base.redaction import is_secret_file
from context_mcp.core.workspace import Workspace
from context_mcp.routing.code_links import LARGEST_SOURCE_BYTES, CodeLink, SourceFile, find_links
from context_mcp.tree import code_names
from context_mcp.tree.conventions import is_source_code, is_test, name_of
from context_mcp.tree.parsing.document import Document, section_id
from context_mcp.tree.reading import read_text
from context_mcp.tree.snapshot import Tree

_MOST_FILES = 30
_MOST_SECTIONS = 30
_MOST_NAMESAKES = 5  # Of one path as a document writes it.
_SECTIONS_SEARCHED = 500
_LEAST_STRENGTH = 0.25  # Below it lie only changes in the same folder, and names that many sections use.
_SCAN_SECONDS = 1.0  # For one page. The next goes on from there.


class Described(NamedTuple):
    """One section's link to one file of code."""

    code: str
    section: str
    reasons: list[str]
    strength: float


class _Scanned(NamedTuple):
    fingerprint: str
    defined: frozenset[str]  # See `code_names.key_of`.
    cited: frozenset[str]  # The file names of documents, and the numbers of decisions.


class DescribedCode:
    """The links between a workspace's code and its documents. What a file defines is kept until the file changes."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._lock = threading.Lock()
        self._scanned: dict[str, _Scanned] = {}
        self._has_unscanned = False

    def state(self) -> object:
        """Return a value that changes as more of the code, or of git's history, has been read."""
        return len(self._scanned), self._workspace.history(self._workspace.locations.root).state()

    def is_partial(self, tree: Tree) -> bool:
        """Return whether links may be missing, because code or history has still to be read."""
        with self._workspace.history(tree.root).read() as (_, is_behind):
            return is_behind or self._has_unscanned

    def sections_about(self, tree: Tree, code: str) -> list[Described]:
        """Return the sections that describe the file at `code`, the most strongly linked first."""
        return self._links(tree, [code])[:_MOST_SECTIONS]

    def code_in(self, tree: Tree, document: Document) -> dict[str, list[Described]]:
        """Return the links of a document's sections, by file of code, the most strongly linked first."""
        path = (tree.original(document.path) or tree.files[document.path]).path
        names: set[str] = set()
        for section in document.sections[:_SECTIONS_SEARCHED]:
            names.update(code_names.names_in_section(document.source(section)))
        likely: Counter[str] = Counter()
        for name in names:
            if name.startswith("/"):
                likely.update(dict.fromkeys(tree.resolver.ending_with(name)[:_MOST_NAMESAKES], 10))
        with suppress(sqlite3.Error), self._workspace.history(tree.root).read() as (history, _):
            likely.update(history.files_changed_with(path, _MOST_FILES) if history else {})
        number = "".join(filter(str.isdecimal, name_of(path)[:8])).lstrip("0")
        for code, found in self._scan(tree).items():
            is_citing = name_of(path) in found.cited or number in found.cited
            likely[code] += len(names & found.defined) + 10 * is_citing
        files = [code for code, weight in likely.items() if weight and _is_code(tree, code)]
        files.sort(key=lambda code: (is_test(code), -likely[code], code))
        by_file = defaultdict(list)
        for link in self._links(tree, files[:_MOST_FILES], path):
            by_file[link.code].append(link)
        return dict(sorted(by_file.items(), key=lambda pair: -sum(link.strength for link in pair[1])))

    def _links(self, tree: Tree, files: list[str], only: str = "") -> list[Described]:
        """Return the links of each of `files` with public documents, or with the document `only`."""
        folder = self._workspace.live().index.folder
        found = []
        with self._workspace.history(tree.root).read() as (history, _):
            for code in files:
                links = find_links(tree.root, folder, history, [SourceFile(code, _text_of(tree, code))])
                for (path, anchor), link in links.items():
                    if only in ("", path) and _is_shown(tree, path, anchor, link):
                        found.append(Described(code, section_id(path, anchor), link.reasons(), link.strength))
        return sorted(found, key=lambda one: (-one.strength, one.code, one.section))

    def _scan(self, tree: Tree) -> dict[str, _Scanned]:
        """Read the code that is new or has changed, for a while. Return all that is known."""
        with self._lock:
            deadline = time.monotonic() + _SCAN_SECONDS
            scanned = {}
            has_unscanned = False
            for code in filter(is_source_code, tree.listing.files):
                known = self._scanned.get(code)
                if known and unchanged(os.path.join(tree.root, code), known.fingerprint):
                    scanned[code] = known
                elif time.monotonic() < deadline:
                    scanned[code] = _scan_file(tree, code)
                else:
                    has_unscanned = True
            self._scanned = scanned
            self._has_unscanned = has_unscanned
            return scanned


def _scan_file(tree: Tree, code: str) -> _Scanned:
    known = fingerprint(os.path.join(tree.root, code))
    text = _text_of(tree, code)
    documents, decisions = code_names.citations(text)
    cited = frozenset((*(name_of(path) for path, _ in documents), *map(str, decisions)))
    return _Scanned(known, frozenset(code_names.names_defined(text)), cited)


def _is_code(tree: Tree, path: str) -> bool:
    return path in tree.listing.files and path not in tree.listing.documents and not is_secret_file(path)


def _is_shown(tree: Tree, path: str, anchor: str, link: CodeLink) -> bool:
    """Return whether a link is strong enough, and leads to a public section. History also names those that are gone."""
    if link.strength < _LEAST_STRENGTH or path not in tree.files or tree.files[path].private:
        return False
    return bool(tree.section_ids([(path, anchor)]))


def _text_of(tree: Tree, code: str) -> str:
    """Return the text of a file of code, or "" if it may not or cannot be read."""
    with suppress(ContextError):
        if _is_code(tree, code):
            return read_text(tree.root, code, LARGEST_SOURCE_BYTES)
    return ""
