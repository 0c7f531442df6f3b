"""Note the state of a working tree, so that a later change can be told from the work that was already there.

A baseline is a file in the cache. It holds HEAD, and a stamp for each file that differed from it. Of those, the tracked
files without secrets are also copied, so that a further edit to one is judged by itself.
"""

import json
import os
import time
from contextlib import suppress

from context_mcp.base.errors import UsageError
from context_mcp.base.files import write_atomically
from context_mcp.base.git import git
from context_mcp.base.redaction import redact
from context_mcp.features.impact.change import (
    MOST_FILES,
    ChangeRequest,
    EarlierFile,
    list_change,
    stamp_of,
    working_text,
)
from context_mcp.tree.listing import Listing

_MOST_COPIED_CHARACTERS = 1_000_000  # Of all the files together, since a prompt waits for this.
_KEPT_SECONDS = 2 * 86_400


def save_baseline(listing: Listing, file: str) -> None:
    """Write the tree's baseline to `file`, and delete old ones beside it. Without git or a cache, none is kept."""
    _remove_old(file)
    with suppress(UsageError, OSError):
        began_at = int(time.time())
        head, paths = list_change(listing, ChangeRequest())
        copies = _copies(listing.root, paths) if paths else {}
        files = {path: EarlierFile(stamp_of(listing.root, path), copies.get(path)) for path in paths}
        write_atomically(file, json.dumps([listing.root, head, began_at, files]).encode())


def change_since_baseline(root: str, file: str) -> ChangeRequest | None:
    """Return the request for all that has changed since `save_baseline`, or None if `file` holds none for this root."""
    try:
        with open(file, encoding="utf-8") as stream:
            saved_root, head, began_at, files = json.load(stream)
    except (OSError, ValueError):
        return None
    if saved_root != root:
        return None
    times = git(root, "log", "--format=%ct", f"{head}..HEAD", "--") if head else None
    # An older commit came with a pull or another branch, and is someone else's work.
    has_only_new_commits = times is not None and all(int(at) >= began_at for at in times.split())
    earlier = {path: EarlierFile(*values) for path, values in files.items()}
    return ChangeRequest(since=head if has_only_new_commits else "", earlier=earlier)


def _copies(root: str, paths: list[str]) -> dict[str, str]:
    """Return the text of the tracked files that hold no secret, as far as there is room."""
    tracked = set((git(root, "ls-files", "-z") or "").split("\0"))
    copies = {}
    room = _MOST_COPIED_CHARACTERS
    for path in [path for path in paths if path in tracked][:MOST_FILES]:
        text = working_text(root, path)
        if text is not None and len(text) <= room:
            room -= len(text)
            if redact(text) == text:
                copies[path] = text
    return copies


def _remove_old(file: str) -> None:
    """Delete `file`, and the baselines of conversations that ended long ago."""
    with suppress(OSError), os.scandir(os.path.dirname(file)) as entries:
        for entry in entries:
            with suppress(OSError):  # Another hook may be doing the same.
                if entry.path == file or entry.stat().st_mtime < time.time() - _KEPT_SECONDS:
                    os.remove(entry.path)
