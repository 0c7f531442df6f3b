"""A person's word on a step, which always comes with a reason."""

from context_mcp.base.caller import Caller
from context_mcp.base.errors import RefusedError, UsageError
from context_mcp.base.files import storable
from context_mcp.core.workspace import Workspace
from context_mcp.features.plans.board import FINISHED, Board, board_of
from context_mcp.features.plans.snapshot_folders import reclaim
from context_mcp.store.steps import Status, Step

_EVENTS: dict[Status, str] = {"done": "accepted", "open": "reopened", "dropped": "dropped"}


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
