"""Say which values of an API's specification are secret. `secret_values` is the way to use this.

In a data file, all that stands under a key such as `token` is secret. In a specification such a key names a path, a
field or a schema, and what stands under it is documentation. Only the sample values there can be real secrets.
"""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from context_mcp.tree import secret_rules

_SAMPLE_KEY = re.compile(r"""(?<![\w-])(?:(?:x-)?examples?|(?:x-)?default|const|enum|value)["']?[ \t]*:[ \t]*""")
_KEY = re.compile(r"""["']?([^"':]{1,200})["']?[ \t]*:(.*)""")
_PASSWORD_FORMAT = re.compile(r"""format["']?: *["']?password""")


@dataclass
class _Node:
    """A line with all that is indented under it, or an item of a list. The flags hold for all of that."""

    depth: int
    parent: "_Node | None"
    is_secret: bool = False
    is_sample: bool = False


class _Meaning(NamedTuple):
    """What a line says by itself."""

    has_secret_key: bool
    marks_secret: bool  # It says that the parameter or the schema which it is a part of is a secret.
    opens_sample: bool  # What is indented under it is a value, and no description of one.
    masked: str  # The line with the values of secret keys masked.


def mask(text: str) -> str:
    """Return a specification's text with `MASK` for each character of a secret value."""
    lines = text.split("\n")
    nodes = _nodes(lines)
    masked = []
    for line, node in zip(lines, nodes, strict=True):
        content = line.lstrip(" \t-")
        meaning = _meaning(content)
        is_secret, is_in_sample = _inherited(node)
        if is_secret and is_in_sample:
            shown = secret_rules.masked(content)
        elif is_secret or meaning.marks_secret:
            shown, _ = secret_rules.mask_after(_SAMPLE_KEY, meaning.masked)
        else:
            shown = meaning.masked
        masked.append(line[: len(line) - len(content)] + shown)
    return secret_rules.mask_by_look("\n".join(masked))


def _nodes(lines: list[str]) -> list[_Node]:
    """Return the node that each line lies in. A parameter's name may follow its example, so this is done first."""
    found = []
    node = _Node(-1, None)
    for line in lines:
        content = line.lstrip(" \t-")
        if not content:
            found.append(node)
            continue
        column = len(line) - len(content)
        dash = line.find("-", 0, column)
        depth = 2 * column if dash < 0 else 2 * dash + 1  # YAML lets a list stand level with its key.
        while node.parent and node.depth >= depth:
            node = node.parent
        if dash >= 0:
            node = _Node(depth, node)
        meaning = _meaning(content)
        if meaning.marks_secret and node.parent:
            node.is_secret = True
        found.append(node)
        node = _Node(2 * column, node, meaning.has_secret_key, meaning.opens_sample)
    return found


def _inherited(node: _Node) -> tuple[bool, bool]:
    """Return whether a node lies within something secret, and whether it lies within a sample."""
    if node.parent:  # Nodes are asked in order, so the flags of the nearest two above are already complete.
        for inner in (node.parent, node):
            if inner.parent:
                inner.is_secret |= inner.parent.is_secret
                inner.is_sample |= inner.parent.is_sample
    return node.is_secret, node.is_sample


@lru_cache(maxsize=100_000)  # Most lines of a specification occur many times, and each is asked about twice.
def _meaning(content: str) -> _Meaning:
    keyed = _KEY.match(content)
    key, value = (keyed[1], keyed[2].strip()) if keyed else ("", "")
    if not secret_rules.may_name_secret(content):
        return _Meaning(False, False, _SAMPLE_KEY.match(f"{key}:") is not None, content)
    has_secret_key = not key.startswith("/") and secret_rules.is_secret_name(key)
    return _Meaning(
        has_secret_key=has_secret_key,
        marks_secret=secret_rules.names_secret_variable(content) or _PASSWORD_FORMAT.search(content) is not None,
        opens_sample=_SAMPLE_KEY.match(f"{key}:") is not None or (has_secret_key and value[:1] in ("|", ">", "[")),
        masked=secret_rules.mask_secret_keys(content),
    )
