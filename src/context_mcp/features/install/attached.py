"""Report what is installed in every scope, and which clients there are. Files are read, and no program is run."""

import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

from context_mcp.base.clients import SERVER, InstallTarget
from context_mcp.base.errors import ContextError
from context_mcp.base.locations import Locations
from context_mcp.base.programs import find_program
from context_mcp.base.redaction import redact
from context_mcp.base.urls import TOKEN_VARIABLE
from context_mcp.features.install import entries
from context_mcp.features.install.client_settings import (
    TARGETS,
    ClientSettings,
    local_settings,
    main_root,
    user_settings,
)
from context_mcp.features.install.installing import holds_local, holds_project
from context_mcp.features.install.launcher import resolves
from context_mcp.features.install.settings import Settings

_CLAUDE = TARGETS["claude"]


class Installation(NamedTuple):
    """What one client has of ours in one scope. If its settings cannot be read, `problem` says why."""

    client: str
    scope: str  # project, local, user or plugin
    server_file: str = ""
    hooks_file: str = ""
    server_name: str = SERVER
    server_entry: Mapping[str, Any] = {}
    server_command: Sequence[str] = ()  # As written, with any of the client's variables unexpanded.
    server_env: Mapping[str, str] = {}
    url: str | None = None
    hooks: Mapping[str, str] = {}  # The command line for each of the client's events.
    missing_hooks: Sequence[str] = ()
    launchers: Sequence[list[str]] = ()  # The words that start context-mcp, in the server's entry and in each hook.
    is_outdated: bool = False  # Whether installing again, with the same command, would add anything.
    problem: str | None = None

    @property
    def install_command(self) -> str:
        """The command that brings it up to date."""
        if self.scope == "plugin":
            return f"claude plugin update {SERVER}"
        flag = "" if self.scope == "project" else f" --{self.scope}"
        return f"context-mcp install {self.client}{flag}"


def installations(locations: Locations) -> list[Installation]:
    """Return every installation that applies to the root, and one for each scope whose settings cannot be read."""
    return [found for target in TARGETS.values() for found in installations_of(locations, target)]


def installations_of(locations: Locations, target: InstallTarget) -> list[Installation]:
    """Return one client's part of `installations`."""
    found: list[Installation] = []
    for scope, find in _FINDERS.items():
        try:
            if (files := find(locations, target)) and files.scope:
                # The user's settings may name this repository, and not apply to every one.
                found.append(_describe(files, "local" if files.scope == "local" else scope))
        except ContextError as error:
            problem = str(error).partition(" No file was changed.")[0]
            if all(problem != other.problem for other in found):  # Two scopes may share a file.
                found.append(Installation(target.name, scope, problem=problem))
    return found


def _project(locations: Locations, target: InstallTarget) -> ClientSettings | None:
    files = ClientSettings(locations.root, target)
    if not files.scope or not holds_project(locations, files):
        return None
    if not files.our_hooks:
        # Where clients share a file of servers, the entry belongs to those that have hooks, or else to the first.
        sharing = [other for other in TARGETS.values() if other.server_file == target.server_file]
        if sharing[0] is not target or any(ClientSettings(locations.root, other).our_hooks for other in sharing[1:]):
            return None
    return files


def _local(locations: Locations, target: InstallTarget) -> ClientSettings | None:
    files = local_settings(locations, target)
    return files if holds_local(files) else None


def _user(locations: Locations, target: InstallTarget) -> ClientSettings | None:
    if target.user is None:
        return None
    files = user_settings(locations, target)
    return files if files.scope != "local" or main_root(locations) in files.repositories else None


def _plugin(locations: Locations, target: InstallTarget) -> ClientSettings | None:
    """Return the files of our Claude Code plugin, if it is installed and switched on for this root."""
    if target is not _CLAUDE or target.user is None:
        return None
    listing = Settings(locations.root, target.user.path(locations.environ, "plugins/installed_plugins.json"))
    for name in listing.get(("plugins",), dict):
        if name.partition("@")[0] == SERVER and _enabled_plugins(locations).get(name):
            for copy in listing.get(("plugins", name), list):
                if isinstance(copy, dict) and os.path.isabs(folder := str(copy.get("installPath"))):
                    paths = (os.path.join(folder, path) for path in (".mcp.json", "hooks/hooks.json"))
                    return ClientSettings(locations.root, target, *paths)
    return None


_FINDERS: dict[str, Callable[[Locations, InstallTarget], ClientSettings | None]] = {
    "project": _project,
    "local": _local,
    "user": _user,
    "plugin": _plugin,
}


def _claude_settings(locations: Locations) -> list[Settings]:
    """Return Claude Code's settings files for this root. A later one outranks an earlier."""
    files = (
        user_settings(locations, _CLAUDE),
        ClientSettings(locations.root, _CLAUDE),
        local_settings(locations, _CLAUDE),
    )
    return [one.hooks for one in files]


def _enabled_plugins(locations: Locations) -> dict[str, Any]:
    tables = (settings.get(("enabledPlugins",), dict) for settings in _claude_settings(locations))
    return {name: is_on for table in tables for name, is_on in table.items()}


def _describe(files: ClientSettings, scope: str) -> Installation:
    target = files.target
    entry = files.server_entry
    hooks = files.our_hooks
    commands = {str(hook.event): hook.command_line for hook in hooks}
    variables = entry.get(target.env_key)
    return Installation(
        target.name,
        scope,
        server_file=files.server.path,
        hooks_file=files.all[-1].path,
        server_name=entries.server_name(files.server, target),
        server_entry=entry,
        server_command=entries.server_command(entry),
        server_env={name: str(value) for name, value in variables.items()} if isinstance(variables, dict) else {},
        url=entries.server_url(entry),
        hooks=commands,
        missing_hooks=[event for event in target.events if event not in commands],
        is_outdated=scope != "plugin" and files.is_outdated,
        launchers=[words for words in (files.launcher, *(hook.launcher for hook in hooks)) if words],
    )


def has_other_server(locations: Locations) -> bool:
    """Return whether Claude Code has our server for this root from elsewhere than its plugin.

    Servers of one name replace each other, but a plugin's has a name of its own, and would repeat every tool.
    """
    with suppress(ContextError):  # In doubt, six tools are better than none.
        local = local_settings(locations, _CLAUDE)
        switched_off = local.server.get(("disabledMcpServers",), list)
        declined = [
            name
            for settings in (local.server, *_claude_settings(locations))
            for name in settings.get(("disabledMcpjsonServers",), list)
        ]
        project = ClientSettings(locations.root, _CLAUDE)
        for files in filter(None, (local, project, _user(locations, _CLAUDE))):
            unused = [*switched_off, *declined] if files is project else switched_off
            if files.server_entry and entries.server_name(files.server, _CLAUDE) not in unused:
                return True
    return False


def attached_clients(locations: Locations) -> list[dict[str, Any]]:
    """Return a report on each installation for `status`: what it has, and whether its command can be found."""
    return [_report(locations, installation) for installation in installations(locations)]


def _report(locations: Locations, found: Installation) -> dict[str, Any]:
    broken = [words for words in found.launchers if not resolves(locations, words[0])]
    return {
        "client": found.client,
        "scope": found.scope,
        "server": bool(found.server_entry),
        "url": found.url and redact(found.url),
        "has_token": bool(locations.environ.get(TOKEN_VARIABLE)) if found.url else None,
        "hooks": list(found.hooks),
        "missing_hooks": TARGETS[found.client].events if found.problem else found.missing_hooks,
        "command": next(iter(broken or found.launchers), None),
        "resolves": not broken if found.launchers else None,
        "install_command": found.install_command,
        "problem": found.problem,
    }


class FoundClient(NamedTuple):
    """A client that seems to be in use: the paths that suggest it, and the scopes in which it has context-mcp."""

    client: str
    signs: list[str]
    installed: list[str]


def found_clients(locations: Locations) -> list[FoundClient]:
    """Return the clients that have a program on PATH, a folder of the user's settings, or settings in the root."""
    found = []
    for target in TARGETS.values():
        names = target.programs or (target.name,)
        signs = [path for name in names if (path := find_program(name, path=locations.environ.get("PATH", "")))]
        if target.user and os.path.isdir(folder := target.user.path(locations.environ)):
            signs.append(folder)
        for path in dict.fromkeys((target.server_file, target.hooks_file, target.local_hooks_file)):
            # A file that several clients read says nothing of any one of them.
            is_shared = sum(path == other.server_file for other in TARGETS.values()) > 1
            if path and not is_shared and os.path.exists(os.path.join(locations.root, path)):
                signs.append(path)
        installed = [one.scope for one in installations_of(locations, target) if not one.problem]
        if signs or installed:
            found.append(FoundClient(target.name, signs, installed))
    return found
