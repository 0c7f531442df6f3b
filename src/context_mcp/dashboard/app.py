"""The dashboard's routes, and the rendering of its templates.

Every link starts from the request's root path, so the app can be mounted under a prefix. Each page carries a mark,
which is a digest of its state. The browser polls `/mark`, and fetches the page again when the mark changes.
"""

import json
import os
import time
from collections.abc import Callable
from datetime import date, datetime
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import quote, urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware, RequestResponseEndpoint
from starlette.requests import Request
from starlette.responses import HTMLResponse, PlainTextResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from context_mcp.base.errors import ContextError, NotFoundError, UsageError
from context_mcp.base.files import digest
from context_mcp.base.plurals import counted
from context_mcp.core.workspace import Workspace
from context_mcp.dashboard import (
    call_list,
    conversations,
    document_list,
    document_page,
    drift_page,
    health,
    misses,
    pointers,
    spend_page,
    summing,
    tree_page,
    try_route,
)
from context_mcp.dashboard.check_output import check_output
from context_mcp.dashboard.data import DashboardData, Query
from context_mcp.dashboard.guard import Guard
from context_mcp.dashboard.names import names_in
from context_mcp.dashboard.prose import prose

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Cache-Control": "no-store",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


class _Page(NamedTuple):
    path: str
    content: Callable[[DashboardData, Query], dict[str, Any]]
    state: Callable[[DashboardData], object]  # Cheap, and different whenever the content may be.
    sums: tuple[summing.Sums, ...] = ()  # While these are far behind, the page says so in place of its figures.


_LEDGER = (summing.LEDGER,)
_PAGES = {
    "overview": _Page("/", conversations.overview, DashboardData.ledger_state, _LEDGER),
    "conversation": _Page("/conversation", conversations.conversation, DashboardData.ledger_state, _LEDGER),
    "spend": _Page("/spend", spend_page.spend, lambda data: (data.ledger_state(), date.today()), _LEDGER),
    "calls": _Page("/calls", call_list.call_list, DashboardData.ledger_state, _LEDGER),
    "call": _Page("/call", conversations.call, DashboardData.ledger_state),
    "tree": _Page("/tree", document_page.at_path, document_page.state, _LEDGER),
    "document": _Page("/document", document_page.with_id, document_page.state, _LEDGER),
    "documents": _Page("/documents", document_list.documents, tree_page.state, _LEDGER),
    "misses": _Page("/misses", misses.misses, lambda data: (data.ledger_state(), data.tree_state())),
    "pointers": _Page("/pointers", pointers.pointers, lambda data: (data.ledger_state(), data.tree_state())),
    "try": _Page("/try", try_route.try_task, DashboardData.tree_state),
    "drift": _Page("/drift", drift_page.drift, DashboardData.tree_state),
    "plan": _Page("/plan", health.plan, health.plan_state),
    "nudges": _Page("/nudges", health.nudges, lambda data: health.nudges(data, {}), (summing.NUDGES,)),
    "upkeep": _Page("/upkeep", health.upkeep, health.upkeep_state),
}


def create_app(workspace: Workspace, guard: Guard) -> Starlette:
    """Return the dashboard as an ASGI application. `guard` sees every request first, even for a static file."""
    site = _Site(workspace)

    async def guarded(request: Request, proceed: RequestResponseEndpoint) -> Response:
        request.scope["dashboard_root"] = request.scope.get("root_path", "")  # Routing lengthens it for static files.
        response = guard(request) or await proceed(request)
        response.headers.update(_HEADERS)
        return response

    return Starlette(
        routes=[
            *(Route(page.path, site.endpoint(name)) for name, page in _PAGES.items()),
            Route("/mark", site.mark),
            Mount("/static", StaticFiles(directory=os.path.join(os.path.dirname(__file__), "static"))),
        ],
        middleware=[Middleware(BaseHTTPMiddleware, dispatch=guarded)],
        exception_handlers={404: site.missing},
    )


class _Site:
    """The request handlers, and the data and templates that they share."""

    def __init__(self, workspace: Workspace) -> None:
        self._data = DashboardData(workspace)
        self._summing = summing.Summing(workspace)

    def endpoint(self, name: str) -> Callable[[Request], Response]:
        """Return the handler of the page that `_PAGES` has under `name`."""

        def show(request: Request) -> Response:
            mark, rows_left = self._mark_of(name)  # Taken first, so that a change during the rendering is not missed.
            if rows_left:
                return self._render(request, "summing", 200, page=name, mark=mark, rows_left=rows_left)
            try:
                self._data.workspace.reload_config()
                content = _PAGES[name].content(self._data, request.query_params)
            except ContextError as error:
                status = _status_for(error)
                return self._render(request, "problem", status, page=name, mark=mark, problem=str(error))
            return self._render(request, content.pop("template", name), 200, page=name, mark=mark, **content)

        return show

    def mark(self, request: Request) -> Response:
        """Return the current mark of the page that the parameter `of` names."""
        name = request.query_params.get("of", "")
        if name not in _PAGES:
            raise HTTPException(404)
        return PlainTextResponse(self._mark_of(name)[0])

    def missing(self, request: Request, _error: Exception) -> Response:
        """Return the page for an unknown URL."""
        return self._render(request, "problem", 404, page="", mark="", problem="There is no such page.")

    def _mark_of(self, name: str) -> tuple[str, int]:
        """Return a page's mark, and how many rows must be summed before it can be shown."""
        workspace = self._data.workspace
        try:
            workspace.reload_config()
            if rows_left := self._summing.rows_left(_PAGES[name].sums):
                return digest(f"summing {rows_left}"), rows_left
            return digest(repr((workspace.loaded.text, _PAGES[name].state(self._data)))), 0
        except ContextError as error:
            return digest(repr(error)), 0

    def _render(self, request: Request, template: str, status: int, /, **content: Any) -> Response:
        templates = _template_environment(request.scope["dashboard_root"])
        project = os.path.basename(self._data.workspace.locations.root)
        html = templates.get_template(f"{template}.html").render(project=project, **content)
        return HTMLResponse(html.encode("utf-8", "replace"), status)


def _status_for(error: ContextError) -> int:
    if isinstance(error, NotFoundError):
        return 404
    if isinstance(error, UsageError):
        return 400
    return 503


@lru_cache(maxsize=8)
def _template_environment(root: str) -> Environment:
    """Return the templates of a site mounted at `root`. `link` is a global, since imported macros see no others."""
    environment = Environment(
        loader=PackageLoader("context_mcp.dashboard"),
        autoescape=True,
        undefined=StrictUndefined,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(figure=_figure, counted=counted, moment=_moment, clock=_clock, share=_share, text=_text)
    environment.filters.update(names_in=names_in)
    environment.filters.update(prose=prose, check_output=check_output)
    environment.filters.update(day=_day)
    environment.globals.update(link=_link_builder(root))
    return environment


def _link_builder(root: str) -> Callable[..., str]:
    """Return the templates' `link(path, **query)`, which builds a URL under `root` and drops empty values."""

    def link(path: str, /, **query: object) -> str:
        given = {name: value for name, value in query.items() if value}
        url = f"{quote(root)}/{path}"
        if given:
            url += f"?{urlencode(given, errors='replace')}"
        return url

    return link


def _figure(number: int, exact: bool = True) -> str:
    """Format a number, with `~` before an estimate."""
    return f"{number:,}" if exact or not number else f"~{number:,}"


def _moment(at: float | str) -> str:
    """Format a timestamp or an ISO time as a local date and time. The current year is left out."""
    if isinstance(at, str):
        at = datetime.fromisoformat(at).timestamp()
    when = time.localtime(at)
    pattern = "%b, %H:%M" if when.tm_year == time.localtime().tm_year else "%b %Y, %H:%M"
    return f"{when.tm_mday} {time.strftime(pattern, when)}"


def _day(day: date) -> str:
    """Format a date. The current year is left out."""
    return f"{day.day} {day:%b}" if day.year == date.today().year else f"{day.day} {day:%b %Y}"


def _clock(at: float) -> str:
    return time.strftime("%H:%M:%S", time.localtime(at))


def _share(part: float, whole: float) -> str:
    """Format `part` as a percentage of `whole`, for a length in an SVG drawing."""
    return f"{100 * part / whole if whole else 0:.3f}%"


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
