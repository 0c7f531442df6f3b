"""The hook handlers of plans.

`guard` denies an agent the commands that are for a person. `follow` records what the verifier needs to know of each
conversation: which steps it takes, and whether its context overflows.
"""

from __future__ import annotations

import os
import re
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from context_mcp.base.clients.events import Event
from context_mcp.base.errors import ContextError
from context_mcp.base.redaction import redact
from context_mcp.core.delivery.allowance import NOTHING, Allowance, Draft
from context_mcp.core.workspace import Workspace
from context_mcp.hooks.context import HookContext
from context_mcp.hooks.shell import our_runs
from context_mcp.store import contexts
from context_mcp.store.database import Connection

if TYPE_CHECKING:
    from context_mcp.features.actions.api import Note
    from context_mcp.features.plans.events import StepCommand

_FOR_A_PERSON = (["trust"], ["source", "add"], ["plan", "accept"], ["plan", "reopen"], ["plan", "drop"])
_BUDGET_TOKENS = 300
_WARNING_SHARE = 0.85  # Of the share that counts as an overflow.
_LONGEST_SUMMARY = 8000
_LARGEST_WINDOW = 2**31


def guard(hook: HookContext) -> None:
    """Refuse a shell command that gives trust, as `trust` and `source add` do, or that overrules the verifier."""
    for arguments in our_runs(hook.event.text):
        words = [word for word in arguments if not word.startswith("-")]
        for reserved in _FOR_A_PERSON:
            if words[: len(reserved)] == reserved:
                command = " ".join(reserved)
                _deny(hook, f"`context-mcp {command}` is a person's decision. Ask the user to run it in a terminal.")
                return


def _deny(hook: HookContext, reason: str) -> None:
    """Refuse the tool call, even if a broken configuration or store keeps the refusal from being recorded."""
    text = f"context-mcp: {reason}"
    is_said = False
    try:
        is_said = hook.refuse("plan", {}, _BUDGET_TOKENS, lambda allowance: Draft(allowance.clip(text), {}))
    except ContextError:
        pass
    finally:
        if not is_said:
            hook.response.refusals.append(text)


def follow(hook: HookContext) -> None:
    """Record the event for the verifier. Then refuse a claim of another agent's step, or warn of a full context."""
    event = hook.event
    if event.kind == "start":
        _tidy(hook)
    step_commands = _step_commands(event)
    is_wanted = step_commands or event.tool == "step" or hook.follows_steps
    if not event.session or hook.response.refusals or not is_wanted:
        return

    from context_mcp.features.plans import events as plans

    with hook.store.transaction() as connection:
        _record_context(hook, connection)
        refusal = _attribute_steps(hook, connection, step_commands)
        contexts.set_following(hook.store.path, contexts.needs_following(connection))
        held = plans.work_steps_of(connection, event.conversation)
        context = contexts.find(connection, event.conversation)

    if refusal:
        _deny(hook, refusal)
    elif event.kind == "end":
        plans.end_conversation(Workspace(hook.locations, exact_counts=False, short_lived=True), event.conversation)
    elif context and event.kind in ("after_tool", "prompt"):
        for step in held:
            limit = step.pinned["window_share"] * (context.window_tokens or step.pinned["window_tokens"])
            _warn(hook, step.id, context.transcript, limit)


def _record_context(hook: HookContext, connection: Connection) -> None:
    """Record that the conversation is active, and any compaction of its context."""
    event = hook.event
    now = time.time()
    window_tokens = event.window_tokens if 0 < event.window_tokens < _LARGEST_WINDOW else 0
    contexts.see(connection, contexts.Context(event.conversation, hook.root, _transcript(event), window_tokens, now))
    if _is_compaction(hook):
        overflow = contexts.Overflow(now, event.conversation, hook.root, "compaction", _summary(hook))
        contexts.add_overflow(connection, overflow)


def _attribute_steps(hook: HookContext, connection: Connection, step_commands: list[StepCommand]) -> str:
    """Bind the conversation to the steps that it takes. Return why its command may not run, or an empty string."""
    event = hook.event
    from context_mcp.features.plans import events as plans

    if event.kind == "before_tool":
        return plans.announce(connection, event.conversation, step_commands)
    if event.kind in ("after_tool", "prompt", "turn_end", "end"):
        plans.confirm(connection, event.conversation, hook.root, step_commands, event.printed)
    elif event.kind == "start" and not event.subagent:
        plans.adopt(connection, event.conversation, hook.locations.environ.get("CONTEXT_MCP_STEP", ""))
    return ""


def _tidy(hook: HookContext) -> None:
    """Clear up after the plan, even if nobody runs one of its commands again."""
    from context_mcp.features.plans import events as plans

    if plans.may_need_tidying(hook.locations.state_dir):
        with suppress(ContextError):  # The bundle reports trouble with the store or the configuration.
            plans.tidy(hook.workspace)


def _step_commands(event: Event) -> list[StepCommand]:
    """Return the commands in a shell event that would start or claim a step."""
    if event.action != "shell" or not event.may_concern_plan:
        return []
    from context_mcp.features.plans import events as plans

    commands = []
    for arguments in our_runs(event.text):
        words = (word for word in arguments if not word.startswith("-"))
        group, verb, name = next(words, ""), next(words, ""), next(words, "")
        takes_step = verb in ("start", "claim") or (verb == "next" and "--start" in arguments)
        if group == "plan" and takes_step:
            step_id = int(name.lstrip("#")) if re.fullmatch(r"#?[0-9]{1,9}", name) else 0
            commands.append(plans.StepCommand(verb, step_id))
    return commands


def _transcript(event: Event) -> str:
    """Return the path of the conversation's own transcript. A subagent's events give its parent's."""
    if not event.transcript or "\0" in event.transcript:
        return ""
    path = os.path.join(event.cwd, os.path.expanduser(event.transcript))
    own = f"agent-{event.subagent}.jsonl"
    if event.subagent and os.path.basename(path) != own:
        return os.path.join(path.removesuffix(".jsonl"), "subagents", own)
    return path


def _is_compaction(hook: HookContext) -> bool:
    """Return whether the event shows that the context was compacted.

    A compaction that is only announced may yet be blocked, so that counts only for a client that reports nothing
    later.
    """
    event = hook.event
    if event.kind == "before_compaction":
        return not hook.client.reports_compaction
    return event.kind == "after_compaction" or (event.kind, event.cause) == ("start", "compact")


def _summary(hook: HookContext) -> str:
    """Return the client's summary of what it compacted, redacted, if the configuration lets text be recorded."""
    try:
        text = hook.event.text if hook.config.record_text else ""
    except ContextError:
        return ""
    text = text.partition("<summary>")[2].partition("</summary>")[0] or text  # Its reasoning comes first.
    return redact(text[: 2 * _LONGEST_SUMMARY]).replace("\0", "").strip()[:_LONGEST_SUMMARY]


def _warn(hook: HookContext, step: int, transcript: str, limit: float) -> None:
    """Warn the agent, once in a window, when its context nears the `limit` of tokens at which the step overflows."""
    from context_mcp.features.plans import events as plans

    tokens = plans.current_tokens(transcript)
    if tokens < _WARNING_SHARE * limit:
        return
    key = f"window-warning:{step}"
    text = (
        f"context-mcp (plan): This context holds {tokens:,} tokens. From {limit:,.0f}, step {step} counts as "
        f"overflowed and cannot be done. Unless it is ready to claim, split it now, with the step tool or "
        f"`context-mcp plan split {step} TITLE TITLE…`.\n"
    )

    def compose(allowance: Allowance) -> Draft:
        return NOTHING if allowance.was_sent(key) else Draft(allowance.clip(text), {}, [key])

    hook.push("plan", {"step": step}, _BUDGET_TOKENS, compose, binding=True)


def taken_back(hook: HookContext) -> list[Note]:
    """At the end of a turn, return a note for each step that the agent was told is done, but that overflowed."""
    from context_mcp.features.actions.api import Note
    from context_mcp.features.plans import events as plans

    messages = plans.end_turn(hook.workspace, hook.event.conversation)
    return [Note("plan", message, "run `context-mcp plan show`") for message in messages]
