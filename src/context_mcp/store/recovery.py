"""Find stores that need a person: those set aside as corrupt, and those left behind by a moved repository.

The bundle asks at the start of each conversation, so this module imports little.
"""

import os

from context_mcp.base.locations import Locations
from context_mcp.store.sqlite import CORRUPT


def set_aside_stores(locations: Locations) -> list[str]:
    """The paths of this repository's stores that were set aside as corrupt, oldest first."""
    folder, name = os.path.split(locations.store)
    try:
        entries = sorted(os.listdir(folder))
    except OSError:
        return []
    return [
        os.path.join(folder, entry)
        for entry in entries
        if entry.startswith(name + CORRUPT) and not entry.endswith(("-wal", "-shm"))
    ]


def store_notices(locations: Locations) -> list[str]:
    """What a person should know about this repository's stores, each with its remedy. For `status`."""
    from context_mcp.store.orphans import notice_of, orphans

    corrupt = [
        f"A corrupt store was set aside as {path}, so its memories, plans, ledger, tokens and trust are not in use. "
        "Restore a backup with `context-mcp store import`, if you have one. "
        "This notice stays until you delete that file or move it out of its folder."
        for path in set_aside_stores(locations)
    ]
    return corrupt + [notice_of(orphan) for orphan in orphans(locations) if orphan.is_related]
