"""`Tree`: the root's documents and data files at one moment. Routing and the features are functions over it."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import cached_property

from context_mcp.tree import conventions, globs
from context_mcp.tree.editions.pages import Editions, Wanted
from context_mcp.tree.experts import Experts, find_experts
from context_mcp.tree.fixtures import Fixtures
from context_mcp.tree.index.cache import IndexView
from context_mcp.tree.index.catalog import first_id
from context_mcp.tree.index.records import IndexedFile
from context_mcp.tree.listing import Listing
from context_mcp.tree.parsing.document import Document
from context_mcp.tree.parsing.references import Reference
from context_mcp.tree.reading import read_document
from context_mcp.tree.resolver import Resolver, Target, written
from context_mcp.tree.sites import front_matter_keys

_SECTIONS_COMPARED = 8  # Of two files, to tell whether they are versions of one page.
_MOST_NARROWED = 8


class Tree:
    """The files that can be served, with their references and experts.

    It joins a `Listing` (what a walk found) with an `IndexView` (what the files say), and works out the rest on first
    use. It never changes: `LiveTree` makes a new one when the disk does. Paths are relative to the root. `indexing` is
    true while the index holds only a part of the files.
    """

    def __init__(self, listing: Listing, view: IndexView, *, indexing: bool = False) -> None:
        self.listing = listing
        self.view = view
        self.root = listing.root
        self.indexing = indexing
        self.resolver = Resolver(listing, self._find_label, self._declared_addresses)
        self._targets: dict[str, list[tuple[Reference, Target]]] = {}
        self._narrowed: dict[Wanted, Tree] = {}

    @cached_property
    def files(self) -> dict[str, IndexedFile]:
        """The documents and data files that can be served, copies included."""
        files = {path: entry for path, entry in self.view.entries.items() if self._may_serve(entry)}
        # The index cannot hold this reason, since it depends on the files around a document.
        for path in filter(Fixtures(self.listing).is_in_test_case, files):
            if not files[path].listed:
                files[path] = files[path]._replace(demotion_reason="fixture")
        return files

    def _may_serve(self, entry: IndexedFile) -> bool:
        """Check an entry against the listing: an index that is behind may hold as public a file that is now ignored."""
        if entry.skipped:
            return False
        if entry.listed:
            return entry.private or entry.path in self.listing.files
        return entry.path in self.listing.documents and (entry.private or entry.path not in self.listing.private)

    @cached_property
    def by_id(self) -> dict[int, IndexedFile]:
        """The files that hold sections, by their id in the index. Copies are left out."""
        return {entry.id: entry for entry in self.files.values() if entry.indexed}

    @cached_property
    def copies(self) -> dict[str, IndexedFile]:
        """Each copy's path, with the identical file that is indexed in its place."""
        copies = [entry for entry in self.files.values() if not entry.indexed]
        if not copies:
            return {}
        originals = {entry.digest: entry for entry in self.by_id.values() if not entry.listed and not entry.private}
        return {entry.path: originals[entry.digest] for entry in copies if entry.digest in originals}

    @cached_property
    def distinct_documents(self) -> list[str]:
        """The sorted paths that every count of documents counts: no data files, and one of each set of copies."""
        return sorted(path for path, entry in self.files.items() if not entry.is_data and path not in self.copies)

    def original(self, path: str) -> IndexedFile | None:
        """Return the file that holds the sections of `path`: itself, unless it is a copy. None if it is not served."""
        return self.copies.get(path) or self.files.get(path)

    @cached_property
    def editions(self) -> Editions:
        """The versions and translations of the tree's pages."""
        return Editions(self.listing, self.resolver.sites.files, self.files, self._opening_terms)

    def _opening_terms(self, path: str) -> set[str]:
        first = first_id((self.original(path) or self.files[path]).id)
        return set(self.view.catalog.terms_between(first, first + _SECTIONS_COMPARED).split())

    @property
    def current(self) -> "Tree":
        """The tree in which only the current version of each page, in the default language, holds sections."""
        return self.narrowed(Wanted())

    def narrowed(self, wanted: Wanted, besides: Collection[str] = ()) -> "Tree":
        """Return the tree in which one edition of each page holds sections, and also the editions at `besides`."""
        if not self.editions:
            return self
        tree = None if besides else self._narrowed.get(wanted)
        if tree is None:
            replaced = self.editions.replaced_by_default if wanted == Wanted() else self.editions.replaced(wanted)
            tree = _NarrowedTree(self, {path: served for path, served in replaced.items() if path not in besides})
            if not besides:
                if len(self._narrowed) >= _MOST_NARROWED:
                    self._narrowed = {}
                self._narrowed[wanted] = tree
        return tree

    @cached_property
    def stand_ins(self) -> dict[str, str]:
        """Map each old version and translation to "", or to an identical current file whose sections it holds."""
        if not self.editions:
            return {}
        stand_ins = dict.fromkeys(filter(self.editions.is_secondary, self.editions.by_path), "")
        for file_id, entry in self.current.by_id.items():
            holder = self.by_id[file_id].path
            if holder in stand_ins and entry.path not in stand_ins:
                stand_ins[holder] = entry.path
        return stand_ins

    @cached_property
    def by_folder(self) -> dict[str, list[str]]:
        """The files directly in each folder. Every folder with a file somewhere beneath it is a key."""
        folders: dict[str, list[str]] = defaultdict(list, {"": []})
        for path in self.files:
            folders[conventions.folder_of(path)].append(path)
        for folder in list(folders):
            for above in conventions.folders_above(folder):
                folders.setdefault(above, [])
        return dict(folders)

    def files_beneath(self, folder: str) -> list[str]:
        """Return the sorted paths of the files at any depth in `folder`, which must not be the root."""
        paths = self._sorted_paths
        return paths[bisect_left(paths, f"{folder}/") : bisect_left(paths, f"{folder}0")]  # "0" sorts next after "/".

    @cached_property
    def _sorted_paths(self) -> list[str]:
        return sorted(self.files)

    @cached_property
    def experts(self) -> Experts:
        """The experts and the declared routes, without those of old versions and translations."""
        experts = find_experts(self)
        if not self.editions:
            return experts
        kept = [expert for expert in experts if not self.holds_only_secondary(expert.scope)]
        routes = [route for route in experts.routes if not self.editions.is_secondary(route.source)]
        return Experts(kept, routes, experts.too_deep, declared=experts.declared)

    def holds_only_secondary(self, scope: str) -> bool:
        """Return whether a document, or all of a folder's public documents, are old versions or translations."""
        entries = (self.files[path] for path in ([scope] if scope in self.files else self.files_beneath(scope)))
        documents = [entry.path for entry in entries if not entry.private and not entry.listed]
        return bool(documents) and all(map(self.editions.is_secondary, documents))

    def section_ids(self, names: Iterable[tuple[str, str]]) -> list[int]:
        """Return the ids of all the parts of these sections, each given as a path and an anchor, where they exist."""
        ids = []
        for path, anchor in names:
            entry = self.original(path)
            if entry:
                ids += self.view.catalog.part_ids(entry.id, anchor)
        return ids

    @cached_property
    def private_ids(self) -> list[int]:
        """The ids of the private files."""
        return [entry.id for entry in self.by_id.values() if entry.private]

    @cached_property
    def section_count(self) -> int:
        """The number of indexed sections."""
        return sum(entry.sections for entry in self.by_id.values())

    @cached_property
    def term_count(self) -> int:
        """The number of search terms in all sections' bodies."""
        return sum(entry.length for entry in self.by_id.values())

    @property
    def average_length(self) -> float:
        """The mean number of search terms in a section, and at least 1."""
        return max(1.0, self.term_count / max(1, self.section_count))

    @cached_property
    def languages(self) -> list[str]:
        """The stemmers in use, commonest first."""
        counts = Counter(entry.language for entry in self.by_id.values())
        return sorted(counts, key=lambda language: (-counts[language], language))

    @property
    def skipped(self) -> dict[str, str]:
        """Everything that looks as if it should be served and is not, with the reason."""
        unread = {
            path: entry.skipped for path, entry in self.view.entries.items() if entry.skipped and entry.fingerprint
        }
        return dict(sorted({**self.listing.skipped, **unread}.items()))

    def document(self, path: str) -> Document:
        """Read and parse the file as it is on disk now, which may be newer than this tree."""
        return read_document(self.root, path, self.listing.scope)

    def references(self, path: str) -> list[Reference]:
        """Return the references that the index holds for a file, resolved or not."""
        entry = self.original(path)
        return self.view.catalog.references(entry.id) if entry else []

    def targets(self, path: str) -> list[tuple[Reference, Target]]:
        """Return each of a document's references that leads to another file or folder, with its target."""
        if path not in self._targets:
            pairs = ((reference, self.resolve(path, reference)) for reference in self.references(path))
            self._targets[path] = [(reference, target) for reference, target in pairs if target and target.path != path]
        return self._targets[path]

    def resolve(self, source: str, reference: Reference) -> Target | None:
        """Return where a reference in the file `source` leads, or None.

        Unlike `Resolver.resolve`, this also finds private files, which the walk passes over because git ignores them.
        """
        target = self.resolver.resolve(source, reference)
        if target is not None or not self.listing.ignored:
            return target
        spelled = written(reference)
        if spelled is None:
            return None
        written_path, anchor = spelled
        paths = self.resolver.candidates(source, reference, written_path)
        return next((Target(path, anchor) for path in paths if path in self.files), None)

    def matched_by_globs(self, path: str) -> list[str]:
        """Return the files that a document names by a pattern, such as `docs/shared/*`."""
        patterns: list[str] = []
        for reference in self.references(path):
            if "*" in reference.target and "/" in reference.target.lstrip("*/"):
                patterns += (f"/{glob}" for glob in self.resolver.candidates(path, reference, reference.target))
        if not patterns:
            return []
        return list(filter(globs.matcher(patterns[:50]), self.files))

    def guides(self, folder: str) -> list[str]:
        """Return the real paths of a folder's public guides, in order of precedence."""
        named = [*self.by_folder.get(folder, ()), *self._links_by_folder.get(folder, ())]
        ordered = sorted(filter(conventions.is_guide, named), key=conventions.guide_rank)
        real = (self.listing.real(path) for path in ordered)
        return list(
            dict.fromkeys(path for path in real if not self.files[path].private and not self.files[path].listed)
        )

    def all_guides(self) -> Iterator[tuple[str, list[Reference]]]:
        """Yield the path of each guide in the tree, with its references."""
        return ((path, self.references(path)) for path in filter(conventions.is_guide, self.listing.documents))

    @cached_property
    def _links_by_folder(self) -> dict[str, list[str]]:
        folders = defaultdict(list)
        for link, real in self.listing.links.items():
            if real in self.files:
                folders[conventions.folder_of(link)].append(link)
        return folders

    def _find_label(self, label: str) -> tuple[str, str] | None:
        """Return the path and anchor that a reStructuredText label names."""
        found = self.view.catalog.labelled(label)
        return min(((self.by_id[id_].path, anchor) for id_, anchor in found if id_ in self.by_id), default=None)

    def _declared_addresses(self) -> dict[str, list[str]]:
        """Return the addresses that each document's front matter declares, as the index keeps them among labels."""
        labels = defaultdict(list)
        for file_id, label in self.view.catalog.labels_starting(front_matter_keys.PREFIX):
            labels[file_id].append(label)
        holders = {path: self.original(path) for path in self.files} if labels else {}
        return {path: labels[holder.id] for path, holder in holders.items() if holder and holder.id in labels}


class _NarrowedTree(Tree):
    """A tree in which some editions hold no sections: no search finds them, and no statistic counts them.

    `replaced` maps each of those to the edition that is served in its place, which is then its `original`. A file whose
    sections are held by an identical edition that is not served takes over that one's id.
    """

    def __init__(self, whole: Tree, replaced: Mapping[str, str]) -> None:
        self._whole = whole
        self._replaced = replaced
        self.by_id = {file_id: entry for file_id, entry in whole.by_id.items() if entry.path not in replaced}
        is_secondary = whole.editions.is_secondary
        for path in sorted(whole.copies.keys() - replaced.keys(), key=conventions.copy_rank):
            file_id = whole.copies[path].id
            if file_id not in self.by_id or is_secondary(self.by_id[file_id].path) > is_secondary(path):
                self.by_id[file_id] = whole.files[path]._replace(id=file_id, indexed=True)
        # A filter costs as much as it has files, in every search.
        hidden = list(whole.by_id.keys() - self.by_id.keys())
        searcher = whole.view.searcher
        searcher = searcher.without(hidden) if len(hidden) < len(self.by_id) else searcher.only(list(self.by_id))
        super().__init__(whole.listing, whole.view._replace(searcher=searcher), indexing=whole.indexing)
        self.resolver = whole.resolver
        self.files = whole.files
        self.copies = whole.copies
        self.by_folder = whole.by_folder
        self.editions = whole.editions
        self.experts = whole.experts

    def narrowed(self, wanted: Wanted, besides: Collection[str] = ()) -> Tree:
        return self._whole.narrowed(wanted, besides)

    def original(self, path: str) -> IndexedFile | None:
        holder = self._whole.original(self._replaced.get(path, path))
        return self.by_id.get(holder.id, holder) if holder else None

    def references(self, path: str) -> list[Reference]:
        return self._whole.references(path)

    def targets(self, path: str) -> list[tuple[Reference, Target]]:
        return self._whole.targets(path)
