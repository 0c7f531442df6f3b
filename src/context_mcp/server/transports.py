"""Run the server over stdio."""

import atexit
import gc
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from typing import NoReturn, cast

import anyio
from mcp import types
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage

from context_mcp.core.workspace import Workspace
from context_mcp.server.app import create_server
from context_mcp.server.stdin import messages, take_stdin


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
