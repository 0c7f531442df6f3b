"""Claude Code's hook ignores an event only when another client sent it, and says so afterwards."""

import os
import time
from pathlib import Path

import pytest

from context_mcp.base.locations import Locations
from context_mcp.hooks.error_log import hook_notices

CLAUDE_TRANSCRIPT = "/home/user/.claude/projects/-project/one.jsonl"
VSCODE_TRANSCRIPT = r"C:\Code\User\workspaceStorage\1a\GitHub.copilot-chat\transcripts\one.jsonl"
NOW = "2026-01-01T00:00:00Z"


@pytest.mark.parametrize(
    ("fields", "environment"),
    [
        ({"timestamp": NOW}, {}),
        ({"timestamp": NOW, "sessionId": "one", "hookEventName": "SessionStart", "turn_id": "1"}, {}),
        ({"transcript_path": CLAUDE_TRANSCRIPT, "timestamp": NOW}, {"COPILOT_CLI": "1"}),
        ({"transcript_path": CLAUDE_TRANSCRIPT}, {"VSCODE_HANDLES_UNCAUGHT_ERRORS": "true"}),
    ],
)
def test_new_fields_and_inherited_variables_silence_nothing(harbour, fields, environment):
    assert harbour.hook("SessionStart", source="startup", env=environment, **fields)["additionalContext"]
    assert hook_notices(Locations(harbour.root)) == []


@pytest.mark.parametrize(
    ("sender", "fields", "environment"),
    [
        ("Cursor", {"cursor_version": "2"}, {}),
        ("VS Code", {"transcript_path": VSCODE_TRANSCRIPT}, {}),
        ("VS Code", {"source": "new"}, {}),
        ("VS Code", {}, {"VSCODE_HANDLES_UNCAUGHT_ERRORS": "true"}),
    ],
)
def test_another_clients_event_is_ignored_and_recorded(harbour, sender, fields, environment):
    assert harbour.hook("SessionStart", env=environment, **{"source": "startup", "timestamp": NOW, **fields}) == {}
    [notice] = hook_notices(Locations(harbour.root))
    assert f"The claude hook ignored an event that came from {sender}" in notice


@pytest.mark.parametrize("client", ["claude", "codex", "copilot", "cursor", "gemini", "opencode", "vscode"])
def test_only_the_latest_unknown_event_is_kept(project, client):
    project.hook("Earlier", "--client", client)
    project.hook("Later\x1b" + "x" * 10_000, "--client", client)
    [notice] = hook_notices(Locations(project.root))
    assert notice.startswith(f"The {client} hook ignored an event named 'Later")
    assert notice.isprintable()
    assert len(notice) < 200


def test_an_event_that_is_known_to_need_no_answer_is_not_recorded(project):
    project.hook("SubagentStop")
    project.hook("PreCompress", "--client", "gemini", trigger="auto")
    assert hook_notices(Locations(project.root)) == []


def test_a_notice_lapses_after_a_week(project):
    locations = Locations(project.root)
    project.hook("Unheard")
    assert hook_notices(locations)
    long_ago = time.time() - 8 * 24 * 3600
    for path in Path(locations.state_dir).rglob("*"):
        os.utime(path, (long_ago, long_ago))
    assert hook_notices(locations) == []
