"""Where each client keeps its servers and hooks, and how it spells them."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from context_mcp.base.errors import UsageError

SERVER = "context-mcp"

_COMMON_EVENTS = "SessionStart SubagentStart UserPromptSubmit PreToolUse PostToolUse PreCompact Stop SubagentStop"


def _bearer(variable: str) -> dict[str, Any]:
    return {"headers": {"Authorization": f"Bearer {variable}"}}


class InstallTarget(NamedTuple):
    name: str
    server_file: str
    hooks_file: str
    events: list[str]
    next_steps: tuple[str, ...]
    servers_key: str = "mcpServers"
    server_keys: Mapping[str, Any] = {}  # Beside the command.
    root_variable: str = ""  # For a client that does not start servers in the project's folder.
    grouped: bool = True  # Whether hooks sit in groups under a matcher. A group with none matches every tool.
    hook_keys: Mapping[str, Any] = {"type": "command"}
    hooks_file_keys: Mapping[str, Any] = {}
    allowed: tuple[str, ...] = ()  # The tools to list in `permissions.allow`, in the hooks' file.
    url_key: str = "url"
    remote_keys: Mapping[str, Any] = {}  # Beside the URL. They name the token's variable, and never hold the token.


TARGETS = {
    target.name: target
    for target in (
        InstallTarget(
            "claude",
            ".mcp.json",
            ".claude/settings.json",
            f"{_COMMON_EVENTS} PostCompact SessionEnd".split(),
            (
                "Start Claude Code in this folder. Started in a subfolder, it loads the server but not the hooks.",
                f"When it asks, trust the folder and approve the {SERVER} server.",
            ),
            server_keys={"alwaysLoad": True},
            allowed=("route", "open_manifest", "page"),
            remote_keys={"type": "http", **_bearer("${CONTEXT_MCP_TOKEN}")},
        ),
        InstallTarget(
            "codex",
            ".codex/config.toml",
            ".codex/hooks.json",
            f"{_COMMON_EVENTS} PostCompact".split(),
            (
                "Start Codex in this folder and trust the project, or it ignores .codex/.",
                "Trust each hook under /hooks. Codex skips a new or changed hook until you do.",
            ),
            servers_key="mcp_servers",
            remote_keys={"bearer_token_env_var": "CONTEXT_MCP_TOKEN"},
        ),
        InstallTarget(
            "cursor",
            ".cursor/mcp.json",
            ".cursor/hooks.json",
            "sessionStart preToolUse postToolUse preCompact stop sessionEnd".split(),
            (f"Open this folder in Cursor, trust it, and enable {SERVER} among the MCP servers in its settings.",),
            server_keys={"type": "stdio"},
            root_variable="${workspaceFolder}",
            grouped=False,
            hook_keys={},
            hooks_file_keys={"version": 1},
            remote_keys=_bearer("${env:CONTEXT_MCP_TOKEN}"),
        ),
        InstallTarget(
            "gemini",
            ".gemini/settings.json",
            ".gemini/settings.json",
            "SessionStart BeforeAgent BeforeTool AfterTool PreCompress AfterAgent SessionEnd".split(),
            ("Start Gemini CLI in this folder and trust it. /mcp and /hooks show what it loaded.",),
            url_key="httpUrl",
            remote_keys=_bearer("${CONTEXT_MCP_TOKEN}"),
        ),
        InstallTarget(
            "vscode",
            ".vscode/mcp.json",
            f".github/hooks/{SERVER}.json",
            _COMMON_EVENTS.split(),
            (f"Open this folder in VS Code, trust it, and start {SERVER} from 'MCP: List Servers'.",),
            servers_key="servers",
            remote_keys={"type": "http", **_bearer("${env:CONTEXT_MCP_TOKEN}")},
            server_keys={"type": "stdio"},
            root_variable="${workspaceFolder}",
            grouped=False,
        ),
    )
}


def target_named(name: str) -> InstallTarget:
    if name.lower() not in TARGETS:
        raise UsageError(f"There is no client {name!r}. The clients are {', '.join(TARGETS)}.")
    return TARGETS[name.lower()]
