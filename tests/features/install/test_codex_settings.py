"""The settings by which Codex waits for the server, offers its tools at once and gives it the hooks' environment."""

import os
import subprocess
import tomllib

from support import COMMAND

CONFIG = ".codex/config.toml"
GRACE = "mcp_optional_startup_grace_ms"
RELEASED = '[mcp_servers.context-mcp]\ncommand = "context-mcp"\nargs = ["serve"]\n'


def run(project, command, *options):
    done = project.cli(command, "codex", *options)
    assert done.returncode == 0, done.stderr
    return tomllib.loads(project.read(CONFIG))


def test_an_earlier_entry_is_upgraded_without_making_the_server_required(project):
    settings = run(project.write({CONFIG: f'{RELEASED}env_vars = ["PGPASSWORD"]\n'}), "install")
    entry = settings["mcp_servers"]["context-mcp"]
    assert settings[GRACE] >= 10_000 and "required" not in entry
    assert entry["omit_tools_from"] == ["deferred"]
    assert {"PGPASSWORD", "CONTEXT_MCP_DATABASE_URL", "CONTEXT_MCP_SCHEDULED"} <= set(entry["env_vars"])


def test_the_users_own_wait_is_kept_and_ours_is_removed(project):
    assert run(project.write({CONFIG: f"{GRACE} = 5\n"}), "install")[GRACE] == 5
    assert run(project, "uninstall") == {GRACE: 5}
    run(project.write({CONFIG: "[tui]\nx = 1\n"}), "install")
    assert run(project.write({CONFIG: project.read(CONFIG) + "\n[more]\n"}), "uninstall") == {
        "tui": {"x": 1},
        "more": {},
    }


def test_a_teams_server_gets_no_variables(project):
    run(project, "install")
    settings = run(project, "install", "--url", "http://127.0.0.1:8765/mcp")
    assert GRACE in settings and "env_vars" not in settings["mcp_servers"]["context-mcp"]


def test_the_variables_that_are_passed_on_lead_to_the_hooks_store(harbour, home, monkeypatch):
    monkeypatch.delenv("CONTEXT_MCP_HOME")
    for names in (["XDG_STATE_HOME", "XDG_CACHE_HOME"], ["CONTEXT_MCP_HOME"]):
        for name in names:
            monkeypatch.setenv(name, str(home / name))
        passed = {"HOME", "PATH", "LOGNAME", *run(harbour, "install")["mcp_servers"]["context-mcp"]["env_vars"]}
        environ = {name: value for name, value in os.environ.items() if name in passed}
        subprocess.run([*COMMAND, "page", "AGENTS.md"], cwd=harbour.root, env=environ, check=True, capture_output=True)
        assert [row["tool"] for row in harbour.json("spend")["calls"]] == ["page"]
