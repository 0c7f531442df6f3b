"""Reclaim disk space once a day, in whichever process uses an index first. Other calls pay for one `stat`."""

import os
import time
from contextlib import suppress

_MARKER = "reclaimed"
_PERIOD_SECONDS = 86_400
_WORK_SECONDS = 0.5  # A person may be waiting. What is left is done by the next call.


def reclaim_if_due(index_folder: str) -> None:
    """Clear out the cache folder that holds `index_folder`, unless that was done within the last day."""
    cache, name = os.path.split(os.path.dirname(index_folder))
    if name != "index":  # The index of upkeep's copy of a tree, which lies in no cache folder of its own.
        return
    marker = os.path.join(cache, _MARKER)
    with suppress(OSError):
        if abs(time.time() - os.stat(marker).st_mtime) < _PERIOD_SECONDS:
            return
    from context_mcp.tree.reclaim import reclaim  # Kept off the path of most hooks.

    with suppress(OSError):
        with open(marker, "w"):  # First, so that other processes do not start on the same work.
            os.utime(marker)
        if not reclaim(cache, _WORK_SECONDS):
            os.unlink(marker)
