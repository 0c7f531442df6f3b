"""Gemini CLI: its settings file and its hook events."""

from typing import Any

from context_mcp.base.clients.claude import event_of
from context_mcp.base.clients.events import Event, HookResponse, kind_of
from context_mcp.base.clients.payloads import actions, our_tool, table_at, text_at, with_tool
from context_mcp.base.clients.record import Client, Dialect, InstallTarget, Launch, UserFolder, bearer_header

_KINDS = {
    "SessionStart": "start",
    "BeforeAgent": "prompt",
    "BeforeTool": "before_tool",
    "AfterTool": "after_tool",
    "PreCompress": "before_compaction",
    "AfterAgent": "turn_end",
    "SessionEnd": "end",
}
_ACTIONS = actions(
    read="read_file read_many_files",
    write="write_file replace",
    shell="run_shell_command",
    dispatch="invoke_agent delegate_to_agent codebase_investigator generalist",
)


def read(payload: dict[str, Any]) -> Event | None:
    """Return the event that `payload` describes. See `Dialect`."""
    kind = kind_of(text_at(payload, "hook_event_name"), _KINDS)
    event = event_of(kind, payload)
    if kind == "before_compaction" and event.cause != "manual":
        return None  # It fires before the size is checked, so on every turn, and the bundle would follow each.
    if kind == "turn_end":
        return event._replace(text=text_at(payload, "prompt_response"))
    if not kind.endswith("_tool"):
        return event
    context = table_at(payload, "mcp_context")
    server = text_at(context, "server_name")
    tool = text_at(context, "tool_name")
    name = f"mcp_{server}_{tool}" if server and tool else text_at(payload, "tool_name")
    event = with_tool(event, payload, _ACTIONS, our_tool(name, "mcp_{server}_{tool}", "mcp__{server}__{tool}"))
    return event._replace(output=text_at(table_at(payload, "tool_response"), "llmContent") or None)


def write(event: Event, payload: dict[str, Any], response: HookResponse) -> dict[str, Any] | None:
    """Return the JSON by which this client takes `response`, or None if there is nothing to say."""
    if response.refusals:
        return {"decision": "deny", "reason": "\n".join(response.refusals)}
    answer: dict[str, Any] = {} if response.arguments is None else {"tool_input": response.arguments}
    if response.context:
        answer["additionalContext"] = "\n".join(response.context)
    return {"hookSpecificOutput": {"hookEventName": payload["hook_event_name"], **answer}} if answer else None


CLIENT = Client(
    name="gemini",
    handshake=("gemini",),
    entry_files=("GEMINI.md",),
    context_events=("start", "prompt", "after_tool"),
    reports_compaction=False,
    expands_imports=True,
    dialect=Dialect(read, write),
    launch=Launch("gemini-cli-mcp-client", withholds=("TOKEN",), sets={"CLAUDE_PROJECT_DIR": "{root}"}),
    install=InstallTarget(
        name="gemini",
        server_file=".gemini/settings.json",
        hooks_file=".gemini/settings.json",
        events=list(_KINDS),
        next_steps=("Start Gemini CLI in this folder and trust it. /mcp and /hooks show what it loaded.",),
        url_key="httpUrl",
        remote_keys=bearer_header("${CONTEXT_MCP_TOKEN}"),
        lookup_order=4,
        user=UserFolder(".gemini", "settings.json", "settings.json", "GEMINI_CLI_HOME", ".gemini"),
        uses_powershell=True,
        expands_bare_variables=True,
    ),
)
