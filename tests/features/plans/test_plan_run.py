"""`plan run`, with a small real script for an agent."""

import json
import shlex
import signal
import subprocess
import sys
import time

import pytest
from filelock import FileLock
from support import COMMAND

# It does what the step's title says. As a reviewer it says the next of its prepared lines.
AGENT = """
import fcntl, json, os, pathlib, re, sys, time
here, brief, role = pathlib.Path(__file__).parent, sys.stdin.read(), os.environ["CONTEXT_MCP_ROLE"]
assert os.environ["CONTEXT_MCP_SCHEDULED"] == "1" and open(os.environ["CONTEXT_MCP_BRIEF"]).read() == brief
with open(here / "briefs", "a") as log:
    print(json.dumps(brief), file=log)
if role == "review":
    order, *rest = json.loads((here / "verdicts").read_text())
    (here / "verdicts").write_text(json.dumps(rest))
    print(order)
else:
    order = re.search(r"Step \\d+: (.*)", brief)[1]
if "hang" in order and not (here / "hanging").exists():
    fcntl.flock(held := open(here / "alive", "w"), fcntl.LOCK_EX)
    (here / "hanging").touch()
    time.sleep(100)
for name in re.findall(r"write (\\S+)", order):
    pathlib.Path(name).write_text("written\\n" * 250)
if "claim" in order:
    os.system(os.environ["CLAIM"] + " " + os.environ["CONTEXT_MCP_STEP"])
if order.startswith("overflow"):
    print(json.dumps({"subtype": "success", "is_error": True, "terminal_reason": "prompt_too_long"}))
sys.exit("it broke" if "crash" in order else 0)
"""


@pytest.fixture
def planned(project, tmp_path):
    def plan(*titles, settings="", verdicts=()):
        (tmp_path / "agent.py").write_text(AGENT)
        (tmp_path / "verdicts").write_text(json.dumps(verdicts))
        project.configure(
            f'[checks]\nmade = "test -f made"\n[plan]\ndefault_checks = ["made"]\n'
            f'agent = "{sys.executable} -IS {tmp_path}/agent.py"\n{settings}'
        )
        project.write({".claude/rules/made.md": "---\npaths: made\nbinding: true\n---\nKeep it short.\n"}).commit()
        assert project.cli("trust", "--yes").returncode == 0
        assert project.cli("plan", "import", "-", input="".join(f"- [ ] {one}\n" for one in titles)).returncode == 0
        return project

    return plan


def briefs(project):
    return [json.loads(line) for line in (project.root.parent / "briefs").read_text().splitlines()]


def statuses(report):
    return [step["status"] for step in report["steps"]]


def hanging_run(project):
    command = [*COMMAND, "plan", "run", "--root", project.root]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
    deadline = time.monotonic() + 60
    while not (project.root.parent / "hanging").exists():
        assert time.monotonic() < deadline and process.poll() is None
        time.sleep(0.02)
    return process


def wait_for_the_agent_to_die(project):
    FileLock(project.root.parent / "alive").acquire(20).lock.release()


def test_a_run_moves_past_a_failing_step_and_reports_what_to_read(planned):
    snippet = '[[snippets]]\nname = "honesty"\ntext = "Say what is untested."\n'
    project = planned("idle $(touch spliced)", "write made write test_it.py", settings=snippet)

    done = project.cli("plan", "run")

    assert done.returncode == 1 and "Step 1, attempt 2 of 2" in done.stderr
    assert "1 open: idle $(touch spliced) (check made: exit 1)" in done.stdout and "2 done" in done.stdout
    reading = done.stdout.partition("Most worth reading:\n")[2]
    assert reading.startswith("  2 write made") and "changed tests: test_it.py" in reading
    assert "binding rule .claude/rules/made.md" in reading and "500 lines" in reading and "started 2 times" in reading
    assert [one.count("Say what is untested.") for one in briefs(project)] == [1, 1, 1]
    assert "exit 1" in briefs(project)[1] and not (project.root / "spliced").exists()
    assert "failed: Step 1 is open" in project.cli("boot").stdout

    assert project.cli("plan", "run").returncode == 0
    assert "plan run" not in project.cli("boot").stdout


def test_a_crashed_or_slow_agent_fails_though_the_checks_would_pass(planned):
    project = planned("write made and crash", "hang", settings="agent_minutes = 0.02\n")

    report = project.json("plan", "run", "--max-attempts", "1")

    assert statuses(report) == ["open", "open"] and not report["ok"]
    assert "exit 1: it broke" in report["steps"][0]["reason"] and "timed out" in report["steps"][1]["reason"]
    wait_for_the_agent_to_die(project)


def test_a_crash_after_a_good_claim_is_no_pass(planned, monkeypatch):
    monkeypatch.setenv("CLAIM", shlex.join([*COMMAND, "plan", "claim"]))
    project = planned("write made then claim and crash")

    (step,) = project.json("plan", "run", "--max-attempts", "1")["steps"]

    assert step["status"] == "open" and "after its claim" in step["reason"]


def test_a_prompt_that_was_too_long_is_an_overflow(planned):
    project = planned("overflow after you write made")

    report = project.json("plan", "run", "--max-attempts", "1")

    assert {step["id"]: step["status"] for step in report["steps"]} == {1: "incomplete", 2: "open"}
    assert "prompt too long" in briefs(project)[1]


def test_a_run_keeps_within_its_steps_and_its_time(planned):
    project = planned("write made", "hang", "idle")

    first = project.json("plan", "run", "--max-steps", "1")
    second = project.json("plan", "run", "--max-minutes", "0.02")

    assert (first["ok"], statuses(first), first["left"]) == (True, ["done"], [2, 3])
    assert (second["ok"], second["ended"], second["left"]) == (False, "it reached its time limit", [3])
    assert project.cli("plan", "run", "--max-minutes", "0").returncode == 2


def test_nothing_runs_before_trust(planned):
    project = planned("write made")
    project.cli("trust", "--revoke")

    done = project.cli("plan", "run")

    assert done.returncode == 1 and "context-mcp trust" in done.stderr and not (project.root / "made").exists()


def test_only_a_plain_approval_lets_a_reviewed_step_stand(planned):
    verdicts = [
        "It is too long.\nVERDICT: object",
        "Fine, I suppose.",
        "crash\nVERDICT: approve",
        "write stray\nVERDICT: approve",
        "**Verdict:** approve",
    ]
    project = planned("write made", settings="review = true\nmax_attempts = 9\n", verdicts=verdicts)

    report = project.json("plan", "run", "--max-attempts", "9")

    assert (report["ok"], report["steps"][0]["attempts"]) == (True, 5)
    work, reviews = briefs(project)[::2], briefs(project)[1::2]
    assert "Keep it short." in reviews[0] and "> +written" in reviews[0]
    for brief, objection in zip(work[1:], ["too long", "no verdict", "reviewer failed", "files changed"], strict=True):
        assert objection in brief


def test_a_reviewer_gets_a_bounded_diff_without_private_files(planned):
    names = " ".join(f"write part{number}" for number in range(5))
    settings = 'review = true\nreview_tokens = 2000\n[[boot.entries]]\nsection = "é.md"\nprivate = true\n'
    project = planned("write made write é.md", names, settings=settings, verdicts=["VERDICT: approve"] * 2)

    assert project.json("plan", "run")["ok"]

    _, small, _, large = briefs(project)
    assert small.count("> diff --git") == 1 and "left out" not in small
    assert "more lines are left out. Read the changed files: part0" in large


def test_a_killed_run_takes_its_agent_along_shows_at_boot_and_resumes(planned):
    project = planned("hang, then write made")
    with hanging_run(project) as process:
        assert "under way" in project.cli("plan", "run").stderr
        assert "was killed" not in project.cli("boot").stdout
        process.kill()

    wait_for_the_agent_to_die(project)
    assert "was killed at step 1" in project.cli("boot").stdout
    assert statuses(project.json("plan", "run")) == ["done"]
    assert "was killed" not in project.cli("boot").stdout


def test_a_review_that_a_kill_cut_short_happens_on_resume(planned):
    project = planned("write made", settings="review = true\n", verdicts=["hang", "VERDICT: approve"])
    with hanging_run(project) as process:
        process.kill()

    report = project.json("plan", "run")

    assert report["ok"] and statuses(report) == ["done"]
    assert [one.startswith("Review") for one in briefs(project)] == [False, True, True]


def test_ctrl_c_ends_the_agent_and_releases_its_step(planned):
    project = planned("hang")
    with hanging_run(project) as process:
        process.send_signal(signal.SIGINT)
        output, errors = process.communicate(timeout=30)

    assert process.returncode == 1 and "interrupted" in output and "Traceback" not in errors
    assert statuses(project.json("plan", "show")) == ["open"]
    wait_for_the_agent_to_die(project)
