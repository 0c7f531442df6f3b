"""The pages on spend: all conversations, the timeline of one, and a single call."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any, NamedTuple

from context_mcp.base.errors import NotFoundError
from context_mcp.dashboard.data import DashboardData, Query, whole_number
from context_mcp.store import usage
from context_mcp.store import usage as timeline
from context_mcp.store.database import Connection
from context_mcp.store.ledger import READ

_CONVERSATIONS_A_PAGE = 20
_CALLS_A_PAGE = 100
_CALLS_FOR_A_TITLE = 30
_TONES = {"route": "route", "page": "page", "open_manifest": "manifest"}
_PUSHED = frozenset(
    ("boot", "pointers", "file_pointers", "checkpoint", "nudge", "rules", "brief", "actions", "snippets", "plan")
)


class Segment(NamedTuple):
    """One coloured part of a bar, measured in tokens. `tone` is the CSS class that colours it."""

    tone: str
    start: int
    tokens: int


class TimelineRow(NamedTuple):
    """One call in a conversation's timeline, with what it was about and its part of the bar."""

    call: usage.LedgerCall
    subject: str
    segment: Segment | None  # None for the agent's own read.


class WindowCalls(NamedTuple):
    """The calls of one window that are on this page, latest first."""

    window: int
    used: timeline.Used
    total: int
    earlier: int  # Tokens used before the earliest of `rows`.
    rows: list[TimelineRow]


def overview(data: DashboardData, query: Query) -> dict[str, Any]:
    """Return the front page: the totals, and one page of conversations, latest first."""
    before = whole_number(query, "before")
    with usage.reading(data.workspace.store) as connection:
        totals = usage.totals(connection)
        found = usage.conversations(connection, _CONVERSATIONS_A_PAGE + 1, before or None)
        shown = found[:_CONVERSATIONS_A_PAGE]
        rows = [_summary(connection, known, totals) for known in shown]
    return {
        "totals": totals,
        "tools": [(tool, _tone(tool), spent) for tool, spent in totals.tools.items()],
        "rows": rows,
        "budget": data.workspace.config.budget.conversation,
        "before": before,
        "further": shown[-1].last_id if found != shown else 0,
    }


def conversation(data: DashboardData, query: Query) -> dict[str, Any]:
    """Return one page of a conversation's calls, latest first, grouped by window."""
    principal = query.get("principal", "")
    name = query.get("name", "")
    before = whole_number(query, "before")
    with usage.reading(data.workspace.store) as connection:
        known = usage.conversation(connection, principal, name)
        if known is None:
            raise NotFoundError("The ledger has no such conversation. It may have expired.")
        found = usage.calls_of(connection, principal, name, _CALLS_A_PAGE + 1, before or None)
        calls = found[:_CALLS_A_PAGE]
        windows = [_window_calls(connection, list(group)) for _, group in groupby(calls, lambda call: call.window)]
        summary = _summary(connection, known, usage.totals(connection))
    return {
        "summary": summary,
        "windows": windows,
        "budget": data.workspace.config.budget.conversation if name else 0,
        "before": before,
        "further": calls[-1].id if found != calls else 0,
    }


def call(data: DashboardData, query: Query) -> dict[str, Any]:
    """Return the page of one call, with the text that it sent unless any of its files is now private."""
    with data.workspace.store.transaction(write=False) as connection:
        found = usage.call(connection, whole_number(query, "id"))
    if found is None:
        raise NotFoundError("The ledger has no such call. It may have expired.")
    # A file can be made private after its text was recorded.
    private = data.workspace.live().listing().private
    paths = [section.partition("#")[0] for section in found.sections]
    is_private = any(path in private or path.rpartition(":")[0] in private for path in paths)
    if is_private:
        found = found._replace(text=None, sections=paths)
    return {"call": found, "subject": _subject(found), "is_private": is_private}


def _summary(connection: Connection, known: usage.Conversation, totals: usage.Totals) -> dict[str, Any]:
    """Describe a conversation: its title, and what its current window has used."""
    calls = usage.calls_of(connection, known.principal, known.conversation, _CALLS_FOR_A_TITLE)
    used = timeline.used_by(connection, calls[0]) if calls else timeline.Used({}, True, True)
    tones: Counter[str] = Counter()
    for (_, tool), tokens in used.tokens.items():
        tones[_tone(tool)] += tokens
    return {
        "known": known,
        "title": _title(known.conversation, calls),
        "used": used,
        "total": tones.total(),
        "segments": list(_stacked(tones)),
        "exact": totals.served.exact or (used.exact and tones.total() == known.tokens),
    }


def _title(name: str, calls: list[usage.LedgerCall]) -> str:
    """Return the earliest task among `calls`, which come latest first, or else the conversation's name."""
    if not name:
        return "Calls outside any conversation"
    for call in reversed(calls):
        task = str((call.arguments or {}).get("task", ""))
        if task:
            return task
    return name


def _stacked(tones: Mapping[str, int]) -> Iterator[Segment]:
    """Lay each tone's tokens end to end, in the legend's order."""
    start = 0
    for tone in ("pushed", *_TONES.values(), "other"):
        if tokens := tones.get(tone, 0):
            yield Segment(tone, start, tokens)
            start += tokens


def _window_calls(connection: Connection, calls: list[usage.LedgerCall]) -> WindowCalls:
    """Place one window's calls, latest first, on its bar, working back from the window's total."""
    used = timeline.used_by(connection, calls[0])
    total = sum(used.tokens.values())
    start = total
    rows = []
    for call in calls:
        segment = None
        if call.surface != READ:
            start -= call.tokens
            segment = Segment(_tone(call.tool), start, call.tokens)
        rows.append(TimelineRow(call, _subject(call), segment))
    return WindowCalls(calls[0].window, used, total, start, rows)


def _tone(tool: str) -> str:
    if tool in _PUSHED:
        return "pushed"
    return _TONES.get(tool, "other")


def _subject(call: usage.LedgerCall) -> str:
    """Say in a line what a call was about: its main argument, or else its first sections."""
    arguments = call.arguments or {}
    for name in ("task", "section", "expert", "path"):
        if arguments.get(name):
            return str(arguments[name])[:300]
    return ", ".join(call.sections[:3])[:300]
