"""Find the documents that a client shows its model by itself."""

import os

from context_mcp.base.clients import Client
from context_mcp.tree.snapshot import Tree


def loaded_by(client: Client, tree: Tree) -> set[str]:
    """Return the paths that the client shows the model by itself: its entry files, and all that they import."""
    present = [name for name in client.entry_files if os.path.exists(os.path.join(tree.root, name))]
    if client.entry_files and client.override_entry and os.path.exists(os.path.join(tree.root, client.override_entry)):
        present = [client.override_entry]
    paths = {tree.listing.real(name) for name in present or [client.fallback_entry]} & tree.files.keys()
    found = set(paths)
    if client.expands_imports:
        for _ in range(tree.listing.scope.import_depth):
            links = (pair for path in paths if path in tree.files for pair in tree.targets(path))
            paths = {target.path for reference, target in links if reference.form == "import" and target.exact} - found
            found |= paths
    return found
