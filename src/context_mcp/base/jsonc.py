"""JSON as editors allow it, with comments and trailing commas, and edits that keep the rest of the text."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

Path = Sequence[str | int]

_GAP = re.compile(r"(?:[ \t\r\n\ufeff]+|//[^\r\n]*|/\*.*?\*/)*", re.DOTALL)
_DECODER = json.JSONDecoder()
_DEEPEST = 100


class _Node(NamedTuple):
    value: Any
    start: int
    end: int
    members: list["_Member"]


class _Member(NamedTuple):
    key: str | int
    start: int
    node: _Node
    comma: int | None


def loads(text: str) -> Any:
    """Raises ValueError, as `json.loads` does."""
    return _parse(text).value


def put(text: str, path: Path, value: Any) -> str:
    """Set a value, making the objects above it. A list's length, as an index, appends."""
    node = top = _parse(text)
    unit = (top.members and _margin(text, top.members[0].start)) or "  "
    for depth, key in enumerate(path):
        if (member := _member(node, key)) is None:
            for inner in reversed(path[depth + 1 :]):
                value = [value] if isinstance(inner, int) else {inner: value}
            return _add(text, node, key, value, unit)
        node = member.node
    if node.value == value:
        return text
    was_spread = "\n" in text[node.start : node.end]
    spelt = _spell(value, unit, _margin(text, node.start)) if was_spread else _spell(value)
    return text[: node.start] + spelt + text[node.end :]


def delete(text: str, path: Path) -> str:
    """Take out what `put` would have added. Comments around it stay."""
    node = _node_at(text, path[:-1])
    member = _existing(node, path[-1])
    before, after = text[: member.start], text[member.node.end :]
    if member.comma is not None:
        after = text[member.node.end : member.comma] + text[member.comma + 1 :]
    elif len(node.members) > 1 and (comma := node.members[-2].comma) is not None:
        before = before[:comma] + before[comma + 1 :]
    if len(node.members) == 1 and not (before[node.start + 1 :] + after[: node.end - len(text) - 1]).strip():
        return text[: node.start + 1] + text[node.end - 1 :]
    if after.lstrip(" \t").startswith("\n"):
        return before.rstrip(" \t").removesuffix("\n") + after
    # Something shares the line, and must not be drawn up into a comment on the line above.
    return before + after.lstrip(" \t") if member is node.members[0] else before.rstrip(" \t") + after


def is_blank(text: str) -> bool:
    """Whether there are only comments and spaces."""
    return _skip(text, 0) == len(text)


def is_hollow(text: str, path: Path) -> bool:
    """Whether the container at `path` has neither members nor comments."""
    node = _node_at(text, path)
    return not text[node.start + 1 : node.end - 1].strip()


def _node_at(text: str, path: Path) -> _Node:
    node = _parse(text)
    for key in path:
        node = _existing(node, key).node
    return node


def _add(text: str, node: _Node, key: str | int, value: Any, unit: str) -> str:
    label = f"{_spell(key)}: " if isinstance(key, str) else ""
    closer, outer = node.end - 1, _margin(text, node.start)
    last = node.members[-1] if node.members else None
    at = len(text[:closer].rstrip())
    is_spread = "\n" in text[at:closer]
    if last and not is_spread:
        added = f" {label}{_spell(value)}"
    else:
        margin = _margin(text, last.start) if last and "\n" in text[node.start : last.start] else outer + unit
        added = f"\n{margin}{label}{_spell(value, unit, margin)}" + ("" if is_spread else f"\n{outer}")
        if is_spread:
            at = text.index("\n", at)
    if last is None:
        return text[:at] + added + text[at:]
    if last.comma is not None:
        return f"{text[:at]}{added},{text[at:]}"
    return f"{text[: last.node.end]},{text[last.node.end : at]}{added}{text[at:]}"


def _spell(value: Any, unit: str | None = None, margin: str = "") -> str:
    return json.dumps(value, indent=unit, ensure_ascii=False).replace("\n", f"\n{margin}")


def _margin(text: str, at: int) -> str:
    line = text[text.rfind("\n", 0, at) + 1 : at]
    return line[: len(line) - len(line.lstrip(" \t"))]


def _member(node: _Node, key: str | int) -> _Member | None:
    """Of a repeated key, the last counts."""
    return next((member for member in reversed(node.members) if member.key == key), None)


def _existing(node: _Node, key: str | int) -> _Member:
    if (member := _member(node, key)) is None:
        raise KeyError(key)
    return member


def _parse(text: str) -> _Node:
    node = _node(text, _skip(text, 0), 0)
    if (end := _skip(text, node.end)) < len(text):
        raise json.JSONDecodeError("Extra data", text, end)
    return node


def _skip(text: str, at: int) -> int:
    gap = _GAP.match(text, at)
    return gap.end() if gap else at


def _node(text: str, start: int, depth: int) -> _Node:
    if not text.startswith(("{", "["), start):
        value, end = _DECODER.raw_decode(text, start)
        return _Node(value, start, end, [])
    if depth > _DEEPEST:
        raise json.JSONDecodeError("Nested too deeply", text, start)
    is_object = text[start] == "{"
    closer, at = "}" if is_object else "]", _skip(text, start + 1)
    members: list[_Member] = []
    while not text.startswith(closer, at):
        if members and members[-1].comma is None:
            raise json.JSONDecodeError(f"Expecting ',' or '{closer}'", text, at)
        key, value_at = _key(text, at) if is_object else (len(members), at)
        node = _node(text, value_at, depth + 1)
        following = _skip(text, node.end)
        has_comma = text.startswith(",", following)
        members.append(_Member(key, at, node, following if has_comma else None))
        at = _skip(text, following + has_comma)
    values = {one.key: one.node.value for one in members} if is_object else [one.node.value for one in members]
    return _Node(values, start, at + 1, members)


def _key(text: str, at: int) -> tuple[str, int]:
    if not text.startswith('"', at):
        raise json.JSONDecodeError("Expecting a name in double quotes", text, at)
    key, end = _DECODER.raw_decode(text, at)
    if not text.startswith(":", colon := _skip(text, end)):
        raise json.JSONDecodeError("Expecting ':'", text, colon)
    return key, _skip(text, colon + 1)
