"""What a request must pass before it is served: its Host and Origin, then its token, rate and size."""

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
from context_mcp.server.auth import credential_of
from context_mcp.server.cancellations import CallId, Cancellations
from context_mcp.server.options import HttpOptions

HEALTH_PATHS = ("/healthz", "/readyz")
DASHBOARD = "/dashboard"
_REFUSED = -32000  # JSON-RPC leaves this code to servers.


def refusal(status: int, message: str, headers: dict[str, str] | None = None) -> Response:
    """In JSON-RPC's shape, so that an MCP client shows the message."""
    return JSONResponse(
        {"jsonrpc": "2.0", "id": None, "error": {"code": _REFUSED, "message": message}}, status, headers
    )


class HostGate:
    """The SDK's checks, on every route but health: probes come by whatever address the replica has."""

    def __init__(self, app: ASGIApp, options: HttpOptions) -> None:
        self._app, self._options = app, options
        self._by_address: dict[str, TransportSecurityMiddleware] = {}

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        is_checked = scope["type"] == "http" and scope["path"] not in HEALTH_PATHS
        if is_checked and (failed := await self._checks(scope["server"][0]).validate_request(Request(scope))):
            header = "Host" if failed.status_code == 421 else "Origin"
            message = f"This {header} is not allowed. The operator can add it with --allow-{header.lower()}."
            return await refusal(failed.status_code, message)(scope, receive, send)
        try:
            await self._app(scope, receive, send)
        except StoreError:
            message = "The token cannot be checked while the server's store is down. Try again shortly."
            await refusal(503, message, {"Retry-After": "2"})(scope, receive, send)

    def _checks(self, address: str) -> TransportSecurityMiddleware:
        """`address` is the one of this machine's that the request came to."""
        if address not in self._by_address:
            options = self._options
            own = ["127.0.0.1", "localhost", "::1", options.host, address.removeprefix("::ffff:")]
            own += [] if is_loopback(options.host) else [socket.gethostname()]
            names = [*(f"[{name}]" if ":" in name else name for name in own if name), *options.allowed_hosts]
            hosts = [form for name in names for form in (name, f"{name}:*")]
            origins = [f"{scheme}://{host}" for scheme in ("http", "https") for host in hosts]
            origins += [origin.rstrip("/") for origin in options.allowed_origins]
            settings = TransportSecuritySettings(allowed_hosts=hosts, allowed_origins=origins)
            self._by_address[address] = TransportSecurityMiddleware(settings)
        return self._by_address[address]


class LimitGate:
    """Refuses before it reads the body, where it can."""

    def __init__(self, app: ASGIApp, options: HttpOptions) -> None:
        self._app, self._options = app, options
        self._buckets: dict[str, tuple[float, float]] = {}  # For each account, the calls left, and as of when.

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] in HEALTH_PATHS:
            return await self._app(scope, receive, send)
        try:
            body = self._refuse_caller(scope) or await self._read(Request(scope, receive))
        except ClientDisconnect:
            return None
        if isinstance(body, Response):
            return await body(scope, receive, send)
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        return await self._app(scope, replay, send)

    def _refuse_caller(self, scope: Scope) -> Response | None:
        credential, most = credential_of(scope), self._options.calls_per_minute
        if self._options.auth and credential is None:
            if self._options.dashboard and f"{scope['path']}/".startswith(f"{DASHBOARD}/"):
                return None  # It has a guard of its own, which takes a browser's way of showing a token.
            was_sent = "authorization" in Request(scope).headers
            problem = "The token is unknown or revoked" if was_sent else "This server needs a bearer token"
            challenge = 'Bearer error="invalid_token"' if was_sent else 'Bearer realm="mcp"'
            message = f"{problem}. Ask the operator for one, and put it in {TOKEN_VARIABLE}."
            return refusal(401, message, {"WWW-Authenticate": challenge})
        if most and (seconds := self._wait_for(credential.account if credential else "", most)):
            message = f"Refused: the limit is {most:,} calls a minute. Try again in {seconds} s."
            return refusal(429, message, {"Retry-After": str(seconds)})
        return None

    def _wait_for(self, account: str, most: int) -> int:
        """Take one call from the account's bucket, or give the seconds until there is one."""
        now = time.monotonic()
        left, since = self._buckets.get(account, (most, now))
        left = min(most, left + (now - since) * most / 60)
        self._buckets[account] = left - (left >= 1), now
        return 0 if left >= 1 else math.ceil((1 - left) * 60 / most)

    async def _read(self, request: Request) -> bytes | Response:
        most, body = self._options.request_bytes, bytearray()
        if int(request.headers.get("content-length", 0)) <= most:
            async for chunk in request.stream():
                body += chunk
                if len(body) > most:
                    break
            else:
                return bytes(body)
        return refusal(413, f"The request is too large: the limit is {most:,} bytes.")


class NoticeGate:
    """Passes `notifications/cancelled` on to the call that it names. It follows `LimitGate`, which joins the body.

    Without sessions, the id may be that of another of the account's clients, and the reply may have been read. So the
    call is still answered and charged, and all that changes is that its text can be had again.
    """

    def __init__(self, app: ASGIApp, cancellations: Cancellations) -> None:
        self._app, self._cancellations = app, cancellations

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["path"] != "/mcp":
            return await self._app(scope, receive, send)

        async def read() -> Message:
            message = await receive()
            if b"cancelled" in (body := message.get("body", b"")):
                with suppress(ValueError, RecursionError, LookupError, TypeError):  # The SDK answers a malformed one.
                    notice, credential = json.loads(body), credential_of(scope)
                    if notice["method"] == "notifications/cancelled":
                        call_id = CallId.of(credential.account if credential else "", notice["params"]["requestId"])
                        self._cancellations.notice(call_id, refund=False)
            return message

        return await self._app(scope, read, send)
