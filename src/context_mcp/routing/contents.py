"""List what a folder holds, for `open_manifest`. A few things are listed singly, and many are folded by subfolder."""

import re
from collections import Counter, defaultdict
from typing import Literal, NamedTuple

from context_mcp.base.plurals import counted
from context_mcp.tree import conventions
from context_mcp.tree.conventions import folder_of, folders_above, is_within, natural_order
from context_mcp.tree.experts import MOST_NAMED, Expert
from context_mcp.tree.manifest_coverage import Coverage
from context_mcp.tree.snapshot import Tree

_MOST_UNFOLDED = 2 * MOST_NAMED
_SHORTEST_DESCRIPTION = 20


class Item(NamedTuple):
    """One line of a listing. `unlisted` means that the manifest should mention it and does not."""

    kind: Literal["expert", "folder", "file"]
    name: str  # The argument that opens or pages it.
    path: str  # The file whose cost is shown, if any.
    description: str
    unlisted: bool = False
    private: bool = False
    scope: str = ""  # An expert's folder.
    holds: str = ""  # A folder's counts.


def contents(tree: Tree, scope: str, manifest: str, *, private: bool) -> list[Item]:
    """List the experts, folders, documents and data files beneath `scope`. Those that `manifest` omits come first.

    `private` says whether private files are listed.
    """
    beneath = _FolderContents(tree, scope, manifest, private)
    return sorted([*beneath.experts(), *beneath.folders(), *beneath.files()], key=lambda item: not item.unlisted)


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
