"""The `step` tool. No argument of it carries a command or a status, drops a check, or rewords a step."""

import threading
import time
from collections.abc import Sequence
from typing import NamedTuple

from context_mcp.base.caller import Caller
from context_mcp.base.errors import ContextError, UsageError
from context_mcp.core.delivery.allowance import Draft
from context_mcp.core.delivery.arguments import check_arguments
from context_mcp.core.delivery.reply import Reply
from context_mcp.core.delivery.sender import Call, Compose, failing
from context_mcp.core.workspace import Workspace
from context_mcp.features.plans import editing, leases, verifier, views
from context_mcp.features.plans.board import board_of
from context_mcp.features.plans.briefing import step_brief, verdict_reply
from context_mcp.features.plans.editing import NewStep
from context_mcp.store.steps import Step

_TAKES = {
    "next": (),
    "add": ("title", "requirement", "checks", "after"),
    "split": ("id", "parts"),
    "claim": ("id", "summary"),
}
_taking = threading.Lock()  # Calls that arrive together must not take a step each.


class StepRequest(NamedTuple):
    """The arguments of one call of the `step` tool. `_TAKES` lists those that each action accepts."""

    action: str
    id: int = 0
    title: str = ""
    requirement: str = ""
    checks: Sequence[str] = ()
    after: int = 0
    parts: Sequence[str] = ()
    summary: str = ""


def send_step(workspace: Workspace, caller: Caller, request: StepRequest, taken: dict[int, int]) -> Reply:
    """Carry out a call of the `step` tool, and return its reply. A failure is in `reply.error`.

    `taken` is kept by the caller between calls. It maps the id of each step that this client took, while no hook
    named its conversation, to the attempt's number.
    """
    budget = workspace.sender.budget(None, workspace.config.briefs.budget)
    call = Call("step", {"action": request.action, "id": request.id or None}, caller, budget, time.perf_counter())
    try:
        check_arguments(workspace.config, caller, request._asdict())
        compose = _act(workspace, caller, request, taken)
    except ContextError as error:
        return workspace.sender.deliver(call, failing(error))
    # The action has happened, so the reply is sent even if the window's budget is spent.
    return workspace.sender.deliver(call._replace(push="binding"), compose)


def _act(workspace: Workspace, caller: Caller, request: StepRequest, taken: dict[int, int]) -> Compose:
    """Carry out the action, and return the function that writes its reply."""
    takes = _TAKES.get(request.action)
    if takes is None:
        raise UsageError(f"action must be one of {', '.join(_TAKES)}. Only the verifier changes a status.")
    extra = [name for name, value in request._asdict().items() if value and name not in ("action", *takes)]
    if extra:
        raise UsageError(f"{request.action} takes {', '.join(takes) or 'no other argument'}. Leave out {extra[0]}.")
    if request.action == "next":
        return _next(workspace, caller, taken)
    if request.action == "add":
        new_step = NewStep(request.title, request.requirement, request.checks)
        return _added(editing.add(workspace, caller, [new_step], request.after or ""))
    if not request.id:
        raise UsageError(f'{request.action} needs the id of a step. step(action="next") gives yours.')
    if request.action == "split":
        lines = (part.strip().partition("\n") for part in request.parts)
        parts = [NewStep(title, requirement) for title, _, requirement in lines]
        return _added(editing.split(workspace, caller, request.id, parts))
    return verdict_reply(verifier.claim(workspace, caller, request.id, request.summary))


def _next(workspace: Workspace, caller: Caller, taken: dict[int, int]) -> Compose:
    """Give the caller the step that it holds, or else start the next, and return the writer of its brief."""
    with _taking:
        with board_of(workspace.store, write=False) as board:
            held = views.held_by(workspace, board, caller)
            if not held and not caller.conversation:
                active = [step for step in board.in_order() if step.status == "active"]
                held = [step for step in active if taken.get(step.id) == step.attempt]
        if held:
            leases.renew_lease(workspace, held[0])
        step = held[0] if held else leases.start_next(workspace, caller)
        if step and not caller.conversation:
            taken[step.id] = step.attempt
    if step:
        return step_brief(workspace, caller, step)
    with board_of(workspace.store, write=False) as board:
        reason = views.why_none_is_ready(board)
    return lambda allowance: Draft(allowance.clip(reason), {"step": None}, outcome="no match")


def _added(steps: Sequence[Step]) -> Compose:
    ids = [step.id for step in steps]
    noun = "steps" if len(ids) > 1 else "step"
    text = f'Added {noun} {", ".join(map(str, ids))}. step(action="next") takes the next.'
    return lambda allowance: Draft(allowance.clip(text), {"steps": ids})
