"""The ASGI middleware that an HTTP request passes: its Host and Origin, then its token, rate and size."""

import json
import math
import socket
import time
from contextlib import suppress

from mcp.server.transport_security import TransportSecurityMiddleware, TransportSecuritySettings
from starlette.requests import ClientDisconnect, Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from context_mcp.base.errors import StoreError
from context_mcp.base.urls import TOKEN_VARIABLE, is_loopback
from context_mcp.server.auth import account_of, credential_of
from context_mcp.server.cancellations import CallId, Cancellations
from context_mcp.server.options import HttpOptions

HEALTH_PATHS = ("/healthz", "/readyz")
DASHBOARD = "/dashboard"
_REFUSED = -32000  # JSON-RPC leaves this code to servers.


def refusal(status: int, message: str, headers: dict[str, str] | None = None) -> Response:
    """Return an HTTP error whose body is a JSON-RPC error, so that an MCP client shows the message."""
    return JSONResponse(
        {"jsonrpc": "2.0", "id": None, "error": {"code": _REFUSED, "message": message}}, status, headers
    )


def as_url_host(name: str) -> str:
    """Return a host's name or address as a URL writes it, which is in brackets for IPv6."""
    return f"[{name}]" if ":" in name else name


def is_under(route: str, path: str) -> bool:
    """Return whether a request's `path` is `route` or lies beneath it."""
    return path == route or path.startswith(f"{route}/")


def _unauthorized(*, token_was_sent: bool) -> Response:
    if token_was_sent:
        problem = "The token is unknown or revoked"
        challenge = 'Bearer error="invalid_token"'
    else:
        problem = "This server needs a bearer token"
        challenge = 'Bearer realm="mcp"'
    message = f"{problem}. Ask the operator for one, and put it in {TOKEN_VARIABLE}."
    return refusal(401, message, {"WWW-Authenticate": challenge})


class HostCheck:
    """Refuses a request whose Host or Origin is not allowed, using the SDK's checks.

    The health routes are exempt, since probes come by whatever address the replica has. As the layer around the
    verifying of tokens, this also answers 503 when that fails because the store is down.
    """

    def __init__(self, app: ASGIApp, options: HttpOptions) -> None:
        self._app = app
        self._options = options
        self._by_address: dict[str, TransportSecurityMiddleware] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http" and scope["path"] not in HEALTH_PATHS:
            local_address = scope["server"][0]
            failed = await self._validator_for(local_address).validate_request(Request(scope))
            if failed:
                header = "Host" if failed.status_code == 421 else "Origin"
                message = f"This {header} is not allowed. The operator can add it with --allow-{header.lower()}."
                return await refusal(failed.status_code, message)(scope, receive, send)
        try:
            await self._app(scope, receive, send)
        except StoreError:
            message = "The token cannot be checked while the server's store is down. Try again shortly."
            await refusal(503, message, {"Retry-After": "2"})(scope, receive, send)

    def _validator_for(self, address: str) -> TransportSecurityMiddleware:
        """Return the SDK's validator for requests that arrive at `address`, one of this machine's own."""
        if address not in self._by_address:
            options = self._options
            own = ["127.0.0.1", "localhost", "::1", options.host, address.removeprefix("::ffff:")]
            if not is_loopback(options.host):
                own.append(socket.gethostname())
            names = [as_url_host(name) for name in own if name]
            names += options.allowed_hosts
            hosts = [form for name in names for form in (name, f"{name}:*")]
            origins = [f"{scheme}://{host}" for scheme in ("http", "https") for host in hosts]
            origins += [origin.rstrip("/") for origin in options.allowed_origins]
            settings = TransportSecuritySettings(allowed_hosts=hosts, allowed_origins=origins)
            self._by_address[address] = TransportSecurityMiddleware(settings)
        return self._by_address[address]


class RequestLimits:
    """Refuses a request that lacks a valid token (401), comes too often (429) or is too large (413).

    The token and the rate are checked before the body is read. The body is then passed on in one piece.
    """

    def __init__(self, app: ASGIApp, options: HttpOptions) -> None:
        self._app = app
        self._options = options
        self._buckets: dict[str, tuple[float, float]] = {}  # For each account, the calls left, and as of when.

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in HEALTH_PATHS:
            return await self._app(scope, receive, send)
        try:
            body = self._refuse_caller(scope) or await self._read_body(Request(scope, receive))
        except ClientDisconnect:
            return None
        if isinstance(body, Response):
            return await body(scope, receive, send)
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return await self._app(scope, replay, send)

    def _refuse_caller(self, scope: Scope) -> Response | None:
        """Return the refusal for a missing token or an exceeded rate, or None to let the request through."""
        if self._options.auth and credential_of(scope) is None:
            if self._options.dashboard and is_under(DASHBOARD, scope["path"]):
                return None  # `OperatorDashboard` checks these, since a browser sends the token as a password.
            return _unauthorized(token_was_sent="authorization" in Request(scope).headers)
        limit = self._options.calls_per_minute
        if not limit:
            return None
        seconds = self._take_call(account_of(scope), limit)
        if not seconds:
            return None
        message = f"Refused: the limit is {limit:,} calls a minute. Try again in {seconds} s."
        return refusal(429, message, {"Retry-After": str(seconds)})

    def _take_call(self, account: str, limit: int) -> int:
        """Take one call from the account's bucket and return 0, or return the seconds until it holds one."""
        now = time.monotonic()
        left, since = self._buckets.get(account, (limit, now))
        left = min(limit, left + (now - since) * limit / 60)
        if left >= 1:
            self._buckets[account] = left - 1, now
            return 0
        self._buckets[account] = left, now
        return math.ceil((1 - left) * 60 / limit)

    async def _read_body(self, request: Request) -> bytes | Response:
        """Return the whole body, or the refusal if it is over the limit."""
        limit = self._options.request_bytes
        body = bytearray()
        if int(request.headers.get("content-length", 0)) <= limit:
            async for chunk in request.stream():
                body += chunk
                if len(body) > limit:
                    break
            else:
                return bytes(body)
        return refusal(413, f"The request is too large: the limit is {limit:,} bytes.")


class CancellationNotices:
    """Passes `notifications/cancelled` on to the call that it names. It must follow `RequestLimits`.

    Without sessions, the id may be that of another of the account's clients, and the reply may have been read. So the
    call is still answered and charged. All that changes is that its text no longer counts as already sent.
    """

    def __init__(self, app: ASGIApp, cancellations: Cancellations) -> None:
        self._app = app
        self._cancellations = cancellations

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] != "/mcp":
            return await self._app(scope, receive, send)

        async def read() -> Message:
            message = await receive()
            body = message.get("body", b"")  # All of it, because `RequestLimits` has joined the pieces.
            if b"cancelled" in body:
                with suppress(ValueError, RecursionError, LookupError, TypeError):  # The SDK answers a malformed one.
                    notice = json.loads(body)
                    if notice["method"] == "notifications/cancelled":
                        call_id = CallId.of(account_of(scope), notice["params"]["requestId"])
                        self._cancellations.notice(call_id, refund=False)
            return message

        return await self._app(scope, read, send)
