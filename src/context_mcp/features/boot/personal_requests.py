"""Find what a repository asks to read of the user's own sources, for `trust` to show and approve."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from context_mcp.base.errors import ContextError
from context_mcp.base.locations import CONFIG
from context_mcp.core.workspace import Workspace
from context_mcp.features.boot.need_lookup import need_names
from context_mcp.features.boot.personal_access import approval_for
from context_mcp.tree.reading import read_document, read_text
from context_mcp.tree.snapshot import Tree


class PersonalRequest(NamedTuple):
    """One boot entry or need of the repository's that names one of the user's own sources."""

    section: str
    named_by: str  # The path of the configuration, or of the manifest.
    digest: str  # What an approval must hold.


def personal_requests(workspace: Workspace) -> list[PersonalRequest]:
    """Return the boot entries, and then the needs, that name one of the user's own sources."""
    prefixes = tuple(f"{entry.name}:" for entry in workspace.sources.of_user())
    if not prefixes:
        return []
    entries = [entry for entry in workspace.config.boot.entries if entry.principal in ("", workspace.locations.user)]
    named = [(entry.section.strip(), CONFIG) for entry in entries]
    named += workspace.live().read(lambda tree: list(_needs(tree, prefixes)), sweep=True)
    return [
        PersonalRequest(section, path, approval_for(section))
        for section, path in dict.fromkeys(named)
        if section.startswith(prefixes)
    ]


def _needs(tree: Tree, prefixes: tuple[str, ...]) -> Iterator[tuple[str, str]]:
    """Yield each need, and its document's path, of the documents that hold one of `prefixes`.

    Every document counts, since `open_manifest` can be given any.
    """
    scope = tree.listing.scope
    for path in sorted(tree.listing.documents):
        with suppress(ContextError):  # One that cannot be read cannot be opened either.
            text = read_text(tree.root, path, scope.document_bytes)
            if "needs" in text.lower() and any(prefix in text for prefix in prefixes):
                yield from ((name, path) for name in need_names(read_document(tree.root, path, scope)))
