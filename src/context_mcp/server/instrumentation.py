"""Report each HTTP call to the log and to telemetry. Names come from fixed lists, so no caller's text gets in."""

import asyncio
import logging
import time
from typing import Any

from mcp import MCPError
from mcp.server.context import CallNext, HandlerResult, ServerRequestContext
from pydantic import ValidationError
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from context_mcp.server import tools
from context_mcp.server.auth import credential_of
from context_mcp.server.handlers import META_KEY
from context_mcp.server.middleware import DASHBOARD, HEALTH_PATHS, is_under
from context_mcp.server.telemetry import Telemetry, TracedCall

log = logging.getLogger("context_mcp.server.observing")  # Log lines carry this name, and operators filter by it.

_TOOLS = [*tools.READ_TOOLS, *(name for toolset in tools.TOOLSETS.values() for name in toolset)]
_METHODS = """initialize ping server/discover tools/list tools/call prompts/list prompts/get completion/complete
resources/list resources/templates/list resources/read resources/subscribe resources/unsubscribe
subscriptions/listen""".split()
_ROUTES = ("/mcp", "/hook", DASHBOARD)


class CallObserver:
    """MCP middleware that times each request, and reports its outcome and tokens.

    It replaces the SDK's own, whose spans hold error messages and names that callers choose.
    """

    def __init__(self, telemetry: Telemetry) -> None:
        self._telemetry = telemetry

    async def __call__(self, ctx: ServerRequestContext[Any, Any], call_next: CallNext) -> HandlerResult:
        if ctx.request_id is None:
            return await call_next(ctx)
        started = time.perf_counter()
        tokens = None
        outcome = "fault"  # Unless the call ends in one of the ways below.
        try:
            result = await call_next(ctx)
            sent = result if isinstance(result, dict) else {}
            tokens = sent.get("_meta", {}).get(META_KEY, {}).get("tokens")
            outcome = "tool_error" if sent.get("isError") else "ok"
            return result
        except (MCPError, ValidationError):
            outcome = "request_error"
            raise
        except asyncio.CancelledError:
            outcome = "cancelled"
            raise
        finally:
            self._report(ctx, tokens, time.perf_counter() - started, outcome)

    def _report(self, ctx: ServerRequestContext[Any, Any], tokens: int | None, seconds: float, outcome: str) -> None:
        method = ctx.method if ctx.method in _METHODS else "unknown"
        tool = None
        if method == "tools/call":
            name = (ctx.params or {}).get("name")
            tool = name if name in _TOOLS else "unknown"
        principal = None
        parent = (ctx.meta or {}).get("traceparent")
        if ctx.request is not None:
            principal = _principal(ctx.request.scope)
            parent = parent or ctx.request.headers.get("traceparent")
        self._telemetry.record(TracedCall(method, tool, principal, tokens, seconds, outcome, str(parent or "")))
        _log("call", seconds, method=method, tool=tool, principal=principal, tokens=tokens, outcome=outcome)


class RequestObserver:
    """ASGI middleware that logs the requests that never become an MCP call: refusals, hooks and the dashboard."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in HEALTH_PATHS:
            return await self._app(scope, receive, send)
        started = time.perf_counter()
        route = next((route for route in _ROUTES if is_under(route, scope["path"])), "unknown")

        async def observe(message: Message) -> None:
            if message["type"] == "http.response.start" and (route != "/mcp" or message["status"] >= 400):
                seconds = time.perf_counter() - started
                _log("request", seconds, route=route, principal=_principal(scope), status=message["status"])
            await send(message)

        return await self._app(scope, receive, observe)


def _principal(scope: Scope) -> str | None:
    credential = credential_of(scope)
    if credential is None:
        return None
    return credential.principal or credential.account


def _log(message: str, seconds: float, **fields: object) -> None:
    log.info(message, extra={"fields": {**fields, "duration_ms": round(seconds * 1000, 2)}})
