"""Codex: its settings files, its hook events, which have Claude Code's shape, and the ids in its MCP calls."""

import json
import os
import re
from typing import Any

from context_mcp.base.clients.claude import COMMON_EVENTS, KINDS, event_of
from context_mcp.base.clients.claude import write as write_as_claude
from context_mcp.base.clients.events import READ_TOOLS, Event, HookResponse, kind_of
from context_mcp.base.clients.payloads import actions, our_tool, text_at, with_tool
from context_mcp.base.clients.record import CallIds, Client, Dialect, InstallTarget, Launch, UserFolder
from context_mcp.base.nested import table_at

_ACTIONS = actions(
    write="apply_patch",
    shell="Bash shell shell_command exec_command",
    dispatch="spawn_agent collaborationspawn_agent Agent",
)
_ID = r"[\w.-]{1,49}"  # Hook events keep no more of a subagent's id.

# Codex gives hooks the whole environment, but a server only a few standard variables and those that its entry names.
_SERVERS_VARIABLES = (
    "CONTEXT_MCP_HOME CONTEXT_MCP_DATABASE_URL CONTEXT_MCP_SPOOL_ROWS CONTEXT_MCP_OFFLINE CONTEXT_MCP_VOCABULARY "
    "CONTEXT_MCP_SEMANTIC CONTEXT_MCP_SCHEDULED CONTEXT_MCP_AGENT CONTEXT_MCP_STEP CONTEXT_MCP_LOG "
    "CONTEXT_MCP_PROBE_SECONDS XDG_CACHE_HOME XDG_STATE_HOME XDG_CONFIG_HOME VIRTUAL_ENV UV_PROJECT_ENVIRONMENT "
    "CONDA_PREFIX"
).split()


def read(payload: dict[str, Any]) -> Event | None:
    """Return the event that `payload` describes. See `Dialect`."""
    kind = kind_of(text_at(payload, "hook_event_name"), KINDS)
    event = event_of(kind, payload)
    if kind == "start" and event.subagent and not event.cause:
        return event._replace(inherited=_inherited(event.transcript))
    if not kind.endswith("_tool"):
        return event
    event = with_tool(event, payload, _ACTIONS, our_tool(text_at(payload, "tool_name"), "mcp__{server}__{tool}"))
    if event.action == "dispatch" and (event.tool == "collaborationspawn_agent" or "task_name" in event.arguments):
        return event._replace(text="")  # The newer models' tool, whose brief is encrypted.
    return event


def _inherited(transcript: str) -> str:
    """Return the developer messages, such as hooks' texts, that a subagent has from its parent.

    A forked subagent's transcript starts with a copy of its parent's. The result is empty for any other subagent, and
    for a transcript that is not as expected, so that whatever is in doubt is sent again.
    """
    if not os.path.isfile(transcript):
        return ""
    texts: list[str] = []
    try:
        with open(transcript, "rb") as file:
            if not json.loads(file.readline())["payload"].get("forked_from_id"):
                return ""
            for line in file:
                if not any(word in line for word in (b'"developer"', b'"compacted"', b'"thread_rolled_back"')):
                    continue  # Most of a long transcript need not be parsed.
                entry = json.loads(line)
                item = entry["payload"]
                if entry["type"] == "compacted" or item.get("type") == "thread_rolled_back":
                    texts.clear()
                elif (item.get("type"), item.get("role")) == ("message", "developer"):
                    texts += [text_at(part, "text") for part in item["content"]]
    except (OSError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return ""
    return "\n".join(texts)


def read_call_ids(meta: dict[str, Any]) -> CallIds | None:
    """Return the conversation and window that a request's `_meta` names, or None unless it names both.

    A subagent's thread has the id that its hook events give as `agent_id`. The main thread has the session's.
    """
    session, thread = text_at(meta, "sessionId"), text_at(meta, "threadId")
    window = re.fullmatch(rf"({_ID}):([0-9]{{1,6}})", text_at(meta, "windowId"))
    if not (window and window[1] == thread and re.fullmatch(_ID, session)):
        return None
    return CallIds(session if thread == session else f"{session}/{thread}", int(window[2]))


def write(event: Event, payload: dict[str, Any], response: HookResponse) -> dict[str, Any] | None:
    """Return the JSON by which this client takes `response`, or None if there is nothing to say."""
    answer = write_as_claude(event, payload, response)
    specific = table_at(answer or {}, "hookSpecificOutput")
    if text_at(specific, "permissionDecisionReason").rstrip().endswith("."):
        # Codex strips full stops from the end of a reason, which may be a rule or a snippet to be copied word for word.
        specific["permissionDecisionReason"] = specific["permissionDecisionReason"].rstrip() + "\n."
    if "updatedInput" not in specific:
        return answer
    # Codex takes new arguments only together with approval, which we give to nothing that can change anything.
    if event.action == "ours" and event.tool in READ_TOOLS:
        specific["permissionDecision"] = "allow"
        return answer
    del specific["updatedInput"]
    return answer if "additionalContext" in specific else None


CLIENT = Client(
    name="codex",
    handshake=("codex",),
    entry_files=("AGENTS.md",),
    context_events=("start", "prompt", "after_tool"),
    reports_compaction=True,
    hook_tokens=2_400,
    override_entry="AGENTS.override.md",
    hides_briefs=True,
    read_call_ids=read_call_ids,
    rewrites_arguments=False,
    dialect=Dialect(read, write),
    launch=Launch(
        "codex-mcp-client",
        is_stateless=True,
        start_seconds=10,
        server_variables=(
            *"HOME LOGNAME PATH SHELL USER LANG LC_ALL TERM TMPDIR TZ".split(),
            *"PATHEXT COMSPEC SYSTEMROOT USERNAME USERPROFILE APPDATA LOCALAPPDATA TEMP TMP".split(),
        ),
    ),
    install=InstallTarget(
        name="codex",
        server_file=".codex/config.toml",
        hooks_file=".codex/hooks.json",
        events=[*COMMON_EVENTS, "PostCompact"],
        next_steps=(
            "Start Codex in this folder and trust the project, or it ignores .codex/.",
            "Trust each hook under /hooks. Codex skips a new or changed hook until you do.",
        ),
        servers_key="mcp_servers",
        server_keys={"startup_timeout_sec": 60, "omit_tools_from": ["deferred"], "env_vars": _SERVERS_VARIABLES},
        # The first request then waits for the server. So it would with `required`, but then a server that cannot
        # start, as for a colleague who lacks the program, would keep Codex itself from starting.
        server_file_keys={"mcp_optional_startup_grace_ms": 30_000},
        remote_keys={"bearer_token_env_var": "CONTEXT_MCP_TOKEN"},
        lookup_order=5,
        runs_worktree_hooks=False,
        mixes_transports=False,
        user=UserFolder(
            ".codex", "config.toml", "hooks.json", "CODEX_HOME", next_steps=("Trust each hook under /hooks.",)
        ),
    ),
)
