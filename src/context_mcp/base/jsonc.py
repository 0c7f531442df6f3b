"""JSON as editors allow it, with comments and trailing commas, and edits that keep the rest of the text."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

Path = Sequence[str | int]  # The keys and list indexes that lead to a value.

_GAP = re.compile(r"(?:[ \t\r\n\ufeff]+|//[^\r\n]*|/\*.*?\*/)*", re.DOTALL)
_DECODER = json.JSONDecoder()
_DEEPEST = 100


class _Node(NamedTuple):
    """A parsed value, and where it stands in the text."""

    value: Any
    start: int
    end: int
    members: list["_Member"]


class _Member(NamedTuple):
    """One item of an object or list. A list's items have their index as the key."""

    key: str | int
    start: int
    node: _Node
    comma: int | None  # The position of the comma that follows it.


def loads(text: str) -> Any:
    """Return the value of `text`. Raises ValueError if it cannot be parsed, as `json.loads` does."""
    return _parse(text).value


def put(text: str, path: Path, value: Any) -> str:
    """Return `text` with `value` at `path`, making any containers above it. An index past a list's end appends."""
    node = _parse(text)
    unit = _indent_unit(text, node)
    for depth, key in enumerate(path):
        if (member := _member(node, key)) is None:
            for inner in reversed(path[depth + 1 :]):
                value = [value] if isinstance(inner, int) else {inner: value}
            return _add(text, node, key, value, unit)
        node = member.node
    if node.value == value:
        return text
    was_spread = "\n" in text[node.start : node.end]
    written = _dumps(value, unit, _margin(text, node.start)) if was_spread else _dumps(value)
    return text[: node.start] + written + text[node.end :]


def delete(text: str, path: Path) -> str:
    """Return `text` without the member at `path`. Comments around it stay. Raises KeyError if there is none."""
    node = _node_at(text, path[:-1])
    member = _existing(node, path[-1])
    before = text[: member.start]
    after = text[member.node.end :]
    if member.comma is not None:
        after = text[member.node.end : member.comma] + text[member.comma + 1 :]
    elif len(node.members) > 1 and node.members[-2].comma is not None:
        comma = node.members[-2].comma
        before = before[:comma] + before[comma + 1 :]
    if len(node.members) == 1 and not (before[node.start + 1 :] + after[: node.end - len(text) - 1]).strip():
        return text[: node.start + 1] + text[node.end - 1 :]
    if after.lstrip(" \t").startswith("\n"):
        return before.rstrip(" \t").removesuffix("\n") + after
    # Something shares the line, and must not be drawn up into a comment on the line above.
    if member is node.members[0]:
        return before + after.lstrip(" \t")
    return before.rstrip(" \t") + after


def is_blank(text: str) -> bool:
    """Whether there are only comments and spaces."""
    return _skip(text, 0) == len(text)


def is_hollow(text: str, path: Path) -> bool:
    """Whether the container position `path` has neither members nor comments."""
    node = _node_at(text, path)
    return not text[node.start + 1 : node.end - 1].strip()


def _indent_unit(text: str, top: _Node) -> str:
    """Return one step of the text's indentation, or two spaces if it shows none."""
    margin = _margin(text, top.members[0].start) if top.members else ""
    return margin or "  "


def _node_at(text: str, path: Path) -> _Node:
    node = _parse(text)
    for key in path:
        node = _existing(node, key).node
    return node


def _add(text: str, node: _Node, key: str | int, value: Any, unit: str) -> str:
    """Return `text` with a new last member in `node`, laid out like the members that it has."""
    label = f"{_dumps(key)}: " if isinstance(key, str) else ""
    closer = node.end - 1
    outer = _margin(text, node.start)
    last = node.members[-1] if node.members else None
    position = len(text[:closer].rstrip())
    is_spread = "\n" in text[position:closer]
    if last and not is_spread:
        added = f" {label}{_dumps(value)}"
    else:
        margin = _margin(text, last.start) if last and "\n" in text[node.start : last.start] else outer + unit
        added = f"\n{margin}{label}{_dumps(value, unit, margin)}"
        if is_spread:
            position = text.index("\n", position)
        else:
            added += f"\n{outer}"
    if last is None:
        return text[:position] + added + text[position:]
    if last.comma is not None:
        return f"{text[:position]}{added},{text[position:]}"
    return f"{text[: last.node.end]},{text[last.node.end : position]}{added}{text[position:]}"


def _dumps(value: Any, unit: str | None = None, margin: str = "") -> str:
    """Write `value` as JSON: on one line, or indented by `unit` with each further line starting at `margin`."""
    return json.dumps(value, indent=unit, ensure_ascii=False).replace("\n", f"\n{margin}")


def _margin(text: str, position: int) -> str:
    """Return the indentation of the line that holds `position`."""
    line = text[text.rfind("\n", 0, position) + 1 : position]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _member(node: _Node, key: str | int) -> _Member | None:
    """Return the member with this key, or None. Of a repeated key, the last counts."""
    return next((member for member in reversed(node.members) if member.key == key), None)


def _existing(node: _Node, key: str | int) -> _Member:
    if (member := _member(node, key)) is None:
        raise KeyError(key)
    return member


def _parse(text: str) -> _Node:
    node = _node(text, _skip(text, 0), 0)
    end = _skip(text, node.end)
    if end < len(text):
        raise json.JSONDecodeError("Extra data", text, end)
    return node


def _skip(text: str, position: int) -> int:
    """Return the position after any spaces and comments."""
    gap = _GAP.match(text, position)
    return gap.end() if gap else position


def _node(text: str, start: int, depth: int) -> _Node:
    """Parse the value that begins at `start`."""
    if not text.startswith(("{", "["), start):
        value, end = _DECODER.raw_decode(text, start)
        return _Node(value, start, end, [])
    if depth > _DEEPEST:
        raise json.JSONDecodeError("Nested too deeply", text, start)
    is_object = text[start] == "{"
    closer = "}" if is_object else "]"
    position = _skip(text, start + 1)
    members: list[_Member] = []
    while not text.startswith(closer, position):
        if members and members[-1].comma is None:
            raise json.JSONDecodeError(f"Expecting ',' or '{closer}'", text, position)
        key, value_at = _key(text, position) if is_object else (len(members), position)
        node = _node(text, value_at, depth + 1)
        following = _skip(text, node.end)
        has_comma = text.startswith(",", following)
        members.append(_Member(key, position, node, following if has_comma else None))
        position = _skip(text, following + 1) if has_comma else following
    if is_object:
        return _Node({member.key: member.node.value for member in members}, start, position + 1, members)
    return _Node([member.node.value for member in members], start, position + 1, members)


def _key(text: str, position: int) -> tuple[str, int]:
    """Parse an object's key and its colon. Returns the key, and the position of its value."""
    if not text.startswith('"', position):
        raise json.JSONDecodeError("Expecting a name in double quotes", text, position)
    key, end = _DECODER.raw_decode(text, position)
    colon = _skip(text, end)
    if not text.startswith(":", colon):
        raise json.JSONDecodeError("Expecting ':'", text, colon)
    return key, _skip(text, colon + 1)
