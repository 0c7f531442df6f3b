"""OpenCode: its settings file, and the events that our plugin sends for it.

OpenCode runs no commands as hooks. The plugin, `opencode.js`, turns its callbacks into events of Claude Code's shape,
with OpenCode's own tools, and takes answers of that shape too.
"""

from typing import Any

from context_mcp.base.clients.claude import COMMON_EVENTS, KINDS, event_of, write
from context_mcp.base.clients.events import Event, kind_of
from context_mcp.base.clients.payloads import actions, our_tool, text_at, with_tool
from context_mcp.base.clients.record import SERVER, Client, Dialect, InstallTarget, UserFolder, bearer_header

_ACTIONS = actions(read="read", write="write edit multiedit patch apply_patch", shell="bash", dispatch="task")


def read(payload: dict[str, Any]) -> Event | None:
    """Return the event that `payload` describes. See `Dialect`."""
    event = event_of(kind_of(text_at(payload, "hook_event_name"), KINDS), payload)
    if not event.kind.endswith("_tool"):
        return event
    event = with_tool(event, payload, _ACTIONS, our_tool(text_at(payload, "tool_name"), "{server}_{tool}"))
    result = text_at(payload, "tool_response")
    if event.action == "shell":
        return event._replace(printed=result[:2000])
    return event._replace(output=result or None)


CLIENT = Client(
    name="opencode",
    handshake=("opencode",),
    entry_files=("AGENTS.md",),
    fallback_entry="CLAUDE.md",
    context_events=("start", "prompt", "after_tool"),
    reports_compaction=True,
    keeps_start_text=False,  # The plugin holds it in memory, and adds it to each request's system prompt.
    instructs_summariser=True,
    cancels_answered_calls=True,  # The plugin reports a call that was really interrupted.
    result_sizes={"opencode": (50_000, 2_000)},
    own_rules=("agents.md",),
    dialect=Dialect(read, write),
    install=InstallTarget(
        name="opencode",
        server_file="opencode.json",
        hooks_file=f".opencode/plugins/{SERVER}.js",
        plugin="opencode.js",
        events=[*(event for event in COMMON_EVENTS if event != "SubagentStop"), "PostCompact"],
        next_steps=("Start OpenCode in this repository. `opencode mcp list` shows the server.",),
        servers_key="mcp",
        server_keys={"type": "local"},
        # OpenCode writes this key into a file that lacks it.
        server_file_keys={"$schema": "https://opencode.ai/config.json"},
        command_as_list=True,
        env_key="environment",
        remote_keys={"type": "remote", "oauth": False, **bearer_header("{env:CONTEXT_MCP_TOKEN}")},
        omits_dollar_sign=True,
        lookup_order=7,
        user=UserFolder(".config/opencode", "opencode.json", f"plugins/{SERVER}.js", "XDG_CONFIG_HOME", "opencode"),
        local_server_file=".opencode/opencode.json",
        local_hooks_file=f".opencode/plugins/{SERVER}.local.js",
    ),
)
