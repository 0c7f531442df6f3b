"""What the lists of misses and of pointers share: the choices in their URL, and the stretch of the ledger they read."""

from collections.abc import Collection, Sequence
from typing import Any, NamedTuple

from context_mcp.base.errors import UsageError
from context_mcp.dashboard.data import Query, whole_number
from context_mcp.store.stretches import STRETCH_ROWS, Stretch

_ROWS_A_PAGE = 20


class Choices(NamedTuple):
    """What a URL asks of a list. Each field has the name of its parameter, and is empty or 0 if that is left out."""

    q: str
    show: str
    principal: str
    sort: str
    before: int  # The call before which the stretch ends.
    skip: int

    @classmethod
    def of(cls, query: Query, shows: Collection[str], sorts: Collection[str]) -> "Choices":
        """Read a query. Raises UsageError if `show` or `sort` is not among those given."""
        for name, allowed in (("show", shows), ("sort", sorts)):
            if query.get(name, "") not in allowed:
                raise UsageError(f"{name} must be one of {', '.join(filter(None, allowed))}, or be left out.")
        q, show, principal, sort = (query.get(name, "") for name in ("q", "show", "principal", "sort"))
        return cls(q.strip(), show, principal, sort, whole_number(query, "before"), whole_number(query, "skip"))

    def changed(self, **values: object) -> dict[str, object]:
        """Return the parameters of the same list with other values, from its first page unless `skip` is one."""
        return {**self._asdict(), "skip": 0, **values}

    def matches(self, *texts: str) -> bool:
        """Say whether the texts hold every word that is searched for, in any case."""
        held = " ".join(texts).casefold()
        return all(word in held for word in self.q.casefold().split())


def one_page(rows: Sequence[object], choices: Choices, stretch: Stretch) -> dict[str, Any]:
    """Return the chosen page of `rows`, and what the macros of `recent_lists.html` need to lead to the others."""
    skip = choices.skip if choices.skip < len(rows) else 0  # The list may have shrunk under an open tab.
    end = skip + _ROWS_A_PAGE
    return {
        "rows": rows[skip:end],
        "choices": choices._replace(skip=skip),
        "further": end if end < len(rows) else 0,
        "stretch": stretch,
        "stretch_rows": STRETCH_ROWS,
    }
