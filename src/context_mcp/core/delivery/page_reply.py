"""The reply of `page` for one span: a line that says where the text is from, the text, and what was left out.

A page that starts inside a table or a code block first repeats the table's header or the block's opening fence.
"""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from context_mcp.base.errors import UsageError
from context_mcp.base.hints import page_call
from context_mcp.core.delivery.allowance import Allowance, Draft
from context_mcp.core.delivery.excerpt import Excerpt, excerpt, first_section, line_range
from context_mcp.core.delivery.stale_mark import stale_mark
from context_mcp.routing.locate import Span
from context_mcp.tree import inline_images
from context_mcp.tree.parsing.prose import shorten
from context_mcp.tree.staleness.results import StaleName

_LONGEST_HEADINGS = 200  # Characters.
_SHORT_NAME_CHARACTERS = 16
_FRAME_SHARE = 0.4  # A header that would take more of a page than this is not repeated.
_MARK_SHARE = 0.3  # A mark that would take more of a page than this is made brief.
_LEAST_PAGE_TOKENS = 60  # What a page needs, apart from its cursor and the footer.


class _Opening(NamedTuple):
    """What stands above the text of a page."""

    name: str
    headings: str = ""
    frame: str = ""  # The repeated header or fence.
    mark: str = ""  # The lines that warn of stale names, and say how to get an inline image.

    def render(self, lines: str) -> str:
        """Return the opening of a page that shows these lines."""
        words = [f"{self.name}:{lines}", self.headings]
        if self.frame:
            is_fence = self.frame.lstrip(" \t>").startswith(("```", "~~~"))
            words.append("(fence repeated)" if is_fence else "(header repeated)")
        return " ".join(filter(None, words)) + "\n" + self.mark + self.frame


def page_reply(
    span: Span, allowance: Allowance, *, again: bool, expert: str = "", stale: Sequence[StaleName] = ()
) -> Draft:
    """Write the first page of a span.

    Args:
        span: The text that was asked for.
        allowance: The space for the page.
        again: Send the text even if the window already has it.
        expert: The expert that the ledger counts the page towards.
        stale: The document's stale names. Those on the page are pointed out above its text.

    Returns:
        The page. `meta["source"]` gives the offsets of the span's own text within it. If the window has all of that
        text, the page is a one-line reminder instead, and has no `source`.

    Raises:
        UsageError: If there is no space for any text.
    """
    opening, found = _marked_page(span, allowance, again, stale)
    lines = line_range(span, found.pieces)
    meta: dict[str, Any] = {"next": found.next, "sections": found.sections}
    if found.repeated:
        remedy = allowance.hint("again=true resends it.")
        reminder = f"{opening.name}:{lines} was already sent, and is unchanged. {remedy} {found.trailer}".rstrip()
        return Draft(allowance.clip(f"{reminder}\n{opening.mark}".rstrip()), meta, (), span.private, expert, "repeat")
    above = opening.render(lines)
    meta["source"] = [len(above), len(above) + len(found.text)]
    return Draft(above + found.rendered, meta, found.keys, span.private, expert)


def _marked_page(span: Span, allowance: Allowance, again: bool, stale: Sequence[StaleName]) -> tuple[_Opening, Excerpt]:
    """Return the fullest page, with a mark if it shows a stale name or names an image, and has space to say so."""

    def mark_of(found: Excerpt, brief: bool) -> str:
        mark = stale_mark(stale, [line for section in found.sections for line in section["lines"]], brief=brief)
        return mark if brief else mark + _image_mark(span, found, allowance)

    opening, unmarked = _fullest_page(span, allowance, again)
    for brief in (False, True):
        mark = mark_of(unmarked, brief)
        if mark and (brief or allowance.share(_MARK_SHARE).fits(mark)):
            with suppress(UsageError):
                narrower, found = _fullest_page(span, allowance.without(mark), again)
                # The mark may have pushed some of its names on to the next page.
                final = mark_of(found, brief)
                if allowance.count(final) <= allowance.count(mark):
                    return narrower._replace(mark=final), found
    return opening, unmarked


def _image_mark(span: Span, found: Excerpt, allowance: Allowance) -> str:
    """Return a line with the call that gives the first inline image named on the page, or "" if there is none."""
    image = inline_images.NAME.search(found.text) if span.document.text_with_images else None
    if image is None:
        return ""
    call = page_call(f"{span.document.path}:{image['lines']}")
    return allowance.hint(f"Inline images are left out. A line range gives their bytes: {call}\n")


def _fullest_page(span: Span, allowance: Allowance, again: bool) -> tuple[_Opening, Excerpt]:
    """Return the fullest opening that leaves space for some text, and that text."""
    last_line = span.document.sections[-1].last_line
    widest_lines = f"{last_line}-{last_line}"  # The real range is known only once the text is fitted.
    for opening in _openings(span, allowance):
        found = excerpt(span, allowance.without(opening.render(widest_lines)), again=again)
        if found.pieces:
            return opening, found
    spent = allowance.budget - allowance.tokens
    needed = spent + allowance.count(span.cursor(span.end)) + _LEAST_PAGE_TOKENS
    raise UsageError(f"The budget has no room for text beside this file's long path; the minimum is {needed}.")


def _openings(span: Span, allowance: Allowance) -> Iterator[_Opening]:
    """Yield the possible openings of a page, from the fullest to the barest."""
    name = span.document.path.removesuffix(":")  # The path `map:` already ends with a colon.
    headings = shorten(" > ".join(first_section(span).trail), min(_LONGEST_HEADINGS, allowance.tokens // 3))
    if span.frame and allowance.share(_FRAME_SHARE).fits(span.frame):
        yield _Opening(name, headings, span.frame)
    yield _Opening(name, headings)
    yield _Opening(shorten(name.rpartition("/")[2], _SHORT_NAME_CHARACTERS))
