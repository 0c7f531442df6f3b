"""Describe the plan as JSON records and as sentences, for a command, a tool or a page. Nothing here changes it."""

import textwrap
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
    """Return all steps in order, as `plan show --json` prints them. With `logs`, each has its log."""
    history: dict[int, list[Transition]] = {}
    for entry in steps.history(board.connection):
        history.setdefault(entry.step, []).append(entry)
    return {"steps": [_record(board, step, history.get(step.id, []), logs) for step in board.in_order()]}


def step_record(board: Board, step: Step, *, logs: bool = False) -> Record:
    """Return one step in the form that `plan_record` gives it."""
    return _record(board, step, steps.history(board.connection, step.id), logs)


def _record(board: Board, step: Step, history: Sequence[Transition], logs: bool) -> Record:
    blocker = board.blocker(step)
    latest = last_outcome(history)
    record: Record = {
        "id": step.id,
        "title": step.title,
        "status": step.status,
        "requirement": step.requirement,
        "checks": check_names(step),
        "parent": step.parent or None,
        "depth": len(board.lineage(step)) - 1,
        "after": step.after or None,
        "blocked_by": blocker.id if blocker else None,
        "sizes": step.splits_step_id or None,
        "primer": step.primer,
        "attempts": step.attempt,
        "failures": step.failures,
        "holder": (step.holder or None) if step.status == "active" else None,
        "worktree": step.worktree or None,
        "evidence": latest.evidence if latest else None,
    }
    if logs:
        record["log"] = [_logged(entry) for entry in history]
    return record


def _logged(entry: Transition) -> Record:
    return {**entry._asdict(), "at": datetime.fromtimestamp(entry.at, UTC).isoformat(timespec="seconds")}


def describe_step(record: Record) -> str:
    """Return the text of `plan show ID` for a step's record, which must have its log."""
    lines = [f"Step {record['id']}: {record['title']}"]
    shown = {**record, "checks": ", ".join(record["checks"])}
    for key in ("status", "requirement", "checks", "parent", "after", "sizes", "primer", "holder", "worktree"):
        if shown[key]:
            lines.append(f"{key.capitalize()}: {shown[key]}")
    for entry in record["log"]:
        lines.append(f"\n{entry['at']} {entry['event']} by {entry['actor']}, now {entry['after']}")
        lines += [textwrap.indent(text, "  ") for text in _evidence_lines(entry["evidence"]) if text]
    return "\n".join(lines)


def _evidence_lines(evidence: Record) -> list[str]:
    lines = []
    rest = dict(evidence)
    if isinstance(rest.get("checks"), dict):  # A start records the commands, and a claim their results.
        lines += [f"Pinned {name}: {command}" for name, command in rest.pop("checks").items()]
    lines.append(findings(rest, passed=True))
    if rest.pop("unchanged", False):
        lines.append(UNCHANGED)
    if window := rest.get("window"):
        facts = [window["state"], *window["causes"]]
        if window["peak_share"] is not None:
            facts.append(f"peak {window['peak_share']:.0%}")
        lines.append(f"Context: {', '.join(facts)}")
    for key, value in rest.items():
        if value and key not in ("reason", "checks", "window"):
            text = ", ".join(map(str, value)) if isinstance(value, list) else value
            lines.append(f"{key.replace('_', ' ').capitalize()}: {text}")
    return lines


def held_by(workspace: Workspace, board: Board, caller: Caller) -> list[Step]:
    """Return the active steps of the caller's conversation, or else the one that `CONTEXT_MCP_STEP` names."""
    if caller.remote:
        return []
    active = [step for step in board.in_order() if step.status == "active"]
    bound = contexts.bound_steps(board.connection, caller.conversation)
    named = workspace.locations.environ.get("CONTEXT_MCP_STEP")
    return [step for step in active if step.id in bound] or [step for step in active if str(step.id) == named]


def check_names(step: Step) -> list[str]:
    """Return the names of a step's checks: the pinned ones once it has started, and none for a sizing step."""
    if step.splits_step_id:
        return []
    return list(step.pinned["checks"] if step.pinned else step.checks)


def last_outcome(history: Sequence[Transition]) -> Transition | None:
    """Return the latest entry that is a verdict or a person's decision, or None."""
    return next(
        (entry for entry in reversed(history) if entry.event not in ("added", "started", "released", "split")), None
    )


def findings(evidence: Mapping[str, Any], *, passed: bool = False) -> str:
    """Return the reason and the check results in `evidence` as text, with the failed checks last.

    The output of a failed check is always shown, and that of the others only with `passed`.
    """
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
        "failed": f"claim {step.failures} of {step.pinned['max_attempts']} failed",
    }.get(event, "it cannot be verified")
    sequel = {
        "open": "It stays open: mend it and claim again.",
        "incomplete": "It is incomplete: the next step is to split it.",
    }.get(step.status, "It awaits a person.")
    return f"Step {step.id} is not done: {cause}. {sequel}"


def why_none_is_ready(board: Board) -> str:
    """Explain why there is no step to take, naming the steps that are in the way."""
    if not board.steps:
        return "There is no plan. Add a step first."
    left = [step for step in board.in_order() if step.status not in FINISHED]
    if not left:
        return "The plan is finished."
    labels = {"active": "Held by an agent", "waiting": "Awaiting a person", "open": "Waiting for an earlier step"}
    sentences = ["No step is ready."]
    for status, label in labels.items():
        ids = [str(step.id) for step in left if step.status == status]
        if ids:
            sentences.append(f"{label}: {first_few(ids)}.")
    return " ".join(sentences)


def first_few(names: Sequence[str]) -> str:
    """Join the first few names with commas, and say how many more there are."""
    text = ", ".join(names[:_MOST_NAMED])
    if len(names) > _MOST_NAMED:
        text += f" and {len(names) - _MOST_NAMED} more"
    return text
