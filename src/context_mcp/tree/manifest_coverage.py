"""What a folder's manifest and indexes say of the files beneath it, and which of those they forgot."""

from functools import cached_property

from context_mcp.tree import conventions
from context_mcp.tree.conventions import folder_of, folders_above, is_within
from context_mcp.tree.snapshot import Tree


class Coverage:
    """What the guides of the folder `scope` list. `manifest` is the path of its manifest, or "" if it has none."""

    def __init__(self, tree: Tree, scope: str, manifest: str) -> None:
        self._tree, self._scope, self._manifest = tree, scope, manifest
        self._guides = list(dict.fromkeys(filter(None, (manifest, *tree.guides(scope)))))
        self._named: dict[str, str] = {}
        inner = filter(conventions.is_index, tree.files_beneath(scope) if scope else ())
        for source in dict.fromkeys((*self._guides, *inner)):
            self._read(source)

    def description(self, path: str) -> str:
        """Return what an entry of the guides says about `path`, or ""."""
        return self._named.get(path, "")

    def names(self, path: str) -> bool:
        """Return whether a guide names `path` itself."""
        return path in self._named

    def forgot(self, path: str) -> bool:
        """Return whether the guides set out to list their folder, should list `path`, and do not."""
        if not self._manifest or not self._needs_listing(path) or self._is_named(path):
            return False
        is_direct = folder_of(path) == self._scope
        if self._stems.isdisjoint(("expert", "skill", "index")):
            return is_direct and self._lists_most
        # A skill discloses its files step by step, whereas an index lists its own folder whole.
        return (is_direct and self._stems != {"skill"}) or self._reached.isdisjoint(self._ways_to(path))

    def _read(self, source: str) -> None:
        """Record the paths that one guide names, with their descriptions."""
        described_line = 0
        for reference, target in self._tree.targets(source):
            # An entry describes the first thing that it names, and only mentions the rest.
            is_subject = (
                reference.entry and reference.line != described_line and reference.target not in reference.about
            )
            about = reference.about if is_subject else ""
            described_line = reference.line
            paths = [target.path]
            if conventions.is_manifest(target.path):  # It stands for its folder too.
                paths.append(folder_of(target.path))
            for path in paths:
                self._named[path] = self._named.get(path) or about
        for path in self._tree.matched_by_globs(source):
            self._named.setdefault(path, "")

    def _needs_listing(self, path: str) -> bool:
        return not (conventions.is_guide(path) or conventions.is_boilerplate(path) or conventions.is_fixture(path))

    def _is_named(self, path: str) -> bool:
        return any(way in self._named for way in self._ways_to(path))

    def _ways_to(self, path: str) -> list[str]:
        """Return `path` and the subfolders above it, since naming a subfolder lists all that is in it."""
        return [way for way in (path, *folders_above(path)) if len(way) > len(self._scope)]

    @cached_property
    def _stems(self) -> set[str]:
        """The guides' names without suffixes. A lower-case `index` that lists few documents is only a landing page."""
        stems = {conventions.stem_of(path).lower() for path in self._guides}
        if "index" in stems and not any(map(conventions.is_strict_index, self._guides)):
            pages = [path for path in self._tree.by_folder.get(self._scope, ()) if self._needs_listing(path)]
            if sum(map(self._is_named, pages)) * 2 <= len(pages):
                stems.remove("index")
        return stems

    @cached_property
    def _lists_most(self) -> bool:
        """Whether the guides name most of what lies directly in the folder."""
        experts = (scope for scope in self._tree.experts.by_scope if folder_of(scope) == self._scope)
        direct = set(filter(self._needs_listing, (*self._tree.by_folder[self._scope], *experts)))
        named = sum(map(self._is_named, direct))
        return bool(self._scope) and named > 1 and named * 2 > len(direct)

    @cached_property
    def _reached(self) -> set[str]:
        """All that a reader comes to by following references from the guides, without leaving the folder."""
        tree = self._tree
        pending = [path for path in self._named if is_within(path, self._scope)]
        reached = set(pending)
        while pending:
            found = {target.path for _, target in tree.targets(pending.pop()) if is_within(target.path, self._scope)}
            pending += found - reached
            reached |= found
        return reached
