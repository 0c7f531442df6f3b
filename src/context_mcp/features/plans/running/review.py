"""A second agent's review. Which reviews are due is read from the log, so none is lost with a killed run."""

import re
import time

from context_mcp.core.workspace import Workspace
from context_mcp.features.plans import verifier
from context_mcp.features.plans.board import board_of
from context_mcp.features.plans.running.agent import AgentResult
from context_mcp.store import steps
from context_mcp.store.steps import Step, Transition

_LONGEST_OBJECTIONS = 3500


def reviews_due(workspace: Workspace, since: float) -> list[Step]:
    """Each step that was verified here unattended and has not been reviewed."""
    with board_of(workspace.store, write=False) as board:
        last = {one.step: one for one in steps.history(board.connection)}
        return [
            step
            for step in board.in_order()
            if step.worktree == workspace.locations.root and (one := last[step.id]).event == "verified"
            if one.at >= since and one.evidence["claimed_by"].partition(" ")[0] == "scheduled"
        ]


def objections_in(outcome: AgentResult, *, has_edited: bool) -> str:
    """Empty only for a plain approval, on the last line, from a reviewer that ended well and changed nothing."""
    if outcome.problem:
        return f"The reviewer failed, which is no approval: {outcome.problem}"
    if has_edited:
        return "The files changed during the review, which is no approval."
    reasons, _, last = outcome.answer.rpartition("\n")
    verdict = re.fullmatch(r"[\s*_`#]*verdict[\s*_`]*:[\s*_`]*(approve|object)(?:d|ed)?[\s*_`.]*", last, re.I)
    if verdict is None:
        return f"The reviewer gave no verdict, which is no approval. {outcome.answer[-_LONGEST_OBJECTIONS:]}".strip()
    if verdict[1].lower() == "approve":
        return ""
    return reasons.strip()[:_LONGEST_OBJECTIONS] or "The reviewer objected, and gave no reason."


def settle(workspace: Workspace, step: Step, objections: str) -> None:
    if objections:
        verifier.object_to(workspace, step, objections)
        return
    with board_of(workspace.store) as board:
        if (now := board.steps[step.id]).status == "done" and now.attempt == step.attempt:
            steps.log(board.connection, Transition(step.id, time.time(), "reviewer", "approved", "done", "done", {}))
