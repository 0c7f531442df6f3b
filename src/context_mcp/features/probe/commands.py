"""Work out the words, the folder and the variables with which a client starts our server and our hooks."""

import os
import re
from collections.abc import Mapping
from itertools import pairwise, takewhile
from typing import NamedTuple

from context_mcp.base.clients import CLIENTS, Client
from context_mcp.base.locations import Locations, find_root
from context_mcp.base.programs import find_program
from context_mcp.base.redaction import redact
from context_mcp.base.scopes import attached_root
from context_mcp.features.install.api import SUCCEEDING_ENDING, Installation, join, split

# The spellings of all clients: $NAME, ${NAME}, ${NAME:-default}, ${env:NAME} and {env:NAME}.
_PLACEHOLDER = re.compile(
    r"(?:\$\{(?:env:)?|\{env:)(?P<braced>\w+)(?::-(?P<default>[^}]*))?\}|\$(?P<bare>[A-Za-z_]\w*)"
)
_ASSIGNMENT = re.compile(r"[A-Za-z_]\w*=")


class Command(NamedTuple):
    """One of our commands, as a client would start it."""

    written: str  # For people: as it is in the settings, without secrets.
    launcher: list[str]  # The words before `serve` or `hook`.
    arguments: list[str]  # That word, and those after it.
    folder: str
    environ: dict[str, str]
    assigned: list[str]  # The names of the variables that the settings themselves set.

    def option(self, name: str) -> str:
        """Return the last value that the arguments give an option such as `--root`, or ""."""
        return next(reversed(self.options(name)), "")

    def options(self, name: str) -> list[str]:
        """Return each value that the arguments give an option."""
        return [value for word, value in pairwise(self.split_arguments()) if word == name]

    def split_arguments(self) -> list[str]:
        """Return the arguments, with each `--name=value` as two words."""
        return [part for word in self.arguments for part in (word.split("=", 1) if word.startswith("--") else [word])]

    def program(self) -> str | None:
        """Return the absolute path of the file that would be run, or None if there is none."""
        name = self.launcher[0]
        if os.path.dirname(name):
            name = os.path.join(self.folder, name)
        path = [os.path.join(self.folder, folder) for folder in self.environ.get("PATH", "").split(os.pathsep)]
        found = None if "\0" in name else find_program(name, path=os.pathsep.join(path))
        return found and os.path.abspath(found)

    def locations(self) -> Locations | None:
        """Return the root and the store that it would use, or None if its root is not a folder."""
        start = os.path.join(self.folder, self.option("--root") or self.environ.get("CLAUDE_PROJECT_DIR", ""))
        if not os.path.isdir(start):
            return None
        environ = dict(self.environ)
        if home := environ.get("CONTEXT_MCP_HOME"):
            environ["CONTEXT_MCP_HOME"] = os.path.join(self.folder, os.path.expanduser(home))
        if repositories := self.options("--repository"):
            root = attached_root(start, self.option("--scope"), repositories, environ)
            return Locations(root, environ) if root else None
        return Locations(start if self.option("--root") else find_root(start), environ)


def server_command(client: Client, installed: Installation, here: Locations) -> Command | None:
    """Return how the client starts the installation's server, or None if it has no local one."""
    if not installed.server_command:
        return None
    entry, launch = installed.server_entry, client.launch
    values = _placeholder_values(here)
    passed = _client_environ(client, here)
    if launch.server_variables is not None:
        listed = entry.get("env_vars")
        names = [*launch.server_variables, *(listed if isinstance(listed, list) else [])]
        passed = {name: value for name, value in passed.items() if name.upper() in names or name in names}
    passed = {name: value for name, value in passed.items() if not any(part in name for part in launch.withholds)}
    assigned = {name: _filled(str(value), values) for name, value in installed.server_env.items()}
    words = [_filled(word, values) for word in installed.server_command]
    folder = os.path.normpath(os.path.join(here.root, _filled(str(entry.get("cwd") or ""), values)))
    return _command(join(list(installed.server_command)), words, "serve", folder, passed, assigned)


def hook_command(client: Client, line: str, here: Locations) -> Command | None:
    """Return how the client runs a hook whose command line is `line`, or None if that cannot be made out."""
    values = _placeholder_values(here)
    words = [_filled(word, values) for word in split(line.removesuffix(SUCCEEDING_ENDING))]
    assignments = list(takewhile(_ASSIGNMENT.match, words))
    assigned = {name: value for name, _, value in (word.partition("=") for word in assignments)}
    words = words[len(assignments) :]
    if not words:
        return None
    words[0] = os.path.expanduser(words[0])
    return _command(line, words, "hook", here.root, _client_environ(client, here), assigned)


def _command(
    written: str, words: list[str], verb: str, folder: str, passed: dict[str, str], assigned: dict[str, str]
) -> Command:
    start = words.index(verb, 1) if verb in words[1:] else len(words)
    return Command(redact(written), words[:start], words[start:], folder, passed | assigned, list(assigned))


def _client_environ(client: Client, here: Locations) -> dict[str, str]:
    """Return this terminal's variables as the client would have them. The probe may itself run under another client."""
    environ = {name: value for name, value in here.environ.items() if name not in _set_by_clients()}
    return environ | {name: value.format(root=here.root) for name, value in client.launch.sets.items()}


def _set_by_clients() -> set[str]:
    return {name for client in CLIENTS.values() for name in client.launch.sets}


def _placeholder_values(here: Locations) -> dict[str, str]:
    folders = dict.fromkeys(("workspaceFolder", "CLAUDE_PROJECT_DIR"), here.root)
    return here.environ | folders | {"userHome": os.path.expanduser("~")}


def _filled(text: str, values: Mapping[str, str]) -> str:
    return _PLACEHOLDER.sub(lambda found: values.get(found["braced"] or found["bare"]) or found["default"] or "", text)
