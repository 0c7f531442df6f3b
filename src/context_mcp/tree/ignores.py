"""Tell which paths git ignores.

Git is asked where it answers. Elsewhere the ignore files, and the git configuration that names them, are read here.
Where the two could differ, the answer given here is "ignored", so that a failure of git never serves a private file.
"""

import os
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from context_mcp.base.files import fingerprint
from context_mcp.base.git import GitError, git, run_git
from context_mcp.base.locations import common_git_folder, git_folder, upward
from context_mcp.tree.conventions import NEVER_DOCUMENTS, folder_of

IsIgnored = Callable[[str], bool]

_GIT_SECONDS = 10  # Half of what a call to the server may wait.


_SYSTEM_FILES = ("/etc/gitconfig", "/usr/local/etc/gitconfig", "/opt/homebrew/etc/gitconfig")
_MOST_FILES = 100  # Configuration files may include each other.
_MOST_BYTES = 4_000_000
_MOST_LINKS = 10
_SECTION = r'\s*\[([\w-]+)(?:[^\]"]|"(?:[^"\\]|\\.)*")*\]'
_SETTING = re.compile(r"\s*([\w-]+)\s*(?:=(.*))?")
_VALUE_PART = r'"((?:[^"\\]|\\.)*)"|((?:[^"\\#;]|\\.)+)|[#;].*'


class IgnoreRules(NamedTuple):
    """What is ignored beneath one folder."""

    is_ignored: IsIgnored  # Takes a path from the root.
    sources: dict[str, str]  # The fingerprints of the files outside the walk whose change can alter the answer.
    notice: str = ""  # A warning for a person, if the rules could not be had in the usual way.
    named_by_git: frozenset[str] = frozenset()  # The ignored paths, if there is no notice.


@dataclass
class GitSettings:
    """What git's configuration says about ignoring, for one checkout.

    Every value of `core.excludesFile` is listed, even one that is overridden or under a condition that does not
    hold. One ignore file too many hides a document; one too few would serve a private file.
    """

    exclude_file: str  # The repository's own `info/exclude`.
    global_files: list[str] = field(default_factory=list)
    ignores_case: bool = False
    fingerprints: dict[str, str] = field(
        default_factory=dict
    )  # Of those files, and of the configuration that names them.


def everything(_path: str) -> bool:
    """Ignore every path. This is the rule beneath an ignored folder, and wherever the real rules are unknown."""
    return True


def in_checkout(root: str, folder: str, checkout: str) -> IgnoreRules:
    """Return the rules beneath `folder`, which lies in the git checkout whose top is `checkout`."""
    absolute = os.path.normpath(os.path.join(root, folder))
    settings = _read_settings(checkout)
    above = [os.path.join(parent, ".gitignore") for parent in _folders_up_to(absolute, checkout)[1:]]
    sources = settings.fingerprints | {file: fingerprint(file) for file in (index_file(checkout), *above)}
    notice = unreadable_notice(absolute, [settings.exclude_file, *above])
    if notice:
        return IgnoreRules(everything, sources, notice)
    try:
        named = _from_git(root, folder)
    except GitError as error:
        notice = (
            f"Git cannot say what is ignored in {absolute}: {error}. The ignore files were read without it, so a file "
            f"that any of them matches is not served, even if it is tracked. {error.remedy}"
        )
        return IgnoreRules(_from_every_file(root, folder, checkout, settings), sources, notice)
    if named is None:
        # Whoever chose an ignored folder as the root means it to be served. A home folder's checkout often ignores `*`.
        notice = (
            f"The checkout {checkout} ignores all of {absolute}. It is served because it is the root, under its own "
            ".gitignore files and the global ignore file. If that is not meant, pass another --root."
        )
        return IgnoreRules(from_files(root, folder, _patterns_in(settings.global_files)), sources, notice)
    return IgnoreRules(named.__contains__, sources, named_by_git=named)


def index_file(checkout: str) -> str:
    """Return the path of git's index for a checkout. It bears on what is ignored, since no tracked file is."""
    return os.path.join(git_folder(checkout), "index")


def unreadable_notice(folder: str, files: Sequence[str]) -> str:
    """Return a notice if one of these ignore files may exist and cannot be read, else an empty string."""
    for file in files:
        try:
            os.close(os.open(file, os.O_RDONLY | getattr(os, "O_NONBLOCK", 0)))
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError as error:
            return (
                f"{file} cannot be read ({error.strerror}), so everything in {folder} counts as ignored. "
                "Make that file readable."
            )
    return ""


def from_files(root: str, folder: str, patterns: Sequence[str] = ()) -> IsIgnored:
    """Return the rule given by the `.gitignore` files in and beneath `folder`, and by further `patterns`."""
    absolute = os.path.normpath(os.path.join(root, folder))
    kept = _kept_paths(root, absolute, absolute, patterns, ignores_case=False)
    return lambda path: path not in kept


def _from_git(root: str, folder: str) -> frozenset[str] | None:
    """Return the paths that git ignores, or None if it ignores the folder whole. Raises GitError."""
    absolute = os.path.join(root, folder)
    try:
        output = run_git(absolute, "ls-files", "-z", "-oi", "--exclude-standard", "--directory", seconds=_GIT_SECONDS)
    except GitError as error:
        # Some versions of git fail when they are run deep within an ignored folder.
        if error.exited and git(absolute, "check-ignore", "-q", ".") is not None:
            return None
        raise
    if output == "./\0":
        return None
    prefix = f"{folder}/" if folder else ""
    listed = {prefix + path.rstrip("/") for path in output.split("\0") if path}
    # Git also lists a folder that merely holds nothing but ignored files. A new file there would count.
    return frozenset(listed - {folder_of(path) for path in listed})


def _from_every_file(root: str, folder: str, checkout: str, settings: GitSettings) -> IsIgnored:
    """Stand in for git. Without its index, a folder that is ignored whole cannot be told from a tracked one."""
    patterns = _patterns_in([settings.exclude_file, *settings.global_files])
    absolute = os.path.normpath(os.path.join(root, folder))
    kept = _kept_paths(root, absolute, checkout, patterns, ignores_case=settings.ignores_case)
    return lambda path: path not in kept


def _patterns_in(files: Sequence[str]) -> list[str]:
    """Return the patterns that ignore something. Exceptions (`!`) are dropped, which can only hide more."""
    return [line for file in files for line in _read_lines(file) if line.strip() and line[0] not in "#!"]


def _kept_paths(root: str, folder: str, top: str, patterns: Sequence[str], *, ignores_case: bool) -> set[str]:
    """Return the paths beneath `folder` that neither `patterns` nor any `.gitignore` from `top` down ignores."""
    import rignore  # Needed only where git cannot answer.

    way_down = set(_folders_up_to(folder, top))
    beneath = os.path.join(folder, "")
    root_prefix = os.path.join(root, "")

    def is_left_out(entry: Path) -> bool:
        if str(entry) in way_down:
            return False
        return entry.name in NEVER_DOCUMENTS or not str(entry).startswith(beneath)

    # Of rignore's ways to add patterns, only overrides are anchored at the top of the walk. There `!` means "ignore".
    overrides = [f"!{_as_glob(pattern, ignores_case)}" for pattern in patterns]
    walker = rignore.walk(
        Path(top),
        ignore_hidden=False,
        read_ignore_files=False,
        read_parents_ignores=False,
        read_git_exclude=False,
        read_global_git_ignore=False,
        require_git=False,
        case_insensitive=ignores_case,
        overrides=[override for override in overrides if _is_valid(override, top)],
        should_exclude_entry=is_left_out,
    )
    kept: set[str] = set()
    while True:
        try:
            kept.add(str(next(walker)).removeprefix(root_prefix).replace(os.sep, "/"))
        except StopIteration:
            return kept
        except (OSError, ValueError):  # Our own walk names the folders that cannot be read.
            continue


def _as_glob(pattern: str, ignores_case: bool) -> str:
    """Spell one of git's patterns for rignore, which takes braces for alternatives and minds case in overrides."""

    def respell(match: re.Match[str]) -> str:
        text = match[0]
        if text in ("{", "}"):
            return f"\\{text}"
        return f"[{text.lower()}{text.upper()}]" if ignores_case and text.isalpha() else text

    return re.sub(r"\\.|\[[^\]]{1,100}\]|[{}a-zA-Z]", respell, pattern)


def _is_valid(override: str, top: str) -> bool:
    """Return whether rignore accepts a pattern. It would refuse the whole walk, where git just matches nothing."""
    import rignore

    try:
        rignore.walk(Path(top), overrides=[override], read_global_git_ignore=False)
    except (ValueError, OSError):
        return False
    return True


def _folders_up_to(folder: str, top: str) -> list[str]:
    """Return `folder` and each folder above it, as far as `top`."""
    folders = upward(folder)
    return folders[: folders.index(top) + 1]


def _read_settings(checkout: str) -> GitSettings:
    """Return the settings of the checkout whose top folder is `checkout`."""
    own = git_folder(checkout)
    common = own if os.path.isdir(os.path.join(own, "objects")) else common_git_folder(checkout)
    if shared := _read_lines(os.path.join(own, "commondir")):  # Also right for a worktree that was moved.
        common = os.path.normpath(os.path.join(own, shared[0]))
    user_folder = os.path.join(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git")
    settings = GitSettings(os.path.join(common, "info", "exclude"), [os.path.join(user_folder, "ignore")])
    files = [
        *_named_by("GIT_CONFIG_SYSTEM", *_SYSTEM_FILES),
        *_named_by("GIT_CONFIG_GLOBAL", os.path.join(user_folder, "config"), os.path.expanduser("~/.gitconfig")),
        os.path.join(common, "config"),
        os.path.join(own, "config.worktree"),
    ]

    def apply(key: str, value: str, folder: str) -> None:
        if key == "core.excludesfile" and value:
            settings.global_files.append(os.path.join(checkout, os.path.expanduser(value)))
        elif key == "core.ignorecase":
            settings.ignores_case |= value.lower() not in ("false", "no", "off", "0")
        elif key in ("include.path", "includeif.path") and len(files) < _MOST_FILES:
            files.append(os.path.join(folder, os.path.expanduser(value)))

    for name, key in os.environ.items():
        if name.startswith("GIT_CONFIG_KEY_"):
            apply(key.lower(), os.environ.get(name.replace("KEY", "VALUE"), ""), checkout)
    for file in files:  # The list grows as includes are found.
        settings.fingerprints.update(_fingerprints_through_links(file))
        for key, value in _settings_in(file):
            apply(key, value, os.path.dirname(file))
    for file in (settings.exclude_file, *settings.global_files):
        settings.fingerprints.update(_fingerprints_through_links(file))
    return settings


def _read_lines(path: str) -> list[str]:
    """Return the lines of a regular file, or none if it is absent or cannot be read."""
    if not os.path.isfile(path):  # Opening a pipe would block.
        return []
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            return file.read(_MOST_BYTES).replace("\0", "").splitlines()
    except OSError:
        return []


def _named_by(variable: str, *defaults: str) -> tuple[str, ...]:
    """Return the file that an environment variable names, or else `defaults`."""
    return (os.environ[variable],) if os.environ.get(variable) else defaults


def _fingerprints_through_links(path: str) -> dict[str, str]:
    """Fingerprint a file, and what it links to: such files are often links into a repository of dotfiles."""
    fingerprints = {}
    for _ in range(_MOST_LINKS):
        if path == os.devnull:  # A common way to say "none", and its times may change with every write.
            break
        fingerprints[path] = fingerprint(path)
        try:
            path = os.path.join(os.path.dirname(path), os.readlink(path))
        except (OSError, ValueError):
            break
    return fingerprints


def _settings_in(file: str) -> Iterator[tuple[str, str]]:
    """Yield each `section.name`, in lower case and without any subsection, with its value."""
    section = ""
    for line in "\n".join(_read_lines(file)).replace("\\\n", "").split("\n"):
        header = re.match(_SECTION, line)
        if header:
            section = header[1]
        setting = _SETTING.match(line, header.end() if header else 0)
        if setting:
            parts = re.findall(_VALUE_PART, setting[2] or "")
            value = "".join(quoted or bare for quoted, bare in parts).strip()
            yield f"{section}.{setting[1]}".lower(), re.sub(r"\\(.)", r"\1", value)
