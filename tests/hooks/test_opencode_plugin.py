"""The plugin that `install opencode` writes, run by Node.js with the real hook behind it."""

import json
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from requirements import require

PLUGIN = ".opencode/plugins/context-mcp.js"
BUNDLE = "Every amount is in euros"
RULE = "Never drop a column."
INDEX = '[rule_index]\nsection = "rules.md"\n'
FILES = {
    "rules.md": f"1. {BUNDLE}: money.md\n",
    "money.md": "# Money\n\nUse cents.\n",
    ".cursor/rules/schema.mdc": f"---\nglobs: db/*.sql\nbinding: true\n---\n{RULE}\n",
    "db/first.sql": "SELECT 0;\n",
}
REQUEST = ["experimental.chat.system.transform", {"sessionID": "one"}, {"system": ["You write code."]}]


@pytest.fixture
def shop(project):
    assert project.write(FILES).configure(INDEX).cli("install", "opencode").returncode == 0
    return project


def play(project, *calls, plugins=(PLUGIN,)):
    node = require(shutil.which("node"), "Node.js")
    command = [node, Path(__file__).with_name("opencode_host.mjs"), *plugins]
    done = subprocess.run(command, cwd=project.root, input=json.dumps(calls), capture_output=True, encoding="utf-8")
    assert (done.returncode, done.stderr) == (0, "")
    return json.loads(done.stdout)


def event(kind, **properties):
    return ["event", {"event": {"type": kind, "properties": {"sessionID": "one", **properties}}}, None]


def prompt(text):
    output = {"message": {"id": "msg_1", "agent": "plan"}, "parts": [{"id": "prt_1", "type": "text", "text": text}]}
    return ["chat.message", {"sessionID": "one"}, output]


def before(tool, **arguments):
    return ["tool.execute.before", {"tool": tool, "sessionID": "one"}, {"args": arguments}]


def after(tool, **arguments):
    return ["tool.execute.after", {"tool": tool, "sessionID": "one", "args": arguments}, {"output": "Shown."}]


def test_the_bundle_is_made_once_and_is_in_every_request_but_the_titles(shop):
    title = [*REQUEST[:2], {"system": ["You are a title generator."]}]
    outputs = play(shop, event("session.created", info={"id": "one"}), title, REQUEST, REQUEST)["outputs"]
    assert [json.dumps(output).count(BUNDLE) for output in outputs] == [0, 0, 1, 1]
    assert [row["tool"] for row in shop.json("spend")["calls"]] == ["boot"]


def test_two_copies_of_the_plugin_act_as_one(shop):
    outputs = play(shop, REQUEST, after("read", filePath="db/first.sql"), plugins=(PLUGIN, PLUGIN))["outputs"]
    assert [json.dumps(outputs).count(text) for text in (BUNDLE, RULE)] == [1, 1]


def test_arguments_reach_the_hook_as_data(shop):
    task = "$(touch made) `touch made` '\"; é\n"
    [output] = play(shop, before("context-mcp_route", task=task))["outputs"]
    assert output["args"] == {"task": task, "conversation": "one", "workdir": str(shop.root.resolve())}
    assert not (shop.root / "made").exists()


def test_a_patch_is_denied_once_for_a_binding_rule(shop):
    patch = before("apply_patch", patchText="*** Begin Patch\n*** Add File: db/new.sql\n+SELECT 1;\n*** End Patch")
    denied, allowed = play(shop, patch, patch)["outputs"]
    assert RULE in denied["thrown"] and allowed == patch[2]


@pytest.mark.parametrize(
    "loss",
    [
        event("session.compacted"),
        event("message.removed"),
        event("message.part.updated", part={"state": {"time": {"compacted": 1}}}),
        event("message.part.updated", part={"tool": "context-mcp_page", "state": {"metadata": {"interrupted": True}}}),
    ],
)
def test_a_rule_comes_again_once_the_model_has_lost_it(shop, loss):
    shown = after("bash", command="cat first.sql", workdir="db")
    outputs = play(shop, shown, shown, loss, shown)["outputs"]
    assert [RULE in json.dumps(output) for output in outputs] == [True, False, False, True]


def test_a_compaction_is_told_what_to_keep(shop):
    shop.configure('[[actions]]\non = "before_compaction"\ntext = "Keep the order numbers."\n')
    [output] = play(shop, ["experimental.session.compacting", {"sessionID": "one"}, {"context": []}])["outputs"]
    assert "Keep the order numbers." in output["context"][0]


def test_a_turn_is_held_with_its_own_agent_unless_the_person_stopped_it(shop):
    shop.configure('[[actions]]\non = "turn_end"\nblock = true\nreason = "Run the tests."\n')
    idle = event("session.idle")
    assert play(shop, prompt("Xyzzy."), event("session.error"), idle)["prompts"] == []
    held, _again = play(shop, prompt("Xyzzy."), idle, idle, idle, idle)["prompts"]
    assert held["agent"] == "plan" and "Run the tests." in held["parts"][0]["text"]


@pytest.mark.parametrize("code", [None, "raise SystemExit(2)", "print('{')", "print('null')"])
def test_a_missing_or_broken_command_changes_nothing(project, code):
    command = shlex.join([sys.executable, "-c", code]) if code else "/absent/context-mcp"
    assert project.cli("install", "opencode", "--command", command).returncode == 0
    calls = prompt("Hello."), REQUEST, before("write", filePath="a", content="x" * 200_000), after("read", filePath="a")
    seen = play(project, *calls)
    assert seen["outputs"] == [call[2] for call in calls]
    assert seen["warnings"]


def test_installing_keeps_the_users_settings_and_uninstalling_restores_them(project):
    original = '{\n  // Ours.\n  "mcp": { "other": { "type": "local", "command": ["other"] } }\n}\n'
    project.write({"opencode.json": original})
    project.cli("install", "opencode", "--command", "context-mcp", "--url", "https://context.example/mcp")
    assert "Bearer {env:CONTEXT_MCP_TOKEN}" in project.read("opencode.json")
    assert '"--url", "https://context.example/mcp"' in project.read(PLUGIN)
    project.cli("install", "opencode", "--command", "context-mcp")
    local = project.read("opencode.json")
    assert '"serve"' in local and "remote" not in local and "oauth" not in local
    project.cli("uninstall", "opencode")
    assert project.read("opencode.json") == original
    assert [path.name for path in project.root.iterdir()] == ["opencode.json"]
