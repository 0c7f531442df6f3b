"""Which handlers an event goes to. Only their modules are imported, and one's fault does not stop the next."""

from importlib import import_module

from context_mcp.base.errors import ConfigError
from context_mcp.hooks.context import HookContext
from context_mcp.hooks.error_log import log_fault

# Each row: a function of the occasion, and the events it wants, as `kind` or `kind:action`. Order is priority.
# `kind:plan` is a tool that may concern the plan, and `step` any event but `before_tool` while a step is under way.
_HANDLERS = (
    ("plans.guard", "before_tool:plan"),
    ("plans.follow", "start step before_tool:plan after_tool:plan"),
    ("actions.act", "before_tool before_compaction"),
    ("tag_calls.stamp", "before_tool:ours"),
    ("compaction.start_window", "start before_compaction after_compaction"),
    ("boot.send_bundle", "start"),
    ("boot.send_bundle_late", "prompt after_tool"),
    ("actions.act", "start"),
    ("actions.say_waiting", "start prompt after_tool"),
    ("actions.begin_turn", "start prompt"),
    ("actions.note_work", "after_tool:write after_tool:shell"),
    ("actions.keep_summary", "after_compaction"),
    ("actions.end_turn", "turn_end"),
    ("briefs.hold_to_snippets", "before_tool:dispatch"),
    ("reads.record_reads", "after_tool:read after_tool:shell"),
    ("rules.guard_write", "before_tool:write"),
    ("rules.send_rules", "after_tool:read after_tool:shell after_tool:write"),
    ("compaction.note_edits", "after_tool:write"),
    ("pointers.point", "prompt"),
    ("nudges.remind", "after_tool"),
)
# What a server runs for a remote caller. None of them runs a command, or opens a path that the event names.
_FOR_REMOTE = (
    "compaction.start_window",
    "boot.send_bundle",
    "boot.send_bundle_late",
    "compaction.note_edits",
    "pointers.point",
)


def answer(hook: HookContext) -> None:
    event = hook.event
    names = {event.kind, f"{event.kind}:{event.action}"}
    if event.may_concern_plan:
        names.add(f"{event.kind}:plan")
    if event.kind != "before_tool" and hook.follows_steps:
        names.add("step")
    for handler, wanted in _HANDLERS:
        if names.isdisjoint(wanted.split()) or (hook.caller.remote and handler not in _FOR_REMOTE):
            continue
        module, _, function = handler.rpartition(".")
        try:
            getattr(import_module(f"context_mcp.hooks.handlers.{module}"), function)(hook)
        except ConfigError as error:
            log_fault(error, hook.locations)
            return
        except BaseException as error:  # A library's panic is no Exception.
            log_fault(error, hook.locations)
