"""Fit a span of a document into some room: whole sections first, then an outline of the rest and the way to it."""

from bisect import bisect_right
from collections.abc import Iterator
from itertools import groupby
from typing import Any, NamedTuple

from context_mcp.core.delivery.allowance import Allowance, sent_key
from context_mcp.routing.locate import Span
from context_mcp.tree.parsing.sections import Section

_OUTLINE_SHARE = 0.2
_MOST_OUTLINED = 40


class Piece(NamedTuple):
    """As much of one section as lies within a span."""

    position: int
    section: Section
    start: int
    end: int


class Excerpt(NamedTuple):
    pieces: list[Piece]
    text: str  # The source, but for reminders in place of what was sent before.
    trailer: str  # What was left out.
    next: str | None
    keys: list[str]
    sections: list[dict[str, Any]]
    repeated: bool  # Whether all of it had been sent before.

    @property
    def rendered(self) -> str:
        return self.text + "\n" * (not self.text.endswith("\n") and bool(self.text)) + self.trailer


def excerpt(span: Span, allowance: Allowance, *, again: bool = False) -> Excerpt:
    """No pieces means that there is no room for any text."""
    stop = span.pause or span.end
    if (
        stop == span.end
        and stop - span.start <= allowance.most_characters
        and allowance.fits(_source(span, span.start, stop) + "\n")
    ):
        pieces = list(_pieces(span, span.start, stop))
    else:
        pieces = _filling(span, stop, allowance.without("\n" + _next_line(span.cursor(span.end))))
    end = pieces[-1].end if pieces else span.start
    next_value = span.cursor(end) if end < span.end else None
    keys = [sent_key(span.document.path, _source(span, piece.start, piece.end)) for piece in pieces]
    sent = [not again and allowance.was_sent(key) for key in keys]
    text, trailer = _with_reminders(span, pieces, sent, allowance), ""
    if next_value:
        trailer = _next_line(next_value)
        if not (pieces and all(sent)):
            trailer = _outline(span, end, allowance.without(f"{text}\n{trailer}")) + trailer
    sections = [_described(span, piece, allowance) for piece in pieces]
    return Excerpt(pieces, text, trailer, next_value, keys, sections, bool(pieces) and all(sent))


def lines_of(span: Span, piece: Piece) -> list[int]:
    text, section = span.document.text, piece.section
    first = section.first_line + text.count("\n", section.start, piece.start)
    return [first, first + text.count("\n", piece.start, max(piece.start, piece.end - 1))]


def _source(span: Span, start: int, end: int) -> str:
    return span.document.text[start:end]


def _pieces(span: Span, start: int, end: int) -> Iterator[Piece]:
    sections = span.document.sections
    first = max(0, bisect_right(sections, start, key=lambda section: section.start) - 1)
    for position in range(first, len(sections)):
        section = sections[position]
        if section.start >= end and position > first:
            break
        yield Piece(position, section, max(start, section.start), min(end, section.end))


def _filling(span: Span, stop: int, allowance: Allowance) -> list[Piece]:
    """Whole sections while they fit. One that would fill most of a page by itself is cut instead of put off."""
    if span.pause is None and span.document.outline.headings and allowance.tokens > 200:
        allowance = allowance.share(1 - _OUTLINE_SHARE)
    pieces: list[Piece] = []
    left = allowance
    for piece in _pieces(span, span.start, stop):
        text = _source(span, piece.start, piece.end)
        if not left.fits(text):
            if (
                left.tokens * 2 > allowance.tokens
                and (not pieces or not allowance.fits(text))
                and (kept := _cut(text, left))
            ):
                pieces.append(piece._replace(end=piece.start + kept))
            break
        pieces.append(piece)
        left = left.without(text)
    while len(pieces) > 1 and pieces[-1].end < stop and _only_introduces(span, pieces[-1]):
        pieces.pop()
    return pieces


def _only_introduces(span: Span, piece: Piece) -> bool:
    """A heading with subsections and no text belongs with them, on the next page."""
    document, section = span.document, piece.section
    following = document.sections[piece.position + 1 : piece.position + 2]
    return any(one.level > section.level > 0 for one in following) and not document.body(section).strip()


def _cut(text: str, allowance: Allowance) -> int:
    """How many characters to keep: up to a block, a line or a word where one ends in the latter half."""
    most = allowance.most(min(len(text), allowance.most_characters), lambda at: text[:at])
    ends = (at + len(mark) for mark in ("\n\n", "\n", " ") if (at := text.rfind(mark, most // 2, most)) > 0)
    return next(ends, most)


def _with_reminders(span: Span, pieces: list[Piece], sent: list[bool], allowance: Allowance) -> str:
    parts = []
    for was_sent, group in groupby(zip(sent, pieces, strict=True), key=lambda pair: pair[0]):
        run = [piece for _, piece in group]
        text = _source(span, run[0].start, run[-1].end)
        if was_sent:
            lines = f"{lines_of(span, run[0])[0]}-{lines_of(span, run[-1])[1]}"
            name = span.document.path.removesuffix(":")  # `map:` brings its own.
            reminder = f'[Already sent, and unchanged. To resend: page("{name}:{lines}", again=true)]\n'
            text = min(text, reminder, key=allowance.count)
        parts.append(text)
    return "".join(parts)


def _outline(span: Span, start: int, allowance: Allowance) -> str:
    """The outermost of the sections left out, each with what paging it costs."""
    document = span.document
    rest = [one for one in _pieces(span, start, span.end) if one.start == one.section.start and one.section.part == 1]
    levels = sorted(piece.section.level for piece in rest)
    if not levels or allowance.tokens < 20:
        return ""
    deepest = max(levels[0], levels[12] - 1) if len(levels) > 12 else levels[-1]
    shown, lines = [piece for piece in rest if piece.section.level <= deepest], []
    outer = shown[0].section.level  # A subsection is indented, since its cost is part of its parent's.
    for piece in shown[:_MOST_OUTLINED]:
        family = document.family(piece.position)
        cost = allowance.count.cost(_source(span, piece.start, family[-1].end))
        lines.append(f"{'  ' * (piece.section.level > outer)}- {document.id(piece.section)} ({cost})\n")
        outer = min(outer, piece.section.level)

    def render(count: int) -> str:
        more = f"- and {len(shown) - count:,} more\n" if count < len(shown) else ""
        return f"Not shown:\n{''.join(lines[:count])}{more}"

    count = allowance.most(len(lines), render)
    return render(count) if count else ""


def _next_line(cursor: str) -> str:
    return f'Next: page("{cursor}")\n'


def _described(span: Span, piece: Piece, allowance: Allowance) -> dict[str, Any]:
    document = span.document
    tokens = allowance.count(_source(span, piece.start, piece.end))
    return {"id": document.id(piece.section), "path": document.path, "lines": lines_of(span, piece), "tokens": tokens}
