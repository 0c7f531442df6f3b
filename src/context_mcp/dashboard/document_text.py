"""A document's text for its page: a bounded stretch of sections, with secrets masked and the asked-for part marked."""

import re
from bisect import bisect_right
from typing import NamedTuple

from context_mcp.base.errors import ContextError
from context_mcp.base.redaction import redact
from context_mcp.routing.locate import select
from context_mcp.tokens.counter import TokenCounter
from context_mcp.tree.parsing.document import Document
from context_mcp.tree.parsing.sections import Section
from context_mcp.tree.secret_rules import MASK, masked
from context_mcp.tree.secret_values import mask_secrets_before, show_masks

_SECTIONS_A_PAGE = 80
_CHARACTERS_A_PAGE = 100_000
_MARGIN_CHARACTERS = 20_000  # A key can begin on one page and end on the next.


class ShownSection(NamedTuple):
    """One section, or one part of it, as the page shows it."""

    section: Section
    heading: str
    tokens: int
    pieces: tuple[str, str, str]  # Its text before, within and after the lines that were asked for.
    is_named: bool  # Whether what was asked for begins in it.


class Stretch(NamedTuple):
    """One page of a document's sections."""

    sections: list[ShownSection]
    number: int  # From 1.
    pages: int
    has_secrets: bool
    is_stale: bool  # Whether the selector names nothing any more.


def stretch_of(document: Document, selector: str, number: int, count: TokenCounter) -> Stretch:
    """Return page `number` of a document or, for 0, the page that holds what `selector` names.

    A selector is what follows the path in an id, such as `#refunds` or `:10-40`. It may be empty.
    """
    named, lines = _find(document, selector)
    starts = _page_starts(document.sections)
    number = min(number, len(starts)) or bisect_right(starts, named or 0)
    first, last = starts[number - 1], [*starts, len(document.sections)][number]
    start, end = document.sections[first].start, document.sections[last - 1].end
    text = _masked(document, start, end)
    shown = []
    for position, section in enumerate(document.sections[first:last], first):
        pieces = _split_at(text[section.start - start : section.end - start], section.first_line, lines)
        heading = redact(section.trail[-1]) if section.level else ""
        shown.append(ShownSection(section, heading, count(document.source(section)), pieces, position == named))
    return Stretch(shown, number, len(starts), MASK in text, is_stale=bool(selector) and named is None)


def _find(document: Document, selector: str) -> tuple[int | None, range]:
    """Return the position of the section where a selector's text begins, and its lines if it is a range of them."""
    if not selector:
        return None, range(0)
    try:
        span = select(document, selector, private=False)
    except ContextError:
        return None, range(0)
    position = bisect_right(span.document.sections, span.start, key=lambda section: section.start) - 1
    if selector.startswith("#") and len(span.document.sections) == len(document.sections):
        return position, range(0)
    first = span.document.text.count("\n", 0, span.start) + 1
    last = span.document.text.count("\n", 0, max(span.start, span.end - 1)) + 1
    position = bisect_right(document.sections, first, key=lambda section: section.first_line) - 1
    return position, range(first, last + 1)


def _page_starts(sections: list[Section]) -> list[int]:
    """Return the position of the first section of each page."""
    starts = [0]
    for position, section in enumerate(sections):
        is_long = section.end - sections[starts[-1]].start > _CHARACTERS_A_PAGE
        if is_long or position - starts[-1] == _SECTIONS_A_PAGE:
            starts.append(position)
    return starts


def _masked(document: Document, start: int, end: int) -> str:
    """Return the text between two offsets, masking whatever `route` would not quote or the ledger would not keep."""
    text = mask_secrets_before(document.path, document.text, end, start)
    opening = max(0, start - _MARGIN_CHARACTERS)
    return redact(text[opening : end + _MARGIN_CHARACTERS], masked)[start - opening : end - opening]


def _split_at(text: str, first_line: int, marked: range) -> tuple[str, str, str]:
    """Cut a masked text that starts at `first_line` into what is before, within and after the lines `marked`."""
    lines = re.split(r"(?<=\n)", show_masks(text).rstrip("\r\n"))
    start, end = (max(0, line - first_line) for line in (marked.start, marked.stop))
    return "".join(lines[:start]), "".join(lines[start:end]), "".join(lines[end:])
