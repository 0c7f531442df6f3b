"""What one run of `check` hands to the next, so that work is repeated only where its inputs have changed."""

import marshal
import os
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any

from context_mcp.base.files import TOO_RECENT, digest, fingerprint, read_cache, write_cache
from context_mcp.base.git import git
from context_mcp.tree.history.paths import git_fingerprint
from context_mcp.tree.index.cache import FORMAT
from context_mcp.version import __version__

_FILE = "drift-memo.bin"


class Memo:
    """Values by name, each with its premise: a string that changes whenever any input of the value does.

    Values are plain data that `marshal` takes. One that a run neither gets nor puts is not saved again.

    Args:
        root: The tree's root.
        folder: The index's folder, where the memo is kept. With None, it starts empty and is not saved.
    """

    def __init__(self, root: str, folder: str | None) -> None:
        self.is_kept = folder is not None
        self._root = root
        self._file = os.path.join(folder or "", _FILE)
        self._earlier: dict[str, tuple[str, bytes]] = {}
        self._used: dict[str, tuple[str, bytes]] = {}
        if self.is_kept:
            with suppress(EOFError, ValueError, TypeError):
                build, earlier = marshal.loads(read_cache(self._file) or b"")
                self._earlier = earlier if build == self._build else {}

    def get(self, name: str, premise: str) -> Any:
        """Return the value that an earlier run put under this name and premise, or None."""
        known = self._earlier.get(name)
        if known is None or known[0] != premise:
            return None
        self._used[name] = known
        return marshal.loads(known[1])

    def put(self, name: str, premise: str, value: Any) -> None:
        """Keep a value for the next run."""
        if self.is_kept:
            self._used[name] = premise, marshal.dumps(value)

    def save(self) -> None:
        """Write the memo, if it is kept and has changed. A failure to write is ignored."""
        if self.is_kept and self._used != self._earlier:
            write_cache(self._file, marshal.dumps((self._build, self._used)))

    @cached_property
    def head(self) -> str:
        """A premise for whatever depends on git's history."""
        known = git_fingerprint(self._root)
        return os.urandom(8).hex() if known == TOO_RECENT else known

    def history(self, *arguments: str) -> str | None:
        """Return what `git` returns for a command whose output depends only on the history of HEAD."""
        name, head = f"git {arguments}", self.head
        output: str | None = self.get(name, head)
        if output is None:
            output = git(self._root, *arguments)
            self.put(name, head, output)
        return output

    @cached_property
    def _build(self) -> str:
        """Identify the code of the checks. Two installations from git can have one version number."""
        files = sorted(map(str, Path(__file__).parent.rglob("*.py")))
        return digest(repr((__version__, FORMAT, list(map(fingerprint, files)))))
