"""Nothing that a check starts outlives the check, its time limit or its verifier."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import psutil
import pytest
from features.plans.planned import planned, shown, statuses
from filelock import FileLock
from support import COMMAND

from context_mcp.base.processes import run_command, run_long_command

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs signals")
linux_only = pytest.mark.skipif(sys.platform != "linux", reason="needs timeout, setsid and a subreaper")

SLEEPER = "sh -c 'echo $$ > pid.new; mv pid.new pid; exec sleep 100'"
UNTIL_IT_SLEEPS = "until test -f pid; do sleep 0.02; done"


def checking(project, command, settings=""):
    return planned(project, settings, f'[checks]\ntests = """{command}"""\n')


def wait_until(condition):
    deadline = time.monotonic() + 20
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def is_sleeping(project):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(int(project.read("pid"))).status() != psutil.STATUS_ZOMBIE
    return False


@contextmanager
def claiming(project):
    """Give the process of a claim whose check has started its sleeper."""
    command = [*COMMAND, "plan", "claim", "1", "--root", project.root]
    with subprocess.Popen(command, start_new_session=True, stdout=subprocess.PIPE) as process:
        try:
            wait_until((project.root / "pid").exists)
            assert is_sleeping(project)
            yield process
        finally:
            process.kill()


@pytest.mark.parametrize(
    "command",
    [
        f"{SLEEPER} & wait",
        pytest.param(f"timeout 90 {SLEEPER}; true", marks=linux_only),
        pytest.param(f"(setsid {SLEEPER} &); sleep 100", marks=linux_only),
    ],
    ids=["child", "timeout", "daemon"],
)
def test_a_time_out_fails_and_ends_what_the_check_started(project, command):
    checking(project, command, "[plan]\ncheck_timeout_seconds = 1\n")
    assert "timed out" in project.cli("plan", "claim", 1).stdout
    wait_until(lambda: not is_sleeping(project))
    assert statuses(project) == {1: "open"}


@linux_only
def test_a_check_that_passes_leaves_no_daemon(project):
    checking(project, f"(setsid {SLEEPER} &); {UNTIL_IT_SLEEPS}")
    assert project.cli("plan", "claim", 1).returncode == 0
    assert not is_sleeping(project)


@pytest.mark.parametrize("name", ["SIGTERM", "SIGHUP", "SIGKILL", "SIGINT"])
def test_a_check_ends_with_its_verifier_and_the_step_is_open_again(project, name):
    with claiming(checking(project, f"test -f built || {SLEEPER}")) as process:
        assert statuses(project) == {1: "active"}
        os.killpg(process.pid, getattr(signal, name))
        process.wait(20)
    wait_until(lambda: not is_sleeping(project))
    step = shown(project)
    assert (step["status"], step["failures"]) == ("open", 0)
    assert "interrupted" in step["log"][-1]["evidence"]["reason"]
    assert project.write({"built": ""}).cli("plan", "claim", 1).returncode == 0


def test_the_limit_holds_while_the_verifier_is_suspended(project):
    with claiming(checking(project, SLEEPER, "[plan]\ncheck_timeout_seconds = 2\n")) as process:
        process.send_signal(signal.SIGSTOP)
        wait_until(lambda: not is_sleeping(project))
        process.send_signal(signal.SIGCONT)
        assert b"timed out" in process.stdout.read()


def test_a_command_ends_even_if_its_tether_is_killed(project):
    ran = run_command(f"{SLEEPER} & {UNTIL_IT_SLEEPS}; sleep 0.2; kill -9 $PPID; wait", project.root, 30)
    assert ran.problem == "ended by signal 9"
    wait_until(lambda: not is_sleeping(project))


def test_a_command_gets_the_usual_signals(project):
    assert run_command("yes | head -1", project.root, 30).output == "y\n"


def test_a_lock_that_stays_held_is_named_as_the_cause(project):
    lock = str(project.root / "lock")
    with FileLock(lock):
        ran = run_long_command("touch ran", project.root, 0.1, stdin="", lock=lock, environ=os.environ, tick=print)
    assert "still holds the lock" in ran.problem
    assert not (project.root / "ran").exists()
