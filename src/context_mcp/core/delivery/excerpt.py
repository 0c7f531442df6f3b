"""Fit a span of a document into an allowance.

An excerpt is as much of the span as fits, from its start. If some is left over, a trailer follows: an outline of the
sections that are not shown, and the call that continues from where the text stopped.
"""

from bisect import bisect_right
from collections.abc import Callable, Iterator
from itertools import groupby
from typing import Any, NamedTuple

from context_mcp.base.hints import page_call
from context_mcp.base.source_ids import path_keys
from context_mcp.core.delivery.allowance import SENT_TOKENS, Allowance, sent_key
from context_mcp.routing.locate import Span
from context_mcp.tree.parsing.sections import Section

_OUTLINE_SHARE = 0.2  # The most that is held back from the text, for the outline.
_OUTLINE_LINE_TOKENS = 15  # About what a line of the outline costs, apart from the file's path.
_LEAST_OUTLINE_TOKENS = 20
_SMALL_PAGE_TOKENS = 200  # A page of this size or less holds nothing back for an outline.
_USUAL_OUTLINED = 12  # Deeper levels are outlined only while the outline stays this short.
_MOST_OUTLINED = 40
_MOST_UNUSED_TOKENS = 250  # Rather than leave more of a page empty, the next section is cut.
_MOST_CHARACTERS_GIVEN_UP = 1000  # In order to end a page at the end of a line.


class Piece(NamedTuple):
    """As much of one section as lies within a span."""

    position: int  # Of the section, among those of its document.
    section: Section
    start: int
    end: int


class Excerpt(NamedTuple):
    """The part of a span that fits."""

    pieces: list[Piece]  # Empty if there was no space for any text.
    text: str  # The source, with reminders in place of what the window already has.
    trailer: str  # Says what was left out, and how to get it.
    next: str | None  # The argument of `page` that continues the span.
    keys: list[str]  # What the window will remember having been sent.
    sections: list[dict[str, Any]]  # The pieces, described for a reply's `meta`.
    repeated: bool  # Whether the window already had all of it.

    @property
    def rendered(self) -> str:
        """The text, ending with a line break, and then the trailer."""
        if self.text and not self.text.endswith("\n"):
            return f"{self.text}\n{self.trailer}"
        return self.text + self.trailer


def excerpt(span: Span, allowance: Allowance, *, again: bool = False) -> Excerpt:
    """Return as much of `span` as fits in `allowance`. With `again`, text that the window already has is sent too."""

    def was_sent(piece: Piece) -> bool:
        return not again and allowance.was_sent(_key_of(span, piece))

    if _fits_whole(span, allowance):
        pieces = list(_pieces(span, span.start, span.end))
    else:
        pieces = _pieces_that_fit(span, _space_for_text(span, allowance), was_sent)
    sent = [was_sent(piece) for piece in pieces]
    repeated = bool(pieces) and all(sent)
    text = _text_with_reminders(span, pieces, sent, allowance)

    end = pieces[-1].end if pieces else span.start
    cursor = span.cursor(end) if end < span.end else None
    trailer = _next_line(cursor, allowance) if cursor else ""
    if cursor and not repeated:
        trailer = _outline(span, end, allowance.without(f"{text}\n{trailer}")) + trailer

    keys = [_key_of(span, piece) for piece in pieces]
    sections = [_described(span, piece, allowance, is_new=not known) for piece, known in zip(pieces, sent, strict=True)]
    return Excerpt(pieces, text, trailer, cursor, keys, sections, repeated)


def line_range(span: Span, pieces: list[Piece]) -> str:
    """Return the lines that some consecutive pieces cover, as in `10-40`."""
    first, _ = _lines_of(span, pieces[0])
    _, last = _lines_of(span, pieces[-1])
    return f"{first}-{last}"


def first_section(span: Span) -> Section:
    """Return the section in which a span starts."""
    return span.document.sections[_position_at(span, span.start)]


def _lines_of(span: Span, piece: Piece) -> list[int]:
    text, section = span.document.text, piece.section
    first = section.first_line + text.count("\n", section.start, piece.start)
    return [first, first + text.count("\n", piece.start, max(piece.start, piece.end - 1))]


def _text_of(span: Span, piece: Piece) -> str:
    return span.document.text[piece.start : piece.end]


def _key_of(span: Span, piece: Piece) -> str:
    return sent_key(span.document.path, _text_of(span, piece))


def _position_at(span: Span, offset: int) -> int:
    return max(0, bisect_right(span.document.sections, offset, key=lambda section: section.start) - 1)


def _pieces(span: Span, start: int, end: int) -> Iterator[Piece]:
    """Yield the text between two offsets, divided by section. Even an empty range has one piece."""
    sections = span.document.sections
    first = _position_at(span, start)
    for position in range(first, len(sections)):
        section = sections[position]
        if section.start >= end and position > first:
            break
        yield Piece(position, section, max(start, section.start), min(end, section.end))


def _headed_pieces(span: Span, start: int) -> list[Piece]:
    """Return the pieces from `start` on that open a section, rather than continue one."""
    pieces = _pieces(span, start, span.end)
    return [piece for piece in pieces if piece.start == piece.section.start and piece.section.part == 1]


def _fits_whole(span: Span, allowance: Allowance) -> bool:
    if span.stop < span.end or span.end - span.start > allowance.most_characters:
        return False
    return allowance.fits(span.document.text[span.start : span.end] + "\n")


def _space_for_text(span: Span, allowance: Allowance) -> Allowance:
    """Return what is left of `allowance` once space is held back for the trailer."""
    allowance = allowance.without("\n" + _next_line(span.cursor(span.end), allowance))
    if span.pause is not None or allowance.tokens <= _SMALL_PAGE_TOKENS:
        return allowance
    line_tokens = allowance.count(span.document.path) + _OUTLINE_LINE_TOKENS
    outline_tokens = len(_headed_pieces(span, span.start)) * line_tokens
    return allowance.share(1 - min(_OUTLINE_SHARE, outline_tokens / allowance.tokens))


def _pieces_that_fit(span: Span, allowance: Allowance, was_sent: Callable[[Piece], bool]) -> list[Piece]:
    """Return whole sections while they fit, then the opening of the next if much space would otherwise go unused."""
    pieces: list[Piece] = []
    left = allowance
    for piece in _pieces(span, span.start, span.stop):
        text = _text_of(span, piece)
        if left.fits(text):
            pieces.append(piece)
            left = left.without(text)
            continue
        # The window knows only whole pieces, so the opening of one that it has would be sent a second time.
        if not pieces or (_is_worth_cutting(text, left, allowance) and not was_sent(piece)):
            length = _length_that_fits(text, left)
            if length:
                pieces.append(piece._replace(end=piece.start + length))
        break
    while len(pieces) > 1 and pieces[-1].end < span.stop and _is_bare_heading(span, pieces[-1]):
        pieces.pop()  # It belongs with its subsections, on the next page.
    return pieces


def _is_worth_cutting(text: str, left: Allowance, whole_page: Allowance) -> bool:
    """Return whether a section that does not fit in `left` should start on this page, rather than on the next."""
    if left.tokens > _MOST_UNUSED_TOKENS:
        return True
    is_half_empty = left.tokens * 2 > whole_page.tokens
    return is_half_empty and not whole_page.fits(text)


def _is_bare_heading(span: Span, piece: Piece) -> bool:
    """Return whether a piece is a heading that has subsections, and no text of its own."""
    document, section = span.document, piece.section
    following = document.sections[piece.position + 1 : piece.position + 2]
    has_subsections = any(other.level > section.level > 0 for other in following)
    return has_subsections and not document.body(section).strip()


def _length_that_fits(text: str, allowance: Allowance) -> int:
    """Return how many characters of `text` to keep: up to the end of a block, a line or a word, if one is near."""
    most = allowance.most(min(len(text), allowance.most_characters), lambda length: text[:length])
    near = max(most // 2, most - _MOST_CHARACTERS_GIVEN_UP)
    for mark, earliest in (("\n\n", max(near, most * 4 // 5)), ("\n", near), (" ", near)):
        position = text.rfind(mark, earliest, most)
        if position > 0:
            return position + len(mark)
    return most


def _text_with_reminders(span: Span, pieces: list[Piece], sent: list[bool], allowance: Allowance) -> str:
    """Join the pieces. Each run of those that were already sent becomes a reminder, where that is shorter."""
    parts = []
    for was_sent, group in groupby(zip(sent, pieces, strict=True), key=lambda pair: pair[0]):
        run = [piece for _, piece in group]
        text = span.document.text[run[0].start : run[-1].end]
        if was_sent:
            name = span.document.path.removesuffix(":")  # The path `map:` already ends with a colon.
            resend = page_call(f"{name}:{line_range(span, run)}", again=True)
            reminder = allowance.hint(f"[Already sent, and unchanged. To resend: {resend}]\n")
            text = min(text, reminder, key=allowance.count)
        parts.append(text)
    return "".join(parts)


def _outline(span: Span, start: int, allowance: Allowance) -> str:
    """List the outermost sections from `start` on, each with its cost. Returns "" if none fits."""
    rest = _headed_pieces(span, start)
    if not rest or allowance.tokens < _LEAST_OUTLINE_TOKENS:
        return ""
    levels = sorted(piece.section.level for piece in rest)
    deepest = levels[-1]
    if len(levels) > _USUAL_OUTLINED:
        deepest = max(levels[0], levels[_USUAL_OUTLINED] - 1)
    outlined = [piece for piece in rest if piece.section.level <= deepest]
    lines = _outline_lines(span, outlined[:_MOST_OUTLINED], allowance)

    def render(count: int) -> str:
        more = f"- and {len(outlined) - count:,} more\n" if count < len(outlined) else ""
        return f"Not shown:\n{''.join(lines[:count])}{more}"

    count = allowance.most(len(lines), render)
    return render(count) if count else ""


def _outline_lines(span: Span, pieces: list[Piece], allowance: Allowance) -> list[str]:
    """Return a line for each section. A subsection is indented, since its cost is part of its parent's."""
    document = span.document
    outermost = pieces[0].section.level
    lines = []
    for piece in pieces:
        last_subsection = document.family(piece.position)[-1]
        cost = allowance.count.cost(document.text[piece.start : last_subsection.end])
        indent = "  " if piece.section.level > outermost else ""
        lines.append(f"{indent}- {document.id(piece.section)} ({cost})\n")
        outermost = min(outermost, piece.section.level)
    return lines


def _next_line(cursor: str, allowance: Allowance) -> str:
    return allowance.hint(f"Next: {page_call(cursor)}\n")


def _described(span: Span, piece: Piece, allowance: Allowance, *, is_new: bool) -> dict[str, Any]:
    """Return a piece's entry in a reply's `meta`. `is_new` is false if the window already has its text."""
    tokens = allowance.count(_text_of(span, piece))
    return {
        "id": span.document.id(piece.section),
        **path_keys(span.source, span.document.path),
        "lines": _lines_of(span, piece),
        "tokens": tokens,
        **({SENT_TOKENS: tokens} if is_new else {}),
    }
