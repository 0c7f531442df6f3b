"""`install --local` and `install --user`, in the real clients."""

import json
import os

import pytest
from real_clients import drivers
from real_clients.scenarios import BINDING, BUNDLE, FILES, PROMPT, SECTION, TEXT
from real_clients.steps import labelled, say
from support import Project

from context_mcp.base.locations import Locations
from context_mcp.features.install.api import TARGETS

pytestmark = pytest.mark.parametrize("name", drivers.NAMES)


def install(client, project, *options):
    done = client.run(project, ["context-mcp", "install", client.name, *options])
    assert done.returncode == 0, done


def assert_everything_arrives_once(client, project, cwd="."):
    driver, blind = client.driver, project.root.resolve() / "db/blind.sql"
    steps = labelled("page", driver.ours("page", section=SECTION)), labelled("blind", driver.write(str(blind), "1\n"))
    main = client.ask(project, PROMPT, *steps, say("It does."), cwd=cwd).main
    assert TEXT in main.after("page").result
    assert len([tool for tool in main.after("page").tools if tool.endswith("open_manifest")]) == 1
    assert main.requests[-1].whole.count(BUNDLE) == 1
    assert BINDING in main.after("blind").result and not blind.exists()
    calls = project.json("spend")["calls"]
    (boot,), (page,) = ([row["conversation"] for row in calls if row["tool"] == tool] for tool in ("boot", "page"))
    assert page == boot
    assert project.git("status", "--porcelain") == ""


def test_a_local_installation_works_in_a_worktree(real_client, harbour, tmp_path, name):
    harbour.write(FILES).commit().git("worktree", "add", str(tmp_path / "second"))
    client, second = real_client(name), Project(tmp_path / "second")
    install(client, second, "--local")
    assert_everything_arrives_once(client, second)
    assert harbour.git("status", "--porcelain") == ""


def test_a_local_installation_works_from_a_subfolder_when_the_projects_file_is_tracked(real_client, harbour, name):
    target = TARGETS[name]
    theirs = json.dumps({**target.server_file_keys, target.servers_key: {}})
    harbour.write(FILES | {target.server_file: "" if target.server_file.endswith(".toml") else theirs})
    client = real_client(name)
    install(client, harbour.commit(), "--local")
    assert_everything_arrives_once(client, harbour, cwd="db")


def test_a_users_installation_works_from_a_subfolder(real_client, harbour, name):
    client = real_client(name)
    install(client, harbour.write(FILES).commit(), "--user")
    assert_everything_arrives_once(client, harbour, cwd="db")


def test_a_users_installation_beside_a_projects_repeats_nothing(real_client, harbour, name):
    client = real_client(name)
    install(client, harbour.write(FILES).commit())
    install(client, harbour.commit(), "--user")
    assert_everything_arrives_once(client, harbour)


def test_a_users_installation_does_nothing_in_a_home_folder_of_dotfiles(real_client, name):
    client = real_client(name)
    dotfiles = Project(client.home).write({"README.md": "# Dotfiles\n"}).commit()
    install(client, dotfiles, "--user")
    (request,) = client.ask(dotfiles, PROMPT, say("No idea.")).main.requests
    assert [tool for tool in request.tools if "context" in tool and "mcp" in tool] == []
    assert "open_manifest" not in request.whole
    locations = Locations(dotfiles.root)
    assert not os.path.exists(locations.state_dir) and not os.path.exists(locations.index)
