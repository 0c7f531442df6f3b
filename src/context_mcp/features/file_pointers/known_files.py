"""Cache which source files may be read, and which documents are public.

A walk of the tree knows both, but even loading the last one takes modules that a tool event cannot afford. This cache
lies in the index's folder, and is written only once the index is complete.
"""

import marshal
import os
from contextlib import suppress
from typing import NamedTuple

from context_mcp.base.files import read_cache, unchanged, write_cache
from context_mcp.base.git import settings_environment
from context_mcp.base.locations import Locations
from context_mcp.core.workspace import Workspace
from context_mcp.tree.conventions import folders_above, is_source_code
from context_mcp.version import __version__

_FILE = "known-files.bin"
_FORMAT = 1
_INDEX_WAIT_SECONDS = 0.3


class KnownFiles(NamedTuple):
    """What a walk found. Each list of paths is one string, with a NUL around each path, since that loads at once."""

    index_folder: str
    ignore_files: dict[str, str]  # The fingerprints of the files that decide what is ignored.
    source_files: str
    public_documents: str
    left_out: str  # Files and folders that are ignored or excluded.

    def is_source_file(self, path: str) -> bool:
        """Return whether `path` is source code that is neither ignored nor excluded."""
        return f"\0{path}\0" in self.source_files

    def count_ending(self, ending: str) -> int:
        """Return how many source files have a path that ends with `ending`."""
        return self.source_files.count(f"{ending}\0")

    def is_public_document(self, path: str) -> bool:
        """Return whether `path` is a document that anyone may be pointed to."""
        return f"\0{path}\0" in self.public_documents

    def is_left_out(self, path: str) -> bool:
        """Return whether `path`, or a folder above it, is ignored or excluded."""
        return any(f"\0{part}\0" in self.left_out for part in (path, *folders_above(path)[:-1]))

    def has_new_ignore_file(self, root: str, path: str) -> bool:
        """Return whether a folder above `path` has gained a `.gitignore` since the walk."""
        files = (os.path.join(root, folder, ".gitignore") for folder in folders_above(path))
        return any(file not in self.ignore_files and os.path.lexists(file) for file in files)


def load(workspace: Workspace, root: str) -> KnownFiles | None:
    """Return the cache of the worktree at `root`, or None if there is none or the rules for ignoring have changed."""
    with suppress(EOFError, ValueError, TypeError):
        settings, fields = marshal.loads(read_cache(os.path.join(_index_folder(workspace, root), _FILE)) or b"")
        known = KnownFiles(*fields)
        if settings == _settings(workspace) and all(unchanged(*entry) for entry in known.ignore_files.items()):
            return known
    return None


def refresh(workspace: Workspace, root: str) -> KnownFiles | None:
    """Bring the index and the cache up to date. Returns None if that is a long job, which goes on in the background."""
    # These load tantivy, which only the first event after a change may do.
    from context_mcp.features.rules.api import rules_for
    from context_mcp.tree.index.errors import IndexBusyError
    from context_mcp.tree.listing import Scope
    from context_mcp.tree.live import LiveTree

    folder = _index_folder(workspace, root)
    scope = Scope.of(workspace.config, workspace.locations.user)
    # The workspace's own tree would keep the agent waiting for seconds at each read, until a large index is built.
    live = LiveTree(root, scope, folder, _INDEX_WAIT_SECONDS, lambda _done, _total: None)
    live.resume()
    try:
        tree = live.refresh()
    except IndexBusyError:
        return None
    if tree.indexing:
        return None
    if workspace.config.rules.push:
        # Creating an index empties its folder. Put the cache of rules back, or the next event would be slow as well.
        rules_for(workspace, workspace.local_caller("hook")._replace(workdir=root), ["."])
    listing = tree.listing
    known = KnownFiles(
        tree.view.folder,
        listing.sources,
        _packed(set(filter(is_source_code, listing.files))),
        _packed(listing.documents - listing.private),
        _packed(listing.ignored | listing.left_out),
    )
    write_cache(os.path.join(folder, _FILE), marshal.dumps((_settings(workspace), tuple(known))))
    return known


def _packed(paths: set[str]) -> str:
    return "\0" + "\0".join(paths) + "\0"


def _index_folder(workspace: Workspace, root: str) -> str:
    locations = workspace.locations
    return locations.index if root == locations.root else Locations(root, locations.environ).index


def _settings(workspace: Workspace) -> str:
    """Return all that decides what a walk finds, apart from the files themselves."""
    config = workspace.config
    scope = config.include, config.exclude, config.limits, config.boot.entries, workspace.locations.user
    return ascii((__version__, _FORMAT, scope, settings_environment()))
