"""Codex's hook events, which have Claude Code's shape."""

from typing import Any

from context_mcp.hooks.dialects import claude
from context_mcp.hooks.dialects.tools import actions, our_tool, with_tool
from context_mcp.hooks.event import READ_TOOLS, Event, HookResponse, kind_of

_ACTIONS = actions(write="apply_patch", shell="Bash shell shell_command exec_command", dispatch="spawn_agent Agent")


def read(payload: dict[str, Any]) -> Event | None:
    kind = kind_of(claude.text_at(payload, "hook_event_name"), claude.KINDS)
    event = claude.event_of(kind, payload)
    if not kind.endswith("_tool"):
        return event
    return with_tool(event, payload, _ACTIONS, our_tool(claude.text_at(payload, "tool_name"), "mcp__{server}__{tool}"))


def write(event: Event, payload: dict[str, Any], outcome: HookResponse) -> dict[str, Any] | None:
    answer = claude.write(event, payload, outcome)
    specific = claude.table_at(answer or {}, "hookSpecificOutput")
    if "updatedInput" not in specific:
        return answer
    # Codex takes new arguments only together with approval, which we give to nothing that can change anything.
    if event.action == "ours" and event.tool in READ_TOOLS:
        specific["permissionDecision"] = "allow"
        return answer
    del specific["updatedInput"]
    return answer if "additionalContext" in specific else None
