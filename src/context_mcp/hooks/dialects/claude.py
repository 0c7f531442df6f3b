"""Claude Code's hook events."""

from typing import Any

from context_mcp.base.files import encodable
from context_mcp.hooks.dialects.senders import other_sender
from context_mcp.hooks.event import OUR_TOOLS, Event, ForeignEventError, HookResponse, kind_of, short_path

KINDS = {
    "SessionStart": "start",
    "SubagentStart": "start",
    "UserPromptSubmit": "prompt",
    "PreToolUse": "before_tool",
    "PostToolUse": "after_tool",
    "PreCompact": "before_compaction",
    "PostCompact": "after_compaction",
    "Stop": "turn_end",
    "SubagentStop": "turn_end",
    "SessionEnd": "end",
}
ACTIONS = {"Read": "read", "Bash": "shell", "PowerShell": "shell", "Agent": "dispatch", "Task": "dispatch"}
ACTIONS |= dict.fromkeys(("Edit", "MultiEdit", "Write", "NotebookEdit"), "write")


def read(payload: dict[str, Any]) -> Event | None:
    # Other clients also run Claude Code's hooks. Their own hooks answer them, or all would arrive twice.
    if sender := other_sender(payload):
        raise ForeignEventError(sender)
    name = text_at(payload, "hook_event_name")
    if name == "SubagentStop" and not payload.get("agent_type"):  # That is the summariser.
        return None
    event = event_of(kind_of(name, KINDS), payload)
    return _with_tool(event, payload) if event.kind.endswith("_tool") else event


def event_of(kind: str, payload: dict[str, Any]) -> Event:
    """All but the tool. Other clients have borrowed these fields."""
    window = table_at(payload, "context_window").get("context_window_size")
    cause = text_at(payload, "source", "trigger")
    return Event(
        kind,
        text_at(payload, "session_id")[:150],
        text_at(payload, "agent_id")[:49],
        text_at(payload, "agent_type"),
        text_at(payload, "cwd"),
        text_at(payload, "transcript_path"),
        "resume" if cause == "fork" else cause,  # A fork keeps what its parent was sent.
        text_at(payload, "prompt", "compact_summary", "last_assistant_message"),
        window_tokens=window if isinstance(window, int) else 0,
        continued=payload.get("stop_hook_active") is True,
        busy=_is_busy(payload.get("background_tasks")),
    )


def _is_busy(tasks: object) -> bool:
    """A server left running in a shell may never end, so it is not waited for."""
    listed = tasks if isinstance(tasks, list) else []
    return any(not isinstance(task, dict) or task.get("type") not in ("shell", "monitor") for task in listed)


def _with_tool(event: Event, payload: dict[str, Any]) -> Event:
    tool, arguments = text_at(payload, "tool_name"), table_at(payload, "tool_input")
    server, _, bare = tool.rpartition("__")
    if server.startswith("mcp__") and bare in OUR_TOOLS and is_our_server(server.removeprefix("mcp__"), event.cwd):
        return event._replace(tool=bare, action="ours", arguments=arguments)
    action, path = ACTIONS.get(tool, "other"), text_at(arguments, "file_path", "notebook_path")
    response = table_at(payload, "tool_response")
    content = table_at(response, "file").get("content")
    return event._replace(
        tool=tool,
        action=action,
        arguments=arguments,
        text=text_at(arguments, "prompt" if action == "dispatch" else "command"),
        files=[path] if path and action != "other" else [],
        output=content if isinstance(content, str) else None,
        printed=text_at(response, "stdout", "stderr")[:2000],
    )


def is_our_server(name: str, cwd: str) -> bool:
    """Other servers have a `page` too, and must not be given our arguments. People may rename ours."""
    if "context-mcp" in name.lower().replace("_", "-"):
        return True
    import json

    from context_mcp.base.locations import upward

    for folder in upward(short_path(cwd)) if cwd else ():
        try:
            with open(f"{folder}/.mcp.json", "rb") as file:
                return "context-mcp" in str(json.load(file)["mcpServers"][name]).replace("_", "-")
        except (OSError, ValueError, LookupError, TypeError):
            continue
    return False


def write(event: Event, payload: dict[str, Any], outcome: HookResponse) -> dict[str, Any] | None:
    if outcome.refusals and event.kind == "turn_end":
        return {"decision": "block", "reason": "\n".join(outcome.refusals)}
    answer: dict[str, Any] = {}
    if outcome.refusals:
        answer |= {"permissionDecision": "deny", "permissionDecisionReason": "\n".join(outcome.refusals)}
    elif outcome.arguments is not None:
        answer["updatedInput"] = outcome.arguments
    if outcome.context:
        answer["additionalContext"] = "\n".join(outcome.context)
    return {"hookSpecificOutput": {"hookEventName": payload["hook_event_name"], **answer}} if answer else None


def text_at(table: dict[str, Any], *keys: str) -> str:
    """The first of `keys` that holds text, without the lone surrogates that JSON allows."""
    text = next((value for key in keys if isinstance(value := table.get(key), str) and value), "")
    return encodable(text)


def table_at(table: dict[str, Any], key: str) -> dict[str, Any]:
    value = table.get(key)
    return value if isinstance(value, dict) else {}
