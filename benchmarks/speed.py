"""The speed targets: what each figure is compared with, and the ratio that it may reach."""

from collections.abc import Callable, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

from benchmarks.subject import Subject


class Figure(NamedTuple):
    what: str
    documents: int
    unit: str
    figure: float
    baseline: float
    against: str
    target: float  # The highest ratio of figure to baseline that meets it.

    @property
    def ratio(self) -> float:
        return self.figure / self.baseline

    @property
    def met(self) -> bool:
        return self.ratio <= self.target


# Each takes the tree of the stated size, and the trees of every size from the smallest up.
Measure = Callable[[Subject, Sequence[Subject]], Iterator[Figure]]


def _route(main: Subject, _: Sequence[Subject]) -> Iterator[Figure]:
    ours, baseline = main.route
    yield Figure("Warm `route`, median", main.documents, "ms", 1000 * ours, 1000 * baseline, "`rg -i -c`", 0.1)


def _page(main: Subject, _: Sequence[Subject]) -> Iterator[Figure]:
    ours, baseline = main.page
    yield Figure("Warm `page`, median", main.documents, "ms", 1000 * ours, 1000 * baseline, "no-op tool", 3)


def _start(_: Subject, ladder: Sequence[Subject]) -> Iterator[Figure]:
    for one in ladder:
        for state, seconds in (("no index", one.starts.cold), ("indexed", one.starts.warm)):
            yield Figure(f"Start to `tools/list`, {state}", one.documents, "s", seconds, one.starts.bare, "bare", 1.25)


def _index(main: Subject, _: Sequence[Subject]) -> Iterator[Figure]:
    ours, theirs = main.indexed_beside_bm25s
    what, against = f"First index, {ours.sections:,} sections", f"`bm25s`, {theirs.sections:,} sections"
    yield Figure(what, main.documents, "s", ours.seconds, theirs.seconds, against, 1)


def _restart(main: Subject, _: Sequence[Subject]) -> Iterator[Figure]:
    allowed, against = main.starts.bare + main.indexed.seconds / 10, "bare start + first index / 10"
    yield Figure("Restart to first answer", main.documents, "s", main.starts.first_answer, allowed, against, 1)


def _worktree(main: Subject, _: Sequence[Subject]) -> Iterator[Figure]:
    restart, worktree, clone = main.new_checkouts
    allowed = restart + main.indexed.seconds / 5
    against = f"restart, {restart:.2f} s, + first index / 5"
    yield Figure("First answer in a new worktree", main.documents, "s", worktree, allowed, against, 1)
    yield Figure("First answer in a new clone", main.documents, "s", clone, allowed, against, 1)


def _memory(main: Subject, _: Sequence[Subject]) -> Iterator[Figure]:
    indexed, restarted, idle, background = main.footprint
    limit, against = 300 * max(1, main.documents / 10_000), "300 MB for each 10,000 documents"
    yield Figure("Memory after first index and routes", main.documents, "MB", indexed, limit, against, 1)
    yield Figure("Memory after restart and routes", main.documents, "MB", restarted, limit, against, 1)
    yield Figure("Peak memory of one-off background work", main.documents, "MB", background, limit, against, 1)
    yield Figure("Idle CPU", main.documents, "%", idle, 1, "limit", 1)


def _check(main: Subject, _: Sequence[Subject]) -> Iterator[Figure]:
    yield Figure("`check`", main.documents, "s", main.check_seconds, main.indexed.seconds, "first index", 1)


def _scaling(_: Subject, ladder: Sequence[Subject]) -> Iterator[Figure]:
    for small, large in pairwise(ladder):
        size, against = large.documents, f"{small.documents:,} documents"
        yield Figure("Growth of first index", size, "s", large.indexed.seconds, small.indexed.seconds, against, 12)
        yield Figure("Growth of `route`", size, "ms", 1000 * large.route.ours, 1000 * small.route.ours, against, 10)


MEASURES: dict[str, Measure] = {
    "route": _route,
    "page": _page,
    "start": _start,
    "index": _index,
    "restart": _restart,
    "worktree": _worktree,
    "memory": _memory,
    "check": _check,
    "scaling": _scaling,
}
ACROSS_SIZES = {"start", "scaling"}
