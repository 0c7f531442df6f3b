"""Decide whether a tool call is answered with a nudge, choose the facet, and word it.

Most calls only add to a count. A nudge names its policy's section, and never copies the text.
"""

import time
from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

from context_mcp.base.caller import Caller
from context_mcp.base.errors import ContextError
from context_mcp.base.source_ids import path_keys
from context_mcp.core.delivery.allowance import NOTHING, Allowance, Draft, sent_key
from context_mcp.core.delivery.outside_reads import read_key
from context_mcp.core.delivery.sender import Compose
from context_mcp.core.workspace import Workspace
from context_mcp.store import nudges as stored
from context_mcp.store.windows import Window
from context_mcp.tree import globs

if TYPE_CHECKING:
    from context_mcp.config.tables import Facet, Nudges


_STORE_WAIT_SECONDS = 2.0
_PASSED = "nudge-passed:"  # Starts the window's key for a facet that had nothing to send.
_PASSED_SECONDS = 600  # Finding that a facet has nothing to add takes a parser, so it is not tried on every call.

# Delivers a text, given its name in the ledger, its arguments and its budget. Returns whether anything was delivered.
Send = Callable[[str, Mapping[str, Any], int, Compose], bool]
_NUDGE_TOKENS = 600  # Room for the longest cue in any script.


class Activity(NamedTuple):
    """The call that a nudge would follow."""

    tools: Sequence[str]  # Each name that the tool goes by.
    files: Sequence[str]  # From the root.


class NudgeResult(NamedTuple):
    """What came of one call, and how long it is until the next nudge can be sent."""

    facet: str = ""  # The one that fired, if any.
    calls_left: int = 0
    seconds_left: float = 0


class _Claim(NamedTuple):
    """A facet's turn, taken before its nudge is sent, with what is needed to give the turn back."""

    uid: str
    facet: "Facet"
    interval: stored.Interval


def nudge(workspace: Workspace, caller: Caller, activity: Activity, send: Send) -> NudgeResult:
    """Count one call, and send the next facet in turn if the interval has passed.

    The turn is claimed in one transaction, so that parallel hooks send one nudge between them, and the nudge is sent
    outside it. If the facet turns out to have nothing to send, the claim is undone and the next facet is tried.
    """
    settings = workspace.config.nudges
    owner = (caller.principal or "", caller.conversation)
    untried = list(settings.facets)
    failed: _Claim | None = None
    while True:
        with workspace.store.transaction(wait_seconds=_STORE_WAIT_SECONDS) as connection:
            now = time.time()  # Under the lock, so that claims are in order.
            if failed:
                stored.release(connection, owner, failed.uid, failed.interval)
                if caller.conversation:
                    Window(connection, *owner).add(0, [f"{_PASSED}{now:.0f} {_identity(failed.facet)}"])
            interval = stored.count_calls(connection, owner, 0 if failed else 1, now)
            waiting = _waiting(settings, interval, now)
            if waiting.calls_left or waiting.seconds_left:
                return waiting
            facet = _next_in_turn(Window(connection, *owner), untried, activity, now)
            if facet is None:
                return NudgeResult()
            uid = stored.claim(connection, owner, facet.name, now)
        if policy := _send_pointer(workspace, caller, facet, send):
            with workspace.store.transaction() as connection:
                stored.confirm(connection, uid, *policy)
            return NudgeResult(facet.name, settings.every_calls, settings.every_minutes * 60)
        untried.remove(facet)
        failed = _Claim(uid, facet, interval)


def _waiting(settings: "Nudges", interval: stored.Interval, now: float) -> NudgeResult:
    """Return the calls and the seconds that must still pass before a nudge."""
    seconds = settings.every_minutes * 60 - abs(now - interval.since)  # A clock can be set back.
    return NudgeResult("", max(0, settings.every_calls - interval.calls), max(0, seconds))


def _next_in_turn(window: Window, facets: Sequence["Facet"], activity: Activity, now: float) -> "Facet | None":
    """Of the facets that apply and were not passed over lately, return the one that fired longest ago."""
    marks = (key.partition(" ") for key in window.keys_under(_PASSED))
    passed = {identity for at, _, identity in marks if now - int(at) < _PASSED_SECONDS}
    ready = [facet for facet in facets if _identity(facet) not in passed and _applies(facet, activity)]
    if not ready:
        return None
    turns = stored.last_turns(window.connection, window.owner, [facet.name for facet in ready])
    return min(ready, key=lambda facet: turns[facet.name])


def _identity(facet: "Facet") -> str:
    return f"{facet.name} {facet.section}"


def _applies(facet: "Facet", activity: Activity) -> bool:
    if facet.tools and set(facet.tools).isdisjoint(activity.tools):
        return False
    if not facet.files or not activity.files:
        return not facet.files
    patterns = [glob for spelling in facet.files for glob in globs.split(spelling)]
    return any(map(globs.matcher(patterns), activity.files))


def _send_pointer(workspace: Workspace, caller: Caller, facet: "Facet", send: Send) -> tuple[str, list[str]] | None:
    """Send a facet's nudge. Returns its policy's path and section ids, or None if nothing was sent."""
    from context_mcp.features.sections import find_span  # It loads the parsers, which most tool calls do not need.

    try:
        span = find_span(workspace, caller, facet.section)
    except ContextError:  # `check` reports it.
        return None
    document, path = span.document, span.document.path
    sections = [part for part in document.sections if part.start < span.end and part.end > span.start]
    keys = [sent_key(path, document.text[max(part.start, span.start) : min(part.end, span.end)]) for part in sections]
    name = facet.section.strip()

    def compose(allowance: Allowance) -> Draft:
        if allowance.was_sent(read_key(path)) or all(map(allowance.was_sent, keys)):
            return NOTHING
        cost = allowance.count.cost(document.text[span.start : span.end])
        cue = facet.text
        if cue[-1].isalnum():
            cue += "."
        text = f"context-mcp: {cue} The policy is {name} ({cost}); page(section) reads it.\n"
        return (
            Draft(text, {"sections": [{"id": name, **path_keys(span.source, path)}]})
            if allowance.fits(text)
            else NOTHING
        )

    if not send("nudge", {"facet": facet.name}, _NUDGE_TOKENS, compose):
        return None
    return path, [document.id(part) for part in sections]
