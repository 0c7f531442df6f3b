"""Gemini CLI: its settings file, its hook events and its transcript."""

import json
from typing import Any

from context_mcp.base.clients.claude import event_of
from context_mcp.base.clients.events import READ_TOOLS, Event, HookResponse, kind_of
from context_mcp.base.clients.payloads import actions, our_tool, text_at, time_at, with_tool
from context_mcp.base.clients.record import Client, Dialect, InstallTarget, Launch, Loss, UserFolder, bearer_header
from context_mcp.base.nested import table_at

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
_OPENING_TAG, _CLOSING_TAG = "<hook_context>", "</hook_context>"
_AFTER_SUMMARY = "Got it. Thanks for the additional context!"  # The client has the model say this at a compression.
_DROPPED_ON_RESUME = ("/", "?", _OPENING_TAG)  # How such a message of the user's begins.
_SHORTENED = (b"<tool_output_masked>", b"[Tool output collapsed")


def read(payload: dict[str, Any]) -> Event | None:
    """Return the event that `payload` describes. See `Dialect`."""
    kind = kind_of(text_at(payload, "hook_event_name"), _KINDS)
    event = event_of(kind, payload)._replace(at=time_at(payload, "timestamp"))
    if kind == "before_compaction" and event.cause != "manual":
        return None  # It fires before the size is checked, so before every request. See `read_loss`.
    if kind == "prompt":
        return event._replace(text=_persons_words(event.text))
    if kind == "turn_end":
        return event._replace(text=text_at(payload, "prompt_response"))
    if not kind.endswith("_tool"):
        return event
    context = table_at(payload, "mcp_context")
    server = text_at(context, "server_name")
    tool = text_at(context, "tool_name")
    name = f"mcp_{server}_{tool}" if server and tool else text_at(payload, "tool_name")
    event = with_tool(event, payload, _ACTIONS, our_tool(name, "mcp_{server}_{tool}", "mcp__{server}__{tool}"))
    if event.tool == "complete_task":  # A subagent's last call, whose result no model reads.
        return None
    if event.action == "dispatch":
        return event._replace(agent_type=text_at(dict(event.arguments), "agent_name") or event.tool)
    return event._replace(output=text_at(table_at(payload, "tool_response"), "llmContent") or None)


def _persons_words(prompt: str) -> str:
    """Return `prompt` without what hooks added at the start of the session, which `gemini -p` puts in front of it."""
    if prompt.startswith(_OPENING_TAG) and _CLOSING_TAG in prompt:
        return prompt.partition(_CLOSING_TAG)[2].lstrip()
    return prompt


def read_loss(line: bytes) -> Loss | None:
    """Return what this line of a transcript shows that the model has lost, if anything."""
    if line.startswith(b'{"$rewindTo"'):  # After /rewind, or a request that failed or was cancelled.
        return "messages"
    if line.startswith(b'{"$patch"'):
        return "results" if any(mark in line for mark in _SHORTENED) else None
    if _AFTER_SUMMARY.encode() not in line and _OPENING_TAG.encode() not in line:
        return None
    try:
        message = json.loads(line)
        author, text = message["type"], message["content"][0]["text"].lstrip()
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
    if (author, text) == ("gemini", _AFTER_SUMMARY):
        return "compaction"
    return "on_resume" if author == "user" and text.startswith(_DROPPED_ON_RESUME) else None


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
    # Not the start. Its text is discarded after /clear; with -p it goes in front of the first prompt, and resuming
    # then drops both.
    context_events=("prompt", "after_tool"),
    reports_compaction=False,
    escapes_brackets=True,
    subagent_sign="dispatch",
    briefed_agents=("generalist", "codebase_investigator"),  # Any other may be a service elsewhere.
    read_loss=read_loss,
    expands_imports=True,
    dialect=Dialect(read, write),
    launch=Launch("gemini-cli-mcp-client", withholds=("TOKEN",), sets={"CLAUDE_PROJECT_DIR": "{root}"}),
    install=InstallTarget(
        name="gemini",
        server_file=".gemini/settings.json",
        hooks_file=".gemini/settings.json",
        events=list(_KINDS),
        next_steps=(
            "Start Gemini CLI in this folder and trust it. /mcp and /hooks show what it loaded.",
            "Started in a subfolder, it loads neither the server nor the hooks, unless you install with --user.",
            "It warns that tools.allowed is deprecated. Without that list, `gemini -p` offers none of our tools.",
        ),
        allowed=READ_TOOLS,
        allow_path=("tools", "allowed"),
        allow_rule="mcp_{server}_{tool}",
        url_key="httpUrl",
        remote_keys=bearer_header("${CONTEXT_MCP_TOKEN}"),
        lookup_order=4,
        user=UserFolder(".gemini", "settings.json", "settings.json", "GEMINI_CLI_HOME", ".gemini"),
        uses_powershell=True,
        expands_bare_variables=True,
    ),
)
