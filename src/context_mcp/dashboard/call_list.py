"""The list of calls behind any figure, and how a call is shown in a row."""

from collections.abc import Container, Iterable
from typing import Any, NamedTuple

from context_mcp.dashboard.data import DashboardData, Query, whole_number
from context_mcp.dashboard.ranges import NONE, days_of, given, name_of, one_of
from context_mcp.store import calls, days, usage
from context_mcp.store.database import Connection
from context_mcp.store.ledger import READ
from context_mcp.store.shares import LISTED, document_of

SORTS = {"latest": "Latest first", "cost": "Costliest first"}
TONES = {"route": "route", "page": "page", "open_manifest": "manifest"}
_PUSHED = frozenset(
    ("boot", "pointers", "file_pointers", "checkpoint", "nudge", "rules", "brief", "actions", "snippets", "plan")
)
_CALLS_A_PAGE = 50
_LONGEST_TASK = 200
_ID_ARGUMENTS = ("section", "more")
_SELECTS = ("tool", "expert", "client", "principal")
_FILTERS = (*_SELECTS, "conversation", "document", "section", "use", "since", "until", "days")
_USES = {"": "Any use", "read": "Read", "sent": "Sent", "opened": "Opened by the agent", "listed": "Only named"}


class CallRow(NamedTuple):
    """A call as a row shows it."""

    call: usage.LedgerCall
    tokens: int  # The call's, or the chosen document's share of them.
    use: str  # What it did with the chosen document, if there is one.
    tone: str  # The CSS class that colours it.
    task: str
    names: list[str]  # A section of each document that it sent; or else what it named, or was asked for.
    is_named_only: bool


def call_list(data: DashboardData, query: Query) -> dict[str, Any]:
    """Return one page of the calls that the URL chooses, with the names that its filters may take."""
    span = days_of(query)
    sort = one_of(query, "sort", SORTS)
    after = whole_number(query, "after")
    section = query.get("section", "")
    choice = calls.Choice(
        span.since,
        span.until,
        tool=name_of(query, "tool"),
        expert=name_of(query, "expert"),
        client=name_of(query, "client"),
        principal=name_of(query, "principal"),
        conversation=name_of(query, "conversation"),
        document=name_of(query, "document") if query.get("document") or not section else document_of(section),
        section=section,
        use=one_of(query, "use", _USES),
    )
    with usage.reading(data.workspace.store) as connection:
        found = calls.find(connection, choice, by_cost=sort == "cost", limit=_CALLS_A_PAGE + 1, after=after)
        options = {split: sorted(days.parts(connection, split, span.since, span.until)) for split in _SELECTS}
        total = _total(connection, choice)
    options["tool"].append(READ)
    rows = describe(data, found[:_CALLS_A_PAGE])
    return {
        "rows": rows,
        "choice": choice,
        "span": span,
        "total": total,
        "sort": sort,
        "sorts": SORTS,
        "uses": _USES,
        "options": {split: [name or NONE for name in names] for split, names in options.items()},
        "kept": given(query, *_FILTERS),
        "after": after,
        "further": rows[-1].call.id if len(found) > len(rows) else 0,
    }


def describe(data: DashboardData, found: Iterable[calls.FoundCall]) -> list[CallRow]:
    """Return the rows for some calls."""
    private = data.private_paths()
    return [_row(one._replace(call=without_private(one.call, private))) for one in found]


def holds_private(call: usage.LedgerCall, private: Container[str]) -> bool:
    """Return whether any of a call's files is among `private`. One can be made so after its text was recorded."""
    return any(document_of(section) in private for section in (*call.sections, *call.sent))


def without_private(call: usage.LedgerCall, private: Container[str]) -> usage.LedgerCall:
    """Return a call with no text and no headings, if any of its files is among `private`."""
    if not holds_private(call, private):
        return call
    return call._replace(
        text=None,
        sections=list(dict.fromkeys(map(document_of, call.sections))),
        sent=dict.fromkeys(map(document_of, call.sent), 1),
        arguments=call.arguments and {key: value for key, value in call.arguments.items() if key not in _ID_ARGUMENTS},
    )


def tone_of(tool: str) -> str:
    """Return the CSS class that colours a tool's calls."""
    if tool in _PUSHED:
        return "pushed"
    return "read" if tool == READ else TONES.get(tool, "other")


def _row(found: calls.FoundCall) -> CallRow:
    call, tokens, use, chosen = found
    arguments = call.arguments or {}
    firsts: dict[str, str] = {}
    sections = call.sections if use == LISTED else call.sent or call.sections
    for section in sorted(sections, key=lambda section: document_of(section) != chosen):
        firsts.setdefault(document_of(section), section)
    asked = [str(arguments[key])[:300] for key in ("section", "expert", "path") if arguments.get(key)]
    task = str(arguments.get("task", ""))
    if len(task) > _LONGEST_TASK:
        task = f"{task[:_LONGEST_TASK]}…"
    is_named_only = bool(firsts) and not call.sent and call.surface != READ and call.outcome != "repeat"
    return CallRow(call, tokens, use, tone_of(call.tool), task, list(firsts.values()) or asked[:1], is_named_only)


def _total(connection: Connection, choice: calls.Choice) -> days.Spent | None:
    """Return what the chosen calls sent in all, or None if the running sums cannot tell."""
    named = {split: name for split in days.SPLITS if (name := getattr(choice, split)) is not None}
    is_narrower = choice.conversation is not None or choice.section or choice.use in ("opened", "listed")
    if is_narrower or len(named) > 1 or choice.tool == READ:
        return None
    split = next(iter(named), "tool")
    found = days.by_day(connection, split, choice.since, choice.until, list(named.values()) or None)
    return days.added(spent for *_, spent in found)
