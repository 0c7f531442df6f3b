"""Where a root's history is cached, and how to tell that HEAD has moved without running git."""

import os
from contextlib import suppress
from typing import NamedTuple

from context_mcp.base.files import TOO_RECENT, fingerprint
from context_mcp.base.locations import Locations, checkout_of, git_folder
from context_mcp.tree.history.database import FORMAT

ROOT_FILE = "root"  # Names the root that a folder is for, so that the folder can be deleted once that is gone.
LOCK_FILE = "lock"  # A builder holds it.


class HistoryPaths(NamedTuple):
    """Where one root's history is kept."""

    root: str
    folder: str  # This root's own.
    shared_folder: str  # The same for every worktree of the repository.
    main_root: str  # The root that the shared folder belongs to.

    @classmethod
    def of(cls, locations: Locations) -> "HistoryPaths":
        """Return the paths for the root of `locations`. The main checkout's own folder is the shared one."""
        names = os.path.basename(locations.index), os.path.basename(locations.state_dir)
        folder, shared_folder = (os.path.join(locations.cache, "history", name) for name in names)
        return cls(locations.root, folder, shared_folder, locations.main_root)

    @property
    def failure(self) -> str:
        """The file that says why the last attempt to read the history failed. It is absent if that succeeded."""
        return os.path.join(self.folder, "failure")

    @property
    def database(self) -> str:
        """The file that holds the history of this root's HEAD."""
        return os.path.join(self.folder, f"head-{FORMAT}.sqlite3")


def git_fingerprint(root: str) -> str:
    """Return a value that changes whenever HEAD may have, without running git. It is empty where there is no git."""
    checkout = checkout_of(root)
    if checkout is None:
        return ""
    own = git_folder(checkout)
    common = own
    with suppress(OSError), open(f"{own}/commondir", encoding="utf-8", errors="surrogateescape") as file:
        common = os.path.join(own, file.readline(4096).strip())  # Only a worktree has this file.
    files = [f"{own}/HEAD", f"{own}/reftable", f"{common}/reftable", f"{common}/packed-refs", f"{common}/shallow"]
    with suppress(OSError), open(f"{own}/HEAD", encoding="utf-8", errors="surrogateescape") as head:
        files.append(f"{common}/{head.readline(1000).removeprefix('ref:').strip()}")
    prints = list(map(fingerprint, files))
    return TOO_RECENT if TOO_RECENT in prints else " ".join(prints)
