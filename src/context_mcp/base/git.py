"""Run git safely: with the settings off by which a repository could make it execute something."""

import os
import re
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence

from context_mcp.base.programs import find_program

_TIMEOUT_SECONDS = 120
_BLOBS_AT_ONCE = 200
_SWITCHES = {"filter": ("clean=", "smudge=", "process=", "required=false"), "hook": ("enabled=false",)}
_SAFE = ("-c", "core.fsmonitor=false", "-c", "core.quotepath=false", "-c", "log.showSignature=false", "--no-pager")
# Set by git for its own hooks; they would point every call at that one repository.
_INHERITED = ("GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_PREFIX", "GIT_INDEX_FILE")


class GitError(Exception):
    """Git gave no answer. The message says why, and `remedy` what a person can do about it."""

    def __init__(self, reason: str, remedy: str, *, status: int | None = None) -> None:
        super().__init__(reason)
        self.remedy = remedy
        self.status = status  # Git's exit status.
        self.exited = status is not None  # Whether git ran to its end.


def git_program() -> str:
    """Return the name by which to start git. Raises FileNotFoundError on Windows, where a bare name is unsafe."""
    if sys.platform != "win32":
        return "git"
    if program := find_program("git.exe"):
        return program
    raise FileNotFoundError("git.exe")


def git(folder: str, *arguments: str, variables: Mapping[str, str] | None = None) -> str | None:
    """Run git in `folder`, with extra environment `variables`. Return its output, or None if it is missing or fails."""
    try:
        return run_git(folder, *arguments, variables=variables)
    except GitError:
        return None


def run_git(
    folder: str,
    *arguments: str,
    variables: Mapping[str, str] | None = None,
    seconds: float = _TIMEOUT_SECONDS,
    stdin: str = "",
) -> str:
    """Return what git prints. Raises GitError if it is missing, fails, or takes longer than `seconds`."""
    output = run_git_bytes(folder, *arguments, variables=variables, seconds=seconds, stdin=stdin)
    return output.decode("utf-8", "surrogateescape")


def run_git_bytes(
    folder: str,
    *arguments: str,
    variables: Mapping[str, str] | None = None,
    seconds: float = _TIMEOUT_SECONDS,
    stdin: str = "",
) -> bytes:
    """The same as `run_git`, for output that is not text."""
    import subprocess  # Most hooks never run git. See `hooks/__init__.py`.

    environ = {name: value for name, value in os.environ.items() if name not in _INHERITED}
    environ.update(variables or {})
    try:
        done = subprocess.run(
            [git_program(), *_SAFE, "-C", folder, *arguments],
            input=stdin.encode("utf-8", "surrogateescape"),
            capture_output=True,
            timeout=seconds,
            env={**environ, "GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0", "GIT_NO_LAZY_FETCH": "1"},
        )
    except subprocess.TimeoutExpired:
        raise GitError(f"it took over {seconds:g} s", "Run `git status` there to see what is slow.") from None
    except (OSError, ValueError) as error:
        raise GitError("it is not installed, or cannot be started", "Install git, and put it on PATH.") from error
    if done.returncode != 0:
        complaint = done.stderr.decode("utf-8", "replace").strip().partition("\n")[0][:200]
        remedy = "Run `git status` there as the same user. If another user owns the checkout, add it to safe.directory."
        raise GitError(f"it failed with {complaint or done.returncode!r}", remedy, status=done.returncode)
    return done.stdout


def without_programs(folder: str) -> list[str]:
    """Return the options that switch off each filter and hook in git's configuration. Raises GitError.

    Pass them before any command that looks into the working files.
    """
    keys = run_git(folder, "config", "--list", "--name-only", "-z")
    settings = [f"core.hooksPath={os.devnull}"]
    for section, name in sorted(set(re.findall(r"(?:^|\0)(filter|hook)\.([^\0]*)\.", keys))):
        if "=" in name:  # `git -c` cannot spell such a name.
            raise GitError(f"its {section} {name!r} cannot be switched off", "Rename it in git's configuration.")
        settings += [f"{section}.{name}.{switch}" for switch in _SWITCHES[section]]
    return [word for setting in settings for word in ("-c", setting)]


def read_blobs(folder: str, names: Sequence[str], largest_bytes: int) -> Iterator[tuple[str, bytes]]:
    """Yield each name, such as a blob's id or `HEAD:./path`, with its content. Raises GitError.

    A name is left out if it is missing, is no file, or is over `largest_bytes`. No name may hold a line break.
    """
    if not names:
        return
    listed = run_git(folder, "cat-file", "--batch-check", stdin="\n".join(names) + "\n").split("\n")
    matches = ((name, re.fullmatch(r"(\w+) blob (\d+)", line)) for name, line in zip(names, listed, strict=False))
    blobs = [(name, found[1], int(found[2])) for name, found in matches if found and int(found[2]) <= largest_bytes]
    for first in range(0, len(blobs), _BLOBS_AT_ONCE):
        batch = blobs[first : first + _BLOBS_AT_ONCE]
        output = run_git_bytes(folder, "cat-file", "--batch", stdin="".join(f"{blob}\n" for _, blob, _ in batch))
        position = 0
        for name, _, size in batch:
            start = output.index(b"\n", position) + 1
            yield name, output[start : start + size]
            position = start + size + 1


def ignored_among(folder: str, paths: Iterable[str]) -> set[str]:
    """Return those of the paths that git ignores now, whether or not they exist. Raises GitError.

    A tracked file is never ignored. A path beneath a symbolic link counts as ignored, since git will not judge it.
    """
    paths = set(paths)
    top = os.path.realpath(folder)
    parents = {os.path.dirname(path) for path in paths}
    absolute = {parent: os.path.normpath(os.path.join(top, parent)) for parent in parents}
    linked = {parent for parent, place in absolute.items() if os.path.realpath(place) != place}
    unjudged = {path for path in paths if os.path.dirname(path) in linked}
    if paths == unjudged:
        return unjudged
    # With its index, git would refuse a path that now lies in a submodule. `./` keeps a leading colon literal.
    asked = "".join(f"./{path}\0" for path in paths - unjudged)
    try:
        output = run_git(folder, "check-ignore", "--no-index", "--stdin", "-z", stdin=asked)
    except GitError as error:
        if error.status == 1:  # None is ignored.
            return unjudged
        raise
    matching = {path.removeprefix("./") for path in output.split("\0") if path}
    return unjudged | matching.difference(run_git(folder, "ls-files", "-z").split("\0"))


def worktrees(folder: str) -> list[str]:
    """Return the real paths of the checkouts that git lists for the repository that holds `folder`."""
    lines = (git(folder, "worktree", "list", "--porcelain") or "").split("\n")
    return [os.path.realpath(line.removeprefix("worktree ")) for line in lines if line.startswith("worktree ")]


def settings_environment() -> list[tuple[str, str]]:
    """Return the variables that choose git's settings. What was cached under other values may not hold."""
    names = ("HOME", "XDG_CONFIG_HOME")
    return sorted(
        (name, value) for name, value in os.environ.items() if name in names or name.startswith("GIT_CONFIG_")
    )
