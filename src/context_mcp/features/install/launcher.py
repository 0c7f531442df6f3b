"""Choose the command that starts this installation from a client, which may not share the terminal's PATH."""

import os
import re
import shlex
import subprocess
import sys
import sysconfig
from typing import NamedTuple

from context_mcp.base.clients import InstallTarget
from context_mcp.base.errors import UsageError
from context_mcp.base.locations import Locations
from context_mcp.base.programs import find_program

_NAME = "context-mcp"
_INSTALL_FOR_GOOD = f"Install {_NAME} with `uv tool install` or `pipx install`, and run this again."
_POWERSHELL_QUOTES = "'\u2018\u2019\u201a\u201b"  # It takes typographic quotes for plain ones.
_POWERSHELL_WORD = re.compile(rf"'((?:[^{_POWERSHELL_QUOTES}]|[{_POWERSHELL_QUOTES}]{{2}})*)'|\"([^\"]*)\"|(\S+)")


class Launcher(NamedTuple):
    """The words of a command that starts context-mcp, and any warnings about it for the user."""

    words: list[str]
    notes: list[str]


def choose_launcher(locations: Locations, given: str | None) -> Launcher:
    """Return the command `given` with `--command`, or else the most portable one that runs this installation."""
    if given is not None:
        return _given(locations, given)
    script = _own_script()
    found = find_program(_NAME, path=_lasting_path(locations))
    if script and found and os.path.samefile(script, found):
        return Launcher([_NAME], [])
    # Without -P, a file in the repository could stand in for one of our imports.
    words = [script] if script else [sys.executable, "-P", "-m", "context_mcp"]
    if any(part.startswith(("archive-v", "environments-v")) or part == ".cache" for part in sys.prefix.split(os.sep)):
        return Launcher(words, [f"{words[0]} is in a cache, and may be cleared away. {_INSTALL_FOR_GOOD}"])
    return Launcher(words, [])


def _own_script() -> str | None:
    """Return the path of this installation's `context-mcp` script, or None if it has none."""
    script = find_program(_NAME, path=sysconfig.get_path("scripts"))
    # A virtual environment does not see the user's own packages, so a script there belongs to another installation.
    if script is None and sys.prefix == sys.base_prefix:
        return find_program(_NAME, path=sysconfig.get_path("scripts", sysconfig.get_preferred_scheme("user")))
    return script


def _given(locations: Locations, command: str) -> Launcher:
    """Split the user's command into words, with a note if the client may not find it."""
    words = [command] if os.path.isfile(command) else split(command)
    if not words or not words[0]:
        raise UsageError(f'--command needs a command with its quotes closed, such as "uv run {_NAME}".')
    words[0] = os.path.expanduser(words[0])
    if not resolves(locations, words[0]):
        return Launcher(words, [f"{words[0]} was not found here. The client must be able to find it."])
    if os.path.dirname(words[0]) and not os.path.isabs(words[0]):
        return Launcher(words, [f"{words[0]} is relative, so it works only while the client is in the root."])
    return Launcher(words, [])


def _lasting_path(locations: Locations) -> str:
    """Return PATH without the environments that are on it only while activated, or while `uvx` runs."""
    folders = locations.environ.get("PATH", "").split(os.pathsep)
    return os.pathsep.join(folder for folder in folders if os.path.isabs(folder) and not is_environment(folder))


def is_environment(folder: str) -> bool:
    """Whether `folder` holds the scripts of a virtual or conda environment."""
    return any(os.path.exists(os.path.join(folder, os.pardir, mark)) for mark in ("pyvenv.cfg", "conda-meta"))


def resolves(locations: Locations, program: str) -> bool:
    """Whether `program` can be run, either from PATH or as a path from the root."""
    located = os.path.join(locations.root, program) if os.path.dirname(program) else program
    return "\0" not in program and find_program(located, path=locations.environ.get("PATH", "")) is not None


def join(words: list[str]) -> str:
    """Quote and join words for a shell. On Windows that may be cmd or Git's bash, and both take forward slashes."""
    if os.name == "nt":
        return subprocess.list2cmdline(word.replace("\\", "/") for word in words)
    return shlex.join(words)


def hook_line(target: InstallTarget, words: list[str], platform: str = sys.platform) -> str:
    """Quote and join a hook's words for the shell in which this client runs hooks on `platform`."""
    if not (target.uses_powershell and platform == "win32"):
        return join(words)
    words = [word.replace("\\", "/") for word in words]
    quoted = [word if re.fullmatch(r"--[\w-]+|[\w/.][\w/.:-]*|-\w", word) else _for_powershell(word) for word in words]
    # Without `&`, PowerShell takes a quoted program for text. With no quotes, the line suits every shell.
    return " ".join(quoted if quoted == words else ["&", *quoted])


def _for_powershell(word: str) -> str:
    """Put a word in single quotes, within which PowerShell expands nothing."""
    return "'" + re.sub(f"([{_POWERSHELL_QUOTES}])", r"\1\1", word) + "'"


def split(command: str) -> list[str]:
    """Split a command into words as a shell would, or PowerShell after `&`. Returns none if a quote is left open."""
    if command.startswith("& "):
        return [
            re.sub(f"([{_POWERSHELL_QUOTES}]).", r"\1", single) or double or bare
            for single, double, bare in _POWERSHELL_WORD.findall(command[2:])
        ]
    try:
        return shlex.split(command.replace("\\", "/") if os.name == "nt" else command)
    except ValueError:
        return []
