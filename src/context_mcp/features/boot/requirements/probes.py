"""Find out whether servers work: the trusted ones only, side by side, and not again for a while."""

import http.client
import json
import os
import queue
import shutil
import subprocess
import threading
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import closing, suppress
from typing import IO, Any, NamedTuple
from urllib.parse import urlsplit

from context_mcp.base.errors import StoreError
from context_mcp.base.files import digest, write_atomically
from context_mcp.base.locations import Locations
from context_mcp.base.processes import end_group, start_group
from context_mcp.base.urls import is_loopback
from context_mcp.core.workspace import Workspace
from context_mcp.features.boot.requirements.servers import Server
from context_mcp.store.trust import is_trusted
from context_mcp.version import __version__

_PROBING = "CONTEXT_MCP_PROBING"  # Set for what a probe starts, which may be us under another name.
_DEFAULT_SECONDS, _MOST_SECONDS = 3.0, 30.0
_GRACE_SECONDS = 1.0
_SUCCESS_LASTS_SECONDS = 900
_FAILURE_LASTS_SECONDS = 60


Message = dict[str, Any]

_LONGEST_LINE_BYTES = 1_000_000
_CLIENT = {"name": "context-mcp-probe", "version": __version__}
_STATELESS = "2026-07-28"
_GREETINGS: dict[str, Message] = {
    "initialize": {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": _CLIENT},
    "server/discover": {
        "_meta": {
            "io.modelcontextprotocol/protocolVersion": _STATELESS,
            "io.modelcontextprotocol/clientInfo": _CLIENT,
            "io.modelcontextprotocol/clientCapabilities": {},
        }
    },
}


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


class FailedError(Exception):
    """The server does not work. The message never quotes it, since its output may hold a secret."""


class UncheckedError(Exception):
    """Whether the server works cannot be told from here."""


def greet(server: Server, root: str, environ: Mapping[str, str], seconds: float, *, offline: bool) -> None:
    """Return if the server completes a handshake in time; else raise one of the above, or TimeoutError."""
    if server.command:
        _over_stdio(server, os.path.join(root, server.cwd), {**environ, **server.env}, time.monotonic() + seconds)
    else:
        _over_http(server, time.monotonic() + seconds, offline)


def _shake(ask: Callable[[Message], Message]) -> None:
    for number, (method, params) in enumerate(_GREETINGS.items(), 1):
        result = ask({"jsonrpc": "2.0", "id": number, "method": method, "params": params}).get("result")
        if isinstance(result, dict) and not result.keys().isdisjoint(("protocolVersion", "supportedVersions")):
            return
    raise FailedError("refused the handshake")


def _answer(data: bytes) -> Message | None:
    """None for a log line, a notification or a request."""
    with suppress(ValueError, RecursionError):
        if isinstance(message := json.loads(data), dict) and ("result" in message or "error" in message):
            return message
    return None


def _lines(stream: IO[bytes], deadline: float) -> Iterator[bytes]:
    while time.monotonic() < deadline and (line := stream.readline(_LONGEST_LINE_BYTES)):
        yield line


def _over_stdio(server: Server, folder: str, environ: dict[str, str], deadline: float) -> None:
    command = os.path.join(folder, server.command) if os.path.dirname(server.command) else server.command
    try:
        if (program := shutil.which(command, path=environ.get("PATH"))) is None:
            raise FailedError("cannot start: its command is not found")
        pipe = subprocess.PIPE
        process = start_group(
            [program, *server.args], cwd=folder, env=environ, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL
        )
    except (OSError, ValueError) as error:
        raise FailedError(f"cannot start: {getattr(error, 'strerror', 'its definition is invalid')}") from None
    requests, output = process.stdin, process.stdout
    assert requests is not None
    assert output is not None
    answers: queue.SimpleQueue[Message | None] = queue.SimpleQueue()

    def listen() -> None:
        with output:
            for answer in filter(None, map(_answer, _lines(output, deadline))):
                answers.put(answer)
        answers.put(None)

    def ask(request: Message) -> Message:
        with suppress(OSError):  # If it has exited, its output ends too.
            requests.write(json.dumps(request).encode() + b"\n")
            requests.flush()
        with suppress(queue.Empty):
            if answer := answers.get(timeout=max(0, deadline - time.monotonic())):
                return answer
        raise TimeoutError if time.monotonic() >= deadline else FailedError("exited before the handshake")

    try:
        threading.Thread(target=listen, daemon=True).start()
        _shake(ask)
    finally:
        with suppress(OSError):
            requests.close()
        end_group(process)


def _over_http(server: Server, deadline: float, offline: bool) -> None:
    # Without the handlers for redirects and files: only the approved address gets the headers.
    opener = urllib.request.OpenerDirector()
    opener.add_handler(urllib.request.HTTPHandler())

    def send(method: str, data: bytes | None, headers: dict[str, str]) -> Any:
        request = urllib.request.Request(server.url, data, server.headers | headers, method=method)
        return opener.open(request, timeout=max(0.01, deadline - time.monotonic()))

    def ask(request: Message) -> Message:
        headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
        if request["method"] != "initialize":
            headers |= {"MCP-Protocol-Version": _STATELESS, "Mcp-Method": request["method"]}
        with closing(send("POST", json.dumps(request).encode(), headers)) as response:
            answer = _http_answer(response, deadline)
        if session := response.headers.get("Mcp-Session-Id"):
            with suppress(OSError, http.client.HTTPException):
                send("DELETE", None, {"Mcp-Session-Id": session}).close()
        return answer

    try:
        address = urlsplit(server.url)
        if address.scheme not in ("http", "https") or not address.hostname:
            raise UncheckedError("its address is not HTTP")
        if not is_loopback(address.hostname):
            if offline:
                raise UncheckedError("offline")
            opener.add_handler(urllib.request.ProxyHandler())
        if address.scheme == "https":
            opener.add_handler(urllib.request.HTTPSHandler())
        _shake(ask)
    except (OSError, ValueError, http.client.HTTPException):
        raise TimeoutError if time.monotonic() >= deadline else FailedError("cannot be reached") from None


def _http_answer(response: Any, deadline: float) -> Message:
    if response.status in (401, 403):
        raise UncheckedError("it asks for a sign-in")
    if 300 <= response.status < 400:
        raise UncheckedError("it redirects")
    if response.status >= 500:
        raise FailedError(f"answered HTTP {response.status}")
    if response.headers.get_content_type() != "text/event-stream":
        return _answer(response.read(_LONGEST_LINE_BYTES)) or {}
    events = (_answer(line[5:]) for line in _lines(response, deadline) if line.startswith(b"data:"))
    return next(filter(None, events), {})
