"""Read from git's configuration files which further ignore files there are. This works where git does not."""

import os
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from context_mcp.base.files import fingerprint
from context_mcp.base.locations import common_git_folder, git_folder

_SYSTEM_FILES = ("/etc/gitconfig", "/usr/local/etc/gitconfig", "/opt/homebrew/etc/gitconfig")
_MOST_FILES = 100  # Configuration files may include each other.
_MOST_BYTES = 4_000_000
_MOST_LINKS = 10
_SECTION = re.compile(r'\s*\[([\w-]+)(?:[^\]"]|"(?:[^"\\]|\\.)*")*\]')
_SETTING = re.compile(r"\s*([\w-]+)\s*(?:=(.*))?")
_VALUE_PART = re.compile(r'"((?:[^"\\]|\\.)*)"|((?:[^"\\#;]|\\.)+)|[#;].*')


@dataclass
class GitSettings:
    """What git's configuration says about ignoring, for one checkout.

    Every value of `core.excludesFile` is listed, even one that is overridden or under a condition that does not
    hold. One ignore file too many hides a document; one too few would serve a private file.
    """

    exclude_file: str  # The repository's own `info/exclude`.
    global_files: list[str] = field(default_factory=list)
    ignores_case: bool = False
    stamps: dict[str, str] = field(default_factory=dict)  # Of those files, and of the configuration that names them.


def read_settings(checkout: str) -> GitSettings:
    """Return the settings of the checkout whose top folder is `checkout`."""
    own = git_folder(checkout)
    common = own if os.path.isdir(os.path.join(own, "objects")) else common_git_folder(checkout)
    if shared := read_lines(os.path.join(own, "commondir")):  # Also right for a worktree that was moved.
        common = os.path.normpath(os.path.join(own, shared[0]))
    user_folder = os.path.join(os.environ.get("XDG_CONFIG_HOME") or os.path.expanduser("~/.config"), "git")
    settings = GitSettings(os.path.join(common, "info", "exclude"), [os.path.join(user_folder, "ignore")])
    files = [
        *_named_by("GIT_CONFIG_SYSTEM", *_SYSTEM_FILES),
        *_named_by("GIT_CONFIG_GLOBAL", os.path.join(user_folder, "config"), os.path.expanduser("~/.gitconfig")),
        os.path.join(common, "config"),
        os.path.join(own, "config.worktree"),
    ]

    def take(key: str, value: str, folder: str) -> None:
        if key == "core.excludesfile" and value:
            settings.global_files.append(os.path.join(checkout, os.path.expanduser(value)))
        elif key == "core.ignorecase":
            settings.ignores_case |= value.lower() not in ("false", "no", "off", "0")
        elif key in ("include.path", "includeif.path") and len(files) < _MOST_FILES:
            files.append(os.path.join(folder, os.path.expanduser(value)))

    for name, key in os.environ.items():
        if name.startswith("GIT_CONFIG_KEY_"):
            take(key.lower(), os.environ.get(name.replace("KEY", "VALUE"), ""), checkout)
    for file in files:  # The list grows as includes are found.
        settings.stamps.update(_stamps_through_links(file))
        for key, value in _settings_in(file):
            take(key, value, os.path.dirname(file))
    for file in (settings.exclude_file, *settings.global_files):
        settings.stamps.update(_stamps_through_links(file))
    return settings


def read_lines(path: str) -> list[str]:
    """Return the lines of a regular file, or none if it is absent or cannot be read."""
    if not os.path.isfile(path):  # Opening a pipe would block.
        return []
    try:
        with open(path, encoding="utf-8-sig", errors="replace") as file:
            return file.read(_MOST_BYTES).replace("\0", "").splitlines()
    except OSError:
        return []


def _named_by(variable: str, *defaults: str) -> tuple[str, ...]:
    return (os.environ[variable],) if os.environ.get(variable) else defaults


def _stamps_through_links(path: str) -> dict[str, str]:
    """Stamp a file, and what it links to: such files are often links into a repository of dotfiles."""
    stamps = {}
    for _ in range(_MOST_LINKS):
        if path == os.devnull:  # A common way to say "none", and its times may change with every write.
            break
        stamps[path] = fingerprint(path)
        try:
            path = os.path.join(os.path.dirname(path), os.readlink(path))
        except (OSError, ValueError):
            break
    return stamps


def _settings_in(file: str) -> Iterator[tuple[str, str]]:
    """Yield each `section.name`, in lower case and without any subsection, with its value."""
    section = ""
    for line in "\n".join(read_lines(file)).replace("\\\n", "").split("\n"):
        header = _SECTION.match(line)
        if header:
            section = header[1]
        setting = _SETTING.match(line, header.end() if header else 0)
        if setting:
            parts = _VALUE_PART.findall(setting[2] or "")
            value = "".join(quoted or bare for quoted, bare in parts).strip()
            yield f"{section}.{setting[1]}".lower(), re.sub(r"\\(.)", r"\1", value)
