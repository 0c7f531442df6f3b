"""Read a site's configuration as data. A script is only searched for its literal values, and is never run."""

import json
import re
from functools import cached_property
from typing import Any

from context_mcp.base.errors import ContextError
from context_mcp.base.files import fingerprint, unchanged
from context_mcp.tree.listing import Listing
from context_mcp.tree.reading import read_text

_MOST_BYTES = 2_000_000
_DEEPEST_NESTING = 200
_SCRIPT_TOKEN = re.compile(
    r"""//[^\n]*+|/\*(?:[^*]++|\*(?!/))*+(?:\*/)?|(?P<brace>[{}])"""
    r"""|(?:(?P<key>[\w$]++|"[^"\n]*+"|'[^'\n]*+')(?P<assigns>\s*+:\s*+)?(?P<value>"[^"\n]*+"|'[^'\n]*+'|true|false)?)"""
    r"""|`[^`]*+`?"""
)


class SettingsFiles:
    """The configuration files of one listing. An edit to one makes no new listing, so this notices it."""

    def __init__(self, listing: Listing) -> None:
        self._listing = listing
        self._opened: dict[str, Settings] = {}
        self._fingerprints: dict[str, str] = {}

    def get(self, path: str) -> "Settings":
        """Return the settings at a path from the root. The file is read on first use, and only once."""
        return self._opened.setdefault(path, Settings(self, path))

    def read(self, path: str) -> str:
        """Return a file's text, or "" if it is unreadable. One that the walk did not find is never opened."""
        real = self._listing.real(path)
        if real not in self._listing.files:
            return ""
        self._fingerprints.setdefault(real, fingerprint(f"{self._listing.root}/{real}"))
        try:
            return read_text(self._listing.root, real, _MOST_BYTES)
        except ContextError:
            return ""

    @property
    def fingerprints(self) -> dict[str, str]:
        """The files that have been read, each with its fingerprint of then."""
        return self._fingerprints.copy()  # Another thread may be reading a further one.

    def is_current(self) -> bool:
        """Return whether every file that was read is as it was then."""
        return all(unchanged(f"{self._listing.root}/{path}", known) for path, known in self.fingerprints.items())


class Settings:
    """One configuration file. If it is absent, unreadable or does not parse, it has no values.

    Args:
        files: What reads this file, and any other that it refers to.
        path: The file, from the root.
    """

    def __init__(self, files: SettingsFiles, path: str) -> None:
        self.files = files
        self.path = path

    @cached_property
    def source(self) -> str:
        """The file's text."""
        return self.files.read(self.path)

    @cached_property
    def data(self) -> Any:
        """What a JSON, TOML or YAML file holds. For a script, the first literal value of each property."""
        suffix = self.path.rpartition(".")[2]
        try:
            if suffix == "json":
                return json.loads(self.source)
            if suffix == "toml":
                import tomllib  # Few calls need a parser, and hooks must start quickly.

                return tomllib.loads(self.source)
        except (ValueError, RecursionError):
            return {}
        if suffix in ("yml", "yaml"):
            return _load_yaml(self.source)
        return {key: value for _, values in reversed(self.objects) for key, value in values.items()}

    @cached_property
    def objects(self) -> list[tuple[str, dict[str, str]]]:
        """Each object literal of a script: the property that holds it, and its own literal properties."""
        found: list[tuple[str, dict[str, str]]] = []
        opened: list[dict[str, str]] = []
        holder = ""
        for token in _SCRIPT_TOKEN.finditer(self.source):
            if token["brace"] == "{":
                opened.append({})
                found.append((holder, opened[-1]))
            elif token["brace"]:
                del opened[-1:]
            holder = (token["key"] or "").strip("\"'")
            if opened and token["assigns"] and token["value"]:
                opened[-1].setdefault(holder, token["value"].strip("\"'"))
        return found

    def value(self, key: str) -> Any:
        """Return the value of a dotted key, whatever its letter case, or None. A list of tables counts as one table."""
        value = self.data
        for name in key.lower().split("."):
            tables = (table for table in (value if isinstance(value, list) else [value]) if isinstance(table, dict))
            value = next((inner for table in tables for own, inner in table.items() if own.lower() == name), None)
        return value

    def text(self, *keys: str) -> str:
        """Return the first of `keys` that has a string or a truth value, as text, or ""."""
        for value in map(self.value, keys):
            if isinstance(value, bool):
                return str(value).lower()
            if value and isinstance(value, str):
                return value
        return ""

    def is_set(self, key: str, truth: bool) -> bool:
        """Whether a key is expressly given that truth value."""
        return self.text(key).lower() in (("true", "yes") if truth else ("false", "no"))

    def names(self, key: str) -> list[str]:
        """Return the strings under a key: a single one, a list's items, or the keys of a table or of listed tables."""
        value = self.value(key)
        names: list[str] = []
        for item in value if isinstance(value, list) else [value]:
            if isinstance(item, dict):
                names += item
            elif item and isinstance(item, str):
                names.append(item)
        return names

    def tables(self, key: str) -> list[dict[str, str]]:
        """Return the tables listed under a key, or at the top if it is "", each with only its strings."""
        value = self.value(key) if key else self.data
        listed = value if isinstance(value, list) else []
        return [strings_of(table) for table in listed if isinstance(table, dict)]


def strings_of(table: Any) -> dict[str, str]:
    """Return the entries of a table whose values are strings. Anything but a table has none."""
    return {key: value for key, value in table.items() if isinstance(value, str)} if isinstance(table, dict) else {}


def _load_yaml(source: str) -> Any:
    import yaml

    if max(source.count("["), source.count("{")) > _DEEPEST_NESTING * 10 or "- " * _DEEPEST_NESTING in source:
        return {}  # The parser can crash the process on deep nesting.
    try:
        # The base loader builds only strings, lists and mappings, so a tag such as `!!python/name` does nothing.
        return yaml.load(source, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    except (yaml.YAMLError, RecursionError, ValueError):
        return {}
