"""The page on drift: the findings of `check --notes`, filtered by the URL, with what would mend each."""

from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple, get_args

from context_mcp.base.errors import UsageError
from context_mcp.base.files import digest
from context_mcp.dashboard.data import DashboardData, Query, whole_number
from context_mcp.features.drift.api import Finding, Forecast, Kind, Severity

_FINDINGS_A_PAGE = 20
_CHOICES: dict[str, tuple[str, ...]] = {
    "severity": get_args(Severity),
    "kind": get_args(Kind),
    "mend": ("fix", "prune", "hand"),
}


class _Row(NamedTuple):
    """A finding as the page shows it."""

    id: str  # It stays the same when the finding's line moves, so that a live update keeps the row.
    finding: Finding
    facets: dict[str, str]  # Its value for each name in `_CHOICES`.


def drift(data: DashboardData, query: Query) -> dict[str, Any]:
    """Return one page of the findings that pass the query's filters, the most severe first, and each filter's counts.

    `severity`, `kind` and `mend` take a value from `_CHOICES`, `folder` a folder or a file, and `q` words to look for.
    Raises `UsageError` for an unknown value.
    """
    chosen = _filters(query)
    findings, silenced, forecast = data.drift()
    everything = _rows(findings, forecast)
    rows = _passing(everything, chosen)
    last_page = max(0, len(rows) - 1) // _FINDINGS_A_PAGE * _FINDINGS_A_PAGE
    skip = whole_number(query, "skip")
    if skip >= len(rows):  # Findings are mended while their page is open.
        skip = last_page
    folder = chosen["folder"]
    parts = folder.split("/") if folder else []
    return {
        "rows": rows[skip : skip + _FINDINGS_A_PAGE],
        "tree": data.workspace.live().refresh(),
        "matching": len(rows),
        "chosen": chosen,
        "totals": Counter(value for row in everything for value in row.facets.values()),
        "options": {name: _options(everything, chosen, name) for name in _CHOICES},
        "above": [("/".join(parts[: depth + 1]), part) for depth, part in enumerate(parts)],
        "beneath": _places_beneath(folder, (row.finding.path for row in rows)),
        "problems": forecast.problems,
        "silenced": silenced,
        "skip": skip,
        "step": _FINDINGS_A_PAGE,
    }


def _filters(query: Query) -> dict[str, str]:
    """Return the value of each filter, which is empty if it is not set."""
    chosen = {name: query.get(name, "").strip() for name in (*_CHOICES, "folder", "q")}
    for name, known in _CHOICES.items():
        if chosen[name] not in ("", *known):
            raise UsageError(f"{name} cannot be {chosen[name]!r}. It is one of {', '.join(known)}.")
    return {**chosen, "folder": chosen["folder"].removeprefix("./").strip("/")}


def _rows(findings: list[Finding], forecast: Forecast) -> list[_Row]:
    rows = []
    seen: Counter[str] = Counter()
    for finding in sorted(findings, key=lambda finding: _CHOICES["severity"].index(finding.severity)):
        name = digest(ascii((finding.path, finding.kind, finding.target)))[:12]
        seen[name] += 1
        facets = {"severity": finding.severity, "kind": finding.kind, "mend": forecast.mended_by.get(finding, "hand")}
        rows.append(_Row(f"finding-{name}-{seen[name]}", finding, facets))
    return rows


def _passing(rows: list[_Row], chosen: dict[str, str]) -> list[_Row]:
    folder, words = chosen["folder"], chosen["q"].casefold().split()

    def passes(row: _Row) -> bool:
        finding = row.finding
        return (
            all(chosen[name] in ("", value) for name, value in row.facets.items())
            and (not folder or f"{finding.path}/".startswith(f"{folder}/"))
            and all(word in f"{finding.path} {finding.target} {finding.message}".casefold() for word in words)
        )

    return list(filter(passes, rows))


def _options(rows: list[_Row], chosen: dict[str, str], name: str) -> list[tuple[str, int]]:
    """Return the values of one filter that lead to findings, given the other filters, each with its count."""
    counts = Counter(row.facets[name] for row in _passing(rows, {**chosen, name: ""}))
    return [(value, counts[value]) for value in _CHOICES[name] if counts[value] or value == chosen[name]]


def _places_beneath(folder: str, paths: Iterable[str]) -> list[tuple[str, str, int]]:
    """Return the path, name and count of each folder or file directly in `folder` that has findings, most first.

    A folder that holds only one such folder is joined with it, to save a click.
    """
    prefix = f"{folder}/" if folder else ""
    groups: dict[str, list[list[str]]] = {}
    for path in paths:
        if path != folder:
            parts = path.removeprefix(prefix).split("/")
            groups.setdefault(parts[0], []).append(parts)
    places = []
    for first, members in groups.items():
        shared = []
        for names in zip(*(member[:-1] for member in members), strict=False):
            if len(set(names)) > 1:
                break
            shared.append(names[0])
        name = "/".join(shared) + "/" if shared else first
        places.append((prefix + name.rstrip("/"), name, len(members)))
    return sorted(places, key=lambda place: (-place[2], place[0]))
