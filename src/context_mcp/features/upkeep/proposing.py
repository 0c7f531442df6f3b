"""Build the content of a report: a summary of the tree and the ledger, and proposals in order of importance."""

import os
import time
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from typing import NamedTuple

from context_mcp.base import source_ids
from context_mcp.base.errors import ContextError
from context_mcp.base.plurals import counted
from context_mcp.core.document_use import may_load_unseen, shared_with_copies
from context_mcp.core.workspace import Workspace
from context_mcp.features.drift.api import Review, read_baseline, review, without_sources_own
from context_mcp.features.policy_checks import PolicyChecks
from context_mcp.features.project_map.api import map_status, render_map
from context_mcp.features.upkeep import index_proposals
from context_mcp.features.upkeep.duplicates import propose_merges
from context_mcp.features.upkeep.misses import NO_MATCH, Miss, find_misses, task_of
from context_mcp.features.upkeep.personal import PersonalSources
from context_mcp.features.upkeep.phrases import Phrasebook
from context_mcp.features.upkeep.proposal import Proposal, report_line
from context_mcp.features.upkeep.remedies import phrasebook_of
from context_mcp.features.upkeep.reports import MOST_BYTES, MOST_PROPOSALS, size_of
from context_mcp.features.upkeep.run_context import RunContext, scratch_copy
from context_mcp.features.upkeep.trigger_proposals import propose_triggers
from context_mcp.routing.evaluation import ROUTES, Case, read_cases
from context_mcp.store import upkeep, usage
from context_mcp.store.spend import Filter
from context_mcp.store.upkeep import PastCall
from context_mcp.store.usage import DocumentUse
from context_mcp.tree.conventions import is_guide
from context_mcp.tree.reading import read_text

_RESERVED_BYTES = 3500  # For what was left out, and for what is added later: states, branches, the expiry.
_LEAST_ALLOWANCE_BYTES = 2500  # Kept for each proposal that may yet follow.
_OUT_OF_TIME = "Whatever was not tried within upkeep.max_minutes."

Maker = Callable[[], Proposal | None]

_MOST_NAMED = 4
_LEAST_LOOKUPS = 100
_LEAST_DAYS = 14
_OFTEN = 3  # Times sent.
_LARGE_TOKENS = 800  # For each time sent.


class Proposed(NamedTuple):
    """The parts of a report. `left_out` has a line for each thing that the run did not cover."""

    summary: list[str]
    proposals: list[Proposal]
    left_out: list[str]


def propose(workspace: Workspace, deadline: float) -> Proposed:
    """Review the tree and the ledger, and make proposals until `deadline`, which is in monotonic time."""
    root = workspace.locations.root
    count = workspace.counter()
    baseline = read_baseline(root)
    policy = PolicyChecks(workspace, workspace.local_caller("cli"))
    found = review(workspace.live(), count, baseline, None, policy, sources=workspace.sources)
    tree = found.context.tree
    settings = workspace.config.upkeep
    map_text = render_map(tree)
    map_state = map_status(root, map_text)
    with workspace.sender.ledger.writing(5) as connection:  # Takes in the spooled rows, and drops expired text.
        dismissed = upkeep.dismissed(connection)
    with usage.reading(workspace.store) as connection:
        since = time.time() - workspace.config.retention_days * 86_400
        calls = upkeep.latest_calls(connection, Filter(since=since), settings.max_rows)
        use = usage.document_use(connection)
    personal = PersonalSources(workspace)
    calls = [personal.without_task(call) for call in calls]
    with scratch_copy(workspace, tree, deadline) as scratch:
        if scratch.is_late:
            return Proposed([_drift_line(found), f"Project map: {map_state}."], [], [_OUT_OF_TIME])
        cases, tests_problem = _routing_tests(workspace)
        own_cases = [case for case in cases if not _expects_a_source(case)]
        run = RunContext(settings, tree, scratch, own_cases, tests_problem, dismissed)
        if on_sources := len(cases) - len(own_cases):
            run.left_out.append(f"{counted(on_sources, 'routing test')} of sources, which `context-mcp eval` runs.")
        misses = [miss for miss in find_misses(tree, calls) if scratch.is_ours(miss.path)]
        book = phrasebook_of(workspace, tree, calls, personal)
        summary = list(_tree_summary(run, found, map_state))
        if calls or use:
            summary += (*_search_summary(calls, misses, book), *_use_summary(found, use, calls))
        else:
            summary.append("The ledger holds no searches or reads, so this covers drift only.")
        if len(calls) == settings.max_rows:
            run.left_out.append(f"Ledger rows before the latest {len(calls):,} (upkeep.max_rows).")
        summary = list(map(report_line, summary))
        made: list[Proposal] = []

        def review_copy() -> Review:
            return review(
                scratch.live, count, baseline, None, lambda _tree, drift: without_sources_own(drift, workspace.sources)
            )

        # In order of rank: a broken index misleads everyone, and a miss has already cost somebody.
        makers: list[Maker] = [
            partial(index_proposals.propose_mending, run, found, review_copy),
            partial(propose_triggers, run, misses, book),
            lambda: index_proposals.propose_pruning(run, found, review_copy, set(_changed_lines(made))),
            lambda: index_proposals.propose_map(run, map_text) if map_state == "stale" else None,
            partial(propose_merges, workspace, run),
        ]
        _run_makers(run, makers, made, MOST_BYTES - _RESERVED_BYTES - size_of({"summary": summary}))
        if run.skipped_keys:
            run.left_out.append(f"{counted(len(run.skipped_keys), 'fix', 'fixes')} dismissed earlier.")
        left_out = [report_line(line) for line in run.left_out]
        if scratch.is_late:
            left_out.append(_OUT_OF_TIME)
        return Proposed(summary, made, left_out)


def _run_makers(run: RunContext, makers: list[Maker], made: list[Proposal], allowance_bytes: int) -> None:
    """Call each maker on a clean scratch copy, and append its proposal to `made` while the report has space."""
    for at, maker in enumerate(makers, 1):
        following = max(0, min(len(makers) - at, MOST_PROPOSALS - len(made) - 1))
        is_full = len(made) == MOST_PROPOSALS
        run.allowance_bytes = MOST_BYTES if is_full else allowance_bytes - following * _LEAST_ALLOWANCE_BYTES
        run.scratch.restore()
        proposal = maker()
        if proposal and is_full:
            run.left_out.append(f"A further proposal, which a later run offers: {proposal.title}.")
        elif proposal:
            made.append(proposal)
            allowance_bytes -= size_of({"proposals": [proposal.for_report(at)]})


def _changed_lines(proposals: list[Proposal]) -> Iterator[str]:
    """Yield the original text of each line that the proposals change or delete."""
    for proposal in proposals:
        for line in proposal.patch.split("\n"):
            if line.startswith("-"):
                yield line[1:].rstrip("\r")


def _routing_tests(workspace: Workspace) -> tuple[list[Case], str]:
    """Return the routing tests, and the reason why they cannot be read (empty if they can)."""
    root = workspace.locations.root
    limit = workspace.config.limits.document_bytes
    try:
        if not os.path.lexists(os.path.join(root, ROUTES)) or not read_text(root, ROUTES, limit).strip():
            return [], ""
        return read_cases(root, limit), ""
    except ContextError as error:
        return [], str(error).partition(" Write one test")[0]


def _expects_a_source(case: Case) -> bool:
    """Say whether a routing test names a source, which the scratch copy does not have."""
    return any(source_ids.split(name) for name in (case.expert, case.section) if name)


def _drift_line(found: Review) -> str:
    counts = Counter(finding.severity for finding in found.findings if finding.severity != "note")
    return f"Drift: {', '.join(counted(number, severity) for severity, number in sorted(counts.items())) or 'none'}."


def _tree_summary(run: RunContext, found: Review, map_state: str) -> Iterator[str]:
    """Yield the summary's lines on drift, routing tests and the project map."""
    yield _drift_line(found)
    unfixable = [finding for finding in found.findings if finding.severity != "note" and finding.repair is None]
    if unfixable:
        by_hand = [f"{finding.path}:{finding.line} ({finding.kind})" for finding in unfixable]
        yield f"Drift that needs a person (`context-mcp check`): {_join_some(by_hand)}."
    if run.tests_problem or not run.cases:
        yield f"Routing tests: {run.tests_problem or 'none yet.'}"
    else:
        failing = [str(case.line) for case in run.cases if case not in run.passing]
        where = f" Failing, by line of {ROUTES}: {_join_some(failing)}." if failing else ""
        yield f"Routing tests: {len(run.passing):,} of {len(run.cases):,} pass.{where}"
    yield f"Project map: {map_state}."


def _search_summary(calls: Sequence[PastCall], misses: Sequence[Miss], book: Phrasebook) -> Iterator[str]:
    """Yield the summary's lines on failed searches.

    A report may be passed around, so a task is named only by a safe phrase and its ledger row.
    """
    routes = [call for call in calls if call.tool == "route"]
    empty = [call for call in routes if call.outcome == NO_MATCH]
    rows = {next(iter(book.best(task_of(call))), ""): call.id for call in empty[-200:]}
    ordered = sorted(rows, key=lambda phrase: -book.conversations(phrase))
    named = []
    for phrase in ordered:
        command = f"(spend show {rows[phrase]})"
        named.append(f'"{phrase}" {command}' if phrase else command)
    yield _with_examples(f"Tasks that found nothing: {len(empty):,} of {len(routes):,}.", named)
    opened = (f"{path} ({number})" for path, number in Counter(miss.path for miss in misses).most_common())
    yield f"Opened by hand after route missed them: {_join_some(opened) or 'none'}."


def _use_summary(found: Review, use: dict[str, DocumentUse], calls: Sequence[PastCall]) -> Iterator[str]:
    """Yield the summary's lines on documents that cost the most, and on those never used."""
    tree = found.context.tree
    use = shared_with_copies(use, {path: original.path for path, original in tree.copies.items()})
    paths = [path for path in found.context.paths if path not in tree.copies]
    often = [path for path in paths if path in use and use[path].sent >= _OFTEN]
    large = [path for path in often if use[path].tokens >= _LARGE_TOKENS * use[path].sent]
    large.sort(key=lambda path: -use[path].tokens)
    named = (f"{path} ({use[path].sent:,} times, {use[path].tokens:,} tokens)" for path in large)
    yield f"Sent often and large: {_join_some(named) or 'none'}."
    times = [call.at for call in calls]
    days = (max(times) - min(times)) / 86_400 if times else 0
    if len(calls) < _LEAST_LOOKUPS or days < _LEAST_DAYS:
        yield f"Too early to call a document unused: that takes {_LEAST_LOOKUPS} lookups over {_LEAST_DAYS} days."
        return
    unused = {path for path in tree.distinct_documents if path not in use or not (use[path].sent or use[path].opened)}
    share = f"{len(unused):,} of {counted(len(tree.distinct_documents), 'document')}"
    if unseen := set(filter(may_load_unseen, unused)):
        share += f", counting {len(unseen):,} that a client may load unseen"
    # An index is needed for as long as what it lists is, so it is no candidate for deleting.
    idle = [path for path in paths if path in unused and not (is_guide(path) or path.startswith(".context-mcp/"))]
    idle = sorted(set(idle) - unseen, key=lambda path: (-tree.files[path].length, path))
    yield _with_examples(f"Never used: {share}.", idle)


def _with_examples(sentence: str, names: list[str]) -> str:
    return f"{sentence} {_join_some(names)}." if names else sentence


def _join_some(names: Iterable[str]) -> str:
    """Join the first few names, and say how many more there are."""
    every = list(names)
    text = ", ".join(every[:_MOST_NAMED])
    if len(every) > _MOST_NAMED:
        text += f" and {len(every) - _MOST_NAMED:,} more"
    return text
