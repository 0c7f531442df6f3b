"""Save the last walk for hooks.

Each hook is a new process, and checking a walk's fingerprints costs far less than walking.
"""

import marshal
import os
from contextlib import suppress
from dataclasses import astuple
from typing import NamedTuple

from context_mcp.base.files import digest, read_cache, write_cache
from context_mcp.base.git import settings_environment
from context_mcp.tree.listing import Listing, Scope
from context_mcp.version import __version__

_FILE = "walk.bin"
_FORMAT = 7  # Raise it with any change to what a walk finds or fingerprints.


class Walk(NamedTuple):
    """What one process found, for the next to start from."""

    listing: Listing
    listed: dict[str, bool]  # The data files, and whether each is private.
    generation: int  # Of the index whose guides listed them.
    settings: dict[str, str]  # The fingerprints of the sites' configuration, which decides the editions.


def save(folder: str, walk: Walk) -> None:
    """Write `walk` into the index's folder."""
    found = {name: value for name, value in vars(walk.listing).items() if name != "scope"}
    found["files"] = "\0".join(walk.listing.files)  # Marshal sorts a set, which is slow for a large one.
    data = marshal.dumps((_version(), astuple(walk.listing.scope), found, *walk[1:]))
    write_cache(os.path.join(folder, _FILE), data)


def load(folder: str, scope: Scope) -> Walk | None:
    """Return the walk saved in `folder` by this release under this scope, or None. It may be out of date."""
    with suppress(EOFError, ValueError, TypeError):
        version, its_scope, found, *rest = marshal.loads(read_cache(os.path.join(folder, _FILE)) or b"")
        if (version, its_scope) == (_version(), astuple(scope)):
            found["files"] = set(found["files"].split("\0")) if found["files"] else set()
            return Walk(Listing(scope=scope, **found), *rest)
    return None


def root_of(folder: str) -> str | None:
    """Return the root whose walk is kept in `folder`, whichever release saved it."""
    with suppress(EOFError, ValueError, TypeError, LookupError):
        return str(marshal.loads(read_cache(os.path.join(folder, _FILE)) or b"")[2]["root"])
    return None


def _version() -> str:
    return f"{__version__} {_FORMAT} {digest(ascii(settings_environment()))}"
