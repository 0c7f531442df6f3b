"""The reply of `page` for several sections, which share one budget.

Each section is offered an equal share. Those that fit in theirs come whole, and what they leave is shared again among
the rest. If the shares are too small to be useful, the longest sections are left out, and named.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

from context_mcp.base.errors import ContextError, SourceError, UsageError
from context_mcp.base.files import encodable
from context_mcp.base.hidden_characters import without_hidden
from context_mcp.base.hints import page_call
from context_mcp.core.delivery.allowance import Allowance, Draft
from context_mcp.core.delivery.sender import Compose
from context_mcp.routing.locate import Span
from context_mcp.tree.parsing.prose import shorten

_LEAST_CUT_TOKENS = 80  # A smaller share would hold little besides its first line and its `Next`.
_NOTES_SHARE = 0.6  # The most that is held back from the text, to name what is not shown.
_LONGEST_NAME = 80  # Characters, in the line of a failure.
_LONGEST_REASON = 300


class Asked(NamedTuple):
    """One name that `page` was given, and what it stands for."""

    name: str
    found: Span | Compose | ContextError  # A memory or the boot bundle is no span of a file, and writes itself.


class _Page(NamedTuple):
    """Some text that has a first line of its own in the reply."""

    name: str  # The name that asked for it.
    argument: str  # What reads just this text in another call.
    compose: Compose
    characters: int  # Zero if unknown.


class SeveralPages:
    """Writes the sections that one call asked for.

    Args:
        asked: The names, without repeats, in the order of the call.
        page_of: Returns the function that writes one span.

    Raises:
        ContextError: If every name failed. It has a line for each.
    """

    def __init__(self, asked: Sequence[Asked], page_of: Callable[[Span], Compose]) -> None:
        self._failures = {name: found for name, found in asked if isinstance(found, ContextError)}
        spans = [found for _, found in asked if isinstance(found, Span)]
        # A section of the user's own sources is named even where it fails, or is left out.
        self._names_personal = any(error.is_private for error in self._failures.values()) or any(
            span.source and span.private for span in spans
        )
        self._pages = _pages_of(asked, page_of)
        if not self._pages:
            first = next(iter(self._failures.values()))
            kind = ContextError if isinstance(first, SourceError) else type(first)
            error = kind("\n".join(self._failure_lines()))
            error.is_private = self._names_personal
            raise error

    def compose(self, allowance: Allowance) -> Draft:
        """Return the reply: the pages in order, then a line for each name that failed or is left out."""
        drafts = self._share(allowance)
        text = ""
        entries = []
        for page in self._pages:
            entry: dict[str, Any] = {"section": page.name, "source": None, "next": page.argument}
            if draft := drafts.get(page):
                text += "\n" if text else ""
                entry["next"] = draft.meta.get("next")
                if "source" in draft.meta:
                    entry["source"] = [len(text) + offset for offset in draft.meta["source"]]
                text += draft.text
            entries.append(entry)
        left_out = [page for page in self._pages if page not in drafts]
        text += self._notes(left_out, allowance.without(text))

        shown = [drafts[page] for page in self._pages if page in drafts]
        return Draft(
            text,
            self._meta(shown, entries),
            keys=[key for draft in shown for key in draft.keys],
            private=self._names_personal or any(part.private for part in shown),
            expert=next((draft.expert for draft in shown if draft.expert), ""),
            outcome="repeat" if {draft.outcome for draft in shown} == {"repeat"} else "ok",
        )

    def _share(self, allowance: Allowance) -> dict[_Page, Draft]:
        """Divide the allowance, and return the draft of each page that gets some of it."""
        drafts: dict[_Page, Draft] = {}
        waiting = list(self._pages)
        left_out: list[_Page] = []
        # A later round may leave a page out, so there must always be space to say that.
        unspent = allowance.without(_count_line(len(waiting), allowance))
        while waiting:
            space = unspent.without(self._notes(left_out, allowance.share(_NOTES_SHARE)))
            share = space.share(1 / len(waiting))
            tried = {page: _attempt(page, share) for page in waiting}
            whole = {page: draft for page, draft in tried.items() if draft and not draft.meta.get("next")}
            is_useful = share.tokens >= _LEAST_CUT_TOKENS or len(waiting) == 1
            starved = [page for page in waiting if not (tried[page] and is_useful)]
            if whole:
                drafts |= whole
                waiting = [page for page in waiting if page not in whole]
                unspent = unspent.without("".join(f"{draft.text}\n" for draft in whole.values()))
            elif starved:
                left_out.append(self._first_to_leave_out(starved, allowance))
                waiting.remove(left_out[-1])
            else:
                return drafts | _cut_to_share(waiting, space)
        return drafts

    def _first_to_leave_out(self, pages: list[_Page], allowance: Allowance) -> _Page:
        """Return the longest page, or the last of those that are too long for any share. The first is kept longest."""
        others = [page for page in pages if page is not self._pages[0]] or pages
        return max(others[::-1], key=lambda page: min(page.characters, 2 * allowance.tokens))

    def _notes(self, left_out: list[_Page], allowance: Allowance) -> str:
        """Return a line for each failure and each page left out, as far as they fit, and a count of the rest."""
        lines = [*self._failure_lines(), *(f"Left out: {page_call(page.argument)}" for page in left_out)]
        lines = [f"{allowance.hint(line)}\n" for line in lines]

        def render(count: int) -> str:
            rest = _count_line(len(lines) - count, allowance) if count < len(lines) else ""
            return "".join(lines[:count]) + rest

        return render(allowance.most(len(lines), render))

    def _failure_lines(self) -> Iterator[str]:
        for name, error in self._failures.items():
            reason = shorten(str(error), _LONGEST_REASON)
            subject = "" if name in reason else f" {shorten(name, _LONGEST_NAME)}"
            yield without_hidden(encodable(f"Not read{subject}: {reason}"))

    def _meta(self, shown: list[Draft], entries: list[dict[str, Any]]) -> dict[str, Any]:
        """Return the reply's `meta`. `entries` describes each page, and `source` and `next` are the first of those."""
        failures = [
            {"section": encodable(name), "source": None, "next": None, "error": encodable(str(error))}
            for name, error in self._failures.items()
        ]
        meta = {
            "pages": entries + failures,
            "sections": [section for draft in shown for section in draft.meta.get("sections", ())],
            "next": next((entry["next"] for entry in entries if entry["next"]), None),
        }
        if sources := [entry["source"] for entry in entries if entry["source"]]:
            meta["source"] = sources[0]
        if memories := [memory for draft in shown for memory in draft.meta.get("memories", ())]:
            meta["memories"] = memories
        return meta


def _count_line(count: int, allowance: Allowance) -> str:
    return allowance.hint(f"{count} more not shown: raise budget.\n")


def _attempt(page: _Page, share: Allowance) -> Draft | None:
    """Return a page as it is written within `share`, or None if none of it fits."""
    share = share.without("\n")  # The blank line between two pages.
    if share.tokens <= 0:
        return None
    try:
        draft = page.compose(share)
    except UsageError:
        return None
    # A reminder is clipped to fit, and is of no use once it is.
    is_clipped = draft.outcome == "repeat" and draft.text.endswith("…\n")
    return draft if draft.text and share.fits(draft.text) and not is_clipped else None


def _cut_to_share(pages: list[_Page], space: Allowance) -> dict[_Page, Draft]:
    """Give each page an equal share of `space`, shortest first, and pass on what one does not use."""
    drafts = {}
    for served, page in enumerate(sorted(pages, key=lambda page: page.characters)):
        if draft := _attempt(page, space.share(1 / (len(pages) - served))):
            drafts[page] = draft
            space = space.without(f"{draft.text}\n")
    return drafts


def _pages_of(asked: Sequence[Asked], page_of: Callable[[Span], Compose]) -> list[_Page]:
    """Return the pages that the names stand for, with no text in two of them.

    Where spans overlap, the shorter keeps the common text, so that it comes whole even if the longer is cut. They
    then stand together, in the order of their file.
    """
    spans = {position: found for position, (_, found) in enumerate(asked) if isinstance(found, Span)}
    placed: list[tuple[int, int, _Page]] = []  # The position in the call, the offset in the file, and the page.
    for position, (name, found) in enumerate(asked):
        if not isinstance(found, Span | ContextError):
            placed.append((position, 0, _Page(name, name, found, 0)))
    shorter: list[Span] = []
    for position, span in sorted(spans.items(), key=lambda item: item[1].stop - item[1].start):
        name = encodable(asked[position].name)
        first_position = min(other for other in spans if _overlap(span, spans[other]))
        for part in _remainder(span, shorter):
            argument = name if part is span else part.cursor(part.start)
            placed.append((first_position, part.start, _Page(name, argument, page_of(part), part.stop - part.start)))
        shorter.append(span)
    return [page for _, _, page in sorted(placed, key=lambda entry: entry[:2])]


def _overlap(one: Span, other: Span) -> bool:
    # Where a file has inline images, its lines and its sections are counted in different texts.
    if one.document.path != other.document.path or len(one.document.text) != len(other.document.text):
        return False
    return one.start == other.start or (one.start < other.stop and other.start < one.stop)


def _remainder(span: Span, others: list[Span]) -> list[Span]:
    """Return the stretches of `span` that none of `others` covers."""
    covered = sorted((other.start, other.stop) for other in others if _overlap(span, other))
    if not covered:
        return [span]
    parts = []
    start = span.start
    for covered_start, covered_end in covered:
        if start < covered_start:
            parts.append(replace(span, start=start, end=covered_start, pause=None))
        start = max(start, covered_end)
    if start < span.stop:
        parts.append(replace(span, start=start))
    return parts
