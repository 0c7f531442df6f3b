"""Cursor's hook events."""

from typing import Any

from context_mcp.hooks.dialects.claude import text_at
from context_mcp.hooks.dialects.tools import actions, arguments_of, our_tool, with_tool
from context_mcp.hooks.event import READ_TOOLS, Event, HookResponse, kind_of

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
    "MCP:page": ({"section"}, {"section", "budget", "again"}),
    "MCP:step": ({"action"}, {"action", "id", "title", "requirement", "checks", "after", "parts", "summary"}),
}


def read(payload: dict[str, Any]) -> Event | None:
    kind = kind_of(text_at(payload, "hook_event_name"), _KINDS)
    roots, window = payload.get("workspace_roots"), payload.get("context_window_size")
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
    if kind == "turn_end" and payload.get("status") in ("aborted", "error"):  # A person's stop is not to be undone.
        return None
    if not kind.endswith("_tool"):
        return event
    return with_tool(event, payload, _ACTIONS, _named_tool(payload) or _likely_tool(payload))


def _named_tool(payload: dict[str, Any]) -> str:
    server, name = text_at(payload, "mcp_server_name"), text_at(payload, "tool_name").removeprefix("MCP:")
    return our_tool(f"{server}:{name}" if server else name, "{server}:{tool}", "{server}_{tool}")


def _likely_tool(payload: dict[str, Any]) -> str:
    name = text_at(payload, "tool_name")
    if name not in _SIGNATURES or payload.get("mcp_server_name"):
        return ""
    needed, allowed = _SIGNATURES[name]
    fits = needed <= arguments_of(payload).keys() <= allowed | {"conversation", "workdir"}
    return name.removeprefix("MCP:") if fits else ""


def write(event: Event, payload: dict[str, Any], outcome: HookResponse) -> dict[str, Any] | None:
    reason = "\n".join(outcome.refusals)
    if reason and event.kind == "turn_end":
        return {"followup_message": reason}
    if reason:
        return {"permission": "deny", "user_message": reason, "agent_message": reason}
    if outcome.arguments is not None and event.action == "ours" and event.tool in READ_TOOLS:
        # A likeness is no ground for approval.
        return {"updated_input": outcome.arguments} | ({"permission": "allow"} if _named_tool(payload) else {})
    return {"additional_context": "\n".join(outcome.context)} if outcome.context else None
