"""Gemini CLI's hook events."""

from typing import Any

from context_mcp.hooks.dialects.claude import event_of, table_at, text_at
from context_mcp.hooks.dialects.tools import actions, our_tool, with_tool
from context_mcp.hooks.event import Event, HookResponse, kind_of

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
    kind = kind_of(text_at(payload, "hook_event_name"), _KINDS)
    event = event_of(kind, payload)
    if kind == "before_compaction" and event.cause != "manual":
        return None  # It fires before the size is checked, so on every turn, and the bundle would follow each.
    if not kind.endswith("_tool"):
        return event._replace(text=text_at(payload, "prompt_response")) if kind == "turn_end" else event
    context = table_at(payload, "mcp_context")
    server, tool = text_at(context, "server_name"), text_at(context, "tool_name")
    name = f"mcp_{server}_{tool}" if server and tool else text_at(payload, "tool_name")
    event = with_tool(event, payload, _ACTIONS, our_tool(name, "mcp_{server}_{tool}", "mcp__{server}__{tool}"))
    return event._replace(output=text_at(table_at(payload, "tool_response"), "llmContent") or None)


def write(event: Event, payload: dict[str, Any], outcome: HookResponse) -> dict[str, Any] | None:
    if outcome.refusals:
        return {"decision": "deny", "reason": "\n".join(outcome.refusals)}
    answer: dict[str, Any] = {} if outcome.arguments is None else {"tool_input": outcome.arguments}
    if outcome.context:
        answer["additionalContext"] = "\n".join(outcome.context)
    return {"hookSpecificOutput": {"hookEventName": payload["hook_event_name"], **answer}} if answer else None
