"""Arithmetic on paths from the root. Nothing here reads the disk."""

import posixpath
from bisect import bisect_left
from functools import lru_cache

from context_mcp.tree.conventions import folders_above


def beneath(paths: list[str], folder: str) -> range:
    """Return the positions in sorted `paths` of those beneath `folder`, where "" is the root."""
    if not folder:
        return range(len(paths))
    return range(bisect_left(paths, f"{folder}/"), bisect_left(paths, f"{folder}0"))  # "0" sorts just after "/".


def closest(paths: list[str], origin: str) -> range:
    """Return the positions in sorted `paths` of those that share the most leading folders with `origin`."""
    for folder in folders_above(origin):
        if found := beneath(paths, folder):
            return found
    return range(len(paths))


@lru_cache(maxsize=4096)
def join(folder: str, path: str) -> str | None:
    """Return `path` as seen from `folder`, or None if that leaves the root."""
    joined = posixpath.normpath(path.lstrip("/") if path.startswith("/") else posixpath.join(folder, path))
    if joined == ".." or joined.startswith("../"):
        return None
    return "" if joined == "." else joined
