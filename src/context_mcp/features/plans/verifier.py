"""Verify an agent's claim that a step is done. Apart from a person's word, nothing else finishes a step's work.

`claim` runs the pinned checks and looks for an overflow. A verdict of done can be taken back afterwards: by
`check_again`, when the turn ends and the transcript is complete, or by a reviewer through `object_to`.
"""

import re
import time
from typing import Any, NamedTuple

from context_mcp.base.caller import Caller
from context_mcp.base.errors import RefusedError
from context_mcp.base.files import storable
from context_mcp.base.hidden_characters import without_terminal_codes
from context_mcp.base.processes import run_command
from context_mcp.base.redaction import redact
from context_mcp.core.workspace import Workspace
from context_mcp.features.plans import leases
from context_mcp.features.plans.attribution import RUNNER, session_of
from context_mcp.features.plans.board import VERIFIER, Board, actor_of, board_of
from context_mcp.features.plans.leases import release, verifying
from context_mcp.features.plans.overflow import WindowRecord, mark_incomplete, window_of
from context_mcp.features.plans.snapshots import reclaim, snapshot, tree_hash
from context_mcp.features.plans.views import findings, verdict_line
from context_mcp.store import contexts, steps
from context_mcp.store.steps import Step

_OUTPUT_BYTES = 6000
_LONGEST_SUMMARY = 4000


class Verdict(NamedTuple):
    """What the verifier decided about a step, and the evidence that it logged."""

    step: Step  # As it now is.
    event: str  # verified, failed, overflowed, unverifiable, or already done
    evidence: dict[str, Any]

    def describe(self) -> str:
        """Return the verdict in words, with the output of any check that failed."""
        return f"{verdict_line(self.step, self.event, self.evidence)}\n{findings(self.evidence)}".rstrip()


def claim(workspace: Workspace, caller: Caller, name: int | str, summary: str = "") -> Verdict:
    """Run the checks of the step with the id `name`, starting it first if it is open, and log the verdict.

    A failed check is a verdict, not an error. Raises RefusedError if another agent holds the step, if it cannot be
    started, or if it changed while its checks ran.
    """
    leases.tidy(workspace)
    step = _held(workspace, caller, name)
    if step.status == "done":
        return Verdict(step, "already done", {})
    with verifying(workspace, step):
        verdict = _verify(workspace, caller, step, summary)
    reclaim(workspace)
    return verdict


def _verify(workspace: Workspace, caller: Caller, step: Step, summary: str) -> Verdict:
    """Gather the evidence outside any transaction, since checks are slow, and then settle the step."""
    claimed_at = time.time()
    commands = {} if step.splits_step_id else step.pinned["checks"]
    leases.renew_lease(workspace, step, len(commands) * step.pinned["check_timeout_seconds"])
    changes = _changes(workspace, caller, step)
    results = [_run(step, name, command) for name, command in commands.items()]
    window = window_of(workspace, step, claimed_at)
    evidence = {
        "claimed_by": actor_of(caller),
        "summary": redact(storable(summary))[:_LONGEST_SUMMARY],
        **changes,
        "checks": results,
        "window": window.as_evidence(),
    }
    if results:
        after = tree_hash(workspace, step.worktree)
        if after != changes["tree"]:
            evidence["tree_after_checks"] = after
    with board_of(workspace.store) as board:
        latest = board.steps[step.id]
        if (latest.status, latest.attempt) != ("active", step.attempt):
            raise RefusedError(f"Step {step.id} changed while its checks ran, and is now {latest.status}.")
        return _settle(board, latest._replace(claimed_at=claimed_at), window, evidence)


def _changes(workspace: Workspace, caller: Caller, step: Step) -> dict[str, Any]:
    """Return the evidence of how the working tree differs from the step's start."""
    with snapshot(workspace, step.worktree) as now:
        changes: dict[str, Any] = {"tree": now.tree, "changed": now.changed_files(step)}
        changes["unchanged"] = now.tree == step.base and not step.splits_step_id
        if caller.principal is None:  # For the report of a run, by when later steps have changed the files again.
            insertions_and_deletions = re.findall(r"(\d+) [id]", now.diff(step, "--shortstat"))
            changes["changed_lines"] = sum(map(int, insertions_and_deletions))
    return changes


def _held(workspace: Workspace, caller: Caller, name: int | str) -> Step:
    """Return the step, active and bound to the caller, or done. An open step is started first."""
    with board_of(workspace.store) as board:
        step = board.find(name)
        leases.refuse_if_held_by_other(board, step, caller)
        if step.status == "active" and caller.conversation:
            contexts.bind(board.connection, step.id, caller.conversation, step.started_at)
    return step if step.status in ("active", "done") else leases.start(workspace, caller, step.id)


def _run(step: Step, name: str, command: str) -> dict[str, Any]:
    """Run one check, and return its result as the log keeps it."""
    result = run_command(command, step.worktree, step.pinned["check_timeout_seconds"], max_bytes=_OUTPUT_BYTES)
    outcome = {"passed": result.exit_code == 0, "problem": result.problem, "seconds": round(result.seconds, 2)}
    return {"name": name, "command": command, **outcome, "output": redact(without_terminal_codes(result.output))}


def _settle(board: Board, step: Step, window: WindowRecord, evidence: dict[str, Any]) -> Verdict:
    """Choose the verdict that the evidence calls for, and move the step accordingly."""
    if step.splits_step_id:  # Splitting settles a sizing step, so one that is still active has not done its job.
        return _failed(board, step, "failed", {**evidence, "reason": f"step {step.splits_step_id} has not been split"})
    if window.overflows:
        return Verdict(mark_incomplete(board, step, window, evidence), "overflowed", evidence)
    if not all(result["passed"] for result in evidence["checks"]):
        return _failed(board, step, "failed", evidence)
    if reason := _why_unverifiable(step, window, evidence):
        evidence = {**evidence, "reason": reason}
        return Verdict(board.move(step, "waiting", VERIFIER, "unverifiable", evidence), "unverifiable", evidence)
    for conversation in window.conversations:  # So that it is checked again, even if no hook saw the claim.
        contexts.bind(board.connection, step.id, conversation, step.started_at)
    return Verdict(board.move(step, "done", VERIFIER, "verified", evidence), "verified", evidence)


def _why_unverifiable(step: Step, window: WindowRecord, evidence: dict[str, Any]) -> str:
    """Return why a person must judge a claim that failed no check, or nothing."""
    if not evidence["checks"]:
        return "it has no check"
    if step.pinned["require_known_window"] and not window.is_known:
        return "no hook event shows what its context did"
    if step.pinned.get("require_change") and evidence["unchanged"]:
        return "no file has changed, and plan.require_change is set"
    return ""


def _failed(board: Board, step: Step, event: str, evidence: dict[str, Any]) -> Verdict:
    """Count a failure. The step is open again, or awaits a person if that was its last attempt."""
    step = step._replace(failures=step.failures + 1)
    is_last = step.failures >= step.pinned["max_attempts"]
    return Verdict(board.move(step, "waiting" if is_last else "open", VERIFIER, event, evidence), event, evidence)


def check_again(workspace: Workspace, step: Step) -> Verdict | None:
    """Take back a verified step if its transcript now shows an overflow. Return the new verdict, or None.

    A client writes its transcript late, so an overflow may only show once the claiming turn has ended.
    """
    if step.status != "done" or step.splits_step_id or not step.claimed_at:
        return None
    with workspace.store.transaction(write=False) as connection:
        judged = steps.history(connection, step.id)[-1].evidence.get("window", {}).get("conversations", [])
    window = window_of(workspace, step, step.claimed_at, judged)
    if not window.overflows:
        return None
    with board_of(workspace.store) as board:
        latest = board.steps[step.id]
        last = steps.history(board.connection, step.id)[-1]
        if latest.attempt != step.attempt or last.event != "verified":
            return None
        evidence = {**last.evidence, "window": window.as_evidence()}
        return Verdict(mark_incomplete(board, latest, window, evidence), "overflowed", evidence)


def object_to(workspace: Workspace, step: Step, objections: str) -> Verdict:
    """Take back a done step because a reviewer objects. That counts as a failed attempt."""
    with board_of(workspace.store) as board:
        latest = board.steps[step.id]
        if (latest.status, latest.attempt) != ("done", step.attempt):
            raise RefusedError(f"Step {step.id} changed during its review, and is now {latest.status}.")
        return _failed(board, latest, "objected to", {"reason": redact(storable(objections))[:_LONGEST_SUMMARY]})


def end_turn(workspace: Workspace, conversation: str) -> list[Verdict]:
    """Check the conversation's done steps again, and return the verdicts on those that were taken back.

    The conversation stays bound only to the steps that it may still finish.
    """
    with board_of(workspace.store, write=False) as board:
        bound = [board.steps[number] for number in contexts.bound_steps(board.connection, conversation)]
    if not bound:
        return []
    rechecked = [check_again(workspace, step) for step in bound]
    with board_of(workspace.store) as board:
        for step in bound:
            if board.steps[step.id].status not in ("open", "active"):
                contexts.unbind(board.connection, step.id, conversation)
    return [verdict for verdict in rechecked if verdict]


def end_conversation(workspace: Workspace, session: str) -> None:
    """Check the session's done steps again, release those that it holds, and unbind it.

    The check is repeated here because a turn that ends in an error has no event. A run settles its own steps.
    """
    bound: list[tuple[Step, str]] = []
    with board_of(workspace.store, write=False) as board:
        for step in board.steps.values():
            for conversation in contexts.bindings(board.connection, step.id):
                if session_of(conversation) == session:
                    bound.append((step, conversation))
    for step in {step.id: step for step, _ in bound}.values():
        check_again(workspace, step)
        if step.status == "active" and session_of(step.holder) == session:
            release(workspace, step, "its conversation ended")
    with board_of(workspace.store) as board:
        for step, conversation in bound:
            if board.steps[step.id].status != "active" and not step.holder.startswith(RUNNER):
                contexts.unbind(board.connection, step.id, conversation)
