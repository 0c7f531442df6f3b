"""The files that the map may mention, and readers for them that never raise."""

import json
import re
import tomllib
from collections.abc import Callable
from typing import Any

from context_mcp.base.errors import ContextError
from context_mcp.base.locations import FOLDER
from context_mcp.base.nested import table_at
from context_mcp.base.redaction import is_secret_file, redact
from context_mcp.tree import conventions
from context_mcp.tree.listing import OTHERS_PRIVATE_ENTRY, Listing
from context_mcp.tree.reading import read_text

_LARGEST_BYTES = 1_000_000
_NOISE = re.compile(
    r"(?:^|/)(?:\.(?:idea|vscode|obsidian)|third[-_]?party|[^/]*\.egg-info)/|\.min\.js$|(?:^|/)\.DS_Store$|`"
)
_ABSOLUTE = re.compile(r"(?<![\w.:/*@})\]-])/[\w.-]+/|~/|\b[A-Za-z]:[\\/](?!/)|file:/|:/(?!/)")


class ProjectFiles:
    """The project's files as a fresh clone has them: nothing ignored, private or inside a submodule.

    `present` holds every path that may be read. `paths` is sorted, and leaves out links, fixtures and editor files.
    `malformed` collects the files that could not be parsed.
    """

    def __init__(self, listing: Listing) -> None:
        self._listing = listing
        self._texts: dict[str, str] = {}
        self.malformed: set[str] = set()
        private = listing.private | {path for path, reason in listing.skipped.items() if reason == OTHERS_PRIVATE_ENTRY}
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
        """Return the path of the first of `names` that `folder` holds, or an empty string."""
        paths = (under(folder, name) for name in names)
        return next((path for path in paths if path in self.present), "")

    def nearest(self, folder: str, *names: str) -> str:
        """Like `first`, but look in the folders above too. A workspace keeps one lock file for all of its members."""
        for candidate in (folder, *conventions.folders_above(folder)):
            if path := self.first(candidate, *names):
                return path
        return ""

    def text(self, path: str) -> str:
        """Return a file's text, or an empty string if it is absent or unreadable."""
        if path not in self.present:
            return ""
        if path not in self._texts:
            try:
                self._texts[path] = read_text(self._listing.root, self._listing.real(path), _LARGEST_BYTES)
            except ContextError:
                self._texts[path] = ""
        return self._texts[path]

    def json(self, path: str) -> dict[str, Any]:
        """Return the object in a JSON file. It is empty if the file is absent or malformed."""
        return self._parsed(path, json.loads)

    def toml(self, path: str) -> dict[str, Any]:
        """Return the table in a TOML file. It is empty if the file is absent or malformed."""
        return self._parsed(path, tomllib.loads)

    def _parsed(self, path: str, parse: Callable[[str], object]) -> dict[str, Any]:
        try:
            return table_at(parse(self.text(path)))
        except (ValueError, RecursionError):
            if self.text(path).strip():
                self.malformed.add(path)
            return {}


def under(folder: str, name: str) -> str:
    """Join a folder, which is empty for the root, and a name."""
    return f"{folder}/{name}" if folder else name


def quotable(value: object) -> str:
    """Return a project's text on one line, or an empty string if it holds a secret or an absolute path."""
    if not isinstance(value, str):
        return ""
    text = " ".join(value[:2000].split())
    if not text.isprintable() or redact(text) != text or _ABSOLUTE.search(text):
        return ""
    return text
