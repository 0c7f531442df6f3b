"""Cut a text into sections at its headings, and oversized sections into parts."""

import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Iterator
from itertools import accumulate, count
from operator import add
from typing import NamedTuple

from context_mcp.base.hidden_characters import one_line
from context_mcp.tree.parsing.outline import Heading, Outline

PART_BYTES = 6000  # One part fits a default page. Bytes, so that ids do not depend on the tokenizer.
_NOT_IN_SLUG = re.compile(r"[^\w -]")


class Section(NamedTuple):
    """A heading and its own text, or one part of that. Together, a document's sections hold every character once."""

    anchor: str  # With `~2` for a later part; empty for the text above the first heading.
    trail: tuple[str, ...]  # The headings above it, and its own.
    level: int
    part: int
    start: int
    end: int
    first_line: int
    last_line: int


def slug(title: str) -> str:
    """GitHub's anchor for a heading."""
    if title.isascii():
        return _NOT_IN_SLUG.sub("", title.lower()).replace(" ", "-")
    kept = (c for c in title.lower() if c in " -_" or unicodedata.category(c)[0] in "LMN")
    return "".join(kept).replace(" ", "-")


def cut(text: str, outline: Outline) -> list[Section]:
    lines = text.split("\n")
    starts = [0, *map(add, accumulate(map(len, lines)), count(1))]
    headings = list({heading.line: heading for heading in outline.headings}.values())
    if not headings or headings[0].line > 1:
        headings.insert(0, Heading(1, 0, ""))
    sections: list[Section] = []
    levels: list[int] = []
    trail: tuple[str, ...] = ()
    seen = {"": 0}
    ends = [*[starts[heading.line - 1] for heading in headings[1:]], len(text)]
    for (line, level, title, explicit_id), end in zip(headings, ends, strict=True):
        anchor = ""
        if level:
            anchor = _unique(one_line(explicit_id or slug(title[:1000])), seen)
            depth = bisect_left(levels, level)
            levels[depth:], trail = [level], (*trail[:depth], one_line(title[:300]))
        start = starts[line - 1]
        parts = [(start, end)] if end - start <= PART_BYTES // 4 else _parts(text, start, end, starts, outline)
        for part, (first, last) in enumerate(parts, 1):
            span = first, last, bisect_right(starts, first), bisect_right(starts, max(first, last - 1))
            sections.append(Section(anchor if part == 1 else f"{anchor}~{part}", trail, level, part, *span))
    return sections


def _unique(base: str, seen: dict[str, int]) -> str:
    anchor = base = base.replace("~", "-")
    while anchor in seen:
        seen[base] += 1
        anchor = f"{base}-{seen[base]}"
    seen[anchor] = 0
    return anchor


def _parts(text: str, start: int, end: int, starts: list[int], outline: Outline) -> Iterator[tuple[int, int]]:
    while end - start > PART_BYTES // 4:
        most = len(text[start : min(end, start + PART_BYTES)].encode()[:PART_BYTES].decode(errors="ignore"))
        if end - start <= most:
            break
        # Aim at even parts, so that the last is not a stub.
        even = (end - start) // -((start - end) // most)
        boundary = _boundary(text, start + even // 2, start + min(most, even + most // 8), starts, outline)
        yield start, boundary
        start = boundary
    yield start, end


def _boundary(text: str, low: int, high: int, starts: list[int], outline: Outline) -> int:
    """The best place to cut: between blocks, else between lines, else between words."""
    limit = high
    while (gap := text.rfind("\n\n", low, limit)) >= 0:
        line = bisect_right(starts, gap + 2)
        block = bisect_right(outline.verbatim, line - 1, key=lambda verbatim: verbatim.first_line) - 1
        if block < 0 or outline.verbatim[block].last_line < line:
            return gap + 2
        limit = gap
    return next((at + 1 for mark in ("\n", " ") if (at := text.rfind(mark, low, high)) >= 0), high)
