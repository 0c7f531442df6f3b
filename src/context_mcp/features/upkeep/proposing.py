"""Orient, gather, consolidate and prune: from the tree and the ledger to a summary and ranked proposals."""

import os
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import NamedTuple

from context_mcp.base.errors import ContextError
from context_mcp.base.plurals import counted
from context_mcp.core.workspace import Workspace
from context_mcp.features.drift.api import Review, read_baseline, review
from context_mcp.features.policy_checks import PolicyChecks
from context_mcp.features.project_map.api import map_status, render_map
from context_mcp.features.upkeep import index_proposals
from context_mcp.features.upkeep.duplicates import propose_merges
from context_mcp.features.upkeep.misses import NO_MATCH, Miss, conversation_of, find_misses, task_of
from context_mcp.features.upkeep.phrases import Phrasebook
from context_mcp.features.upkeep.proposal import Proposal, brief
from context_mcp.features.upkeep.reports import MOST_BYTES, MOST_PROPOSALS, size_of
from context_mcp.features.upkeep.run_context import Trial, scratch_copy
from context_mcp.features.upkeep.trigger_proposals import propose_triggers
from context_mcp.routing.evaluation import ROUTES, Case, read_cases
from context_mcp.store import upkeep, usage
from context_mcp.store.upkeep import PastCall
from context_mcp.store.usage import DocumentUse
from context_mcp.tree.conventions import is_guide, is_rule
from context_mcp.tree.reading import read_text

_RESERVED_BYTES = 3500  # For what was left out, and for what is added later: states, branches, the expiry.
_LEAST_ROOM_BYTES = 2500  # Kept for each proposal that may yet follow.
_OUT_OF_TIME = "Whatever was not tried within upkeep.max_minutes."

Maker = Callable[[], Proposal | None]

_MOST_NAMED = 4
_OFTEN, _LARGE_TOKENS = 3, 800


class Proposed(NamedTuple):
    summary: list[str]
    proposals: list[Proposal]
    left_out: list[str]


def propose(workspace: Workspace, deadline: float) -> Proposed:
    root, count = workspace.locations.root, workspace.counter()
    baseline, policy = read_baseline(root), PolicyChecks(workspace, workspace.local_caller("cli"))
    found = review(workspace.live(), count, baseline, None, policy)
    tree, settings = found.context.tree, workspace.config.upkeep
    map_text = render_map(tree)
    map_state = map_status(root, map_text)
    with workspace.sender.ledger.writing(5) as connection:  # Takes in the spooled rows, and drops expired text.
        dismissed = upkeep.dismissed(connection)
    with usage.reading(workspace.store) as connection:
        since = time.time() - workspace.config.retention_days * 86_400
        calls, use = upkeep.latest_calls(connection, since, settings.max_rows), usage.document_use(connection)
    with scratch_copy(workspace, tree, deadline) as scratch:
        if scratch.is_late:
            return Proposed([drift(found), f"Project map: {map_state}."], [], [_OUT_OF_TIME])
        trial = Trial(settings, tree, scratch, *_routing_tests(workspace), dismissed)
        misses, book = find_misses(tree, calls), _phrasebook(workspace, trial, calls)
        summary = list(orientation(trial, found, map_state))
        if calls or use:
            summary += (*searches(calls, misses, book), *uses(found, use))
        else:
            summary.append("The ledger holds no searches or reads, so this covers drift only.")
        if len(calls) == settings.max_rows:
            trial.left_out.append(f"Ledger rows before the latest {len(calls):,} (upkeep.max_rows).")
        summary = list(map(brief, summary))
        made: list[Proposal] = []

        def look() -> Review:
            return review(scratch.live, count, baseline, None, lambda _tree, drift: drift)

        # In order of rank: a broken index misleads everyone, and a miss has already cost somebody.
        makers: list[Maker] = [
            partial(index_proposals.propose_mending, trial, found, look),
            partial(propose_triggers, trial, misses, book),
            lambda: index_proposals.propose_pruning(trial, found, look, set(_changed_lines(made))),
            lambda: index_proposals.propose_map(trial, map_text) if map_state == "stale" else None,
            partial(propose_merges, workspace, trial),
        ]
        _make(trial, makers, made, MOST_BYTES - _RESERVED_BYTES - size_of({"summary": summary}))
        if trial.passed_over:
            trial.left_out.append(f"{counted(len(trial.passed_over), 'fix', 'fixes')} dismissed earlier.")
        return Proposed(summary, made, [*map(brief, trial.left_out), *[_OUT_OF_TIME] * scratch.is_late])


def _make(trial: Trial, makers: list[Maker], made: list[Proposal], room_bytes: int) -> None:
    for at, maker in enumerate(makers, 1):
        following = max(0, min(len(makers) - at, MOST_PROPOSALS - len(made) - 1))
        is_full = len(made) == MOST_PROPOSALS
        trial.room_bytes = MOST_BYTES if is_full else room_bytes - following * _LEAST_ROOM_BYTES
        trial.scratch.restore()
        if (proposal := maker()) and is_full:
            trial.left_out.append(f"A further proposal, which a later run offers: {proposal.title}.")
        elif proposal:
            made.append(proposal)
            room_bytes -= size_of({"proposals": [proposal.shown(at)]})


def _changed_lines(proposals: list[Proposal]) -> Iterator[str]:
    return (line[1:].rstrip("\r") for one in proposals for line in one.patch.split("\n") if line.startswith("-"))


def _routing_tests(workspace: Workspace) -> tuple[list[Case], str]:
    """The tests, or else why they cannot be read."""
    root, limit = workspace.locations.root, workspace.config.limits.document_bytes
    try:
        is_empty = not os.path.lexists(os.path.join(root, ROUTES)) or not read_text(root, ROUTES, limit).strip()
        return [] if is_empty else read_cases(root, limit), ""
    except ContextError as error:
        return [], str(error).partition(" Write one test")[0]


def _phrasebook(workspace: Workspace, trial: Trial, calls: Sequence[upkeep.PastCall]) -> Phrasebook:
    tree = trial.tree
    with workspace.store.transaction(write=False) as connection:
        private = [*upkeep.memory_texts(connection), workspace.locations.user, *{one.principal for one in calls}]
    for path in (path for path, entry in tree.files.items() if entry.private):
        with suppress(ContextError):
            private.append(read_text(tree.root, path, tree.listing.scope.document_bytes))
    public = trial.scratch.live.read(lambda copy: copy.view.searcher)
    said = ((task_of(one), conversation_of(one)) for one in calls if one.tool == "route")
    return Phrasebook(said, private, lambda term: public.frequency(term) > 0)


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
