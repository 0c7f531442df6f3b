"""Learn from a client's transcript that the model has lost text, where no event says so.

Each event reads only the lines that were added since the last. `Client.read_loss` says what a line means.
"""

import os
import time

from context_mcp.base.clients.record import Loss
from context_mcp.core.delivery.allowance import is_sent_key
from context_mcp.hooks.context import HookContext
from context_mcp.hooks.handlers.compaction import EDITED, checkpoint_of
from context_mcp.store import contexts
from context_mcp.store.windows import Window

# The values in the main agent's turn:
_POSITION = "transcript"  # Its path, and how many of its bytes have been read.
_FRAGILE = "lost_on_resume"  # Whether it has a pushed text that the client will drop when it resumes.


def notice_losses(hook: HookContext) -> None:
    """Make the window forget whatever the model has lost, so that it is sent again."""
    losses = new_losses(hook)
    if not losses:
        return
    with hook.window() as window:
        if hook.event.subagent:  # The main agent may be the one at work, if a subagent was cancelled unseen.
            window.restart({})
            window = Window(window.connection, hook.caller.principal or "", hook.event.session)
        if not window.used:  # An event has announced this already.
            return
        if "compaction" in losses:
            window.restart(checkpoint_of(window))
            if hook.follows_steps:
                overflow = contexts.Overflow(time.time(), hook.event.session, hook.root, "compaction")
                contexts.add_overflow(window.connection, overflow)
        elif "messages" in losses:
            window.forget(lambda key: not key.startswith(EDITED))
            window.take_back(0, [], pushed=window.pushed)  # Or the limit on pushes could keep the bundle out.
        else:
            window.forget(is_sent_key)


def new_losses(hook: HookContext) -> set[Loss]:
    """Return what the main agent has lost since the last event: any of `compaction`, `messages` and `results`."""
    event = hook.event
    if not (hook.client.read_loss and event.session):
        return set()
    if event.kind == "start" and event.cause != "resume":
        return set()
    with hook.turn(write=False) as turn:
        known_path, start = turn.get(_POSITION, ["", 0])
        was_fragile = turn.get(_FRAGILE, False)
    # At a resume, the event names a new file that the client then abandons.
    path = known_path if event.kind == "start" else event.transcript or known_path
    if path == known_path:
        losses, end = _read(hook, path, start)
    else:  # What a transcript holds when it is first seen happened before anything was sent.
        losses = {"messages"} if known_path else set()
        end = os.path.getsize(path) if os.path.isfile(path) else 0
    is_fragile = was_fragile or "on_resume" in losses
    if event.kind == "start":
        if is_fragile or not os.path.isfile(path):
            losses.add("messages")
        is_fragile = False
    if (path, end, is_fragile) != (known_path, start, was_fragile):
        with hook.turn() as turn:
            turn.put(_POSITION, [path, end])
            turn.put(_FRAGILE, is_fragile)
    return losses - {"on_resume"}


def _read(hook: HookContext, path: str, start: int) -> tuple[set[Loss], int]:
    """Return the losses in the whole lines of the transcript from byte `start`, and the byte at which those end."""
    losses: set[Loss] = set()
    if not (hook.client.read_loss and os.path.isfile(path)):
        return losses, start
    if (size := os.path.getsize(path)) < start:  # It has been rewritten.
        return {"messages"}, size
    with open(path, "rb") as file:
        file.seek(start)
        for line in file:
            if not line.endswith(b"\n"):
                break
            start += len(line)
            if loss := hook.client.read_loss(line):
                losses.add(loss)
    return losses, start
