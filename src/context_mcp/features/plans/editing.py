"""Change the plan by hand: add steps, split one, or overrule the verifier.

An agent may add and split, since neither can weaken a step that exists. Only a person may overrule.
"""

from collections.abc import Sequence
from typing import NamedTuple

from context_mcp.base.caller import Caller
from context_mcp.base.errors import RefusedError, UsageError
from context_mcp.base.files import storable
from context_mcp.core.workspace import Workspace
from context_mcp.features.plans.board import FINISHED, VERIFIER, Board, actor_of, board_of
from context_mcp.features.plans.leases import refuse_if_held_by_other
from context_mcp.features.plans.pinned_settings import declared_checks, unknown_check
from context_mcp.features.plans.snapshots import reclaim
from context_mcp.store.steps import Status, Step

_LONGEST_TITLE = 300
_LONGEST_REQUIREMENT = 8000
_MOST_PARTS = 30
_EVENTS: dict[Status, str] = {"done": "accepted", "open": "reopened", "dropped": "dropped"}


class NewStep(NamedTuple):
    """A step that is to be added. `checks` are names from the configuration; none means the default checks."""

    title: str
    requirement: str = ""
    checks: Sequence[str] = ()


def add(workspace: Workspace, caller: Caller, new_steps: Sequence[NewStep], after: int | str = "") -> list[Step]:
    """Add the steps at the end of the plan, and return them. If one is invalid, raise UsageError and add none.

    With `after`, they are placed behind the step with that id, and wait for it.
    """
    _refuse_anonymous(caller)
    checked = [_checked(workspace, new_step) for new_step in new_steps]
    with board_of(workspace.store) as board:
        preceding = [step for step in board.steps.values() if not step.parent]
        after_id = 0
        if after:
            earlier = board.find(after)
            after_id = earlier.id
            already_waiting = [step for step in preceding if step.after == after_id]
            preceding = [board.lineage(earlier)[-1], *already_waiting]
        first = max((step.position for step in preceding), default=0) + 1
        return [
            board.insert(actor_of(caller), step._replace(position=position, after=after_id))
            for position, step in enumerate(checked, first)
        ]


def split(workspace: Workspace, caller: Caller, name: int | str, parts: Sequence[NewStep]) -> list[Step]:
    """Split the step with the id `name` into parts that inherit its checks, and return the parts.

    Naming a sizing step splits the step that it is about. Either way, the sizing step is then done.
    """
    _refuse_anonymous(caller)
    if not 2 <= len(parts) <= _MOST_PARTS:
        raise UsageError(f"A step is split into 2 to {_MOST_PARTS} smaller ones; {len(parts)} were given.")
    new = [_checked(workspace, part._replace(checks=())) for part in parts]
    with board_of(workspace.store) as board:
        step = board.find(name)
        step = board.steps[step.splits_step_id or step.id]
        unfinished = [other for other in board.steps.values() if other.status in ("open", "active")]
        sizing = [other for other in unfinished if other.splits_step_id == step.id]
        for affected in (step, *sizing):
            refuse_if_held_by_other(board, affected, caller)
        _refuse_unsplittable(workspace, board, step, is_asked_for=bool(sizing))
        new = [part._replace(checks=step.checks, pinned=step.pinned, parent=step.id) for part in new]
        added = [
            board.insert(actor_of(caller), part._replace(position=position))
            for position, part in enumerate(new, len(board.parts(step)) + 1)
        ]
        evidence = {"parts": [part.id for part in added]}
        board.move(step, "incomplete" if step.status == "incomplete" else "split", actor_of(caller), "split", evidence)
        for sizing_step in sizing:
            board.move(sizing_step, "done", VERIFIER, "sized", evidence)
    reclaim(workspace)
    return added


def _refuse_unsplittable(workspace: Workspace, board: Board, step: Step, *, is_asked_for: bool) -> None:
    if step.status not in ("open", "active") and not is_asked_for:
        raise RefusedError(f"Step {step.id} is {step.status}, so it cannot be split.")
    most = step.pinned["max_depth"] if step.pinned else workspace.config.plan.max_depth
    if len(board.lineage(step)) > most:
        raise RefusedError(f"Step {step.id} is already {most} splits deep (plan.max_depth). Ask a person.")


def _refuse_anonymous(caller: Caller) -> None:
    if caller.remote and caller.principal is None:
        raise RefusedError("A remote caller without a principal cannot change the plan.")


def _checked(workspace: Workspace, new_step: NewStep) -> Step:
    """Return a new step as a Step that has no id or position yet. Raises UsageError if it is invalid."""
    workspace.reload_config()
    title, requirement = " ".join(storable(new_step.title).split()), storable(new_step.requirement).strip()
    if not title or len(title) > _LONGEST_TITLE:
        raise UsageError(f"A step needs a title of 1 to {_LONGEST_TITLE} characters. Put detail in its requirement.")
    if len(requirement) > _LONGEST_REQUIREMENT:
        raise UsageError(f"A requirement may have {_LONGEST_REQUIREMENT:,} characters. Cite a document for the rest.")
    for name in new_step.checks:
        if name not in declared_checks(workspace):
            raise UsageError(unknown_check(workspace, name))
    return Step(0, title, requirement, list(dict.fromkeys(new_step.checks)), 0)


def overrule(workspace: Workspace, caller: Caller, name: int | str, status: Status, reason: str) -> Step:
    """Set a step's status on a person's word, log the reason, and return the step.

    "done" accepts it, "open" reopens it under the present configuration, and "dropped" takes it out of the plan.
    """
    if caller.principal is None or caller.remote:
        raise RefusedError("Only a person at this machine may overrule the verifier, and this run has none.")
    if not reason.strip():
        raise UsageError("Give the reason with --reason. It is kept in the step's log.")
    actor = caller.principal
    event = _EVENTS[status]
    evidence = {"reason": storable(reason).strip()}
    with board_of(workspace.store) as board:
        step = board.find(name)
        if step.status == status and status != "open":
            raise RefusedError(f"Step {step.id} is already {status}.")
        part_ids = [str(part.id) for part in board.parts(step) if part.status != "dropped"]
        if status == "open" and part_ids:
            raise RefusedError(f"Step {step.id} was split. Reopen a part: {', '.join(part_ids)}.")
        if step.splits_step_id and (status != "open" or step.status in FINISHED):
            raise RefusedError(
                f"Step {step.id} only splits step {step.splits_step_id}. Accept, reopen or drop that one."
            )
        if status == "open":
            base = "" if step.status in FINISHED else step.base  # An ended step's snapshot is gone.
            step = step._replace(failures=0, pinned={}, claimed_at=0, base=base)
        step = board.move(step, status, actor, event, evidence)
        _drop_dependants(board, step, actor, {"reason": f"step {step.id} was {event}"})
    reclaim(workspace)
    return step


def _drop_dependants(board: Board, step: Step, actor: str, evidence: dict[str, str]) -> None:
    """Drop the step's unfinished parts, and any sizing step that was to split it or them."""
    beneath = set()
    for other in board.steps.values():
        if any(ancestor.id == step.id for ancestor in board.lineage(other)):
            beneath.add(other.id)
    for other in board.in_order():
        is_dependant = other.id != step.id and (other.id in beneath or other.splits_step_id in beneath)
        if is_dependant and board.steps[other.id].status not in FINISHED:
            board.move(board.steps[other.id], "dropped", actor, "dropped", evidence)
