"""Run the dashboard by itself, on loopback."""

import os
import socket
from collections.abc import Callable
from contextlib import suppress

import uvicorn

from context_mcp.base.errors import RefusedError
from context_mcp.core.workspace import Workspace
from context_mcp.dashboard.app import create_app
from context_mcp.dashboard.guard import LaunchGuard


def serve(workspace: Workspace, port: int, announce: Callable[[str], None]) -> None:
    """Serve until interrupted. `announce` is given the launch URL once connections are taken. Port 0 is a free one."""
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError as error:
        reason = os.strerror(error.errno or 0)
        raise RefusedError(f"Port {port} cannot be used: {reason}. Leave out --port to take a free one.") from None
    with listener, suppress(KeyboardInterrupt):
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Or a body waits 40 ms behind its headers.
        guard = LaunchGuard(listener.getsockname()[1])
        config = uvicorn.Config(
            create_app(workspace, guard),
            log_config=None,
            access_log=False,  # It would hold the token.
            proxy_headers=False,
            lifespan="off",
            ws="none",
            timeout_graceful_shutdown=2,
        )
        announce(guard.url)
        uvicorn.Server(config).run([listener])
