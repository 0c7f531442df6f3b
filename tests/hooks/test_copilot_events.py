"""Copilot CLI's events, through its own hooks and through those of Claude Code and VS Code, which it runs too."""

import json
import subprocess
import sys

import pytest
from support import COMMAND

BUNDLE = "Every amount is in euros"
RULE = "Never drop a column."
OWN_RULE = "Name every index."
FILES = {
    ".context-mcp/config.toml": (
        '[rule_index]\nsection = "rules.md"\n'
        '[[actions]]\non = "before_tool"\npattern = "git push.*--force"\nblock = true\nreason = "History is shared."\n'
    ),
    "rules.md": f"1. {BUNDLE}: money.md\n",
    "money.md": "# Money\n\nUse cents.\n",
    ".cursor/rules/schema.mdc": f"---\nglobs: db/*.sql\nbinding: true\n---\n{RULE}\n",
    ".github/instructions/sql.instructions.md": f'---\napplyTo: "db/*.sql"\n---\n{OWN_RULE}\n',
    "db/first.sql": "SELECT 0;\n",
}
SUBAGENT = {"agent_id": "child", "agent_type": "explore", "parent_agent_id": "one"}


@pytest.fixture
def shop(project):
    return project.write(FILES)


def send(project, name, hook="copilot", **fields):
    """The answer as it is printed, since where a key is decides whether the client reads it."""
    named = {"hook_event_name": name, "session_id": "one"} if name else {}
    event = json.dumps({**named, "cwd": str(project.root), **fields})
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("COPILOT_CLI", "1")
        done = subprocess.run([*COMMAND, "hook", "--client", hook], input=event, capture_output=True, encoding="utf-8")
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout or "{}")


def read_sql(project, **fields):
    answer = send(project, "PostToolUse", tool_name="Read", tool_input={"path": "db/first.sql"}, **fields)
    return answer.get("additionalContext", "")


@pytest.mark.parametrize("hook", ["copilot", "claude", "vscode"])
def test_text_arrives_and_a_block_blocks_through_any_hook_that_it_runs(shop, hook):
    assert BUNDLE in send(shop, "SessionStart", hook, source="new")["additionalContext"]
    pushed = send(shop, "PreToolUse", hook, tool_name="Bash", tool_input={"command": "git push --force"})
    assert pushed["hookSpecificOutput"]["permissionDecision"] == "deny"
    paged = send(shop, "PreToolUse", hook, tool_name="context-mcp-page", tool_input={"section": "money.md"})
    assert paged["hookSpecificOutput"]["updatedInput"]["conversation"] == "one"


def test_three_hooks_send_one_bundle(shop):
    answers = [send(shop, "SessionStart", hook, source="new") for hook in ("vscode", "claude", "copilot")]
    assert json.dumps(answers).count(BUNDLE) == 1
    assert [row["tool"] for row in shop.json("spend")["calls"]] == ["boot"]


def test_resuming_brings_the_bundle_again_and_keeps_the_window(shop):
    assert RULE in read_sql(shop)
    assert BUNDLE in send(shop, "SessionStart", source="resume")["additionalContext"]
    assert RULE not in read_sql(shop)


def test_its_own_rules_are_left_to_it_until_a_compaction(shop):
    assert OWN_RULE not in read_sql(shop)
    send(shop, "PreCompact", trigger="auto")
    text = read_sql(shop)
    assert BUNDLE in text and OWN_RULE in text


def test_a_subagent_has_one_window_under_both_spellings_of_its_ids(shop):
    assert RULE in read_sql(shop)
    transcript = "/elsewhere/session-state/one/events.jsonl"
    started = send(shop, None, "claude", sessionId="one", agentName="explore", transcriptPath=transcript, **SUBAGENT)
    assert BUNDLE in started["additionalContext"]
    assert send(shop, "UserPromptSubmit", session_id="child", prompt=started["additionalContext"], **SUBAGENT) == {}
    assert RULE in read_sql(shop, session_id="child", **SUBAGENT)
    assert {row["conversation"] for row in shop.json("spend")["calls"]} == {"one", "one/child"}


@pytest.mark.parametrize(
    ("arguments", "is_denied"),
    [
        ("*** Begin Patch\n*** Add File: db/new.sql\n+SELECT 1;\n*** End Patch", True),
        ({"path": "db/first.sql", "old_str": "0", "new_str": "1"}, True),
        ({"path": "db/first.sql", "command": "view"}, False),
    ],
)
def test_each_tool_that_it_calls_edit_is_understood(shop, arguments, is_denied):
    assert (RULE in json.dumps(send(shop, "PreToolUse", tool_name="Edit", tool_input=arguments))) == is_denied


@pytest.mark.skipif(sys.platform == "win32", reason="The line is run by a POSIX shell.")
def test_a_missing_program_does_not_fail_the_hook_since_that_would_deny_every_tool(project):
    for _ in range(2):
        assert project.cli("install", "copilot", "--command", "/absent/context-mcp").returncode == 0
    [hook] = json.loads(project.read(".github/copilot/settings.json"))["hooks"]["PreToolUse"]
    assert subprocess.run(["sh", "-c", hook["command"]], capture_output=True).returncode == 0


@pytest.mark.parametrize(("first", "last"), [("claude", "copilot"), ("copilot", "claude")])
def test_the_shared_server_goes_with_the_last_client_that_uses_it(project, first, last):
    original = '{ "mcpServers": { "other": { "command": "other" } } }\n'
    project.write({".mcp.json": original})
    for client in ("claude", "copilot"):
        assert project.cli("install", client).returncode == 0
    project.cli("uninstall", first)
    assert [(one["client"], one["server"]) for one in project.json("status")["attached"]] == [(last, True)]
    project.cli("uninstall", last)
    assert project.read(".mcp.json") == original
    assert [path.name for path in project.root.iterdir()] == [".mcp.json"]
