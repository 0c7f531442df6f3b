"""Where a list item begins and ends. Lines count from 1."""

import re
from collections.abc import Sequence

ITEM = re.compile(r"(?P<indent>[ \t>]*)(?:[-*+]|(?P<number>\d{1,9})[.)])[ \t]+(?P<box>\[[ xX]\][ \t]+)?")
_OTHER_BLOCK = re.compile(r"[ \t>]*(?:#{1,6}\s|[|<]|```|~~~|---|===|\*\*\*|___|\{/\*|:::|\.\. |\[[^\]]+\]:)")


def is_blank(line: str) -> bool:
    """Return whether a line holds nothing but spaces and quotation marks (`>`)."""
    return not line.strip(" \t>")


def indent_of(line: str) -> int:
    """Return the width of a line's leading spaces, tabs and `>` marks."""
    return len(line[: len(line) - len(line.lstrip(" \t>"))].expandtabs(4))


def first_line(lines: Sequence[str], number: int) -> int:
    """Return the first line of the item that wraps onto line `number`, or `number` itself if there is none."""
    for above in range(number, 0, -1):
        if ITEM.match(lines[above - 1]):
            return above
        if not _wraps(lines[above - 1]):
            break
    return number


def last_wrapped_line(lines: Sequence[str], first: int) -> int:
    """Return the last line of the paragraph of the item that starts at line `first`."""
    last = first
    depth = _quote_depth(lines[first - 1])
    while last < len(lines) and _wraps(lines[last]) and _quote_depth(lines[last]) <= depth:
        last += 1
    return last


def last_line(lines: Sequence[str], first: int) -> int:
    """Return the last line of everything that is wrapped or nested beneath line `first`."""
    indent = indent_of(lines[first - 1])
    last = last_wrapped_line(lines, first) if ITEM.match(lines[first - 1]) else first
    for at in range(last, len(lines)):
        if not is_blank(lines[at]):
            if indent_of(lines[at]) <= indent or _quote_depth(lines[at]) > _quote_depth(lines[first - 1]):
                break
            last = at + 1
    return last


def _wraps(line: str) -> bool:
    """Return whether a line can continue the paragraph above it."""
    return not (is_blank(line) or ITEM.match(line) or _OTHER_BLOCK.match(line))


def _quote_depth(line: str) -> int:
    return line[: len(line) - len(line.lstrip(" \t>"))].count(">")
