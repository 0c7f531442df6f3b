"""Ask git which source files have changed, since no event names the files that a shell command edits."""

import os
from contextlib import suppress

from context_mcp.base.git import GitError, run_git, without_programs
from context_mcp.base.locations import checkout_of
from context_mcp.tree.conventions import is_source_code

_GIT_SECONDS = 2  # A person is waiting for the prompt to be taken.


def changed_since(root: str, since: float) -> list[str]:
    """Return the source files under `root` that were written after the time `since`, latest first.

    Only files that differ from HEAD count, and those of commits made since. A switch of branch is no edit.
    The list is empty where git cannot say.
    """
    checkout = checkout_of(root)
    if checkout is None:
        return []
    listed: list[str] = []  # From the top of the checkout.
    with suppress(GitError):
        status = "status", "--porcelain", "-z", "--no-renames", "--untracked-files=all", "--ignore-submodules=all"
        output = run_git(root, *without_programs(root), *status, "--", ".", seconds=_GIT_SECONDS)
        listed += [entry[3:] for entry in output.split("\0")]
        log = "log", f"--since=@{int(since)}", "--format=", "--name-only", "-z", "--no-renames", "--no-relative"
        listed += run_git(root, *log, "--", ".", seconds=_GIT_SECONDS).split("\0")
    written = {}
    for path in filter(is_source_code, listed):
        absolute = os.path.join(checkout, path)
        with suppress(OSError):  # It was deleted.
            written[os.path.relpath(absolute, root).replace(os.sep, "/")] = os.lstat(absolute).st_mtime
    return sorted((path for path, time in written.items() if time > since), key=lambda path: -written[path])
