"""Render a page: one header line, the source, and what was left out."""

from bisect import bisect_right
from typing import Any

from context_mcp.base.errors import UsageError
from context_mcp.core.delivery.allowance import Allowance, Draft
from context_mcp.core.delivery.excerpt import excerpt, lines_of
from context_mcp.routing.locate import Span
from context_mcp.tree.parsing.prose import shorten


def page_reply(span: Span, allowance: Allowance, *, again: bool, expert: str = "") -> Draft:
    document = span.document
    first = document.sections[max(0, bisect_right(document.sections, span.start, key=lambda one: one.start) - 1)]
    trail = shorten(" > ".join(first.trail), min(200, allowance.tokens // 3))
    widest = document.sections[-1].last_line
    for name, title in ((document.path, trail), (shorten(document.path.rpartition("/")[2], 16), "")):
        name = name.removesuffix(":")  # `map:` brings its own.
        found = excerpt(span, allowance.without(f"{name}:{widest}-{widest} {title}\n"), again=again)
        if found.pieces:
            break
    else:
        needed = allowance.budget - allowance.tokens + allowance.count(span.cursor(span.end)) + 60
        raise UsageError(f"The budget has no room for text beside this file's long path; the minimum is {needed}.")
    lines = f"{lines_of(span, found.pieces[0])[0]}-{lines_of(span, found.pieces[-1])[1]}"
    header = f"{name}:{lines} {title}".rstrip() + "\n"
    meta: dict[str, Any] = {"next": found.next, "sections": found.sections}
    if found.repeated:
        reminder = f"{name}:{lines} was already sent, and is unchanged. again=true resends it. {found.trailer}".rstrip()
        return Draft(allowance.clip(reminder), meta, (), span.private, expert, "repeat")
    meta["source"] = [len(header), len(header) + len(found.text)]
    return Draft(header + found.rendered, meta, found.keys, span.private, expert)
