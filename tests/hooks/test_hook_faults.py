"""A hook never blocks by accident, depends on no locale, and stays light."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from support import COMMAND

from context_mcp.base.locations import Locations
from context_mcp.hooks.error_log import hook_notices


def run(project, data, *options, python=(), **environ):
    data = data if isinstance(data, bytes) else json.dumps({"session_id": "s", **data}, ensure_ascii=False).encode()
    command = [sys.executable, *python, *COMMAND[1:], "hook", *options]
    return subprocess.run(command, input=data, capture_output=True, cwd=project.root, env=os.environ | environ)


START = {"hook_event_name": "SessionStart", "source": "startup"}
READ = {"hook_event_name": "PostToolUse", "tool_name": "Read", "tool_input": {"file_path": "README.md"}}
PROMPT = {"hook_event_name": "UserPromptSubmit", "prompt": "partial refund card fee"}


@pytest.mark.parametrize(
    ("data", "options", "logged"),
    [
        (b"{", [], "not JSON"),
        (b"", [], "not JSON"),
        (b"[" * 100_000, [], "not JSON"),
        (b"[1]", [], "not a JSON object"),
        (START, ["--frobnicate"], "no option --frobnicate"),
        (START, ["--client", "emacs"], "no client 'emacs'"),
        (START, ["--root", "nowhere"], "not a folder"),
    ],
    ids=range(7),
)
def test_a_fault_is_logged_and_blocks_nothing(project, data, options, logged):
    done = run(project, data, *options)
    assert (done.returncode, done.stdout) == (0, b"")
    assert logged in done.stderr.decode()
    assert b"Traceback" not in done.stderr
    locations = Locations(project.root)
    log = Path(locations.state_dir, "hooks.log")
    assert logged in log.read_text(encoding="utf-8")
    [notice] = hook_notices(locations)
    assert str(log) in notice


def test_a_bad_option_is_logged_for_the_root_that_follows_it(project, harbour):
    run(project, START, "--frobnicate", "--root", str(harbour.root))
    assert "--frobnicate" in Path(Locations(harbour.root).state_dir, "hooks.log").read_text(encoding="utf-8")


def test_an_answer_that_cannot_be_written_is_logged(harbour):
    reading, writing = os.pipe()
    os.close(reading)
    event = json.dumps({"session_id": "s", **START}).encode()
    with open(writing, "wb") as unread:
        done = subprocess.run([*COMMAND, "hook"], input=event, stdout=unread, stderr=subprocess.PIPE, cwd=harbour.root)
    assert done.returncode == 0
    assert "BrokenPipeError" in Path(Locations(harbour.root).state_dir, "hooks.log").read_text(encoding="utf-8")


def test_an_absurd_working_directory_is_cut_short(project):
    call = {"tool_name": "mcp__context-mcp__page", "tool_input": {"section": "a"}}
    answer = project.hook("PreToolUse", "--root", str(project.root), cwd="/a" * 5000, **call)
    assert len(answer["updatedInput"]["workdir"]) == 4096


def test_padding_a_path_does_not_get_it_past_a_guard(project):
    project.configure("[lifecycle]\nconfine_edits = true")
    path = f"{project.root}/{'a/../' * 5000}{'../' * 30}srv/outside.md"
    answer = project.hook("PreToolUse", tool_name="Write", tool_input={"file_path": path})
    assert answer["permissionDecision"] == "deny"


@pytest.mark.parametrize("name", ["PreToolUse", "PostToolUse", "UserPromptSubmit", "Stop", "Unheard"])
def test_fields_of_the_wrong_type_are_passed_over(project, name):
    odd = dict.fromkeys(("session_id", "cwd", "tool_name", "tool_input", "prompt", "context_window"), [7])  # noqa: RUF024
    done = run(project, {"hook_event_name": name, **odd})
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")


def test_with_a_bad_configuration_hooks_do_nothing_and_keep_a_log(harbour, home):
    done = run(harbour.configure("[budget]\nboot = 'lots'"), START)
    assert (done.returncode, done.stdout) == (0, b"")
    [log] = home.rglob("hooks.log")
    assert "config.toml:2: budget.boot" in log.read_text()


def test_the_locale_changes_nothing(project):
    project.write({"pump.md": "# 修理水泵\n\n先关闭电源，再修理水泵。☂\n", "tea.md": "# 泡茶\n\n水要烧开。\n"})
    project.configure('[[boot.entries]]\nsection = "pump.md"')
    assert "☂" in str(json.loads(run(project, START, PYTHONIOENCODING="cp1252").stdout))
    asked = {"hook_event_name": "UserPromptSubmit", "prompt": "修理水泵\n第二行", "session_id": "new"}
    assert "pump.md#修理水泵" in str(json.loads(run(project, asked, PYTHONIOENCODING="gbk").stdout))


@pytest.mark.parametrize("encoding", ["cp1252", "ascii", "utf-16"])
def test_plain_text_and_faults_are_written_in_utf_8(project, encoding):
    project.configure('[[actions]]\non = "before_compaction"\ntext = "Keep draft → final."')
    compaction = {"hook_event_name": "PreCompact", "trigger": "auto"}
    assert "draft → final".encode() in run(project, compaction, PYTHONIOENCODING=encoding).stdout
    assert "→".encode() in run(project, START, "--client", "→", PYTHONIOENCODING=encoding).stderr


def test_hooks_import_nothing_heavy_and_leave_no_trace(harbour):
    harbour.commit()
    for event in (START, PROMPT, READ):
        run(harbour, event)  # The first may validate and index.
        lines = run(harbour, event, python=["-X", "importtime"]).stderr.decode().splitlines()
        imported = {line.rpartition("|")[2].strip() for line in lines}
        assert "_sqlite3" in imported
        assert imported.isdisjoint({"mcp", "watchfiles", "pydantic", "tiktoken", "typer", "rich"})
    assert harbour.git("status", "--porcelain", "--ignored") == ""
