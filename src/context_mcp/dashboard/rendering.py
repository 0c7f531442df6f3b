"""The templates, and how figures, times and links are written in them."""

import json
import time
from collections.abc import Callable
from datetime import datetime
from urllib.parse import quote, urlencode

from jinja2 import Environment, PackageLoader, StrictUndefined

from context_mcp.base.plurals import counted


def templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("context_mcp.dashboard"),
        autoescape=True,
        undefined=StrictUndefined,
        auto_reload=False,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(figure=_figure, counted=counted, moment=_moment, clock=_clock, share=_share, text=_text)
    return environment


def linker(root: str) -> Callable[..., str]:
    def link(path: str, /, **query: object) -> str:
        given = {name: value for name, value in query.items() if value}
        return f"{quote(root)}/{path}" + (f"?{urlencode(given, errors='replace')}" if given else "")

    return link


def _figure(number: int, exact: bool = True) -> str:
    return f"{number:,}" if exact or not number else f"~{number:,}"


def _moment(at: float | str) -> str:
    when = time.localtime(datetime.fromisoformat(at).timestamp() if isinstance(at, str) else at)
    year = f" {when.tm_year}" * (when.tm_year != time.localtime().tm_year)
    return f"{when.tm_mday} {time.strftime(f'%b{year}, %H:%M', when)}"


def _clock(at: float) -> str:
    return time.strftime("%H:%M:%S", time.localtime(at))


def _share(part: float, whole: float) -> str:
    """As a length in a drawing."""
    return f"{100 * part / whole if whole else 0:.3f}%"


def _text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
