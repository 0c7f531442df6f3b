"""Spend over time: a chart by day, split one way, and the list of its parts."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from datetime import date, timedelta
from typing import Any, NamedTuple

from context_mcp.dashboard.call_list import TONES
from context_mcp.dashboard.data import DashboardData, Query, whole_number
from context_mcp.dashboard.ranges import NONE, Days, days_of, given, name_of, one_of
from context_mcp.reports.figures import cost_of, format_cost
from context_mcp.store import days, usage
from context_mcp.store.days import Spent

_DEFAULT_DAYS = 30
_MOST_COLUMNS = 120
_MOST_LABELS = 6
_PARTS_A_PAGE = 25
_TONES = ("route", "page", "manifest", "pushed", "fifth", "sixth")  # For the costliest parts, in order.
_TOOL_TONES = {**TONES, "boot": "pushed"}  # As on the other pages.
_SORTS = {"cost": "Costliest first", "calls": "Most calls", "name": "By name"}
_NAMELESS = {
    "document": "No document's text",
    "expert": "No expert",
    "client": "No client recorded",
    "principal": "No principal",
}


class Piece(NamedTuple):
    """One part of a column, measured in tokens from the foot. `name` is None for all the parts without a colour."""

    name: str | None
    tone: str
    start: int
    tokens: int


class Column(NamedTuple):
    """One day of the chart; or several, where the range is long."""

    first: date
    last: date
    spent: Spent
    pieces: list[Piece]


def spend(data: DashboardData, query: Query) -> dict[str, Any]:
    """Return the chart and one page of its parts. `only` narrows both to one part, and `q` to those that match."""
    split = one_of(query, "by", days.SPLITS)
    sort = one_of(query, "sort", _SORTS)
    skip = whole_number(query, "skip")
    only, words = name_of(query, "only"), query.get("q", "").strip().casefold()
    is_narrowed = only is not None or bool(words)
    with usage.reading(data.workspace.store) as connection:
        earliest = days.first_day(connection)
        first, last = _ends(query, earliest)
        span = Days(first, last)
        parts = {
            name: spent
            for name, spent in days.parts(connection, split, span.since, span.until).items()
            if only in (None, name) and words in name.casefold()
        }
        costliest = sorted(parts, key=lambda name: (-parts[name].tokens, name))
        tones = _tones(costliest, _TOOL_TONES if split == "tool" else {})
        coloured = days.by_day(connection, split, span.since, span.until, list(tones))
        if not is_narrowed:  # Every call has one tool, but may have several documents.
            everything = days.by_day(connection, "tool", span.since, span.until)
        elif len(parts) > len(tones):
            everything = [row for row in days.by_day(connection, split, span.since, span.until) if row[1] in parts]
        else:
            everything = coloured
    columns = _columns(first, last, everything, coloured, tones)
    orders = {"cost": costliest, "calls": sorted(costliest, key=lambda name: -parts[name].calls), "name": sorted(parts)}
    total = days.added(column.spent for column in columns)
    price = data.workspace.config.spend.price
    return {
        "is_empty": earliest is None,
        "split": split,
        "splits": days.SPLITS,
        "nameless": _NAMELESS.get(split, NONE),
        "span": span,
        "preset": "" if given(query, "since", "until") else query.get("days") or str(_DEFAULT_DAYS),
        "kept": given(query, "by", "since", "until", "days", "q", "only", "sort"),
        "sort": sort,
        "sorts": _SORTS,
        "total": total,
        # Where a call counts under each of several documents, their sum is not a number of calls.
        "counts_calls": not (is_narrowed and split == "document" and len(parts) > 1),
        "is_narrowed": is_narrowed,
        "cost": (lambda tokens: format_cost(cost_of(tokens, price))) if price else None,
        "columns": columns,
        "top": _round_up(max(column.spent.tokens for column in columns)),
        "label_every": math.ceil(len(columns) / _MOST_LABELS),
        "tones": tones,
        "count": len(parts),
        "rows": [(name, parts[name]) for name in orders[sort][skip : skip + _PARTS_A_PAGE]],
        "skip": skip,
        "further": skip + _PARTS_A_PAGE if skip + _PARTS_A_PAGE < len(parts) else 0,
    }


def _ends(query: Query, earliest: date | None) -> tuple[date, date]:
    """Return the first and last day of the chart. `days=all` starts it on the `earliest` day of the ledger."""
    asked = given(query, "since", "until", "days") or {"days": str(_DEFAULT_DAYS)}
    first, last = days_of({key: value for key, value in asked.items() if (key, value) != ("days", "all")})
    last = last or max(date.today(), first or date.min)
    return first or min(earliest or last, last), last


def _tones(costliest: list[str], usual: Mapping[str, str]) -> dict[str, str]:
    """Give each of the costliest parts a colour: its `usual` one, or else the next that is free."""
    names = costliest[: len(_TONES)]
    taken = [usual[name] for name in names if name in usual]
    free = iter(sorted((tone for tone in _TONES if tone not in taken), key=lambda tone: tone in usual.values()))
    return {name: usual.get(name) or next(free) for name in names}


def _columns(
    first: date,
    last: date,
    everything: Iterable[tuple[date, str, Spent]],
    coloured: Iterable[tuple[date, str, Spent]],
    tones: Mapping[str, str],
) -> list[Column]:
    """Return a column for each day, in which what has no colour of its own lies on top."""
    length = (last - first).days + 1
    step = 1 if length <= _MOST_COLUMNS else 7 * math.ceil(length / 7 / _MOST_COLUMNS)
    totals: defaultdict[int, list[Spent]] = defaultdict(list)
    for day, _, spent in everything:
        totals[(day - first).days // step].append(spent)
    tokens: Counter[tuple[int, str]] = Counter()
    for day, name, spent in coloured:
        tokens[(day - first).days // step, name] += spent.tokens
    columns = []
    for position in range(math.ceil(length / step)):
        spent = days.added(totals[position])
        pieces = []
        start = 0
        for name, tone in tones.items():
            if size := tokens[position, name]:
                pieces.append(Piece(name, tone, start, size))
                start += size
        if spent.tokens > start:
            pieces.append(Piece(None, "other", start, spent.tokens - start))
        day = first + timedelta(days=position * step)
        columns.append(Column(day, min(last, day + timedelta(days=step - 1)), spent, pieces))
    return columns


def _round_up(tokens: int) -> int:
    """Return a round, even number for the top of the scale."""
    unit: int = 10 ** max(1, len(str(tokens)) - 2)
    return next(step * unit for step in (2, 4, 6, 8, 10, 12, 16, 20, 30, 40, 50, 60, 80, 100) if step * unit >= tokens)
