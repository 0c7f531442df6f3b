"""What the files that an agent is about to touch say about where to look."""

from collections.abc import Sequence

from context_mcp.tree.conventions import folder_of, is_within, stem_of
from context_mcp.tree.snapshot import Tree

_MOST_FILES = 50


class FileAffinity:
    """`files` are paths from the root, and need not exist."""

    def __init__(self, tree: Tree, files: Sequence[str]) -> None:
        self._tree = tree
        self._files = files[:_MOST_FILES]
        owners = {expert.scope for path in self._files if (expert := tree.experts.owner(path))}
        # An expert also owns the code that its manifest names. A skill is a procedure, and names code in passing.
        for expert in tree.experts if files and tree.experts.declared else ():
            named = (target.path for _, target in tree.targets(expert.manifest) if "/" in target.path)
            is_skill = stem_of(expert.manifest).lower() == "skill"
            if not is_skill and any(is_within(path, scope) for scope in named for path in self._files):
                owners.add(expert.scope)
        self.scopes = sorted(owners)
        self.words = " ".join(f"{folder_of(path).rpartition('/')[2]} {stem_of(path)}" for path in self._files[:8])

    def closeness(self, path: str) -> float:
        """From 0 to 1: how much the document at `path` has to do with these files."""
        if not self._files:
            return 0.0
        if any(is_within(path, scope) for scope in self.scopes):
            return 1.0
        if any(target.path in self._files for _, target in self._tree.targets(path)):
            return 1.0
        folder = folder_of(path)
        return 0.5 if folder and any(is_within(file, folder) for file in self._files) else 0.0
