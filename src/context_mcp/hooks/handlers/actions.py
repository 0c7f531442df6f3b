"""Lifecycle actions. Each handler first asks the configuration alone whether it has anything to do."""

import os
from typing import TYPE_CHECKING

from context_mcp.hooks.context import Occasion

if TYPE_CHECKING:
    from context_mcp.features.actions.matching import Moment
    from context_mcp.features.actions.notes import Note
    from context_mcp.features.actions.running import Run


def act(occasion: Occasion) -> None:
    """At a start, before a tool, or before a compaction."""
    config, event = occasion.config, occasion.event
    is_guarded = config.lifecycle.confine_edits and event.action == "write"
    if not is_guarded and all(action.on != event.kind for action in config.actions):
        return
    from context_mcp.features.actions.matching import due, trespasses

    moment = _moment(occasion)
    faults: list[str] = []
    if not (due(config, moment, faults) or trespasses(config, moment, occasion.places.root)):
        _log(occasion, faults)
        return
    from context_mcp.features.actions.running import Run

    run = Run(occasion.workspace, occasion.caller, moment)
    blocks = run.blocks()
    _answer(occasion, run, blocks, [] if blocks else run.additions())


def end_turn(occasion: Occasion) -> None:
    if not occasion.event.session:
        return
    taken_back = []
    if occasion.follows_steps and not _moment(occasion).busy:
        from context_mcp.hooks.handlers import plans

        taken_back = plans.taken_back(occasion)
    if taken_back or _follows_turns(occasion):
        from context_mcp.features.actions import ending
        from context_mcp.features.actions.running import Run

        run = Run(occasion.workspace, occasion.caller, _moment(occasion))
        _answer(occasion, run, *ending.end_turn(run, taken_back))


def begin_turn(occasion: Occasion) -> None:
    event = occasion.event
    goes_on = event.cause == "compact" or event.text.lstrip().startswith("<task-notification>")
    if event.session and not event.subagent and not goes_on and (occasion.follows_steps or _follows_turns(occasion)):
        from context_mcp.features.actions.turns import begin

        begin(occasion.workspace, occasion.caller)


def note_work(occasion: Occasion) -> None:
    """A subagent's edits and checks are part of its parent's turn."""
    config, event = occasion.config, occasion.event
    if not (event.session and (config.lifecycle.finish_work or config.lifecycle.hand_off)):
        return
    from context_mcp.features.actions import turns

    caller = occasion.caller._replace(conversation=event.session)
    if event.action == "write" and (paths := _moment(occasion).paths):
        turns.note_edits(occasion.workspace, caller, paths)
    elif event.action == "shell" and turns.runs_check(config.checks, event.text):
        turns.note_check(occasion.workspace, caller)


def keep_summary(occasion: Occasion) -> None:
    if occasion.config.lifecycle.hand_off and not occasion.event.subagent:
        from context_mcp.features.actions import hand_off

        hand_off.keep_summary(occasion.workspace, occasion.caller, occasion.event.text)


def say_waiting(occasion: Occasion) -> None:
    event = occasion.event
    if event.kind == "after_tool" and "before_tool" in occasion.client.context_events:  # Nothing waits for it.
        return
    may_wait = (not one.block and one.on not in occasion.client.context_events for one in occasion.config.actions)
    if event.session and occasion.carries_context and any(may_wait):
        from context_mcp.features.actions.turns import take_waiting

        _add(occasion, take_waiting(occasion.workspace, occasion.caller))


def _follows_turns(occasion: Occasion) -> bool:
    lifecycle = occasion.config.lifecycle
    is_built_in = lifecycle.finish_work or lifecycle.hand_off or lifecycle.index_reminder
    return is_built_in or any(action.on == "turn_end" for action in occasion.config.actions)


def _moment(occasion: Occasion) -> "Moment":
    from context_mcp.features.actions.matching import Moment

    event, is_subagent = occasion.event, bool(occasion.event.subagent)
    files = [os.path.join(event.cwd or occasion.root, os.path.expanduser(file)) for file in event.files]
    busy = event.busy and not is_subagent  # What runs in the background is the parent's, and may be this subagent.
    facts = event.tool, event.action, files, event.text, is_subagent, event.continued, busy
    return Moment(event.kind, occasion.root, *facts)


def _answer(occasion: Occasion, run: "Run", blocks: "list[Note]", additions: "list[Note]") -> None:
    from context_mcp.features.actions.notes import saying

    _log(occasion, run.faults)
    if blocks:
        occasion.refuse("actions", {"event": occasion.event.kind}, occasion.config.lifecycle.budget, saying(blocks))
    _add(occasion, additions)


def _add(occasion: Occasion, notes: "list[Note]") -> None:
    if not notes:
        return
    from context_mcp.features.actions.notes import saying

    arguments, budget = {"event": occasion.event.kind}, occasion.config.lifecycle.budget
    if occasion.carries_context:
        occasion.push("actions", arguments, budget, saying(notes))
    elif occasion.event.kind == "before_compaction" and occasion.client.name == "claude":
        # By now the window's allowance may be spent, and this text is not for the window.
        occasion.outcome.for_summariser += occasion.deliver("actions", arguments, budget, saying(notes), binding=True)
    elif occasion.event.session:
        from context_mcp.features.actions.turns import put_off

        put_off(occasion.workspace, occasion.caller, notes)


def _log(occasion: Occasion, faults: list[str]) -> None:
    from context_mcp.base.errors import ContextError
    from context_mcp.hooks.error_log import log_fault

    for fault in dict.fromkeys(faults):
        log_fault(ContextError(fault), occasion.places)
