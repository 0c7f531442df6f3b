"""Read a file's text. `tree.reading` does more, but loads the parsers, which a tool event must not."""

import os
import stat

from context_mcp.base.files import decode, inside

# A pipe must not block the open, and a file that has just become a link must not be followed.
_FLAGS = getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_NOFOLLOW", 0)


def text_of(root: str, path: str, max_bytes: int) -> str:
    """Return the text at `path` from `root`. It is empty unless that is a regular file, within `max_bytes`."""
    if inside(root, path) != path:  # It is reached through a link.
        return ""
    try:
        with open(os.path.join(root, path), "rb", opener=lambda name, flags: os.open(name, flags | _FLAGS)) as file:
            status = os.fstat(file.fileno())
            return decode(file.read()) if stat.S_ISREG(status.st_mode) and status.st_size <= max_bytes else ""
    except OSError:
        return ""
