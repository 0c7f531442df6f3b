"""A user's installation acts only in a project, and several installations together deliver everything once."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

import anyio
import pytest
from mcp import Client, StdioServerParameters
from support import COMMAND, Project

from context_mcp.base.locations import Locations
from context_mcp.features.install import api

SCOPES = ([], ["--scope", "local"], ["--scope", "user"], ["--scope", "plugin"])
BINDING = "---\nglobs: db/*.sql\nbinding: true\n---\nNever drop a column.\n"
NUDGE = """
[nudges]
every_calls = 2
every_minutes = 0

[[nudges.facets]]
name = "fees"
section = "experts/billing/refunds.md#partial-refunds"
text = "Run the tests."
"""


@pytest.fixture
def user(tmp_path, monkeypatch):
    """A home folder that is a checkout of dotfiles."""
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    return Project(tmp_path / "user").write({"README.md": "# Dotfiles\n", "notes/diary.md": "# Diary\n"}).commit()


def hook(folder, options, event="SessionStart", **fields):
    payload = {"hook_event_name": event, "session_id": "one", "cwd": str(folder), "source": "startup", **fields}
    command = [*COMMAND, "hook", *options]
    return subprocess.run(command, input=json.dumps(payload), capture_output=True, text=True, cwd=folder, check=True)


def together(project, event, scopes=SCOPES, **fields):
    """Send one event to each installation's hook at the same time, and return the answers that are not empty."""
    with ThreadPoolExecutor(len(scopes)) as pool:
        done = list(pool.map(lambda options: hook(project.root, options, event, **fields), scopes))
    assert [one.stderr for one in done] == [""] * len(scopes)
    return [one.stdout for one in done if one.stdout]


def offered(folder, *options):
    """Return the names of the tools, and the instructions, of a server started in `folder`."""

    async def ask():
        arguments = [*COMMAND[1:], "serve", *options]
        server = StdioServerParameters(command=COMMAND[0], args=arguments, cwd=folder, env=dict(os.environ))
        async with Client(server) as client:
            return [tool.name for tool in (await client.list_tools()).tools], client.instructions

    return anyio.run(ask)


def test_outside_a_project_a_users_hooks_and_server_do_and_leave_nothing(user, tmp_path, home):
    plain = Project(tmp_path / "downloads").write({"README.md": "# Not a project\n"})
    for folder in (user.root, user.root / "notes", plain.root):
        done = hook(folder, ["--scope", "user"])
        assert (done.stdout, done.stderr) == ("", "")
    hook(user.root, ["--scope", "plugin"], "NoSuchEvent")
    assert offered(user.root / "notes", "--scope", "user") == ([], None)
    assert not home.exists()


def test_from_a_subfolder_they_serve_the_project_even_beneath_a_dotfiles_checkout(user):
    shop = Project(user.root / "shop").write({"README.md": "# Shop\n", "lib/pay.py": ""}).commit()
    assert "additionalContext" in hook(shop.root / "lib", ["--scope", "user"]).stdout
    assert [call["tool"] for call in shop.json("spend")["calls"]] == ["boot"]
    assert offered(shop.root / "lib", "--scope", "user")[0] == ["route", "open_manifest", "page"]


def test_an_installation_for_named_repositories_acts_in_their_worktrees_and_in_no_other(harbour, user, tmp_path):
    harbour.commit().git("worktree", "add", str(tmp_path / "second"))
    other = Project(tmp_path / "other").write({"README.md": "# Other\n"}).commit()
    options = ["--scope", "local", "--repository", str(harbour.root)]
    assert "additionalContext" in hook(tmp_path / "second/experts", options).stdout
    assert hook(other.root, options).stdout == ""
    assert not os.path.exists(Locations(other.root).state_dir)


def test_hooks_that_run_together_send_one_bundle_and_one_denial(harbour):
    harbour.write({".cursor/rules/schema.mdc": BINDING, "db/old.sql": ""}).commit()
    assert len(together(harbour, "SessionStart")) == 1
    write = {"tool_name": "Write", "tool_input": {"file_path": "db/new.sql"}}
    (denial,) = together(harbour, "PreToolUse", **write)
    assert '"deny"' in denial
    assert together(harbour, "PreToolUse", **write) == []
    assert len(harbour.json("spend")["calls"]) == 2


def test_a_nudge_counts_each_call_once_even_when_calls_are_alike(harbour):
    harbour.configure(NUDGE).commit()
    call = {"tool_name": "Grep", "tool_input": {"pattern": "fee"}}
    answers = [together(harbour, "PostToolUse", SCOPES[1:3], **call) for _ in range(4)]
    assert ["".join(answer).count("Run the tests.") for answer in answers] == [0, 1, 0, 1]


def test_a_hook_answers_when_the_other_installation_does_not_run(harbour):
    api.install(Locations(harbour.commit().root), api.TARGETS["claude"])
    assert len(together(harbour, "SessionStart", [SCOPES[2]])) == 1


def test_a_users_hook_leaves_a_project_to_its_teams_server(harbour):
    api.install(Locations(harbour.commit().root), api.TARGETS["claude"], url="https://context.example.invalid/mcp")
    assert together(harbour, "SessionStart", [SCOPES[2]]) == []


def test_the_plugins_server_offers_no_tools_beside_another_unless_that_was_declined(harbour):
    api.install(Locations(harbour.commit().root), api.TARGETS["claude"])
    assert offered(harbour.root, "--scope", "plugin") == ([], None)
    harbour.write({".claude/settings.local.json": '{"disabledMcpjsonServers": ["context-mcp"]}'})
    assert len(offered(harbour.root, "--scope", "plugin")[0]) == 3
