"""Verify a claim. Apart from a person's word, this is the only way to `done` for a step that does work."""

import re
import time
from typing import Any, NamedTuple

from context_mcp.base.caller import Caller
from context_mcp.base.errors import RefusedError
from context_mcp.base.files import storable
from context_mcp.base.processes import run_command
from context_mcp.base.redaction import redact
from context_mcp.core.workspace import Workspace
from context_mcp.features.plans import leases
from context_mcp.features.plans.attribution import RUNNER, session_of
from context_mcp.features.plans.board import VERIFIER, Board, actor_of, board_of
from context_mcp.features.plans.leases import release, verifying
from context_mcp.features.plans.overflow import WindowRecord, mark_incomplete, window_of
from context_mcp.features.plans.snapshots import reclaim, snapshot, tree_hash
from context_mcp.store import contexts, steps
from context_mcp.store.steps import Step

_OUTPUT_BYTES, _LONGEST_SUMMARY = 6000, 4000


class Verdict(NamedTuple):
    step: Step  # As it now is.
    event: str  # verified, failed, overflowed, unverifiable, or already done
    evidence: dict[str, Any]


def claim(workspace: Workspace, caller: Caller, name: int | str, summary: str = "") -> Verdict:
    """Run the step's checks, starting it first if it is open, and record and return the verdict."""
    leases.tidy(workspace)
    step = _held(workspace, caller, name)
    if step.status == "done":
        return Verdict(step, "already done", {})
    with verifying(workspace, step):
        verdict = _verify(workspace, caller, step, summary)
    reclaim(workspace)
    return verdict


def _verify(workspace: Workspace, caller: Caller, step: Step, summary: str) -> Verdict:
    claimed_at, commands = time.time(), {} if step.sizes else step.terms["checks"]
    leases.keep_alive(workspace, step, len(commands) * step.terms["check_timeout_seconds"])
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
    if results and (after := tree_hash(workspace, step.worktree)) != changes["tree"]:
        evidence["tree_after_checks"] = after
    with board_of(workspace.store) as board:
        now = board.steps[step.id]
        if (now.status, now.attempt) != ("active", step.attempt):
            raise RefusedError(f"Step {step.id} changed while its checks ran, and is now {now.status}.")
        return _settle(board, now._replace(claimed_at=claimed_at), window, evidence)


def _changes(workspace: Workspace, caller: Caller, step: Step) -> dict[str, Any]:
    """Return the evidence of how the working tree differs from the step's start."""
    with snapshot(workspace, step.worktree) as now:
        changes: dict[str, Any] = {"tree": now.tree, "changed": now.changed_files(step)}
        changes["unchanged"] = now.tree == step.base and not step.sizes
        if caller.principal is None:  # For the report of a run, by when later steps have changed the files again.
            changes["changed_lines"] = sum(map(int, re.findall(r"(\d+) [id]", now.diff(step, "--shortstat"))))
    return changes


def _held(workspace: Workspace, caller: Caller, name: int | str) -> Step:
    """The step, active and bound to the caller; started first if it was open."""
    with board_of(workspace.store) as board:
        step = board.find(name)
        leases.refuse_if_anothers(board, step, caller)
        if step.status == "active" and caller.conversation:
            contexts.bind(board.connection, step.id, caller.conversation, step.started_at)
    return step if step.status in ("active", "done") else leases.start(workspace, caller, step.id)


def _run(step: Step, name: str, command: str) -> dict[str, Any]:
    ran = run_command(command, step.worktree, step.terms["check_timeout_seconds"], max_bytes=_OUTPUT_BYTES)
    outcome = {"passed": ran.exit_code == 0, "problem": ran.problem, "seconds": round(ran.seconds, 2)}
    return {"name": name, "command": command, **outcome, "output": redact(ran.output)}


def _settle(board: Board, step: Step, window: WindowRecord, evidence: dict[str, Any]) -> Verdict:
    if step.sizes:  # Splitting settles a sizing step, so one that is still active has not done its job.
        return _failed(board, step, "failed", {**evidence, "reason": f"step {step.sizes} has not been split"})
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
    if step.terms["require_known_window"] and not window.is_known:
        return "no hook event shows what its context did"
    if step.terms.get("require_change") and evidence["unchanged"]:
        return "no file has changed, and plan.require_change is set"
    return ""


def _failed(board: Board, step: Step, event: str, evidence: dict[str, Any]) -> Verdict:
    step = step._replace(failures=step.failures + 1)
    is_last = step.failures >= step.terms["max_attempts"]
    return Verdict(board.move(step, "waiting" if is_last else "open", VERIFIER, event, evidence), event, evidence)


def check_again(workspace: Workspace, step: Step) -> Verdict | None:
    """When the turn that claimed a step ends, its transcript has caught up, and may show an overflow after all."""
    if step.status != "done" or step.sizes or not step.claimed_at:
        return None
    with workspace.store.transaction(write=False) as connection:
        judged = steps.history(connection, step.id)[-1].evidence.get("window", {}).get("conversations", [])
    window = window_of(workspace, step, step.claimed_at, judged)
    if not window.overflows:
        return None
    with board_of(workspace.store) as board:
        now, last = board.steps[step.id], steps.history(board.connection, step.id)[-1]
        if now.attempt != step.attempt or last.event != "verified":
            return None
        evidence = {**last.evidence, "window": window.as_evidence()}
        return Verdict(mark_incomplete(board, now, window, evidence), "overflowed", evidence)


def object_to(workspace: Workspace, step: Step, objections: str) -> Verdict:
    """A reviewer can take `done` away, which counts as a failed attempt. It can never give it."""
    with board_of(workspace.store) as board:
        now = board.steps[step.id]
        if (now.status, now.attempt) != ("done", step.attempt):
            raise RefusedError(f"Step {step.id} changed during its review, and is now {now.status}.")
        return _failed(board, now, "objected to", {"reason": redact(storable(objections))[:_LONGEST_SUMMARY]})


def end_turn(workspace: Workspace, conversation: str) -> list[Verdict]:
    """Check again what it claimed, and give what was taken back. It stays answerable for what it may still finish."""
    with board_of(workspace.store, write=False) as board:
        bound = [board.steps[number] for number in contexts.bound_steps(board.connection, conversation)]
    if not bound:
        return []
    verdicts = [verdict for step in bound if (verdict := check_again(workspace, step))]
    with board_of(workspace.store) as board:
        for step in bound:
            if board.steps[step.id].status not in ("open", "active"):
                contexts.unbind(board.connection, step.id, conversation)
    return verdicts


def end_conversation(workspace: Workspace, session: str) -> None:
    """A turn that ends in an error has no event of its own. A runner settles its steps itself."""
    bound: list[tuple[Step, str]] = []
    with board_of(workspace.store, write=False) as board:
        for step in board.steps.values():
            bound += [(step, one) for one in contexts.bindings(board.connection, step.id) if session_of(one) == session]
    for step in {step.id: step for step, _ in bound}.values():
        check_again(workspace, step)
        if step.status == "active" and session_of(step.holder) == session:
            release(workspace, step, "its conversation ended")
    with board_of(workspace.store) as board:
        for step, conversation in bound:
            if board.steps[step.id].status != "active" and not step.holder.startswith(RUNNER):
                contexts.unbind(board.connection, step.id, conversation)
