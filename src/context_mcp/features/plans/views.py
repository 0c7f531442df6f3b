"""The plan as data and in words, for a command, a tool or a page. Nothing here changes it."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from typing import Any

from context_mcp.base.caller import Caller
from context_mcp.core.workspace import Workspace
from context_mcp.features.plans.board import FINISHED, Board
from context_mcp.store import contexts, steps
from context_mcp.store.steps import Step, Transition

Record = dict[str, Any]

UNCHANGED = "The working tree is unchanged since the step started."
_MOST_NAMED = 5


def plan_record(board: Board, *, logs: bool = False) -> Record:
    history: dict[int, list[Transition]] = {}
    for one in steps.history(board.connection):
        history.setdefault(one.step, []).append(one)
    return {"steps": [_record(board, step, history.get(step.id, []), logs) for step in board.in_order()]}


def step_record(board: Board, step: Step, *, logs: bool = False) -> Record:
    return _record(board, step, steps.history(board.connection, step.id), logs)


def _record(board: Board, step: Step, history: Sequence[Transition], logs: bool) -> Record:
    blocker = board.blocker(step)
    record = {
        "id": step.id,
        "title": step.title,
        "status": step.status,
        "requirement": step.requirement,
        "checks": check_names(step),
        "parent": step.parent or None,
        "depth": len(board.lineage(step)) - 1,
        "after": step.after or None,
        "blocked_by": blocker.id if blocker else None,
        "sizes": step.sizes or None,
        "primer": step.primer,
        "attempts": step.attempt,
        "failures": step.failures,
        "holder": (step.holder or None) if step.status == "active" else None,
        "worktree": step.worktree or None,
        "evidence": latest.evidence if (latest := last_outcome(history)) else None,
    }
    return {**record, "log": [_logged(one) for one in history]} if logs else record


def _logged(one: Transition) -> Record:
    return {**one._asdict(), "at": datetime.fromtimestamp(one.at, UTC).isoformat(timespec="seconds")}


def held_by(workspace: Workspace, board: Board, caller: Caller) -> list[Step]:
    """The active steps of the caller's conversation, else the one that a runner started for this process."""
    if caller.remote:
        return []
    active = [step for step in board.in_order() if step.status == "active"]
    bound = contexts.bound_steps(board.connection, caller.conversation)
    named = workspace.locations.environ.get("CONTEXT_MCP_STEP")
    return [step for step in active if step.id in bound] or [step for step in active if str(step.id) == named]


def check_names(step: Step) -> list[str]:
    """Those pinned, once it has started. A sizing step runs none."""
    return [] if step.sizes else list(step.terms["checks"] if step.terms else step.checks)


def last_outcome(history: Sequence[Transition]) -> Transition | None:
    """The latest verdict, or word of a person. Starting, splitting and giving up decide nothing."""
    return next((one for one in reversed(history) if one.event not in ("added", "started", "released", "split")), None)


def findings(evidence: Mapping[str, Any], *, passed: bool = False) -> str:
    """The reason and the checks of some evidence. Only `passed` shows the output of those that passed."""
    lines = [f"Reason: {evidence['reason']}"] if evidence.get("reason") else []
    for result in sorted(evidence.get("checks", ()), key=lambda result: not result["passed"]):
        lines.append(f"Check {result['name']}: {'passed' if result['passed'] else 'failed, ' + result['problem']}")
        if (passed or not result["passed"]) and result["output"].strip():
            lines.append(result["output"].rstrip())
    return "\n".join(lines)


def verdict_line(step: Step, event: str, evidence: Mapping[str, Any]) -> str:
    """Say what became of a claim, and whether it changed nothing."""
    line = _outcome(step, event, evidence)
    return f"{line} {UNCHANGED}" if evidence.get("unchanged") else line


def _outcome(step: Step, event: str, evidence: Mapping[str, Any]) -> str:
    if step.status == "done":
        return f"Step {step.id} is {'already done' if event == 'already done' else 'done'}."
    cause = {
        "overflowed": f"the context overflowed ({', '.join(evidence['window']['causes'])})",
        "failed": f"claim {step.failures} of {step.terms['max_attempts']} failed",
    }.get(event, "it cannot be verified")
    sequel = {
        "open": "It stays open: mend it and claim again.",
        "incomplete": "It is incomplete: the next step is to split it.",
    }.get(step.status, "It awaits a person.")
    return f"Step {step.id} is not done: {cause}. {sequel}"


def why_none_is_ready(board: Board) -> str:
    if not board.steps:
        return "There is no plan. Add a step first."
    left = [step for step in board.in_order() if step.status not in FINISHED]
    if not left:
        return "The plan is finished."
    labels = {"active": "Held by an agent", "waiting": "Awaiting a person", "open": "Waiting for an earlier step"}
    groups = {label: [str(one.id) for one in left if one.status == status] for status, label in labels.items()}
    lists = (
        f"{label}: {', '.join(ids[:_MOST_NAMED])}{f' and {len(ids) - _MOST_NAMED} more' * (len(ids) > _MOST_NAMED)}."
        for label, ids in groups.items()
        if ids
    )
    return " ".join(["No step is ready.", *lists])
