"""Cursor: its settings files and its hook events."""

from typing import Any

from context_mcp.base.clients.events import READ_TOOLS, Event, HookResponse, kind_of
from context_mcp.base.clients.payloads import actions, arguments_of, our_tool, text_at, with_tool
from context_mcp.base.clients.record import SERVER, Client, Dialect, InstallTarget, Launch, UserFolder, bearer_header

_KINDS = {
    "sessionStart": "start",
    "preToolUse": "before_tool",
    "postToolUse": "after_tool",
    "preCompact": "before_compaction",
    "stop": "turn_end",
    "sessionEnd": "end",
}
_ACTIONS = actions(
    read="Read", write="Write Edit StrReplace Delete EditNotebook ApplyPatch", shell="Shell", dispatch="Task"
)
# Cursor may leave out the server's name. Then a call is ours if its arguments are: those needed, and those allowed.
_SIGNATURES = {
    "MCP:route": ({"task"}, {"task", "files", "within", "budget"}),
    "MCP:open_manifest": (set(), {"expert", "budget"}),
    "MCP:page": ({"section"}, {"section", "more", "budget", "again"}),
    "MCP:step": ({"action"}, {"action", "id", "title", "requirement", "checks", "after", "parts", "summary"}),
}


def read(payload: dict[str, Any]) -> Event | None:
    """Return the event that `payload` describes. See `Dialect`."""
    kind = kind_of(text_at(payload, "hook_event_name"), _KINDS)
    roots = payload.get("workspace_roots")
    window = payload.get("context_window_size")
    folders = {"cwd": payload.get("cwd"), "root": roots[0] if isinstance(roots, list) and roots else None}
    event = Event(
        kind,
        text_at(payload, "conversation_id", "session_id")[:150],
        cwd=text_at(folders, "cwd", "root"),
        transcript=text_at(payload, "transcript_path"),
        cause="startup" if kind == "start" else text_at(payload, "trigger"),
        window_tokens=window if isinstance(window, int) else 0,
        continued=bool(payload.get("loop_count")),
    )
    if kind == "turn_end" and payload.get("status") in ("aborted", "error"):  # Do not restart a stopped turn.
        return None
    if not kind.endswith("_tool"):
        return event
    return with_tool(event, payload, _ACTIONS, _named_tool(payload) or _likely_tool(payload))


def _named_tool(payload: dict[str, Any]) -> str:
    """Return the bare name of our tool if the event names our server, and else an empty string."""
    server = text_at(payload, "mcp_server_name")
    name = text_at(payload, "tool_name").removeprefix("MCP:")
    return our_tool(f"{server}:{name}" if server else name, "{server}:{tool}", "{server}_{tool}")


def _likely_tool(payload: dict[str, Any]) -> str:
    """Return the bare name of our tool if the event names no server but has that tool's name and arguments."""
    name = text_at(payload, "tool_name")
    if name not in _SIGNATURES or payload.get("mcp_server_name"):
        return ""
    needed, allowed = _SIGNATURES[name]
    fits = needed <= arguments_of(payload).keys() <= allowed | {"conversation", "workdir"}
    return name.removeprefix("MCP:") if fits else ""


def write(event: Event, payload: dict[str, Any], response: HookResponse) -> dict[str, Any] | None:
    """Return the JSON by which this client takes `response`, or None if there is nothing to say."""
    reason = "\n".join(response.refusals)
    if reason and event.kind == "turn_end":
        return {"followup_message": reason}
    if reason:
        return {"permission": "deny", "user_message": reason, "agent_message": reason}
    if response.arguments is not None and event.action == "ours" and event.tool in READ_TOOLS:
        answer: dict[str, Any] = {"updated_input": response.arguments}
        if _named_tool(payload):  # A call that only looks like ours is not approved.
            answer["permission"] = "allow"
        return answer
    return {"additional_context": "\n".join(response.context)} if response.context else None


CLIENT = Client(
    name="cursor",
    handshake=("cursor",),
    entry_files=("AGENTS.md", "CLAUDE.md"),
    context_events=("start", "after_tool"),
    reports_compaction=False,
    unawaited_events=("start",),
    rewrites_arguments=False,
    rule_suffixes=(".mdc",),
    rule_folders={".cursor/rules": "cursor"},
    own_rules=("cursor", "agents.md"),
    dialect=Dialect(read, write),
    launch=Launch(event_fields={"cursor_version": "1"}),
    install=InstallTarget(
        name="cursor",
        server_file=".cursor/mcp.json",
        hooks_file=".cursor/hooks.json",
        events=list(_KINDS),
        next_steps=(
            f"Open this folder in Cursor, trust it, and enable {SERVER} among the MCP servers in its settings.",
        ),
        server_keys={"type": "stdio"},
        root_variable="${workspaceFolder}",
        grouped=False,
        hook_keys={},
        hooks_file_keys={"version": 1},
        remote_keys=bearer_header("${env:CONTEXT_MCP_TOKEN}"),
        lookup_order=2,
        programs=("cursor", "cursor-agent"),
        user=UserFolder(".cursor", "mcp.json", "hooks.json"),
        uses_powershell=True,
    ),
)
