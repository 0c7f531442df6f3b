"""Render an opened expert: its manifest as written, then the listing."""

from collections.abc import Callable
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

from context_mcp.core.delivery.allowance import Allowance, Draft
from context_mcp.core.delivery.excerpt import excerpt
from context_mcp.routing.browse import OpenedManifest
from context_mcp.routing.contents import Item
from context_mcp.routing.locate import Span
from context_mcp.tree.experts import MOST_NAMED, Route
from context_mcp.tree.parsing.prose import shorten

_LEAST_TOKENS_PER_LINE = 6


class _Style(NamedTuple):
    full_paths: bool
    characters: dict[str, int]  # Of a description, for each kind of item.


# From the fullest to the barest: descriptions and repeated folder names give way before entries do.
_STYLES = (
    _Style(True, {"expert": 160, "folder": 110, "file": 110}),
    _Style(True, {"expert": 90, "folder": 70, "file": 70}),
    _Style(False, {"expert": 90, "folder": 70, "file": 70}),
    _Style(False, {"expert": 60, "folder": 45, "file": 40}),
    _Style(False, {"expert": 60, "folder": 0, "file": 0}),
    _Style(False, {"expert": 35, "folder": 0, "file": 0}),
    _Style(False, {"expert": 0, "folder": 0, "file": 0}),
)


def manifest_reply(opened: OpenedManifest, allowance: Allowance, read: Callable[[str], str]) -> Draft:
    """`read` gives a listed file's text, for its cost."""
    place, document = opened.place, opened.document
    header = _header(opened, allowance)
    allowance = allowance.without(header)
    whole = document.text + "\n\n" if document else ""
    is_short = allowance.share(0.5).fits(whole)
    listing_allowance = allowance.without(whole) if is_short else allowance.share(0.5)
    routes = _routes(_unseen(opened, whole.count("\n") if is_short else 0), listing_allowance.share(0.45))
    listing, items = _listing(opened, listing_allowance.without(routes), read)
    text, keys = "", []
    meta: dict[str, Any] = {"indexing": opened.indexing, "experts": _experts(opened, items)}
    if document:
        allowance = allowance.without(f"\n{routes}{listing}")
        found = excerpt(Span(document, 0, len(document.text), False), allowance)
        text, keys = found.rendered if found.pieces else allowance.clip(f'page("{document.path}")'), found.keys
        meta |= {"next": found.next, "sections": found.sections}
        if routes and found.pieces:
            last_line = found.sections[-1]["lines"][1]
            routes = _routes(_unseen(opened, last_line), listing_allowance._replace(tokens=allowance.count(routes)))
    body = header + text + "\n" * bool(text and routes + listing) + routes + listing
    return Draft(body, meta, keys, expert=place.name if place.expert else "")


def _header(opened: OpenedManifest, allowance: Allowance) -> str:
    place, document = opened.place, opened.document
    if place.expert:
        title = f"Expert {place.name}"
    else:
        title = "Root" if not place.scope else "Document" if place.scope == place.manifest else f"Folder {place.scope}"
    header = allowance.share(0.4).clip(f"{title}: {place.manifest or 'no manifest'}")
    if document and document.problem:
        header += allowance.share(0.3).clip(f"Warning: its {document.problem}")
    return header + "Still indexing: the listing may be incomplete.\n" * opened.indexing


def _experts(opened: OpenedManifest, items: list[Item]) -> list[dict[str, str]]:
    own = opened.place.expert
    children = [{"name": one.name, "path": one.path or one.scope} for one in items if one.kind == "expert"]
    return [{"name": own.name, "path": own.path}, *children] if own else children


def _unseen(opened: OpenedManifest, last_line: int) -> list[Route]:
    """The routes that the manifest's own text, up to this line, does not show."""
    return [one for one in opened.routes if one.source != opened.place.manifest or one.line > last_line]


def _routes(routes: list[Route], allowance: Allowance) -> str:
    rows = [list(row) for _, row in groupby(routes, key=lambda one: (one.source, one.line))]
    lines = [f"- {shorten(row[0].about, 60)} → {', '.join(map(_target, row[:3]))}\n" for row in rows[:MOST_NAMED]]
    sources = list(dict.fromkeys(route.source for route in routes))
    where = ", ".join(sources[:3]) + (f" and {len(sources) - 3} more" if len(sources) > 3 else "")

    def render(count: int) -> str:
        more = f'- and {len(rows) - count:,} more: page("{rows[count][0].source}")\n' if count < len(rows) else ""
        return f"Routes, in {where}:\n{''.join(lines[:count])}{more}"

    text = render(allowance.most(len(lines), render))
    return text if routes and allowance.fits(text) else ""


def _target(route: Route) -> str:
    return f"{route.target}#{route.anchor}" if route.anchor else route.target


def _listing(opened: OpenedManifest, allowance: Allowance, read: Callable[[str], str]) -> tuple[str, list[Item]]:
    items, scope = opened.items, opened.place.scope
    if not items:
        return "", []
    considered = items[: max(1, allowance.tokens // _LEAST_TOKENS_PER_LINE)]
    costs = [f" ({allowance.count.cost(read(item.path))})" if item.path else "" for item in considered]

    def render(style: _Style, count: int) -> str:
        shown = considered[:count]
        shortens = scope and not style.full_paths and any(item.kind != "expert" for item in shown)
        prefix = f"{scope}/" if shortens else ""
        lines = [_line(item, cost, style, prefix) for item, cost in zip(shown, costs, strict=False)]
        if count < len(items):
            within = f', within="{scope}"' if scope else ""
            lines.append(f"- and {len(items) - count:,} more: raise budget, or use route(task{within})\n")
        return f"Beneath it (tokens){f'; put {prefix} before each path' if prefix else ''}:\n{''.join(lines)}"

    whole = (render(style, len(items)) for style in _STYLES if len(considered) == len(items))
    if text := next(filter(allowance.fits, whole), ""):
        return text, items
    barest = partial(render, _STYLES[-1])
    count = allowance.most(len(considered), barest)
    return (barest(count), items[:count]) if count else (allowance.clip(f"{len(items)} entries: raise budget."), [])


def _line(item: Item, cost: str, style: _Style, prefix: str) -> str:
    marks = "UNLISTED " * item.unlisted + "expert " * (item.kind == "expert")
    name = item.name if item.kind == "expert" else item.name.removeprefix(prefix)
    kept = style.characters[item.kind]
    description = shorten(item.description, kept) if kept else ""
    size = f" ({item.holds})" if item.holds else cost
    return f"- {marks}{name}{size}{' [private]' * item.private} {description}".rstrip() + "\n"
