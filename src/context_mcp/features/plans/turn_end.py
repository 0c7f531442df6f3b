"""What becomes of a conversation's steps when its turn ends, and when it does."""

from context_mcp.core.workspace import Workspace
from context_mcp.features.plans.attribution import RUNNER, session_of
from context_mcp.features.plans.board import board_of
from context_mcp.features.plans.leases import release
from context_mcp.features.plans.verifier import Verdict, check_again
from context_mcp.store import contexts
from context_mcp.store.steps import Step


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
