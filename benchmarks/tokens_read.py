"""The tokens that an agent reads until it has the right section, with `route` and with grep.

Both readers know the right section when they see it, and stop there. With `route` that is the reply, then a page of
each result in order (of each expert's manifest, where the label is a skill), then the whole grep method if none was
right. With grep it is whole files in order of matching lines, and only as much of the list as was needed.
"""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from statistics import fmean, median
from typing import NamedTuple

from benchmarks.client import environment
from benchmarks.grep import grep
from benchmarks.suites import Query, Suite
from context_mcp.base.caller import Caller
from context_mcp.base.files import decode
from context_mcp.base.locations import Locations
from context_mcp.core.workspace import Workspace
from context_mcp.repository import ReadOperations


class Reading(NamedTuple):
    tokens: int
    found: bool


class Cost(NamedTuple):
    suite: str
    tasks: int
    route_median: float
    grep_median: float
    route_mean: float
    grep_mean: float
    route_found: float  # The share of tasks that needed no grep.
    grep_found: float
    exact: bool


def tokens_read(suite: Suite, scratch: Path) -> Cost:
    root = suite.copy_into(scratch)
    workspace = Workspace(Locations(root, environment(scratch / "home")))
    reader, count = ReadOperations(workspace, Caller()), workspace.counter()

    @cache
    def file_tokens(path: str) -> int:
        return count(decode((root / path).read_bytes()))

    routed = [_by_route(reader, query) for query in suite.queries]
    grepped = [_by_grep(root, query, count, file_tokens) for query in suite.queries]
    workspace.store.close()
    ours = [one.tokens + (0 if one.found else other.tokens) for one, other in zip(routed, grepped, strict=True)]
    theirs = [one.tokens for one in grepped]
    shares = fmean(one.found for one in routed), fmean(one.found for one in grepped)
    return Cost(suite.name, len(ours), median(ours), median(theirs), fmean(ours), fmean(theirs), *shares, count.exact)


def _by_route(reader: ReadOperations, query: Query) -> Reading:
    reply = reader.route(query.task)
    if reply.error:
        raise reply.error
    tokens = reply.meta["tokens"]
    kind, key = ("experts", "path") if query.wants_expert else ("sections", "id")
    for result in reply.meta[kind]:
        page = reader.page(result[key]).meta
        tokens += page["tokens"]
        if any(query.is_answered_by(one["path"], *one["lines"]) for one in page.get("sections", ())):
            return Reading(tokens, True)
    return Reading(tokens, False)


def _by_grep(root: Path, query: Query, count: Callable[[str], int], file_tokens: Callable[[str], int]) -> Reading:
    tokens = 0
    for path, matches in grep(root, query.task).by_matches():
        tokens += count(f"{path}:{matches}\n") + file_tokens(path)
        if path in query.paths:
            return Reading(tokens, True)
    return Reading(tokens, False)
