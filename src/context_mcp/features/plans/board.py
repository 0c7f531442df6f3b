"""The plan within one transaction: its order, what is ready, and the one way that a status is written."""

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
    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self.steps = {step.id: step for step in steps.all_steps(connection)}

    def find(self, name: int | str) -> Step:
        text = str(name).strip().removeprefix("#")
        step = self.steps.get(int(text)) if text.isdecimal() and len(text) < 12 else None
        if step is None:
            raise NotFoundError(f"There is no step {text[:40]!r}. `context-mcp plan show` lists the steps.")
        return step

    def in_order(self) -> list[Step]:
        """Each step, then its parts."""
        return sorted(self.steps.values(), key=lambda step: [one.position for one in self.lineage(step)[::-1]])

    def lineage(self, step: Step) -> list[Step]:
        """The step, then each that it is a part of."""
        return [step, *self.lineage(self.steps[step.parent])] if step.parent else [step]

    def parts(self, step: Step) -> list[Step]:
        return sorted((one for one in self.steps.values() if one.parent == step.id), key=lambda one: one.position)

    def blocker(self, step: Step) -> Step | None:
        """The step that has to be finished before this one may start."""
        earlier = (self.steps[one.after] for one in self.lineage(step) if one.after)
        return next((one for one in earlier if one.status not in FINISHED), None)

    def ready(self) -> list[Step]:
        return [step for step in self.in_order() if step.status == "open" and self.blocker(step) is None]

    def insert(self, actor: str, step: Step) -> Step:
        """Give a new step its id, and make room at its position."""
        later = [one for one in self.steps.values() if one.parent == step.parent and one.position >= step.position]
        for sibling in later:
            self.save(sibling._replace(position=sibling.position + 1))
        step = self.save(step._replace(id=max(self.steps, default=0) + 1))
        steps.log(self.connection, Transition(step.id, time.time(), actor, "added", "", step.status, {}))
        return step

    def save(self, step: Step) -> Step:
        steps.save(self.connection, step)
        self.steps[step.id] = step
        return step

    def move(self, step: Step, status: Status, actor: str, event: str, evidence: dict[str, Any]) -> Step:
        """Change a status, log why, and let the step that this one is a part of follow."""
        before = self.steps[step.id].status
        step = self.save(step._replace(status=status, position=self.steps[step.id].position))
        steps.log(self.connection, Transition(step.id, time.time(), actor, event, before, status, evidence))
        if step.parent:
            self._follow(self.steps[step.parent], step)
        return step

    def _follow(self, whole: Step, part: Step) -> None:
        parts = [one for one in self.parts(whole) if not one.sizes and one.status != "dropped"]
        is_done = all(one.status == "done" for one in parts)
        if whole.status in ("split", "incomplete") and is_done:
            status: Status = "done" if parts else "waiting"
            self.move(whole, status, VERIFIER, "parts finished", {"parts": [one.id for one in parts]})
        elif whole.status == "done" and not is_done and part.status not in FINISHED:
            self.move(whole, "split", VERIFIER, "part reopened", {})


@contextmanager
def board_of(store: Store, *, write: bool = True) -> Iterator[Board]:
    with store.transaction(write=write) as connection:
        yield (board := Board(connection))
        if write and any(step.status == "active" for step in board.steps.values()):
            contexts.set_following(store.path, True)


def actor_of(caller: Caller) -> str:
    return " ".join(filter(None, (caller.principal or "scheduled", caller.conversation)))
