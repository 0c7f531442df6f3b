"""Who may see the dashboard when it runs by itself: whoever has its launch URL, on this machine."""

import secrets
from typing import Protocol

from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response


class Guard(Protocol):
    """Decides who may see the dashboard."""

    def __call__(self, request: Request, /) -> Response | None:
        """The response to give in place of the page, or None to let the request through."""


class LaunchGuard:
    """Admits a browser that opens `url`, which holds a token made for this launch, and then knows it by a cookie."""

    def __init__(self, port: int) -> None:
        self._token = secrets.token_urlsafe(32)
        self._cookie = f"context-mcp-{port}"  # Browsers share cookies between the ports of a host.
        self._hosts = {name if port == 80 else f"{name}:{port}" for name in ("127.0.0.1", "localhost")}
        self.url = f"http://127.0.0.1:{port}/?token={self._token}"

    def __call__(self, request: Request, /) -> Response | None:
        host = request.headers.get("host", "").lower()
        if host not in self._hosts:
            return PlainTextResponse("The dashboard answers only to 127.0.0.1 and localhost.\n", 403)
        if any(origin != f"http://{host}" for origin in request.headers.getlist("origin")):
            return PlainTextResponse("The dashboard does not answer other sites.\n", 403)
        if self._is_token(request.query_params.get("token", "")):
            # The token leaves the address bar, so that a copied link or a screenshot does not give it away.
            response = RedirectResponse(str(request.url.remove_query_params("token")), 303)
            # A strict cookie would be withheld when the URL is followed from a terminal that is itself a web page.
            response.set_cookie(self._cookie, self._token, httponly=True, samesite="lax")
            return response
        if self._is_token(request.cookies.get(self._cookie, "")):
            return None
        return PlainTextResponse("Open the URL that `context-mcp dashboard` printed. Each launch has a new one.\n", 401)

    def _is_token(self, given: str) -> bool:
        return secrets.compare_digest(given.encode("utf-8", "replace"), self._token.encode())
