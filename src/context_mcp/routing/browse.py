"""Find the expert or folder that an argument of `open_manifest` names, and gather its manifest and contents."""

import difflib
from dataclasses import dataclass

from context_mcp.base.errors import NotFoundError, RefusedError
from context_mcp.routing.contents import Item, contents
from context_mcp.routing.locate import from_root
from context_mcp.tree import conventions
from context_mcp.tree.conventions import folder_of
from context_mcp.tree.experts import MOST_NAMED, Expert, Route
from context_mcp.tree.parsing.document import Document
from context_mcp.tree.snapshot import Tree


@dataclass(frozen=True)
class Place:
    """Something that can be opened: an expert, a folder or a document. `manifest` is empty if it has no guide."""

    name: str
    scope: str  # A folder, or one document.
    manifest: str
    expert: Expert | None = None


@dataclass(frozen=True)
class OpenedManifest:
    """What `open_manifest` found, before it is fitted to a budget. Only the root has `routes`."""

    place: Place
    document: Document | None
    items: list[Item]
    routes: list[Route]
    indexing: bool


def find_place(tree: Tree, argument: str) -> Place:
    """Find an expert by its name, or a folder or manifest by its path or the end of its path.

    Raises `RefusedError` for a path outside the root, and `NotFoundError` if nothing or several things match.
    """
    experts, text = tree.experts, argument.strip()
    named = [] if text.endswith("/") else experts.named(text)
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
    found = tree.resolver.ending_with(tail)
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
