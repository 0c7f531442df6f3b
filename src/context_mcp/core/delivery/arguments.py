"""The limits on what a caller may pass. They are checked before any work, on every surface.

docs/tools.md states them. An operation may have a tighter rule of its own, such as the length of a step's title.
"""

from collections.abc import Mapping
from typing import TYPE_CHECKING

from context_mcp.base.caller import Caller
from context_mcp.base.errors import UsageError

if TYPE_CHECKING:
    from context_mcp.config.tables import Config

NAME_CHARACTERS = 4096  # The longest path that Linux takes.
PROSE_CHARACTERS = 100_000
LIST_ITEMS = 10_000
LIST_CHARACTERS = 1_000_000
MORE_SECTIONS = 20  # In the argument `more` of `page`.

_PROSE = ("title", "requirement", "parts", "summary")


def check_arguments(config: "Config", caller: Caller, arguments: Mapping[str, object]) -> None:
    """Raise a UsageError if an argument, or the caller's conversation or workdir, is past its limit."""
    for name, value in {"conversation": caller.conversation, "workdir": caller.workdir, **arguments}.items():
        if problem := over_limit(config, name, value):
            raise UsageError(problem)


def over_limit(config: "Config", name: str, value: object) -> str:
    """Why the argument `name` is too large, without quoting it. Empty if it is within its limit."""
    if name == "task" and isinstance(value, str):
        most = config.limits.task_bytes
        if len(value) > most or len(value.encode("utf-8", "replace")) > most:
            return f"The task is over the limit of {most:,} bytes (limits.task_bytes). Send its gist."
        return ""
    longest = PROSE_CHARACTERS if name in _PROSE else NAME_CHARACTERS
    if isinstance(value, str) and len(value) > longest:
        return f"{name} is over the limit of {longest:,} characters. Pass a shorter one."
    if isinstance(value, list | tuple | set | frozenset):
        most_items = MORE_SECTIONS if name == "more" else LIST_ITEMS
        if len(value) > most_items:
            return f"{name} is over the limit of {most_items:,} items. Pass fewer at a time."
        lengths = [len(item) for item in value if isinstance(item, str)]
        if max(lengths, default=0) > longest:
            return f"An item of {name} is over the limit of {longest:,} characters. Pass a shorter one."
        if sum(lengths) > LIST_CHARACTERS:
            return f"{name} is over the limit of {LIST_CHARACTERS:,} characters in all. Pass fewer at a time."
    return ""
