"""Bind steps to the conversations that take them by shell, where the command itself cannot know who runs it.

A hook announces the command before it runs. The start that follows goes to the one conversation that announced it.
If there were several, the step has no known holder until a hook sees whose command succeeded.
"""

import re
import time
from collections.abc import Sequence
from typing import NamedTuple

from context_mcp.store import contexts, steps
from context_mcp.store.database import Connection
from context_mcp.store.steps import Step

RUNNER = "run:"  # How the holder's name begins when `plan run` holds a step.


class StepCommand(NamedTuple):
    """A `plan start`, `plan claim` or `plan next --start` that a hook has found in a shell command."""

    verb: str
    step_id: int  # 0 for the next step, or for an id that only the shell knows, such as `$ID`.


def announce(connection: Connection, conversation: str, step_commands: Sequence[StepCommand]) -> str:
    """Record that the conversation is about to run these commands. Return why it may not, or an empty string."""
    active = {step.id: step for step in steps.all_steps(connection, "active")}
    claimed = [active[step_id] for verb, step_id in step_commands if verb == "claim" and step_id in active]
    for step in claimed:
        if held_by_other_session(connection, step, conversation):
            return f"Step {step.id} is held by another agent. Take the next step instead."
    for step in claimed:
        contexts.bind(connection, step.id, conversation, step.started_at)
    for command in step_commands:
        contexts.announce(connection, conversation, command.step_id)
    return ""


def confirm(
    connection: Connection, conversation: str, worktree: str, step_commands: Sequence[StepCommand], printed: str
) -> None:
    """After a command, give its conversation the step that it started, if that has no known holder.

    `printed` is the command's output, which names the step when the command did not.
    """
    announced = contexts.withdraw(connection, conversation)
    if "already active" in printed:  # The start was refused.
        return
    shown = re.search(r'(?i)(?:step |"id": )(\d{1,9})', printed)
    printed_id = int(shown[1]) if shown else 0
    for command in step_commands:
        since = announced.get(command.step_id, time.time() - contexts.ANNOUNCED_SECONDS)
        unheld = [step for step in steps.all_steps(connection) if not step.holder and step.started_at >= since]
        wanted_id = command.step_id or printed_id
        if wanted_id:
            found = [step for step in unheld if step.id == wanted_id]
        else:
            found = [step for step in unheld if step.status == "active"]
        if len(found) == 1 and (command.step_id or found[0].worktree == worktree):
            _give(connection, found[0], conversation)


def adopt(connection: Connection, conversation: str, name: str) -> None:
    """Bind a new conversation to the step that it was started for, whose id is `name`, unless another has it."""
    for step in steps.all_steps(connection, "active"):
        if str(step.id) == name.strip() and (not step.holder or step.holder.startswith(RUNNER)):
            _give(connection, step, conversation)


def _give(connection: Connection, step: Step, conversation: str) -> None:
    contexts.bind(connection, step.id, conversation, step.started_at)
    steps.save(connection, step._replace(holder=step.holder or conversation))


def work_steps_of(connection: Connection, conversation: str) -> list[Step]:
    """Return the active steps that the conversation is bound to, except sizing steps."""
    bound = contexts.bound_steps(connection, conversation)
    return [step for step in steps.all_steps(connection, "active") if step.id in bound and not step.splits_step_id]


def held_by_other_session(connection: Connection, step: Step, conversation: str) -> bool:
    """Return whether the step is known to be held by a session other than this conversation's.

    A subagent belongs to its parent's session. If the holder or the conversation is unknown, the answer is False.
    """
    sessions = {session_of(bound) for bound in contexts.bindings(connection, step.id)}
    return bool(step.holder and conversation and sessions) and session_of(conversation) not in sessions


def session_of(conversation: str) -> str:
    """Return the id of the main conversation, given its own id or a subagent's (`session/agent`)."""
    return conversation.partition("/")[0]
