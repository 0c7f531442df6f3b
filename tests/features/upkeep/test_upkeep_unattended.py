"""When upkeep runs, what a crash leaves, what it expires, its branches and its schedules."""

import os
import re
import shlex
import shutil
import subprocess
import sys

import pytest
import yaml
from requirements import require
from support import COMMAND, Project

from context_mcp import Repository

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="These use a POSIX shell.")


@pytest.fixture
def yard(project):
    index = "# Index\n\n- [Boats](boats.md): hulls\n- [Sails](sails.md): canvas\n"
    pages = {f"docs/{name}.md": f"# {name.title()}\n\nAll about {name}.\n" for name in ("boats", "sails", "oars")}
    return project.write({"docs/INDEX.md": index, **pages}).commit()


def talk(project, *names):
    for name in names:
        with Repository(project.root, conversation=name) as repository:
            repository.route("boats")


def trusted(project, text):
    assert project.configure(text).cli("trust", "--yes").returncode == 0


def test_it_waits_for_conversations_and_for_hours(yard):
    talk(yard, *"abcd")
    skipped = yard.cli("upkeep")
    assert skipped.returncode == 0 and "4 conversations since the last run, and it needs 5" in skipped.stdout
    talk(yard, "e")
    assert yard.json("upkeep")["ran"]
    assert "upkeep.hours" in yard.json("upkeep")["reason"]
    yard.configure("[upkeep]\nhours = 0\nconversations = 1")
    assert "0 conversations since the last run, and it needs 1" in yard.json("upkeep")["reason"]
    talk(yard, "a")
    assert yard.json("upkeep")["ran"]


def test_a_held_lock_stops_even_a_forced_run_and_a_killed_run_shows_at_boot(yard, tmp_path):
    os.mkfifo(started := tmp_path / "started")
    trusted(yard, f"[upkeep]\ndelegate = true\n[plan]\nagent = 'echo > {started}; sleep 60'")
    with subprocess.Popen([*COMMAND, "upkeep", "--force", "--root", yard.root]) as process:
        try:
            started.read_text()
            assert "holds the lock" in yard.json("upkeep", "--force")["reason"]
        finally:
            process.kill()
    assert re.search(r"`upkeep` in project was killed", yard.cli("boot").stdout)
    trusted(yard, "[upkeep]\ndelegate = true\n[plan]\nagent = 'true'")
    assert yard.json("upkeep", "--force")["proposals"][0]["state"] == "delegated"
    assert "was killed" not in yard.cli("boot").stdout
    assert len(yard.git("worktree", "list").splitlines()) == 1


def test_old_events_and_rows_expire_only_by_trusted_settings(yard):
    talk(yard, "a", "b")
    yard.cli("memory", "add", "event", "The yard flooded")
    yard.cli("memory", "add", "fact", "The yard is by the river")
    yard.configure("[upkeep]\nevent_days = 1e-9\nledger_days = 1e-9")
    assert "Expired: nothing, until" in yard.cli("upkeep", "--force").stdout
    yard.cli("trust", "--yes")
    assert "Expired: 1 event and 2 ledger rows." in yard.cli("upkeep", "--force").stdout
    listed = yard.cli("memory", "list").stdout
    assert "river" in listed and "flooded" not in listed


def test_a_run_out_of_time_says_so(yard):
    report = yard.configure("[upkeep]\nmax_minutes = 1e-9").json("upkeep", "--force")
    assert report["proposals"] == [] and "upkeep.max_minutes" in report["left_out"][0]


def test_delegating_leaves_a_branch_and_nothing_else(yard, tmp_path):
    for name in ("pre-commit", "post-commit", "post-checkout", "reference-transaction"):
        yard.write({f".git/hooks/{name}": f"#!/bin/sh\ntouch {tmp_path}/hooked\n"})
        (yard.root / ".git/hooks" / name).chmod(0o755)
    yard.configure("[upkeep]\ndelegate = true\n[plan]\nagent = 'cat > brief.txt'").cli("upkeep", "--force")
    assert "not trusted" in yard.cli("upkeep", "delegate", 1).stderr
    trusted(yard, "[plan]\nagent = 'exit 3'")
    assert "exit 3" in yard.cli("upkeep", "delegate", 1).stderr and "upkeep" not in yard.git("branch")
    trusted(yard, "[plan]\nagent = 'cat > brief.txt'")
    head, status = yard.git("rev-parse", "HEAD"), yard.git("status", "--porcelain")
    branch = yard.json("upkeep", "delegate", 1)["branch"]
    assert "oars.md" in yard.git("show", f"{branch}:docs/INDEX.md")
    assert "oars.md" in yard.git("show", f"{branch}:brief.txt")
    assert (yard.git("rev-parse", "HEAD"), yard.git("status", "--porcelain")) == (head, status)
    assert len(yard.git("worktree", "list").splitlines()) == 1 and not (tmp_path / "hooked").exists()


@pytest.fixture
def awkward(tmp_path):
    return Project(tmp_path / "it's 100% $HOME").write({"a.md": "# A\n"})


@pytest.mark.both_engines
def test_the_cron_line_runs_in_a_bare_environment(awkward, engine):
    awkward.configure("[upkeep]\nconversations = 0")
    printed = awkward.cli("upkeep", "--schedule", "cron")
    command = printed.stdout.splitlines()[-1].split(" ", 5)[5]
    asked = {name: os.environ[name] for name in re.findall(r"leaves out (\w+)", printed.stderr)}
    assert bool(asked) == (engine == "postgresql") and "postgresql://" not in printed.stdout + printed.stderr
    assert not re.search(r"(?<!\\)%", command)
    subprocess.run(["/bin/sh", "-c", command.replace("\\%", "%")], env={"PATH": "/usr/bin:/bin", **asked}, check=True)
    assert awkward.json("upkeep", "show")["summary"]


@pytest.mark.skipif(sys.platform != "linux", reason="It needs systemd's own parser.")
def test_systemd_accepts_the_units(awkward, tmp_path):
    require(shutil.which("systemd-analyze"), "systemd-analyze")
    text = awkward.cli("upkeep", "--schedule", "systemd").stdout
    _, *parts = re.split(r"(?m)^# (\S+\.(?:service|timer))\n", text)
    units = Project(tmp_path / "units").write(dict(zip(parts[::2], parts[1::2], strict=True)))
    verified = subprocess.run(["systemd-analyze", "verify", *units.root.iterdir()], capture_output=True, text=True)
    assert verified.returncode == 0 and "context-mcp" not in verified.stderr
    assert shlex.split(re.search("ExecStart=(.*)", text)[1])[-1].endswith("it's 100%% $$HOME")


def test_the_workflow_forces_a_run_that_covers_drift(yard, tmp_path):
    step = yaml.safe_load(yard.cli("upkeep", "--schedule", "github").stdout)["jobs"]["upkeep"]["steps"][-1]
    environ = {**os.environ, **step["env"], "GITHUB_STEP_SUMMARY": str(tmp_path / "summary")}
    subprocess.run(step["run"].replace("context-mcp", shlex.join(COMMAND)), shell=True, cwd=yard.root, env=environ)
    summary = (tmp_path / "summary").read_text()
    assert "covers drift only" in summary and "oars.md" in summary
