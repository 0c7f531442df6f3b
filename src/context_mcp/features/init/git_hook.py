"""Add a pre-commit drift check that never blocks a commit, and keep whatever hook is already there."""

import os
import re
import shlex
import sys
from collections.abc import Callable
from functools import partial
from urllib.parse import quote

from context_mcp.base.errors import RefusedError
from context_mcp.base.files import inside, write_atomically
from context_mcp.base.git import git, worktrees
from context_mcp.features.init.change import InitChange, between, edited, put
from context_mcp.tree.editing import TextFile

_ARGUMENTS = "check --staged --warn-only"
_ABOUT = "warns about drift before each commit"
_HOOK = "pre-commit"
_KEPT = "pre-commit.before-context-mcp"
_LAUNCHER = "context-mcp"
_SHELL = re.compile(r"#!.*[/ ](?:ba|da|z|k|a)?sh(?:\.exe)?(?:\s.*)?")
_READS_OWN_NAME = re.compile(r"basename\W{1,6}(?:0|PROGRAM_NAME|sys\.argv\[0\]|__file__)|\$\{0##\*/\}")
_BY_HAND = f"Add this line to your pre-commit hook yourself: context-mcp {_ARGUMENTS} || true"


def git_hook(root: str) -> list[InitChange]:
    """Return the changes that install the check: a launcher in the git folder, and the pre-commit hook.

    Raises RefusedError if there is no git repository, or the hook cannot be changed safely.
    """
    top = _git_path(root, "--show-toplevel")
    common = _git_path(root, "--git-common-dir")
    hooks = _git_path(root, "--git-path", "hooks")
    ours = [top, common, *worktrees(root)]  # The folders that belong to this repository.
    is_husky = os.path.basename(hooks) == "_" and os.path.basename(os.path.dirname(hooks)).endswith("husky")
    if is_husky:  # It regenerates `_`, whose scripts hand the ones a level up to `sh`.
        hooks = os.path.dirname(hooks)
    if all(inside(folder, hooks) is None for folder in ours):
        raise RefusedError(f"Git runs hooks from {hooks}, outside this repository. Nothing was written. {_BY_HAND}")
    launcher = _for_display(root, common, _launcher(common))
    hook_changes = _hook_changes(hooks, inside(top, root) or ".", ours, is_husky=is_husky)
    return [launcher, *(_for_display(root, hooks, change) for change in hook_changes)]


def _git_path(root: str, *options: str) -> str:
    """Return the real path that `git rev-parse` gives for these options."""
    answer = git(root, "rev-parse", *options)
    if not answer:
        raise RefusedError(f"--git-hook needs a git repository, and git finds none at {root}. Run git init first.")
    return os.path.realpath(os.path.join(root, answer.removesuffix("\n")))


def _for_display(root: str, folder: str, change: InitChange) -> InitChange:
    """Respell a change's path, which counts from `folder`, so that it counts from the root if it lies within it."""
    path = os.path.join(folder, change.path).removeprefix(os.path.join(root, ""))
    return change._replace(path=path.replace(os.sep, "/"))


def _launcher(common: str) -> InitChange:
    """Return the change that writes a script, in the git folder, which runs this installation of context-mcp.

    A hook's PATH often lacks the program, and a hook that may be committed must not hold a path of this machine.
    """
    python = shlex.quote(sys.executable.replace(os.sep, "/"))
    lines = [
        "#!/bin/sh",
        "# Written by `context-mcp init --git-hook`. -P keeps the repository's own modules out of the import path.",
        f'if [ -x {python} ]; then exec {python} -P -m context_mcp "$@"; fi',
        'exec context-mcp "$@"',
    ]
    file = TextFile.open(common, _LAUNCHER)
    put(file, range(1, len(file.lines) + 1), lines)
    return _executable(common, edited(file, "how the hook finds context-mcp on this machine"))


def _hook_changes(hooks: str, root: str, ours: list[str], *, is_husky: bool) -> list[InitChange]:
    """Return the changes that add the check to the hook in the folder `hooks`, creating or wrapping it.

    `root` is the root's path from the top of the checkout, and `ours` are the repository's own folders.
    """
    path = os.path.join(hooks, _HOOK)
    check = _check_lines(root)
    if os.path.islink(path):  # What it leads to may serve other hooks, or other repositories.
        return _wrapped(hooks, check, _linked_lines(path, ours))
    file = TextFile.open(hooks, _HOOK)
    lines = file.lines
    if not file.exists:
        file.insert_after(0, ["#!/bin/sh", *check])
        return [_executable(hooks, edited(file, _ABOUT))]
    begins = [number for number, line in enumerate(lines, 1) if line.strip() == check[0]]
    ends = [number for number, line in enumerate(lines, 1) if line.strip() == check[-1]]
    span = between(path, begins, ends)
    has_interpreter = bool(lines) and lines[0].startswith("#!")
    is_shell = _SHELL.fullmatch(lines[0]) if has_interpreter else not any("\0" in line for line in lines)
    if span is None and not is_husky and not (is_shell and os.access(path, os.X_OK)):
        return _wrapped(hooks, check, lines)
    # At the top no `exit` or `exec` can skip it, and the script's last command still gives the verdict.
    # Older husky's preamble runs the script anew, so a check above that would run twice.
    preamble = (number for number, line in enumerate(lines, 1) if re.match(r"\. .*husky\.sh", line))
    interpreter_line = 1 if has_interpreter else 0
    first = next(preamble, interpreter_line) + 1
    put(file, span or range(first, first), check)
    return [edited(file, _ABOUT)]


def _linked_lines(link: str, ours: list[str]) -> list[str]:
    """Return the lines of the file that a link leads to, or none if it is outside the repository's folders."""
    for folder in ours:
        path = inside(folder, link)
        if path is not None:
            return TextFile.open(folder, path).lines
    return []


def _check_lines(root: str) -> list[str]:
    """Return the shell lines that run the check, from the begin marker to the end marker."""
    tag = "" if root == "." else f" {quote(root)}"  # One checkout can hold several roots.
    return [
        f"# context-mcp:begin{tag}",
        f"# Runs `context-mcp {_ARGUMENTS}`, which never stops a commit.",
        "(",
        f'  tool="$(git rev-parse --git-common-dir)/{_LAUNCHER}"',
        '  [ -x "$tool" ] || tool=context-mcp',
        f'  command -v "$tool" >/dev/null && "$tool" {_ARGUMENTS} --root {shlex.quote(root)}',
        ") </dev/null || true",
        f"# context-mcp:end{tag}",
    ]


def _wrapped(hooks: str, check: list[str], existing: list[str]) -> list[InitChange]:
    """Return the changes that move aside a hook which cannot take shell lines, and run it after the check."""
    path, kept = os.path.join(hooks, _HOOK), os.path.join(hooks, _KEPT)
    if any(map(_READS_OWN_NAME.search, existing)):
        raise RefusedError(f"{path} depends on its own name, so it cannot be moved aside. {_BY_HAND}")
    if os.path.lexists(kept):
        raise RefusedError(f"{path} would be moved to {_KEPT}, which exists. Remove one of the two.")
    lines = ["#!/bin/sh", *check, f'kept="$(dirname "$0")/{_KEPT}"', 'if [ -x "$kept" ]; then exec "$kept" "$@"; fi']
    preview = TextFile(hooks, _HOOK, None)
    preview.insert_after(0, lines)

    def swap() -> None:
        os.rename(path, kept)
        try:
            write_atomically(path, "\n".join([*lines, ""]).encode(), 0o777)
        except OSError:
            os.rename(kept, path)
            raise

    return [
        InitChange(_KEPT, "create", "the hook that was there, which still decides"),
        InitChange(_HOOK, "update", _ABOUT, preview.diff(), swap),
    ]


def _executable(folder: str, change: InitChange) -> InitChange:
    """Return the change, extended to make its file executable for everyone who can read it."""
    if change.action == "keep":
        return change
    return change._replace(apply=partial(_save_executable, change.apply, os.path.join(folder, change.path)))


def _save_executable(save: Callable[[], None], path: str) -> None:
    save()
    mode = os.stat(path).st_mode
    os.chmod(path, mode | (mode & 0o444) >> 2)
