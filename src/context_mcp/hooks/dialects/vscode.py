"""VS Code's hook events: Claude Code's names, with tools of its own."""

from typing import Any

from context_mcp.hooks.dialects import claude
from context_mcp.hooks.dialects.claude import text_at
from context_mcp.hooks.dialects.tools import actions, our_tool, with_tool
from context_mcp.hooks.event import Event, HookResponse, kind_of

_ACTIONS = actions(
    read="read_file readFile",
    write="create_file createFile editFiles replace_string_in_file multi_replace_string_in_file "
    "insert_edit_into_file apply_patch edit_notebook_file",
    shell="run_in_terminal runInTerminal",
    dispatch="runSubagent",
)


def read(payload: dict[str, Any]) -> Event | None:
    payload = _respelt(payload)
    kind = kind_of(payload["hook_event_name"], claude.KINDS)
    event = claude.event_of(kind, payload)
    if not kind.endswith("_tool"):
        return event._replace(cause="startup") if event.cause == "new" else event
    return with_tool(event, payload, _ACTIONS, our_tool(text_at(payload, "tool_name"), "mcp_{server}_{tool}"))


def write(event: Event, payload: dict[str, Any], outcome: HookResponse) -> dict[str, Any] | None:
    payload = _respelt(payload)
    answer = claude.write(event, payload, outcome)
    if answer and "decision" in answer and payload["hook_event_name"] == "Stop":  # SubagentStop's stays on top.
        return {"hookSpecificOutput": {"hookEventName": "Stop", **answer}}
    return answer


def _respelt(payload: dict[str, Any]) -> dict[str, Any]:
    """Its documentation has had both spellings."""
    name, session = text_at(payload, "hook_event_name", "hookEventName"), text_at(payload, "session_id", "sessionId")
    return {**payload, "hook_event_name": name, "session_id": session}
