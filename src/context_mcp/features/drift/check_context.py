"""One look at the tree, shared by every check so that no file is read or parsed twice."""

from collections import defaultdict
from collections.abc import Callable
from functools import cached_property

from context_mcp.base.errors import ContextError
from context_mcp.tokens.counter import TokenCounter
from context_mcp.tree import conventions
from context_mcp.tree.parsing.document import Document, parse
from context_mcp.tree.parsing.references import Reference, references
from context_mcp.tree.reading import read_text
from context_mcp.tree.resolver import Target
from context_mcp.tree.snapshot import Tree

NOT_UTF8 = "not UTF-8"  # How the index begins the `problem` of a file in another encoding.

Link = tuple[Reference, Target | None]


class CheckContext:
    """`hurry` is for a caller that wants only counts, and soon. It is called often, and raises to end the checks."""

    def __init__(self, tree: Tree, count: TokenCounter, hurry: Callable[[], None] | None = None) -> None:
        self.suggests = hurry is None  # Whether findings should offer similar names, which are slow to find.
        self.check_time = hurry or (lambda: None)
        self.tree = tree
        self.count = count
        self._texts: dict[str, str] = {}
        self._documents: dict[str, Document] = {}
        self._links: dict[str, list[Link]] = {}

    @cached_property
    def paths(self) -> list[str]:
        """The documents that are checked, copies included: not private files, fixtures or templates."""
        files = self.tree.files
        return sorted(
            path for path, one in files.items() if not (one.listed or one.private or conventions.is_fixture(path))
        )

    @cached_property
    def subfolders(self) -> dict[str, list[str]]:
        found = defaultdict(list)
        for folder in filter(None, self.tree.by_folder):
            found[conventions.folder_of(folder)].append(folder)
        return found

    @property
    def read(self) -> set[str]:
        """The files that have been read so far."""
        return set(self._texts)

    def text(self, path: str) -> str:
        self.check_time()
        if path not in self._texts:
            try:
                self._texts[path] = read_text(self.tree.root, path, self.tree.listing.scope.document_bytes)
            except ContextError:  # Gone since the sweep.
                self._texts[path] = ""
        return self._texts[path]

    def document(self, path: str) -> Document:
        if path not in self._documents:
            self._documents[path] = parse(path, self.text(path), self.tree.listing.scope.front_matter_bytes)
        return self._documents[path]

    def links(self, path: str) -> list[Link]:
        """Each reference in a document, with where it leads; None where that is nowhere in the repository."""
        self.check_time()
        if path not in self._links:
            links = []
            for reference in self._references(path):
                self.check_time()
                links.append((reference, self.tree.resolve(path, reference)))
            self._links[path] = links
        return self._links[path]

    def _references(self, path: str) -> list[Reference]:
        # The index keeps what routing needs. It leaves out images, anchors within a page, and rules' code paths.
        is_rule, text = conventions.is_rule(path), self.text(path)
        if is_rule or any(mark in text for mark in ("](#", "![", "<img", 'href="#', "[[#", "image::", "figure::")):
            return references(self.document(path), thorough=is_rule or conventions.is_guide(path))
        return [one for one in self.tree.references(path) if one.form != "trigger"]
