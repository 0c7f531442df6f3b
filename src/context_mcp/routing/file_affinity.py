"""Relate sections to the files that an agent is about to touch: the `files` argument of `route`."""

import re
from collections.abc import Sequence
from contextlib import suppress

from context_mcp.base.errors import ContextError
from context_mcp.base.redaction import is_secret_file
from context_mcp.routing.code_links import (
    LARGEST_SOURCE_BYTES,
    CodeLink,
    SourceFile,
    find_links,
    section_name,
    without_tests,
)
from context_mcp.tree.conventions import folder_of, folders_above, is_document, is_test, is_within, stem_of
from context_mcp.tree.history.database import HistoryDatabase
from context_mcp.tree.listing import Listing
from context_mcp.tree.reading import read_text
from context_mcp.tree.snapshot import Tree

_MOST_CANDIDATES = 20
_OWNED = 0.6  # What a document gets for belonging to an expert that owns the files. The best link gets about 1.
_BESIDE = 0.3  # What it gets for lying in a folder just above them.


class FileAffinity:
    """What a list of files says about where to look. They are paths from the root, and need not exist.

    `scopes` are the experts that own any of the files. `words` are their names, to stand in for a missing task.
    """

    def __init__(self, tree: Tree, files: Sequence[str], history: HistoryDatabase | None) -> None:
        self._tree = tree
        self._files = without_tests(files)
        self._links = {}
        if files:
            sources = _read_sources(tree.listing, self._files)
            self._links = find_links(tree.root, tree.view.folder, history, sources)
        code = [path for path in self._files if not is_test(path)]
        self._near_folders = {folder for path in code for folder in folders_above(path)[:-1][:2]}
        self.scopes = self._owners(code)
        names = " ".join(f"{folder_of(path).rpartition('/')[2]} {stem_of(path)}" for path in self._files[:8])
        self.words = re.sub(r"(?i)(?<![a-z])(?:tests?|specs?|src|lib)(?![a-z])", " ", names)

    def _owners(self, files: list[str]) -> list[str]:
        """Return the scopes of the declared experts that hold the files, or whose manifests name them."""
        experts = self._tree.experts
        if not files or not experts.declared:
            return []
        owners = {expert.scope for expert in map(experts.owner, files) if expert}
        owners.update(expert.scope for expert in experts if self._names_a_file(expert.manifest, files))
        return sorted(owners)

    def _names_a_file(self, manifest: str, files: list[str]) -> bool:
        """Say whether a manifest names one of the files, or a folder above one. Its expert then owns that code."""
        if stem_of(manifest).lower() == "skill":  # A skill is a procedure, and names code only in passing.
            return False
        named = (target.path for _, target in self._tree.targets(manifest) if "/" in target.path)
        return any(is_within(path, scope) for scope in named for path in files)

    def best_sections(self) -> list[int]:
        """Return the ids of the sections that are linked most strongly to the files."""
        links = self._links
        names = sorted(links, key=lambda name: -links[name].strength)
        return self._tree.section_ids(names[:_MOST_CANDIDATES])

    def link_to(self, path: str, anchor: str) -> CodeLink | None:
        """Return the evidence that a section describes the files, if there is any."""
        return self._links.get(section_name(self._tree.editions.current_path(path), anchor))

    def closeness(self, path: str, anchor: str) -> float:
        """Return how much a section has to do with the files: about 1 for the best, and 0 for nothing."""
        if not self._files:
            return 0.0
        link = self.link_to(path, anchor)
        strength = link.strength if link else 0.0
        if any(is_within(path, scope) for scope in self.scopes):
            return strength + _OWNED
        return strength + _BESIDE if folder_of(path) in self._near_folders else strength


def _read_sources(listing: Listing, paths: Sequence[str]) -> list[SourceFile]:
    """Return the files with their text. One that is ignored, excluded, secret or very large is not read."""
    sources = []
    for path in paths:
        text = ""
        if path in listing.files and not is_secret_file(path) and not is_document(path):
            with suppress(ContextError):
                text = read_text(listing.root, path, LARGEST_SOURCE_BYTES)
        sources.append(SourceFile(path, text))
    return sources
