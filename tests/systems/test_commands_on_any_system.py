"""Starting and ending other programs, in tests that run on Linux, macOS and Windows alike."""

import json
import os
import shutil
import subprocess
import sys
import threading
import time

import pytest
from filelock import FileLock, Timeout
from support import COMMAND

from context_mcp.base.files import write_atomically
from context_mcp.base.processes import run_command, run_long_command
from context_mcp.base.programs import find_program

# The child shows that it lives by holding a lock, which every system releases when it dies.
SCRIPTS = {
    "child.py": (
        "import filelock, pathlib, time\n"
        "with filelock.FileLock('alive'):\n"
        "    pathlib.Path('started').touch()\n"
        "    time.sleep(100)\n"
    ),
    "parent.py": (
        "import os, subprocess, sys, time\n"
        "subprocess.Popen([sys.executable, 'child.py'])\n"
        "while not os.path.exists('started'):\n"
        "    time.sleep(0.02)\n"
        "print('ready', flush=True)\n"
        "time.sleep(float(sys.argv[1]))\n"
        "sys.exit(3)\n"
    ),
}


def parent_command(seconds):
    return f'"{sys.executable}" parent.py {seconds}'


def has_ended(project, seconds=20):
    assert (project.root / "started").exists()
    try:
        with FileLock(project.root / "alive", timeout=seconds):
            return True
    except Timeout:
        return False


def test_a_command_gives_its_result_and_leaves_no_child(project):
    result = run_command(parent_command(0), str(project.write(SCRIPTS).root), 60)
    assert (result.exit_code, result.output) == (3, "ready\n")
    assert has_ended(project)


def test_a_command_ends_with_the_process_that_started_it(project):
    starter = "import sys; from context_mcp.base.processes import run_command; run_command(sys.argv[1], '.', 100)"
    with subprocess.Popen([sys.executable, "-c", starter, parent_command(100)], cwd=project.write(SCRIPTS).root) as run:
        try:
            while not (project.root / "started").exists():
                assert run.poll() is None
                time.sleep(0.02)
            assert not has_ended(project, 0)
        finally:
            run.kill()
    assert has_ended(project)


def test_a_command_ends_at_its_time_limit(project):
    result = run_command(f'"{sys.executable}" -c "import time; time.sleep(100)"', str(project.root), 0.5)
    assert result.problem == "timed out after 0.5 s"


def test_a_long_command_holds_its_lock_only_while_it_runs(project):
    lock = str(project.root / "lock")
    words = [sys.executable, "-c", "import filelock; filelock.FileLock(input(), timeout=0).acquire()"]
    result = run_long_command(words, str(project.root), 60, stdin=lock, lock=lock, environ=os.environ, tick=print)
    assert "Timeout" in result.errors
    with FileLock(lock, timeout=0) as held:
        assert held.is_locked


def test_a_program_in_the_working_folder_does_not_stand_in_for_one_on_the_path(project, tmp_path, monkeypatch):
    name = "tool.exe" if sys.platform == "win32" else "tool"
    for folder in (project.root, tmp_path):
        shutil.copy(sys.executable, folder / name)
    monkeypatch.chdir(project.root)
    assert find_program("tool", str(tmp_path)) == str(tmp_path / name)
    assert find_program("tool", str(tmp_path / "empty")) is None


def test_a_file_is_replaced_though_a_reader_has_it_open_for_a_moment(project):
    path = project.write({"note": "old"}).root / "note"
    with path.open("rb") as reader:
        threading.Timer(0.01, reader.close).start()
        write_atomically(str(path), b"new")
    assert project.read("note") == "new"


@pytest.mark.parametrize(
    ("pattern", "command", "is_blocked"),
    [
        ("git push.*--force", "git push origin --force", True),
        ("git push.*--force", "git push origin", False),
        ("(git +)+push", "git push", True),
        ("(a+)+$", "a" * 60 + "!", False),
    ],
    ids=["plain", "no match", "repeated group", "endless"],
)
def test_an_actions_pattern_matches_or_is_given_up(project, pattern, command, is_blocked):
    project.configure(f"[[actions]]\non = 'before_tool'\npattern = '{pattern}'\nblock = true\nreason = 'No.'\n")
    event = {"hook_event_name": "PreToolUse", "session_id": "one", "cwd": str(project.root), "tool_name": "Bash"}
    payload = json.dumps({**event, "tool_input": {"command": command}})
    done = subprocess.run([*COMMAND, "hook"], input=payload, capture_output=True, encoding="utf-8", check=True)
    assert ('"deny"' in done.stdout) == is_blocked, done.stderr


def test_output_is_utf_8_whatever_the_code_page(project):
    project.write({"a.md": "# Arrows\n\nLeft → right.\n"})
    words = [*COMMAND, "page", "a.md", "--root", str(project.root)]
    done = subprocess.run(words, capture_output=True, env={**os.environ, "PYTHONIOENCODING": "cp1252"}, check=True)
    assert "Left → right.".encode() in done.stdout
