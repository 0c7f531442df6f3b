"""Greet an MCP server in plain JSON-RPC. The SDK would cost more to import than a boot may take."""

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
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, suppress
from typing import IO, Any
from urllib.parse import urlsplit

from context_mcp.base.processes import end_group, start_group
from context_mcp.base.urls import is_loopback
from context_mcp.features.boot.requirements.servers import Server
from context_mcp.version import __version__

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
