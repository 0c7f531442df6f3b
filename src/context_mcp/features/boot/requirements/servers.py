"""The MCP servers that a project's client files declare."""

import json
import os
import re
import tomllib
from collections.abc import Mapping
from typing import Any, NamedTuple

from context_mcp.base import jsonc
from context_mcp.base.errors import ContextError
from context_mcp.base.files import decode, digest, inside

# Where several declare one name, the first counts.
_FILES = {
    ".mcp.json": "mcpServers",
    ".cursor/mcp.json": "mcpServers",
    ".vscode/mcp.json": "servers",
    ".gemini/settings.json": "mcpServers",
    ".codex/config.toml": "mcp_servers",
}
_LARGEST_BYTES = 1_000_000
_PLACEHOLDER = r"\$\{(?:env:)?([^}]+?)(?::-([^}]*))?\}"


class Server(NamedTuple):
    """All that decides what a probe runs or sends."""

    name: str
    source: str
    command: str
    args: list[str]
    env: dict[str, str]
    cwd: str
    url: str
    headers: dict[str, str]
    unchecked: str  # Why it cannot be probed.

    @property
    def digest(self) -> str:
        return digest(json.dumps(self, sort_keys=True))

    @property
    def is_ours(self) -> bool:
        words = [self.command, *self.args]
        names = (os.path.basename(word) for word in words)
        return "serve" in words and any(re.fullmatch(r"context[-_]mcp(?:\.exe|[@=\[].*)?", name) for name in names)

    @property
    def placeholders(self) -> dict[str, bool]:
        """The names that its definition reads, and whether each must be set."""
        texts = (self.command, *self.args, *self.env.values(), self.cwd, self.url, *self.headers.values())
        return {found[1]: found[2] is None for text in texts for found in re.finditer(_PLACEHOLDER, text)}

    def filled(self, values: Mapping[str, str]) -> "Server":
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
    servers: dict[str, Server]
    unreadable: list[str]


def declared_servers(root: str) -> Declared:
    found = Declared({}, [])
    for source, key in _FILES.items():
        if not os.path.lexists(os.path.join(root, source)):
            continue
        try:
            entries = _table(_table(_load(root, source)).get(key))
        except (OSError, ValueError, RecursionError, ContextError):
            found.unreadable.append(source)
            continue
        for name, entry in entries.items():
            found.servers.setdefault(name, _server(name, source, _table(entry)))
    return found


def _load(root: str, source: str) -> Any:
    path = os.path.join(root, source)
    if inside(root, source) is None or not os.path.isfile(path) or os.path.getsize(path) > _LARGEST_BYTES:
        raise ValueError(source)
    with open(path, "rb") as file:
        text = decode(file.read())
    return tomllib.loads(text) if source.endswith(".toml") else jsonc.loads(text)


def _server(name: str, source: str, entry: dict[str, Any]) -> Server:
    def text(value: Any) -> str:
        written = value if isinstance(value, str) else json.dumps(value, default=str)
        # Only Gemini reads a variable without braces.
        return re.sub(r"\$([A-Za-z_]\w*)", r"${\1}", written) if source.startswith(".gemini") else written

    def texts(key: str) -> dict[str, str]:
        return {one: text(value) for one, value in _table(entry.get(key)).items()}

    command, args = text(entry.get("command") or ""), entry.get("args") or []
    url = "" if command else text(entry.get("httpUrl") or entry.get("url") or "")
    headers = texts("headers") | texts("http_headers")
    headers |= {header: f"${{{variable}:-}}" for header, variable in texts("env_http_headers").items()}
    if token := entry.get("bearer_token_env_var"):
        headers["Authorization"] = f"Bearer ${{{token}}}"
    unchecked = ""
    if not (command or url) or not isinstance(args, list):
        unchecked, args = f"its entry in {source} is malformed", []
    elif entry.get("enabled") is False or entry.get("disabled") is True:
        unchecked = f"it is disabled in {source}"
    elif entry.get("type") == "sse" or url.rstrip("/").endswith("/sse"):
        unchecked = "it uses the older SSE transport"
    elif entry.get("envFile") or "${input:" in str(entry):
        unchecked = "only the client has its settings"
    cwd = text(entry.get("cwd") or "")
    return Server(name, source, command, list(map(text, args)), texts("env"), cwd, url, headers, unchecked)


def _table(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
