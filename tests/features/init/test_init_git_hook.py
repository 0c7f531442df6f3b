"""The pre-commit check warns on real commits, and leaves the verdict to the hooks that were there."""

import os
import shlex
import shutil
import subprocess
import sys

import pytest
import yaml
from support import CHECKOUT, COMMAND, Project

pytestmark = pytest.mark.skipif(os.name != "posix", reason="The hooks here are POSIX scripts.")

HOOK = ".git/hooks/pre-commit"


@pytest.fixture
def repository(project):
    return project.write({"README.md": "# Shop\n"}).commit()


def script(project, name, text, mode=0o755):
    (project.write({name: text}).root / name).chmod(mode)


def install(project):
    done = project.cli("init", "--git-hook")
    assert done.returncode == 0, done.stderr
    assert project.json("init", "--git-hook")["changed"] is False


def commit_drift(project):
    """Commit a dead link, without context-mcp on the PATH: git's exit code, and how often the check warned."""
    project.write({"docs/INDEX.md": "# Docs\n\n- [Gone](gone.md): a lost page\n"}).git("add", "-A")
    path = os.pathsep.join([os.path.dirname(shutil.which("git")), os.defpath])
    command = ["git", "-c", "user.name=Test", "-c", "user.email=test@example.invalid", "commit", "-m", "Drift"]
    done = subprocess.run(
        command, cwd=project.root, capture_output=True, text=True, timeout=120, env={**os.environ, "PATH": path}
    )
    return done.returncode, done.stderr.count("docs/INDEX.md:3")


def test_drift_is_reported_and_committed(repository):
    repository.write({"context_mcp.py": "raise SystemExit('Not the program')\n"})
    install(repository)
    assert commit_drift(repository) == (0, 1)


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("#!/bin/sh\nexit 0\n", 0),
        ("#!/usr/bin/env bash\nset -eu\nexec false\n", 1),
        ("false", 1),
        (f"#!{sys.executable}\nraise SystemExit(0)\n", 0),
        (f"#!{sys.executable}\nraise SystemExit(3)\n", 1),
    ],
    ids=["exit", "exec", "bare", "python passes", "python fails"],
)
def test_an_existing_hook_keeps_its_verdict(repository, text, code):
    script(repository, HOOK, text)
    install(repository)
    assert commit_drift(repository) == (code, 1)


def test_a_disabled_hook_stays_disabled(repository):
    script(repository, HOOK, "#!/bin/sh\nexit 1\n", 0o644)
    install(repository)
    assert commit_drift(repository) == (0, 1)


def test_a_linked_hook_still_runs_and_is_not_edited(repository):
    script(repository, "scripts/lint", "#!/bin/sh\nexit 1\n")
    (repository.root / HOOK).symlink_to("../../scripts/lint")
    install(repository)
    assert commit_drift(repository) == (1, 1)
    assert repository.read("scripts/lint") == "#!/bin/sh\nexit 1\n"


def test_a_shared_hooks_folder_gets_no_path_of_this_machine(repository):
    repository.git("config", "core.hooksPath", ".githooks")
    install(repository)
    assert commit_drift(repository) == (0, 1)
    assert sys.prefix not in repository.read(".githooks/pre-commit")


def test_husky_s_own_script_gets_the_check(repository):
    script(repository, ".husky/_/pre-commit", '#!/bin/sh\nsh -e "$(dirname "$0")/../pre-commit"\n')
    script(repository, ".husky/pre-commit", "false\n", 0o644)
    repository.git("config", "core.hooksPath", ".husky/_")
    install(repository)
    assert commit_drift(repository) == (1, 1)
    assert "context-mcp" not in repository.read(".husky/_/pre-commit")


def test_worktrees_share_the_hook(repository, tmp_path):
    repository.git("worktree", "add", str(tmp_path / "other"))
    other = Project(tmp_path / "other")
    install(other)
    assert commit_drift(other) == commit_drift(repository) == (0, 1)


def test_a_root_below_the_top_of_the_checkout_is_the_one_checked(repository):
    inner = Project(repository.root / "the shop")
    install(inner)
    assert commit_drift(inner) == (0, 1)


def test_a_commit_goes_through_when_the_program_is_gone(repository):
    install(repository)
    (repository.root / ".git/context-mcp").unlink()
    assert commit_drift(repository)[0] == 0


def test_hooks_outside_the_repository_are_left_alone(repository, tmp_path):
    repository.git("config", "core.hooksPath", str(tmp_path / "shared"))
    done = repository.cli("init", "--git-hook")
    assert done.returncode == 1 and "context-mcp check --staged --warn-only" in done.stderr
    assert not (tmp_path / "shared").exists() and not repository.git("status", "--porcelain")


def test_without_git_nothing_is_written(project):
    done = project.cli("init", "--git-hook")
    assert done.returncode == 1 and "git init" in done.stderr
    assert not list(project.root.iterdir())


def test_the_pre_commit_manifest_runs_a_check_that_only_warns(repository):
    hook, *_ = yaml.safe_load((CHECKOUT / ".pre-commit-hooks.yaml").read_text(encoding="utf-8"))
    repository.write({"INDEX.md": "- [Gone](gone.md): a lost page\n"}).git("add", "-A")
    program, *arguments = shlex.split(hook["entry"])
    command = [*COMMAND, *arguments, *hook["args"]]
    done = subprocess.run(command, cwd=repository.root, capture_output=True, text=True, timeout=120)
    assert (program, done.returncode) == ("context-mcp", 0) and "gone.md" in done.stdout
