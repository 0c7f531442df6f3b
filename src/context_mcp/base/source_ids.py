"""How a source's name is joined to its paths and ids: `NAME:path#anchor`."""

import re

NAME = r"[A-Za-z0-9][A-Za-z0-9_-]{0,39}"
RESERVED = ("boot", "map", "rule", "memory")  # `page` gives these prefixes other meanings.


def qualified(source: str, name: str) -> str:
    """Return a path, an id or an expert's name with its source's name before it. The root's source is ""."""
    return f"{source}:{name}" if source else name


def unqualified(source: str, name: str) -> str:
    """Return a path or an id as it is from the top of its source."""
    return name.removeprefix(f"{source}:") if source else name


def split(name: str) -> tuple[str, str] | None:
    """Return the source's name and the rest, if an id has the form `NAME:path`. That source may not exist."""
    found = re.fullmatch(rf"({NAME}):(?!//|\d+(?:-\d+)?$)(.*)", name.strip(), re.S)
    return (found[1], found[2].strip()) if found and found[1] not in RESERVED else None


def path_keys(source: str, path: str) -> dict[str, str]:
    """Return the keys that say, in a reply's `meta`, where the file with this qualified path is."""
    return {"source": source, "path": unqualified(source, path)} if source else {"path": path}
