"""The days, and the other choices, that a page's URL asks for."""

from collections.abc import Collection
from datetime import date, timedelta
from typing import NamedTuple

from context_mcp.base.errors import UsageError
from context_mcp.dashboard.data import Query, whole_number
from context_mcp.store.calls import END_OF_TIME
from context_mcp.store.days import start_of

NONE = "(none)"  # Stands for the empty name in a URL, where an empty value means that there is no filter.
_YEARS = range(1971, 3000)
_MOST_DAYS = 3660


class Days(NamedTuple):
    """A range of local days, with both ends included. An end that is None is open."""

    first: date | None
    last: date | None

    @property
    def since(self) -> float:
        """The time at which it begins."""
        return start_of(self.first) if self.first else 0

    @property
    def until(self) -> float:
        """The first time after it."""
        return start_of(self.last + timedelta(days=1)) if self.last else END_OF_TIME


def days_of(query: Query) -> Days:
    """Return the range from `since` to `until`, or else the last so many `days`. Raises `UsageError` if it is bad."""
    first, last = _date(query, "since"), _date(query, "until")
    if first and last and first > last:
        raise UsageError(f"The range ends on {last}, before it begins on {first}. Swap the two dates.")
    count = min(whole_number(query, "days"), _MOST_DAYS)
    if count and not first:
        first = (last or date.today()) - timedelta(days=count - 1)
    return Days(first, last)


def name_of(query: Query, key: str) -> str | None:
    """Return the name that a filter asks for: None for any, and "" for the calls that have none."""
    given = query.get(key) or None
    return "" if given == NONE else given


def one_of(query: Query, key: str, known: Collection[str]) -> str:
    """Return a parameter that must be among `known`, whose first is the default. Raises `UsageError` if it is not."""
    given = query.get(key) or next(iter(known))
    if given not in known:
        raise UsageError(f"{key} cannot be {given!r}. Choose from: {', '.join(filter(None, known))}.")
    return given


def given(query: Query, *keys: str) -> dict[str, str]:
    """Return those of a URL's parameters that a link to another view of the same list must keep."""
    return {key: query[key] for key in keys if query.get(key)}


def _date(query: Query, key: str) -> date | None:
    if not query.get(key):
        return None
    try:
        day = date.fromisoformat(query[key])
    except ValueError:
        day = date.min
    if day.year not in _YEARS:
        raise UsageError(f"{key} cannot be read as a date: {query[key]!r}. Write it like 2030-01-31.")
    return day
