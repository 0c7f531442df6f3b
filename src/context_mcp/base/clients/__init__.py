"""The coding clients that context-mcp knows, one module each.

A client's module holds one `Client` record: what the client loads by itself, where it keeps its settings, and the
dialect of its hook events. Installing, hooks and the boot bundle all read that record. To add a client, write its
module and list it in `CLIENTS` below.

- `record`: the `Client` type and its parts.
- `events`: a hook event and its response, in the form that is the same for every client.
- `payloads`: helpers for reading an event's JSON.
"""

from typing import Any

from context_mcp.base.clients import claude, codex, copilot, cursor, gemini, opencode, vscode
from context_mcp.base.clients.record import SERVER, Client, InstallTarget

__all__ = [
    "CLIENTS",
    "ENTRY_FILES",
    "RULE_FOLDERS",
    "SERVER",
    "Client",
    "InstallTarget",
    "answering_client",
    "client_named",
    "result_size",
]

CLIENTS: dict[str, Client] = {
    module.CLIENT.name: module.CLIENT for module in (claude, codex, copilot, cursor, gemini, opencode, vscode)
}

# Every client's shared entry files, in lower case.
ENTRY_FILES = tuple(dict.fromkeys(name.lower() for client in CLIENTS.values() for name in client.shared_entry_files))

# Every folder of rules, with the label of the rules in it. The last four are of programs that have no record here.
RULE_FOLDERS = {
    **{folder: label for client in CLIENTS.values() for folder, label in client.rule_folders.items()},
    ".windsurf/rules": "windsurf",
    ".devin/rules": "windsurf",  # Its successor, with the same dialect.
    ".kiro/steering": "kiro",
    ".clinerules": "cline",
}

_RESULT_SIZES = {part: size for client in CLIENTS.values() for part, size in client.result_sizes.items()}
_DEFAULT_RESULT_SIZE = (40_000, 100_000)


def result_size(name: str) -> tuple[int, int]:
    """Return the bytes and lines past which a client saves a tool's result to a file and shows the model a stub.

    `name` is the one that the client gives in the MCP handshake. If it matches several, the smallest size counts.
    """
    sizes = [size for part, size in _RESULT_SIZES.items() if part in name.lower()]
    return min(sizes, default=_DEFAULT_RESULT_SIZE)


def answering_client(name: str, payload: dict[str, Any]) -> Client:
    """Return the client in whose dialect to answer an event that reached the hook installed for `name`.

    Copilot CLI also runs the hooks of Claude Code and VS Code, and ignores most answers in their dialects.
    """
    if name in ("claude", "vscode") and copilot.is_sender(payload):
        return copilot.CLIENT
    return CLIENTS[name]


def client_named(name: str) -> Client:
    """Return the client with this name, ours or its own. An unknown one is taken for Claude Code."""
    lowered = name.lower()
    for client in CLIENTS.values():
        if lowered == client.name or any(part in lowered for part in client.handshake):
            return client
    return CLIENTS["claude"]
