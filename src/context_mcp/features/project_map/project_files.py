"""The files that the map may speak of, and readers for them that never fail."""

import json
import re
import tomllib
from collections.abc import Callable
from typing import Any

from context_mcp.base.errors import ContextError
from context_mcp.base.locations import FOLDER
from context_mcp.base.redaction import is_secret_file, redact
from context_mcp.tree import conventions
from context_mcp.tree.listing import ANOTHERS, Listing
from context_mcp.tree.reading import read_text

_LARGEST_BYTES = 1_000_000
_NOISE = re.compile(
    r"(?:^|/)(?:\.(?:idea|vscode|obsidian)|third[-_]?party|[^/]*\.egg-info)/|\.min\.js$|(?:^|/)\.DS_Store$|`"
)
_ABSOLUTE = re.compile(r"(?<![\w.:/*@})\]-])/[\w.-]+/|~/|\b[A-Za-z]:[\\/](?!/)|file:/|:/(?!/)")


class ProjectFiles:
    """Only what a fresh clone has too: nothing ignored, no empty folder, no submodule's content."""

    def __init__(self, listing: Listing) -> None:
        self._listing = listing
        self._texts: dict[str, str] = {}
        self.malformed: set[str] = set()
        private = listing.private | {path for path, reason in listing.skipped.items() if reason == ANOTHERS}
        self.present = {path for path in listing.files - private if not is_secret_file(path)}
        self.present |= {link for link, real in listing.links.items() if real in self.present}
        checkouts = [path.removesuffix("/.git") for path in listing.left_out | listing.files if path.endswith("/.git")]
        submodules = re.findall(r"^[ \t]*path[ \t]*=[ \t]*(.+)", self.text(".gitmodules"), re.M)
        foreign = tuple(f"{folder.strip()}/" for folder in (FOLDER, *checkouts, *submodules))
        self.paths = sorted(
            path
            for path in self.present - listing.links.keys()
            if not (path == ".git" or path.startswith(foreign) or _NOISE.search(path) or conventions.is_fixture(path))
        )
        self.documents = [path for path in self.paths if path in listing.documents]
        self.front_matter_bytes = listing.scope.front_matter_bytes

    def first(self, folder: str, *names: str) -> str:
        """The path of the first of `names` that `folder` holds; empty for none."""
        return next((path for name in names if (path := under(folder, name)) in self.present), "")

    def nearest(self, folder: str, *names: str) -> str:
        """Like `first`, looking upward too: a workspace keeps one lock file for all of its members."""
        return next(filter(None, (self.first(one, *names) for one in (folder, *conventions.folders_above(folder)))), "")

    def text(self, path: str) -> str:
        if path not in self.present:
            return ""
        if path not in self._texts:
            try:
                self._texts[path] = read_text(self._listing.root, self._listing.real(path), _LARGEST_BYTES)
            except ContextError:
                self._texts[path] = ""
        return self._texts[path]

    def json(self, path: str) -> dict[str, Any]:
        return self._parsed(path, json.loads)

    def toml(self, path: str) -> dict[str, Any]:
        return self._parsed(path, tomllib.loads)

    def _parsed(self, path: str, parse: Callable[[str], object]) -> dict[str, Any]:
        try:
            return table(parse(self.text(path)))
        except (ValueError, RecursionError):
            if self.text(path).strip():
                self.malformed.add(path)
            return {}


def under(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder else name


def table(value: object, *keys: str) -> dict[str, Any]:
    """The table at `keys`; empty wherever the file has some other shape."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


def quotable(value: object) -> str:
    """A project's own words on one line; empty if they hold a secret or a path of someone's machine."""
    text = " ".join(value[:2000].split()) if isinstance(value, str) else ""
    return text if text.isprintable() and redact(text) == text and not _ABSOLUTE.search(text) else ""
