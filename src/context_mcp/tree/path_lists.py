"""Search a sorted list of paths without reading all of it."""

from bisect import bisect_left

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
