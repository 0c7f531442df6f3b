"""What `init` does to one file, worked out before it is done."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from context_mcp.base.errors import RefusedError
from context_mcp.tree.editing import TextFile

Action = Literal["create", "update", "keep"]


class InitChange(NamedTuple):
    path: str
    action: Action
    about: str
    diff: str = ""
    apply: Callable[[], None] = lambda: None


def edited(file: TextFile, about: str) -> InitChange:
    if not file.changed:
        return InitChange(file.path, "keep", about)
    return InitChange(file.path, "update" if file.exists else "create", about, file.diff(), file.save)


def created(root: str, path: str, lines: list[str], about: str) -> InitChange:
    """A file that is people's own once it exists."""
    file = TextFile.open(root, path)
    if not file.exists:
        file.insert_after(0, lines)
    return edited(file, about)


def put(file: TextFile, span: range, lines: list[str]) -> None:
    """Make these line numbers hold `lines`. An empty span inserts them before its start."""
    if file.lines[span.start - 1 : span.stop - 1] != lines:
        for number in span:
            file.delete_line(number)
        file.insert_after(span.start - 1, lines)


def between(path: str, begins: list[int], ends: list[int]) -> range | None:
    """The lines from the one begin marker to the one end marker. Anything else could cost someone their text."""
    if not begins and not ends:
        return None
    if len(begins) == len(ends) == 1 and begins[0] < ends[0]:
        return range(begins[0], ends[0] + 1)
    found = sorted([*((line, "begin") for line in begins), *((line, "end") for line in ends)])
    where = ", ".join(f"{kind} at line {line}" for line, kind in found[:8])
    raise RefusedError(
        f"{path}:{found[0][0]}: the context-mcp markers do not make one pair ({where}). Nothing was written. "
        "Leave one begin marker with one end marker below it, or remove them all, and run this again."
    )
