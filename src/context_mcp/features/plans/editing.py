"""Add steps, and split them. Neither can weaken a step that exists."""

from collections.abc import Sequence
from typing import NamedTuple

from context_mcp.base.caller import Caller
from context_mcp.base.errors import RefusedError, UsageError
from context_mcp.base.files import storable
from context_mcp.core.workspace import Workspace
from context_mcp.features.plans.board import FINISHED, VERIFIER, Board, actor_of, board_of
from context_mcp.features.plans.leases import refuse_if_anothers
from context_mcp.features.plans.pinned_settings import declared_checks, unknown_check
from context_mcp.features.plans.snapshots import reclaim
from context_mcp.store.steps import Status, Step

_LONGEST_TITLE, _LONGEST_REQUIREMENT, _MOST_PARTS = 300, 8000, 30
_EVENTS: dict[Status, str] = {"done": "accepted", "open": "reopened", "dropped": "dropped"}


class NewStep(NamedTuple):
    title: str
    requirement: str = ""
    checks: Sequence[str] = ()


def add(workspace: Workspace, caller: Caller, proposals: Sequence[NewStep], after: int | str = "") -> list[Step]:
    """All of them or none. With `after` they wait for that step, and stand behind it."""
    _refuse_anonymous(caller)
    new = [_checked(workspace, one) for one in proposals]
    with board_of(workspace.store) as board:
        earlier = board.find(after) if after else None
        top = [one for one in board.steps.values() if not one.parent]
        anchors = [board.lineage(earlier)[-1], *(one for one in top if one.after == earlier.id)] if earlier else top
        first = max((one.position for one in anchors), default=0) + 1
        return [
            board.insert(actor_of(caller), step._replace(position=position, after=earlier.id if earlier else 0))
            for position, step in enumerate(new, first)
        ]


def split(workspace: Workspace, caller: Caller, name: int | str, parts: Sequence[NewStep]) -> list[Step]:
    """The parts inherit the step's checks. Naming a sizing step splits the step that it is about."""
    _refuse_anonymous(caller)
    if not 2 <= len(parts) <= _MOST_PARTS:
        raise UsageError(f"A step is split into 2 to {_MOST_PARTS} smaller ones; {len(parts)} were given.")
    new = [_checked(workspace, one._replace(checks=())) for one in parts]
    with board_of(workspace.store) as board:
        step = board.find(name)
        step = board.steps[step.sizes or step.id]
        sizing = [one for one in board.steps.values() if one.sizes == step.id and one.status in ("open", "active")]
        for one in (step, *sizing):
            refuse_if_anothers(board, one, caller)
        _refuse_unsplittable(workspace, board, step, is_asked_for=bool(sizing))
        new = [one._replace(checks=step.checks, terms=step.terms, parent=step.id) for one in new]
        added = [
            board.insert(actor_of(caller), one._replace(position=position))
            for position, one in enumerate(new, len(board.parts(step)) + 1)
        ]
        evidence = {"parts": [one.id for one in added]}
        board.move(step, "incomplete" if step.status == "incomplete" else "split", actor_of(caller), "split", evidence)
        for one in sizing:
            board.move(one, "done", VERIFIER, "sized", evidence)
    reclaim(workspace)
    return added


def _refuse_unsplittable(workspace: Workspace, board: Board, step: Step, *, is_asked_for: bool) -> None:
    if step.status not in ("open", "active") and not is_asked_for:
        raise RefusedError(f"Step {step.id} is {step.status}, so it cannot be split.")
    most = step.terms["max_depth"] if step.terms else workspace.config.plan.max_depth
    if len(board.lineage(step)) > most:
        raise RefusedError(f"Step {step.id} is already {most} splits deep (plan.max_depth). Ask a person.")


def _refuse_anonymous(caller: Caller) -> None:
    if caller.remote and caller.principal is None:
        raise RefusedError("A remote caller without a principal cannot change the plan.")


def _checked(workspace: Workspace, proposal: NewStep) -> Step:
    workspace.reload_config()
    title, requirement = " ".join(storable(proposal.title).split()), storable(proposal.requirement).strip()
    if not title or len(title) > _LONGEST_TITLE:
        raise UsageError(f"A step needs a title of 1 to {_LONGEST_TITLE} characters. Put detail in its requirement.")
    if len(requirement) > _LONGEST_REQUIREMENT:
        raise UsageError(f"A requirement may have {_LONGEST_REQUIREMENT:,} characters. Cite a document for the rest.")
    for name in proposal.checks:
        if name not in declared_checks(workspace):
            raise UsageError(unknown_check(workspace, name))
    return Step(0, title, requirement, list(dict.fromkeys(proposal.checks)), 0)


def overrule(workspace: Workspace, caller: Caller, name: int | str, status: Status, reason: str) -> Step:
    """Accept a step as done, open it afresh under today's terms, or drop it."""
    if caller.principal is None or caller.remote:
        raise RefusedError("Only a person at this machine may overrule the verifier, and this run has none.")
    if not reason.strip():
        raise UsageError("Give the reason with --reason. It is kept in the step's log.")
    actor, event, evidence = caller.principal, _EVENTS[status], {"reason": storable(reason).strip()}
    with board_of(workspace.store) as board:
        step = board.find(name)
        if step.status == status and status != "open":
            raise RefusedError(f"Step {step.id} is already {status}.")
        if status == "open" and (parts := [one for one in board.parts(step) if one.status != "dropped"]):
            raise RefusedError(f"Step {step.id} was split. Reopen a part: {', '.join(str(one.id) for one in parts)}.")
        if step.sizes and (status != "open" or step.status in FINISHED):
            raise RefusedError(f"Step {step.id} only splits step {step.sizes}. Accept, reopen or drop that one.")
        if status == "open":
            base = "" if step.status in FINISHED else step.base  # An ended step's snapshot is gone.
            step = step._replace(failures=0, terms={}, claimed_at=0, base=base)
        step = board.move(step, status, actor, event, evidence)
        _drop_dependants(board, step, actor, {"reason": f"step {step.id} was {event}"})
    reclaim(workspace)
    return step


def _drop_dependants(board: Board, step: Step, actor: str, evidence: dict[str, str]) -> None:
    """Its unfinished parts, and any step whose job was to split it or them."""
    beneath = {one.id for one in board.steps.values() if step.id in [above.id for above in board.lineage(one)]}
    for one in board.in_order():
        is_dependant = one.id != step.id and (one.id in beneath or one.sizes in beneath)
        if is_dependant and board.steps[one.id].status not in FINISHED:
            board.move(board.steps[one.id], "dropped", actor, "dropped", evidence)
