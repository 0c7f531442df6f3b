"""What each coding client loads by itself, and what its hooks can carry."""

from typing import NamedTuple

_START, _PROMPT, _BEFORE, _AFTER = "start", "prompt", "before_tool", "after_tool"


class Client(NamedTuple):
    name: str
    handshake: tuple[str, ...]  # Parts of the names that it gives an MCP server.
    entry_files: tuple[str, ...]  # Loaded at the start of a conversation.
    context_events: tuple[str, ...]  # The kinds of hook event whose added text reaches the model.
    reports_compaction: bool  # False where the only sign of one is the event before it.
    hook_bytes: int = 9_900  # Claude Code keeps 10,000 characters. A longer text becomes a path and a preview.
    hook_tokens: int = 10_000
    expands_imports: bool = False  # Whether `@path` in an entry file loads that file too.
    fallback_entry: str = ""  # Loaded where there is none of the entry files.
    rewrites_arguments: bool = True  # Whether a hook can change a tool's arguments without approving the call.
    own_rules: tuple[str, ...] = ()  # The folders of rules, by client, and the nested manifests that it loads.
    loads_rules_after: tuple[str, ...] = ("read",)  # The actions of its own tools that make it load them.

    @property
    def shared_entry_files(self) -> tuple[str, ...]:
        """Without the one that is a person's own."""
        return tuple(name for name in self.entry_files if not name.endswith(".local.md"))


CLIENTS = {
    client.name: client
    for client in (
        Client(
            "claude",
            ("claude",),
            ("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md"),
            (_START, _PROMPT, _BEFORE, _AFTER),
            True,
            expands_imports=True,
            fallback_entry="AGENTS.md",
            own_rules=("claude", "claude.md"),
            loads_rules_after=("read", "write"),
        ),
        Client(
            "codex",
            ("codex",),
            ("AGENTS.md",),
            (_START, _PROMPT, _AFTER),
            True,
            hook_tokens=2_400,
            rewrites_arguments=False,
        ),
        Client(
            "cursor",
            ("cursor",),
            ("AGENTS.md", "CLAUDE.md"),
            (_START, _AFTER),
            False,
            rewrites_arguments=False,
            own_rules=("cursor", "agents.md"),
        ),
        Client("gemini", ("gemini",), ("GEMINI.md",), (_START, _PROMPT, _AFTER), False, expands_imports=True),
        Client(
            "vscode",
            ("visual studio code", "vscode"),
            ("AGENTS.md", "CLAUDE.md", ".github/copilot-instructions.md"),
            (_START, _PROMPT, _BEFORE, _AFTER),
            False,
            own_rules=("copilot",),
        ),
    )
}

# The bytes and lines past which a client saves a tool's result to a file, and shows the model a stub.
_RESULT_SIZES = {
    **dict.fromkeys(CLIENTS["vscode"].handshake, (8_000, 100_000)),
    "claude-code": (50_000, 100_000),
    "opencode": (50_000, 2_000),
}
_DEFAULT_RESULT_SIZE = (40_000, 100_000)


def result_size(name: str) -> tuple[int, int]:
    """By the name that a client gives in the handshake. It need not be one that has hooks."""
    return next((size for part, size in _RESULT_SIZES.items() if part in name.lower()), _DEFAULT_RESULT_SIZE)


def client_named(name: str) -> Client:
    """By our name for it, or its own. Any other is taken for Claude Code, as on the command line and in hooks."""
    lowered = name.lower()
    known = (client for client in CLIENTS.values() if any(part in lowered for part in client.handshake))
    return next(known, CLIENTS["claude"])
