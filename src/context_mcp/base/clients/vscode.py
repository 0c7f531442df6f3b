"""VS Code: its settings files, and its hook events, which have Claude Code's names but other tools."""

from typing import Any

from context_mcp.base.clients.claude import COMMON_EVENTS, KINDS, event_of
from context_mcp.base.clients.claude import write as write_as_claude
from context_mcp.base.clients.events import Event, HookResponse, kind_of
from context_mcp.base.clients.payloads import actions, our_tool, text_at, time_at, with_tool
from context_mcp.base.clients.record import SERVER, Client, Dialect, InstallTarget, Launch, UserFolder, bearer_header

_HANDSHAKE = ("visual studio code", "vscode")
_ACTIONS = actions(
    read="read_file readFile",
    write="create_file createFile editFiles replace_string_in_file multi_replace_string_in_file "
    "insert_edit_into_file apply_patch edit_notebook_file",
    shell="run_in_terminal runInTerminal",
    dispatch="runSubagent",
)


def read(payload: dict[str, Any]) -> Event | None:
    """Return the event that `payload` describes. See `Dialect`."""
    payload = _respelt(payload)
    kind = kind_of(payload["hook_event_name"], KINDS)
    event = event_of(kind, payload)._replace(at=time_at(payload, "timestamp"))
    if not kind.endswith("_tool"):
        return event._replace(cause="startup") if event.cause == "new" else event
    return with_tool(event, payload, _ACTIONS, our_tool(text_at(payload, "tool_name"), "mcp_{server}_{tool}"))


def write(event: Event, payload: dict[str, Any], response: HookResponse) -> dict[str, Any] | None:
    """Return the JSON by which this client takes `response`, or None if there is nothing to say."""
    payload = _respelt(payload)
    answer = write_as_claude(event, payload, response)
    if answer and "decision" in answer and payload["hook_event_name"] == "Stop":  # SubagentStop's stays on top.
        return {"hookSpecificOutput": {"hookEventName": "Stop", **answer}}
    return answer


def _respelt(payload: dict[str, Any]) -> dict[str, Any]:
    """Return `payload` with its keys in snake case. The documentation has used both that and camel case."""
    name = text_at(payload, "hook_event_name", "hookEventName")
    session = text_at(payload, "session_id", "sessionId")
    return {**payload, "hook_event_name": name, "session_id": session}


CLIENT = Client(
    name="vscode",
    handshake=_HANDSHAKE,
    entry_files=("AGENTS.md", "CLAUDE.md", ".github/copilot-instructions.md"),
    context_events=("start", "prompt", "before_tool", "after_tool"),
    reports_compaction=False,
    unawaited_events=("after_tool",),
    subagent_sign="start",
    result_sizes=dict.fromkeys(_HANDSHAKE, (8_000, 100_000)),
    rule_folders={".github/instructions": "copilot"},
    own_rules=("copilot",),
    dialect=Dialect(read, write),
    launch=Launch("Visual Studio Code", event_fields={"source": "new"}),
    install=InstallTarget(
        name="vscode",
        server_file=".vscode/mcp.json",
        hooks_file=f".github/hooks/{SERVER}.json",
        events=COMMON_EVENTS,
        next_steps=(f"Open this folder in VS Code, trust it, and start {SERVER} from 'MCP: List Servers'.",),
        servers_key="servers",
        server_keys={"type": "stdio"},
        root_variable="${workspaceFolder}",
        grouped=False,
        remote_keys={"type": "http", **bearer_header("${env:CONTEXT_MCP_TOKEN}")},
        lookup_order=3,
        programs=("code",),
        user=UserFolder("{apps}/Code/User", "mcp.json", f"~/.copilot/hooks/{SERVER}-vscode.json"),
        local_hooks_file=f".github/hooks/{SERVER}.local.json",
        uses_powershell=True,
    ),
)
