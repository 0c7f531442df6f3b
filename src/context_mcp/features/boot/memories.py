"""The live part: what the store remembers for this principal and agent."""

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


def live_parts(workspace: Workspace, caller: Caller) -> tuple[list[Part], list[str]]:
    """The parts in their order of priority, and a line if the store cannot be read."""
    remember_killed(workspace)
    try:
        with workspace.store.transaction(write=False, wait_seconds=_STORE_WAIT_SECONDS) as connection:
            memories = visible(connection, caller.principal, caller.agent)
    except StoreError:
        return [], ["Memory is unavailable, since the store cannot be read (see `context-mcp status`)."]
    now = time.time()

    def of(*kinds: str, days: float = math.inf) -> list[Memory]:
        return [one for one in memories if one.kind in kinds and now - one.updated_at <= days * _DAY_SECONDS]

    def by_importance(kind: str) -> list[Line]:
        return [_line(one) for one in sorted(of(kind), key=lambda one: -one.importance)]

    facts = sorted(of("fact", "decision"), key=lambda one: -_worth(one, now))
    events = (one for one in of("event", days=_EVENT_DAYS) if not _is_routine(one, workspace.config.boot.noise))
    summary = [_line(one, _date(one), _SUMMARY_CHARACTERS) for one in of("summary")[:1]]
    bodies = {
        "tasks": Lines("Open tasks", by_importance("task")),
        "feedback": Lines("Feedback not yet acted on", by_importance("feedback")),
        "failures": Lines("Failed in the last 48 hours", _collapsed(of("failure", days=_FAILURE_DAYS), numbers=False)),
        "summary": Lines("The last stretch of work", summary),
        "facts": Lines("Facts and decisions", [_line(one, "decision" * (one.kind != "fact")) for one in facts], 12),
        "events": Lines("Recent events", _collapsed(events, numbers=True), 8),
    }
    return [Part(name, body, 0.15, _NOTICE) for name, body in bodies.items()], []


def _worth(memory: Memory, now: float) -> float:
    """Importance leads. Being recent, and being used, are each worth less than two steps of it."""
    days = max(0.0, now - max(memory.updated_at, memory.used_at)) / _DAY_SECONDS
    use = min(1.5, 0.5 * math.log2(max(1, memory.uses + memory.mentions)))
    return memory.importance + 1.5 * math.pow(0.5, days / _HALF_LIFE_DAYS) + use


def _is_routine(event: Memory, noise: Sequence[str]) -> bool:
    text = event.text.casefold()
    is_listed = any(phrase.strip().casefold() in text for phrase in noise)
    return event.importance < _NOTABLE and (
        is_listed or bool(re.search(_ROUTINE, text) and not re.search(_TROUBLE, text))
    )


def _collapsed(memories: Iterable[Memory], *, numbers: bool) -> list[Line]:
    """The newest of each run of repeats. With `numbers`, three or more that differ only in figures are repeats."""
    groups: dict[str, list[Memory]] = {}
    for one in memories:
        groups.setdefault(re.sub(r"\d+", "0", one.text.casefold()) if numbers else one.text, []).append(one)
    runs = [run for group in groups.values() for run in ([group] if len(group) > 2 else [[one] for one in group])]
    lines = []
    for run in sorted(runs, key=lambda run: -run[0].updated_at):
        times = sum(one.mentions for one in run)
        lines.append(_line(run[0], _date(run[0]) + f", latest of {times:,}" * (times > 1)))
    return lines


def _date(memory: Memory) -> str:
    return time.strftime("%Y-%m-%d", time.gmtime(memory.updated_at))


def _line(memory: Memory, note: str = "", characters: int = _CHARACTERS) -> Line:
    text = quoted(shorten(" ".join(memory.text.split()), characters))
    return Line(f"- memory:{memory.id}{f' ({note})' * bool(note)} {text}", not memory.shared)
