"""Talk to an MCP server in plain JSON-RPC. Importing the SDK would take longer than a probe may."""

import json
import math
import queue
import subprocess
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import IO, Any

from context_mcp.base.processes import end_group, start_group
from context_mcp.version import __version__

Message = dict[str, Any]

LONGEST_LINE_BYTES = 1_000_000
STATELESS = "2026-07-28"  # The revision that has no `initialize`: each request names its client.


def greetings(client: str) -> dict[str, Message]:
    """Return the parameters of both requests that open a connection, by method, for a client of this name."""
    info = {"name": client, "version": __version__}
    return {
        "initialize": {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": info},
        "server/discover": {
            "_meta": {
                "io.modelcontextprotocol/protocolVersion": STATELESS,
                "io.modelcontextprotocol/clientInfo": info,
                "io.modelcontextprotocol/clientCapabilities": {},
            }
        },
    }


def response_in(data: bytes) -> Message | None:
    """Parse a JSON-RPC response. Returns None for a log line, a notification or a request."""
    with suppress(ValueError, RecursionError):
        message = json.loads(data)
        if isinstance(message, dict) and ("result" in message or "error" in message):
            return message
    return None


def lines_until(stream: IO[bytes], deadline: float) -> Iterator[bytes]:
    """Yield lines until the stream ends or the deadline passes."""
    while time.monotonic() < deadline:
        line = stream.readline(LONGEST_LINE_BYTES)
        if not line:
            return
        yield line


@contextmanager
def stdio_server(
    words: list[str], folder: str, environ: Mapping[str, str], errors: IO[bytes] | None = None
) -> Iterator[Callable[[Message, float], Message]]:
    """Start a server, give a function that sends it a message and returns the response, and end the server afterwards.

    A notification has the response `{}`. The function also takes a deadline on the monotonic clock, at which it raises
    TimeoutError. It raises EOFError if the server has exited. The server's stderr goes to `errors`.
    """
    pipe = subprocess.PIPE
    process = start_group(words, cwd=folder, env=environ, stdin=pipe, stdout=pipe, stderr=errors or subprocess.DEVNULL)
    requests = process.stdin
    output = process.stdout
    assert requests is not None
    assert output is not None
    responses: queue.SimpleQueue[Message | None] = queue.SimpleQueue()

    def listen() -> None:
        with output:
            for response in filter(None, map(response_in, lines_until(output, math.inf))):
                responses.put(response)
        responses.put(None)

    def ask(request: Message, deadline: float) -> Message:
        with suppress(OSError):  # If it has exited, its output ends too.
            requests.write(json.dumps(request).encode() + b"\n")
            requests.flush()
        if "id" not in request:
            return {}
        with suppress(queue.Empty):
            if response := responses.get(timeout=max(0, deadline - time.monotonic())):
                return response
        raise TimeoutError if time.monotonic() >= deadline else EOFError

    try:
        threading.Thread(target=listen, daemon=True).start()
        yield ask
    finally:
        with suppress(OSError):
            requests.close()
        end_group(process)
