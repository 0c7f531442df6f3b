"""Bind steps to the conversations that take them by shell, where the command itself cannot know who runs it.

A hook announces the command before it runs. The start that follows goes to the one conversation that announced it.
If there were several, the step has no known holder until a hook sees whose command succeeded.
"""

import re
import time
from collections.abc import Sequence

from context_mcp.store import contexts, steps
from context_mcp.store.database import Connection
from context_mcp.store.steps import Step

RUNNER = "run:"


def announce(connection: Connection, conversation: str, wishes: Sequence[tuple[str, int]]) -> str:
    """Gives the reason, if the command may not run."""
    active = {step.id: step for step in steps.all_steps(connection, "active")}
    claimed = [active[number] for verb, number in wishes if verb == "claim" and number in active]
    for step in claimed:
        if is_anothers(connection, step, conversation):
            return f"Step {step.id} is held by another agent. Take the next step instead."
    for step in claimed:
        contexts.bind(connection, step.id, conversation, step.started_at)
    for _, number in wishes:
        contexts.announce(connection, conversation, number)
    return ""


def confirm(
    connection: Connection, conversation: str, worktree: str, wishes: Sequence[tuple[str, int]], printed: str
) -> None:
    """After a command, give its conversation the step that it started, if that has no known holder."""
    announced = contexts.withdraw(connection, conversation)
    shown = re.search(r'(?i)(?:step |"id": )(\d{1,9})', printed)
    for _, number in wishes if "already active" not in printed else ():
        since = announced.get(number, time.time() - contexts.ANNOUNCED_SECONDS)
        wanted = number or (int(shown[1]) if shown else 0)
        unheld = [one for one in steps.all_steps(connection) if not one.holder and one.started_at >= since]
        found = [one for one in unheld if one.id == wanted or (not wanted and one.status == "active")]
        if len(found) == 1 and (number or found[0].worktree == worktree):
            _give(connection, found[0], conversation)


def adopt(connection: Connection, conversation: str, name: str) -> None:
    """The conversation was started in order to work on this step."""
    for step in steps.all_steps(connection, "active"):
        if str(step.id) == name.strip() and (not step.holder or step.holder.startswith(RUNNER)):
            _give(connection, step, conversation)


def _give(connection: Connection, step: Step, conversation: str) -> None:
    contexts.bind(connection, step.id, conversation, step.started_at)
    steps.save(connection, step._replace(holder=step.holder or conversation))


def held_by(connection: Connection, conversation: str) -> list[Step]:
    bound = contexts.bound_steps(connection, conversation)
    return [step for step in steps.all_steps(connection, "active") if step.id in bound and not step.sizes]


def is_anothers(connection: Connection, step: Step, conversation: str) -> bool:
    """A conversation's subagents may act for it. Where either side is unknown, the verifier's checks must do."""
    sessions = {session_of(one) for one in contexts.bindings(connection, step.id)}
    return bool(step.holder and conversation and sessions) and session_of(conversation) not in sessions


def session_of(conversation: str) -> str:
    return conversation.partition("/")[0]
