"""Find the experts: folders with a manifest, and what routing tables point to."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import NamedTuple, Protocol

from context_mcp.tree import conventions
from context_mcp.tree.conventions import folder_of, folders_above, is_within, name_of, natural_order
from context_mcp.tree.index.records import IndexedFile
from context_mcp.tree.listing import Listing
from context_mcp.tree.parsing.references import Reference
from context_mcp.tree.resolver import Target

MOST_NAMED = 12  # The most experts that an overview names.


class _Files(Protocol):
    """What finding experts needs of a `Tree`, which documents these members. The tree imports this module."""

    listing: Listing

    @property
    def files(self) -> dict[str, IndexedFile]: ...
    @property
    def copies(self) -> dict[str, IndexedFile]: ...
    @property
    def by_folder(self) -> dict[str, list[str]]: ...
    def files_beneath(self, folder: str) -> list[str]: ...
    def guides(self, folder: str) -> list[str]: ...
    def targets(self, path: str) -> list[tuple[Reference, Target]]: ...


class Expert(NamedTuple):
    """A declared domain of knowledge: a folder, or a single document that a routing table points to."""

    name: str
    scope: str  # The folder that it owns, or its one document.
    manifest: str  # Empty if it has none.
    summary: str

    @property
    def path(self) -> str:
        """The path that stands for this expert: its manifest, or its scope if it has none."""
        return self.manifest or self.scope


class Route(NamedTuple):
    """A declared route: one row of a routing table, at `line` of the file `source`. `about` says when to follow it."""

    source: str
    line: int
    about: str
    target: str  # A file or a folder.
    anchor: str


class Experts:
    """All the experts and declared routes of one tree. Iterating gives the experts in natural order of path."""

    def __init__(self, experts: Iterable[Expert], routes: list[Route], too_deep: set[str], *, declared: bool) -> None:
        self.by_scope = {
            expert.scope: expert for expert in sorted(experts, key=lambda expert: natural_order(expert.scope))
        }
        self.routes = routes
        self.too_deep = too_deep  # Imported past the limit, and so not read for routes.
        self.route_lines = {(route.source, route.line) for route in routes}
        self.declared = declared  # False where top-level folders stand in.
        self._by_name: dict[str, list[Expert]] = defaultdict(list)
        for expert in self.by_scope.values():
            self._by_name[expert.name.casefold()].append(expert)

    def __iter__(self) -> Iterator[Expert]:
        return iter(self.by_scope.values())

    def owner(self, path: str) -> Expert | None:
        """Return the innermost expert that `path` belongs to, or None."""
        while path and path not in self.by_scope:
            path = folder_of(path)
        return self.by_scope.get(path)

    def parent(self, expert: Expert) -> Expert | None:
        """Return the expert that this one is nested in, or None."""
        return self.owner(folder_of(expert.scope))

    def named(self, name: str) -> list[Expert]:
        """Return the experts with this name, in any letter case."""
        return self._by_name.get(name.casefold(), [])

    def handle(self, expert: Expert) -> str:
        """Return the argument of `open_manifest` that opens this expert and no other."""
        return expert.name if len(self.named(expert.name)) == 1 else expert.path

    def overview(self) -> list[str]:
        """Return the top-level experts' names. If there are too many, folders are folded to a count: `skills/: 40`."""
        top = [expert for expert in self if self.parent(expert) is None]
        shown = {expert.scope: expert.name for expert in top}
        while len(shown) > MOST_NAMED:
            counts = Counter(folder for scope in shown for folder in folders_above(scope)[:-1])
            enough = [folder for folder in counts if len(shown) - counts[folder] < MOST_NAMED]
            fullest = max(counts, key=lambda folder: (counts[folder], len(folder)), default="")
            folder = min(enough, key=lambda folder: (counts[folder], -len(folder)), default=fullest)
            if counts[folder] < 2:
                kept = list(shown)[: MOST_NAMED - 1]
                rest = sum(not any(is_within(expert.scope, scope) for scope in kept) for expert in top)
                return [*(shown[scope] for scope in kept), f"{rest} more"]
            shown = {scope: name for scope, name in shown.items() if not is_within(scope, folder)}
            shown[folder] = f"{folder}/: {sum(is_within(expert.scope, folder) for expert in top)}"
        return list(shown.values())


def find_experts(tree: _Files) -> Experts:
    """Return the tree's experts: folders with a manifest, then what routes point to, or else its top-level folders."""
    manifests = _manifests(tree)
    routes, too_deep = _routes(tree, manifests)
    packages = {scope for scope, path in manifests.items() if name_of(path).lower() in conventions.PACKAGED_MANIFESTS}
    for route in routes:
        if not packages.isdisjoint(folders_above(route.target)):
            continue
        if found := _pointed_at(tree, route.target):
            scope, manifest = found
            manifests.setdefault(scope, manifest)
    manifests.pop("", None)
    declared = bool(manifests)
    if not declared:
        tops = (folder for folder in tree.by_folder if folder and "/" not in folder and _holds_documents(tree, folder))
        manifests = {folder: next(iter(tree.guides(folder)), "") for folder in tops}
    stated = {scope: tree.files[path].name for scope, path in manifests.items() if path}
    names = _short_names(list(manifests), {name.casefold() for name in stated.values() if name}, tree)
    experts = []
    for scope, path in manifests.items():
        summary = tree.files[path].summary if path else ""
        experts.append(Expert(stated.get(scope) or names[scope], scope, path, summary))
    return Experts(experts, routes, too_deep, declared=declared)


def _manifests(tree: _Files) -> dict[str, str]:
    """Each folder that declares itself an expert, with its manifest."""
    found: dict[str, str] = {}
    named = filter(conventions.is_manifest, (*tree.files, *tree.listing.links))
    for path in sorted(named, key=conventions.guide_rank):
        entry = tree.files.get(tree.listing.real(path))
        if entry is None or entry.private or conventions.is_fixture(path) or conventions.is_router(path):
            continue
        is_packaged = name_of(path).lower() in conventions.PACKAGED_MANIFESTS
        links_to_manifest = path != entry.path and conventions.is_manifest(entry.path)
        is_duplicate = is_packaged and (not entry.indexed or links_to_manifest)
        # A duplicate of a package is no expert, and its folder's lesser manifests do not make it one.
        found.setdefault(folder_of(path), "" if is_duplicate else entry.path)
    return {folder: path for folder, path in found.items() if path}


def _routes(tree: _Files, manifests: dict[str, str]) -> tuple[list[Route], set[str]]:
    """Return the rows of entry files, routers and the tables that those lead to; and the imports that lie too deep."""
    routers = _routers(tree)
    pending = [(path, 0) for path in sorted(routers, key=lambda path: (path.count("/"), path))]
    seen = set(routers)
    routes: list[Route] = []
    too_deep: set[str] = set()
    for source, depth in pending:  # The list grows as further tables are found.
        is_router = source in routers
        if not is_router and not manifests.keys().isdisjoint(folders_above(source)[:-1]):
            continue  # An expert's own tables lead to its documents, not to further experts.
        targets = _served_targets(tree, source)
        rows = _rows(source, targets, manifests if is_router else {})
        is_table = is_router or len(rows) >= max(2, len(targets) // 2)
        if is_table and source not in tree.copies:
            routes += rows
        for reference, target in targets:
            is_import = reference.form == "import"
            is_new = target.path in tree.files and target.path not in seen and not conventions.is_fixture(target.path)
            if depth >= tree.listing.scope.import_depth:
                if is_new and is_import:
                    too_deep.add(target.path)
            elif is_new and (is_table or is_import):
                seen.add(target.path)
                pending.append((target.path, depth + 1))
                if is_import and is_router:  # What a router imports is part of it.
                    routers.add(target.path)
    return routes, too_deep


def _routers(tree: _Files) -> set[str]:
    """Return the real paths of the entry files, and of files named like `ROUTER.md`."""
    named = (tree.listing.real(path) for path in (*tree.files, *tree.listing.links) if conventions.is_router(path))
    return {path for path in named if path in tree.files and not conventions.is_fixture(path)}


def _served_targets(tree: _Files, source: str) -> list[tuple[Reference, Target]]:
    """Return the references from `source` to served files and folders, except the folders that hold `source`."""
    return [
        (reference, target)
        for reference, target in tree.targets(source)
        if not is_within(source, target.path) and (target.path in tree.files or target.path in tree.by_folder)
    ]


def _rows(source: str, targets: list[tuple[Reference, Target]], manifests: dict[str, str]) -> list[Route]:
    """The entries that say when to go somewhere, and those that describe one of these manifests."""
    rows = []
    for reference, target in targets:
        is_described = reference.about and reference.entry != "tree"
        if reference.routing or (is_described and _is_expert(target.path, manifests)):
            rows.append(Route(source, reference.line, reference.about, target.path, target.anchor))
    return list(dict.fromkeys(rows))


def _is_expert(path: str, manifests: dict[str, str]) -> bool:
    return path in manifests or manifests.get(folder_of(path)) == path


def _pointed_at(tree: _Files, target: str) -> tuple[str, str] | None:
    """The scope and manifest of the expert that a routing table's target stands for."""
    if target in tree.by_folder:
        if conventions.is_fixture(f"{target}/") or not _holds_documents(tree, target):
            return None
        return target, next(iter(tree.guides(target)), "")
    if conventions.is_fixture(target):
        return None
    entry, folder = tree.files[target], folder_of(target)
    if entry.listed or entry.private or not entry.indexed or conventions.is_router(target):
        return None
    siblings = set(tree.by_folder[folder]) - {target}
    listed = siblings & {found.path for reference, found in tree.targets(target) if reference.entry}
    # A document that lists most of its folder is that folder's manifest, whatever it is called.
    leads_folder = conventions.is_guide(target) or (len(listed) >= 2 and len(listed) * 3 >= len(siblings) * 2)
    return (folder if leads_folder else target), target


def _holds_documents(tree: _Files, folder: str) -> bool:
    beneath = tree.files_beneath(folder) if folder else tree.files
    return any(not tree.files[path].listed and not conventions.is_fixture(path) for path in beneath)


def _short_names(scopes: list[str], taken: set[str], tree: _Files) -> dict[str, str]:
    """The shortest end of each path that no other expert has."""
    ends = {}
    for scope in scopes:
        parts = (scope.rpartition(".")[0] if scope in tree.files else scope).split("/")
        ends[scope] = ["/".join(parts[at:]) for at in reversed(range(len(parts)))]
    uses = Counter(end.casefold() for options in ends.values() for end in options)
    return {
        scope: next((end for end in options if uses[end.casefold()] == 1 and end.casefold() not in taken), scope)
        for scope, options in ends.items()
    }
