"""The page "Misses": tasks that found nothing, or after which another document was opened, and what to change."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

from context_mcp.base.errors import ContextError
from context_mcp.core.lookup import find_answer
from context_mcp.dashboard.data import DashboardData, Query
from context_mcp.dashboard.recent_lists import Choices, one_page
from context_mcp.features.upkeep import api as upkeep
from context_mcp.routing.answer import Answer
from context_mcp.store.stretches import STRETCH_ROWS, stretch_before
from context_mcp.store.upkeep import latest_calls
from context_mcp.tree.snapshot import Tree

_MOST_DOCUMENTS = 3  # That get advice, for one task.


class Asked(NamedTuple):
    """The arguments of a call of `route`. All are empty if its text is not kept."""

    task: str
    files: tuple[str, ...]
    within: str

    @classmethod
    def of(cls, search: upkeep.Search) -> "Asked":
        """Return what a search asked."""
        arguments = search.route.arguments
        files = arguments.get("files")
        names = tuple(map(str, files)) if isinstance(files, list) else ()
        return cls(upkeep.task_of(search.route), names, str(arguments.get("within", "")))


@dataclass
class MissedTask:
    """The searches, latest first, that asked the same thing. Without their text, those that missed the same."""

    searches: list[upkeep.Search]

    @cached_property
    def asked(self) -> Asked:
        """What the latest of them asked."""
        return Asked.of(self.searches[0])

    @cached_property
    def opened(self) -> Counter[str]:
        """How often each document that was not offered was then opened."""
        return Counter(path for search in self.searches for path in _wanted(search))

    @cached_property
    def tokens(self) -> int:
        """What the replies cost, with the first reading of each of those documents."""
        total = 0
        for search in self.searches:
            reads = {search.opened[path].id: search.opened[path].tokens for path in _wanted(search)}
            total += search.route.tokens + sum(reads.values())
        return total


class Advice(NamedTuple):
    """What to change so that a task leads to one document."""

    path: str
    times: int
    place: int  # Its place among today's results, from 1; or 0 if it is not among them.
    remedy: upkeep.Remedy


class Review(NamedTuple):
    """A missed task, set against the documents as they are today."""

    missed: MissedTask
    today: Answer | None  # None if the task is not known, or cannot be asked again.
    problem: str  # Why it cannot.
    phrase: str  # Words of the task that are safe to publish as a trigger, if any are.
    advice: list[Advice]


_SHOWS: dict[str, Callable[[upkeep.Search], bool]] = {
    "": lambda _search: True,
    "nothing": lambda search: search.found_nothing,
    "opened": lambda search: bool(_wanted(search)),
}
_SORTS: dict[str, Callable[[MissedTask], float]] = {
    "": lambda missed: len(missed.searches),
    "cost": lambda missed: missed.tokens,
    "latest": lambda missed: missed.searches[0].route.at,
}


def misses(data: DashboardData, query: Query) -> dict[str, Any]:
    """Return one page of the missed tasks in a stretch of the ledger."""
    choices = Choices.of(query, _SHOWS, _SORTS)
    workspace = data.workspace
    with workspace.store.transaction(write=False) as connection:
        stretch = stretch_before(connection, choices.before)
        calls = latest_calls(connection, stretch.with_sequel, 3 * STRETCH_ROWS)
    trees = {"": workspace.live().refresh(), **data.sources()[0]}
    personal = upkeep.PersonalSources(workspace)
    end = stretch.rows.until or float("inf")
    searches = [
        search
        for search in reversed(upkeep.find_searches(trees, calls))
        if search.route.at < end and not personal.answered(search.route)
    ]
    principals = {search.route.principal for search in searches}
    searches = [search for search in searches if choices.principal in ("", search.route.principal)]
    failed = [search for search in searches if search.found_nothing or search.missed]
    matching = [search for search in failed if choices.matches(Asked.of(search).task, *_wanted(search))]
    tasks = _grouped(list(filter(_SHOWS[choices.show], matching)))
    content = one_page(sorted(tasks, key=_SORTS[choices.sort], reverse=True), choices, stretch)
    return content | {
        "rows": _reviews(data, trees, personal, content["rows"]),
        "searches": len(searches),
        "failed": len(failed),
        "counts": {show: sum(map(admits, matching)) for show, admits in _SHOWS.items()},
        "without_text": sum(not search.route.arguments for search in searches),
        "records_text": workspace.config.record_text,
        "principals": sorted(filter(None, principals)),
    }


def _wanted(search: upkeep.Search) -> list[str]:
    """Return the documents that a search missed. After one that found nothing, whatever was opened is of interest."""
    return search.missed or (list(search.opened)[:1] if search.found_nothing and Asked.of(search).within else [])


def _grouped(searches: list[upkeep.Search]) -> list[MissedTask]:
    """Group searches by what they asked, whatever its case and punctuation. Their order is kept."""
    groups: dict[object, list[upkeep.Search]] = defaultdict(list)
    for search in searches:
        asked = Asked.of(search)
        key = asked._replace(task=upkeep.wording(asked.task) or asked.task) if any(asked) else frozenset(search.missed)
        groups[key].append(search)
    return list(map(MissedTask, groups.values()))


def _reviews(
    data: DashboardData, trees: Mapping[str, Tree], personal: upkeep.PersonalSources, tasks: list[MissedTask]
) -> list[Review]:
    """Route each task again, without recording it, and find what to change for the documents that it missed."""
    if not tasks:
        return []
    routes = [search.route for missed in tasks for search in missed.searches]
    book = upkeep.phrasebook_of(data.workspace, trees[""], routes, personal)
    reviews = []
    for missed in tasks:
        today, problem = None, ""
        if any(missed.asked):
            try:
                today = find_answer(data.workspace, data.caller, *missed.asked)
            except ContextError as error:
                problem = str(error)
        offered = [result.entry.path for result in today.results] if today else []
        advice = [
            Advice(path, times, offered.index(path) + 1 if path in offered else 0, upkeep.remedy_for(trees, path))
            for path, times in missed.opened.most_common(_MOST_DOCUMENTS)
        ]
        # A single word would match too many tasks, however many people said it.
        phrase = max(book.best(missed.asked.task), key=lambda words: " " in words, default="")
        reviews.append(Review(missed, today, problem, phrase, advice))
    return reviews
