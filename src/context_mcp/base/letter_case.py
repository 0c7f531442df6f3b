"""Find a path's own spelling, on a file system that accepts any letter case, as macOS's usually does.

`os.path.realpath` does this on Windows. On macOS it leaves each name as it was typed.
"""

import os

from context_mcp.base.accents import composed


def folded(path: str) -> str:
    """Return the form in which two spellings of one path are equal."""
    return composed(path).casefold()


def is_same_place(path: str, other: str) -> bool:
    """Return whether two paths are spellings of one existing file or folder."""
    try:
        return folded(path) == folded(other) and os.path.samestat(os.lstat(path), os.lstat(other))
    except (OSError, ValueError):
        return False


def ignores_case(path: str) -> bool:
    """Return whether some name in the absolute `path` could be written in another letter case."""
    parent, name = os.path.split(path)
    if not name:
        return False
    other = os.path.join(parent, name.swapcase())
    return (other != path and is_same_place(path, other)) or ignores_case(parent)


def as_listed(path: str) -> str:
    """Return the absolute `path` with each name as its folder lists it."""
    return _as_listed(path) if ignores_case(path) else path


def _as_listed(path: str) -> str:
    parent, name = os.path.split(path)
    if not name:
        return path
    try:
        names = os.listdir(parent)
    except OSError:
        names = []
    if name not in names:
        name = next((other for other in names if folded(other) == folded(name)), name)
    return os.path.join(_as_listed(parent), name)
