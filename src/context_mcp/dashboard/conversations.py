"""The pages on conversations: the list of them, the timeline of one, and a single call."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import Any, NamedTuple

from context_mcp.base.errors import NotFoundError
from context_mcp.base.redaction import REDACTED
from context_mcp.dashboard.call_list import SORTS, TONES, CallRow, describe, holds_private, tone_of, without_private
from context_mcp.dashboard.data import DashboardData, Query, whole_number
from context_mcp.dashboard.ranges import NONE, days_of, given, name_of, one_of
from context_mcp.reports.spend import why_sent
from context_mcp.store import days, usage
from context_mcp.store.calls import END_OF_TIME, FoundCall
from context_mcp.store.database import Connection
from context_mcp.store.ledger import READ
from context_mcp.store.rollups import parent_of

_CONVERSATIONS_A_PAGE = 20
_CONVERSATIONS_A_SEARCH = 3000  # A search reads each one's task, so it is bounded.
_CALLS_A_PAGE = 100


class Segment(NamedTuple):
    """One coloured part of a bar, measured in tokens. `tone` is the CSS class that colours it."""

    tone: str
    start: int
    tokens: int


class TimelineRow(NamedTuple):
    """One call in a conversation's timeline, with its part of the bar."""

    row: CallRow
    segment: Segment | None  # None for the agent's own read.


class WindowCalls(NamedTuple):
    """The calls of one window that are on this page, latest first."""

    window: int
    used: usage.Used
    total: int
    earlier: int  # Tokens used before the earliest of `rows`.
    rows: list[TimelineRow]


def overview(data: DashboardData, query: Query) -> dict[str, Any]:
    """Return the front page: the totals, and one page of the conversations that the URL chooses."""
    sort = one_of(query, "sort", SORTS)
    before, skip = whole_number(query, "before"), whole_number(query, "skip")
    since = days_of(given(query, "days")).since
    words = query.get("q", "").strip()
    with usage.reading(data.workspace.store) as connection:
        totals = usage.totals(connection)
        floor = usage.search_floor(connection, before or None, _CONVERSATIONS_A_SEARCH) if words else 0
        found = usage.conversations(
            connection,
            _CONVERSATIONS_A_PAGE + 1,
            before or None,
            by_cost=sort == "cost",
            skip=skip,
            principal=name_of(query, "principal"),
            since=since,
            containing=words,
            floor=floor,
        )
        shown = found[:_CONVERSATIONS_A_PAGE]
        rows = [_summary(connection, known) for known in shown]
        principals = sorted(days.parts(connection, "principal", 0, END_OF_TIME))
    further = {}
    if found != shown:  # A page of the latest starts at a conversation, so that new ones do not shift it.
        further = {"skip": skip + len(shown), "before": before} if sort == "cost" else {"before": shown[-1].last_id}
    return {
        "totals": totals,
        "tools": [(tool, tone_of(tool), spent) for tool, spent in totals.tools.items()],
        "rows": rows,
        "budget": data.workspace.config.budget.conversation,
        "sort": sort,
        "sorts": SORTS,
        "principals": [name or NONE for name in principals],
        "kept": given(query, "q", "principal", "days", "sort"),
        "is_later_page": bool(before or skip),
        "further": further,
        "floor": floor,
        "searched": _CONVERSATIONS_A_SEARCH,
    }


def conversation(data: DashboardData, query: Query) -> dict[str, Any]:
    """Return one page of a conversation's calls, latest first and grouped by window, and its subagents."""
    principal = query.get("principal", "")
    name = query.get("name", "")
    before = whole_number(query, "before")
    with usage.reading(data.workspace.store) as connection:
        family = usage.conversation(connection, principal, parent_of(name), whole=True)
        known = family if parent_of(name) == name else usage.conversation(connection, principal, name)
        if family is None or known is None:
            raise NotFoundError("The ledger has no such conversation. It may have expired.")
        found = usage.calls_of(connection, principal, name, _CALLS_A_PAGE + 1, before or None)
        rows = describe(data, [FoundCall(call, call.tokens) for call in found[:_CALLS_A_PAGE]])
        windows = [_window_calls(connection, list(group)) for _, group in groupby(rows, lambda row: row.call.window)]
        summary = _summary(connection, known)
    return {
        "summary": summary,
        "parent": None if known is family else {"name": family.conversation, "title": _title(family)},
        "windows": windows,
        "budget": data.workspace.config.budget.conversation if name else 0,
        "before": before,
        "further": rows[-1].call.id if len(found) > len(rows) else 0,
    }


def call(data: DashboardData, query: Query) -> dict[str, Any]:
    """Return the page of one call, with the text that it sent unless any of its files is now private."""
    with data.workspace.store.transaction(write=False) as connection:
        found = usage.call(connection, whole_number(query, "id"))
    if found is None:
        raise NotFoundError("The ledger has no such call. It may have expired.")
    private = data.private_paths()
    shown = without_private(found, private)
    return {
        "call": shown,
        "why": why_sent(found),
        "is_private": holds_private(found, private),
        "is_redacted": REDACTED in (shown.text or ""),
        "has_redacted_arguments": REDACTED in str(shown.arguments),
        "named": [section for section in shown.sections if section not in shown.sent],
    }


def _summary(connection: Connection, known: usage.Conversation) -> dict[str, Any]:
    """Describe a conversation: its title, its subagents, and what its own current window has used."""
    calls = usage.calls_of(connection, known.principal, known.conversation, 1)
    used = usage.used_by(connection, calls[0]) if calls else usage.Used({}, True, True)
    tones: Counter[str] = Counter()
    for (_, tool), tokens in used.tokens.items():
        tones[tone_of(tool)] += tokens
    return {
        "known": known,
        "title": _title(known),
        "subagents": usage.subagents(connection, known.principal, known.conversation),
        "used": used,
        "total": tones.total(),
        "segments": list(_stacked(tones)),
    }


def _title(known: usage.Conversation) -> str:
    """Return a conversation's first task, or else its name."""
    if not known.conversation:
        return "Calls outside any conversation"
    return known.task or known.conversation


def _stacked(tones: Mapping[str, int]) -> Iterator[Segment]:
    """Lay each tone's tokens end to end, in the legend's order."""
    start = 0
    for tone in ("pushed", *TONES.values(), "other"):
        if tokens := tones.get(tone, 0):
            yield Segment(tone, start, tokens)
            start += tokens


def _window_calls(connection: Connection, rows: Sequence[CallRow]) -> WindowCalls:
    """Place one window's calls, latest first, on its bar, working back from the window's total."""
    latest = rows[0].call
    used = usage.used_by(connection, latest)
    total = sum(used.tokens.values())
    start = total
    placed = []
    for row in rows:
        segment = None
        if row.call.surface != READ:
            start -= row.call.tokens
            segment = Segment(row.tone, start, row.call.tokens)
        placed.append(TimelineRow(row, segment))
    return WindowCalls(latest.window, used, total, start, placed)
