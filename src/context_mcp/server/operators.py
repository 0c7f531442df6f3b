"""Serve the dashboard to operators. A browser asks for the token as a password, which keeps it out of URLs and logs."""

from base64 import b64decode

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import Receive, Scope, Send

from context_mcp.core.workspace import Workspace
from context_mcp.dashboard.app import create_app
from context_mcp.server.auth import Verifier, credential_of
from context_mcp.store.credentials import digest_of

_CHALLENGE = {"WWW-Authenticate": 'Basic realm="context-mcp: any name, and an operator token as the password"'}


class OperatorDashboard:
    def __init__(self, workspace: Workspace, verifier: Verifier) -> None:
        # Guarded here instead, since the dashboard's guard cannot wait for the store.
        self._app, self._verifier = create_app(workspace, lambda _request: None), verifier

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        credential = credential_of(scope)
        if credential is None and (password := _password(Headers(scope=scope))):
            credential = await self._verifier.check(digest_of(password))
        if credential is not None and credential.operator:
            await self._app(scope, receive, send)
            return
        # After a 403, a browser would go on sending the wrong password and never ask again.
        status = 403 if credential_of(scope) else 401
        message = "The dashboard needs an operator's token, from `context-mcp token create --operator`.\n"
        await PlainTextResponse(message, status, _CHALLENGE)(scope, receive, send)


def _password(headers: Headers) -> str:
    scheme, _, encoded = headers.get("authorization", "").partition(" ")
    try:
        return b64decode(encoded).decode().rpartition(":")[2].strip() if scheme.lower() == "basic" else ""
    except ValueError:
        return ""
