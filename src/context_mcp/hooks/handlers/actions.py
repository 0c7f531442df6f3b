"""Connect hook events to lifecycle actions. Each handler first asks the configuration whether it has work to do."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING

from context_mcp.base.errors import ContextError
from context_mcp.hooks.context import HookContext
from context_mcp.hooks.error_log import log_fault

if TYPE_CHECKING:
    from context_mcp.features.actions.events import ActionEvent, ActionRun, Note


def act(hook: HookContext) -> None:
    """Carry out the actions for a start, a tool call or a compaction."""
    config = hook.config
    is_guarded = config.lifecycle.confine_edits and hook.event.action == "write"
    if not is_guarded and all(action.on != hook.event.kind for action in config.actions):
        return
    from context_mcp.features.actions import events as actions

    event = _action_event(hook)
    faults: list[str] = []
    is_due = actions.due_actions(config, event, faults) or actions.edits_outside_root(
        config, event, hook.locations.root
    )
    if not is_due:
        _log(hook, faults)
        return
    run = actions.ActionRun(hook.workspace, hook.caller, event)
    blocks = run.blocks()
    _answer(hook, run, blocks, [] if blocks else run.additions())


def end_turn(hook: HookContext) -> None:
    """Keep the turn from ending if an action or the plan gives a reason, and otherwise add what the actions say."""
    if not hook.event.session:
        return
    taken_back = []
    if hook.follows_steps and not _action_event(hook).busy:
        from context_mcp.hooks.handlers import plans

        taken_back = plans.taken_back(hook)
    if taken_back or _follows_turns(hook):
        from context_mcp.features.actions import api  # Late, since tool events need none of it.
        from context_mcp.features.actions import events as actions

        run = actions.ActionRun(hook.workspace, hook.caller, _action_event(hook))
        _answer(hook, run, *api.end_turn(run, taken_back))


def begin_turn(hook: HookContext) -> None:
    """Start a new turn's record at a start or a prompt, unless that only continues the current turn."""
    event = hook.event
    goes_on = event.cause == "compact" or event.continues_turn
    if event.session and not event.subagent and not goes_on and (hook.follows_steps or _follows_turns(hook)):
        from context_mcp.features.actions import events as actions

        actions.begin_turn(hook.workspace, hook.caller)


def note_work(hook: HookContext) -> None:
    """Record an edit, or the run of a check. A subagent's count as part of its parent's turn."""
    config, event = hook.config, hook.event
    if not (event.session and (config.lifecycle.finish_work or config.lifecycle.hand_off)):
        return

    from context_mcp.features.actions import events as actions

    caller = hook.caller._replace(conversation=event.session)
    if event.action == "write":
        if paths := _action_event(hook).paths:
            actions.note_edits(hook.workspace, caller, paths)
    elif event.action == "shell" and actions.runs_check(config.checks, event.text):
        actions.note_check(hook.workspace, caller)


def keep_summary(hook: HookContext) -> None:
    """After a compaction, save the client's summary as a memory, if `hand_off` is on."""
    if hook.config.lifecycle.hand_off and not hook.event.subagent:
        from context_mcp.features.actions import api  # Late, since tool events need none of it.

        api.keep_summary(hook.workspace, hook.caller, hook.event.text)


def say_waiting(hook: HookContext) -> None:
    """Push the notes that were postponed because their own event could not carry text to the model."""
    event = hook.event
    if event.kind == "after_tool" and "before_tool" in hook.client.context_events:  # Nothing waits for it.
        return
    may_wait = (not action.block and action.on not in hook.client.context_events for action in hook.config.actions)
    if event.session and hook.carries_context and any(may_wait):
        from context_mcp.features.actions import events as actions

        _add(hook, actions.take_waiting(hook.workspace, hook.caller))


def _follows_turns(hook: HookContext) -> bool:
    lifecycle = hook.config.lifecycle
    is_built_in = lifecycle.finish_work or lifecycle.hand_off or lifecycle.index_reminder or lifecycle.impact
    return is_built_in or any(action.on == "turn_end" for action in hook.config.actions)


def _action_event(hook: HookContext) -> ActionEvent:
    event = hook.event
    from context_mcp.features.actions import events as actions

    return actions.ActionEvent(
        on=event.kind,
        root=hook.root,
        tool=event.tool,
        kind=event.action,
        files=[os.path.join(event.cwd or hook.root, os.path.expanduser(file)) for file in event.files],
        text=event.text,
        subagent=bool(event.subagent),
        continued=event.continued,
        busy=event.busy and not event.subagent,  # Background work is the parent's, and may be this very subagent.
    )


def _answer(hook: HookContext, run: ActionRun, blocks: list[Note], additions: list[Note]) -> None:
    """Log the run's faults, refuse the event if anything blocks it, and pass the additions on."""
    from context_mcp.features.actions import events as actions

    _log(hook, run.faults)
    if blocks:
        hook.refuse("actions", {"event": hook.event.kind}, hook.config.lifecycle.budget, actions.compose_notes(blocks))
    _add(hook, additions)


def _add(hook: HookContext, notes: list[Note]) -> None:
    """Send notes by the first way that this event has: to the model, to the summariser, or at a later event."""
    if not notes:
        return

    from context_mcp.features.actions import events as actions

    arguments = {"event": hook.event.kind}
    budget = hook.config.lifecycle.budget
    if hook.carries_context:
        hook.push("actions", arguments, budget, actions.compose_notes(notes))
    elif hook.event.kind == "before_compaction" and hook.client.instructs_summariser:
        # By now the window's allowance may be spent, and this text is not for the window.
        hook.response.for_summariser += hook.deliver(
            "actions", arguments, budget, actions.compose_notes(notes), binding=True
        )
    elif hook.event.session:
        actions.postpone(hook.workspace, hook.caller, notes)


def _log(hook: HookContext, faults: list[str]) -> None:

    for fault in dict.fromkeys(faults):
        log_fault(ContextError(fault), hook.locations)
