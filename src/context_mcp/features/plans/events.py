"""The part of plans that hooks use. It is imported on tool events, so the verifier and git load only when needed."""

import os
from typing import TYPE_CHECKING

from context_mcp.features.plans.attribution import StepCommand, adopt, announce, confirm, work_steps_of
from context_mcp.features.plans.transcripts import current_tokens

if TYPE_CHECKING:
    from context_mcp.core.workspace import Workspace

__all__ = [
    "StepCommand",
    "adopt",
    "announce",
    "confirm",
    "current_tokens",
    "end_conversation",
    "end_turn",
    "may_need_tidying",
    "tidy",
    "work_steps_of",
]


def may_need_tidying(state_dir: str) -> bool:
    """Return whether any snapshot or claim has left files beside the store."""
    folders = (os.path.join(state_dir, name) for name in ("snapshots", "objects", "claims"))
    return any(os.path.isdir(folder) and os.listdir(folder) for folder in folders)


def tidy(workspace: "Workspace") -> None:
    """Reopen the steps whose claim was interrupted, and delete the snapshots of steps that have ended."""
    from context_mcp.features.plans import leases

    leases.tidy(workspace)


def end_turn(workspace: "Workspace", conversation: str) -> list[str]:
    """Check the conversation's finished steps again, and return a message for each that is not done after all."""
    from context_mcp.features.plans import verifier

    messages = []
    for step, _event, evidence in verifier.end_turn(workspace, conversation):
        causes = ", ".join(evidence["window"]["causes"])
        sequel = "It awaits a person." if step.status == "waiting" else "`context-mcp plan next` gives what follows."
        messages.append(f"Step {step.id} is not done after all: the context overflowed during it ({causes}). {sequel}")
    return messages


def end_conversation(workspace: "Workspace", session: str) -> None:
    """Check a session's finished steps again, and release those that it still holds."""
    from context_mcp.features.plans import verifier

    verifier.end_conversation(workspace, session)
