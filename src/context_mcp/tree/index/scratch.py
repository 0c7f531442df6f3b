"""Where indexes are kept while the cache folder cannot be used."""

import os
import stat
import tempfile

PREFIX = "context-mcp-"


def scratch_cache() -> str:
    """Return this user's stand-in for the cache folder. It is the same each time, so that hooks share one index."""
    user = os.getuid() if hasattr(os, "getuid") else "user"
    return os.path.join(tempfile.gettempdir(), f"{PREFIX}cache-{user}")


def make_scratch_cache() -> str:
    """Create that folder and return it; or a new one with a random name, if someone else could write to it."""
    folder = scratch_cache()
    try:
        os.mkdir(folder, 0o700)
    except FileExistsError:
        if not is_own_folder(folder):
            return tempfile.mkdtemp(prefix=PREFIX)
    return folder


def is_own_folder(path: str) -> bool:
    """Whether `path` is a real folder, not a link, to which only this user has access."""
    try:
        status = os.lstat(path)
    except OSError:
        return False
    is_private = os.name != "posix" or (status.st_uid == os.getuid() and not status.st_mode & 0o077)
    return stat.S_ISDIR(status.st_mode) and is_private
