"""Plans: keep a person's commands from the agent, and tell the verifier what each conversation's context does."""

import os
import re
import time
from contextlib import suppress
from typing import TYPE_CHECKING

from context_mcp.base.errors import ContextError
from context_mcp.hooks.context import HookContext
from context_mcp.hooks.event import Event
from context_mcp.hooks.shell import our_runs
from context_mcp.store import contexts

if TYPE_CHECKING:
    from context_mcp.features.actions.api import Note

_FOR_A_PERSON = (["trust"], ["plan", "accept"], ["plan", "reopen"], ["plan", "drop"])
_BUDGET_TOKENS = 300
_WARNING_SHARE = 0.85  # Of the share that counts as an overflow.
_LONGEST_SUMMARY = 8000
_LARGEST_WINDOW = 2**31


def guard(hook: HookContext) -> None:
    for arguments in our_runs(hook.event.text):
        words = [word for word in arguments if not word.startswith("-")]
        if command := next((" ".join(one) for one in _FOR_A_PERSON if words[: len(one)] == one), ""):
            _deny(hook, f"`context-mcp {command}` is a person's decision. Ask the user to run it in a terminal.")
            return


def _deny(hook: HookContext, reason: str) -> None:
    """Whatever state the configuration and the store are in."""
    from context_mcp.core.delivery.allowance import Draft

    text, is_said = f"context-mcp: {reason}", False
    try:
        is_said = hook.refuse("plan", {}, _BUDGET_TOKENS, lambda allowance: Draft(allowance.clip(text), {}))
    except ContextError:
        pass
    finally:
        hook.outcome.refusals += [] if is_said else [text]


def follow(hook: HookContext) -> None:
    event = hook.event
    if event.kind == "start":
        _tidy(hook)
    wishes = _wishes(event)
    is_wanted = wishes or event.tool == "step" or hook.follows_steps
    if not event.session or hook.outcome.refusals or not is_wanted:
        return
    from context_mcp.features.plans import attribution

    store, now, conversation = hook.store, time.time(), event.conversation
    window_tokens = event.window_tokens if 0 < event.window_tokens < _LARGEST_WINDOW else 0
    with store.transaction() as connection:
        contexts.see(connection, contexts.Context(conversation, hook.root, _transcript(event), window_tokens, now))
        if _is_compaction(hook):
            overflow = contexts.Overflow(now, conversation, hook.root, "compaction", _summary(hook))
            contexts.add_overflow(connection, overflow)
        refusal = ""
        if event.kind == "before_tool":
            refusal = attribution.announce(connection, conversation, wishes)
        elif event.kind in ("after_tool", "prompt", "turn_end", "end"):
            attribution.confirm(connection, conversation, hook.root, wishes, event.printed)
        elif event.kind == "start" and not event.subagent:
            attribution.adopt(connection, conversation, hook.locations.environ.get("CONTEXT_MCP_STEP", ""))
        contexts.set_following(store.path, contexts.needs_following(connection))
        held, context = attribution.held_by(connection, conversation), contexts.find(connection, conversation)
    if refusal:
        _deny(hook, refusal)
    elif event.kind == "end":
        from context_mcp.core.workspace import Workspace
        from context_mcp.features.plans.verifier import end_conversation

        end_conversation(Workspace(hook.locations, exact_counts=False, short_lived=True), conversation)
    elif context and event.kind in ("after_tool", "prompt"):
        for step in held:
            limit = step.terms["window_share"] * (context.window_tokens or step.terms["window_tokens"])
            _warn(hook, step.id, context.transcript, limit)


def _tidy(hook: HookContext) -> None:
    """Clear up after the plan, even if nobody runs one of its commands again."""
    folders = (os.path.join(hook.locations.state_dir, name) for name in ("snapshots", "objects", "claims"))
    if any(os.path.isdir(folder) and os.listdir(folder) for folder in folders):
        from context_mcp.features.plans.leases import tidy

        with suppress(ContextError):  # The bundle reports trouble with the store or the configuration.
            tidy(hook.workspace)


def _wishes(event: Event) -> list[tuple[str, int]]:
    """What a shell command would start or claim. Zero stands for the next step, or one that only the shell knows."""
    wishes = []
    for arguments in our_runs(event.text) if event.action == "shell" and event.may_concern_plan else ():
        group, verb, name, *_ = [*(word for word in arguments if not word.startswith("-")), "", "", ""]
        if group == "plan" and (verb in ("start", "claim") or (verb == "next" and "--start" in arguments)):
            wishes.append((verb, int(name.lstrip("#")) if re.fullmatch(r"#?[0-9]{1,9}", name) else 0))
    return wishes


def _transcript(event: Event) -> str:
    """A subagent's events name its parent's."""
    if not event.transcript or "\0" in event.transcript:
        return ""
    path, own = os.path.join(event.cwd, os.path.expanduser(event.transcript)), f"agent-{event.subagent}.jsonl"
    if event.subagent and os.path.basename(path) != own:
        return os.path.join(path.removesuffix(".jsonl"), "subagents", own)
    return path


def _is_compaction(hook: HookContext) -> bool:
    """One that is only announced may yet be blocked, so that counts only where nothing follows it."""
    event = hook.event
    if event.kind == "before_compaction":
        return not hook.client.reports_compaction
    return event.kind == "after_compaction" or (event.kind, event.cause) == ("start", "compact")


def _summary(hook: HookContext) -> str:
    from context_mcp.base.redaction import redact

    try:
        text = hook.event.text if hook.config.record_text else ""
    except ContextError:
        return ""
    text = text.partition("<summary>")[2].partition("</summary>")[0] or text  # Its reasoning comes first.
    return redact(text[: 2 * _LONGEST_SUMMARY]).replace("\0", "").strip()[:_LONGEST_SUMMARY]


def _warn(hook: HookContext, step: int, transcript: str, limit: float) -> None:
    from context_mcp.features.plans.transcripts import current_tokens

    if (tokens := current_tokens(transcript)) < _WARNING_SHARE * limit:
        return
    from context_mcp.core.delivery.allowance import NOTHING, Allowance, Draft

    key = f"window-warning:{step}"
    text = (
        f"context-mcp (plan): This context holds {tokens:,} tokens. From {limit:,.0f}, step {step} counts as "
        f"overflowed and cannot be done. Unless it is ready to claim, split it now, with the step tool or "
        f"`context-mcp plan split {step} TITLE TITLE…`.\n"
    )

    def compose(allowance: Allowance) -> Draft:
        return NOTHING if allowance.was_sent(key) else Draft(allowance.clip(text), {}, [key])

    hook.push("plan", {"step": step}, _BUDGET_TOKENS, compose, binding=True)


def taken_back(hook: HookContext) -> "list[Note]":
    """At a turn's end: what the agent was told is done, and is not."""
    from context_mcp.features.actions.api import Note
    from context_mcp.features.plans.verifier import end_turn

    notes = []
    for step, _, evidence in end_turn(hook.workspace, hook.event.conversation):
        causes = ", ".join(evidence["window"]["causes"])
        sequel = "It awaits a person." if step.status == "waiting" else "`context-mcp plan next` gives what follows."
        text = f"Step {step.id} is not done after all: the context overflowed during it ({causes}). {sequel}"
        notes.append(Note("plan", text, "run `context-mcp plan show`"))
    return notes
