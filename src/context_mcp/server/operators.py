"""Serve the dashboard to operators. A browser asks for the token as a password, which keeps it out of URLs and logs."""

from base64 import b64decode

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import Receive, Scope, Send

from context_mcp.core.workspace import Workspace
from context_mcp.dashboard.app import create_app
from context_mcp.server.auth import TokenVerifier, credential_of
from context_mcp.store.credentials import digest_of

_CHALLENGE = {"WWW-Authenticate": 'Basic realm="context-mcp: any name, and an operator token as the password"'}


class OperatorDashboard:
    """An ASGI application that shows the dashboard to an operator's token, and refuses everyone else."""

    def __init__(self, workspace: Workspace, verifier: TokenVerifier) -> None:
        # The dashboard's own guard is synchronous and cannot wait for the store, so it lets everything through.
        self._app = create_app(workspace, guard=lambda _request: None)
        self._verifier = verifier

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        credential = credential_of(scope)
        password = _basic_auth_password(Headers(scope=scope))
        if credential is None and password:
            credential = await self._verifier.check(digest_of(password))
        if credential is not None and credential.operator:
            await self._app(scope, receive, send)
            return
        # After a 403, a browser would go on sending the wrong password and never ask again.
        status = 403 if credential_of(scope) else 401
        message = "The dashboard needs an operator's token, from `context-mcp token create --operator`.\n"
        await PlainTextResponse(message, status, _CHALLENGE)(scope, receive, send)


def _basic_auth_password(headers: Headers) -> str:
    scheme, _, encoded = headers.get("authorization", "").partition(" ")
    if scheme.lower() != "basic":
        return ""
    try:
        return b64decode(encoded).decode().rpartition(":")[2].strip()
    except ValueError:
        return ""
