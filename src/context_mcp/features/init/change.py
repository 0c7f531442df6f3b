"""A change that `init` plans for one file, and helpers that edit only the lines which are ours."""

from collections.abc import Callable
from typing import Literal, NamedTuple

from context_mcp.base.errors import RefusedError
from context_mcp.tree.editing import TextFile

Action = Literal["create", "update", "keep"]


class InitChange(NamedTuple):
    """A planned change to one file. Nothing is written until `apply` is called.

    `about` says in a few words what the file is, and `diff` is the change as a unified diff.
    """

    path: str
    action: Action
    about: str
    diff: str = ""
    apply: Callable[[], None] = lambda: None


def edited(file: TextFile, about: str) -> InitChange:
    """Return the change that would save a file which has been edited in memory."""
    if not file.changed:
        return InitChange(file.path, "keep", about)
    return InitChange(file.path, "update" if file.exists else "create", about, file.diff(), file.save)


def created(root: str, path: str, lines: list[str], about: str) -> InitChange:
    """Return a change that creates a file with these lines. A file that exists is kept as it is."""
    file = TextFile.open(root, path)
    if not file.exists:
        file.insert_after(0, lines)
    return edited(file, about)


def put(file: TextFile, span: range, lines: list[str]) -> None:
    """Replace the lines numbered in `span` with `lines`, if they differ. An empty span inserts before its start."""
    if file.lines[span.start - 1 : span.stop - 1] != lines:
        for number in span:
            file.delete_line(number)
        file.insert_after(span.start - 1, lines)


def between(path: str, begins: list[int], ends: list[int]) -> range | None:
    """Return the lines from a begin marker to its end marker, both included, or None if there are no markers.

    `begins` and `ends` are the markers' line numbers. Raises RefusedError unless they make exactly one pair, since a
    guess could overwrite someone's text.
    """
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
