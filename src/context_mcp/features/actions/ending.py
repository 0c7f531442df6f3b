"""The one gate at the end of a turn. Whatever would hold a turn is listed in `_reasons`, and shares its bound."""

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from context_mcp.base.errors import ContextError, StoreError
from context_mcp.features.actions import turns
from context_mcp.features.actions.notes import Note
from context_mcp.features.actions.running import Run

Reason = Callable[[Run], list[Note]]


class Ending(NamedTuple):
    blocks: list[Note]
    additions: list[Note]


def end_turn(run: Run, given: Sequence[Note] = ()) -> Ending:
    """`given` are reasons that only a layer above can find."""
    if run.moment.busy:  # The turn goes on when its subagents report.
        return Ending([], [])
    if blocks := gate(run, [lambda _: list(given), *_reasons(run)]):
        return Ending(blocks, [])
    for step in (_hand_off, _begin_next):
        try:
            step(run)
        except ContextError as error:
            run.faults.append(str(error))
    return Ending([], run.additions())


def gate(run: Run, reasons: list[Reason]) -> list[Note]:
    """Why the turn may not end. Within a conversation, a block that cannot be counted is not made."""
    workspace, caller = run.workspace, run.caller
    if not caller.conversation:
        return _gathered(run, reasons)
    limit = workspace.config.lifecycle.max_blocks
    try:
        with turns.turn_of(workspace, caller, write=False) as turn:
            count = turn.get("blocks", 0)
        if count >= limit or (run.moment.continued and not count) or not (notes := _gathered(run, reasons)):
            return []
        with turns.turn_of(workspace, caller) as turn:
            turn.put("blocks", count := turn.get("blocks", 0) + 1)
    except StoreError as error:
        run.faults.append(str(error))
        return []
    return notes if count <= limit else []


def _reasons(run: Run) -> Iterator[Reason]:
    lifecycle = run.workspace.config.lifecycle
    if lifecycle.finish_work:
        from context_mcp.features.actions.unfinished import unsettled_steps

        yield unsettled_steps
    if lifecycle.finish_work and not run.moment.subagent:
        from context_mcp.features.actions.unfinished import open_tasks, unchecked_claim

        yield from (unchecked_claim, open_tasks)
    if lifecycle.index_reminder and not run.moment.subagent:
        from context_mcp.features.actions.indexes import stale_indexes

        yield stale_indexes
    yield Run.blocks


def _hand_off(run: Run) -> None:
    if run.workspace.config.lifecycle.hand_off and not run.moment.subagent:
        from context_mcp.features.actions.hand_off import keep_turn

        keep_turn(run)


def _begin_next(run: Run) -> None:
    """Not every client reports a prompt, so a turn also begins where the last one ends."""
    if run.caller.conversation:
        turns.begin(run.workspace, run.caller)


def _gathered(run: Run, reasons: list[Reason]) -> list[Note]:
    notes = []
    for reason in reasons:
        try:
            notes += reason(run)
        except ContextError as error:
            run.faults.append(str(error))
    return notes
