"""`--local` and `--user`: what they write, what git sees, and that `uninstall` undoes each exactly."""

import json
import os
from itertools import permutations
from pathlib import Path

import pytest
from support import Project

from context_mcp.base.errors import ContextError
from context_mcp.base.locations import Locations
from context_mcp.features.install import api
from context_mcp.features.install.launcher import hook_line, split

EVERY_CLIENT = pytest.mark.parametrize("client", api.TARGETS)


@pytest.fixture
def user(tmp_path, monkeypatch):
    """The home folder, apart from our own state."""
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    return Project(tmp_path / "user")


@pytest.fixture
def repo(project, user):
    return project.write({"README.md": "# Shop\n"}).commit()


def install(project, client, scope, **options):
    return api.install(Locations(project.root), api.TARGETS[client], scope=scope, **options)


def uninstall(project, client, scope):
    return api.uninstall(Locations(project.root), api.TARGETS[client], scope=scope)


def found(project):
    return [(one.client, one.scope) for one in api.installations(Locations(project.root))]


def contents(*projects):
    """Every folder and file, but for those of git's that `git status` rewrites."""
    paths = [path for project in projects for path in project.root.rglob("*")]
    return {
        path: path.is_file() and path.read_bytes() for path in paths if ".git" not in path.parts or "info" in path.parts
    }


def status(project):
    return project.git("status", "--porcelain", "--untracked-files=all")


def their_settings(client):
    target = api.TARGETS[client]
    paths = [target.server_file] if target.plugin else [target.server_file, target.hooks_file]
    return {path: "# Ours\r\n" if path.endswith(".toml") else '{ "theme":"dark" }' for path in paths}


def worktree(repo):
    repo.git("worktree", "add", str(repo.root.with_name("second")))
    return Project(repo.root.with_name("second"))


@EVERY_CLIENT
@pytest.mark.parametrize("situation", ["no settings", "tracked settings", "uncommitted settings", "a worktree"])
def test_a_local_installation_is_unseen_by_git_and_is_undone_exactly(repo, user, client, situation):
    if situation in ("tracked settings", "uncommitted settings"):
        repo.write(their_settings(client))
    if situation == "tracked settings":
        repo.commit()
    here = worktree(repo) if situation == "a worktree" else repo
    before, seen = contents(repo, here, user), (status(repo), status(here))
    install(here, client, "local")
    assert (status(repo), status(here)) == seen
    (installation,) = api.installations(Locations(here.root))
    assert (installation.client, installation.scope, installation.is_outdated) == (client, "local", False)
    assert {change.action for change in install(here, client, "local").changes} == {"keep"}
    uninstall(here, client, "local")
    assert contents(repo, here, user) == before


@EVERY_CLIENT
@pytest.mark.parametrize("has_settings", [False, True])
def test_a_users_installation_touches_no_repository_and_is_undone_exactly(repo, user, client, has_settings):
    folder = api.TARGETS[client].user
    server_file = Path(folder.path(os.environ, folder.server_file))
    if has_settings:
        user.write({server_file: next(iter(their_settings(client).values()))})
    before, in_repo = contents(repo, user), contents(repo)
    install(repo, client, "user")
    assert contents(repo) == in_repo
    assert has_settings or os.name == "nt" or server_file.stat().st_mode & 0o777 == 0o600
    assert found(repo) == [(client, "user")]
    assert {change.action for change in install(repo, client, "user").changes} == {"keep"}
    uninstall(repo, client, "user")
    assert contents(repo, user) == before


@EVERY_CLIENT
def test_each_flag_removes_only_its_own_installation_in_any_order(repo, user, client):
    before = contents(repo, user)
    for order in permutations(("project", "local", "user")):
        for scope in ("project", *(scope for scope in order if scope != "project")):
            install(repo, client, scope)
        for count, scope in enumerate(order, 1):
            uninstall(repo, client, scope)
            left = set(order[count:])
            if {"local", "user"} <= left:  # One set of entries may stand for both.
                left &= {scope for _, scope in found(repo)} | {"project", "user"}
            assert {scope for _, scope in found(repo)} == left, order
        assert contents(repo, user) == before, order


@EVERY_CLIENT
def test_uninstalling_a_project_leaves_a_local_installation_and_installing_one_is_seen_by_git(repo, client):
    install(repo, client, "local")
    private = contents(repo)
    uninstall(repo, client, "project")
    assert contents(repo) == private
    install(repo, client, "project")
    target = api.TARGETS[client]
    assert {line[3:] for line in status(repo).splitlines()} == {target.server_file, target.hooks_file}
    assert "--scope" not in repo.read(target.server_file) + repo.read(target.hooks_file)


def test_a_folder_that_was_there_and_empty_stays(repo):
    (repo.root / ".codex").mkdir()
    before = contents(repo)
    install(repo, "codex", "local")
    uninstall(repo, "codex", "local")
    assert contents(repo) == before


def test_worktrees_keep_their_own_lines_in_the_shared_exclude_file(repo):
    second = worktree(repo)
    before = repo.read(".git/info/exclude")
    install(repo, "gemini", "local")
    install(second, "gemini", "local")
    uninstall(repo, "gemini", "local")
    assert (status(second), found(second), found(repo)) == ("", [("gemini", "local")], [])
    uninstall(second, "gemini", "local")
    assert repo.read(".git/info/exclude") == before


def test_a_file_that_gitignore_asks_for_is_not_used(repo):
    repo.write({".gitignore": "!.codex/*\n"}).commit()
    assert "named in your own settings" in install(repo, "codex", "local").notes[0]
    assert status(repo) == ""


def test_a_root_with_an_awkward_name_inside_a_repository_is_hidden(repo):
    inner = Project(repo.root / "app [new] #1")
    install(inner, "gemini", "local")
    assert (status(repo), found(inner)) == ("", [("gemini", "local")])


def test_uninstalling_leaves_a_file_that_git_has_since_come_to_track(repo):
    install(repo, "codex", "local")
    repo.git("add", "--force", ".codex/config.toml")
    uninstall(repo.commit(), "codex", "local")
    assert (status(repo), (repo.root / ".codex/hooks.json").exists()) == ("", False)


def test_repositories_named_in_the_users_settings_come_and_go_one_by_one(repo, user, tmp_path):
    other = Project(tmp_path / "other")
    for one in (repo, other):
        install(one.write(their_settings("gemini")).commit(), "gemini", "local")
    uninstall(repo, "gemini", "local")
    assert (found(repo), found(other)) == ([], [("gemini", "local")])
    uninstall(other, "gemini", "local")
    assert contents(user) == {}


@pytest.mark.parametrize(
    ("client", "variable", "written"),
    [
        ("claude", "CLAUDE_CONFIG_DIR", {".claude.json", "settings.json"}),
        ("codex", "CODEX_HOME", {"config.toml", "hooks.json"}),
        ("gemini", "GEMINI_CLI_HOME", {".gemini/settings.json"}),
        ("copilot", "COPILOT_HOME", {"mcp-config.json", "settings.json"}),
        ("opencode", "XDG_CONFIG_HOME", {"opencode/opencode.json", "opencode/plugins/context-mcp.js"}),
    ],
)
def test_a_clients_own_variable_moves_its_settings(repo, user, tmp_path, monkeypatch, client, variable, written):
    moved = Project(tmp_path / "moved")
    monkeypatch.setenv(variable, str(moved.root))
    install(repo, client, "user")
    assert {path.relative_to(moved.root).as_posix() for path, data in contents(moved).items() if data} == written
    uninstall(repo, client, "user")
    assert (contents(user, moved), moved.root.is_dir()) == ({}, True)


def test_settings_linked_from_a_dotfiles_checkout_stay_linked(repo, user):
    user.write({"dotfiles/gemini.json": "{}\n", ".gemini/other": ""})
    (user.root / ".gemini/settings.json").symlink_to(user.root / "dotfiles/gemini.json")
    install(repo, "gemini", "user")
    assert "context-mcp" in user.read("dotfiles/gemini.json")
    uninstall(repo, "gemini", "user")
    assert ((user.root / ".gemini/settings.json").is_symlink(), user.read("dotfiles/gemini.json")) == (True, "{}\n")


def test_what_claude_code_has_since_written_to_its_state_is_kept(repo, user):
    install(repo, "claude", "local")
    state = json.loads(user.read(".claude.json"))
    state["projects"][repo.root.resolve().as_posix()]["hasTrustDialogAccepted"] = True
    user.write({".claude.json": json.dumps(state | {"numStartups": 2})})
    uninstall(repo, "claude", "local")
    projects = {repo.root.resolve().as_posix(): {"hasTrustDialogAccepted": True}}
    assert json.loads(user.read(".claude.json")) == {"projects": projects, "numStartups": 2}


def test_a_server_that_two_clients_share_stays_until_both_are_uninstalled(repo):
    before = contents(repo)
    for client in ("claude", "copilot"):
        install(repo, client, "project")
    assert "copilot uses it too" in uninstall(repo, "claude", "project").notes[0]
    assert found(repo) == [("copilot", "project")]
    uninstall(repo, "copilot", "project")
    assert contents(repo) == before


def test_what_cannot_be_done_is_refused_and_changes_nothing(repo, user):
    repo.write(their_settings("codex")).commit()
    user.write({".gemini/settings.json": "{"}).commit()
    before = contents(repo, user)
    url = "https://context.example.invalid/mcp"
    for project, client, scope, options, reason in [
        (repo, "codex", "local", {"url": url}, "codex has no other settings for one repository"),
        (repo, "codex", "user", {"url": url}, "--url cannot go with --user"),
        (repo, "codex", "user", {"command": "bin/context-mcp"}, "is relative"),
        (repo, "gemini", "user", {}, "settings.json cannot be parsed"),
        (user, "claude", "local", {}, "is no project"),
    ]:
        with pytest.raises(ContextError, match=reason):
            install(project, client, scope, **options)
    done = repo.cli("install", "claude", "--local", "--user")
    assert (done.returncode, "not both" in done.stderr) == (2, True)
    assert "Would create" in repo.cli("install", "claude", "--local", "--dry-run").stdout
    assert contents(repo, user) == before


def test_codex_is_not_left_with_a_local_server_and_a_teams_under_one_name(repo, user):
    url = "https://context.example.invalid/mcp"
    install(repo, "codex", "user")
    with pytest.raises(ContextError, match="uninstall codex --user"):
        install(repo, "codex", "project", url=url)
    uninstall(repo, "codex", "user")
    install(repo, "codex", "project", url=url)
    for scope in ("user", "local"):
        with pytest.raises(ContextError, match="attached already"):
            install(repo, "codex", scope)
    assert contents(user) == {}


def test_with_no_client_named_those_in_use_are_listed_and_none_is_run(repo, user, monkeypatch):
    program = user.write({"bin/codex": f"#!/bin/sh\n: > {user.root}/ran\n", ".gemini/x": ""}).root / "bin/codex"
    program.chmod(0o755)
    install(repo, "cursor", "project")
    monkeypatch.setenv("PATH", str(program.parent))
    before = contents(repo, user)
    assert repo.json("install")["clients"] == [
        {"client": "codex", "signs": [str(program)], "installed": []},
        {"client": "cursor", "signs": [".cursor/mcp.json", ".cursor/hooks.json"], "installed": ["project"]},
        {"client": "gemini", "signs": [str(user.root / ".gemini")], "installed": []},
    ]
    assert "context-mcp install CLIENT --local" in repo.cli("install").stdout
    assert contents(repo, user) == before


@pytest.mark.parametrize("client", ["cursor", "gemini", "vscode", "copilot"])
def test_on_windows_a_hook_is_quoted_for_powershell_and_is_recognised_again(repo, client):
    target = api.TARGETS[client]
    assert hook_line(target, ["C:\\Tools\\context-mcp.exe", "hook"], "win32") == "C:/Tools/context-mcp.exe hook"
    words = ["C:/Users/Ann O'Neil/context-mcp.exe", "hook", "--root", "D:/$work/Ann\u2019s (new)"]
    line = hook_line(target, words, "win32")
    assert line == "& 'C:/Users/Ann O''Neil/context-mcp.exe' hook --root 'D:/$work/Ann\u2019\u2019s (new)'"
    assert split(line) == words
    entry = {"hooks": [{"command": line}]} if target.grouped else {"command": line}
    repo.write({target.hooks_file: json.dumps({"hooks": {target.events[0]: [entry]}})})
    uninstall(repo, client, "project")
    assert status(repo) == ""
