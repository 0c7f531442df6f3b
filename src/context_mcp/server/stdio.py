"""Run the server over stdio."""

import atexit
import gc
import json
import os
import signal
import sys
from codecs import BOM_UTF8
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import suppress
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
    server = create_server(workspace, principal=workspace.locations.principal, watch=watch, toolsets=toolsets)

    async def run() -> None:
        async def refuse(error: types.JSONRPCError) -> None:
            with suppress(anyio.ClosedResourceError, anyio.BrokenResourceError):
                await outgoing.send(SessionMessage(error))

        lines = cast("anyio.AsyncFile[str]", messages(take_stdin(), refuse))  # The SDK only iterates over it.
        async with stdio_server(lines) as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    # The usual handling would wait for the thread that is reading stdin.
    signal.signal(signal.SIGINT, lambda *_: end(workspace))
    gc.freeze()  # What is imported stays, so later collections need not visit it.
    anyio.run(run)
    end(workspace)


def end(workspace: Workspace) -> NoReturn:
    """Leave now. Threads may be deep in indexing, which is safe to abandon and could take minutes to finish."""
    workspace.store.close()
    atexit._run_exitfuncs()
    sys.stderr.flush()
    os._exit(0)


def take_stdin() -> BinaryIO:
    """A private copy of stdin. The original then reads as empty, so that no child process can eat a request."""
    private = os.fdopen(os.dup(0), "rb")
    with open(os.devnull, "rb") as empty:
        os.dup2(empty.fileno(), 0)
    return private


async def messages(stream: BinaryIO, refuse: Callable[[types.JSONRPCError], Awaitable[None]]) -> AsyncIterator[str]:
    """Each line of `stream` that is one JSON-RPC message. For any other but a blank one, `refuse` gets the error."""
    while line := await anyio.to_thread.run_sync(_read_line, stream):
        if len(line) > _MESSAGE_BYTES:
            await refuse(_error(types.INVALID_REQUEST, f"The message is over the limit of {_MESSAGE_BYTES:,} bytes."))
        elif text := line.removeprefix(BOM_UTF8).decode("utf-8", "replace").strip():
            if error := _error_for(text):
                await refuse(error)
            else:
                yield text


def _read_line(stream: BinaryIO) -> bytes:
    """The next line. Of one that is past the limit, the rest is read and dropped."""
    line = rest = stream.readline(_MESSAGE_BYTES + 1)
    while len(line) > _MESSAGE_BYTES and rest and not rest.endswith(b"\n"):
        rest = stream.readline(1024 * 1024)
    return line


def _error_for(text: str) -> types.JSONRPCError | None:
    """None for a request, a notification or a response. The SDK checks those further, and answers a bad request."""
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
    request_id: int | str | None = None
    if type(given_id) is int or (isinstance(given_id, str) and given_id.isprintable()):
        request_id = given_id
    return types.JSONRPCError(jsonrpc="2.0", id=request_id, error=types.ErrorData(code=code, message=reason))
