"""This repository as a marketplace of the real Claude Code."""

import json

import pytest
from real_clients.drivers.claude import ours, read
from real_clients.scenarios import BUNDLE, FILES, ON_READ, PROMPT, REMINDER, SECTION, TEXT
from real_clients.steps import call
from support import CHECKOUT, Project

SERVER = "mcp__plugin_context-mcp_context-mcp"
READ_TOOLS = ("route", "open_manifest", "page")


def manage(claude, project, *words):
    run = claude.run(project, ["claude", "plugin", *words])
    assert run.returncode == 0, run
    return run.stdout


@pytest.fixture
def with_plugin(claude, project):
    manage(claude, project, "marketplace", "add", CHECKOUT)
    manage(claude, project, "install", "context-mcp@context-mcp")
    return claude


def our_tools(request):
    return sorted(tool for tool in request.tools if "context-mcp" in tool)


def assert_everything_arrives_once(run):
    opening, paged, repeated, after_read = run.main.requests
    assert opening.whole.count(BUNDLE) == 1 and opening.new.count(SECTION) == 1
    assert TEXT in paged.result and REMINDER in repeated.result
    assert after_read.new.count(ON_READ) == 1


def test_the_marketplace_and_the_plugin_pass_the_clients_validation(claude, project):
    for folder in (CHECKOUT, CHECKOUT / "plugin"):
        assert manage(claude, project, "validate", folder).endswith("Validation passed\n")


def test_the_plugin_serves_a_repository_from_a_subfolder_and_changes_no_file(with_plugin, harbour):
    harbour.write(FILES).commit()
    page = call(f"{SERVER}__page", section=SECTION)
    steps = page, page, read(str(harbour.root / "lib/pay.py"))

    run = with_plugin.ask(harbour, PROMPT, *steps, cwd="lib", options=["--allowedTools", f"{SERVER}__page"])

    assert our_tools(run.main.requests[0]) == sorted(f"{SERVER}__{tool}" for tool in READ_TOOLS)
    assert_everything_arrives_once(run)
    assert {row["conversation"] for row in harbour.json("spend")["calls"]} == {run.main.id}
    assert harbour.git("status", "--porcelain", "--ignored") == ""


def test_the_plugin_does_nothing_in_a_folder_that_is_no_project(with_plugin, tmp_path, home):
    folder = Project(tmp_path / "downloads").write({"refunds.md": "# Partial refunds\n\nThe card fee is kept.\n"})

    run = with_plugin.ask(folder, PROMPT)

    (opening,) = run.main.requests
    assert our_tools(opening) == []
    assert "hook additional context" not in opening.whole and "open_manifest" not in opening.whole
    assert [path for path in home.rglob("*") if path.is_file()] == []


def test_beside_a_projects_installation_everything_arrives_once(with_plugin, harbour):
    assert harbour.write(FILES).commit().cli("install", "claude").returncode == 0
    page = ours("page", section=SECTION)

    run = with_plugin.ask(harbour, PROMPT, page, page, read(str(harbour.root / "lib/pay.py")))

    assert our_tools(run.main.requests[0]) == sorted(f"mcp__context-mcp__{tool}" for tool in READ_TOOLS)
    assert_everything_arrives_once(run)


def test_the_plugin_has_the_server_and_hooks_that_install_writes(project):
    def of_plugin(name):
        return json.loads((CHECKOUT / "plugin" / name).read_text(encoding="utf-8").replace(" --scope plugin", ""))

    assert project.commit().cli("install", "claude", "--command", "context-mcp").returncode == 0

    hooks = json.loads(project.read(".claude/settings.json").replace(" --client claude", ""))["hooks"]
    assert of_plugin("hooks/hooks.json") == {"hooks": hooks}
    servers = json.loads(project.read(".mcp.json"))
    servers["mcpServers"]["context-mcp"]["args"] += ["--scope", "plugin"]
    assert of_plugin(".mcp.json") == servers
