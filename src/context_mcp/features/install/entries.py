"""Find, add and remove our entries in a client's settings, and no one else's."""

import os
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from context_mcp.base.clients import SERVER, InstallTarget
from context_mcp.base.jsonc import Path
from context_mcp.features.install.launcher import join, split
from context_mcp.features.install.settings import Settings

_OUR_PROGRAM = re.compile(r"(?:.*[/\\])?context[-_]mcp(?:\.exe|[@=\[].*)?")
_ASSIGNMENTS = re.compile(r"""\s*(?:\w+=(?:'[^']*'|"[^"]*"|[^\s'"])*\s+)*""")
_OPERATORS = ("&&", "||", "|", ";")
_LOCAL_KEYS = {"type", "command", "args", "env", "env_vars", "envFile", "cwd"}
_REMOTE_KEYS = {"url", "httpUrl", "headers", "bearer_token_env_var"}
_ALLOW = ("permissions", "allow")


class Hook(NamedTuple):
    """One of our hooks, as found in a client's settings."""

    path: Path
    entry: dict[str, Any]
    assignments: str  # Any `NAME=value` words that the user put before the command.
    launcher: list[str]
    options: list[str]  # Those that the user added.

    @property
    def event(self) -> str | int:
        """The client's name for the event that it is listed under."""
        return self.path[1]


def server_name(settings: Settings, target: InstallTarget) -> str:
    """Return the name of our server's entry: the usual one, unless the user has renamed it."""
    servers = settings.get((target.servers_key,), dict)
    if SERVER in servers:
        return SERVER
    return next((name for name, entry in servers.items() if _serves(entry, settings.root)), SERVER)


def _serves(entry: Any, root: str) -> bool:
    """Whether `entry` runs our server on `root`. One that serves another folder belongs to the user."""
    if not isinstance(entry, dict):
        return False
    words = _words([entry.get("command")], entry)
    if "serve" not in words[1:] or not _OUR_PROGRAM.fullmatch(words[words.index("serve", 1) - 1]):
        return False
    parts = []
    for word in words:
        parts += word.split("=", 1) if word.startswith("--root=") else [word]
    given = parts[parts.index("--root") + 1] if "--root" in parts[:-1] else "."
    folder = os.path.join(root, str(entry.get("cwd") or ""), given).replace("${workspaceFolder}", ".")
    return os.path.normpath(folder) == os.path.normpath(root)


def server_entry(settings: Settings, target: InstallTarget) -> dict[str, Any]:
    """Return our server's entry, which is empty if there is none."""
    return settings.get((target.servers_key, server_name(settings, target)), dict)


def server_launcher(entry: dict[str, Any]) -> list[str]:
    """Return the words by which a server's entry starts context-mcp: those before `serve`."""
    words = _words([entry.get("command")], entry)
    return words[: words.index("serve")] if "serve" in words else words


def hook_mark(entry: dict[str, Any]) -> list[str]:
    """Return the words that a server's entry shares with its hooks: the launcher, or a remote server's URL."""
    if url := server_url(entry):
        return ["hook", "--url", url]
    return server_launcher(entry)


def add_server(settings: Settings, target: InstallTarget, launcher: list[str], options: list[str]) -> None:
    """Add or update the entry for a local server, keeping the keys and options that the user added."""
    path = (target.servers_key, server_name(settings, target))
    present = server_entry(settings, target)
    kept = _users_options(_words([], present), "serve")
    wanted = {"command": launcher[0], "args": [*launcher[1:], "serve", *options, *kept]}
    transport = {"type": "stdio"} if "type" in present else {}
    defaults = {key: value for key, value in target.server_keys.items() if key not in present}
    settings.update(path, wanted | defaults | transport)
    for key in sorted(present.keys() & _REMOTE_KEYS):  # An entry has one transport.
        settings.delete((*path, key))


def server_url(entry: dict[str, Any]) -> str | None:
    """Return the address in a server's entry, or None if the server is local."""
    return next((entry[key] for key in ("httpUrl", "url") if isinstance(entry.get(key), str)), None)


def add_remote_server(settings: Settings, target: InstallTarget, url: str) -> None:
    """Add or update the entry for a team's server, and remove any keys that start a local one."""
    path = (target.servers_key, server_name(settings, target))
    present = server_entry(settings, target)
    wanted = {target.url_key: url, **target.remote_keys}
    if "headers" in wanted:
        wanted["headers"] = settings.get((*path, "headers"), dict) | wanted["headers"]
    defaults = {key: value for key, value in target.server_keys.items() if key not in {*present, *_LOCAL_KEYS}}
    settings.update(path, wanted | defaults)
    for key in sorted(present.keys() & {*_LOCAL_KEYS, "url", "httpUrl"} - wanted.keys()):
        settings.delete((*path, key))


def remove_server(settings: Settings, target: InstallTarget) -> None:
    """Remove our server's entry, if there is one."""
    name = server_name(settings, target)
    if name in settings.get((target.servers_key,), dict):
        settings.delete((target.servers_key, name))


def our_hooks(settings: Settings, target: InstallTarget, known: list[str]) -> list[Hook]:
    """Return our hooks. `known`, from `hook_mark`, identifies those that `--command` gave another name."""
    found = []
    for path, entry in _hook_entries(settings, target):
        command = entry["command"]
        rest = _ASSIGNMENTS.sub("", command, count=1)
        words = _words([command] if "args" in entry else list(split(rest)), entry)
        if "hook" in words[1:] and set(words).isdisjoint(_OPERATORS):
            launcher = words[: words.index("hook", 1)]
            remote_mark = words[len(launcher) :][:3]  # As in `hook --url URL`.
            if known in (launcher, remote_mark) or _OUR_PROGRAM.fullmatch(launcher[-1]):
                found.append(Hook(path, entry, command.removesuffix(rest), launcher, _users_options(words, "hook")))
    return found


def add_hooks(
    settings: Settings, target: InstallTarget, known: list[str], launcher: list[str], options: list[str]
) -> None:
    """Update the command of the hooks that we have, and add a hook for each event that lacks one."""
    words = [*launcher, "hook", *options]
    for key, value in target.hooks_file_keys.items():
        if key not in settings.get((), dict):
            settings.put((key,), value)
    present = our_hooks(settings, target, known)
    for hook in present:
        if "args" in hook.entry:
            settings.update(hook.path, {"command": words[0], "args": [*words[1:], *hook.options]})
        else:
            settings.update(hook.path, {"command": hook.assignments + join([*words, *hook.options])})
    # One string, not `args`: clients that borrow Claude Code's hooks would drop those, and block on the usage error.
    entry = {**target.hook_keys, "command": join(words)}
    for event in target.events:
        if all(hook.event != event for hook in present):
            settings.append(("hooks", event), {"hooks": [entry]} if target.grouped else entry)


def allow_tools(settings: Settings, target: InstallTarget, server: str) -> None:
    """List the read tools of `server` as approved, in a client that has such a list."""
    for rule in _permission_rules(target, server):
        if rule not in settings.get(_ALLOW, list):
            settings.append(_ALLOW, rule)


def disallow_tools(settings: Settings, target: InstallTarget, server: str) -> None:
    """Remove the approvals that `allow_tools` added, under the server's present name or its usual one."""
    for rule in (*_permission_rules(target, server), *_permission_rules(target, SERVER)):
        while rule in settings.get(_ALLOW, list):
            settings.delete((*_ALLOW, settings.get(_ALLOW, list).index(rule)))


def _permission_rules(target: InstallTarget, server: str) -> list[str]:
    """Return the client's names for the tools to approve."""
    return [f"mcp__{re.sub(r'[^A-Za-z0-9_-]', '_', server)}__{tool}" for tool in target.allowed]


def remove_hooks(settings: Settings, target: InstallTarget, known: list[str]) -> None:
    """Remove our hooks, and any group or top-level key that was there only for them."""
    hooks = our_hooks(settings, target, known)
    for hook in reversed(hooks):
        is_alone = target.grouped and len(settings.get(hook.path[:-1], list)) == 1
        settings.delete(hook.path[:-2] if is_alone else hook.path)
    if hooks and settings.get((), dict) == target.hooks_file_keys:
        for key in target.hooks_file_keys:
            settings.delete((key,))


def _hook_entries(settings: Settings, target: InstallTarget) -> Iterator[tuple[Path, dict[str, Any]]]:
    """Yield the path and the entry of every hook that runs a command, whoever added it."""
    found: list[tuple[Path, Any]] = []
    for event, listed in settings.get(("hooks",), dict).items():
        if not isinstance(listed, list):
            continue
        for index, item in enumerate(listed):
            if not target.grouped:
                found.append((("hooks", event, index), item))
            elif isinstance(item, dict) and isinstance(item.get("hooks"), list):
                found += [(("hooks", event, index, "hooks", inner), entry) for inner, entry in enumerate(item["hooks"])]
    for path, entry in found:
        if isinstance(entry, dict) and isinstance(entry.get("command"), str):
            yield path, entry


def _words(start: list[Any], entry: dict[str, Any]) -> list[str]:
    """Return the texts among `start` and the entry's `args`."""
    arguments = entry["args"] if isinstance(entry.get("args"), list) else []
    return [word for word in (*start, *arguments) if isinstance(word, str)]


def _users_options(words: list[str], verb: str) -> list[str]:
    """Return the words after `verb`, without the options that `install` sets itself."""
    if verb not in words:
        return []
    kept = []
    rest = iter(words[words.index(verb) + 1 :])
    for word in rest:
        if word in ("--root", "--client", "--url"):
            next(rest, None)
        elif not word.startswith(("--root=", "--client=", "--url=")):
            kept.append(word)
    return kept
