"""Who holds a step. Two agents never hold the same one, and a dead agent's is released."""

import os
import time
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress

from context_mcp.base.caller import Caller
from context_mcp.base.errors import RefusedError
from context_mcp.core.workspace import Workspace
from context_mcp.features.plans.attribution import RUNNER, is_anothers, session_of
from context_mcp.features.plans.board import VERIFIER, Board, actor_of, board_of
from context_mcp.features.plans.overflow import mark_incomplete, window_of
from context_mcp.features.plans.pinned_settings import terms_for
from context_mcp.features.plans.snapshots import Snapshot, reclaim, snapshot
from context_mcp.store import contexts, steps
from context_mcp.store.steps import Step

_WHY_NOT = {
    "done": "is done",
    "dropped": "was dropped",
    "waiting": "awaits a person",
    "split": "was split: take its parts",
    "incomplete": "overflowed the context: take the step that splits it, or its parts",
}
_NOTE, _LOCK = ".note", ".lock"


def start(workspace: Workspace, caller: Caller, name: int | str, *, holder: str = "") -> Step:
    """`holder` names a runner that starts the step for an agent yet to come."""
    with _prepared(workspace, caller, holder) as base, board_of(workspace.store) as board:
        step = board.find(name)
        if step.status == "active":
            if not (holder == step.holder if holder else _is_bound(board, step, caller)):
                raise RefusedError(f"Step {step.id} is already active, held by {step.holder or 'another agent'}.")
            return board.save(step._replace(alive_at=time.time()))
        return begin(workspace, board, caller, step, base, holder)


def start_next(workspace: Workspace, caller: Caller, *, holder: str = "", skip: Collection[int] = ()) -> Step | None:
    """The step that the caller already holds, else the first that is ready, which it now holds."""
    with _prepared(workspace, caller, holder) as base, board_of(workspace.store) as board:
        if held := None if holder else _held(board, caller, workspace.root_of(caller)):
            return board.save(held._replace(alive_at=time.time()))
        step = next((one for one in board.ready() if one.id not in skip), None)
        return step and begin(workspace, board, caller, step, base, holder)


def _held(board: Board, caller: Caller, worktree: str) -> Step | None:
    """By shell the caller is known only if a single conversation announced the command."""
    askers = [caller.conversation] if caller.conversation else contexts.announcers(board.connection, 0, worktree, 0)
    bound = contexts.bound_steps(board.connection, askers[0]) if len(askers) == 1 else []
    held = next((one for one in board.in_order() if one.status == "active" and one.id in bound), None)
    if held and not caller.conversation:
        contexts.fulfil(board.connection, askers[0], held.id)
    return held


@contextmanager
def _prepared(workspace: Workspace, caller: Caller, holder: str) -> Iterator[Snapshot]:
    """Release dead holders' steps, and give a snapshot of the caller's worktree."""
    if caller.remote:
        raise RefusedError("A step is verified where its files are, so a remote caller cannot take or claim one.")
    workspace.reload_config()
    release_dead(workspace)
    with snapshot(workspace, workspace.root_of(caller)) as base:
        if holder:  # Only a run shows diffs.
            base.copy_edits()
        yield base


def begin(workspace: Workspace, board: Board, caller: Caller, step: Step, base: Snapshot, holder: str = "") -> Step:
    if step.status != "open":
        raise RefusedError(f"Step {step.id} {_WHY_NOT[step.status]}.")
    if blocker := board.blocker(step):
        raise RefusedError(f"Step {step.id} comes after step {blocker.id}, which is {blocker.status}.")
    now, terms, worktree = time.time(), terms_for(workspace, step), workspace.root_of(caller)
    takers = [] if holder else _takers(board, step, caller, worktree)
    taker = takers[0] if len(takers) == 1 else ""
    _rebind(board, step, [holder] if holder else takers)
    step = step._replace(terms=terms, attempt=step.attempt + 1, holder=holder or taker)
    step = step._replace(worktree=worktree, base=base.keep_as_base(step), started_at=now, alive_at=now, claimed_at=0)
    if taker:
        contexts.bind(board.connection, step.id, taker, now)
        contexts.fulfil(board.connection, taker, step.id)
    evidence = {"tree": base.tree, "checks": terms["checks"]}
    return board.move(step, "active", holder or actor_of(caller), "started", evidence)


def _rebind(board: Board, step: Step, takers: Collection[str]) -> None:
    """Whoever tries again after a failure stays answerable for the time between, and so does its parent."""
    sessions = {session_of(one) for one in takers}
    for conversation in contexts.bindings(board.connection, step.id):
        if sessions and session_of(conversation) not in sessions:
            contexts.unbind(board.connection, step.id, conversation)


def _takers(board: Board, step: Step, caller: Caller, worktree: str) -> list[str]:
    """The caller; or, by shell, those whose hooks announced the command."""
    if caller.conversation:
        return [caller.conversation]
    log = steps.history(board.connection, step.id)
    return contexts.announcers(board.connection, step.id, worktree, log[-1].at if step.attempt else 0)


def _is_bound(board: Board, step: Step, caller: Caller) -> bool:
    return caller.conversation in contexts.bindings(board.connection, step.id)


def refuse_if_anothers(board: Board, step: Step, caller: Caller) -> None:
    if step.status == "active" and (caller.remote or is_anothers(board.connection, step, caller.conversation)):
        raise RefusedError(f"Step {step.id} is held by another agent. Take the next step instead.")


def release(workspace: Workspace, step: Step, reason: str, *, unbind: bool = True) -> None:
    """Open an attempt's step again, unless it has moved on. Giving up is no way round an overflow.

    Without `unbind`, its conversations stay answerable for it, as they do after a failed claim.
    """
    window = window_of(workspace, step, time.time())
    changed = []
    if window.overflows:
        with snapshot(workspace, step.worktree) as current:
            changed = current.changed_files(step)
    with board_of(workspace.store) as board:
        now = board.steps[step.id]
        if (now.status, now.attempt) == ("active", step.attempt):
            evidence = {"reason": reason, "changed": changed, "window": window.as_evidence()}
            if window.overflows and not step.sizes:
                mark_incomplete(board, now, window, evidence)
            else:
                board.move(now, "open", VERIFIER, "released", evidence)
                for conversation in contexts.bindings(board.connection, step.id) if unbind else ():
                    contexts.unbind(board.connection, step.id, conversation)


def tidy(workspace: Workspace) -> None:
    """Open each step whose verifier has died, and delete the snapshots of steps that have ended."""
    reclaim(workspace)
    for step_id, attempt in take_abandoned(workspace):
        with board_of(workspace.store, write=False) as board:
            step = board.steps.get(step_id)
        # A run settles its own steps, and its agent may still be at work.
        if step and (step.status, step.attempt) == ("active", attempt) and not step.holder.startswith(RUNNER):
            release(workspace, step, "its claim was interrupted before the checks ended", unbind=False)


def release_dead(workspace: Workspace) -> None:
    tidy(workspace)
    minutes = workspace.config.plan.release_minutes
    with workspace.store.transaction(write=False) as connection:
        active = steps.all_steps(connection, "active")
    for step in active:
        if step.alive_at < time.time() - minutes * 60:
            release(workspace, step, f"its holder showed no sign of life for {minutes:g} minutes")


def keep_alive(workspace: Workspace, step: Step, seconds: float = 0) -> None:
    """Vouch for the holder of an attempt, now and for `seconds` more."""
    with board_of(workspace.store) as board:
        if (now := board.steps[step.id]).attempt == step.attempt:
            board.save(now._replace(alive_at=time.time() + seconds))


@contextmanager
def verifying(workspace: Workspace, step: Step) -> Iterator[None]:
    """Mark the step's attempt as being verified. The note stays if the block does not run to its end."""
    from filelock import FileLock

    os.makedirs(_folder(workspace), mode=0o700, exist_ok=True)
    stem = os.path.join(_folder(workspace), f"{step.id}-{step.attempt}-{os.urandom(8).hex()}")
    with FileLock(stem + _LOCK, timeout=0):
        os.close(os.open(stem + _NOTE, os.O_CREAT | os.O_WRONLY, 0o600))
        yield
        _remove(stem + _NOTE)
    _remove(stem + _LOCK)


def take_abandoned(workspace: Workspace) -> set[tuple[int, int]]:
    """Return the step id and attempt of each claim that has lost its verifier, and forget those claims."""
    folder = _folder(workspace)
    dead, alive = set(), set()
    for name in os.listdir(folder) if os.path.isdir(folder) else ():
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


def _folder(workspace: Workspace) -> str:
    return os.path.join(workspace.locations.state_dir, "claims")


def _remove(path: str) -> None:
    with suppress(OSError):
        os.remove(path)
