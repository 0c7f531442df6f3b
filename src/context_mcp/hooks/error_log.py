"""Record a hook's faults and the events that it ignores, and word them for `status`.

Clients hide a successful hook's stderr, so both are kept in files beside the store.
"""

import os
import sys
import time
from contextlib import suppress

from context_mcp.base.clients.events import ForeignEventError, UnknownEventError
from context_mcp.base.errors import ContextError
from context_mcp.base.files import digest, write_atomically
from context_mcp.base.locations import Locations
from context_mcp.base.redaction import redact

_LARGEST_LOG_BYTES = 200_000
_LONGEST_MESSAGE = 8000
_LOG = "hooks.log"
_IGNORED = "ignored-events"
_NOTICE_SECONDS = 7 * 24 * 3600


def log_fault(error: BaseException, locations: Locations | None = None) -> None:
    """Write `error` to stderr and, given `locations`, to the repository's hook log."""
    import traceback

    message = str(error) if isinstance(error, ContextError) else "".join(traceback.format_exception(error))
    message = redact(message[:_LONGEST_MESSAGE])
    with suppress(OSError, ValueError):
        print(f"context-mcp hook: {message.rstrip()}", file=sys.stderr, flush=True)
    if locations is not None:
        with suppress(OSError):
            _append(os.path.join(locations.state_dir, _LOG), f"{time.strftime('%F %T')} {message.rstrip()}\n")


def record_ignored(error: ForeignEventError | UnknownEventError, client: str, locations: Locations) -> None:
    """Note that the hook installed for `client` ignored an event.

    Each client and cause has one small file, which the next such event replaces, so the record cannot grow.
    """
    if isinstance(error, ForeignEventError):
        cause = error.sender
        notice = (
            f"The {client} hook ignored an event that came from {error.sender}, "
            "which gets context only from hooks of its own (see `context-mcp install`)."
        )
    else:
        cause = "unknown"
        notice = f"The {client} hook ignored an event named {error.name[:60]!a}, which it does not know."
    with suppress(OSError):
        os.makedirs(locations.state_dir, mode=0o700, exist_ok=True)
        write_atomically(os.path.join(locations.state_dir, _IGNORED, digest(f"{client} {cause}")), notice.encode())


def hook_notices(locations: Locations) -> list[str]:
    """Return sentences for `status` about the faults and the ignored events of the last seven days."""
    notices = []
    log = os.path.join(locations.state_dir, _LOG)
    if when := _recent_change(log):
        notices.append(f"A hook last logged a fault on {when}. See {log}.")
    folder = os.path.join(locations.state_dir, _IGNORED)
    with suppress(OSError):
        for name in sorted(os.listdir(folder)):
            path = os.path.join(folder, name)
            if not name.endswith(".tmp") and (when := _recent_change(path)):
                with open(path, encoding="utf-8", errors="replace") as file:
                    notices.append(f"{file.read()} This last happened on {when}.")
    return notices


def _recent_change(path: str) -> str | None:
    """Return the local time at which the file was written, or None if it is absent or too old to mention."""
    try:
        changed = os.path.getmtime(path)
    except OSError:
        return None
    if time.time() - changed > _NOTICE_SECONDS:
        return None
    return time.strftime("%Y-%m-%d at %H:%M", time.localtime(changed))


def _append(path: str, line: str) -> None:
    """Add a line to the log, first moving a full log aside."""
    os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
    if os.path.exists(path) and os.path.getsize(path) > _LARGEST_LOG_BYTES:
        os.replace(path, f"{path}.1")
    with open(path, "a", encoding="utf-8", errors="replace") as log:
        log.write(line)
