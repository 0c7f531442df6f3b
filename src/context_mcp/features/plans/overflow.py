"""Whether a model's context overflowed during a step, and what follows when it did."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from context_mcp.core.workspace import Workspace
from context_mcp.features.plans.board import VERIFIER, Board
from context_mcp.features.plans.transcripts import read_span
from context_mcp.store import contexts
from context_mcp.store.contexts import Overflow
from context_mcp.store.steps import Step

_LONGEST_SUMMARY, _LONGEST_OUTPUT, _MOST_FILES = 2500, 1000, 30


class WindowRecord(NamedTuple):
    conversations: list[str]  # Those that were looked at.
    overflows: list[Overflow]
    peak_share: float | None

    @property
    def is_known(self) -> bool:
        return bool(self.conversations or self.overflows)

    def as_evidence(self) -> dict[str, Any]:
        return {
            "state": "overflowed" if self.overflows else "within" if self.is_known else "unknown",
            "causes": sorted({one.kind for one in self.overflows}),
            "peak_share": None if self.peak_share is None else round(self.peak_share, 3),
            "conversations": self.conversations,
        }


def window_of(workspace: Workspace, step: Step, until: float, also: Sequence[str] = ()) -> WindowRecord:
    """Of the conversations bound to the step, and `also`. Unless hooks know its holder, of all in its worktree too."""
    with workspace.store.transaction(write=False) as connection:
        bound = dict.fromkeys(also, step.started_at) | contexts.bindings(connection, step.id)
        earliest = min([step.started_at, *bound.values()])
        known, recorded = contexts.seen_since(connection, 0), contexts.overflows_since(connection, earliest)
    watched = [one for one in known if one.conversation in bound]
    found = [one for one in recorded if one.at >= bound.get(one.conversation, float("inf"))]
    if not (watched and step.holder):  # A claimant with a fresh context may not be the one who did the work.
        others = (one for one in known if one.conversation not in bound and one.seen_at >= step.started_at)
        watched += [one for one in others if one.worktree == step.worktree]
        found += [one for one in recorded if one.worktree == step.worktree and one.at >= step.started_at]
    found, shares = [one for one in found if one.at <= until], []
    for context in watched:
        span = read_span(context.transcript, bound.get(context.conversation, step.started_at), until)
        kinds = list(span.overflows)
        if span.peak_tokens:
            shares.append(span.peak_tokens / (context.window_tokens or step.terms["window_tokens"]))
            kinds += ["peak use"] * (shares[-1] >= step.terms["window_share"])
        found += [Overflow(until, context.conversation, context.worktree, kind) for kind in kinds]
    return WindowRecord([one.conversation for one in watched], found, max(shares, default=None))


def mark_incomplete(board: Board, step: Step, window: WindowRecord, evidence: dict[str, Any]) -> Step:
    """Put a step before it whose job is to split it. Past the deepest split, a person is asked."""
    if len(board.lineage(step)) > step.terms["max_depth"]:
        reason = "it overflowed, and may not be split further (plan.max_depth)"
        return board.move(step, "waiting", VERIFIER, "overflowed", {**evidence, "reason": reason})
    step = board.move(step, "incomplete", VERIFIER, "overflowed", evidence)
    requirement = (
        f"Step {step.id} did not fit in one context. Do none of its work now. Find out what is done and what is left, "
        f"and split step {step.id} into smaller steps that each fit with room to spare."
    )
    sizing = Step(0, f"Size and split step {step.id}: {step.title}", requirement, [], step.position, step.parent)
    board.insert(VERIFIER, sizing._replace(sizes=step.id, terms=step.terms, primer=_primer(window, evidence)))
    return board.steps[step.id]


def _primer(window: WindowRecord, evidence: dict[str, Any]) -> str:
    lines = [f"The attempt overflowed: {', '.join(window.as_evidence()['causes'])}."]
    if summary := next((one.summary for one in reversed(window.overflows) if one.summary), ""):
        lines.append(f"The client's summary at compaction: {summary[:_LONGEST_SUMMARY]}")
    if evidence.get("summary"):
        lines.append(f"The agent's own summary: {evidence['summary'][:_LONGEST_OUTPUT]}")
    if changed := evidence.get("changed"):
        more = f", and {len(changed) - _MOST_FILES} more" * (len(changed) > _MOST_FILES)
        lines.append(f"Files changed: {', '.join(changed[:_MOST_FILES])}{more}")
    for result in evidence.get("checks", ()):
        lines.append(f"Check {result['name']}: {result['problem'] or 'passed'}\n{result['output'][-_LONGEST_OUTPUT:]}")
    return "\n".join(line.rstrip() for line in lines)
