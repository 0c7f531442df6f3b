"""Relate documents to the files that an agent is about to touch: the `files` argument of `route`."""

from collections.abc import Sequence

from context_mcp.tree.conventions import folder_of, is_within, stem_of
from context_mcp.tree.snapshot import Tree

_MOST_FILES = 50


class FileAffinity:
    """What a list of files says about where to look. They are paths from the root, and need not exist.

    `scopes` are the experts that own any of the files. `words` are their names, as hints for the query.
    """

    def __init__(self, tree: Tree, files: Sequence[str]) -> None:
        self._tree = tree
        self._files = files[:_MOST_FILES]
        owners = {expert.scope for expert in map(tree.experts.owner, self._files) if expert}
        if files and tree.experts.declared:
            owners.update(expert.scope for expert in tree.experts if self._names_a_file(expert.manifest))
        self.scopes = sorted(owners)
        self.words = " ".join(f"{folder_of(path).rpartition('/')[2]} {stem_of(path)}" for path in self._files[:8])

    def _names_a_file(self, manifest: str) -> bool:
        """Say whether a manifest names one of the files, or a folder above one. Its expert then owns that code."""
        if stem_of(manifest).lower() == "skill":  # A skill is a procedure, and names code only in passing.
            return False
        named = (target.path for _, target in self._tree.targets(manifest) if "/" in target.path)
        return any(is_within(path, scope) for scope in named for path in self._files)

    def closeness(self, path: str) -> float:
        """Return how much the document at `path` has to do with the files, from 0 to 1."""
        if not self._files:
            return 0.0
        if any(is_within(path, scope) for scope in self.scopes):
            return 1.0
        if any(target.path in self._files for _, target in self._tree.targets(path)):
            return 1.0
        folder = folder_of(path)
        if folder and any(is_within(file, folder) for file in self._files):
            return 0.5
        return 0.0
