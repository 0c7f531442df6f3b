"""The plan as one transaction sees it: the order of its steps, which are ready, and how a status changes."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from context_mcp.base.caller import Caller
from context_mcp.base.errors import NotFoundError
from context_mcp.store import contexts, steps
from context_mcp.store.database import Connection, Store
from context_mcp.store.steps import Status, Step, Transition

VERIFIER = "verifier"
FINISHED = ("done", "dropped")


class Board:
    """All steps of the plan, read within one transaction. Get one from `board_of`.

    `steps` maps ids to steps, and is kept up to date by `insert`, `save` and `move`. The board does not decide
    whether a change is allowed: `leases`, `editing` and `verifier` above it do. Below it, `store.steps` has the
    SQL.
    """

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.steps = {step.id: step for step in steps.all_steps(connection)}

    def find(self, name: int | str) -> Step:
        """Return the step with an id such as 3, "3" or "#3". Raises NotFoundError if there is none."""
        text = str(name).strip().removeprefix("#")
        step = self.steps.get(int(text)) if text.isdecimal() and len(text) < 12 else None
        if step is None:
            raise NotFoundError(f"There is no step {text[:40]!r}. `context-mcp plan show` lists the steps.")
        return step

    def in_order(self) -> list[Step]:
        """Return all steps in the plan's order, each followed by its parts."""

        def positions_from_top(step: Step) -> list[int]:
            return [ancestor.position for ancestor in reversed(self.lineage(step))]

        return sorted(self.steps.values(), key=positions_from_top)

    def lineage(self, step: Step) -> list[Step]:
        """Return the step, then its parent, and so on up to a step at the top of the plan."""
        return [step, *self.lineage(self.steps[step.parent])] if step.parent else [step]

    def parts(self, step: Step) -> list[Step]:
        """Return the steps that this one was split into, in order."""
        return sorted((part for part in self.steps.values() if part.parent == step.id), key=lambda part: part.position)

    def blocker(self, step: Step) -> Step | None:
        """Return an unfinished step that must be finished before this one may start, or None."""
        earlier = (self.steps[ancestor.after] for ancestor in self.lineage(step) if ancestor.after)
        return next((other for other in earlier if other.status not in FINISHED), None)

    def ready(self) -> list[Step]:
        """Return the open steps that wait for no other, in order."""
        return [step for step in self.in_order() if step.status == "open" and self.blocker(step) is None]

    def insert(self, actor: str, step: Step) -> Step:
        """Add a step at its position, moving later siblings down. Return it with its new id."""
        later = [
            other for other in self.steps.values() if other.parent == step.parent and other.position >= step.position
        ]
        for sibling in later:
            self.save(sibling._replace(position=sibling.position + 1))
        step = self.save(step._replace(id=max(self.steps, default=0) + 1))
        steps.log(self.connection, Transition(step.id, time.time(), actor, "added", "", step.status, {}))
        return step

    def save(self, step: Step) -> Step:
        """Store a change other than one of status, and return the step."""
        steps.save(self.connection, step)
        self.steps[step.id] = step
        return step

    def move(self, step: Step, status: Status, actor: str, event: str, evidence: dict[str, Any]) -> Step:
        """Change a step's status, log the event, and update its parent to match. Return the changed step."""
        before = self.steps[step.id].status
        step = self.save(step._replace(status=status, position=self.steps[step.id].position))
        steps.log(self.connection, Transition(step.id, time.time(), actor, event, before, status, evidence))
        if step.parent:
            self._follow(self.steps[step.parent], step)
        return step

    def _follow(self, parent: Step, part: Step) -> None:
        """Finish a parent whose parts are all done, or reopen a finished one whose `part` was reopened."""
        parts = [child for child in self.parts(parent) if not child.splits_step_id and child.status != "dropped"]
        is_done = all(child.status == "done" for child in parts)
        if parent.status in ("split", "incomplete") and is_done:
            status: Status = "done" if parts else "waiting"
            self.move(parent, status, VERIFIER, "parts finished", {"parts": [child.id for child in parts]})
        elif parent.status == "done" and not is_done and part.status not in FINISHED:
            self.move(parent, "split", VERIFIER, "part reopened", {})


@contextmanager
def board_of(store: Store, *, write: bool = True) -> Iterator[Board]:
    """Open a transaction, and yield the plan as it stands in it."""
    with store.transaction(write=write) as connection:
        board = Board(connection)
        yield board
        if write and any(step.status == "active" for step in board.steps.values()):
            contexts.set_following(store.path, True)


def actor_of(caller: Caller) -> str:
    """Return the caller as the log names it: its principal or "scheduled", then any conversation."""
    return " ".join(filter(None, (caller.principal or "scheduled", caller.conversation)))
