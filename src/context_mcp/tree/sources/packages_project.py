"""Where a project's packages may lie, and `Installation`, which is what a search for one finds."""

import os
import re
from collections.abc import Iterator, Mapping
from functools import cached_property
from itertools import islice
from typing import Literal, NamedTuple

from context_mcp.base.files import cautious_opener, decode, inside
from context_mcp.base.locations import checkout_of, common_git_folder, upward
from context_mcp.tree.conventions import NEVER_DOCUMENTS

Ecosystem = Literal["npm", "python"]

_MOST_PARTS = 200
_MOST_BYTES = 16_000_000
_HOLDS_NO_PARTS = NEVER_DOCUMENTS | set("dist build out target vendor venv env test tests fixtures examples".split())


class Installation(NamedTuple):
    """One installed package."""

    ecosystem: Ecosystem
    name: str
    folder: str  # A real path: the package's folder for npm, and its `.dist-info` folder for Python.
    description: str  # The file that gives its version.
    watched: tuple[str, ...]  # Paths of which at least one changes when it is installed again.
    working_folder: str = ""  # For a workspace's link or an editable install, the real path of its source code.


class Project:
    """The folders in which to look for the packages of the root `root`. `environ` may name a virtual environment."""

    def __init__(self, root: str, environ: Mapping[str, str]) -> None:
        self.root = root
        self.environ = environ
        self.top = checkout_of(root) or root

    @cached_property
    def _main_top(self) -> str:
        """The top of the main checkout. A worktree often has no packages of its own, or links to the main one's."""
        common = common_git_folder(self.top)
        return os.path.dirname(common) if os.path.basename(common) == ".git" else self.top

    def checkout_with(self, path: str) -> str | None:
        """Return the project's checkout in which `path` really lies, or None if a link leads it out of them."""
        return next((top for top in (self.top, self._main_top) if inside(top, path) is not None), None)

    def places(self) -> Iterator[list[str]]:
        """Yield groups of folders that may hold `node_modules` or an environment, the nearest group first."""
        twin = os.path.normpath(os.path.join(self._main_top, os.path.relpath(self.root, self.top)))
        for root, top in {self.root: self.top, twin: self._main_top}.items():
            above = upward(root)
            yield above[: above.index(top) + 1]
            yield parts_of(root)


def parts_of(root: str) -> list[str]:
    """Return the folders one or two levels below `root`, where a monorepo has `backend` or `apps/web`."""
    first = _subfolders(root)[:_MOST_PARTS]
    second = (folder for parent in first for folder in _subfolders(parent))
    return [*first, *islice(second, _MOST_PARTS - len(first))]


def _subfolders(folder: str) -> list[str]:
    try:
        with os.scandir(folder) as entries:
            found = [entry for entry in entries if entry.is_dir(follow_symlinks=False)]
    except OSError:
        return []
    return sorted(entry.path for entry in found if entry.name[0] != "." and entry.name not in _HOLDS_NO_PARTS)


def read_bytes(path: str) -> bytes | None:
    """Return a regular file's content, or None if it is absent, huge, unreadable or a link."""
    if os.path.islink(path) or not os.path.isfile(path):
        return None
    try:
        with open(path, "rb", opener=cautious_opener) as file:
            return file.read() if os.fstat(file.fileno()).st_size <= _MOST_BYTES else None
    except OSError:
        return None


def read_text(path: str) -> str:
    """Return the text of a file that `read_bytes` can read, or else ""."""
    return decode(read_bytes(path) or b"")


def plain_version(version: object) -> str:
    """Return a package's version if it looks like one. It is someone else's text, and reaches the bundle."""
    return version if isinstance(version, str) and re.fullmatch(r"[\w.+!-]{1,64}", version, re.ASCII) else ""
