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
    path: Path
    entry: dict[str, Any]
    assignments: str  # Of variables, as the user wrote them before the command.
    launcher: list[str]
    options: list[str]


def server_name(settings: Settings, target: InstallTarget) -> str:
    """Our own name, unless the user has renamed the entry."""
    servers = settings.get((target.servers_key,), dict)
    renamed = (name for name, entry in servers.items() if _serves(entry, settings.root))
    return SERVER if SERVER in servers else next(renamed, SERVER)


def _serves(entry: Any, root: str) -> bool:
    """An entry that runs our program on another folder is the user's own."""
    words = _words([entry.get("command")], entry) if isinstance(entry, dict) else []
    if "serve" not in words[1:] or not _OUR_PROGRAM.fullmatch(words[words.index("serve", 1) - 1]):
        return False
    parts = [part for word in words for part in (word.split("=", 1) if word.startswith("--root=") else [word])]
    given = parts[parts.index("--root") + 1] if "--root" in parts[:-1] else "."
    folder = os.path.join(root, str(entry.get("cwd") or ""), given).replace("${workspaceFolder}", ".")
    return os.path.normpath(folder) == os.path.normpath(root)


def server_entry(settings: Settings, target: InstallTarget) -> dict[str, Any]:
    return settings.get((target.servers_key, server_name(settings, target)), dict)


def server_launcher(entry: dict[str, Any]) -> list[str]:
    words = _words([entry.get("command")], entry)
    return words[: words.index("serve")] if "serve" in words else words


def hook_mark(entry: dict[str, Any]) -> list[str]:
    """What a server's entry shares with its hooks: the launcher, or a remote server's URL."""
    return ["hook", "--url", url] if (url := server_url(entry)) else server_launcher(entry)


def add_server(settings: Settings, target: InstallTarget, launcher: list[str], options: list[str]) -> None:
    path, present = (target.servers_key, server_name(settings, target)), server_entry(settings, target)
    kept = _users_options(_words([], present), "serve")
    wanted = {"command": launcher[0], "args": [*launcher[1:], "serve", *options, *kept]}
    transport = {"type": "stdio"} if "type" in present else {}
    defaults = {key: value for key, value in target.server_keys.items() if key not in present}
    settings.update(path, wanted | defaults | transport)
    for key in sorted(present.keys() & _REMOTE_KEYS):  # An entry has one transport.
        settings.delete((*path, key))


def server_url(entry: dict[str, Any]) -> str | None:
    return next((entry[key] for key in ("httpUrl", "url") if isinstance(entry.get(key), str)), None)


def add_remote_server(settings: Settings, target: InstallTarget, url: str) -> None:
    path, present = (target.servers_key, server_name(settings, target)), server_entry(settings, target)
    wanted = {target.url_key: url, **target.remote_keys}
    if "headers" in wanted:
        wanted["headers"] = settings.get((*path, "headers"), dict) | wanted["headers"]
    defaults = {key: value for key, value in target.server_keys.items() if key not in {*present, *_LOCAL_KEYS}}
    settings.update(path, wanted | defaults)
    for key in sorted(present.keys() & {*_LOCAL_KEYS, "url", "httpUrl"} - wanted.keys()):
        settings.delete((*path, key))


def remove_server(settings: Settings, target: InstallTarget) -> None:
    if (name := server_name(settings, target)) in settings.get((target.servers_key,), dict):
        settings.delete((target.servers_key, name))


def our_hooks(settings: Settings, target: InstallTarget, known: list[str]) -> list[Hook]:
    """`known` marks our hooks even when `--command` gave them another name: see `hook_mark`."""
    found = []
    for path, entry in _hook_entries(settings, target):
        command = entry["command"]
        rest = _ASSIGNMENTS.sub("", command, count=1)
        words = _words([command] if "args" in entry else [*split(rest)], entry)
        if "hook" in words[1:] and set(words).isdisjoint(_OPERATORS):
            launcher = words[: words.index("hook", 1)]
            if known in (launcher, words[len(launcher) :][:3]) or _OUR_PROGRAM.fullmatch(launcher[-1]):
                found.append(Hook(path, entry, command.removesuffix(rest), launcher, _users_options(words, "hook")))
    return found


def add_hooks(
    settings: Settings, target: InstallTarget, known: list[str], launcher: list[str], options: list[str]
) -> None:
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
        if all(hook.path[1] != event for hook in present):
            settings.append(("hooks", event), {"hooks": [entry]} if target.grouped else entry)


def allow_tools(settings: Settings, target: InstallTarget, server: str) -> None:
    for rule in _rules(target, server):
        if rule not in settings.get(_ALLOW, list):
            settings.append(_ALLOW, rule)


def disallow_tools(settings: Settings, target: InstallTarget, server: str) -> None:
    for rule in (*_rules(target, server), *_rules(target, SERVER)):
        while rule in (allowed := settings.get(_ALLOW, list)):
            settings.delete((*_ALLOW, allowed.index(rule)))


def _rules(target: InstallTarget, server: str) -> list[str]:
    return [f"mcp__{re.sub(r'[^A-Za-z0-9_-]', '_', server)}__{tool}" for tool in target.allowed]


def remove_hooks(settings: Settings, target: InstallTarget, known: list[str]) -> None:
    hooks = our_hooks(settings, target, known)
    for hook in reversed(hooks):
        is_alone = target.grouped and len(settings.get(hook.path[:-1], list)) == 1
        settings.delete(hook.path[:-2] if is_alone else hook.path)
    if hooks and settings.get((), dict) == target.hooks_file_keys:
        for key in target.hooks_file_keys:
            settings.delete((key,))


def _hook_entries(settings: Settings, target: InstallTarget) -> Iterator[tuple[Path, dict[str, Any]]]:
    locations: list[tuple[Path, Any]] = []
    for event, listed in settings.get(("hooks",), dict).items():
        for at, item in enumerate(listed if isinstance(listed, list) else ()):
            if not target.grouped:
                locations.append((("hooks", event, at), item))
            elif isinstance(item, dict) and isinstance(item.get("hooks"), list):
                locations += [(("hooks", event, at, "hooks", inner), one) for inner, one in enumerate(item["hooks"])]
    return ((path, one) for path, one in locations if isinstance(one, dict) and isinstance(one.get("command"), str))


def _words(start: list[Any], entry: dict[str, Any]) -> list[str]:
    arguments = entry["args"] if isinstance(entry.get("args"), list) else []
    return [word for word in (*start, *arguments) if isinstance(word, str)]


def _users_options(words: list[str], verb: str) -> list[str]:
    """What follows `verb`, less the options that installing decides."""
    kept, rest = [], iter(words[words.index(verb) + 1 :] if verb in words else ())
    for word in rest:
        if word in ("--root", "--client", "--url"):
            next(rest, None)
        elif not word.startswith(("--root=", "--client=", "--url=")):
            kept.append(word)
    return kept
