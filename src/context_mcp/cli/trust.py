"""The `trust` command, which shows what a repository asks to run and records a person's approval of it."""

import json
import os
import re
import shlex
import sys
from collections.abc import Iterator, Sequence
from typing import Annotated, Any

import typer

from context_mcp.base.errors import RefusedError
from context_mcp.base.locations import CONFIG
from context_mcp.cli.common import Json, Root, opened
from context_mcp.config.loading import LoadedConfig, why_trust, written_lifetimes
from context_mcp.config.sources import SourceEntry
from context_mcp.config.tables import Config
from context_mcp.features.boot.api import PersonalRequest, Server, personal_requests, servers_to_probe
from context_mcp.store.trust import approve, approved_digests

# A variable's value is often a secret, and is not shown; but these decide which code a command runs.
_SHOWN_VARIABLES = r"PATH|HOME|(?:BASH_)?ENV|(?:LD|DYLD)_\w+|PYTHON\w+|NODE_(?:OPTIONS|PATH)|(?:RUBY|PERL5)(?:OPT|LIB)"


def trust(
    yes: Annotated[bool, typer.Option("--yes", help="Approve without asking.")] = False,
    revoke: Annotated[bool, typer.Option("--revoke", help="Withdraw the approval.")] = False,
    root: Root = None,
    as_json: Json = False,
) -> None:
    """Review and approve the commands, servers, sources and settings that a repository may not use by itself."""
    with opened(root) as workspace:
        if revoke:
            approve(workspace.store, [])
            print(json.dumps({"trusted": False}) if as_json else "Trust withdrawn.")
            return
        servers = workspace.live().read(servers_to_probe)
        loaded = workspace.loaded
        digests = [server.digest for server in servers]
        if loaded.needs_trust:
            digests.append(loaded.trust_digest)
        sources = workspace.sources.of_repository()
        personal = personal_requests(workspace)
        digests += [entry.approval for entry in sources] + [request.digest for request in personal]
        waiting = set(digests) - approved_digests(workspace.store) if digests else set()
        if not as_json:
            _show_request(loaded, servers, waiting)
            _show_sources(sources, personal, waiting)
        may_ask = not as_json and sys.stdin is not None and sys.stdin.isatty()
        trusted = not waiting or yes or (may_ask and typer.confirm("Trust exactly this?"))
        if trusted and (waiting or yes):
            approve(workspace.store, digests, written_lifetimes(loaded))
        if as_json:
            covered = {
                "settings": loaded.needs_trust,
                "servers": [_described(server) for server in servers],
                "sources": [_described_source(entry, trusted) for entry in sources],
                "personal": [{"section": request.section, "named_by": request.named_by} for request in personal],
            }
            print(json.dumps({"trusted": trusted, **covered}, indent=2))
        if not trusted:
            raise RefusedError("Not trusted. Pass --yes to approve without a prompt.")
        if not as_json:
            print("Trusted. A change to any of this will ask again." if digests else "Nothing here needs trust.")
            if any(entry.kind == "git" and not entry.trusted for entry in sources):
                print("Now fetch the git sources with `context-mcp source update`.")


def _show_request(loaded: LoadedConfig, servers: Sequence[Server], waiting: set[str]) -> None:
    """Print the settings and servers that an approval would cover. `waiting` has the digests not yet approved."""
    if loaded.needs_trust:
        _show(f"{CONFIG}{_state(loaded.trust_digest in waiting)}", _settings(loaded.needs_trust))
    for server in servers:
        title = f"MCP server {server.name} in {server.source}, to be probed{_state(server.digest in waiting)}"
        _show(title, _server_lines(server))


def _show_sources(sources: Sequence[SourceEntry], personal: Sequence[PersonalRequest], waiting: set[str]) -> None:
    """Print the repository's sources, and what it asks to read of the user's own."""
    for entry in sources:
        _show(f"Source {entry.name}{_state(entry.approval in waiting)}", _source_lines(entry))
    if personal:
        state = _state(any(request.digest in waiting for request in personal))
        lines = (f"{request.section}, named by {request.named_by}" for request in personal)
        _show(f"Your own sources, which this repository asks to read{state}", lines)


def _state(is_waiting: bool) -> str:
    return " (not yet approved):" if is_waiting else " (approved):"


def _show(title: str, lines: Iterator[str]) -> None:
    print(_visible(title))
    for line in lines:
        # The bar keeps a command's later lines from passing for our own.
        print("  " + "\n      | ".join(map(_visible, line.split("\n"))))


def _visible(text: str) -> str:
    """Return `text` with a code such as `<U+001B>` for each character that could hide part of a command."""
    return "".join(char if char.isprintable() else f"<U+{ord(char):04X}>" for char in text)


def _settings(asked: dict[str, Any]) -> Iterator[str]:
    """Yield the lines that show the `asked` settings. A table's defaults are left out, so that a change stands out."""
    defaults = Config()._asdict()
    for key, value in asked.items():
        default = defaults.get(key)
        if isinstance(default, tuple):  # A table.
            value = {name: setting for name, setting in value.items() if setting != getattr(default, name)}
        yield f"{key} {why_trust(key)}:"
        yield from (f"  {line}" for line in _leaves(key.partition("[]")[0], value))


def _leaves(name: str, value: Any) -> Iterator[str]:
    """Yield a `name = value` line for each value nested in `value`, except empty ones."""
    if isinstance(value, dict):
        for key, inner in value.items():
            if inner not in ("", [], None):
                yield from _leaves(f"{name}.{key}", inner)
    elif isinstance(value, list) and any(isinstance(item, dict) for item in value):
        for number, item in enumerate(value, 1):
            yield from _leaves(f"{name}[{number}]", item)
    elif isinstance(value, str):
        yield f"{name} = {value}"
    else:
        yield f"{name} = {json.dumps(value, ensure_ascii=False)}"


def _described(server: Server) -> dict[str, Any]:
    """Return a server's settings without the values of its headers and variables, which may be secrets."""
    env = [
        f"{name}={value}" if re.fullmatch(_SHOWN_VARIABLES, name, re.I) else name for name, value in server.env.items()
    ]
    plain = {key: getattr(server, key) for key in ("name", "source", "command", "args", "cwd", "url")}
    return plain | {"env": env, "headers": list(server.headers), "reads": list(server.placeholders)}


def _server_lines(server: Server) -> Iterator[str]:
    """Yield the lines that show what probing a server would run, or connect to."""
    if server.command:
        yield f"runs: {shlex.join([server.command, *server.args])}"
    else:
        yield f"connects to: {server.url}"
    if server.cwd:
        yield f"in: {server.cwd}"
    described = _described(server)
    for key, label in (("env", "sets variables"), ("headers", "sends headers"), ("reads", "is given your variables")):
        if described[key]:
            yield f"{label}: {', '.join(described[key])}"


def _described_source(entry: SourceEntry, is_now_trusted: bool) -> dict[str, Any]:
    """Return a source's settings, and where on this machine its path really leads."""
    table = entry.table
    return {
        "name": entry.name,
        "kind": entry.kind,
        "location": entry.location,
        "leads_to": _real_place(entry),
        "ref": table.ref,
        "folder": table.folder,
        "push": table.push,
        "trusted": entry.trusted or is_now_trusted,
    }


def _real_place(entry: SourceEntry) -> str:
    return entry.place_on_disk and os.path.realpath(entry.place_on_disk)


def _source_lines(entry: SourceEntry) -> Iterator[str]:
    """Yield the lines that show what a source would read or fetch, and what its text may do."""
    table = entry.table
    verbs = {"folder": "reads the folder", "git": "fetches, with your git credentials", "package": "reads the package"}
    yield f"{verbs[entry.kind]}: {entry.location}"
    place = _real_place(entry)
    if place not in ("", entry.location):
        yield f"which is: {place}"
    if table.ref:
        yield f"at: {table.ref}"
    if table.folder:
        yield f"only its folder: {table.folder}"
    if table.push:
        yield "push = true: its rules bind, and hooks push its text to agents unasked"
