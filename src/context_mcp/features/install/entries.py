"""Find, add and remove our entries in a client's settings, and no one else's."""

import os
import re
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import Any, NamedTuple

from context_mcp.base.clients import SERVER, InstallTarget
from context_mcp.base.jsonc import Path
from context_mcp.features.install.launcher import hook_line, join, split
from context_mcp.features.install.settings import Settings

SUCCEEDING_ENDING = "; exit 0"  # Makes a hook succeed where its command is missing, in sh and in PowerShell.

_OUR_PROGRAM = re.compile(r"(?:.*[/\\])?context[-_]mcp(?:\.exe|[@=\[].*)?")
_ASSIGNMENTS = re.compile(r"""\s*(?:\w+=(?:'[^']*'|"[^"]*"|[^\s'"])*\s+)*""")
_OPERATORS = ("&&", "||", "|", ";")
_LOCAL_KEYS = {"type", "command", "args", "env", "env_vars", "envFile", "environment", "cwd"}
_REMOTE_KEYS = {"url", "httpUrl", "headers", "bearer_token_env_var", "oauth"}
_OUR_OPTIONS = ("--root", "--client", "--url", "--scope", "--repository")

Entry = dict[str, Any]


class Hook(NamedTuple):
    """One of our hooks, as found in a client's settings."""

    path: Path
    entry: dict[str, Any]
    assignments: str  # Any `NAME=value` words that the user put before the command.
    words: list[str]

    @property
    def launcher(self) -> list[str]:
        """The words that start context-mcp."""
        return self.words[: self.words.index("hook", 1)]

    @property
    def options(self) -> list[str]:
        """The options that the user added."""
        return _users_options(self.words, "hook")

    @property
    def command_line(self) -> str:
        """The command as a shell is given it."""
        is_one_string = "command" in self.entry and "args" not in self.entry
        return str(self.entry["command"]) if is_one_string else join(self.words)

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
    words = server_command(entry)
    if "serve" not in words[1:] or not _OUR_PROGRAM.fullmatch(words[words.index("serve", 1) - 1]):
        return False
    given = next(iter(option_values(words, "--root")), ".")
    folder = os.path.join(root, str(entry.get("cwd") or ""), given).replace("${workspaceFolder}", ".")
    return os.path.normpath(folder) == os.path.normpath(root)


def server_entry(settings: Settings, target: InstallTarget) -> dict[str, Any]:
    """Return our server's entry, which is empty if there is none."""
    return settings.get((target.servers_key, server_name(settings, target)), dict)


def server_command(entry: Entry) -> list[str]:
    """Return the words of the command in a server's entry, which may list its arguments apart or not."""
    command = entry.get("command")
    return _words(command if isinstance(command, list) else [command], entry)


def option_values(words: list[str], name: str) -> list[str]:
    """Return each value that a command's words give to the option `name`."""
    parts = [part for word in words for part in (word.split("=", 1) if word.startswith(f"{name}=") else [word])]
    return [value for option, value in pairwise(parts) if option == name]


def server_launcher(entry: dict[str, Any]) -> list[str]:
    """Return the words by which a server's entry starts context-mcp: those before `serve`."""
    words = server_command(entry)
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
    words = [*launcher, "serve", *options, *_users_options(server_command(present), "serve")]
    wanted: Entry = {"command": words} if target.command_as_list else {"command": words[0], "args": words[1:]}
    transport = {"type": target.server_keys.get("type", "stdio")} if "type" in present else {}
    settings.update(path, wanted | lacking(present, target.server_keys) | transport)
    for key in sorted(present.keys() & _REMOTE_KEYS):  # An entry has one transport.
        settings.delete((*path, key))


def lacking(present: Entry, defaults: Mapping[str, Any]) -> Entry:
    """Return the defaults that an entry lacks: absent keys, and its lists with any absent members added."""
    absent = {}
    for key, value in defaults.items():
        if key not in present:
            absent[key] = value
        elif (
            isinstance(value, list) and isinstance(present[key], list) and any(one not in present[key] for one in value)
        ):
            absent[key] = [*present[key], *(member for member in value if member not in present[key])]
    return absent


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


def add_file_keys(settings: Settings, keys: Mapping[str, Any]) -> None:
    """Put those of `keys` that a file lacks at its top."""
    for key, value in keys.items():
        if key not in settings.get((), dict):
            settings.put((key,), value)


def remove_server(settings: Settings, target: InstallTarget) -> None:
    """Remove our server's entry, if there is one, and the keys that came with it unless the user changed them."""
    name = server_name(settings, target)
    if name in settings.get((target.servers_key,), dict):
        settings.delete((target.servers_key, name))
        for key, value in target.server_file_keys.items():
            if settings.get((), dict).get(key) == value:
                settings.delete((key,))


def our_hooks(settings: Settings, target: InstallTarget, known: list[str]) -> list[Hook]:
    """Return our hooks. `known`, from `hook_mark`, identifies those that `--command` gave another name."""
    found = []
    for path, entry in _hook_entries(settings, target):
        command = entry["command"].removesuffix(SUCCEEDING_ENDING)
        rest = _ASSIGNMENTS.sub("", command, count=1)
        words = _words([command] if "args" in entry else list(split(rest)), entry)
        if "hook" in words[1:] and set(words).isdisjoint(_OPERATORS):
            hook = Hook(path, entry, command.removesuffix(rest), words)
            launcher = hook.launcher
            remote_mark = words[len(launcher) :][:3]  # As in `hook --url URL`.
            if known in (launcher, remote_mark) or _OUR_PROGRAM.fullmatch(launcher[-1]):
                found.append(hook)
    return found


def add_hooks(settings: Settings, target: InstallTarget, present: list[Hook], words: list[str]) -> None:
    """Give the `present` hooks the command `words`, and add a hook for each event that lacks one."""
    add_file_keys(settings, target.hooks_file_keys)
    ending = SUCCEEDING_ENDING if target.denies_when_hook_fails else ""
    for hook in present:
        if "args" in hook.entry:
            settings.update(hook.path, {"command": words[0], "args": [*words[1:], *hook.options]})
        else:
            line = hook_line(target, [*words, *hook.options])
            # A user may have added the ending, for colleagues whose client borrows these hooks.
            line += SUCCEEDING_ENDING if hook.command_line.endswith(SUCCEEDING_ENDING) else ending
            settings.update(hook.path, {"command": hook.assignments + line})
        # Not `type`: an entry that works without it is left as the user wrote it.
        further = {key: value for key, value in target.hook_keys.items() if key != "type"}
        settings.update(hook.path, lacking(hook.entry, further))
    # One string, not `args`: clients that borrow Claude Code's hooks would drop those, and block on the usage error.
    entry = {**target.hook_keys, "command": hook_line(target, words) + ending}
    for event in target.events:
        if all(hook.event != event for hook in present):
            settings.append(("hooks", event), {"hooks": [entry]} if target.grouped else entry)


def allow_tools(settings: Settings, target: InstallTarget, server: str) -> None:
    """List the read tools of `server` as approved, in a client that has such a list."""
    for rule in permission_rules(target, server):
        if rule not in settings.get(target.allow_path, list):
            settings.append(target.allow_path, rule)


def disallow_tools(settings: Settings, target: InstallTarget, server: str) -> None:
    """Remove the approvals that `allow_tools` added, under the server's present name or its usual one."""
    for rule in (*permission_rules(target, server), *permission_rules(target, SERVER)):
        while rule in settings.get(target.allow_path, list):
            settings.delete((*target.allow_path, settings.get(target.allow_path, list).index(rule)))


def permission_rules(target: InstallTarget, server: str) -> list[str]:
    """Return the client's names for the tools to approve."""
    name = re.sub(r"[^A-Za-z0-9_-]", "_", server)
    return [target.allow_rule.format(server=name, tool=tool) for tool in target.allowed]


def remove_hooks(settings: Settings, target: InstallTarget, hooks: list[Hook]) -> None:
    """Remove our `hooks`, and any group or top-level key that was there only for them."""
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
        if word in _OUR_OPTIONS:
            next(rest, None)
        elif word.partition("=")[0] not in _OUR_OPTIONS:
            kept.append(word)
    return kept
