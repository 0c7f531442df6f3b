"""Claude Code: its settings files, and its hook events, whose shape several other clients copy."""

import json
import os
from typing import Any

from context_mcp.base.clients.events import OUR_TOOLS, Event, ForeignEventError, HookResponse, kind_of, short_path
from context_mcp.base.clients.payloads import text_at
from context_mcp.base.clients.record import SERVER, Client, Dialect, InstallTarget, Launch, UserFolder, bearer_header
from context_mcp.base.locations import upward
from context_mcp.base.nested import table_at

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
# The events that the clients which copy these names have too.
COMMON_EVENTS = (
    "SessionStart SubagentStart UserPromptSubmit PreToolUse PostToolUse PreCompact Stop SubagentStop".split()
)

_TRANSCRIPT_FOLDERS = {"/github.copilot-chat/": "VS Code", "/.copilot/session-state/": "Copilot CLI"}
# VS Code sets its variable for extensions, which run the hooks, and removes it from terminals.
_VARIABLES = {"COPILOT_CLI": "Copilot CLI", "VSCODE_HANDLES_UNCAUGHT_ERRORS": "VS Code"}


def read(payload: dict[str, Any]) -> Event | None:
    """Return the event that `payload` describes. See `Dialect`."""
    # Other clients also run Claude Code's hooks. Their own hooks answer them, or all would arrive twice.
    if sender := other_sender(payload):
        raise ForeignEventError(sender)
    name = text_at(payload, "hook_event_name")
    if name == "SubagentStop" and not payload.get("agent_type"):  # The subagent that writes a summary.
        return None
    event = event_of(kind_of(name, KINDS), payload)
    return _with_tool(event, payload) if event.kind.endswith("_tool") else event


def other_sender(payload: dict[str, Any]) -> str | None:
    """Return the name of the client that sent this event, or None if nothing says that it is not Claude Code.

    Only a sign that points to another client counts. A field that is merely unfamiliar does not: Claude Code may add
    one any day, and its hooks carry the guards.
    """
    if "cursor_version" in payload:
        return "Cursor"
    transcript = payload.get("transcript_path")
    if isinstance(transcript, str) and transcript:
        # Claude Code always names its transcript. The weaker signs below are then left out, since it inherits
        # the variables of whichever program started it.
        path = transcript.replace("\\", "/").lower()
        return next((client for folder, client in _TRANSCRIPT_FOLDERS.items() if folder in path), None)
    for variable, client in _VARIABLES.items():
        if os.environ.get(variable):
            return client
    if payload.get("source") == "new" or ("hookEventName" in payload and "hook_event_name" not in payload):
        return "VS Code"
    return None


def event_of(kind: str, payload: dict[str, Any]) -> Event:
    """Return an event of `kind` with the fields that Claude Code and its imitators share, but not the tool call."""
    window = table_at(payload, "context_window").get("context_window_size")
    cause = text_at(payload, "source", "trigger")
    return Event(
        kind,
        session=text_at(payload, "session_id")[:150],
        subagent=text_at(payload, "agent_id")[:49],
        agent_type=text_at(payload, "agent_type"),
        cwd=text_at(payload, "cwd"),
        transcript=text_at(payload, "transcript_path"),
        cause="resume" if cause == "fork" else cause,  # A fork keeps what its parent was sent.
        text=text_at(payload, "prompt", "compact_summary", "last_assistant_message"),
        window_tokens=window if isinstance(window, int) else 0,
        continued=payload.get("stop_hook_active") is True,
        busy=_is_busy(payload.get("background_tasks")),
    )


def _is_busy(tasks: object) -> bool:
    """Whether background tasks are still running. A server left in a shell may never end, so it does not count."""
    listed = tasks if isinstance(tasks, list) else []
    return any(not isinstance(task, dict) or task.get("type") not in ("shell", "monitor") for task in listed)


def _with_tool(event: Event, payload: dict[str, Any]) -> Event:
    """Return `event` with the details of its tool call."""
    tool = text_at(payload, "tool_name")
    arguments = table_at(payload, "tool_input")
    server, _, bare = tool.rpartition("__")
    if server.startswith("mcp__") and bare in OUR_TOOLS and is_our_server(server.removeprefix("mcp__"), event.cwd):
        return event._replace(tool=bare, action="ours", arguments=arguments)
    action = ACTIONS.get(tool, "other")
    path = text_at(arguments, "file_path", "notebook_path")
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
    """Whether the MCP server called `name` is ours, even if the user has renamed it in `.mcp.json`.

    Other servers have a `page` tool too, and must not be given our arguments.
    """
    if "context-mcp" in name.lower().replace("_", "-"):
        return True
    if not cwd:
        return False
    for folder in upward(short_path(cwd)):
        try:
            with open(f"{folder}/.mcp.json", "rb") as file:
                return "context-mcp" in str(json.load(file)["mcpServers"][name]).replace("_", "-")
        except (OSError, ValueError, LookupError, TypeError):
            continue
    return False


def write(event: Event, payload: dict[str, Any], response: HookResponse) -> dict[str, Any] | None:
    """Return the JSON by which this client takes `response`, or None if there is nothing to say."""
    if response.refusals and event.kind == "turn_end":
        return {"decision": "block", "reason": "\n".join(response.refusals)}
    answer: dict[str, Any] = {}
    if response.refusals:
        answer |= {"permissionDecision": "deny", "permissionDecisionReason": "\n".join(response.refusals)}
    elif response.arguments is not None:
        answer["updatedInput"] = response.arguments
    if response.context:
        answer["additionalContext"] = "\n".join(response.context)
    return {"hookSpecificOutput": {"hookEventName": payload["hook_event_name"], **answer}} if answer else None


CLIENT = Client(
    name="claude",
    handshake=("claude",),
    entry_files=("CLAUDE.md", ".claude/CLAUDE.md", "CLAUDE.local.md"),
    context_events=("start", "prompt", "before_tool", "after_tool"),
    reports_compaction=True,
    instructs_summariser=True,
    result_sizes={"claude-code": (50_000, 100_000)},
    expands_imports=True,
    fallback_entry="AGENTS.md",
    agents_without_entry_files=("Explore", "Plan"),
    rule_folders={".claude/rules": "claude"},
    own_rules=("claude", "claude.md"),
    loads_rules_after=("read", "write"),
    dialect=Dialect(read, write),
    launch=Launch("claude-code", sets={"CLAUDE_PROJECT_DIR": "{root}"}),
    install=InstallTarget(
        name="claude",
        server_file=".mcp.json",
        hooks_file=".claude/settings.json",
        events=[*COMMON_EVENTS, "PostCompact", "SessionEnd"],
        next_steps=(
            "Start Claude Code in this folder. Started in a subfolder, it loads the server but not the hooks.",
            f"When it asks, trust the folder and approve the {SERVER} server.",
        ),
        server_keys={"alwaysLoad": True},
        allowed=("route", "open_manifest", "page"),
        remote_keys={"type": "http", **bearer_header("${CONTEXT_MCP_TOKEN}")},
        lookup_order=1,
        user=UserFolder(".claude", "~/.claude.json", "settings.json", "CLAUDE_CONFIG_DIR"),
        local_hooks_file=".claude/settings.local.json",
        local_servers_key="projects",
    ),
)
