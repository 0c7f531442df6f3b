"""Give a subagent a window of its own in a client whose tool events do not say which agent made them.

Such a client only shows when a subagent begins and ends (see `Client.subagent_sign`). Events in between are taken for
the subagent's. Several subagents at once cannot be told apart, so they share a window that withholds nothing.
"""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from context_mcp.base.clients.events import Event
from context_mcp.base.files import digest
from context_mcp.core.delivery.allowance import is_sent_key
from context_mcp.hooks.context import HookContext
from context_mcp.hooks.handlers.boot import bundle_for_brief

_STATE = "subagents"  # The value in the main agent's turn that holds a `_Subagents`.
_TOUCHED = "shared:touched:"  # A key in a shared window, followed by a digest of a tool's files or command.
_MOST_KEPT = 50


class _Subagents:
    """What is known of a session's running subagents."""

    def __init__(self, stored: dict[str, Any]) -> None:
        self.running: list[str] = stored.get("running", [])  # Their ids.
        self.window: str = stored.get("window", "")  # The id of the first, whose window the others share.
        self.agent_type: str = stored.get("agent_type", "")
        self.began_at: float = stored.get("began_at", 0.0)
        self.is_shared: bool = stored.get("is_shared", False)
        self.prompts_due: int = stored.get("prompts_due", 0)  # Briefs that will yet arrive as prompt events.
        self.parents_calls: list[str] = stored.get("parents_calls", [])  # Those that have begun and not ended.

    def begin(self, subagent: str, agent_type: str) -> None:
        """Note that a subagent is running."""
        if subagent in self.running:
            return
        self.is_shared = bool(self.running)
        if not self.running:
            self.window, self.agent_type, self.began_at, self.prompts_due = subagent, agent_type, time.time(), 0
        self.running = [*self.running, subagent][-_MOST_KEPT:]

    def end(self, subagent: str) -> None:
        """Note that this subagent is no longer running."""
        self.running = [other for other in self.running if other != subagent]

    def made(self, event: Event) -> bool:
        """Return whether a subagent made this tool call, and keep track of those that the main agent made.

        The main agent may call other tools together with the dispatch. Their first events are dated before the
        subagent began, and their second events are recognised by the first.
        """
        call = digest(f"{event.tool}\n{_subject(event)}")
        was_parents = call in self.parents_calls
        self.parents_calls = [other for other in self.parents_calls if other != call]
        if event.kind == "after_tool":
            return bool(self.running) and not was_parents
        if self.running and not 0 < event.at < self.began_at:
            return True
        self.parents_calls = [*self.parents_calls, call][-_MOST_KEPT:]
        return False


def attribute(hook: HookContext) -> None:
    """Follow the beginnings and ends of subagents, and hand the event to the window of the one that is running."""
    event = hook.event
    if not (hook.client.subagent_sign and event.session):
        return
    hook.is_window_uncertain = True  # It stays so if the store fails.
    with _subagents(hook) as subagents:
        is_subagents = _follow(hook, subagents)
    hook.is_window_uncertain = is_subagents and subagents.is_shared
    if is_subagents:
        hook.reassign(subagents.window, subagents.agent_type)


def _follow(hook: HookContext, subagents: _Subagents) -> bool:
    """Apply the event to `subagents`, and return whether it is a subagent's that does not say so."""
    event = hook.event
    if event.subagent:
        if event.kind == "start":
            subagents.begin(event.subagent, event.agent_type)
            subagents.prompts_due += 1
        elif event.kind == "turn_end":
            subagents.end(event.subagent)
        return False
    if event.action == "dispatch":
        if hook.client.subagent_sign == "dispatch" and event.kind == "before_tool":
            hook.dispatched = f"{event.agent_type[:30]}-{time.time_ns():x}"
            subagents.begin(hook.dispatched, event.agent_type)
        elif hook.client.subagent_sign == "dispatch":  # The event does not say which has ended.
            subagents.running = subagents.running[:-1]
        return False
    if event.kind in ("before_tool", "after_tool"):
        return subagents.made(event)
    if event.kind == "prompt" and subagents.running and subagents.prompts_due:
        subagents.prompts_due -= 1
        return True
    if event.kind == "before_compaction" and event.cause != "manual":
        return bool(subagents.running)
    # Only the main agent has any other event. A subagent that was cancelled has given no sign of its end.
    subagents.running, subagents.parents_calls = [], []
    return False


def forget_shared(hook: HookContext) -> None:
    """In a shared window, forget the rules at the first touch of each file, since another agent may have had them.

    The second touch forgets nothing, so that a write which was denied for a rule passes when it is made again.
    """
    event = hook.event
    if not hook.is_window_uncertain:
        return
    with hook.window() as window:
        key = _TOUCHED + digest(_subject(event))
        if not window.has(key):
            window.forget(lambda sent: sent.startswith("rule:") or is_sent_key(sent))
            window.add(0, [key])


def settle(hook: HookContext) -> None:
    """Once the other handlers have had their say: undo a beginning or an end that they refused, or send the bundle."""
    event = hook.event
    if not hook.response.refusals:
        if hook.dispatched and event.agent_type in hook.client.briefed_agents:
            bundle_for_brief(hook)
    elif hook.dispatched:
        with _subagents(hook) as subagents:
            subagents.end(hook.dispatched)
    elif hook.client.subagent_sign and event.kind == "turn_end" and event.subagent:
        with _subagents(hook) as subagents:
            subagents.begin(event.subagent, event.agent_type)


def _subject(event: Event) -> str:
    """Return the files or the command of a tool call."""
    return "\n".join([*event.files, event.text])


@contextmanager
def _subagents(hook: HookContext) -> Iterator[_Subagents]:
    """Load the session's subagents, and save any change to them, in one transaction."""
    with hook.turn() as turn:
        stored = turn.get(_STATE, {})
        subagents = _Subagents(stored)
        yield subagents
        if vars(subagents) != stored:
            turn.put(_STATE, vars(subagents))
