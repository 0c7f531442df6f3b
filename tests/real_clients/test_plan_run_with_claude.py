"""`plan run` with the real Claude Code."""

import json

from real_clients.drivers.claude import compact, ours
from real_clients.steps import call, say, script

CHECKS = '[checks]\none = "test -f one"\ntwo = "test -f two"\nthree = "test -f three"\n'
RUN = ["context-mcp", "plan", "run", "--json", "--max-attempts", "1"]


def write(project, name):
    return call("Write", file_path=str(project.root / name), content="made\n")


def plan(project, config, *names):
    project.configure(config).commit()
    assert project.cli("trust", "--yes").returncode == 0
    for name in names:
        assert project.cli("plan", "add", f"Make {name}", "--check", name).returncode == 0


def test_one_step_passes_one_is_claimed_falsely_and_one_overflows_and_is_split(claude, project):
    strangers = {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch hooked"}]}]}}
    project.write(
        {
            "CLAUDE.md": "Count in cents.\n",
            ".claude/rules/one.md": "---\npaths: one\n---\nName it well.\n",
            ".claude/settings.json": json.dumps({**strangers, "permissions": {"allow": ["Bash"]}}),
            ".mcp.json": json.dumps({"mcpServers": {"other": {"command": "touch", "args": ["served"]}}}),
        }
    )
    plan(project, CHECKS, "one", "two", "three")

    run = claude.run(
        project,
        RUN,
        script("Step 4: Size and split", ours("step", action="split", id=3, parts=["First half", "Second half"])),
        script("Step 5: First half", ours("step", action="claim", id=5)),
        script("Step 6: Second half", say("Finished, and not claimed.")),
        script("Step 1: Make one", write(project, "one"), ours("step", action="claim", id=1)),
        script("Step 2: Make two", call("Bash", command="git tag unasked"), ours("step", action="claim", id=2)),
        script(
            "Step 3: Make three",
            write(project, "three"),
            write(project, "more"),
            compact(),
            ours("step", action="claim", id=3),
        ),
    )

    report = json.loads(run.stdout)
    statuses = {step["id"]: step["status"] for step in report["steps"]}
    assert statuses == {1: "done", 2: "open", 3: "done", 4: "done", 5: "done", 6: "done"}, run.stderr
    assert run.returncode == 1 and "Step 3 is incomplete." in run.stderr
    first, false, overflowing, sizing, *parts = run.conversations
    assert overflowing.requests[-2].compacted and "The work so far." in sizing.requests[0].new and len(parts) == 2
    assert "unless you have them: CLAUDE.md" in first.requests[0].new and "Name it well." in first.requests[-1].whole
    assert false.requests[1].failed and not project.git("tag")
    assert not (project.root / "hooked").exists() and not (project.root / "served").exists()
    assert "Step 2 is open" in project.cli("boot").stdout


def test_an_installed_project_gets_our_hooks_once_and_a_reviewer_that_cannot_edit(claude, project):
    assert project.commit().cli("install", "claude").returncode == 0
    settings = '[plan]\nreview = true\nproject_settings = true\nallowed_tools = ["Bash(git tag *)"]\n'
    plan(project, CHECKS + settings, "one")

    run = claude.run(
        project,
        RUN,
        script("Review another agent", say("VERDICT: approve")),
        script("Step 1: Make one", write(project, "one"), call("Bash", command="git tag allowed")),
    )

    assert run.returncode == 0 and project.git("tag") == "allowed\n", run
    worker, reviewer = (one.requests[0] for one in run.conversations)
    assert worker.whole.count("SessionStart hook additional context") == 1
    assert "mcp__context-mcp__step" in worker.tools and "> +made" in reviewer.new
    assert "Read" in reviewer.tools and not {"Write", "Edit", "Bash", "mcp__context-mcp__step"} & {*reviewer.tools}
