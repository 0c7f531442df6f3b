"""Cut a text into sections at its headings, and oversized sections into parts."""

import math
import re
import unicodedata
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from functools import lru_cache
from itertools import accumulate, count
from operator import add
from typing import NamedTuple

from context_mcp.base.hidden_characters import one_line
from context_mcp.tree.outline import Heading, Outline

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
    """Return GitHub's anchor for a heading."""
    if title.isascii():
        return _NOT_IN_SLUG.sub("", title.lower()).replace(" ", "-")
    return "".join(filter(_is_in_slug, title.lower())).replace(" ", "-")


@lru_cache(maxsize=20_000)
def _is_in_slug(character: str) -> bool:
    category = unicodedata.category(character)
    is_enclosed_letter = category == "So" and (character.islower() or character.isupper())
    return category[0] in "LM" or category in ("Nd", "Nl", "Pc") or character in " -" or is_enclosed_letter


def former_slug(title: str) -> str:
    """Return the anchor that earlier releases gave a heading, which kept `²` and `½`. People have stored such ids."""
    kept = (
        character for character in title.lower() if character in " -_" or unicodedata.category(character)[0] in "LMN"
    )
    return "".join(kept).replace(" ", "-")


def cut(text: str, outline: Outline, slug_of: Callable[[str], str] = slug) -> list[Section]:
    """Return the sections of `text`, in order. There is at least one, and none is over PART_BYTES."""
    line_starts = _line_starts(text)
    headings = list({heading.line: heading for heading in outline.headings}.values())  # At most one for each line.
    if not headings or headings[0].line > 1:
        headings.insert(0, Heading(line=1, level=0, title=""))
    ends = [line_starts[heading.line - 1] for heading in headings[1:]] + [len(text)]
    sections: list[Section] = []
    levels: list[int] = []  # Of the headings in `trail`.
    trail: tuple[str, ...] = ()
    seen = {"": 0}
    for (line, level, title, explicit_id), end in zip(headings, ends, strict=True):
        anchor = ""
        if level:
            anchor = _unique(one_line(explicit_id or slug_of(title[:1000])), seen)
            depth = bisect_left(levels, level)
            levels[depth:] = [level]
            trail = (*trail[:depth], one_line(title[:300]))
        for part, (first, last) in enumerate(_parts(text, line_starts[line - 1], end, line_starts, outline), 1):
            part_anchor = anchor if part == 1 else f"{anchor}~{part}"
            first_line = bisect_right(line_starts, first)
            last_line = bisect_right(line_starts, max(first, last - 1))
            sections.append(Section(part_anchor, trail, level, part, first, last, first_line, last_line))
    return sections


def _line_starts(text: str) -> list[int]:
    """Return the offset of each line: the lengths of the lines above it, plus one line break for each."""
    lengths_above = accumulate(map(len, text.split("\n")))
    return [0, *map(add, lengths_above, count(1))]


def _unique(base: str, seen: dict[str, int]) -> str:
    """Return an anchor that is not in `seen`, numbered as GitHub does, and add it there."""
    anchor = base = base.replace("~", "-")
    while anchor in seen:
        seen[base] += 1
        anchor = f"{base}-{seen[base]}"
    seen[anchor] = 0
    return anchor


def _parts(text: str, start: int, end: int, line_starts: list[int], outline: Outline) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each part of a section."""
    while end - start > PART_BYTES // 4:  # A character has at most four bytes.
        most = len(text[start : min(end, start + PART_BYTES)].encode()[:PART_BYTES].decode(errors="ignore"))
        if end - start <= most:
            break
        # Aim at even parts, so that the last is not a stub.
        part_count = math.ceil((end - start) / most)
        even = (end - start) // part_count
        boundary = _boundary(text, start + even // 2, start + min(most, even + most // 8), line_starts, outline)
        yield start, boundary
        start = boundary
    yield start, end


def _boundary(text: str, low: int, high: int, line_starts: list[int], outline: Outline) -> int:
    """Return the best offset to cut at between `low` and `high`: between blocks, else lines, else words."""
    limit = high
    while (gap := text.rfind("\n\n", low, limit)) >= 0:
        line = bisect_right(line_starts, gap + 2)
        block = bisect_right(outline.verbatim, line - 1, key=lambda verbatim: verbatim.first_line) - 1
        if block < 0 or outline.verbatim[block].last_line < line:
            return gap + 2
        limit = gap
    for separator in ("\n", " "):
        at = text.rfind(separator, low, high)
        if at >= 0:
            return at + 1
    return high
