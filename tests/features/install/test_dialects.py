"""Other clients' events, as their documentation describes them."""

import json
import subprocess

import pytest
from support import COMMAND

from context_mcp.base.clients import CLIENTS
from context_mcp.base.clients.events import HookResponse

REFUNDS = "experts/billing/refunds.md"
PATCH = "*** Begin Patch\n*** Add File: a.md\n+*** Add File: no.md\n*** Update File: b.md\n*** Move to: c d.md\n"
PATCHED = ["a.md", "b.md", "c d.md"]
EVENTS = {
    "codex": ("SessionStart", "PreToolUse", "PostToolUse", "Stop"),
    "cursor": ("sessionStart", "preToolUse", "postToolUse", "stop"),
    "gemini": ("SessionStart", "BeforeTool", "AfterTool", "AfterAgent"),
    "vscode": ("SessionStart", "PreToolUse", "PostToolUse", "Stop"),
}
START, BEFORE, AFTER, STOP = range(4)


def payload(project, client, event, **fields):
    common = {"session_id": "one", "cwd": str(project.root)}
    if client == "cursor":
        common = {"conversation_id": "one", "workspace_roots": [str(project.root)], "cursor_version": "2"}
    stamp = {"timestamp": "2026-01-01T00:00:00Z"} if client in ("gemini", "vscode") else {}
    return {"hook_event_name": EVENTS[client][event] if isinstance(event, int) else event, **common, **stamp, **fields}


def send(project, client, event, **fields):
    text = json.dumps(payload(project, client, event, **fields))
    done = subprocess.run([*COMMAND, "hook", "--client", client], input=text, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    answer = json.loads(done.stdout or "{}")
    return answer.get("hookSpecificOutput", answer)


@pytest.mark.parametrize("client", EVENTS)
def test_a_conversation_starts_with_the_bundle(harbour, client):
    answer = send(harbour, client, START, source="new" if client == "vscode" else "startup")
    if client == "gemini":
        assert answer == {}
        answer = send(harbour, client, "BeforeAgent", prompt="Hello")
    assert answer["additional_context" if client == "cursor" else "additionalContext"].strip()
    assert [call["tool"] for call in harbour.json("spend")["calls"]] == ["boot"]


@pytest.mark.parametrize(
    ("client", "tool", "key", "approval"),
    [
        ("codex", "mcp__context_mcp__page", "updatedInput", {"permissionDecision": "allow"}),
        ("cursor", "MCP:context-mcp:page", "updated_input", {"permission": "allow"}),
        ("cursor", "MCP:page", "updated_input", {}),
        ("gemini", "mcp_context-mcp_page", "tool_input", {}),
        ("vscode", "mcp_context-mcp_page", "updatedInput", {}),
    ],
)
def test_our_read_tools_are_stamped(project, client, tool, key, approval):
    answer = send(project, client, BEFORE, tool_name=tool, tool_input={"section": "a"})
    answer.pop("hookEventName", None)
    assert answer == {key: {"section": "a", "conversation": "one", "workdir": str(project.root)}, **approval}


@pytest.mark.parametrize(
    ("client", "tool"),
    [
        ("codex", "mcp__context_mcp__remember"),
        ("codex", "mcp__other-context-mcp__page"),
        ("cursor", "MCP:context-mcp:remember"),
        ("cursor", "MCP:page"),
        ("gemini", "mcp_other_page"),
    ],
)
def test_no_other_tool_is_approved_or_rewritten(project, client, tool):
    assert send(project, client, BEFORE, tool_name=tool, tool_input={"text": "a"}) == {}


@pytest.mark.parametrize(
    ("client", "tool", "arguments"),
    [
        ("codex", "Bash", {"command": f"sed -n 1,9p {REFUNDS}"}),
        ("cursor", "Read", json.dumps({"file_path": REFUNDS})),
        ("gemini", "read_file", {"file_path": REFUNDS}),
        ("vscode", "read_file", {"filePath": REFUNDS}),
    ],
)
def test_the_agents_own_reads_are_recorded(harbour, client, tool, arguments):
    send(harbour, client, AFTER, tool_name=tool, tool_input=arguments)
    assert [call["sections"] for call in harbour.json("spend")["calls"] if call["tool"] != "boot"] == [[REFUNDS]]


def test_every_file_of_a_patch_is_recalled_after_compaction(harbour):
    send(harbour, "codex", AFTER, tool_name="apply_patch", tool_input={"command": PATCH})
    edited = send(harbour, "codex", START, source="compact")["additionalContext"].partition("Edited: ")[2]
    assert sorted(edited.strip().split(", ")) == PATCHED


def test_gemini_gets_the_bundle_again_only_after_a_compression_that_surely_happened(harbour):
    send(harbour, "gemini", "BeforeAgent", prompt="Hello")
    send(harbour, "gemini", "PreCompress", trigger="auto")
    assert send(harbour, "gemini", AFTER, tool_name="glob") == {}
    send(harbour, "gemini", "PreCompress", trigger="manual")
    assert send(harbour, "gemini", AFTER, tool_name="glob")["additionalContext"]


@pytest.mark.parametrize(
    ("client", "tool", "arguments", "expected"),
    [
        ("codex", "shell", {"command": ["bash", "-lc", f"apply_patch <<EOF\n{PATCH}"]}, ("write", PATCHED, "")),
        ("codex", "spawn_agent", {"message": "Go"}, ("dispatch", [], "Go")),
        ("cursor", "Task", {"prompt": "Go"}, ("dispatch", [], "Go")),
        ("cursor", "Write", 7, ("write", [], "")),
        ("gemini", "run_shell_command", {"command": "ls"}, ("shell", [], "ls")),
        ("vscode", "multi_replace_string_in_file", {"replacements": [{"filePath": "a"}, 1]}, ("write", ["a"], "")),
    ],
)
def test_tools_are_told_apart(project, client, tool, arguments, expected):
    dialect = CLIENTS[client].dialect
    event = dialect.read(payload(project, client, BEFORE, tool_name=tool, tool_input=arguments))
    assert (event.action, list(event.files), event.text) == expected


DENIED = {"hookEventName": "PreToolUse", "permissionDecision": "deny", "permissionDecisionReason": "No"}


@pytest.mark.parametrize(
    ("client", "event", "expected"),
    [
        ("codex", BEFORE, {"hookSpecificOutput": DENIED}),
        ("codex", STOP, {"decision": "block", "reason": "No"}),
        ("cursor", BEFORE, {"permission": "deny", "user_message": "No", "agent_message": "No"}),
        ("cursor", STOP, {"followup_message": "No"}),
        ("gemini", BEFORE, {"decision": "deny", "reason": "No"}),
        ("gemini", STOP, {"decision": "deny", "reason": "No"}),
        ("vscode", BEFORE, {"hookSpecificOutput": DENIED}),
        ("vscode", STOP, {"hookSpecificOutput": {"hookEventName": "Stop", "decision": "block", "reason": "No"}}),
    ],
)
def test_a_refusal_is_spelt_as_the_client_reads_it(project, client, event, expected):
    dialect = CLIENTS[client].dialect
    outcome = HookResponse()
    outcome.refusals = ["No"]
    outcome.arguments = {}
    sent = payload(project, client, event)
    assert dialect.write(dialect.read(sent), sent, outcome) == expected
