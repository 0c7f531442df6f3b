"""Serve over HTTP: MCP, hooks and health. No request depends on an earlier one, so any replica can take it."""

import asyncio
import gc
import os
import signal
import socket
import threading
from collections.abc import Sequence
from types import FrameType
from typing import NoReturn

import uvicorn
from mcp.server.auth.settings import AuthSettings
from mcp.server.transport_security import TransportSecuritySettings
from pydantic import AnyHttpUrl
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from context_mcp.base.errors import ContextError, RefusedError
from context_mcp.core.workspace import Workspace
from context_mcp.server import logs
from context_mcp.server.app import create_server
from context_mcp.server.auth import TokenVerifier
from context_mcp.server.cancellations import Cancellations
from context_mcp.server.hook_route import HookRoute
from context_mcp.server.instrumentation import CallObserver, RequestObserver
from context_mcp.server.middleware import DASHBOARD, CancellationNotices, HostCheck, RequestLimits, as_url_host, refusal
from context_mcp.server.options import HttpOptions
from context_mcp.server.resources import Notifier
from context_mcp.server.stdio import exit_now
from context_mcp.server.telemetry import Telemetry

_FINISH_SECONDS = 25  # Longer than a call waits for the index, and within the 30 that orchestrators allow.
_KEEP_ALIVE_SECONDS = 75  # Longer than a balancer's, which would otherwise send into a closing connection.
_BACKLOG = 2048
_STORE_WAIT_SECONDS = 0.2


class Service:
    """The ASGI application (`app`), with the parts of it that start-up and shutdown need to reach."""

    def __init__(self, workspace: Workspace, options: HttpOptions, *, watch: bool, toolsets: Sequence[str]) -> None:
        self.stopping = threading.Event()
        self.notifier = Notifier()
        self.telemetry = Telemetry()
        self._workspace = workspace
        self._has_indexed = False
        self.app = self._create_app(options, watch, toolsets)

    def _create_app(self, options: HttpOptions, watch: bool, toolsets: Sequence[str]) -> Starlette:
        workspace = self._workspace
        verifier = TokenVerifier(workspace.store)
        cancellations = Cancellations()
        server = create_server(
            workspace,
            principal=None,
            remote=True,
            watch=watch,
            toolsets=toolsets,
            daily_tokens=options.daily_tokens,
            notifier=self.notifier,
            cancellations=cancellations,
        )
        server.middleware = [CallObserver(self.telemetry)]
        # The SDK wants an issuer, and publishes it only for OAuth, which is not offered.
        auth = AuthSettings(issuer_url=AnyHttpUrl("http://localhost"), resource_server_url=None)
        # `HostCheck` makes these checks instead, on our own routes too.
        security = TransportSecuritySettings(enable_dns_rebinding_protection=False)
        app = server.streamable_http_app(
            stateless_http=True,
            json_response=True,
            max_request_body_size=options.request_bytes,
            transport_security=security,
            auth=auth if options.auth else None,
            token_verifier=verifier if options.auth else None,
        )
        app.router.routes[:0] = [
            Route("/healthz", _alive),
            Route("/readyz", self._ready),
            Route("/mcp", _refuse_get),
            Route("/hook", HookRoute(workspace, options.daily_tokens, cancellations).post, methods=["POST"]),
        ]
        if options.dashboard:
            # Imported here, so that only a server with a dashboard loads Jinja and the pages.
            from context_mcp.server.operators import OperatorDashboard

            app.mount(DASHBOARD, OperatorDashboard(workspace, verifier))
        app.user_middleware = [  # In the order in which a request meets them.
            Middleware(RequestObserver),
            Middleware(HostCheck, options),
            *app.user_middleware,  # The SDK's, which verify the bearer token.
            Middleware(RequestLimits, options),
            Middleware(CancellationNotices, cancellations),
        ]
        return app

    async def _ready(self, _request: Request) -> Response:
        return await asyncio.to_thread(self._readiness)  # Not in the threads of calls, which may all be waiting.

    def _readiness(self) -> Response:
        """Answer `/readyz`: 200 once the index is built, until shutdown begins.

        A store that is down does not make a replica unready. It is down for all of them, and they can still serve
        pages.
        """
        store = "ok"
        try:
            with self._workspace.store.transaction(write=False, wait_seconds=_STORE_WAIT_SECONDS) as connection:
                connection.execute("SELECT 1 FROM credentials LIMIT 1").fetchall()
        except ContextError:
            store = "down"
        try:
            latest = self._workspace.live().latest
            self._has_indexed |= latest is not None and not latest.indexing
            index = "built" if self._has_indexed else "building"
        except ContextError:
            index = "unusable"
        is_ready = index == "built" and not self.stopping.is_set()
        report = {"ready": is_ready, "index": index, "store": store, "stopping": self.stopping.is_set()}
        return JSONResponse(report, 200 if is_ready else 503)


async def _alive(_request: Request) -> Response:
    return JSONResponse({"alive": True})


async def _refuse_get(_request: Request) -> Response:
    """Refuse the GET by which an older client opens an event stream. Without sessions it would stay empty."""
    return refusal(405, "This server keeps no sessions. Send requests by POST.", {"Allow": "POST"})


class _Uvicorn(uvicorn.Server):
    """A uvicorn server that, when told to stop, reports itself unready and serves for `drain_seconds` more."""

    def __init__(self, service: Service, drain_seconds: float) -> None:
        super().__init__(
            uvicorn.Config(
                service.app,
                log_config=None,
                access_log=False,
                ws="none",
                backlog=_BACKLOG,
                timeout_keep_alive=_KEEP_ALIVE_SECONDS,
                timeout_graceful_shutdown=_FINISH_SECONDS,
            )
        )
        self._service = service
        self._drain_seconds = drain_seconds

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """Begin to shut down. Unlike uvicorn's handler, this does not raise the signal again, so the exit code is 0."""
        self.force_exit = self.should_exit and sig == signal.SIGINT
        self.should_exit = True
        self._service.stopping.set()

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        await asyncio.sleep(self._drain_seconds)
        self._service.notifier.close()  # Listeners would otherwise be waited for, and never finish.
        await super().shutdown(sockets)


def serve_http(workspace: Workspace, options: HttpOptions, *, watch: bool, toolsets: Sequence[str]) -> NoReturn:
    """Serve until SIGINT or SIGTERM, then exit. Raises `RefusedError` if the address cannot be used."""
    service = Service(workspace, options, watch=watch, toolsets=toolsets)
    runner = _Uvicorn(service, options.drain_seconds)
    listener = _listen(options)
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, runner.handle_exit)
    host = as_url_host(options.host)
    logs.configure(options.log_format, workspace.locations.environ)
    logs.announce(f"Serving {workspace.locations.root} at http://{host}:{listener.getsockname()[1]}/mcp")
    service.telemetry.start(workspace.locations)
    gc.freeze()
    runner.run([listener])
    service.telemetry.close()
    exit_now(workspace)


def _listen(options: HttpOptions) -> socket.socket:
    family = socket.AF_INET6 if ":" in options.host else socket.AF_INET
    is_dual_stack = options.host == "::" and socket.has_dualstack_ipv6()
    try:
        listener = socket.create_server(
            (options.host, options.port), family=family, backlog=_BACKLOG, dualstack_ipv6=is_dual_stack
        )
    except (OSError, TypeError) as error:
        number = getattr(error, "errno", None) or 0
        reason = os.strerror(number) if number > 0 else "no such address"
        raise RefusedError(
            f"Cannot listen on {options.host}, port {options.port}: {reason}. Choose another --port or --host."
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener
