"""Find out whether MCP servers work, by starting or connecting to each and making a handshake.

Only trusted servers are probed, side by side, and each result is cached for a while.
"""

import http.client
import json
import os
import threading
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterable, Mapping
from contextlib import closing, suppress
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from context_mcp.base.errors import StoreError
from context_mcp.base.files import digest, write_atomically
from context_mcp.base.locations import Locations
from context_mcp.base.mcp_client import (
    LONGEST_LINE_BYTES,
    STATELESS,
    Message,
    greetings,
    lines_until,
    response_in,
    stdio_server,
)
from context_mcp.base.programs import find_program
from context_mcp.base.urls import is_loopback
from context_mcp.core.workspace import Workspace
from context_mcp.features.boot.requirements.servers import Server
from context_mcp.store.trust import is_trusted

_PROBING = "CONTEXT_MCP_PROBING"  # Set for what a probe starts, which may be us under another name.
_DEFAULT_SECONDS = 3.0
_MOST_SECONDS = 30.0
_GRACE_SECONDS = 1.0
_SUCCESS_LASTS_SECONDS = 900
_FAILURE_LASTS_SECONDS = 60

SIGN_IN = "it asks for a sign-in"


class ProbeResult(NamedTuple):
    """What is wrong with a server. If it was not `checked`, `problem` says why not."""

    problem: str = ""  # Empty if it works.
    checked: bool = True


def probe(workspace: Workspace, root: str, servers: Iterable[Server]) -> dict[str, ProbeResult]:
    """Return the result for each server, by its name, within the time limit for one probe."""
    locations = workspace.locations
    seconds = _seconds(locations)
    folders = dict.fromkeys(("workspaceFolder", "CLAUDE_PROJECT_DIR"), root) | {"userHome": os.path.expanduser("~")}
    values = locations.environ | folders
    results: dict[str, ProbeResult] = {}
    threads = []

    def run(server: Server, path: str) -> None:
        results[server.name] = result = probe_now(server, root, locations, seconds)
        with suppress(OSError):
            write_atomically(path, json.dumps(result).encode())

    for server in servers:
        filled = server.filled(values)
        key = digest(json.dumps([filled.digest, root, locations.environ.get("PATH"), locations.offline, seconds]))
        path = os.path.join(locations.cache, "probes", f"{key}.json")
        known = _without_probing(workspace, server, values) or _cached(path)
        results[server.name] = known or _timed_out(seconds)
        if known is None:
            threads.append(threading.Thread(target=run, args=(filled, path), daemon=True))
            threads[-1].start()
    # Looking up a host, or an answer that trickles in, can outlast a socket's time-out.
    deadline = time.monotonic() + seconds + _GRACE_SECONDS
    for thread in threads:
        thread.join(max(0, deadline - time.monotonic()))
    return dict(results)


def _without_probing(workspace: Workspace, server: Server, values: dict[str, str]) -> ProbeResult | None:
    """Return the result for a server that need not or must not be probed, and None for any other."""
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


def probe_now(server: Server, root: str, locations: Locations, seconds: float) -> ProbeResult:
    """Make the handshake, and turn any failure into a result. The caller must know that the server is trusted."""
    try:
        _handshake(server, root, locations.environ | {_PROBING: "1"}, seconds, offline=locations.offline)
    except TimeoutError:
        return _timed_out(seconds)
    except (_FailedError, _UncheckedError) as error:
        return ProbeResult(str(error), checked=isinstance(error, _FailedError))
    return ProbeResult()


def _timed_out(seconds: float) -> ProbeResult:
    return ProbeResult(f"did not answer in {seconds:g} s")


def _cached(path: str) -> ProbeResult | None:
    """Return the result saved at `path`, unless there is none or it has expired."""
    with suppress(OSError, ValueError, TypeError), open(path, "rb") as file:
        result = ProbeResult._make(json.load(file))
        lasts = _FAILURE_LASTS_SECONDS if result.problem else _SUCCESS_LASTS_SECONDS
        if abs(time.time() - os.path.getmtime(path)) < lasts:
            return result
    return None


def _seconds(locations: Locations) -> float:
    """Return the time limit for a probe."""
    with suppress(ValueError):
        asked = float(locations.environ.get("CONTEXT_MCP_PROBE_SECONDS", ""))
        if asked > 0:
            return min(asked, _MOST_SECONDS)
    return _DEFAULT_SECONDS


class _FailedError(Exception):
    """The server does not work. The message never quotes it, since its output may hold a secret."""


class _UncheckedError(Exception):
    """Whether the server works cannot be told from here."""


def _handshake(server: Server, root: str, environ: Mapping[str, str], seconds: float, *, offline: bool) -> None:
    """Return if the server completes a handshake in time, or raise _FailedError, _UncheckedError or TimeoutError."""
    if server.command:
        _over_stdio(server, os.path.join(root, server.cwd), {**environ, **server.env}, time.monotonic() + seconds)
    else:
        _over_http(server, time.monotonic() + seconds, offline)


def _try_greetings(ask: Callable[[Message], Message]) -> None:
    """Send each opening request through `ask`, until the server accepts one."""
    for number, (method, params) in enumerate(greetings("context-mcp-probe").items(), 1):
        result = ask({"jsonrpc": "2.0", "id": number, "method": method, "params": params}).get("result")
        if isinstance(result, dict) and not result.keys().isdisjoint(("protocolVersion", "supportedVersions")):
            return
    raise _FailedError("refused the handshake")


def _over_stdio(server: Server, folder: str, environ: dict[str, str], deadline: float) -> None:
    """Start the server in `folder`, make the handshake over its pipes, and end it."""
    command = os.path.join(folder, server.command) if os.path.dirname(server.command) else server.command
    try:
        program = find_program(command, path=environ.get("PATH"))
        if program is None:
            raise _FailedError("cannot start: its command is not found")
        with stdio_server([program, *server.args], folder, environ) as send:
            _try_greetings(lambda request: send(request, deadline))
    except TimeoutError:
        raise
    except EOFError:
        raise _FailedError("exited before the handshake") from None
    except (OSError, ValueError) as error:
        raise _FailedError(f"cannot start: {getattr(error, 'strerror', 'its definition is invalid')}") from None


def _over_http(server: Server, deadline: float, offline: bool) -> None:
    """Make the handshake over HTTP, and close any session that it opens."""
    # Without the handlers for redirects and files: only the approved address gets the headers.
    opener = urllib.request.OpenerDirector()
    opener.add_handler(urllib.request.HTTPHandler())

    def send(method: str, data: bytes | None, headers: dict[str, str]) -> Any:
        request = urllib.request.Request(server.url, data, server.headers | headers, method=method)
        return opener.open(request, timeout=max(0.01, deadline - time.monotonic()))

    def ask(request: Message) -> Message:
        headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
        if request["method"] != "initialize":
            headers |= {"MCP-Protocol-Version": STATELESS, "Mcp-Method": request["method"]}
        with closing(send("POST", json.dumps(request).encode(), headers)) as response:
            answer = _http_answer(response, deadline)
        if session := response.headers.get("Mcp-Session-Id"):
            with suppress(OSError, http.client.HTTPException):
                send("DELETE", None, {"Mcp-Session-Id": session}).close()
        return answer

    try:
        address = urlsplit(server.url)
        if address.scheme not in ("http", "https") or not address.hostname:
            raise _UncheckedError("its address is not HTTP")
        if not is_loopback(address.hostname):
            if offline:
                raise _UncheckedError("offline")
            opener.add_handler(urllib.request.ProxyHandler())
        if address.scheme == "https":
            opener.add_handler(urllib.request.HTTPSHandler())
        _try_greetings(ask)
    except (OSError, ValueError, http.client.HTTPException):
        if time.monotonic() >= deadline:
            raise TimeoutError from None
        raise _FailedError("cannot be reached") from None


def _http_answer(response: Any, deadline: float) -> Message:
    """Return the JSON-RPC response in a plain body or an event stream, or an empty one if there is none."""
    if response.status in (401, 403):
        raise _UncheckedError(SIGN_IN)
    if 300 <= response.status < 400:
        raise _UncheckedError("it redirects")
    if response.status >= 500:
        raise _FailedError(f"answered HTTP {response.status}")
    if response.headers.get_content_type() != "text/event-stream":
        return response_in(response.read(LONGEST_LINE_BYTES)) or {}
    events = (
        response_in(line.removeprefix(b"data:"))
        for line in lines_until(response, deadline)
        if line.startswith(b"data:")
    )
    return next(filter(None, events), {})
