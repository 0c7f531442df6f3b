"""`install`, `uninstall`, and what `status` says of them."""

import json
import os
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import Project

from context_mcp.base import jsonc
from context_mcp.base.errors import ContextError
from context_mcp.base.locations import Locations
from context_mcp.features.install import api, installing
from context_mcp.features.install.api import TARGETS
from context_mcp.features.install.attached import attached_clients

SCRIPT = Path(sys.executable).with_name("context-mcp")
SETTINGS = ".claude/settings.json"
THEIRS = """// Shared by the team
{
\t"permissions": { "allow": ["Bash(make test)"] }, /* keep short */
\t"hooks": {
\t\t"Stop": [
\t\t\t{ "hooks": [{ "type": "command", "command": "other hook --client claude" }] } // announces it
\t\t],
\t},
\t"url": "https://example.invalid/é" // not a hook
}
"""


def install(project, client="claude", **options):
    return installing.install(Locations(project.root), TARGETS[client], **options)


def uninstall(project, client="claude"):
    return installing.uninstall(Locations(project.root), TARGETS[client])


def contents(project):
    return {str(p.relative_to(project.root)): p.is_file() and p.read_bytes() for p in project.root.rglob("*")}


def commands(project, event):
    groups = jsonc.loads(project.read(SETTINGS))["hooks"][event]
    return [hook["command"] for group in groups for hook in group["hooks"]]


@pytest.mark.parametrize("client", TARGETS)
def test_installing_twice_changes_nothing_and_uninstalling_leaves_nothing(project, client):
    assert {change.action for change in install(project, client).changes} == {"create"}
    installed = contents(project)
    assert {change.action for change in install(project, client).changes} == {"keep"}
    assert contents(project) == installed
    uninstall(project, client)
    assert contents(project) == {}


def test_claude_gets_an_always_loaded_server_and_only_the_read_tools_are_allowed(project):
    done = project.cli("install", "claude")
    assert "may exist only on this machine" in done.stdout
    assert "Next: " in done.stdout
    server = json.loads(project.read(".mcp.json"))["mcpServers"]["context-mcp"]
    assert server == {"command": str(SCRIPT), "args": ["serve"], "alwaysLoad": True}
    settings = json.loads(project.read(SETTINGS))
    assert settings["permissions"]["allow"] == [f"mcp__context-mcp__{t}" for t in ("route", "open_manifest", "page")]
    assert len(settings["hooks"]) == 10


def test_the_bare_name_is_used_only_if_it_is_this_copy_outside_any_environment(project, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(SCRIPT.parent))
    assert install(project).command == [str(SCRIPT)]
    link = tmp_path / "local/bin/context-mcp"
    link.parent.mkdir(parents=True)
    link.write_text("#!/bin/sh\n")
    link.chmod(0o755)
    monkeypatch.setenv("PATH", f"{SCRIPT.parent}{os.pathsep}{link.parent}")
    assert install(project).command == [str(SCRIPT)]
    link.unlink()
    link.symlink_to(SCRIPT)
    assert install(project)[1:3] == (["context-mcp"], [])


def test_a_shell_runs_the_hook_from_an_awkward_path_on_a_root_inside_a_repository(project, tmp_path):
    program = tmp_path / 'it\'s $HOME "here"' / "wrapper"
    program.parent.mkdir()
    program.symlink_to(SCRIPT)
    inner = Project(project.commit().root / "sub $project").write({"guide.md": "# Guide\n"})
    install(inner, command=str(program))
    install(inner, command=str(program))
    (command,) = commands(inner, "PostToolUse")
    event = {"hook_event_name": "PostToolUse", "session_id": "one", "cwd": str(inner.root), "tool_name": "Read"}
    payload = json.dumps(event | {"tool_input": {"file_path": "guide.md"}})
    subprocess.run(command, shell=True, input=payload, text=True, check=True)
    assert [call["sections"] for call in inner.json("spend")["calls"]] == [["guide.md"]]
    uninstall(inner)
    assert list(contents(inner)) == ["guide.md"]


@pytest.mark.parametrize(
    "saved",
    [
        THEIRS.encode(),
        THEIRS.replace("\n", "\r\n").encode("utf-8-sig"),
        THEIRS.encode("utf-16"),
        THEIRS.rstrip().encode(),
        b'{"hooks":{},"permissions":{"allow":[]}}',
        b"{\n}\n",
        b"{}",
        b"// nothing yet\n",
        b"",
    ],
)
def test_uninstalling_restores_the_bytes_and_mode(project, saved):
    (project.write({SETTINGS: saved}).root / SETTINGS).chmod(0o660)
    before = contents(project)
    install(project)
    installed = (project.root / SETTINGS).read_bytes()
    assert installed != saved
    assert b"\r\n" not in saved or installed.count(b"\n") == installed.count(b"\r\n")
    uninstall(project)
    assert contents(project) == before
    assert (project.root / SETTINGS).stat().st_mode & 0o777 == 0o660


def test_comments_foreign_hooks_and_later_edits_survive(project):
    install(project.write({SETTINGS: THEIRS}))
    assert commands(project, "Stop") == ["other hook --client claude", f"{SCRIPT} hook"]
    assert '\n\t\t"SessionStart": [\n\t\t\t{\n' in project.read(SETTINGS)
    uninstall(project.write({SETTINGS: project.read(SETTINGS).replace("make test", "make all")}))
    assert project.read(SETTINGS) == THEIRS.replace("make test", "make all")


def test_reinstalling_updates_the_command_and_keeps_what_the_user_added(project):
    server = {"command": "/old/context-mcp", "args": ["serve", "--no-watch"], "env": {"A": "1"}}
    hooks = [{"command": "A=$B /old/context-mcp hook --agent x", "timeout": 9}, {"command": "notify"}]
    project.write({".mcp.json": json.dumps({"mcpServers": {"context-mcp": server}})})
    install(
        project.write({SETTINGS: json.dumps({"hooks": {"Stop": [{"hooks": hooks}]}})}), command="uv run context-mcp"
    )
    server |= {"command": "uv", "args": ["run", "context-mcp", "serve", "--no-watch"], "alwaysLoad": True}
    assert json.loads(project.read(".mcp.json")) == {"mcpServers": {"context-mcp": server}}
    assert commands(project, "Stop") == ["A=$B uv run context-mcp hook --agent x", "notify"]
    uninstall(project)
    assert json.loads(project.read(SETTINGS)) == {"hooks": {"Stop": [{"hooks": [{"command": "notify"}]}]}}


@pytest.mark.parametrize(
    "saved",
    [
        '# Mine\nmodel = "x"\n\n[mcp_servers.other]\ncommand = "o"  # theirs\n\n# Next\n[tui]\nx = 1',
        'mcp_servers = { other = { command = "o" } }\n',
        'mcp_servers.other.command = "o"\r\n',
    ],
)
def test_codexs_toml_is_merged_and_restored(project, saved):
    before = contents(project.write({".codex/config.toml": saved}))
    install(project, "codex", command="old")
    install(project, "codex", command="new")
    servers = tomllib.loads(project.read(".codex/config.toml"))["mcp_servers"]
    ours = {"command": "new", "args": ["serve"], **TARGETS["codex"].server_keys}
    assert servers == {"other": {"command": "o"}, "context-mcp": ours}
    uninstall(project, "codex")
    assert contents(project) == before


def test_the_comment_on_the_table_after_ours_stays(project):
    install(project, "codex")
    added = '\n[mcp_servers.context-mcp.env]\nA = "1"\n\n# About the next\n[tui]\nx = 1\n'
    uninstall(project.write({".codex/config.toml": project.read(".codex/config.toml") + added}), "codex")
    assert project.read(".codex/config.toml") == "\n# About the next\n[tui]\nx = 1\n"


@pytest.mark.parametrize(
    ("client", "name", "text"),
    [
        *(
            ("claude", SETTINGS, text)
            for text in ('{"a": ', "[]", "[" * 5000, '{"hooks": []}', '{"hooks": {"Stop": 1}}', '{"permissions": null}')
        ),
        ("claude", ".claude", "a file"),
        ("claude", ".mcp.json", '{"mcpServers": {"context-mcp": "x"}}'),
        ("codex", ".codex/config.toml", "[open"),
        ("codex", ".codex/config.toml", "[[mcp_servers]]\n"),
    ],
)
def test_one_bad_file_leaves_every_file_untouched(project, client, name, text):
    before = contents(project.write({name: text}))
    with pytest.raises(ContextError, match=name):
        install(project, client)
    assert contents(project) == before


def test_nothing_is_written_through_a_link_out_of_the_root(project, tmp_path):
    outside = Project(tmp_path / "outside")
    (project.root / ".claude").symlink_to(outside.root)
    done = project.cli("install", "claude")
    assert (done.returncode, "leads out of the root" in done.stderr) == (1, True)
    assert (contents(outside), list(contents(project))) == ({}, [".claude"])


def test_a_dry_run_shows_a_diff_and_writes_nothing(project):
    assert '+        "${workspaceFolder}"' in project.cli("install", "cursor", "--dry-run").stdout
    assert contents(project) == {}
    install(project, "cursor")
    before = contents(project)
    assert [file["action"] for file in project.json("uninstall", "cursor", "--dry-run")["files"]] == ["remove"] * 2
    assert contents(project) == before


def test_an_unknown_client_is_misuse(project):
    done = project.cli("install", "emacs")
    assert (done.returncode, "claude, codex" in done.stderr) == (2, True)


def test_status_says_what_is_attached_and_what_is_broken(project):
    install(project)
    install(project, "gemini", command="/gone/context-mcp")
    project.write({".vscode/mcp.json": "{"})
    log = Project(Locations(project.root).state_dir).write({"hooks.log": "A fault\n"}).root / "hooks.log"
    found = [(one["client"], one["server"], one["resolves"]) for one in project.json("status")["attached"]]
    assert found == [("claude", True, True), ("gemini", True, False), ("vscode", False, None)]
    text = project.cli("status").stdout
    assert "gemini: server, hooks, /gone/context-mcp is not found; run `context-mcp install gemini`" in text
    assert "vscode: unknown. .vscode/mcp.json cannot be parsed" in text
    assert str(log) in text


@given(st.dictionaries(st.text(max_size=4), st.lists(st.text()), min_size=1), st.sampled_from([None, 2, 4, "\t"]))
def test_deleting_undoes_putting_in_any_layout(data, indent):
    text = json.dumps(data, indent=indent)
    added = jsonc.put(text, ("added", "inner"), [1])
    assert json.loads(added) == jsonc.loads(added) == {**data, "added": {"inner": [1]}}
    assert jsonc.delete(added, ("added",)) == text


@pytest.mark.parametrize("client", TARGETS)
def test_a_renamed_server_is_still_ours(project, client):
    install(project, client)
    path = TARGETS[client].server_file
    renamed = project.read(path).replace('"context-mcp": {', '"docs": {').replace(".context-mcp]", ".docs]")
    assert renamed != project.read(path)
    project.write({path: renamed})
    assert attached_clients(Locations(project.root))[0]["server"]
    install(project, client)
    target = TARGETS[client]
    servers = api.ClientSettings(str(project.root), target).server.get((target.servers_key,), dict)
    assert list(servers) == ["docs"]
    for tool in target.allowed:
        assert target.allow_rule.format(server="docs", tool=tool) in project.read(target.hooks_file)
    uninstall(project, client)
    assert contents(project) == {}


@pytest.mark.parametrize("options", [["--root", "../handbook"], ["--root=../handbook"]])
def test_our_program_serving_another_folder_is_left_alone(project, options):
    theirs = {"handbook": {"command": "context-mcp", "args": ["serve", *options]}}
    install(project.write({".mcp.json": json.dumps({"mcpServers": theirs})}))
    assert list(json.loads(project.read(".mcp.json"))["mcpServers"]) == ["handbook", "context-mcp"]
    uninstall(project)
    uninstall(project)
    assert json.loads(project.read(".mcp.json"))["mcpServers"] == theirs
