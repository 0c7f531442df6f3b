"""Take and release steps. An agent has a lease on its step, which lapses when the agent is inactive.

Two agents never hold the same step. While a claim is verified, its process holds a lock file and keeps a note
beside it. A note whose lock is free was left by a process that died, and its step is released.

`filelock` is slow to import, so it loads only when there is a claim.
"""

import os
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

from context_mcp.base.caller import Caller
from context_mcp.base.errors import RefusedError
from context_mcp.core.workspace import Workspace
from context_mcp.features.plans.attribution import RUNNER, held_by_other_session, session_of
from context_mcp.features.plans.board import VERIFIER, Board, actor_of, board_of
from context_mcp.features.plans.overflow import mark_incomplete, window_of
from context_mcp.features.plans.pinned_settings import settings_to_pin
from context_mcp.features.plans.snapshots import Snapshot, reclaim, snapshot
from context_mcp.features.plans.views import held_by, why_none_is_ready
from context_mcp.store import contexts, steps
from context_mcp.store.steps import Step

_WHY_NOT = {
    "done": "is done",
    "dropped": "was dropped",
    "waiting": "awaits a person",
    "split": "was split: take its parts",
    "incomplete": "overflowed the context: take the step that splits it, or its parts",
}
_NOTE = ".note"
_LOCK = ".lock"


def start(workspace: Workspace, caller: Caller, name: int | str, *, holder: str = "") -> Step:
    """Take the step with the id `name`, and return it. If the caller holds it already, its lease is renewed.

    `holder` names a run that takes the step for an agent that it has yet to start. Raises RefusedError if the step
    is held by another agent, is not open, or waits for another step.
    """
    with _prepared(workspace, caller, holder) as base, board_of(workspace.store) as board:
        step = board.find(name)
        if step.status == "active":
            is_own = holder == step.holder if holder else _is_bound(board, step, caller)
            if not is_own:
                raise RefusedError(f"Step {step.id} is already active, held by {step.holder or 'another agent'}.")
            return board.save(step._replace(alive_at=time.time()))
        return _activate(workspace, board, caller, step, base, holder)


def start_next(workspace: Workspace, caller: Caller, *, holder: str = "", skip: Collection[int] = ()) -> Step | None:
    """Return the step that the caller holds, or else take the first ready one not in `skip`. None if there is none."""
    with _prepared(workspace, caller, holder) as base, board_of(workspace.store) as board:
        if not holder:
            held = _held(board, caller, workspace.root_of(caller))
            if held:
                return board.save(held._replace(alive_at=time.time()))
        for step in board.ready():
            if step.id not in skip:
                return _activate(workspace, board, caller, step, base, holder)
        return None


def next_step(workspace: Workspace, caller: Caller, *, take: bool) -> Step | str:
    """Return the caller's step, else the first ready one, else a sentence on why none is ready.

    A ready step is started only if `take` is set.
    """
    release_lapsed(workspace)
    with board_of(workspace.store, write=False) as board:
        held = held_by(workspace, board, caller)
        step = next(iter(held or board.ready()), None)
    if take and not held:
        step = start_next(workspace, caller)
    if step:
        return step
    with board_of(workspace.store, write=False) as board:
        return why_none_is_ready(board)


def _held(board: Board, caller: Caller, worktree: str) -> Step | None:
    """Return the caller's active step. A caller by shell is known only if just one conversation announced it."""
    conversation = caller.conversation
    if not conversation:
        announcers = contexts.announcers(board.connection, step=0, worktree=worktree, opened_at=0)
        if len(announcers) != 1:
            return None
        conversation = announcers[0]
    bound = contexts.bound_steps(board.connection, conversation)
    held = next((step for step in board.in_order() if step.status == "active" and step.id in bound), None)
    if held and not caller.conversation:
        contexts.fulfil(board.connection, conversation, held.id)
    return held


@contextmanager
def _prepared(workspace: Workspace, caller: Caller, holder: str) -> Iterator[Snapshot]:
    """Prepare to start a step: release lapsed leases, and yield a snapshot of the caller's worktree."""
    if caller.remote:
        raise RefusedError("A step is verified where its files are, so a remote caller cannot take or claim one.")
    workspace.reload_config()
    release_lapsed(workspace)
    with snapshot(workspace, workspace.root_of(caller)) as base:
        if holder:  # Only a run shows diffs.
            base.copy_edits()
        yield base


def _activate(workspace: Workspace, board: Board, caller: Caller, step: Step, base: Snapshot, holder: str = "") -> Step:
    """Make an open step active: pin its settings, keep `base` as its starting state, and bind its taker."""
    if step.status != "open":
        raise RefusedError(f"Step {step.id} {_WHY_NOT[step.status]}.")
    if blocker := board.blocker(step):
        raise RefusedError(f"Step {step.id} comes after step {blocker.id}, which is {blocker.status}.")
    now = time.time()
    pinned = settings_to_pin(workspace, step)
    worktree = workspace.root_of(caller)
    takers = [] if holder else _takers(board, step, caller, worktree)
    taker = takers[0] if len(takers) == 1 else ""
    _unbind_other_sessions(board, step, [holder] if holder else takers)
    step = step._replace(pinned=pinned, attempt=step.attempt + 1, holder=holder or taker)
    step = step._replace(worktree=worktree, base=base.keep_as_base(step), started_at=now, alive_at=now, claimed_at=0)
    if taker:
        contexts.bind(board.connection, step.id, taker, now)
        contexts.fulfil(board.connection, taker, step.id)
    evidence = {"tree": base.tree, "checks": pinned["checks"]}
    return board.move(step, "active", holder or actor_of(caller), "started", evidence)


def _unbind_other_sessions(board: Board, step: Step, takers: Collection[str]) -> None:
    """Unbind every session but the takers' from the step.

    A session that tries again stays bound, with its subagents, so that an overflow between its attempts still
    counts.
    """
    sessions = {session_of(taker) for taker in takers}
    for conversation in contexts.bindings(board.connection, step.id):
        if sessions and session_of(conversation) not in sessions:
            contexts.unbind(board.connection, step.id, conversation)


def _takers(board: Board, step: Step, caller: Caller, worktree: str) -> list[str]:
    """Return who may be taking the step: the caller's conversation, or those that announced the shell command."""
    if caller.conversation:
        return [caller.conversation]
    log = steps.history(board.connection, step.id)
    return contexts.announcers(board.connection, step.id, worktree, log[-1].at if step.attempt else 0)


def _is_bound(board: Board, step: Step, caller: Caller) -> bool:
    return caller.conversation in contexts.bindings(board.connection, step.id)


def refuse_if_held_by_other(board: Board, step: Step, caller: Caller) -> None:
    """Raise RefusedError if the step is active and the caller is remote or of another session."""
    if step.status == "active" and (
        caller.remote or held_by_other_session(board.connection, step, caller.conversation)
    ):
        raise RefusedError(f"Step {step.id} is held by another agent. Take the next step instead.")


def release(workspace: Workspace, step: Step, reason: str, *, unbind: bool = True) -> None:
    """End the lease of this attempt, and open the step again. Do nothing if the attempt has already ended.

    A step whose context overflowed becomes incomplete instead, so that giving up does not hide an overflow. Without
    `unbind`, its conversations stay bound to it, as they do after a failed claim.
    """
    window = window_of(workspace, step, time.time())
    changed = []
    if window.overflows:
        with snapshot(workspace, step.worktree) as current:
            changed = current.changed_files(step)
    with board_of(workspace.store) as board:
        latest = board.steps[step.id]
        if latest.status != "active" or latest.attempt != step.attempt:
            return
        evidence = {"reason": reason, "changed": changed, "window": window.as_evidence()}
        if window.overflows and not step.splits_step_id:
            mark_incomplete(board, latest, window, evidence)
            return
        board.move(latest, "open", VERIFIER, "released", evidence)
        if unbind:
            for conversation in contexts.bindings(board.connection, step.id):
                contexts.unbind(board.connection, step.id, conversation)


def tidy(workspace: Workspace) -> None:
    """Open each step whose verifier has died, and delete the snapshots of steps that have ended."""
    reclaim(workspace)
    for step_id, attempt in _take_abandoned_claims(workspace):
        with board_of(workspace.store, write=False) as board:
            step = board.steps.get(step_id)
        # A run settles its own steps, and its agent may still be at work.
        if step and (step.status, step.attempt) == ("active", attempt) and not step.holder.startswith(RUNNER):
            release(workspace, step, "its claim was interrupted before the checks ended", unbind=False)


def release_lapsed(workspace: Workspace) -> None:
    """Tidy up, and release each step whose agent has been inactive for `plan.release_minutes`."""
    tidy(workspace)
    minutes = workspace.config.plan.release_minutes
    with workspace.store.transaction(write=False) as connection:
        active = steps.all_steps(connection, "active")
    for step in active:
        if step.alive_at < time.time() - minutes * 60:
            release(workspace, step, f"the agent working on it was inactive for {minutes:g} minutes")


def renew_lease(workspace: Workspace, step: Step, seconds: float = 0) -> None:
    """Mark the step as in use for `seconds` more, so that it is not released while its checks or agent run."""
    with board_of(workspace.store) as board:
        latest = board.steps[step.id]
        if latest.attempt == step.attempt:
            board.save(latest._replace(alive_at=time.time() + seconds))


@contextmanager
def verifying(workspace: Workspace, step: Step) -> Iterator[None]:
    """Mark the step's attempt as being verified. The note stays if the block does not run to its end."""
    from filelock import FileLock

    os.makedirs(_claims_folder(workspace), mode=0o700, exist_ok=True)
    stem = os.path.join(_claims_folder(workspace), f"{step.id}-{step.attempt}-{os.urandom(8).hex()}")
    with FileLock(stem + _LOCK, timeout=0):
        os.close(os.open(stem + _NOTE, os.O_CREAT | os.O_WRONLY, 0o600))
        yield
        _remove(stem + _NOTE)
    _remove(stem + _LOCK)


def _take_abandoned_claims(workspace: Workspace) -> set[tuple[int, int]]:
    """Return the step id and attempt of each claim that has lost its verifier, and forget those claims."""
    folder = _claims_folder(workspace)
    if not os.path.isdir(folder):
        return set()
    dead, alive = set(), set()
    for name in os.listdir(folder):
        if not name.endswith(_NOTE):
            continue
        from filelock import FileLock, Timeout

        stem = os.path.join(folder, name.removesuffix(_NOTE))
        step_id, attempt = map(int, name.split("-")[:2])
        try:
            with FileLock(stem + _LOCK, timeout=0), suppress(FileNotFoundError):  # It may just have finished.
                os.remove(stem + _NOTE)
                dead.add((step_id, attempt))
        except Timeout:
            alive.add((step_id, attempt))
        else:
            _remove(stem + _LOCK)
    return dead - alive


def _claims_folder(workspace: Workspace) -> str:
    return os.path.join(workspace.locations.state_dir, "claims")


def _remove(path: str) -> None:
    with suppress(OSError):
        os.remove(path)
