"""When each client last reached the server, and last ran a hook, for `status --probe`.

The ledger cannot tell: it names no client, and has no row for a hook with nothing to say. So each client and door has
an empty file beside the store, whose time is that of the last call.
"""

import os
from contextlib import suppress
from typing import Literal

from context_mcp.base.clients import CLIENTS, client_named
from context_mcp.base.locations import Locations

Door = Literal["server", "hook"]


def note_call(locations: Locations, client: str, door: Door) -> None:
    """Record that a client, given by our name for it or by its own, has just called. An unknown one is passed over."""
    known = client_named(client)
    if client not in CLIENTS and not any(part in client.lower() for part in known.handshake):
        return
    path = _path(locations, known.name, door)
    with suppress(OSError):
        if not os.path.exists(path):
            os.makedirs(locations.state_dir, mode=0o700, exist_ok=True)
            os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
        os.utime(path)


def last_call(locations: Locations, client: str, door: Door) -> float | None:
    """Return when the client last called, in seconds since the epoch, or None if that was never recorded."""
    try:
        return os.path.getmtime(_path(locations, client, door))
    except OSError:
        return None


def _path(locations: Locations, client: str, door: Door) -> str:
    return os.path.join(locations.state_dir, f"last-{door}-{client}")
