"""Read a file of the tree, refusing whatever is not a regular text file within the root.

Two kinds of file are given in another form than they are stored in: see `as_served`. Offsets, line numbers and digests
everywhere else are those of that form.
"""

import errno
import os
import stat
from contextlib import suppress
from functools import lru_cache

from context_mcp.base.errors import NotFoundError, RefusedError, UnreadableError
from context_mcp.base.files import TOO_RECENT, decode, encoding_of, fingerprint, inside
from context_mcp.tree import specifications
from context_mcp.tree.formats import NOTEBOOK, format_of
from context_mcp.tree.listing import Scope
from context_mcp.tree.parsing.document import Document, parse_cached

# A pipe must not block the open, and a file that has just become a link must not be followed.
_FLAGS = os.O_RDONLY | getattr(os, "O_NONBLOCK", 0) | getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_BINARY", 0)
_NOTEBOOK_ALLOWANCE = 32  # With its outputs, a notebook's file may be this many times the limit for a document.


def read_text(root: str, path: str, max_bytes: int) -> str:
    """Return the decoded text of a file, given its real path from `root`. Raises as `read_bytes` does."""
    return decode(read_bytes(root, path, max_bytes))


def read_bytes(root: str, path: str, max_bytes: int) -> bytes:
    """Return the content of a file as it is served, given its real path from `root`.

    Raises NotFoundError if it is missing, RefusedError if it is reached through a link, and UnreadableError if it is
    over `max_bytes`, is not text, is a broken notebook or cannot be read.
    """
    if format_of(path) is not NOTEBOOK:
        return as_served(path, _read_stored(root, path, max_bytes))
    known = fingerprint(os.path.join(root, path))
    read = _read_notebook.__wrapped__ if known == TOO_RECENT else _read_notebook
    return read(root, path, max_bytes, known)


def as_served(path: str, data: bytes) -> bytes:
    """Return a notebook as Markdown, a specification that is JSON on one line with a line for each key, or else `data`.

    Raises UnreadableError if a notebook is broken.
    """
    if format_of(path) is NOTEBOOK:
        from context_mcp.tree.parsing.notebook import as_markdown

        try:
            return as_markdown(decode(data)).encode("utf-8", "replace")
        except ValueError as error:
            raise UnreadableError(f"{path} is not a valid notebook: {error}.") from None
    if path.lower().endswith(specifications.SUFFIXES) and specifications.is_specification(path, text := decode(data)):
        from context_mcp.tree.parsing.openapi import indented  # Late, since it loads the YAML parser.

        if (spread := indented(text)) is not text:
            return spread.encode("utf-8", "replace")
    return data


@lru_cache(maxsize=16)  # One call reads a file several times, and a notebook's outputs are slow to pass over.
def _read_notebook(root: str, path: str, max_bytes: int, _fingerprint: str) -> bytes:
    data = as_served(path, _read_stored(root, path, max_bytes, _NOTEBOOK_ALLOWANCE))
    if len(data) > max_bytes:
        raise _size_error(path, max_bytes)
    return data


def _read_stored(root: str, path: str, max_bytes: int, allowance: int = 1) -> bytes:
    """Return the bytes of a text file that has at most `allowance` times `max_bytes`."""
    try:
        descriptor = os.open(os.path.join(root, path), _FLAGS)
        try:
            if not _is_at(descriptor, root, path):
                raise _link_error(path)
            status = os.fstat(descriptor)
            if not stat.S_ISREG(status.st_mode):
                raise UnreadableError(f"{path} is not a regular file.")
            if status.st_size > max_bytes * allowance:
                raise _size_error(path, max_bytes, allowance)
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


def _size_error(path: str, max_bytes: int, allowance: int = 1) -> UnreadableError:
    times = f"{allowance} times " if allowance > 1 else ""
    return UnreadableError(f"{path} is over {times}the limit of {max_bytes:,} bytes (limits.document_bytes).")


def _link_error(path: str) -> RefusedError:
    return RefusedError(f"{path} is reached through a link, and is not served.")


def read_document(root: str, path: str, scope: Scope) -> Document:
    """Read and parse a file, within the limits of `scope`. Raises as `read_bytes` does."""
    return parse_cached(path, read_text(root, path, scope.document_bytes), scope.front_matter_bytes)
