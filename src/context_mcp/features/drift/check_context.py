"""The view of the tree that all checks share, so that no file is read or parsed twice."""

from collections import defaultdict
from collections.abc import Callable
from functools import cached_property

from context_mcp.base.errors import ContextError
from context_mcp.base.files import digest
from context_mcp.features.drift.memo import Memo
from context_mcp.tokens.counter import TokenCounter
from context_mcp.tree import conventions
from context_mcp.tree.fixtures import Fixtures
from context_mcp.tree.formats import syntax_of
from context_mcp.tree.parsing.document import Document, parse
from context_mcp.tree.parsing.references import Reference, references
from context_mcp.tree.reading import read_text
from context_mcp.tree.resolver import Target
from context_mcp.tree.sites.site import Site
from context_mcp.tree.snapshot import Tree

NOT_UTF8 = "not UTF-8"  # How the index begins the `problem` of a file in another encoding.
_MARKS_OF_UNINDEXED = (
    "](#",
    "](<#",
    "]: #",
    "![",
    "src=",
    '="#',
    "[[#",
    "image:",
    "figure::",
    "{image}",
    "{figure}",
    "<<",
    "xref:",
)

# A reference and where it leads. The target is None if it leads nowhere in the repository.
ResolvedReference = tuple[Reference, Target | None]


class CheckContext:
    """One snapshot of the tree, with its documents' text, structure and references cached on first use.

    `review` makes one for each run, and hands it to every check and then to the fixer.

    Args:
        tree: The snapshot to check.
        count: The token counter.
        hurry: For a caller that wants only counts, within a time limit. It is called often, and raises to stop the
            checks. With it, findings suggest no similar names, and git is not searched for stale ones.
        memo: What an earlier run worked out. Without it, everything is worked out anew.
    """

    def __init__(
        self, tree: Tree, count: TokenCounter, hurry: Callable[[], None] | None = None, memo: Memo | None = None
    ) -> None:
        self.memo = memo or Memo(tree.root, None)
        self.is_hurried = hurry is not None
        self.suggests = hurry is None  # Whether findings should offer similar names, which are slow to find.
        self.check_time = hurry or (lambda: None)
        self.tree = tree
        self.count = count
        self.source_folders: list[str] = []  # Those of sources inside the root, whose files are not checked.
        self.source_files: set[str] = set()  # The absolute paths in sources that references were followed to.
        self.is_complete = True  # False if references lead into a source that could not be read.
        self.recently_read: set[str] = set()  # The files whose text was asked for since a caller emptied this.
        self._digests: dict[str, str] = {}
        self._texts: dict[str, str] = {}
        self._documents: dict[str, Document] = {}
        self._links: dict[str, list[ResolvedReference]] = {}

    @cached_property
    def paths(self) -> list[str]:
        """The sorted documents to check. Copies are included; data files, private files and fixtures are not."""
        return sorted(
            path
            for path, entry in self.tree.files.items()
            if not (entry.listed or entry.private or self.fixtures.holds(path))
            and not any(conventions.is_within(path, folder) for folder in self.source_folders)
        )

    @cached_property
    def fixtures(self) -> Fixtures:
        """Tells the inputs of tests, which are not checked, from documentation."""
        return Fixtures(self.tree.listing)

    @cached_property
    def sites(self) -> list[Site]:
        """The repository's docs sites, without those that are inputs of tests."""
        return [site for site in self.tree.resolver.sites.all if not self.fixtures.holds(site.settings.path)]

    @cached_property
    def subfolders(self) -> dict[str, list[str]]:
        """The folders directly inside each folder of the tree."""
        found = defaultdict(list)
        for folder in filter(None, self.tree.by_folder):
            found[conventions.folder_of(folder)].append(folder)
        return found

    @property
    def paths_read(self) -> set[str]:
        """The files that have been read so far."""
        return set(self._texts)

    def text(self, path: str) -> str:
        """Return a file's text, or "" if it cannot be read."""
        self.check_time()
        self.recently_read.add(path)
        if path not in self._texts:
            try:
                self._texts[path] = read_text(self.tree.root, path, self.tree.listing.scope.document_bytes)
            except ContextError:  # It may have been deleted since the tree was listed.
                self._texts[path] = ""
        return self._texts[path]

    def digest(self, path: str) -> str:
        """Return a premise for the memo, for what depends only on a file's text."""
        if path not in self._digests:
            self._digests[path] = f"{digest(self.text(path))} {self.tree.listing.scope.front_matter_bytes}"
        return self._digests[path]

    def document(self, path: str) -> Document:
        """Return a file parsed into its front matter, outline and sections."""
        self.recently_read.add(path)
        if path not in self._documents:
            self._documents[path] = parse(path, self.text(path), self.tree.listing.scope.front_matter_bytes)
        return self._documents[path]

    def links(self, path: str) -> list[ResolvedReference]:
        """Return each reference in a document, with where it leads."""
        self.check_time()
        self.recently_read.add(path)
        if path not in self._links:
            links = []
            for reference in self._references(path):
                self.check_time()
                links.append((reference, self.tree.resolve(path, reference)))
            self._links[path] = links
        return self._links[path]

    def _references(self, path: str) -> list[Reference]:
        """Take a document's references from the index, or parse it if it may have some that the index omits."""
        name = f"references {path}"
        if (rows := self.memo.get(name, self.digest(path))) is not None:
            return list(map(Reference._make, rows))
        # The index leaves out images, anchors within a page, and the code paths in rules.
        is_rule = conventions.is_rule(path)
        text = self.text(path)
        if is_rule or syntax_of(path) == "org" or any(mark in text for mark in _MARKS_OF_UNINDEXED):
            found = references(self.document(path), thorough=is_rule or conventions.is_guide(path))
            self.memo.put(name, self.digest(path), list(map(tuple, found)))
            return found
        return [reference for reference in self.tree.references(path) if reference.form != "trigger"]
