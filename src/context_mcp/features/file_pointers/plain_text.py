"""Read a file's text. `tree.reading` does more, but loads the parsers, which a tool event must not."""

import os
import stat

from context_mcp.base.errors import ContextError
from context_mcp.base.files import cautious_opener, decode, inside


def text_of(root: str, path: str, max_bytes: int) -> str:
    """Return the text at `path` from `root`. It is empty unless that is a regular file, within `max_bytes`."""
    if inside(root, path) != path:  # It is reached through a link.
        return ""
    try:
        with open(os.path.join(root, path), "rb", opener=cautious_opener) as file:
            status = os.fstat(file.fileno())
            return decode(file.read()) if stat.S_ISREG(status.st_mode) and status.st_size <= max_bytes else ""
    except OSError:
        return ""


def indexed_text_of(root: str, path: str, max_bytes: int) -> str:
    """Return a document's text in the form that the index's offsets count in. It is empty if it cannot be read."""
    text = "" if path.lower().endswith((".ipynb", ".json")) else text_of(root, path, max_bytes)
    if text and "data:" not in text:
        return text
    from context_mcp.tree import inline_images, reading  # Few documents are served in another form than is stored.

    try:
        return inline_images.named(path, reading.read_text(root, path, max_bytes))
    except ContextError:
        return ""
