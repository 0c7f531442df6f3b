"""Find the experts: folders with a manifest, and what routing tables point to."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, NamedTuple

from context_mcp.tree import conventions
from context_mcp.tree.conventions import folder_of, folders_above, is_within, name_of, natural_order
from context_mcp.tree.parsing.references import Reference
from context_mcp.tree.resolver import Target

if TYPE_CHECKING:
    from context_mcp.tree.snapshot import Tree

MOST_NAMED = 12


class Expert(NamedTuple):
    name: str
    scope: str  # The folder that it owns, or its one document.
    manifest: str  # Empty if it has none.
    summary: str

    @property
    def path(self) -> str:
        return self.manifest or self.scope


class Route(NamedTuple):
    """One row of a routing table."""

    source: str
    line: int
    about: str
    target: str  # A file or a folder.
    anchor: str


class Experts:
    def __init__(self, experts: Iterable[Expert], routes: list[Route], too_deep: set[str], *, declared: bool) -> None:
        self.by_scope = {one.scope: one for one in sorted(experts, key=lambda one: natural_order(one.scope))}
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
        """The innermost expert that `path` belongs to."""
        while path and path not in self.by_scope:
            path = folder_of(path)
        return self.by_scope.get(path)

    def parent(self, expert: Expert) -> Expert | None:
        return self.owner(folder_of(expert.scope))

    def named(self, name: str) -> list[Expert]:
        return self._by_name.get(name.casefold(), [])

    def handle(self, expert: Expert) -> str:
        """The argument that opens this expert and no other."""
        return expert.name if len(self.named(expert.name)) == 1 else expert.path

    def overview(self) -> list[str]:
        """The top-level experts' names; where there are too many, the fullest folders are folded to a count."""
        top = [expert for expert in self if self.parent(expert) is None]
        shown = {expert.scope: expert.name for expert in top}
        while len(shown) > MOST_NAMED:
            crowds = Counter(folder for scope in shown for folder in folders_above(scope)[:-1])
            enough = [one for one in crowds if len(shown) - crowds[one] < MOST_NAMED]
            fullest = max(crowds, key=lambda one: (crowds[one], len(one)), default="")
            folder = min(enough, key=lambda one: (crowds[one], -len(one)), default=fullest)
            if crowds[folder] < 2:
                kept = list(shown)[: MOST_NAMED - 1]
                rest = sum(not any(is_within(expert.scope, scope) for scope in kept) for expert in top)
                return [*(shown[scope] for scope in kept), f"{rest} more"]
            shown = {scope: name for scope, name in shown.items() if not is_within(scope, folder)}
            shown[folder] = f"{folder}/: {sum(is_within(expert.scope, folder) for expert in top)}"
        return list(shown.values())


def find_experts(tree: "Tree") -> Experts:
    manifests = _manifests(tree)
    routes, too_deep = _routes(tree, manifests)
    packages = {scope for scope, path in manifests.items() if name_of(path).lower() in conventions.PACKAGED_MANIFESTS}
    for route in routes:
        if packages.isdisjoint(folders_above(route.target)) and (found := _pointed_at(tree, route.target)):
            manifests.setdefault(*found)
    manifests.pop("", None)
    declared = bool(manifests)
    if not declared:
        tops = (folder for folder in tree.by_folder if folder and "/" not in folder and _holds_documents(tree, folder))
        manifests = {folder: next(iter(tree.guides(folder)), "") for folder in tops}
    stated = {scope: tree.files[path].name for scope, path in manifests.items() if path}
    names = _short_names(list(manifests), {name.casefold() for name in stated.values() if name}, tree)
    experts = (
        Expert(stated.get(scope) or names[scope], scope, path, tree.files[path].summary if path else "")
        for scope, path in manifests.items()
    )
    return Experts(experts, routes, too_deep, declared=declared)


def _manifests(tree: "Tree") -> dict[str, str]:
    """Each folder that declares itself an expert, with its manifest."""
    found: dict[str, str] = {}
    named = filter(conventions.is_manifest, (*tree.files, *tree.listing.links))
    for path in sorted(named, key=conventions.guide_rank):
        entry = tree.files.get(tree.listing.real(path))
        if entry and not entry.private and not conventions.is_fixture(path) and not conventions.is_router(path):
            is_spare = name_of(path).lower() in conventions.PACKAGED_MANIFESTS and (
                not entry.indexed or (path != entry.path and conventions.is_manifest(entry.path))
            )
            found.setdefault(folder_of(path), "" if is_spare else entry.path)
    return {folder: path for folder, path in found.items() if path}


def _routes(tree: "Tree", manifests: dict[str, str]) -> tuple[list[Route], set[str]]:
    """The rows of entry files, routers and the tables that those lead to; and the imports that lie too deep."""
    routers = _routers(tree)
    pending = [(path, 0) for path in sorted(routers, key=lambda path: (path.count("/"), path))]
    seen = set(routers)
    routes: list[Route] = []
    too_deep: set[str] = set()
    for source, depth in pending:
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
                too_deep.update([target.path] if is_new and is_import else [])
            elif is_new and (is_table or is_import):
                seen.add(target.path)
                pending.append((target.path, depth + 1))
                if is_import and is_router:  # What a router imports is part of it.
                    routers.add(target.path)
    return routes, too_deep


def _routers(tree: "Tree") -> set[str]:
    named = (tree.listing.real(path) for path in (*tree.files, *tree.listing.links) if conventions.is_router(path))
    return {path for path in named if path in tree.files and not conventions.is_fixture(path)}


def _served_targets(tree: "Tree", source: str) -> list[tuple[Reference, Target]]:
    """Without the folders that hold `source`: a route leads somewhere else."""
    pairs = (pair for pair in tree.targets(source) if not is_within(source, pair[1].path))
    return [pair for pair in pairs if pair[1].path in tree.files or pair[1].path in tree.by_folder]


def _rows(source: str, targets: list[tuple[Reference, Target]], manifests: dict[str, str]) -> list[Route]:
    """The entries that say when to go somewhere, and those that describe one of these manifests."""
    rows = (
        Route(source, one.line, one.about, target.path, target.anchor)
        for one, target in targets
        if one.routing or (one.about and one.entry != "tree" and _is_expert(target.path, manifests))
    )
    return list(dict.fromkeys(rows))


def _is_expert(path: str, manifests: dict[str, str]) -> bool:
    return path in manifests or manifests.get(folder_of(path)) == path


def _pointed_at(tree: "Tree", target: str) -> tuple[str, str] | None:
    """The scope and manifest of the expert that a routing table's target stands for."""
    if conventions.is_fixture(f"{target}/x" if target in tree.by_folder else target):
        return None
    if target in tree.by_folder:
        return (target, next(iter(tree.guides(target)), "")) if _holds_documents(tree, target) else None
    entry, folder = tree.files[target], folder_of(target)
    if entry.listed or entry.private or not entry.indexed or conventions.is_router(target):
        return None
    siblings = set(tree.by_folder[folder]) - {target}
    listed = siblings & {found.path for one, found in tree.targets(target) if one.entry}
    # A document that lists most of its folder is that folder's manifest, whatever it is called.
    leads_folder = conventions.is_guide(target) or (len(listed) >= 2 and len(listed) * 3 >= len(siblings) * 2)
    return (folder if leads_folder else target), target


def _holds_documents(tree: "Tree", folder: str) -> bool:
    beneath = tree.files_beneath(folder) if folder else tree.files
    return any(not tree.files[path].listed and not conventions.is_fixture(path) for path in beneath)


def _short_names(scopes: list[str], taken: set[str], tree: "Tree") -> dict[str, str]:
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
