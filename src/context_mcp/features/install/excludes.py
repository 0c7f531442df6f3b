"""Keep a private installation's files out of `git status`, through the repository's own `info/exclude`.

All of a repository's worktrees share that file, so each installation has a block of its own in it.
"""

import os
import re

from context_mcp.base.errors import RefusedError
from context_mcp.base.git import GitError, git, run_git
from context_mcp.base.locations import checkout_of, git_folder
from context_mcp.features.install.settings import EditedFile


def is_tracked(file: EditedFile) -> bool:
    """Return whether git tracks the file, or a submodule that holds it. Raises RefusedError if git cannot say."""
    if file.is_users or checkout_of(file.root) is None:
        return False
    path = file.file.path  # Where any link leads.
    listed = _ask(file.root, "--literal-pathspecs", "ls-files", "-z", "--", path.partition("/")[0]).split("\0")
    return any(f"{path}/".startswith(f"{name}/") for name in listed if name)


def can_hide(file: EditedFile, *, is_shared: bool) -> bool:
    """Return whether the file can be written and leave `git status` as it is.

    `is_shared` says that teams commit such files. One that is waiting to be committed must not be hidden.
    """
    if file.is_users or checkout_of(file.root) is None:
        return True
    if is_tracked(file):
        return False
    match = git(file.root, "check-ignore", "--verbose", "--", f"./{file.file.path}") or ""
    if re.match(r".*?:\d+:!", match):  # A .gitignore asks for it, and outranks info/exclude.
        return False
    return bool(match) or not (is_shared and file.file.exists)


class Excludes(EditedFile):
    """The exclude file of the checkout that holds `root`, and one client's block in it."""

    def __init__(self, root: str, checkout: str, client: str) -> None:
        path = _ask(checkout, "rev-parse", "--git-path", "info/exclude").removesuffix("\n")
        super().__init__(root, os.path.normpath(os.path.join(checkout, path)))
        self._checkout = checkout
        # It holds no absolute path, so that it is still found after the repository has been moved.
        self.part = f"{client} {os.path.basename(git_folder(checkout))!a} {os.path.relpath(root, checkout)!a}"

    @classmethod
    def of(cls, root: str, client: str) -> "Excludes | None":
        """Return the exclude file for `root`, or None if it is in no checkout."""
        checkout = checkout_of(root)
        return cls(root, checkout, client) if checkout else None

    def hide(self, files: list[EditedFile]) -> None:
        """Make the block list those of `files` that are in the repository. With none, there is no block."""
        start, end = f"# context-mcp install --local: {self.part}\n", "# end of context-mcp\n"
        patterns = "".join(self._pattern(file) for file in files if not file.is_users)
        block = f"{start}{patterns}{end}" if patterns else ""
        old = re.search(f"{re.escape(start)}(?:/.*\n)*(?:{re.escape(end)})?", self.text)
        self.text = self.text.replace(old[0], block) if old else self.text + block

    def _pattern(self, file: EditedFile) -> str:
        """Return the line that matches this file and no other."""
        path = os.path.relpath(os.path.join(file.root, file.file.path), self._checkout).replace(os.sep, "/")
        return "/" + re.sub(r"([\\*?\[])", r"\\\1", path).replace("\n", "?") + "\n"


def _ask(folder: str, *arguments: str) -> str:
    try:
        return run_git(folder, *arguments)
    except GitError as error:
        raise RefusedError(f"--local must ask git what it tracks, but {error}. {error.remedy}") from None
