"""`source add`, `list`, `update` and `remove` edit one entry and one approval, and nothing else."""

import json
import subprocess
import tomllib

import pytest
from support import COMMAND, Project, ids

from context_mcp.base.locations import CONFIG, Locations
from context_mcp.config.loading import load

LEAVE = "handbook:people/leave.md#parental-leave"


def written(project):
    return tomllib.loads(project.read(CONFIG))["sources"]


def listed(project):
    return {source["name"]: source for source in project.json("source", "list")["sources"]}


def typed_in(folder, *words):
    return subprocess.run([*COMMAND, *words], cwd=folder, input="", capture_output=True, encoding="utf-8", check=True)


def test_an_added_folder_is_served_at_once(harbour, handbook):
    handbook.commit()
    assert harbour.cli("source", "add", "handbook", "../handbook").returncode == 0

    assert written(harbour) == {"handbook": {"path": "../handbook"}}
    assert ids(harbour.api.route("how long is parental leave"))[0] == LEAVE
    state = listed(harbour)["handbook"]
    assert (state["kind"], state["documents"], state["problem"]) == ("folder", 4, "")
    assert state["version"] == handbook.git("rev-parse", "HEAD").strip()
    assert state["size_bytes"] == sum(file.stat().st_size for file in handbook.root.rglob("*.md"))


@pytest.mark.parametrize(
    "before",
    [
        '# Ours\nexclude = [ "a" ]   # why\n\n# Small\n[budget]\npage = 900\n',
        '\ufeff# Ours\r\n[sources.a]\r\npath = "a" # first\r\n',
        '# Inline\nsources = {a = {path = "a"}}\n',
        'sources.a.path = "a"\n\n# Small\n[budget]\npage = 900\n',
    ],
)
def test_adding_and_removing_leave_the_file_as_it_was(project, handbook, before):
    project.configure(before)
    assert project.cli("source", "add", "handbook", handbook.root, "--push").returncode == 0
    assert listed(project)["handbook"]["push"]
    assert project.cli("source", "remove", "handbook").returncode == 0
    assert (project.root / CONFIG).read_bytes() == before.encode()


def test_a_relative_location_keeps_its_meaning(project, handbook, home):
    project.write({"src/deep/a.py": ""}).commit()
    typed_in(project.root / "src/deep", "source", "add", "handbook", "../../../handbook")
    typed_in(project.root / "src", "source", "add", "mine", "../../handbook", "--user")

    assert written(project) == {"handbook": {"path": "../handbook"}}
    assert tomllib.loads((home / "config.toml").read_text())["sources"] == {"mine": {"path": str(handbook.root)}}


def test_it_does_so_in_a_worktree_too(project, handbook, tmp_path):
    project.commit().git("worktree", "add", str(tmp_path / "trees/one"))
    worktree = Project(tmp_path / "trees/one")
    typed_in(worktree.root, "source", "add", "handbook", "../../handbook")
    assert written(worktree) == {"handbook": {"path": "../handbook"}}
    assert listed(worktree)["handbook"]["documents"] == 4


def test_adding_approves_nothing_else(project, handbook):
    project.configure('retention_days = 2\n[checks]\na = "true"\n[sources.other]\npath = "../handbook"\n')
    project.cli("source", "add", "handbook", handbook.root)

    assert {name: state["trusted"] for name, state in listed(project).items()} == {"other": False, "handbook": True}
    loaded = load(Locations(project.root))
    assert (loaded.trusted, loaded.config.retention_days) == (False, 30)


def test_adding_and_removing_keep_earlier_approvals(project, handbook):
    project.configure('retention_days = 400\n[sources.other]\npath = "../handbook"\n').cli("trust", "--yes")
    project.cli("source", "add", "handbook", handbook.root)
    with_entry = project.read(CONFIG)
    project.cli("source", "remove", "handbook")
    assert load(Locations(project.root)).trusted

    project.configure(with_entry.replace("400", "2"))
    assert load(Locations(project.root)).config.retention_days == 400
    assert {name: state["trusted"] for name, state in listed(project).items()} == {"other": True, "handbook": False}


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["memory", "../handbook"], "reserved"),
        (["a.b]", "../handbook"], "cannot name a source"),
        (["new"], "either a LOCATION"),
        (["new", "../handbook", "--package", "next"], "either a LOCATION"),
        (["new", "--package", "next", "--ref", "main"], "--ref goes only"),
        (["new", "--package", "absent"], "not installed"),
        (["new", "../absent"], "is not a folder"),
        (["new", "../handbook", "--folder", ".."], "has no folder"),
        (["new", "../project"], "is this repository"),
        (["taken", "../handbook"], "source remove taken"),
        (["me", "../handbook"], "Your own source me"),
    ],
)
def test_a_bad_request_names_its_cause_and_writes_nothing(project, handbook, notes, words, cause):
    before = '[sources.taken]\npath = "x"\n'
    done = project.configure(before).cli("source", "add", *words)
    assert done.returncode != 0
    assert cause in done.stderr
    assert project.read(CONFIG) == before


def test_adding_twice_changes_nothing(project, handbook):
    assert [project.cli("source", "add", "handbook", "../handbook").returncode for _ in range(2)] == [0, 0]
    assert project.read(CONFIG) == '[sources.handbook]\npath = "../handbook"\n'


def test_an_invalid_file_is_not_added_to_and_its_bad_entry_can_be_removed(project, handbook):
    project.configure("[sources.bad]\npth = 1\n")
    assert "did you mean" in project.cli("source", "add", "handbook", handbook.root).stderr
    assert project.cli("source", "remove", "bad").returncode == 0
    assert listed(project) == {}


def test_a_linked_configuration_is_followed_only_if_it_is_the_users(project, handbook, home, tmp_path):
    dotfiles = Project(tmp_path / "dotfiles").write({"config.toml": "# Mine\n"})
    (Project(home).root / "config.toml").symlink_to(dotfiles.root / "config.toml")
    (project.root / ".context-mcp").symlink_to(dotfiles.root)

    assert "inside the root" in project.cli("source", "add", "a", handbook.root).stderr
    assert project.cli("source", "add", "b", handbook.root, "--user").returncode == 0
    assert dotfiles.read("config.toml") == f'# Mine\n\n[sources.b]\npath = "{handbook.root}"\n'


def test_a_name_in_both_files_is_listed_twice_and_removed_once(project, handbook, notes):
    project.configure('[sources.me]\npath = "../handbook"\n')
    mine, theirs = project.json("source", "list")["sources"]
    assert (mine["personal"], mine["documents"]) == (True, 1)
    assert "takes its place" in theirs["problem"]

    assert [project.json("source", "remove", "me")["personal"] for _ in range(2)] == [False, True]
    assert "No source is named me" in project.cli("source", "remove", "me").stderr


def test_trust_shows_where_each_source_leads(project, handbook, notes):
    project.configure(
        '[sources.handbook]\npath = "../handbook"\nfolder = "people"\npush = true\n'
        '[[boot.entries]]\nsection = "me:profile.md"\n'
    )
    assert project.cli("trust").stdout == (
        "Source handbook (not yet approved):\n"
        "  reads the folder: ../handbook\n"
        f"  which is: {handbook.root}\n"
        "  only its folder: people\n"
        "  push = true: its rules bind, and hooks push its text to agents unasked\n"
        "Your own sources, which this repository asks to read (not yet approved):\n"
        f"  me:profile.md, named by {CONFIG}\n"
    )
    shown = json.loads(project.cli("trust", "--json", "--yes").stdout)
    assert [(source["leads_to"], source["trusted"]) for source in shown["sources"]] == [(str(handbook.root), True)]
    assert shown["personal"] == [{"section": "me:profile.md", "named_by": CONFIG}]
    assert project.cli("trust").returncode == 0


def decision(project, command):
    return project.hook("PreToolUse", tool_name="Bash", tool_input={"command": command}).get("permissionDecision")


@pytest.mark.parametrize(
    "command",
    [
        "context-mcp source add a ../a --user",
        "cd x && uvx context-mcp --root . source --root . add a b",
        "bash -c 'python -m context_mcp sou\"rce\" add a b'",
        "context-mcp source add a b --folder --help",
        "context-mcp source add a b <<< --help",
    ],
)
def test_an_agent_may_not_add_a_source(project, command):
    assert decision(project, command) == "deny"


def test_it_may_run_the_other_commands(project):
    command = "source .venv/bin/activate; context-mcp source update add; context-mcp source add --help"
    assert decision(project, command) is None
