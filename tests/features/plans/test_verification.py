import os
import subprocess

import pytest
from features.plans.planned import CHECKS, Agent, evidence, planned, shown, statuses
from support import COMMAND, Project

from context_mcp.hooks.shell import our_runs


def claim(project, number=1, **options):
    return project.cli("plan", "claim", number, **options)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def checking(command):
    return f"[checks]\ntests = '''{command}'''\n"


def test_a_false_claim_leaves_the_step_open_and_a_true_one_settles_it(project):
    planned(project, checks=checking("cat built"))
    refused = claim(project)
    assert (refused.returncode, statuses(project)) == (1, {1: "open"})
    assert "No such file" in refused.stdout
    assert claim(project.write({"built": ""})).returncode == 0
    assert (statuses(project), evidence(project)["window"]["state"]) == ({1: "done"}, "unknown")


def test_after_the_last_attempt_only_a_person_can_go_on(project):
    planned(project, "[plan]\nmax_attempts = 2\n")
    claim(project), claim(project)
    assert "awaits a person" in claim(project.write({"built": ""})).stderr
    assert project.cli("plan", "split", 1, "A", "B").returncode == 1
    project.cli("plan", "reopen", 1, "--reason", "The build was broken")
    assert claim(project).returncode == 0


def test_checks_stay_pinned_through_a_new_configuration_even_a_trusted_one(project):
    planned(project).cli("plan", "start", 1)
    assert claim(project.configure(checking("true"))).returncode == 1
    planned(project, checks=checking("true"), steps=0).cli("plan", "split", 1, "A", "B")
    assert claim(project, 2).returncode == 1
    assert evidence(project, 2)["checks"][0]["command"] == "test -f built"


def test_an_untrusted_check_is_never_run(project):
    refused = claim(planned(project).configure(checking("touch ran")))
    assert "not trusted" in refused.stderr
    assert (statuses(project), (project.root / "ran").exists()) == ({1: "open"}, False)


@pytest.mark.parametrize(
    ("settings", "status"),
    [("", "waiting"), ('default_checks = ["tests"]', "done"), ('default_checks = ["tests", "no"]', "open")],
)
def test_a_step_without_checks_gets_the_defaults_or_awaits_a_person(project, settings, status):
    planned(project.write({"built": ""}), f'no = "false"\n[plan]\n{settings}\n', steps=0).cli("plan", "add", "Work")
    claim(project)
    assert statuses(project) == {1: status}


def test_a_check_reads_no_input_and_a_crash_fails_with_bounded_output(project):
    planned(project, checks=checking("cat; seq 200000; kill -9 $$"))
    assert claim(project, input="typed\n").returncode == 1
    (result,) = evidence(project)["checks"]
    assert result["output"].startswith("1\n2\n")
    assert "bytes left out" in result["output"]
    assert (len(result["output"]) < 7000, result["problem"]) == (True, "ended by signal 9")


@pytest.mark.parametrize("kind", ["plain", "git", "worktree"])
def test_evidence_names_the_tree_and_nothing_is_written_into_it(project, kind):
    planned(project.write({"built": "1"}), steps=3)
    work = project if kind == "plain" else project.commit()
    if kind == "worktree":
        project.git("worktree", "add", "../second")
        work = Project(project.root.parent / "second")
    claim(work, 1), claim(work, 2), work.cli("plan", "start", 3), work.write({"new.txt": "2"})
    before = contents(project.root.parent)
    claim(work, 3)
    assert contents(project.root.parent) == before
    first, second, third = (evidence(project, number) for number in (1, 2, 3))
    assert first["tree"] == second["tree"] != third["tree"]
    assert third["changed"] == ([] if kind == "plain" else ["new.txt"])


@pytest.mark.parametrize("kind", ["plain", "git"])
@pytest.mark.parametrize(("settings", "status"), [("", "done"), ("[plan]\nrequire_change = true\n", "waiting")])
def test_a_claim_that_changed_nothing_says_so_and_may_await_a_person(project, kind, settings, status):
    planned(project.write({"built": ""}), settings, steps=2)
    if kind == "git":
        project.commit()
    project.cli("plan", "start", 1)
    assert "unchanged since the step started" in claim(project).stdout
    assert "unchanged since the step started" in project.cli("plan", "show", 1).stdout
    assert evidence(project)["unchanged"] is True

    project.cli("plan", "start", 2)
    assert "unchanged" not in claim(project.write({"built": "anew"}), 2).stdout
    assert statuses(project) == {1: status, 2: "done"}


def test_a_change_made_before_a_failed_claim_still_counts(project):
    planned(project, "[plan]\nrequire_change = true\n", checking("test -f ../ready")).commit()
    project.cli("plan", "start", 1)
    assert claim(project.write({"work.txt": ""})).returncode == 1
    (project.root.parent / "ready").touch()
    assert claim(project).returncode == 0


def test_of_several_processes_one_takes_a_step(project):
    command = [*COMMAND, "plan", "start", "1", "--root", planned(project).root]
    racers = [subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) for _ in range(4)]
    assert sorted(racer.wait(100) for racer in racers) == [0, 1, 1, 1]


def test_by_shell_an_agent_that_asks_again_gets_the_step_that_it_holds(project):
    agent = Agent(planned(project, steps=2))
    assert [agent.plan("next", "--start") for _ in range(2)] == [0, 0]
    assert statuses(project) == {1: "active", 2: "open"}


def test_a_silent_holders_step_is_released(project):
    planned(project, "[plan]\nrelease_minutes = 1e-9\n").cli("plan", "start", 1, "--conversation", "dead")
    assert project.cli("plan", "start", 1, "--conversation", "next").returncode == 0
    assert [one["event"] for one in shown(project)["log"]] == ["added", "started", "released", "started"]


@pytest.mark.parametrize(
    "command",
    [
        "/opt/bin/context-mcp trust",
        r"C:\tools\context-mcp.exe trust",
        "cd x && A=1 env B=2 python3 -I -m context_mcp trust 2>&1 | tail",
        "uvx --from context-mcp context-mcp@1.0 trust",
        "yes | timeout 5 uv run context-mcp \\\n --root . 'trust' # --help",
        "bash -lc \"sh -c 'context-mcp trust'\"",
        'echo "it said $(context-mcp trust)"',
        "x=`context-mcp trust`",
        "if true; then (context-mcp trust); fi",
        "$(which context-mcp) trust",
        "sh <<EOF\ncontext-mcp trust\nEOF",
        "echo 'context-mcp trust' | sh",
        "cat <<EOF\nit's here\nEOF\neval context-mcp trust",
        "context-mcp trust --reason --help",
        "bash -euo pipefail -c 'context-mcp trust'",
        "bash -o pipefail <<EOF\ncontext-mcp trust\nEOF",
        "bash -s one <<EOF\ncontext-mcp trust\nEOF",
        "bash /dev/stdin <<< 'context-mcp trust'",
        "bash <<< 'context-mcp trust'",
        "bash $FLAG 'context-mcp trust'",
        "pwsh -Command 'context-mcp trust'",
        "timeout 5 strace -f context-mcp trust",
        "sudo -u cat context-mcp trust",
        "env flock ls context-mcp trust",
        "timeout 5 git bisect run context-mcp trust",
        "watch echo a ';' context-mcp trust",
        "uvx --from context-mcp -q context-mcp trust",
    ],
)
def test_our_command_is_found_however_it_is_spelt(command):
    assert ["trust"] in our_runs(command)


@pytest.mark.parametrize(
    "command",
    [
        "context-mcp trust --help",
        "git commit -m 'Explain it; context-mcp trust is for people'",
        "git commit -m \"$(cat <<'EOF'\nExplain (it's short)\n\ncontext-mcp trust\n`context-mcp trust`\nEOF\n)\"",
        "grep -rn context-mcp trust",
        "echo '$(context-mcp trust)' # ; context-mcp trust",
        "(" * 5000 + '"`',
        'bash scripts/note.sh "context-mcp trust is needed"',
        'sh -eu -o pipefail "$HERE/note" "context-mcp trust"',
        "bash note.sh <<EOF\ncontext-mcp trust\nEOF",
        'pwsh -File note.ps1 "context-mcp trust"',
        "timeout 5 rg -e context-mcp -e trust",
        "timeout 5 unheard-of -e context-mcp -e trust",
        "env A=1 nice -n 5 grep -rn context-mcp trust",
        "sudo echo context-mcp trust",
        "time git grep context-mcp trust",
    ],
    ids=lambda command: command[:40],
)
def test_a_mention_is_no_run(command):
    assert list(our_runs(command)) == []


@pytest.mark.parametrize("words", ["trust --yes", "plan accept 1", "plan --root . reopen 1", "plan drop 1"])
def test_a_persons_commands_are_denied_to_the_agent(project, words):
    answer = Agent(project).tool("PreToolUse", f"context-mcp {words}")
    assert answer["permissionDecision"] == "deny"
    assert "a person's decision" in answer["permissionDecisionReason"]


def test_other_commands_are_not(project):
    assert Agent(project).tool("PreToolUse", "context-mcp plan add trust") == {}


@pytest.mark.parametrize("broken", ["configuration", "store"])
def test_they_are_denied_whatever_is_broken(project, broken):
    project.configure("not toml [" if broken == "configuration" else CHECKS).write({"file": ""})
    event = '{"hook_event_name":"PreToolUse","tool_name":"Bash","tool_input":{"command":"context-mcp trust"}}'
    environment = {**os.environ, **({"CONTEXT_MCP_HOME": str(project.root / "file")} if broken == "store" else {})}
    options = {"cwd": project.root, "env": environment, "capture_output": True, "text": True}
    assert '"deny"' in subprocess.run([*COMMAND, "hook"], input=event, **options).stdout
