"""The tree at one moment. Features are plain functions over it."""

from bisect import bisect_left
from collections import Counter, defaultdict
from collections.abc import Iterator
from functools import cached_property

from context_mcp.tree import conventions, globs
from context_mcp.tree.experts import Experts, find_experts
from context_mcp.tree.index.cache import IndexView
from context_mcp.tree.index.records import IndexedFile
from context_mcp.tree.listing import Listing
from context_mcp.tree.parsing.document import Document
from context_mcp.tree.parsing.references import Reference
from context_mcp.tree.reading import read_document
from context_mcp.tree.resolver import Resolver, Target, written


class Tree:
    def __init__(self, listing: Listing, view: IndexView, *, indexing: bool = False) -> None:
        self.listing = listing
        self.view = view
        self.root = listing.root
        self.indexing = indexing
        self.resolver = Resolver(listing, self._find_label)
        self._targets: dict[str, list[tuple[Reference, Target]]] = {}

    @cached_property
    def files(self) -> dict[str, IndexedFile]:
        """The documents and data files that can be served, copies included."""
        return {path: entry for path, entry in self.view.entries.items() if self._may_serve(entry)}

    def _may_serve(self, entry: IndexedFile) -> bool:
        """The walk has the last word: an index that is behind may hold as public a file that is now ignored."""
        if entry.skipped:
            return False
        if entry.listed:
            return entry.private or entry.path in self.listing.files
        return entry.path in self.listing.documents and (entry.private or entry.path not in self.listing.private)

    @cached_property
    def by_id(self) -> dict[int, IndexedFile]:
        """The files that hold sections."""
        return {entry.id: entry for entry in self.files.values() if entry.indexed}

    @cached_property
    def copies(self) -> dict[str, IndexedFile]:
        """Each copy's path, with the identical file that is indexed in its place."""
        spare = [entry for entry in self.files.values() if not entry.indexed]
        held = {one.digest: one for one in self.by_id.values() if not one.listed and not one.private} if spare else {}
        return {entry.path: held[entry.digest] for entry in spare if entry.digest in held}

    def original(self, path: str) -> IndexedFile | None:
        return self.copies.get(path) or self.files.get(path)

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
        """The files at any depth in a folder other than the root, in order."""
        paths = self._sorted_paths
        return paths[bisect_left(paths, f"{folder}/") : bisect_left(paths, f"{folder}0")]  # "0" sorts next after "/".

    @cached_property
    def _sorted_paths(self) -> list[str]:
        return sorted(self.files)

    @cached_property
    def experts(self) -> Experts:
        return find_experts(self)

    @cached_property
    def section_count(self) -> int:
        return sum(entry.sections for entry in self.by_id.values())

    @cached_property
    def term_count(self) -> int:
        return sum(entry.length for entry in self.by_id.values())

    @cached_property
    def languages(self) -> list[str]:
        """The stemmers in use, commonest first."""
        counts = Counter(entry.language for entry in self.by_id.values())
        return sorted(counts, key=lambda language: (-counts[language], language))

    @property
    def skipped(self) -> dict[str, str]:
        """Everything that looks as if it should be served and is not, with the reason."""
        unread = {path: entry.skipped for path, entry in self.view.entries.items() if entry.skipped and entry.stamp}
        return dict(sorted({**self.listing.skipped, **unread}.items()))

    def document(self, path: str) -> Document:
        """As it is on disk now."""
        return read_document(self.root, path, self.listing.scope)

    def references(self, path: str) -> list[Reference]:
        entry = self.original(path)
        return self.view.catalog.references(entry.id) if entry else []

    def targets(self, path: str) -> list[tuple[Reference, Target]]:
        """A document's references to other files and folders, where they resolve."""
        if path not in self._targets:
            pairs = ((one, self.resolve(path, one)) for one in self.references(path))
            self._targets[path] = [(one, target) for one, target in pairs if target and target.path != path]
        return self._targets[path]

    def resolve(self, source: str, reference: Reference) -> Target | None:
        """Also to a private file, which the resolver cannot see, since the walk passes over what git ignores."""
        target = self.resolver.resolve(source, reference)
        if target is None and self.listing.ignored and (spelled := written(reference)):
            paths = self.resolver.candidates(source, reference, spelled[0])
            return next((Target(path, spelled[1]) for path in paths if path in self.files), None)
        return target

    def matched_by_globs(self, path: str) -> list[str]:
        """The files that a document names by pattern, such as `docs/shared/*`."""
        starred = (one for one in self.references(path) if "*" in one.target and "/" in one.target.lstrip("*/"))
        spellings = [f"/{glob}" for one in starred for glob in self.resolver.candidates(path, one, one.target)]
        return list(filter(globs.matcher(spellings[:50]), self.files)) if spellings else []

    def guides(self, folder: str) -> list[str]:
        """A folder's manifests and indexes, the leading one first."""
        named = [*self.by_folder.get(folder, ()), *self._links_by_folder.get(folder, ())]
        ordered = sorted(filter(conventions.is_guide, named), key=conventions.guide_rank)
        real = (self.listing.real(path) for path in ordered)
        return list(
            dict.fromkeys(path for path in real if not self.files[path].private and not self.files[path].listed)
        )

    def all_guides(self) -> Iterator[tuple[str, list[Reference]]]:
        return ((path, self.references(path)) for path in filter(conventions.is_guide, self.listing.documents))

    @cached_property
    def _links_by_folder(self) -> dict[str, list[str]]:
        folders = defaultdict(list)
        for link, real in self.listing.links.items():
            if real in self.files:
                folders[conventions.folder_of(link)].append(link)
        return folders

    def _find_label(self, label: str) -> tuple[str, str] | None:
        found = self.view.catalog.labelled(label)
        return min(((self.by_id[id_].path, anchor) for id_, anchor in found if id_ in self.by_id), default=None)
