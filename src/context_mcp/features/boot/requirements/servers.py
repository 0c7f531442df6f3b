"""Read the MCP servers that the clients' settings files in a project declare."""

import json
import os
import re
import tomllib
from collections.abc import Mapping
from typing import Any, NamedTuple

from context_mcp.base import jsonc
from context_mcp.base.clients import CLIENTS, InstallTarget
from context_mcp.base.errors import ContextError
from context_mcp.base.files import decode, digest, inside

# Where several files declare a server of one name, the first counts.
_TARGETS = sorted((client.install for client in CLIENTS.values()), key=lambda target: target.lookup_order)
_LARGEST_BYTES = 1_000_000
_PLACEHOLDER = r"\$\{(?:env:)?([^}]+?)(?::-([^}]*))?\}"


class Server(NamedTuple):
    """A declared MCP server: everything that decides what a probe runs or sends."""

    name: str
    source: str  # The settings file that declares it.
    command: str
    args: list[str]
    env: dict[str, str]
    cwd: str
    url: str
    headers: dict[str, str]
    unchecked: str  # Why it cannot be probed.

    @property
    def digest(self) -> str:
        """A hash of the whole definition, by which `trust` approves it."""
        return digest(json.dumps(self, sort_keys=True))

    @property
    def is_ours(self) -> bool:
        """Whether it runs `context-mcp serve`."""
        words = [self.command, *self.args]
        names = (os.path.basename(word) for word in words)
        return "serve" in words and any(re.fullmatch(r"context[-_]mcp(?:\.exe|[@=\[].*)?", name) for name in names)

    @property
    def placeholders(self) -> dict[str, bool]:
        """The variables that its definition uses, each with whether it must be set, having no default."""
        texts = (self.command, *self.args, *self.env.values(), self.cwd, self.url, *self.headers.values())
        return {found[1]: found[2] is None for text in texts for found in re.finditer(_PLACEHOLDER, text)}

    def filled(self, values: Mapping[str, str]) -> "Server":
        """Return the server with each placeholder replaced from `values`, or else by its default."""

        def fill(text: str) -> str:
            return re.sub(_PLACEHOLDER, lambda found: values.get(found[1]) or found[2] or "", text)

        return self._replace(
            command=fill(self.command),
            args=list(map(fill, self.args)),
            env={name: fill(value) for name, value in self.env.items()},
            cwd=fill(self.cwd),
            url=fill(self.url),
            headers={name: fill(value) for name, value in self.headers.items()},
        )


class Declared(NamedTuple):
    """A project's servers by name, and the settings files that could not be read."""

    servers: dict[str, Server]
    unreadable: list[str]


def declared_servers(root: str) -> Declared:
    """Return the servers that any client's settings under `root` declare."""
    found = Declared({}, [])
    for target in _TARGETS:
        source = target.server_file
        if not os.path.lexists(os.path.join(root, source)):
            continue
        try:
            entries = _table(_table(_load(root, source)).get(target.servers_key))
        except (OSError, ValueError, RecursionError, ContextError):
            found.unreadable.append(source)
            continue
        for name, entry in entries.items():
            found.servers.setdefault(name, _server(name, target, _table(entry)))
    return found


def _load(root: str, source: str) -> Any:
    """Parse a settings file. Raises ValueError if it is malformed, too large or a link out of the root."""
    path = os.path.join(root, source)
    if inside(root, source) is None or not os.path.isfile(path) or os.path.getsize(path) > _LARGEST_BYTES:
        raise ValueError(source)
    with open(path, "rb") as file:
        text = decode(file.read())
    return tomllib.loads(text) if source.endswith(".toml") else jsonc.loads(text)


def _server(name: str, target: InstallTarget, entry: dict[str, Any]) -> Server:
    """Turn one entry of a client's settings into a `Server`, noting any reason why it cannot be probed."""
    source = target.server_file

    def text(value: Any) -> str:
        written = value if isinstance(value, str) else json.dumps(value, default=str)
        if target.omits_dollar_sign:
            return written.replace("{env:", "${env:")
        if target.expands_bare_variables:
            return re.sub(r"\$([A-Za-z_]\w*)", r"${\1}", written)
        return written

    def texts(key: str) -> dict[str, str]:
        return {field: text(value) for field, value in _table(entry.get(key)).items()}

    if target.command_as_list and isinstance(words := entry.get("command"), list):
        entry = {**entry, "command": words[0] if words else "", "args": words[1:]}
    command = text(entry.get("command") or "")
    args = entry.get("args") or []
    url = "" if command else text(entry.get("httpUrl") or entry.get("url") or "")
    headers = texts("headers") | texts("http_headers")
    headers |= {header: f"${{{variable}:-}}" for header, variable in texts("env_http_headers").items()}
    if token := entry.get("bearer_token_env_var"):
        headers["Authorization"] = f"Bearer ${{{token}}}"
    unchecked = ""
    if not (command or url) or not isinstance(args, list):
        unchecked = f"its entry in {source} is malformed"
        args = []
    elif entry.get("enabled") is False or entry.get("disabled") is True:
        unchecked = f"it is disabled in {source}"
    elif entry.get("type") == "sse" or url.rstrip("/").endswith("/sse"):
        unchecked = "it uses the older SSE transport"
    elif entry.get("envFile") or "${input:" in str(entry) or "{file:" in str(entry):
        unchecked = "only the client has its settings"
    cwd = text(entry.get("cwd") or "")
    return Server(name, source, command, list(map(text, args)), texts(target.env_key), cwd, url, headers, unchecked)


def _table(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
