"""The devices that a manifest's `requires` names: commands, environment variables and MCP servers."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from context_mcp.tree.parsing.front_matter import FrontMatter

_MOST_DEVICES = 100
_SPELLINGS = {
    "command": "command commands cmd cmds bin bins binary binaries cli executables anybins",
    "variable": "env envs envvar envvars environment var vars variable variables",
    "server": "mcp mcps mcpserver mcpservers server servers",
    "word": "tool tools",  # As often a client's own tools.
}
_KINDS = {spelling: kind for kind, spellings in _SPELLINGS.items() for spelling in spellings.split()}
# A name may be followed by a version or a remark. Nothing after it is kept: `TOKEN=abc` holds a value.
_NAMES = {
    "command": r"([\w./][\w./+-]{0,79})(?:\s*[<>=~^@(#].*|\s+v?\d.*)?",
    "variable": r"\$?\{?([A-Za-z_]\w{0,79})\}?(?:\s*[=:(#].*)?",
    "server": r"([\w@][\w@./-]{0,79})(?:\s*[(#].*)?",
    "word": r"([a-z][a-z0-9_.+-]{0,79})(?:\s*[<>=~^@].*)?",
}


class Requirement(NamedTuple):
    kind: str  # command, variable or server; or word, where the manifest does not say.
    name: str  # Commands of which any one will do are joined by " or ".


def required(front: FrontMatter) -> list[Requirement]:
    found = (device for key in front.values if key.partition(".")[0] == "requires" for device in _under(key, front))
    return list(dict.fromkeys(found))[:_MOST_DEVICES]


def pack(devices: list[Requirement]) -> str:
    """As the index keeps them."""
    return "\n".join(map(":".join, devices))


def unpack(packed: str) -> list[Requirement]:
    return [Requirement(*line.split(":", 1)) for line in packed.splitlines()]


def _under(key: str, front: FrontMatter) -> Iterator[Requirement]:
    label = _plain(key.partition(".")[2])
    items = [part.strip() for item in front.items(key) for part in item.split(",")]
    kinds = ((_KINDS.get(label, ""), item.removeprefix("name: ")) if label else _marked(item) for item in items)
    devices = [
        Requirement(kind, name[1])
        for kind, text in kinds
        if kind and (name := re.fullmatch(_NAMES[kind], text, re.ASCII))
    ]
    if label == "anybins" and devices:
        yield Requirement("command", " or ".join(device.name for device in devices[:8]))
    else:
        yield from devices


def _marked(item: str) -> tuple[str, str]:
    """The kind that an item of a flat list shows, and the rest of it. No kind for `skill:x` and the like."""
    if re.match(r"\$|[A-Z][A-Z0-9_]+(?:=|$)", item):
        return "variable", item
    prefix, colon, rest = item.partition(":")
    return (_KINDS.get(_plain(prefix), ""), rest.strip()) if colon else ("word", item)


def _plain(label: str) -> str:
    return re.sub(r"[\s_-]", "", label.lower())
