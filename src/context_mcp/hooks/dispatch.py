"""Run the handlers that want an event, in a fixed order."""

from collections.abc import Callable
from typing import NamedTuple

from context_mcp.base.errors import ConfigError
from context_mcp.hooks.context import HookContext
from context_mcp.hooks.error_log import log_fault
from context_mcp.hooks.handlers import (
    actions,
    boot,
    briefs,
    compaction,
    file_pointers,
    nudges,
    plans,
    pointers,
    reads,
    rules,
    subagents,
    tag_calls,
    transcript,
)


class _Handler(NamedTuple):
    """A function, and when to run it."""

    run: Callable[[HookContext], None]
    topics: set[str]  # It runs if the event has any of these. See `_topics_of`.
    # Whether a server runs it for a remote caller. If so, it must run no command and open no path of the event's.
    remote: bool = False


_FILE_EVENTS = {f"{kind}_tool:{action}" for kind in ("before", "after") for action in ("read", "write", "shell")}
# Order is priority: earlier handlers have the first use of the text that the client takes from one event.
_HANDLERS = (
    _Handler(subagents.attribute, {"start", "prompt", "before_tool", "after_tool", "before_compaction", "turn_end"}),
    _Handler(transcript.notice_losses, {"start", "prompt", "before_tool", "after_tool", "turn_end"}),
    _Handler(plans.guard, {"before_tool:plan"}),
    _Handler(plans.follow, {"start", "step", "before_tool:plan", "after_tool:plan"}),
    _Handler(actions.act, {"before_tool", "before_compaction"}),
    _Handler(tag_calls.tag_call, {"before_tool:ours"}),
    _Handler(compaction.start_window, {"start", "before_compaction", "after_compaction"}, remote=True),
    _Handler(briefs.send_to_subagent, {"start"}),
    _Handler(boot.send_bundle, {"start"}, remote=True),
    _Handler(boot.send_bundle_late, {"prompt", "after_tool"}, remote=True),
    _Handler(actions.act, {"start"}),
    _Handler(actions.say_waiting, {"start", "prompt", "after_tool"}),
    _Handler(actions.begin_turn, {"start", "prompt"}),
    _Handler(actions.note_work, {"after_tool:write", "after_tool:shell"}),
    _Handler(actions.keep_summary, {"after_compaction"}),
    _Handler(actions.end_turn, {"turn_end"}),
    _Handler(briefs.hold_to_snippets, {"before_tool:dispatch"}),
    _Handler(subagents.settle, {"before_tool:dispatch", "turn_end"}),
    _Handler(subagents.forget_shared, _FILE_EVENTS),
    _Handler(reads.record_reads, {"after_tool:read", "after_tool:shell"}),
    _Handler(rules.guard_write, {"before_tool:write"}),
    _Handler(rules.send_rules_early, {"before_tool:read", "before_tool:shell"}),
    _Handler(rules.send_rules, {"after_tool:read", "after_tool:shell", "after_tool:write"}),
    _Handler(compaction.note_edits, {"after_tool:write"}, remote=True),
    _Handler(pointers.point, {"prompt"}, remote=True),
    _Handler(file_pointers.note_start, {"start"}),
    _Handler(file_pointers.note_shell, {"after_tool:shell"}),
    _Handler(file_pointers.point_after_tool, {"after_tool:read", "after_tool:shell", "after_tool:write"}),
    _Handler(file_pointers.point_at_prompt, {"prompt"}),
    _Handler(nudges.remind, {"after_tool"}),
)


def answer(hook: HookContext) -> None:
    """Run the event's handlers, which fill in `hook.response`.

    A handler's fault is logged, and the next one still runs. An invalid configuration stops them all.
    """
    topics = _topics_of(hook)
    for handler in _HANDLERS:
        if topics.isdisjoint(handler.topics) or (hook.caller.remote and not handler.remote):
            continue
        try:
            handler.run(hook)
        except ConfigError as error:
            log_fault(error, hook.locations)
            return
        except BaseException as error:  # A panic in a Rust library is not an Exception.
            log_fault(error, hook.locations)


def _topics_of(hook: HookContext) -> set[str]:
    """Return the names by which a handler can ask for this event.

    They are its `kind`, its `kind:action`, `kind:plan` for a tool call that may concern the plan, and `step` for any
    event but `before_tool` while a step is under way.
    """
    event = hook.event
    topics = {event.kind, f"{event.kind}:{event.action}"}
    if event.may_concern_plan:
        topics.add(f"{event.kind}:plan")
    if event.kind != "before_tool" and hook.follows_steps:
        topics.add("step")
    return topics
