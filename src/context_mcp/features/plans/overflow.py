"""Find out whether a model's context overflowed during a step, and have the step split if it did."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from context_mcp.core.workspace import Workspace
from context_mcp.features.plans.board import VERIFIER, Board
from context_mcp.features.plans.transcripts import read_span
from context_mcp.store import contexts
from context_mcp.store.contexts import Overflow
from context_mcp.store.steps import Step

_LONGEST_SUMMARY = 2500
_LONGEST_OUTPUT = 1000
_MOST_FILES = 30


class WindowRecord(NamedTuple):
    """What is known of the contexts in which a step was worked on."""

    conversations: list[str]  # Those that were looked at.
    overflows: list[Overflow]
    peak_share: float | None  # The largest share of its window that any of them used.

    @property
    def is_known(self) -> bool:
        """Whether any hook event shows what happened."""
        return bool(self.conversations or self.overflows)

    def as_evidence(self) -> dict[str, Any]:
        """Return the record as a step's log keeps it."""
        if self.overflows:
            state = "overflowed"
        elif self.is_known:
            state = "within"
        else:
            state = "unknown"
        return {
            "state": state,
            "causes": sorted({overflow.kind for overflow in self.overflows}),
            "peak_share": None if self.peak_share is None else round(self.peak_share, 3),
            "conversations": self.conversations,
        }


def window_of(workspace: Workspace, step: Step, until: float, also: Sequence[str] = ()) -> WindowRecord:
    """Return what hooks and transcripts show of the step's contexts, up to the time `until`.

    It covers the conversations bound to the step, and those in `also`. If hooks do not know the step's holder, it
    covers every conversation in the step's worktree too.
    """
    with workspace.store.transaction(write=False) as connection:
        bound_since = dict.fromkeys(also, step.started_at) | contexts.bindings(connection, step.id)
        known = contexts.seen_since(connection, 0)
        recorded = contexts.overflows_since(connection, min([step.started_at, *bound_since.values()]))

    watched = [context for context in known if context.conversation in bound_since]
    found = [event for event in recorded if event.at >= bound_since.get(event.conversation, float("inf"))]
    if not (watched and step.holder):  # A claimant with a fresh context may not be the one who did the work.
        nearby = [context for context in known if context.worktree == step.worktree]
        unbound = [context for context in nearby if context.conversation not in bound_since]
        watched += [context for context in unbound if context.seen_at >= step.started_at]
        found += [event for event in recorded if event.worktree == step.worktree and event.at >= step.started_at]
    found = [event for event in found if event.at <= until]

    shares = []
    for context in watched:
        span = read_span(context.transcript, bound_since.get(context.conversation, step.started_at), until)
        kinds = list(span.overflows)
        if span.peak_tokens:
            share = span.peak_tokens / (context.window_tokens or step.pinned["window_tokens"])
            shares.append(share)
            if share >= step.pinned["window_share"]:
                kinds.append("peak use")
        found += [Overflow(until, context.conversation, context.worktree, kind) for kind in kinds]
    return WindowRecord([context.conversation for context in watched], found, max(shares, default=None))


def mark_incomplete(board: Board, step: Step, window: WindowRecord, evidence: dict[str, Any]) -> Step:
    """Mark a step that overflowed as incomplete, put a sizing step before it, and return it.

    If it may not be split any further, it awaits a person instead.
    """
    if len(board.lineage(step)) > step.pinned["max_depth"]:
        reason = "it overflowed, and may not be split further (plan.max_depth)"
        return board.move(step, "waiting", VERIFIER, "overflowed", {**evidence, "reason": reason})
    step = board.move(step, "incomplete", VERIFIER, "overflowed", evidence)
    requirement = (
        f"Step {step.id} did not fit in one context. Do none of its work now. Find out what is done and what is left, "
        f"and split step {step.id} into smaller steps that each fit with room to spare."
    )
    sizing = Step(0, f"Size and split step {step.id}: {step.title}", requirement, [], step.position, step.parent)
    board.insert(
        VERIFIER, sizing._replace(splits_step_id=step.id, pinned=step.pinned, primer=_primer(window, evidence))
    )
    return board.steps[step.id]


def _primer(window: WindowRecord, evidence: dict[str, Any]) -> str:
    """Describe the attempt that overflowed, for the agent that will split the step."""
    lines = [f"The attempt overflowed: {', '.join(window.as_evidence()['causes'])}."]
    summaries = [overflow.summary for overflow in window.overflows if overflow.summary]
    if summaries:
        lines.append(f"The client's summary at compaction: {summaries[-1][:_LONGEST_SUMMARY]}")
    if evidence.get("summary"):
        lines.append(f"The agent's own summary: {evidence['summary'][:_LONGEST_OUTPUT]}")
    if changed := evidence.get("changed"):
        names = changed[:_MOST_FILES]
        if len(changed) > _MOST_FILES:
            names = [*names, f"and {len(changed) - _MOST_FILES} more"]
        lines.append(f"Files changed: {', '.join(names)}")
    for result in evidence.get("checks", ()):
        lines.append(f"Check {result['name']}: {result['problem'] or 'passed'}\n{result['output'][-_LONGEST_OUTPUT:]}")
    return "\n".join(line.rstrip() for line in lines)
