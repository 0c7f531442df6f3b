"""Open an expert or a folder: find it, and list what is really beneath it.

List what a folder holds, for `open_manifest`. A few things are listed singly, and many are folded by subfolder.
"""

import difflib
import re
from collections import Counter, defaultdict
from typing import Literal, NamedTuple

from context_mcp.base.accents import both_forms
from context_mcp.base.errors import NotFoundError, RefusedError
from context_mcp.base.plurals import counted
from context_mcp.routing.locate import from_root
from context_mcp.tree import conventions
from context_mcp.tree.conventions import folder_of, folders_above, is_within, natural_order
from context_mcp.tree.experts import MOST_NAMED, Expert, Route
from context_mcp.tree.manifest_coverage import Coverage
from context_mcp.tree.parsing.document import Document
from context_mcp.tree.snapshot import Tree

_MOST_UNFOLDED = 2 * MOST_NAMED
_MOST_EDITIONS = 40
_SHORTEST_DESCRIPTION = 20


class Item(NamedTuple):
    """One line of a listing. `unlisted` means that the manifest should mention it and does not."""

    kind: Literal["expert", "folder", "file", "editions", "source"]
    name: str  # The argument that opens or pages it.
    path: str  # The file whose cost is shown, if any.
    description: str
    unlisted: bool = False
    private: bool = False
    scope: str = ""  # An expert's folder.
    holds: str = ""  # A folder's counts.


def contents(tree: Tree, scope: str, manifest: str, *, private: bool) -> list[Item]:
    """List the experts, folders, documents and data files beneath `scope`. Those that `manifest` omits come first.

    `private` says whether private files are listed. Old versions and translations come last, in a line each.
    """
    beneath = _FolderContents(tree, scope, manifest, private)
    items = sorted([*beneath.experts(), *beneath.folders(), *beneath.files()], key=lambda item: not item.unlisted)
    return items + beneath.other_editions()


class _FolderContents:
    """Sorts what lies beneath a folder into things to list singly and things to fold into their subfolders."""

    def __init__(self, tree: Tree, scope: str, manifest: str, private: bool) -> None:
        self._tree = tree
        self._scope = scope
        self._coverage = Coverage(tree, scope, manifest)
        self._all_files = [
            path
            for path, entry in tree.files.items()
            if is_within(path, scope) and path != manifest and (private or not entry.private)
        ]
        self._other_editions = _other_editions(tree, scope, self._all_files)
        self._all_files = [path for path in self._all_files if path not in self._other_editions]
        children = _child_experts(tree, scope)
        self._child_scopes = {child.scope for child in children}
        own = [path for path in self._all_files if self._child_scopes.isdisjoint((path, *folders_above(path)))]
        self._forgotten = set(filter(self._coverage.forgot, own))

        most_experts = 4 * MOST_NAMED if scope else MOST_NAMED
        unfolds = len(children) <= most_experts
        self._experts = [child for child in children if unfolds or folder_of(child.scope) == scope]
        self._folded_experts = [child for child in children if not unfolds and folder_of(child.scope) != scope]

        unfolds = bool(scope) and len(own) <= _MOST_UNFOLDED
        self._files = {path for path in own if unfolds or folder_of(path) == scope}
        self._files.update(sorted(self._forgotten - self._files, key=natural_order)[:_MOST_UNFOLDED])
        self._folded_files = [path for path in own if path not in self._files]

    def experts(self) -> list[Item]:
        """Return an item for each expert that is listed singly."""
        return [self._expert(expert) for expert in self._experts]

    def folders(self) -> list[Item]:
        """Return an item for each subfolder that has something folded into it. The root lists all of its subfolders."""
        if self._scope:
            hidden = self._folded_files + [expert.scope for expert in self._folded_experts]
        else:
            hidden = self._all_files
        folders = {
            self._subfolder_towards(path) for path in hidden if folder_of(path) != self._scope
        } - self._child_scopes
        catalogues: dict[str, list[str]] = defaultdict(list)
        for expert in self._folded_experts:
            catalogues[folder_of(expert.scope)].append(expert.name)
        if len(catalogues) <= MOST_NAMED:  # Spares opening one empty level after another.
            folders |= catalogues.keys()
        counts = {
            "file": _per_folder(self._all_files),
            "expert": _per_folder([expert.scope for expert in (*self._experts, *self._folded_experts)]),
            "unlisted file": _per_folder(list(self._forgotten)),
        }
        items = []
        for folder in sorted(folders, key=lambda path: (path.startswith("."), natural_order(path))):
            figures = ", ".join(counted(count[folder], noun) for noun, count in counts.items() if count[folder])
            about = self._coverage.description(folder) or ", ".join(catalogues.get(folder, ())[:MOST_NAMED])
            items.append(Item("folder", f"{folder}/", "", about, holds=figures))
        return items

    def files(self) -> list[Item]:
        """Return an item for each file that is listed singly: documents, then data files, then boilerplate."""

        def order(path: str) -> tuple[bool, bool, list[str]]:
            return conventions.is_boilerplate(path), self._tree.files[path].is_data, natural_order(path)

        return [self._file(path) for path in sorted(self._files, key=order)]

    def other_editions(self) -> list[Item]:
        """Return an item that names the other versions here, and one that names the translations."""
        names: dict[str, set[str]] = defaultdict(set)
        is_unfolded = bool(self._scope) and not self._folded_files
        for path, (kind, top) in self._other_editions.items():
            if is_unfolded or folder_of(top) == self._scope:
                names[kind].add(top if top == path else f"{top}/")
        items = []
        for kind in sorted(names):
            first, *others = sorted(names[kind], key=natural_order)
            beside = f"{folder_of(first.rstrip('/'))}/"
            shown = [first, *(name.removeprefix(beside) for name in others[:_MOST_EDITIONS])]
            if len(others) > _MOST_EDITIONS:
                shown.append(f"and {len(others) - _MOST_EDITIONS:,} more")
            items.append(Item("editions", f"{kind}: {', '.join(shown)}", "", ""))
        return items

    def _expert(self, expert: Expert) -> Item:
        listed_as = self._coverage.description(expert.path)
        # A package describes itself; any other manifest just opens with some sentence.
        is_package = conventions.name_of(expert.manifest).lower() in conventions.PACKAGED_MANIFESTS
        description = expert.summary or listed_as
        if len(listed_as) >= _SHORTEST_DESCRIPTION and not is_package:
            description = listed_as
        forgotten = self._coverage.forgot(expert.scope) and not self._coverage.names(expert.manifest)
        handle = self._tree.experts.handle(expert)
        return Item("expert", handle, expert.manifest, description, forgotten, scope=expert.scope)

    def _file(self, path: str) -> Item:
        entry = self._tree.files[path]
        description = self._coverage.description(path)
        if not description and not (entry.private or entry.is_data):
            description = _describe_document(entry.title, entry.summary, path)
        return Item("file", path, path, description, path in self._forgotten, entry.private)

    def _subfolder_towards(self, path: str) -> str:
        """The subfolder that leads to `path`."""
        return [folder for folder in folders_above(path) if len(folder) > len(self._scope)][-1]


def _other_editions(tree: Tree, scope: str, paths: list[str]) -> dict[str, tuple[str, str]]:
    """Return those of the paths that are old versions or translations, unless `scope` itself is of that kind.

    Each comes with its kind, and the outermost folder that holds nothing else, or else its own path.
    """
    found: dict[str, tuple[str, str]] = {}
    tests = {"translations": tree.editions.is_translation, "other versions": tree.editions.is_other_version}
    documents = [path for path in paths if not tree.files[path].listed] if tree.editions else []
    for kind, is_of_kind in tests.items():
        mixed = {folder for path in documents if not is_of_kind(path) for folder in folders_above(path)}
        for path in filter(is_of_kind, documents if scope in mixed else ()):
            found.setdefault(path, (kind, [top for top in (path, *folders_above(path)) if top not in mixed][-1]))
    folded = {top: (kind, top) for kind, top in found.values()}
    for path in set(paths).difference(documents) if folded else ():  # Data files go with their folder.
        if top := next(filter(folded.__contains__, folders_above(path)), None):
            found[path] = folded[top]
    return found


def _child_experts(tree: Tree, scope: str) -> list[Expert]:
    """The experts beneath `scope` with no other between."""
    children = []
    for expert in tree.experts:
        if expert.scope != scope and is_within(expert.scope, scope):
            parent = tree.experts.parent(expert)
            if not parent or is_within(scope, parent.scope):
                children.append(expert)
    return children


def _per_folder(paths: list[str]) -> Counter[str]:
    """Count the paths beneath each folder, at any depth."""
    return Counter(folder for path in paths for folder in folders_above(path))


def _describe_document(title: str, summary: str, path: str) -> str:
    """Join a document's title and summary. A title that only repeats the path is dropped."""
    repeats_name = re.sub(r"[\W_]", "", title.lower()) in re.sub(r"[\W_]", "", path.lower())
    if repeats_name:
        return summary
    return " — ".join(filter(None, (title, summary)))


class Place(NamedTuple):
    """Something that can be opened: an expert, a folder or a document. `manifest` is empty if it has no guide."""

    name: str
    scope: str  # A folder, or one document.
    manifest: str
    expert: Expert | None = None


class OpenedManifest(NamedTuple):
    """What `open_manifest` found, before it is fitted to a budget. Only the root has `routes`."""

    place: Place
    document: Document | None
    items: list[Item]
    routes: list[Route]
    indexing: bool
    source: str = ""  # The name of the source that the place is in, which then also starts every path.
    has_personal: bool = False  # Whether it tells of the user's own sources.


def find_place(tree: Tree, argument: str) -> Place:
    """Find an expert by its name, or a folder or manifest by its path or the end of its path.

    Raises `RefusedError` for a path outside the root, and `NotFoundError` if nothing or several things match.
    """
    experts, text = tree.experts, argument.strip()
    named = [] if text.endswith("/") else [expert for form in both_forms(text) for expert in experts.named(form)]
    path = from_root(tree.root, text)
    if path is None:
        raise RefusedError(f"{argument} is outside the root. Pass an expert's name, or a folder from the root.")
    real = tree.listing.real(path)
    if not named and (real in tree.by_folder or (real in tree.files and not tree.files[real].private)):
        return _place_at(tree, real)
    options = [_spelled(tree, expert.scope) for expert in named] or _ending_with(tree, path)
    if len(options) == 1:
        return _place_at(tree, options[0].rstrip("/"))
    if options:
        more = f" and {len(options) - MOST_NAMED} more" if len(options) > MOST_NAMED else ""
        raise NotFoundError(f"{text!r} is ambiguous. Pass one of: {', '.join(options[:MOST_NAMED])}{more}")
    near = difflib.get_close_matches(text[:200], [expert.name for expert in experts], 3)
    offered = f"Nearest: {', '.join(near)}"
    if not near:
        offered = f"Top-level experts: {', '.join(experts.overview()) or 'none'}"
    raise NotFoundError(
        f"No expert or folder of documents is named {text!r}. {offered}. open_manifest() lists the root."
    )


def _spelled(tree: Tree, scope: str) -> str:
    """Return the argument that opens `scope`. A closing slash tells a folder from an expert of the same name."""
    return f"{scope}/" if tree.experts.named(scope) else scope


def _ending_with(tree: Tree, tail: str) -> list[str]:
    found = {path for form in both_forms(tail) for path in tree.resolver.ending_with(form)}
    return sorted(
        path for path in found if path in tree.by_folder or (path in tree.files and conventions.is_guide(path))
    )


def _place_at(tree: Tree, path: str) -> Place:
    is_file = path in tree.files
    expert = tree.experts.by_scope.get(path) or tree.experts.owner(path)
    if expert and path in (expert.scope, expert.manifest):
        return Place(expert.name, expert.scope, expert.manifest, expert)
    if is_file:
        scope = folder_of(path) if conventions.is_guide(path) else path
        return Place(path, scope, path)
    if not path:
        return Place("root", "", _entry_file(tree))
    return Place(path, path, next(iter(tree.guides(path)), ""))


def _entry_file(tree: Tree) -> str:
    """Return the path of the file that serves as the root's manifest, or an empty string."""
    present = {
        path.lower(): tree.listing.real(path) for path in (*tree.files, *tree.listing.links) if path.count("/") < 2
    }
    entries = [present[name] for name in conventions.ENTRY_FILES if present.get(name) in tree.files]
    return next((path for path in (*entries, *tree.guides("")) if not tree.files[path].private), "")


def open_place(tree: Tree, argument: str, *, private: bool) -> OpenedManifest:
    """Find the place that `argument` names, and read it. `private` says whether private files are listed."""
    place = find_place(tree, argument)
    routes = [] if place.scope else tree.experts.routes
    items = []
    if place.scope in tree.by_folder:
        items = contents(tree, place.scope, place.manifest, private=private)
    document = tree.document(place.manifest) if place.manifest else None
    return OpenedManifest(place, document, items, routes, tree.indexing)
