"""How much disk space context-mcp uses."""

import os
from contextlib import suppress

from context_mcp.base.locations import Locations


def disk_usage(locations: Locations) -> dict[str, int]:
    """Return the bytes used by this root's index, by this repository's state, and by all repositories together."""
    return {
        "index_bytes": _size(locations.index),
        "state_bytes": _size(locations.state_dir),
        "total_bytes": _size(locations.cache) + _size(locations.state),
    }


def _size(folder: str) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(OSError):  # Another process may remove a file meanwhile.
                total += os.lstat(os.path.join(parent, name)).st_size
    return total
