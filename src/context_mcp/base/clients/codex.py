"""Codex: its settings files, and its hook events, which have Claude Code's shape."""

from typing import Any

from context_mcp.base.clients.claude import COMMON_EVENTS, KINDS, event_of
from context_mcp.base.clients.claude import write as write_as_claude
from context_mcp.base.clients.events import READ_TOOLS, Event, HookResponse, kind_of
from context_mcp.base.clients.payloads import actions, our_tool, table_at, text_at, with_tool
from context_mcp.base.clients.record import Client, Dialect, InstallTarget, UserFolder

_ACTIONS = actions(write="apply_patch", shell="Bash shell shell_command exec_command", dispatch="spawn_agent Agent")


def read(payload: dict[str, Any]) -> Event | None:
    """Return the event that `payload` describes. See `Dialect`."""
    kind = kind_of(text_at(payload, "hook_event_name"), KINDS)
    event = event_of(kind, payload)
    if not kind.endswith("_tool"):
        return event
    return with_tool(event, payload, _ACTIONS, our_tool(text_at(payload, "tool_name"), "mcp__{server}__{tool}"))


def write(event: Event, payload: dict[str, Any], response: HookResponse) -> dict[str, Any] | None:
    """Return the JSON by which this client takes `response`, or None if there is nothing to say."""
    answer = write_as_claude(event, payload, response)
    specific = table_at(answer or {}, "hookSpecificOutput")
    if "updatedInput" not in specific:
        return answer
    # Codex takes new arguments only together with approval, which we give to nothing that can change anything.
    if event.action == "ours" and event.tool in READ_TOOLS:
        specific["permissionDecision"] = "allow"
        return answer
    del specific["updatedInput"]
    return answer if "additionalContext" in specific else None


CLIENT = Client(
    name="codex",
    handshake=("codex",),
    entry_files=("AGENTS.md",),
    context_events=("start", "prompt", "after_tool"),
    reports_compaction=True,
    hook_tokens=2_400,
    rewrites_arguments=False,
    dialect=Dialect(read, write),
    install=InstallTarget(
        name="codex",
        server_file=".codex/config.toml",
        hooks_file=".codex/hooks.json",
        events=[*COMMON_EVENTS, "PostCompact"],
        next_steps=(
            "Start Codex in this folder and trust the project, or it ignores .codex/.",
            "Trust each hook under /hooks. Codex skips a new or changed hook until you do.",
        ),
        servers_key="mcp_servers",
        remote_keys={"bearer_token_env_var": "CONTEXT_MCP_TOKEN"},
        lookup_order=5,
        user=UserFolder(".codex", "config.toml", "hooks.json", "CODEX_HOME"),
    ),
)
