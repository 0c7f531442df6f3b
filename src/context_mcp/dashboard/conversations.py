"""The pages on spend: all conversations, the timeline of one, and a single call."""

from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import groupby
from typing import Any, NamedTuple

from context_mcp.base.errors import NotFoundError
from context_mcp.dashboard.data import DashboardData, Query, whole_number
from context_mcp.store import timeline, usage
from context_mcp.store.database import Connection
from context_mcp.store.ledger import READ

_CONVERSATIONS_A_PAGE = 20
_CALLS_A_PAGE = 100
_CALLS_FOR_A_TITLE = 30
_TONES = {"route": "route", "page": "page", "open_manifest": "manifest"}
_PUSHED = frozenset(("boot", "pointers", "checkpoint", "nudge", "rules", "brief", "actions", "snippets", "plan"))


class Segment(NamedTuple):
    """A stretch of a bar, in tokens."""

    tone: str
    start: int
    tokens: int


class TimelineRow(NamedTuple):
    call: usage.LedgerCall
    subject: str
    segment: Segment | None  # None for the agent's own read.


class Stretch(NamedTuple):
    """The calls of one window that are on this page, latest first."""

    window: int
    used: timeline.Used
    total: int
    earlier: int  # Tokens used before the first of `steps`.
    steps: list[TimelineRow]


def overview(sources: DashboardData, query: Query) -> dict[str, Any]:
    before = whole_number(query, "before")
    with usage.reading(sources.workspace.store) as connection:
        totals = usage.totals(connection)
        found = usage.conversations(connection, _CONVERSATIONS_A_PAGE + 1, before or None)
        shown = found[:_CONVERSATIONS_A_PAGE]
        rows = [_summary(connection, one, totals) for one in shown]
    return {
        "totals": totals,
        "tools": [(tool, _tone(tool), one) for tool, one in totals.tools.items()],
        "rows": rows,
        "budget": sources.workspace.config.budget.conversation,
        "before": before,
        "further": shown[-1].last_id if found != shown else 0,
    }


def conversation(sources: DashboardData, query: Query) -> dict[str, Any]:
    principal, name, before = query.get("principal", ""), query.get("name", ""), whole_number(query, "before")
    with usage.reading(sources.workspace.store) as connection:
        if (known := usage.conversation(connection, principal, name)) is None:
            raise NotFoundError("The ledger has no such conversation. It may have expired.")
        found = usage.calls_of(connection, principal, name, _CALLS_A_PAGE + 1, before or None)
        calls = found[:_CALLS_A_PAGE]
        stretches = [_stretch(connection, list(some)) for _, some in groupby(calls, lambda one: one.window)]
        summary = _summary(connection, known, usage.totals(connection))
    return {
        "summary": summary,
        "stretches": stretches,
        "budget": sources.workspace.config.budget.conversation if name else 0,
        "before": before,
        "further": calls[-1].id if found != calls else 0,
    }


def call(sources: DashboardData, query: Query) -> dict[str, Any]:
    with sources.workspace.store.transaction(write=False) as connection:
        found = usage.call(connection, whole_number(query, "id"))
    if found is None:
        raise NotFoundError("The ledger has no such call. It may have expired.")
    # A file can be made private after its text was recorded.
    private = sources.workspace.live().listing().private
    paths = [section.partition("#")[0] for section in found.sections]
    if is_private := any(path in private or path.rpartition(":")[0] in private for path in paths):
        found = found._replace(text=None, sections=paths)
    return {"call": found, "subject": _subject(found), "is_private": is_private}


def _summary(connection: Connection, known: usage.Conversation, totals: usage.Totals) -> dict[str, Any]:
    calls = usage.calls_of(connection, known.principal, known.conversation, _CALLS_FOR_A_TITLE)
    used = timeline.used_by(connection, calls[0]) if calls else timeline.Used({}, True, True)
    tasks = (str((one.arguments or {}).get("task", "")) for one in reversed(calls))
    title = next(filter(None, tasks), known.conversation) if known.conversation else "Calls outside any conversation"
    tones: Counter[str] = Counter()
    for (_, tool), tokens in used.tokens.items():
        tones[_tone(tool)] += tokens
    return {
        "known": known,
        "title": title,
        "used": used,
        "total": tones.total(),
        "segments": list(_stacked(tones)),
        "exact": totals.served.exact or (used.exact and tones.total() == known.tokens),
    }


def _stacked(tones: Mapping[str, int]) -> Iterator[Segment]:
    start = 0
    for tone in ("pushed", *_TONES.values(), "other"):
        if tokens := tones.get(tone, 0):
            yield Segment(tone, start, tokens)
            start += tokens


def _stretch(connection: Connection, calls: list[usage.LedgerCall]) -> Stretch:
    used = timeline.used_by(connection, calls[0])
    total = left = sum(used.tokens.values())
    steps = []
    for one in calls:
        left -= one.tokens * (one.surface != READ)
        segment = None if one.surface == READ else Segment(_tone(one.tool), left, one.tokens)
        steps.append(TimelineRow(one, _subject(one), segment))
    return Stretch(calls[0].window, used, total, left, steps)


def _tone(tool: str) -> str:
    return _TONES.get(tool, "pushed" if tool in _PUSHED else "other")


def _subject(one: usage.LedgerCall) -> str:
    """What a call was about, in a line."""
    given = one.arguments or {}
    named = (given.get(name) for name in ("task", "section", "expert", "path"))
    return str(next(filter(None, named), ", ".join(one.sections[:3])))[:300]
