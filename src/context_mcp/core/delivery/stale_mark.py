"""The line by which `page` and `route` warn that some text names code that is gone."""

from collections.abc import Sequence

from context_mcp.base.hidden_characters import one_line
from context_mcp.tree.parsing.prose import shorten
from context_mcp.tree.staleness.results import StaleName

_MOST_OTHERS = 3
_LONGEST_NAME = 80  # Characters.


def stale_mark(names: Sequence[StaleName], lines: Sequence[int], *, brief: bool = False) -> str:
    """Return the mark, with its line break, for the text from the first of `lines` to the last; "" if it needs none.

    It explains the first stale name there, and lists a few others. A `brief` mark names nothing.
    """
    within = [stale for stale in names if lines[0] <= stale.line <= lines[-1]]
    if not within:
        return ""
    if brief:
        return "[stale: names code that is gone]\n"
    first = within[0]
    mark = f"`{shorten(first.name, _LONGEST_NAME)}` (line {first.line}) was {shorten(first.removal.describe(), 140)}"
    others = list(dict.fromkeys(stale.name for stale in within if stale.name != first.name))
    if others:
        mark += "; also gone: " + ", ".join(f"`{shorten(name, _LONGEST_NAME)}`" for name in others[:_MOST_OTHERS])
    if len(others) > _MOST_OTHERS:
        mark += f" and {len(others) - _MOST_OTHERS} more"
    return f"[stale: {one_line(mark)}]\n"
