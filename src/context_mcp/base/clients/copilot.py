"""Copilot CLI: its settings files, and its hook events, which have Claude Code's names but other tools and answers."""

from typing import Any

from context_mcp.base.clients.claude import COMMON_EVENTS, KINDS, event_of, other_sender
from context_mcp.base.clients.claude import write as write_as_claude
from context_mcp.base.clients.events import Event, HookResponse, kind_of
from context_mcp.base.clients.payloads import actions, arguments_of, our_tool, text_at, with_tool
from context_mcp.base.clients.record import Client, Dialect, InstallTarget, Launch, UserFolder, bearer_header
from context_mcp.base.nested import table_at

_ACTIONS = actions(read="Read", write="Write Edit", shell="Bash", dispatch="Agent Task")


def is_sender(payload: dict[str, Any]) -> bool:
    """Whether Copilot CLI sent this event. It also runs the hooks that were installed for Claude Code and VS Code."""
    transcript = text_at(payload, "transcript_path", "transcriptPath").replace("\\", "/")
    if transcript:  # The folder above this one moves with COPILOT_HOME.
        return "/session-state/" in transcript and transcript.endswith("/events.jsonl")
    return other_sender(payload) == "Copilot CLI"


def read(payload: dict[str, Any]) -> Event | None:
    """Return the event that `payload` describes. See `Dialect`."""
    name = _name_of(payload)
    event = event_of(kind_of(name, KINDS), payload)
    # In a subagent's own events, `session_id` is the subagent's.
    session = text_at(payload, "parent_agent_id", "session_id", "sessionId")[:150]
    event = event._replace(session=session, cause="startup" if event.cause == "new" else event.cause)
    if event.subagent and name in ("UserPromptSubmit", "Stop"):
        return None  # The prompt is its brief, behind our bundle. SubagentStop follows Stop.
    if not event.kind.endswith("_tool"):
        return event
    tool = text_at(payload, "tool_name")
    # One of the tools that it reports as Edit also shows files.
    known = {"Edit": "read"} if tool == "Edit" and arguments_of(payload).get("command") == "view" else _ACTIONS
    event = with_tool(event, payload, known, our_tool(tool, "{server}-{tool}"))
    result = text_at(table_at(payload, "tool_result"), "text_result_for_llm")
    if event.action == "shell":
        return event._replace(printed=result[:2000])
    return event._replace(output=result or None)


def write(event: Event, payload: dict[str, Any], response: HookResponse) -> dict[str, Any] | None:
    """Return the JSON by which this client takes `response`, or None if there is nothing to say."""
    if event.kind in ("before_tool", "turn_end"):
        return write_as_claude(event, payload, response)
    # At these events it ignores what is inside `hookSpecificOutput`.
    return {"additionalContext": "\n".join(response.context)} if response.context else None


def _name_of(payload: dict[str, Any]) -> str:
    """Return the event's name. The start of a subagent comes without one."""
    return text_at(payload, "hook_event_name") or ("SubagentStart" if "agentName" in payload else "")


CLIENT = Client(
    name="copilot",
    handshake=("copilot-cli",),
    entry_files=("AGENTS.md", "CLAUDE.md", "GEMINI.md", ".github/copilot-instructions.md"),
    context_events=("start", "prompt", "after_tool"),  # Text from before a tool arrives, but is lost on resuming.
    reports_compaction=False,
    keeps_start_text=False,
    result_sizes={"copilot-cli": (20_000, 100_000)},
    expands_imports=True,
    agents_without_entry_files=("explore", "task", "code-review", "research", "security-review"),
    agents_without_tools=("explore",),
    own_rules=("copilot", "claude", "agents.md", "claude.md"),
    reloads_rules=False,
    dialect=Dialect(read, write),
    launch=Launch(is_stateless=True, sets={"COPILOT_CLI": "1", "CLAUDE_PROJECT_DIR": "{root}"}),
    install=InstallTarget(
        name="copilot",
        server_file=".mcp.json",
        # Not `.github/hooks/`, which VS Code and Copilot's cloud agent would run too.
        hooks_file=".github/copilot/settings.json",
        events=[*COMMON_EVENTS, "SessionEnd"],
        next_steps=("Start Copilot CLI in this repository and trust the folder. /mcp shows the server.",),
        # Otherwise it offers the tools from its cache while the server starts, and may refuse a call made meanwhile.
        server_keys={"disableToolCache": True},
        grouped=False,
        denies_when_hook_fails=True,
        remote_keys={"type": "http", **bearer_header("${CONTEXT_MCP_TOKEN}")},
        lookup_order=6,
        user=UserFolder(".copilot", "mcp-config.json", "settings.json", "COPILOT_HOME"),
        local_server_file=".github/mcp.json",
        local_server_is_fallback=True,
        local_hooks_file=".github/copilot/settings.local.json",
        uses_powershell=True,
    ),
)
