"""The report's summary: how the tree stands, and what the ledger says of it."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from context_mcp.base.plurals import counted
from context_mcp.features.drift.api import Review
from context_mcp.features.upkeep.misses import NO_MATCH, Miss, task_of
from context_mcp.features.upkeep.phrases import Phrasebook
from context_mcp.features.upkeep.run_context import Trial
from context_mcp.routing.evaluation import ROUTES
from context_mcp.store.upkeep import PastCall
from context_mcp.store.usage import DocumentUse
from context_mcp.tree.conventions import is_guide, is_rule

_MOST_NAMED = 4
_OFTEN, _LARGE_TOKENS = 3, 800


def drift(found: Review) -> str:
    counts = Counter(one.severity for one in found.findings if one.severity != "note")
    return f"Drift: {', '.join(counted(number, severity) for severity, number in sorted(counts.items())) or 'none'}."


def orientation(trial: Trial, found: Review, map_state: str) -> Iterator[str]:
    yield drift(found)
    shown = [one for one in found.findings if one.severity != "note"]
    if by_hand := [f"{one.path}:{one.line} ({one.kind})" for one in shown if one.repair is None]:
        yield f"Drift that needs a person (`context-mcp check`): {_some(by_hand)}."
    if trial.tests_problem or not trial.cases:
        yield f"Routing tests: {trial.tests_problem or 'none yet.'}"
    else:
        failing = [str(one.line) for one in trial.cases if one not in trial.passing]
        where = f" Failing, by line of {ROUTES}: {_some(failing)}." * bool(failing)
        yield f"Routing tests: {len(trial.passing):,} of {len(trial.cases):,} pass.{where}"
    yield f"Project map: {map_state}."


def searches(calls: Sequence[PastCall], misses: Sequence[Miss], book: Phrasebook) -> Iterator[str]:
    """A task is named by a safe phrase and its row, since a report may be passed around."""
    routes = [one for one in calls if one.tool == "route"]
    empty = [one for one in routes if one.outcome == NO_MATCH]
    rows = {next(iter(book.best(task_of(one))), ""): one.id for one in empty[-200:]}
    ordered = sorted(rows, key=lambda phrase: -book.conversations(phrase))
    named = (f'"{phrase}" ' * bool(phrase) + f"(spend show {rows[phrase]})" for phrase in ordered)
    yield f"Tasks that found nothing: {len(empty):,} of {len(routes):,}." + f" {_some(named)}." * bool(empty)
    opened = (f"{path} ({number})" for path, number in Counter(one.path for one in misses).most_common())
    yield f"Opened by hand after route missed them: {_some(opened) or 'none'}."


def uses(found: Review, use: dict[str, DocumentUse]) -> Iterator[str]:
    paths = found.context.paths
    often = ((use[path], path) for path in paths if path in use and use[path].sent >= _OFTEN)
    large = sorted(
        (pair for pair in often if pair[0].tokens >= _LARGE_TOKENS * pair[0].sent), key=lambda p: -p[0].tokens
    )
    named = (f"{path} ({one.sent:,} times, {one.tokens:,} tokens)" for one, path in large)
    yield f"Sent often and large: {_some(named) or 'none'}."
    # Clients load entry files and rules by themselves, which no ledger sees.
    watched = [path for path in paths if not (is_guide(path) or is_rule(path) or path.startswith(".context-mcp/"))]
    unused = [path for path in watched if path not in use or not (use[path].sent or use[path].opened)]
    unused.sort(key=lambda path: -found.context.tree.files[path].length)
    share = f"{len(unused):,} of {counted(len(watched), 'document')}, entry files and rules aside"
    yield f"Never used: {share}." + f" {_some(unused)}." * bool(unused)


def _some(names: Iterable[str]) -> str:
    every = list(names)
    return ", ".join(every[:_MOST_NAMED]) + f" and {len(every) - _MOST_NAMED:,} more" * (len(every) > _MOST_NAMED)
