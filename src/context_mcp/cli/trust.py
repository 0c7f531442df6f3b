"""The `trust` command."""

import json
import re
import shlex
import sys
from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

from context_mcp.base.errors import RefusedError
from context_mcp.base.locations import CONFIG
from context_mcp.cli.common import Json, Root, opened
from context_mcp.config.loading import why_trust, written_lifetimes
from context_mcp.store.trust import approve, is_trusted

if TYPE_CHECKING:
    from context_mcp.features.boot.api import Server

# A variable's value is often a secret, and is not shown; but these decide which code a command runs.
_STEERING = r"PATH|HOME|(?:BASH_)?ENV|(?:LD|DYLD)_\w+|PYTHON\w+|NODE_(?:OPTIONS|PATH)|(?:RUBY|PERL5)(?:OPT|LIB)"


def trust(
    yes: Annotated[bool, typer.Option("--yes", help="Approve without asking.")] = False,
    revoke: Annotated[bool, typer.Option("--revoke", help="Withdraw the approval.")] = False,
    root: Root = None,
    as_json: Json = False,
) -> None:
    """Review and approve the commands, servers and settings that a repository may not use by itself."""
    from context_mcp.features.boot.api import servers_to_probe

    with opened(root) as workspace:
        if revoke:
            approve(workspace.store, [])
            print(json.dumps({"trusted": False}) if as_json else "Trust withdrawn.")
            return
        servers = workspace.live().read(servers_to_probe)
        loaded = workspace.loaded
        digests = [loaded.trust_digest] * bool(loaded.needs_trust) + [server.digest for server in servers]
        waiting = {digest for digest in digests if not is_trusted(workspace.store, digest)}
        if not as_json:
            if loaded.needs_trust:
                _show(f"{CONFIG}{_state(loaded.trust_digest in waiting)}", _settings(loaded.needs_trust))
            for server in servers:
                title = f"MCP server {server.name} in {server.source}, to be probed{_state(server.digest in waiting)}"
                _show(title, _server_lines(server))
        may_ask = not as_json and sys.stdin is not None and sys.stdin.isatty()
        trusted = not waiting or yes or (may_ask and typer.confirm("Trust exactly this?"))
        if trusted and (waiting or yes):
            approve(workspace.store, digests, written_lifetimes(loaded))
        if as_json:
            described = [_described(server) for server in servers]
            print(json.dumps({"trusted": trusted, "settings": loaded.needs_trust, "servers": described}, indent=2))
        if not trusted:
            raise RefusedError("Not trusted. Pass --yes to approve without a prompt.")
        if not as_json:
            print("Trusted. A change to any of this will ask again." if digests else "Nothing here needs trust.")


def _state(is_waiting: bool) -> str:
    return " (not yet approved):" if is_waiting else " (approved):"


def _show(title: str, lines: Iterator[str]) -> None:
    print(_visible(title))
    for line in lines:
        # The bar keeps a command's later lines from passing for our own.
        print("  " + "\n      | ".join(map(_visible, line.split("\n"))))


def _visible(text: str) -> str:
    """Names each character that could hide part of a command, including those that reverse or have no width."""
    return "".join(one if one.isprintable() else f"<U+{ord(one):04X}>" for one in text)


def _settings(asked: dict[str, Any]) -> Iterator[str]:
    """A table's defaults are left out, or they would bury the one command that is to be read."""
    from context_mcp.config.schema import Config

    defaults = Config().model_dump(mode="json")
    for key, value in asked.items():
        if isinstance(usual := defaults.get(key), dict):
            value = {name: one for name, one in value.items() if name not in usual or one != usual[name]}
        yield f"{key} {why_trust(key)}:"
        yield from (f"  {line}" for line in _leaves(key.partition("[]")[0], value))


def _leaves(name: str, value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        for key, inner in value.items():
            if inner not in ("", [], None):
                yield from _leaves(f"{name}.{key}", inner)
    elif isinstance(value, list) and any(isinstance(item, dict) for item in value):
        for number, item in enumerate(value, 1):
            yield from _leaves(f"{name}[{number}]", item)
    else:
        yield f"{name} = {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)}"


def _described(server: "Server") -> dict[str, Any]:
    env = [f"{name}={value}" if re.fullmatch(_STEERING, name, re.I) else name for name, value in server.env.items()]
    plain = {key: getattr(server, key) for key in ("name", "source", "command", "args", "cwd", "url")}
    return plain | {"env": env, "headers": list(server.headers), "reads": list(server.placeholders)}


def _server_lines(server: "Server") -> Iterator[str]:
    yield f"runs: {shlex.join([server.command, *server.args])}" if server.command else f"connects to: {server.url}"
    if server.cwd:
        yield f"in: {server.cwd}"
    described = _described(server)
    for key, label in (("env", "sets variables"), ("headers", "sends headers"), ("reads", "is given your variables")):
        if described[key]:
            yield f"{label}: {', '.join(described[key])}"
