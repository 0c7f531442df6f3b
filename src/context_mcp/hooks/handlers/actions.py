"""Lifecycle actions. Each handler first asks the configuration alone whether it has anything to do."""

import os
from typing import TYPE_CHECKING

from context_mcp.hooks.context import HookContext

if TYPE_CHECKING:
    from context_mcp.features.actions.running import ActionEvent
    from context_mcp.features.actions.notes import Note
    from context_mcp.features.actions.running import Run


def act(hook: HookContext) -> None:
    """At a start, before a tool, or before a compaction."""
    config, event = hook.config, hook.event
    is_guarded = config.lifecycle.confine_edits and event.action == "write"
    if not is_guarded and all(action.on != event.kind for action in config.actions):
        return
    from context_mcp.features.actions.running import due, edits_outside_root

    moment = _moment(hook)
    faults: list[str] = []
    if not (due(config, moment, faults) or edits_outside_root(config, moment, hook.locations.root)):
        _log(hook, faults)
        return
    from context_mcp.features.actions.running import Run

    run = Run(hook.workspace, hook.caller, moment)
    blocks = run.blocks()
    _answer(hook, run, blocks, [] if blocks else run.additions())


def end_turn(hook: HookContext) -> None:
    if not hook.event.session:
        return
    taken_back = []
    if hook.follows_steps and not _moment(hook).busy:
        from context_mcp.hooks.handlers import plans

        taken_back = plans.taken_back(hook)
    if taken_back or _follows_turns(hook):
        from context_mcp.features.actions import ending
        from context_mcp.features.actions.running import Run

        run = Run(hook.workspace, hook.caller, _moment(hook))
        _answer(hook, run, *ending.end_turn(run, taken_back))


def begin_turn(hook: HookContext) -> None:
    event = hook.event
    goes_on = event.cause == "compact" or event.text.lstrip().startswith("<task-notification>")
    if event.session and not event.subagent and not goes_on and (hook.follows_steps or _follows_turns(hook)):
        from context_mcp.features.actions.turns import begin

        begin(hook.workspace, hook.caller)


def note_work(hook: HookContext) -> None:
    """A subagent's edits and checks are part of its parent's turn."""
    config, event = hook.config, hook.event
    if not (event.session and (config.lifecycle.finish_work or config.lifecycle.hand_off)):
        return
    from context_mcp.features.actions import turns

    caller = hook.caller._replace(conversation=event.session)
    if event.action == "write" and (paths := _moment(hook).paths):
        turns.note_edits(hook.workspace, caller, paths)
    elif event.action == "shell" and turns.runs_check(config.checks, event.text):
        turns.note_check(hook.workspace, caller)


def keep_summary(hook: HookContext) -> None:
    if hook.config.lifecycle.hand_off and not hook.event.subagent:
        from context_mcp.features.actions import ending

        ending.keep_summary(hook.workspace, hook.caller, hook.event.text)


def say_waiting(hook: HookContext) -> None:
    event = hook.event
    if event.kind == "after_tool" and "before_tool" in hook.client.context_events:  # Nothing waits for it.
        return
    may_wait = (not one.block and one.on not in hook.client.context_events for one in hook.config.actions)
    if event.session and hook.carries_context and any(may_wait):
        from context_mcp.features.actions.turns import take_waiting

        _add(hook, take_waiting(hook.workspace, hook.caller))


def _follows_turns(hook: HookContext) -> bool:
    lifecycle = hook.config.lifecycle
    is_built_in = lifecycle.finish_work or lifecycle.hand_off or lifecycle.index_reminder
    return is_built_in or any(action.on == "turn_end" for action in hook.config.actions)


def _moment(hook: HookContext) -> "ActionEvent":
    from context_mcp.features.actions.running import ActionEvent

    event, is_subagent = hook.event, bool(hook.event.subagent)
    files = [os.path.join(event.cwd or hook.root, os.path.expanduser(file)) for file in event.files]
    busy = event.busy and not is_subagent  # What runs in the background is the parent's, and may be this subagent.
    facts = event.tool, event.action, files, event.text, is_subagent, event.continued, busy
    return ActionEvent(event.kind, hook.root, *facts)


def _answer(hook: HookContext, run: "Run", blocks: "list[Note]", additions: "list[Note]") -> None:
    from context_mcp.features.actions.notes import saying

    _log(hook, run.faults)
    if blocks:
        hook.refuse("actions", {"event": hook.event.kind}, hook.config.lifecycle.budget, saying(blocks))
    _add(hook, additions)


def _add(hook: HookContext, notes: "list[Note]") -> None:
    if not notes:
        return
    from context_mcp.features.actions.notes import saying

    arguments, budget = {"event": hook.event.kind}, hook.config.lifecycle.budget
    if hook.carries_context:
        hook.push("actions", arguments, budget, saying(notes))
    elif hook.event.kind == "before_compaction" and hook.client.name == "claude":
        # By now the window's allowance may be spent, and this text is not for the window.
        hook.outcome.for_summariser += hook.deliver("actions", arguments, budget, saying(notes), binding=True)
    elif hook.event.session:
        from context_mcp.features.actions.turns import put_off

        put_off(hook.workspace, hook.caller, notes)


def _log(hook: HookContext, faults: list[str]) -> None:
    from context_mcp.base.errors import ContextError
    from context_mcp.hooks.error_log import log_fault

    for fault in dict.fromkeys(faults):
        log_fault(ContextError(fault), hook.locations)
