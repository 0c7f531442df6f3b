"""Read a file of the tree, refusing whatever is not a regular text file within the root."""

import errno
import os
import stat
from contextlib import suppress

from context_mcp.base.errors import NotFoundError, RefusedError, UnreadableError
from context_mcp.base.files import decode, encoding_of, inside
from context_mcp.tree.listing import Scope
from context_mcp.tree.parsing.document import Document, parse_cached

# A pipe must not block the open, and a file that has just become a link must not be followed.
_FLAGS = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_BINARY", 0)


def read_text(root: str, path: str, max_bytes: int) -> str:
    """Return the decoded text of a file, given its real path from `root`. Raises as `read_bytes` does."""
    return decode(read_bytes(root, path, max_bytes))


def read_bytes(root: str, path: str, max_bytes: int) -> bytes:
    """Return the content of a file, given its real path from `root`.

    Raises NotFoundError if it is missing, RefusedError if it is reached through a link, and UnreadableError if it is
    over `max_bytes`, is not text or cannot be read.
    """
    try:
        descriptor = os.open(os.path.join(root, path), _FLAGS)
        try:
            if not _is_at(descriptor, root, path):
                raise _link_error(path)
            status = os.fstat(descriptor)
            if not stat.S_ISREG(status.st_mode):
                raise UnreadableError(f"{path} is not a regular file.")
            if status.st_size > max_bytes:
                raise UnreadableError(f"{path} is over the limit of {max_bytes:,} bytes (limits.document_bytes).")
            with open(descriptor, "rb", buffering=0, closefd=False) as file:
                data: bytes = file.read()
        finally:
            os.close(descriptor)
    except (FileNotFoundError, NotADirectoryError):
        raise NotFoundError(f"{path} no longer exists. Use route to find where its content went.") from None
    except OSError as error:
        if error.errno == errno.ELOOP:
            raise _link_error(path) from None
        raise UnreadableError(f"{path} cannot be read: {error.strerror}.") from None
    opening = decode(data[:8192]) if b"\0" in data[:8192] else ""
    if opening.count("\0") > 1 + len(opening) // 200:  # One stray NUL does not make a file binary.
        raise UnreadableError(f"{path} is binary, or UTF-16 without a byte-order mark. Save it as UTF-8.")
    return data


def encoding_problem(data: bytes) -> str:
    """Return what to tell the owner of a file that is neither UTF-8 nor UTF-16, or "" for any other."""
    encoding = encoding_of(data)
    try:
        data.decode("utf-8" if encoding == "cp1252" else encoding)
    except UnicodeDecodeError:
        reading = "it is read as Windows-1252" if encoding == "cp1252" else "some of its bytes are unreadable"
        return (
            f"not UTF-8 or UTF-16, so {reading} and may be garbled. Save it as UTF-8, or convert it from its "
            "encoding (such as GBK or CP1251) with `iconv -f ENCODING -t UTF-8`"
        )
    return ""


def _is_at(descriptor: int, root: str, path: str) -> bool:
    """Whether an open file really lies at `path`. Linux answers in one call, with no gap between check and use."""
    with suppress(OSError):
        if os.readlink(f"/proc/self/fd/{descriptor}") == f"{root}/{path}":
            return True
    real = inside(root, path)
    return real is not None and os.path.normcase(real) == os.path.normcase(path)


def _link_error(path: str) -> RefusedError:
    return RefusedError(f"{path} is reached through a link, and is not served.")


def read_document(root: str, path: str, scope: Scope) -> Document:
    """Read and parse a file, within the limits of `scope`. Raises as `read_bytes` does."""
    return parse_cached(path, read_text(root, path, scope.document_bytes), scope.front_matter_bytes)
