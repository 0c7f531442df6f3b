"""Read what a manifest `requires`: commands, environment variables and MCP servers."""

import re
from typing import NamedTuple

from context_mcp.tree.parsing.front_matter import FrontMatter

_MOST_REQUIREMENTS = 100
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
    """One thing that an expert needs on the machine."""

    kind: str  # command, variable or server; or word, where the manifest does not say.
    name: str  # Commands of which any one will do are joined by " or ".


def required(front: FrontMatter) -> list[Requirement]:
    """Return the requirements that the front matter lists under `requires`, each once."""
    found: list[Requirement] = []
    for key in front.values:
        if key.partition(".")[0] == "requires":
            found += _under(key, front)
    return list(dict.fromkeys(found))[:_MOST_REQUIREMENTS]


def pack(requirements: list[Requirement]) -> str:
    """Return requirements as one string, which is how the index keeps them."""
    return "\n".join(map(":".join, requirements))


def unpack(packed: str) -> list[Requirement]:
    """Return the requirements in a string that `pack` made."""
    return [Requirement(*line.split(":", 1)) for line in packed.splitlines()]


def _under(key: str, front: FrontMatter) -> list[Requirement]:
    """Return the requirements under one key: either `requires` itself, or one such as `requires.env`."""
    label = _plain(key.partition(".")[2])
    items = [part.strip() for item in front.items(key) for part in item.split(",")]
    found = []
    for item in items:
        if label:
            kind, text = _KINDS.get(label, ""), item.removeprefix("name: ")
        else:
            kind, text = _kind_and_text(item)
        if not kind:
            continue
        if name := re.fullmatch(_NAMES[kind], text, re.ASCII):
            found.append(Requirement(kind, name[1]))
    if label == "anybins" and found:
        return [Requirement("command", " or ".join(requirement.name for requirement in found[:8]))]
    return found


def _kind_and_text(item: str) -> tuple[str, str]:
    """The kind that an item of a flat list shows, and the rest of it. No kind for `skill:x` and the like."""
    if re.match(r"\$|[A-Z][A-Z0-9_]+(?:=|$)", item):
        return "variable", item
    prefix, colon, rest = item.partition(":")
    return (_KINDS.get(_plain(prefix), ""), rest.strip()) if colon else ("word", item)


def _plain(label: str) -> str:
    return re.sub(r"[\s_-]", "", label.lower())
