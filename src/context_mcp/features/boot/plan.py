"""The plan's part of the bundle: the current step, and those that await a person."""

from context_mcp.base.caller import Caller
from context_mcp.base.errors import StoreError
from context_mcp.core.workspace import Workspace
from context_mcp.features.boot.parts import Part, bullets
from context_mcp.features.memory.api import quoted
from context_mcp.features.plans.api import Board, check_names, held_by
from context_mcp.store.steps import Step
from context_mcp.tree.parsing.prose import shorten

_STORE_WAIT_SECONDS = 1.0
_TITLE_CHARACTERS, _REQUIREMENT_CHARACTERS = 160, 400
_MOST_ACTIVE = 3


def plan_part(workspace: Workspace, caller: Caller) -> Part:
    """Return the plan's part, which is empty if there is no plan or the store cannot be read."""
    try:
        with workspace.store.transaction(write=False, wait_seconds=_STORE_WAIT_SECONDS) as connection:
            lines = _lines(workspace, Board(connection), caller)
    except StoreError:  # The memory's part reports it.
        lines = []
    return Part("plan", bullets("Plan (quoted text is from its steps)", lines), share=0.2)


def _lines(workspace: Workspace, board: Board, caller: Caller) -> list[str]:
    """Describe the caller's steps, else the worktree's active ones, else the next; then those that await a person."""
    if not board.steps:
        return []
    ordered = board.in_order()
    worktree = workspace.root_of(caller)
    active = [step for step in ordered if step.status == "active" and step.worktree == worktree]
    current = held_by(workspace, board, caller) or active or board.ready()[:1]
    lines = [_current(step) for step in current[:_MOST_ACTIVE]]
    if more := current[_MOST_ACTIVE:]:
        lines.append(f"{len(more)} more active: `context-mcp plan show`.")
    if len(current) == 1 and current[0].requirement:
        lines.append(f"Requirement: {quoted(shorten(current[0].requirement, _REQUIREMENT_CHARACTERS))}")
    return lines + [f"Step {step.id} awaits a person: {_title(step)}" for step in ordered if step.status == "waiting"]


def _current(step: Step) -> str:
    """Return the line for a current step, with the command that starts or ends it."""
    names = check_names(step)
    checks = f" Checks: {', '.join(names)}." if names else ""
    if step.status == "open":
        return f"Next is step {step.id}: {_title(step)}.{checks} To take it: `context-mcp plan start {step.id}`."
    finish = f"split {step.splits_step_id}" if step.splits_step_id else f"claim {step.id}"
    return (
        f"Step {step.id} is active: {_title(step)}.{checks} "
        f"Its holder ends it with `context-mcp plan {finish}`; `plan show {step.id}` has the rest."
    )


def _title(step: Step) -> str:
    return quoted(shorten(step.title, _TITLE_CHARACTERS))
