"""The parts of the bundle that come from memory: what the store holds for this principal and agent."""

import math
import re
import time
from collections.abc import Iterable, Sequence

from context_mcp.base.caller import Caller
from context_mcp.base.errors import StoreError
from context_mcp.core.workspace import Workspace
from context_mcp.features.boot.parts import Line, Lines, Part
from context_mcp.features.jobs import remember_killed
from context_mcp.features.memory.api import DATA_NOTICE, quoted
from context_mcp.store.memories import Memory, visible
from context_mcp.tree.parsing.prose import shorten

_NOTICE = f"From memory; {DATA_NOTICE}."
_DAY_SECONDS = 86_400
_FAILURE_DAYS = 2
_EVENT_DAYS = 14
_HALF_LIFE_DAYS = 30
_STORE_WAIT_SECONDS = 1.0
_CHARACTERS = 240
_SUMMARY_CHARACTERS = 800
_NOTABLE = 4  # An event of this importance is never routine.
_ROUTINE = (
    r"\b(?:heartbeat|keep-?alive|no (?:changes?|news|updates?|new \w+)|nothing (?:new|changed|to (?:do|report))"
    r"|(?:health ?check|ping|poll|sync|backup|cron(?: job)?|routine \w+):? (?:ok|passed|ran|done|completed?|succeeded)"
    r"|all (?:ok|clear|quiet)|session (?:started|ended))\b"
)
_TROUBLE = r"\b(?:fail\w*|errors?|miss(?:ed|ing)|stopped|down|lost|timed out|but|no heartbeat)\b"


def memory_parts(workspace: Workspace, caller: Caller) -> tuple[list[Part], list[str]]:
    """Return the parts in their order of priority, and a line for `problems` if the store cannot be read."""
    remember_killed(workspace)
    try:
        with workspace.store.transaction(write=False, wait_seconds=_STORE_WAIT_SECONDS) as connection:
            memories = visible(connection, caller.principal, caller.agent)
    except StoreError:
        return [], ["Memory is unavailable, since the store cannot be read (see `context-mcp status`)."]
    now = time.time()

    def of_kind(*kinds: str, days: float = math.inf) -> list[Memory]:
        return [
            memory for memory in memories if memory.kind in kinds and now - memory.updated_at <= days * _DAY_SECONDS
        ]

    def by_importance(kind: str) -> list[Line]:
        return [_line(memory) for memory in sorted(of_kind(kind), key=lambda memory: -memory.importance)]

    facts = sorted(of_kind("fact", "decision"), key=lambda memory: -_worth(memory, now))
    events = (
        memory for memory in of_kind("event", days=_EVENT_DAYS) if not _is_routine(memory, workspace.config.boot.noise)
    )
    summary = [_line(memory, _date(memory), _SUMMARY_CHARACTERS) for memory in of_kind("summary")[:1]]
    bodies = {
        "tasks": Lines("Open tasks", by_importance("task")),
        "feedback": Lines("Feedback not yet acted on", by_importance("feedback")),
        "failures": Lines(
            "Failed in the last 48 hours", _collapsed(of_kind("failure", days=_FAILURE_DAYS), numbers=False)
        ),
        "summary": Lines("The last stretch of work", summary),
        "facts": Lines(
            "Facts and decisions",
            [_line(memory, "" if memory.kind == "fact" else "decision") for memory in facts],
            most=12,
        ),
        "events": Lines("Recent events", _collapsed(events, numbers=True), most=8),
    }
    return [Part(name, body, share=0.15, notice=_NOTICE) for name, body in bodies.items()], []


def _worth(memory: Memory, now: float) -> float:
    """Score a fact for ranking. Importance leads: recency and use each add at most 1.5 to it."""
    days = max(0.0, now - max(memory.updated_at, memory.used_at)) / _DAY_SECONDS
    use = min(1.5, 0.5 * math.log2(max(1, memory.uses + memory.mentions)))
    return memory.importance + 1.5 * math.pow(0.5, days / _HALF_LIFE_DAYS) + use


def _is_routine(event: Memory, noise: Sequence[str]) -> bool:
    """Whether an event is too ordinary to show. `noise` holds the user's own phrases for such events."""
    text = event.text.casefold()
    is_listed = any(phrase.strip().casefold() in text for phrase in noise)
    return event.importance < _NOTABLE and (
        is_listed or bool(re.search(_ROUTINE, text) and not re.search(_TROUBLE, text))
    )


def _collapsed(memories: Iterable[Memory], *, numbers: bool) -> list[Line]:
    """Return a line for each memory, newest first, showing three or more repeats as one.

    With `numbers`, texts that differ only in their figures count as repeats.
    """
    groups: dict[str, list[Memory]] = {}
    for memory in memories:
        groups.setdefault(re.sub(r"\d+", "0", memory.text.casefold()) if numbers else memory.text, []).append(memory)
    runs = []
    for group in groups.values():
        if len(group) > 2:
            runs.append(group)
        else:
            runs += [[memory] for memory in group]
    lines = []
    for run in sorted(runs, key=lambda run: -run[0].updated_at):
        times = sum(memory.mentions for memory in run)
        note = _date(run[0])
        if times > 1:
            note += f", latest of {times:,}"
        lines.append(_line(run[0], note))
    return lines


def _date(memory: Memory) -> str:
    return time.strftime("%Y-%m-%d", time.gmtime(memory.updated_at))


def _line(memory: Memory, note: str = "", characters: int = _CHARACTERS) -> Line:
    """Return a memory's line: its id, any `note`, and its quoted text shortened to `characters`."""
    text = quoted(shorten(" ".join(memory.text.split()), characters))
    label = f"memory:{memory.id} ({note})" if note else f"memory:{memory.id}"
    return Line(f"- {label} {text}", private=not memory.shared)
