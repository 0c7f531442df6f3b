"""Add a pre-commit check that never blocks, beside whatever hook is there."""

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
    top, common, hooks = (
        _ask(root, *question) for question in (["--show-toplevel"], ["--git-common-dir"], ["--git-path", "hooks"])
    )
    ours = [top, common, *worktrees(root)]
    is_husky = os.path.basename(hooks) == "_" and os.path.basename(os.path.dirname(hooks)).endswith("husky")
    if is_husky:  # It regenerates `_`, whose scripts hand the ones a level up to `sh`.
        hooks = os.path.dirname(hooks)
    if all(inside(folder, hooks) is None for folder in ours):
        raise RefusedError(f"Git runs hooks from {hooks}, outside this repository. Nothing was written. {_BY_HAND}")
    changes = [
        (common, _launcher(common)),
        *((hooks, change) for change in _hook(hooks, inside(top, root) or ".", ours, is_husky=is_husky)),
    ]
    return [change._replace(path=_shown(root, os.path.join(folder, change.path))) for folder, change in changes]


def _ask(root: str, *question: str) -> str:
    answer = git(root, "rev-parse", *question)
    if not answer:
        raise RefusedError(f"--git-hook needs a git repository, and git finds none at {root}. Run git init first.")
    return os.path.realpath(os.path.join(root, answer.removesuffix("\n")))


def _shown(root: str, path: str) -> str:
    return path.removeprefix(os.path.join(root, "")).replace(os.sep, "/")


def _launcher(common: str) -> InitChange:
    """A hook's PATH often lacks this program, and a hook may be committed. So the git folder keeps its location."""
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


def _hook(hooks: str, root: str, ours: list[str], *, is_husky: bool) -> list[InitChange]:
    path, check = os.path.join(hooks, _HOOK), _check(root)
    if os.path.islink(path):  # What it leads to may serve other hooks, or other repositories.
        known = next(((one, real) for one in ours if (real := inside(one, path)) is not None), None)
        return _wrapped(hooks, check, TextFile.open(*known).lines if known else [])
    file = TextFile.open(hooks, _HOOK)
    lines = file.lines
    if not file.exists:
        file.insert_after(0, ["#!/bin/sh", *check])
        return [_executable(hooks, edited(file, _ABOUT))]
    begins, ends = ([at for at, line in enumerate(lines, 1) if line.strip() == mark] for mark in (check[0], check[-1]))
    span = between(path, begins, ends)
    has_interpreter = bool(lines) and lines[0].startswith("#!")
    is_shell = _SHELL.fullmatch(lines[0]) if has_interpreter else not any("\0" in line for line in lines)
    if span is None and not is_husky and not (is_shell and os.access(path, os.X_OK)):
        return _wrapped(hooks, check, lines)
    # At the top no `exit` or `exec` can skip it, and the script's last command still gives the verdict.
    # Older husky's preamble runs the script anew, so a check above that would run twice.
    preamble = (at for at, line in enumerate(lines, 1) if re.match(r"\. .*husky\.sh", line))
    first = next(preamble, int(has_interpreter)) + 1
    put(file, span or range(first, first), check)
    return [edited(file, _ABOUT)]


def _check(root: str) -> list[str]:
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
    """Move aside a hook that shell lines cannot be added to, and end by running it."""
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
    if change.action == "keep":
        return change
    return change._replace(apply=partial(_save_executable, change.apply, os.path.join(folder, change.path)))


def _save_executable(save: Callable[[], None], path: str) -> None:
    save()
    mode = os.stat(path).st_mode
    os.chmod(path, mode | (mode & 0o444) >> 2)
