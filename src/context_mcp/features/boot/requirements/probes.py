"""Find out whether servers work: the trusted ones only, side by side, and not again for a while."""

import json
import os
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import NamedTuple

from context_mcp.base.errors import StoreError
from context_mcp.base.files import digest, write_atomically
from context_mcp.base.locations import Locations
from context_mcp.core.workspace import Workspace
from context_mcp.features.boot.requirements.servers import Server
from context_mcp.store.trust import is_trusted

_PROBING = "CONTEXT_MCP_PROBING"  # Set for what a probe starts, which may be us under another name.
_DEFAULT_SECONDS, _MOST_SECONDS = 3.0, 30.0
_GRACE_SECONDS = 1.0
_SUCCESS_LASTS_SECONDS = 900
_FAILURE_LASTS_SECONDS = 60


class ProbeResult(NamedTuple):
    problem: str = ""  # Empty if it works.
    checked: bool = True


def probe(workspace: Workspace, root: str, servers: Iterable[Server]) -> dict[str, ProbeResult]:
    locations, seconds = workspace.locations, _seconds(workspace.locations)
    folders = dict.fromkeys(("workspaceFolder", "CLAUDE_PROJECT_DIR"), root) | {"userHome": os.path.expanduser("~")}
    values = locations.environ | folders
    outcomes: dict[str, ProbeResult] = {}
    threads = []

    def run(server: Server, path: str) -> None:
        outcomes[server.name] = outcome = _greeted(server, root, locations, seconds)
        with suppress(OSError):
            write_atomically(path, json.dumps(outcome).encode())

    for server in servers:
        filled = server.filled(values)
        key = digest(json.dumps([filled.digest, root, locations.environ.get("PATH"), locations.offline, seconds]))
        path = os.path.join(locations.cache, "probes", f"{key}.json")
        known = _without_probing(workspace, server, values) or _cached(path)
        outcomes[server.name] = known or _late(seconds)
        if known is None:
            threads.append(threading.Thread(target=run, args=(filled, path), daemon=True))
            threads[-1].start()
    # Looking up a host, or an answer that trickles in, can outlast a socket's time-out.
    deadline = time.monotonic() + seconds + _GRACE_SECONDS
    for thread in threads:
        thread.join(max(0, deadline - time.monotonic()))
    return dict(outcomes)


def _without_probing(workspace: Workspace, server: Server, values: dict[str, str]) -> ProbeResult | None:
    if server.is_ours:
        return ProbeResult()
    if server.unchecked or workspace.locations.flag(_PROBING):
        return ProbeResult(server.unchecked or "this is itself a probe", checked=False)
    try:
        if not is_trusted(workspace.store, server.digest):
            return ProbeResult("awaiting `context-mcp trust`", checked=False)
    except StoreError:
        return ProbeResult("the store that records trust is unavailable", checked=False)
    unset = [name for name, is_needed in server.placeholders.items() if is_needed and name not in values]
    if not all(name.isidentifier() for name in unset):
        return ProbeResult("only the client has its settings", checked=False)
    return ProbeResult(f"needs the variable {unset[0]}") if unset else None


def _greeted(server: Server, root: str, locations: Locations, seconds: float) -> ProbeResult:
    from context_mcp.features.boot.requirements.handshake import FailedError, UncheckedError, greet

    try:
        greet(server, root, locations.environ | {_PROBING: "1"}, seconds, offline=locations.offline)
    except TimeoutError:
        return _late(seconds)
    except (FailedError, UncheckedError) as error:
        return ProbeResult(str(error), checked=isinstance(error, FailedError))
    return ProbeResult()


def _late(seconds: float) -> ProbeResult:
    return ProbeResult(f"did not answer in {seconds:g} s")


def _cached(path: str) -> ProbeResult | None:
    with suppress(OSError, ValueError, TypeError), open(path, "rb") as file:
        outcome = ProbeResult._make(json.load(file))
        lasts = _FAILURE_LASTS_SECONDS if outcome.problem else _SUCCESS_LASTS_SECONDS
        if abs(time.time() - os.path.getmtime(path)) < lasts:
            return outcome
    return None


def _seconds(locations: Locations) -> float:
    with suppress(ValueError):
        if (asked := float(locations.environ.get("CONTEXT_MCP_PROBE_SECONDS", ""))) > 0:
            return min(asked, _MOST_SECONDS)
    return _DEFAULT_SECONDS
