"""The reply of `open_manifest`: the manifest as it is written, then a listing of what lies beneath it."""

from collections.abc import Callable
from functools import partial
from itertools import groupby
from typing import Any, NamedTuple

from context_mcp.base.hints import literal, page_call
from context_mcp.base.source_ids import path_keys
from context_mcp.core.delivery.allowance import Allowance, Draft
from context_mcp.core.delivery.excerpt import excerpt
from context_mcp.routing.browse import Item, OpenedManifest
from context_mcp.routing.locate import Span
from context_mcp.tree.experts import MOST_NAMED, Route
from context_mcp.tree.parsing.prose import shorten

_LEAST_TOKENS_PER_LINE = 6


class _Style(NamedTuple):
    """How much each line of the listing says."""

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
    """Write the reply of `open_manifest`: a header, the manifest, the routes that it does not show, and the listing.

    `read` returns a listed file's text, which is needed for its cost. A manifest that would take more than half of the
    allowance is cut to what the listing leaves.
    """
    place, document = opened.place, opened.document
    header = _header(opened, allowance)
    allowance = allowance.without(header)
    whole_manifest = document.text + "\n\n" if document else ""
    if allowance.share(0.5).fits(whole_manifest):
        listing_allowance = allowance.without(whole_manifest)
        lines_shown = whole_manifest.count("\n")
    else:
        listing_allowance = allowance.share(0.5)
        lines_shown = 0
    routes = _routes(_routes_not_shown(opened, lines_shown), listing_allowance.share(0.45))
    listing, items = _listing(opened, listing_allowance.without(routes), read)

    manifest = ""
    keys: list[str] = []
    meta: dict[str, Any] = {"indexing": opened.indexing, "experts": _experts(opened, items)}
    if document:
        allowance = allowance.without(f"\n{routes}{listing}")
        found = excerpt(Span(document, 0, len(document.text), False, source=opened.source), allowance)
        manifest = found.rendered if found.pieces else allowance.clip(allowance.hint(page_call(document.path)))
        keys = found.keys
        meta |= {"next": found.next, "sections": found.sections}
        if routes and found.pieces:  # Now it is known how much of the manifest's own table is shown.
            _, lines_shown = found.sections[-1]["lines"]
            same_space = listing_allowance._replace(tokens=allowance.count(routes))
            routes = _routes(_routes_not_shown(opened, lines_shown), same_space)
    body = header + "\n".join(filter(None, (manifest, routes + listing)))
    return Draft(body, meta, keys, opened.has_personal, expert=place.name if place.expert else "")


def _header(opened: OpenedManifest, allowance: Allowance) -> str:
    place, document = opened.place, opened.document
    if place.expert:
        title = f"Expert {place.name}"
    elif not place.scope:
        title = "Root"
    elif place.scope == f"{opened.source}:":
        title = f"Source {opened.source}"
    elif place.scope == place.manifest:
        title = "Document"
    else:
        title = f"Folder {place.scope}"
    header = allowance.share(0.4).clip(f"{title}: {place.manifest or 'no manifest'}")
    if document and document.problem:
        header += allowance.share(0.3).clip(f"Warning: its {document.problem}")
    if opened.indexing:
        header += "Still indexing: the listing may be incomplete.\n"
    return header


def _experts(opened: OpenedManifest, items: list[Item]) -> list[dict[str, str]]:
    """Return the opened expert and its listed children, for `meta`."""
    own = opened.place.expert
    named = [(own.name, own.path)] if own else []
    named += [(item.name, item.path or item.scope) for item in items if item.kind == "expert"]
    return [{"name": name, **path_keys(opened.source, path)} for name, path in named]


def _routes_not_shown(opened: OpenedManifest, last_line: int) -> list[Route]:
    """Return the declared routes that the manifest's own text, up to this line, does not show."""
    return [route for route in opened.routes if route.source != opened.place.manifest or route.line > last_line]


def _routes(routes: list[Route], allowance: Allowance) -> str:
    """Write as many rows of routes as fit; nothing if there is no space even for their title."""
    if not routes:
        return ""
    rows = [list(row) for _, row in groupby(routes, key=lambda route: (route.source, route.line))]
    lines = [f"- {shorten(row[0].about, 60)} → {', '.join(map(_target, row[:3]))}\n" for row in rows[:MOST_NAMED]]
    sources = list(dict.fromkeys(route.source for route in routes))
    where = ", ".join(sources[:3])
    if len(sources) > 3:
        where += f" and {len(sources) - 3} more"

    def render(count: int) -> str:
        text = f"Routes, in {where}:\n{''.join(lines[:count])}"
        if count < len(rows):
            text += allowance.hint(f"- and {len(rows) - count:,} more: {page_call(rows[count][0].source)}\n")
        return text

    text = render(allowance.most(len(lines), render))
    return text if allowance.fits(text) else ""


def _target(route: Route) -> str:
    return f"{route.target}#{route.anchor}" if route.anchor else route.target


def _listing(opened: OpenedManifest, allowance: Allowance, read: Callable[[str], str]) -> tuple[str, list[Item]]:
    """Write what lies beneath the manifest, in the fullest style that fits. Returns the text and the items in it."""
    items, scope = opened.items, opened.place.scope
    if not items:
        return "", []
    considered = items[: max(1, allowance.tokens // _LEAST_TOKENS_PER_LINE)]
    costs = [f" ({allowance.count.cost(read(item.path))})" if item.path else "" for item in considered]

    def render(style: _Style, count: int) -> str:
        shown = considered[:count]
        title = "Beneath it (tokens)"
        prefix = ""
        if scope and not style.full_paths and any(item.kind in ("folder", "file") for item in shown):
            prefix = scope if scope == f"{opened.source}:" else f"{scope}/"
            title += f"; put {prefix} before each path"
        lines = [_line(item, cost, style, prefix) for item, cost in zip(shown, costs, strict=False)]
        if count < len(items):
            within = f", within={literal(scope)}" if scope else ""
            lines.append(
                allowance.hint(f"- and {len(items) - count:,} more: raise budget, or use route(task{within})\n")
            )
        return f"{title}:\n{''.join(lines)}"

    if len(considered) == len(items):
        for style in _STYLES:
            text = render(style, len(items))
            if allowance.fits(text):
                return text, items
    barest = partial(render, _STYLES[-1])
    count = allowance.most(len(considered), barest)
    if not count:
        return allowance.clip(allowance.hint(f"{len(items)} entries: raise budget.")), []
    return barest(count), items[:count]


def _line(item: Item, cost: str, style: _Style, prefix: str) -> str:
    words = ["-"]
    if item.unlisted:
        words.append("UNLISTED")
    name = f"{item.kind} {item.name}" if item.kind in ("expert", "source") else item.name.removeprefix(prefix)
    words.append(f"{name} ({item.holds})" if item.holds else name + cost)
    if item.private:
        words.append("[private]")
    if characters := style.characters.get("expert" if item.kind == "source" else item.kind):
        words.append(shorten(item.description, characters))
    return " ".join(words).rstrip() + "\n"
