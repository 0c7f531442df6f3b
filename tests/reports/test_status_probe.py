"""`status --probe` does what each installed client would, and names the remedy for what fails."""

import json
import os
import shlex
import sys
import sysconfig
import time
from pathlib import Path

import pytest
import stored
from server.replica import replica, token_for, until
from support import CHECKOUT, COMMAND, Project

from context_mcp.base.clients import CLIENTS
from context_mcp.base.locations import Locations

SCRIPT = Path(sysconfig.get_path("scripts"), "context-mcp")
ALLOWED = [f"mcp__context-mcp__{tool}" for tool in ("route", "open_manifest", "page")]
needs_sh = pytest.mark.skipif(sys.platform == "win32", reason="Its stand-in programs are shell scripts.")


@pytest.fixture
def repository(project):
    return project.write({"README.md": "# Shop\n\nWe sell teapots.\n"}).commit()


def install(project, *words):
    done = project.cli("install", *words)
    assert done.returncode == 0, done.stderr


def settings(project, command, *, hooks=True, **entry):
    """Write Claude Code's settings by hand, with `command` as the words that start the program."""
    server = {"command": command[0], "args": [*command[1:], "serve"], "alwaysLoad": True, **entry}
    hook = [{"hooks": [{"type": "command", "command": shlex.join([*command, "hook"])}]}]
    events = dict.fromkeys(CLIENTS["claude"].install.events, hook) if hooks else {}
    files = {
        ".mcp.json": {"mcpServers": {"context-mcp": server}},
        ".claude/settings.json": {"hooks": events, "permissions": {"allow": ALLOWED}},
    }
    project.write({path: json.dumps(value) for path, value in files.items()})


def program(folder, script):
    path = Project(folder).write({"context-mcp": f"#!/bin/sh\n{script}\n"}).root / "context-mcp"
    path.chmod(0o755)
    return str(path)


def probe(project, *options, **env):
    """Return the report, and all of its findings by code."""
    done = project.cli("status", "--probe", "--json", *options, env={**os.environ, **env})
    assert done.stdout, done.stderr
    report = json.loads(done.stdout)
    assert done.returncode == (0 if report["ok"] else 1)
    holders = [report, *report["clients"], *(each for one in report["clients"] for each in one["installations"])]
    return report, {finding["code"]: finding for holder in holders for finding in holder["findings"]}


def states(report):
    found = [each for client in report["clients"] for each in client["installations"]]
    return [(each["scope"], each["server"]["state"], each["hooks"]["state"]) for each in found]


def called(project, door, days_ago=0):
    path = Path(Locations(project.root).state_dir, f"last-{door}-claude")
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    os.utime(path, (time.time() - days_ago * 86_400,) * 2)


@pytest.mark.parametrize(
    "client", [name if name == "claude" else pytest.param(name, marks=pytest.mark.slow) for name in CLIENTS]
)
def test_a_fresh_installation_works_and_the_probe_leaves_no_trace(repository, client, home):
    install(repository, client)
    repository.commit()
    before = set((home / "state").rglob("*"))

    report, findings = probe(repository)

    assert [one["client"] for one in report["clients"]] == [client]
    assert states(report) == [("project", "works", "works")] and set(findings) == {"never_called"}
    assert set((home / "state").rglob("*")) == before
    assert repository.git("status", "--porcelain") == ""


@pytest.mark.slow
@pytest.mark.parametrize("client", ["claude", "codex"])
def test_every_scope_is_tried(repository, client):
    install(repository, client, "--user")
    assert states(probe(repository)[0]) == [("user", "works", "works")]
    install(repository, client, "--local")
    report, _ = probe(repository)
    assert report["ok"] and ("local", "works", "works") in states(report)


def test_it_runs_no_configured_command_and_adds_nothing_to_a_store_in_use(repository):
    repository.configure('[[boot.sources]]\nname = "mark"\ncommand = "echo ran > ran.txt"\n').cli("trust", "--yes")
    install(repository, "claude")
    repository.cli("page", "README.md", "--conversation", "one")
    before = [stored.query(repository, f"SELECT * FROM {table}") for table in ("ledger", "windows")]

    text = repository.cli("status", "--probe").stdout

    assert "Server     works: route, open_manifest, page" in text and "Hooks      works: SessionStart gave" in text
    assert "Last call  server never, hooks never" in text
    assert [stored.query(repository, f"SELECT * FROM {table}") for table in ("ledger", "windows")] == before
    assert not (repository.root / "ran.txt").exists()


def test_it_saves_no_count_of_drift_that_leaves_out_the_sources(repository, tmp_path):
    Project(tmp_path / "handbook").write({"leave.md": "# Leave\n"})
    repository.write({"README.md": "# Shop\n\nSee [pay](handbook:pay.md).\n"})
    repository.cli("source", "add", "handbook", tmp_path / "handbook")
    install(repository, "claude")
    assert probe(repository)[0]["ok"]
    assert "drift: 1 error" in repository.api.boot().text


def test_nothing_installed(repository):
    report, findings = probe(repository)
    assert not report["ok"] and "context-mcp install" in findings["not_installed"]["remedy"]


@pytest.mark.parametrize(("name", "code"), [("/gone/bin/context-mcp", "program_moved"), ("context-mcp", "not_on_path")])
def test_a_program_that_is_not_there(repository, tmp_path, name, code):
    settings(repository, [name])
    report, findings = probe(repository, PATH=str(tmp_path))
    assert states(report) == [("project", "fails", "fails")] and set(findings) == {code}
    assert "`context-mcp install claude`" in findings[code]["remedy"]


def test_a_plugin_whose_program_is_not_on_the_path_is_not_told_to_update(repository, home, tmp_path):
    plugins = {"plugins": {"context-mcp@here": [{"installPath": str(CHECKOUT / "plugin")}]}}
    enabled = {"enabledPlugins": {"context-mcp@here": True}}
    files = {"plugins/installed_plugins.json": json.dumps(plugins), "settings.json": json.dumps(enabled)}
    Project(home.parent / ".claude").write(files)
    report, findings = probe(repository, PATH=str(tmp_path))
    assert states(report) == [("plugin", "fails", "fails")] and "uv tool install" in findings["not_on_path"]["remedy"]


def test_an_invalid_configuration_is_named_and_nothing_is_started(repository):
    settings(repository.configure("budgett = 1\n"), [str(SCRIPT)])
    report, findings = probe(repository)
    assert "budgett" in findings["invalid_configuration"]["message"]
    assert states(report) == [("project", "not_tried", "not_tried")]


def test_settings_that_cannot_be_parsed(repository):
    _, findings = probe(repository.write({".cursor/mcp.json": "{"}))
    assert ".cursor/mcp.json cannot be parsed" in findings["unreadable_settings"]["message"]


@pytest.mark.parametrize(
    ("entry", "code"), [({"disabled": True}, "disabled"), ({"args": ["serve", "--root", ".."]}, "wrong_root")]
)
def test_an_entry_that_cannot_serve_this_repository(repository, entry, code):
    settings(repository, [str(SCRIPT)], hooks=False, **entry)
    assert set(probe(repository)[1]) == {code, "no_hooks"}


def test_codex_as_the_first_release_installed_it_is_outdated_and_has_two_stores(repository):
    hooks = {
        "SessionStart": [
            {"hooks": [{"type": "command", "command": shlex.join([str(SCRIPT), "hook", "--client", "codex"])}]}
        ]
    }
    server = f'[mcp_servers.context-mcp]\ncommand = {json.dumps(str(SCRIPT))}\nargs = ["serve"]\n'
    repository.write({".codex/config.toml": server, ".codex/hooks.json": json.dumps({"hooks": hooks})})

    _, findings = probe(repository)

    assert findings["different_stores"]["severity"] == "error"
    assert "PreToolUse" in findings["outdated"]["message"]
    install(repository, "codex")
    assert set(probe(repository)[1]) == {"never_called"}


def test_a_hook_for_another_client_is_noticed(repository):
    hook = [{"hooks": [{"type": "command", "command": shlex.join([str(SCRIPT), "hook", "--client", "cursor"])}]}]
    repository.write({".claude/settings.json": json.dumps({"hooks": {"SessionStart": hook}})})
    assert {"wrong_dialect", "no_server"} <= set(probe(repository)[1])


@needs_sh
def test_a_program_from_the_repositorys_settings_runs_only_when_asked(repository, tmp_path):
    mark = tmp_path / "ran"
    for folder in repository.root / "bin", tmp_path / "elsewhere":
        settings(repository, [program(folder, f"touch {mark}; echo 'No module named tantivy' >&2; exit 3")])
        report, findings = probe(repository)
        assert states(report) == [("project", "not_tried", "not_tried")] and not mark.exists()
        assert "--trust-settings" in findings["not_run"]["remedy"]

    _, findings = probe(repository, "--trust-settings")
    assert "No module named tantivy" in findings["server_fails"]["message"]
    assert "exited with 3" in findings["hook_fails"]["message"] and mark.exists()


@needs_sh
def test_our_name_does_not_make_a_command_ours(repository):
    program(repository.root / "bin", "exit 3")
    (repository.root / "python").symlink_to(sys.executable)
    cases = [
        (["context-mcp"], {}),
        (COMMAND, {}),
        (["./python", "-P", "-m", "context_mcp"], {}),
        (["sh", "bin/context-mcp"], {}),
        ([str(SCRIPT)], {"env": {"PYTHONPATH": "."}}),
        ([str(SCRIPT)], {"args": ["serve", "--http"]}),
    ]
    for command, entry in cases:
        settings(repository, command, hooks=False, **entry)
        report, findings = probe(repository, PATH=f"{repository.root}/bin{os.pathsep}{os.environ['PATH']}")
        assert states(report) == [("project", "not_tried", "absent")] and "not_run" in findings, command


@needs_sh
def test_a_server_that_is_slower_than_its_client_allows(repository, tmp_path):
    command = json.dumps(program(tmp_path / "slow", "exec sleep 600"))
    entry = f'[mcp_servers.context-mcp]\ncommand = {command}\nargs = ["serve"]\nstartup_timeout_sec = 0.2\n'
    _, findings = probe(repository.write({".codex/config.toml": entry}), "--trust-settings")
    assert "had not answered" in findings["timeout"]["message"]


def test_the_last_calls_show_what_the_client_does_not_run(repository):
    settings(repository, [sys.executable, "-m", "context_mcp"])  # It is not run, which keeps this quick.

    def codes():
        return set(probe(repository)[1]) - {"not_run"}

    called(repository, "hook", days_ago=3)
    assert codes() == {"server_not_started"}
    called(repository, "server")
    assert codes() == {"hooks_not_run"}
    assert "server just now, hooks 3 days ago" in repository.cli("status", "--probe").stdout
    repository.hook("PreToolUse", tool_name="Glob")
    assert codes() == set()


def test_a_client_that_lacks_this_terminals_variables_is_noticed(repository):
    settings(repository, [sys.executable, "-m", "context_mcp"])
    repository.hook("PreToolUse", tool_name="Glob", env={"CONTEXT_MCP_HOME": ""})
    assert "claude last used" in probe(repository)[1]["different_stores"]["message"]


async def test_a_known_client_is_noted_when_it_lists_the_tools(repository):
    from anyio import to_thread
    from mcp.types import Implementation

    state = Path(Locations(repository.root).state_dir)
    for name in "some-script", "codex-mcp-client":
        async with repository.client(client_info=Implementation(name=name, version="1")) as client:
            await client.list_tools()
    await to_thread.run_sync(until, (state / "last-server-codex").exists)
    assert [path.name for path in state.glob("last-*")] == ["last-server-codex"]


@pytest.mark.slow
def test_a_teams_server_gets_a_handshake_only_when_trusted_and_records_nothing(repository):
    token = token_for(repository, "--principal", "owner")
    with replica(repository, "--auth") as server:
        install(repository, "claude", "--url", server.url)
        assert "token_missing" in probe(repository)[1]
        assert "not_run" in probe(repository, CONTEXT_MCP_TOKEN=token)[1]
        assert "token_refused" in probe(repository, "--trust-settings", CONTEXT_MCP_TOKEN="wrong")[1]
        report, _ = probe(repository, "--trust-settings", CONTEXT_MCP_TOKEN=token)
    assert states(report) == [("project", "works", "not_tried")] and token not in json.dumps(report)
    assert stored.query(repository, "SELECT * FROM ledger") == []


def test_trusting_the_settings_needs_a_probe(repository):
    done = repository.cli("status", "--trust-settings")
    assert done.returncode == 2 and "--probe" in done.stderr
