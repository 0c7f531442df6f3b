"""Run the server over stdio.

Lines from stdin are checked here first, because the SDK drops a malformed one without answering it.
"""

import gc
import json
import logging
import os
import signal
import sys
from codecs import BOM_UTF8
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import suppress
from io import BufferedReader
from typing import BinaryIO, NoReturn, cast

import anyio
import anyio.to_thread
from mcp import types
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage

from context_mcp.core.workspace import Workspace
from context_mcp.server.app import create_server

_MESSAGE_BYTES = 64 * 1024 * 1024


def serve_stdio(workspace: Workspace, *, watch: bool, toolsets: Sequence[str]) -> NoReturn:
    """Serve one client until it closes stdin or interrupts the process, then exit."""
    server = create_server(workspace, principal=workspace.locations.principal, watch=watch, toolsets=toolsets)

    async def run() -> None:
        async def refuse(error: types.JSONRPCError) -> None:
            with suppress(anyio.ClosedResourceError, anyio.BrokenResourceError):
                await outgoing.send(SessionMessage(error))

        lines = cast("anyio.AsyncFile[str]", _valid_lines(_take_stdin(), refuse))  # The SDK only iterates over it.
        async with stdio_server(lines) as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    # The usual handling would wait for the thread that is reading stdin.
    signal.signal(signal.SIGINT, lambda *_: exit_now(workspace))
    gc.freeze()  # What is imported stays, so later collections need not visit it.
    anyio.run(run)
    exit_now(workspace)


def exit_now(workspace: Workspace) -> NoReturn:
    """Close the store and end the process without waiting for threads: indexing is safe to abandon, and can be slow."""
    workspace.store.close()
    logging.shutdown()  # `os._exit` runs no exit handler, and the log's is the only one that holds anything unsaved.
    sys.stderr.flush()
    os._exit(0)


def _take_stdin() -> BufferedReader:
    """Return a private copy of stdin, and make the original read as empty so that no child can consume a request."""
    private = os.fdopen(os.dup(0), "rb")
    with open(os.devnull, "rb") as empty:
        os.dup2(empty.fileno(), 0)
    return private


async def _valid_lines(
    stream: BufferedReader, refuse: Callable[[types.JSONRPCError], Awaitable[None]]
) -> AsyncIterator[str]:
    """Yield each line that is one JSON-RPC message. Skip blank lines, and give `refuse` an error for any other."""
    await anyio.to_thread.run_sync(_skip_abandoned_probe, stream)
    while line := await anyio.to_thread.run_sync(_read_line, stream):
        if len(line) > _MESSAGE_BYTES:
            await refuse(_error(types.INVALID_REQUEST, f"The message is over the limit of {_MESSAGE_BYTES:,} bytes."))
            continue
        text = line.removeprefix(BOM_UTF8).decode("utf-8", "replace").strip()
        if not text:
            continue
        error = _error_for(text)
        if error is None:
            yield text
        else:
            await refuse(error)


def _skip_abandoned_probe(stream: BufferedReader) -> None:
    """Drop an opening `server/discover` if `initialize` is already waiting behind it.

    A client that tires of waiting for a slow start falls back to the older handshake. The SDK would take the probe for
    its choice of the newer revision, and refuse that handshake.
    """
    waiting = []
    for line in stream.peek().split(b"\n")[:-1]:
        try:
            waiting.append(json.loads(line)["method"])
        except (ValueError, RecursionError, LookupError, TypeError):
            return
    if waiting[:1] == ["server/discover"] and "initialize" in waiting:
        stream.readline()


def _read_line(stream: BinaryIO) -> bytes:
    """Return the next line. If it is over the limit, return its start and discard the rest."""
    line = rest = stream.readline(_MESSAGE_BYTES + 1)
    while len(line) > _MESSAGE_BYTES and rest and not rest.endswith(b"\n"):
        rest = stream.readline(1024 * 1024)
    return line


def _error_for(text: str) -> types.JSONRPCError | None:
    """Return the error for a malformed line, or None if it looks like a message, which the SDK then checks further."""
    try:
        message = json.loads(text)
    except (ValueError, RecursionError):
        return _error(types.PARSE_ERROR, "Parse error: each line must be one whole JSON-RPC message.")
    if isinstance(message, list):
        return _error(types.INVALID_REQUEST, "Batches are not supported. Send each message on a line of its own.")
    if not isinstance(message, dict):
        return _error(types.INVALID_REQUEST, "Invalid request: a message must be a JSON object.")
    if isinstance(message.get("method"), str) or "result" in message or "error" in message:
        return None
    return _error(types.INVALID_REQUEST, "Invalid request: it needs a method, as a string.", message.get("id"))


def _error(code: int, reason: str, given_id: object = None) -> types.JSONRPCError:
    """Build an error response. It repeats the request's id only if that is an integer or printable text."""
    request_id: int | str | None = None
    if type(given_id) is int or (isinstance(given_id, str) and given_id.isprintable()):
        request_id = given_id
    return types.JSONRPCError(jsonrpc="2.0", id=request_id, error=types.ErrorData(code=code, message=reason))
