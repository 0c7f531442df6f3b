"""Edits to TOML that keep the rest of the text, with the same functions as `jsonc`."""

import re
import tomllib
from contextlib import suppress
from typing import Any

import tomlkit
from tomlkit.items import InlineTable

from context_mcp.base.jsonc import Path

loads = tomllib.loads


def put(text: str, path: Path, value: Any) -> str:
    """Return `text` with `value` at `path`. A new table goes at the end, if the result is still valid TOML."""
    if isinstance(value, dict):  # tomlkit would put a new table between a neighbour and the comment above it.
        new_table = f"[{'.'.join(map(str, path))}]\n{tomlkit.dumps(value)}"
        appended = f"{text}\n{new_table}" if text else new_table
        with suppress(ValueError):
            loads(appended)
            return appended
    table = document = tomlkit.parse(text)
    for key in path[:-1]:
        table = table[str(key)]
    if isinstance(value, dict) and isinstance(table, InlineTable):
        inline = tomlkit.inline_table()
        inline.update(value)
        value = inline
    table[str(path[-1])] = value
    return tomlkit.dumps(document)


def delete(text: str, path: Path) -> str:
    """Return `text` without the key or table at `path`."""
    table = document = tomlkit.parse(text)
    for key in path[:-1]:
        table = table[str(key)]
    del table[str(path[-1])]
    plain = tomlkit.dumps(document)
    # tomlkit takes the comments that follow a table with it, though they speak of the next one.
    name = r"\s*\.\s*".join(f"[\"']?{re.escape(str(key))}[\"']?" for key in path)
    own_lines = rf"(?m)(?:^\n)?^[ \t]*\[\s*{name}\s*[.\]].*\n(?:(?:[ \t]*(?:#.*)?\n)*[ \t]*[^\s\[#].*\n)*"
    careful = re.sub(own_lines, "", text)
    with suppress(ValueError):
        if loads(careful) == loads(plain):
            return careful
    return plain
