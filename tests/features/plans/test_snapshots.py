"""What a step's snapshot keeps, what it runs, and when it goes."""

import json
import os
import shutil
import subprocess
import sys
import zlib
from pathlib import Path

import pytest
from features.plans.planned import evidence, planned, statuses

from context_mcp.base.locations import Locations
from context_mcp.core.workspace import Workspace
from context_mcp.features.plans.board import board_of

# As a worker it adds a line to two files. As a reviewer it saves its prompt, and what the state folder then holds.
AGENT = """
import os, pathlib, shutil, sys
if os.environ["CONTEXT_MCP_ROLE"] == "review":
    pathlib.Path("../prompt").write_text(sys.stdin.read())
    shutil.copytree(sys.argv[1], "../state")
    print("VERDICT: approve")
else:
    for name in ("tracked.txt", "notes.txt", ".env"):
        with open(name, "a") as file:
            print("added to", name, file=file)
"""


def state(project):
    return Path(Locations(project.root).state_dir)


def objects(folder):
    """The content of every git object beneath a folder."""
    return [zlib.decompress(path.read_bytes()) for path in folder.rglob("??/" + "?" * 38)]


def kinds(folder):
    return {content.split()[0] for content in objects(folder)}


def with_agent(project):
    script = project.root.parent / "agent.py"
    script.write_text(AGENT)
    project.write({"built": "", "tracked.txt": "committed\n", "settings.py": ""}).commit()
    agent = json.dumps(f"{sys.executable} -IS {script} {state(project)}")
    return planned(project, f"[plan]\nreview = true\nagent = {agent}\n")


@pytest.mark.parametrize("ending", [["claim", 1], ["drop", 1, "--reason", "No"], ["split", 1, "A", "B"]])
def test_no_file_is_copied_and_the_snapshot_goes_with_its_step(project, ending):
    planned(project).commit().write({".env": "KEY=1\n", "dump.sql": "rows\n"}).cli("plan", "start", 1)
    assert project.write({"dump.sql": "other rows\n"}).cli("plan", "claim", 1).returncode == 1
    assert evidence(project)["changed"] == ["dump.sql"]
    assert kinds(state(project)) == {b"tree"}
    assert project.write({"built": ""}).cli("plan", *ending).returncode == 0
    assert objects(state(project)) == []


def test_the_tree_is_the_one_that_git_would_commit(project):
    files = {"built": "", "gone": "1", "file": "2", "folder/a": "3", "linked/a": "4", "run": "5", ".gitignore": "*.log"}
    planned(project.write(files)).commit().cli("plan", "start", 1)
    for name in ("gone", "file"):
        (project.root / name).unlink()
    for name in ("folder", "linked"):
        shutil.rmtree(project.root / name)
    project.write({"file/a": "6", "folder": "7", "-odd * é\n": "8", "x.log": "9"})
    (project.root / "linked").symlink_to("file")
    (project.root / "run").chmod(0o755)
    type(project)(project.root / "inner").write({"a": ""}).commit()
    project.cli("plan", "claim", 1)
    project.git("add", "-A")
    assert evidence(project)["tree"] == project.git("write-tree").strip()


def test_a_reviewer_sees_the_steps_own_edits_and_no_secret_is_kept(project):
    secret = "password = 'hunter2hunter2'\n"
    with_agent(project).write(
        {"tracked.txt": "earlier\n", "notes.txt": "mine\n", ".env": "A=1\n", "settings.py": secret}
    )
    assert project.json("plan", "run")["ok"]
    prompt = (project.root.parent / "prompt").read_text()
    assert ">  earlier\n> +added to tracked.txt\n" in prompt
    assert "> +added to notes.txt" in prompt
    assert "added to .env" not in prompt
    assert [one for one in objects(project.root.parent / "state") if one.startswith(b"blob")] == [b"blob 8\0earlier\n"]
    assert objects(state(project)) == []


def test_none_of_the_repositorys_programs_is_run(project):
    with_agent(project).write({".gitattributes": "*.txt filter=a.b diff=x\nbuilt filter=long\n"}).commit()
    ran = project.root.parent / "ran"
    project.write({".git/hooks/post-index-change": f"#!/bin/sh\ntouch {ran}\n", "tracked.txt": "edit\n", "built": "1"})
    program = project.root / ".git/hooks/post-index-change"
    program.chmod(0o755)
    for key in ("filter.a.b.clean", "filter.a.b.smudge", "filter.long.process", "diff.x.textconv", "diff.external"):
        project.git("config", key, str(program))
    project.git("config", "filter.a.b.required", "true")
    assert project.json("plan", "run")["ok"]
    assert not ran.exists()
    assert "> +added to tracked.txt" in (project.root.parent / "prompt").read_text()


def start_as_release_e702453_did(project):
    """It copied every file into one folder of objects, and pinned no `require_change`."""
    project.cli("plan", "start", 1)
    shutil.rmtree(state(project) / "snapshots")
    (state(project) / "objects").mkdir()
    variables = {"GIT_OBJECT_DIRECTORY": state(project) / "objects", "GIT_INDEX_FILE": project.root.parent / "index"}
    for arguments in (["add", "-A"], ["write-tree"]):
        done = subprocess.run(["git", *arguments], cwd=project.root, env=os.environ | variables, capture_output=True)
    with board_of(Workspace(Locations(project.root)).store) as board:
        pinned = {key: value for key, value in board.steps[1].pinned.items() if key != "require_change"}
        board.save(board.steps[1]._replace(pinned=pinned, base=done.stdout.decode().strip()))
    assert b"blob" in kinds(state(project))


def test_an_earlier_releases_copies_go_and_its_active_step_can_be_claimed(project):
    planned(project).commit().write({".env": "KEY=1\n", "new/deep/a": "1", "new/deep/b": "2"})
    start_as_release_e702453_did(project)
    project.hook("SessionStart", source="startup")
    assert kinds(state(project)) == {b"tree"}
    project.write({"built": "", "new/deep/a": "3"}).cli("plan", "claim", 1)
    assert statuses(project) == {1: "done"}
    assert evidence(project)["changed"] == ["built", "new/deep/a"]
