"""Keep, beside the index, which files are old versions or translations. Hooks on tool events load no tree to ask."""

import marshal
import os
from contextlib import suppress

from context_mcp.base.files import read_cache, write_cache

_FILE = "editions.bin"


def save(folder: str, stand_ins: dict[str, str]) -> None:
    """Write `stand_ins` into the index's folder, if they have changed. `Tree.stand_ins` says what they are."""
    if stand_ins != load(folder):
        write_cache(os.path.join(folder, _FILE), marshal.dumps(stand_ins))


def load(folder: str) -> dict[str, str]:
    """Return what was last saved in the index's folder, or nothing."""
    with suppress(EOFError, ValueError, TypeError):
        return dict(marshal.loads(read_cache(os.path.join(folder, _FILE)) or b""))
    return {}
