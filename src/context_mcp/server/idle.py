"""The server for a folder in which there is nothing to serve.

A client starts a user's server in every folder, and reports one that exits as a failure. This one connects, and offers
no tools and no instructions. It opens no file.
"""

import os
import signal
from typing import Any

import anyio
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from context_mcp.version import __version__


def serve_idle() -> None:
    """Answer one client over stdio until it closes stdin."""

    async def list_tools(*_: Any) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[])

    server: Server[Any] = Server("context-mcp", version=__version__, on_list_tools=list_tools)

    async def run() -> None:
        async with stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    signal.signal(signal.SIGINT, lambda *_: os._exit(0))  # The usual handling would wait for the thread on stdin.
    anyio.run(run)
