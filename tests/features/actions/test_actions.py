"""Configured actions, and the guard on edits."""

import json
import subprocess

import pytest
from support import COMMAND, Project


def action(**keys):
    return "[[actions]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in keys.items())


def before(project, tool, **arguments):
    return project.hook("PreToolUse", tool_name=tool, tool_input=arguments)


def raw_hook(project, event, *options, **fields):
    payload = json.dumps({"hook_event_name": event, "session_id": "one", "cwd": str(project.root), **fields})
    return subprocess.run([*COMMAND, "hook", *options], input=payload, capture_output=True, text=True, check=True)


def test_a_section_is_added_once_a_window_and_again_when_it_changes(project):
    project.write({"db.md": "# Data\n\n## Locks\n\nTake no locks.\n"})
    project.configure(action(on="before_tool", tools=["write"], files=["*.{sql,ddl}"], section="db.md#locks"))
    assert before(project, "Edit", file_path="a.py") == before(project, "Read", file_path="db/a.sql") == {}
    assert "Take no locks." in before(project, "Edit", file_path="db/a.sql")["additionalContext"]
    assert before(project, "Edit", file_path="db/b.sql") == {}
    project.write({"db.md": "# Data\n\n## Locks\n\nTake short locks.\n"})
    assert "short locks" in before(project, "Edit", file_path="db/a.sql")["additionalContext"]


def test_a_long_section_is_cut_to_the_budget_and_leaves_room_for_the_next_action(project):
    project.write({"long.md": "# Long\n\n" + "Many words here. " * 3000})
    project.configure(action(on="start", section="long.md") + action(on="start", text="Short one."))
    said = project.json("actions", "start")
    assert said["tokens"] <= 800
    assert 'page("long.md")' in said["text"]
    assert "Short one." in said["text"]


def test_a_pattern_blocks_a_shell_command_every_time(project):
    project.configure(action(on="before_tool", pattern=r"push\s.*--force", block=True, reason="History is shared."))
    for _ in range(2):
        assert "History is shared." in before(project, "Bash", command="git push --force")["permissionDecisionReason"]
    assert project.cli("actions", "before_tool", "--command", "git push --force").returncode == 1
    assert project.cli("actions", "before_tool", "--command", "git push").returncode == 0


def test_a_runaway_pattern_is_skipped(project):
    project.configure(action(on="before_tool", pattern="(a+)+$", block=True, reason="No."))
    done = raw_hook(project, "PreToolUse", tool_name="Bash", tool_input={"command": "a" * 60 + "!"})
    assert done.stdout == ""
    assert "Simplify the pattern" in done.stderr


def test_a_command_runs_only_once_trusted_and_gets_the_facts_as_variables(project):
    command = 'touch ran; echo "$CONTEXT_MCP_COMMAND"; test "$CONTEXT_MCP_COMMAND" = ls'
    project.configure(action(on="before_tool", block=True, command=command))
    asked = ("actions", "before_tool", "--command", "$(touch spliced)")
    untrusted = project.json(*asked)
    assert not untrusted["blocked"]
    assert "trust" in untrusted["faults"][0]
    assert "trust" in project.cli("actions").stdout
    assert not (project.root / "ran").exists()
    project.cli("trust", "--yes")
    assert "> $(touch spliced)" in before(project, "Bash", command="$(touch spliced)")["permissionDecisionReason"]
    assert not (project.root / "spliced").exists()
    assert not project.json("actions", "before_tool", "--command", "ls")["blocked"]


def test_broken_actions_block_nothing_and_do_not_stop_the_next(project):
    broken = [{"command": "sleep 30", "timeout_seconds": 0.1}, {"command": "./absent"}, {"section": "gone.md"}]
    tables = "".join(action(on="turn_end", block=True, **keys) for keys in broken)
    project.configure(tables + action(on="turn_end", text="Still here.")).cli("trust", "--yes")
    said = project.json("actions", "turn_end")
    assert (said["blocked"], len(said["faults"])) == (False, 3)
    assert "Still here." in said["text"]


@pytest.mark.parametrize(
    ("keys", "place"),
    [
        ({"on": "start", "block": True, "reason": "No."}, ":3: actions.0.block"),
        ({"on": "before_compaction", "block": True, "reason": "No."}, ":3: actions.0.block"),
        ({"on": "before_tool", "pattern": "(", "text": "Hi."}, ":3: actions.0.pattern"),
        ({"on": "turn_end", "files": ["*.py"], "text": "Hi."}, ":3: actions.0.files"),
        ({"on": "before_tool", "block": True, "reason": "No."}, ":1: actions.0"),
        ({"on": "start"}, ":1: actions.0"),
    ],
)
def test_an_action_that_cannot_work_is_an_error_with_key_and_line(project, keys, place):
    assert f"config.toml{place}" in project.configure(action(**keys)).cli("actions").stderr


def test_text_before_a_compaction_is_printed_plainly_for_the_summariser(project):
    project.configure(action(on="before_compaction", name="keep", text="Ticket numbers matter."))
    assert raw_hook(project, "PreCompact", trigger="auto").stdout == "context-mcp (keep): Ticket numbers matter.\n"


def test_text_waits_for_an_event_that_can_carry_it(project):
    project.configure(action(on="turn_end", text="Mind the log.") + action(on="before_tool", text="Mind the gap."))
    assert project.hook("Stop") == {}
    assert "Mind the log." in project.hook("UserPromptSubmit", prompt="Next")["additionalContext"]
    call = {"tool_name": "Bash", "tool_input": {"command": "ls"}}
    assert project.hook("PreToolUse", "--client", "codex", **call) == {}
    assert "Mind the gap." in project.hook("PostToolUse", "--client", "codex", **call)["additionalContext"]


def test_edits_are_confined_to_the_root_through_links_too(project):
    outside = project.root.parent
    project.configure('[lifecycle]\nconfine_edits = true\neditable = ["../scratch"]')
    (project.root / "link").symlink_to(outside)
    expected = {"new/a.py": 0, "../a.py": 1, "link/a.py": 1, f"{project.root}-twin/a.py": 1, "../scratch/a.py": 0}
    assert {file: project.cli("actions", "before_tool", "--files", file).returncode for file in expected} == expected
    assert before(project, "Read", file_path=str(outside / "a.py")) == {}


def test_an_agent_in_a_worktree_may_not_edit_the_main_checkout(project):
    project.configure("[lifecycle]\nconfine_edits = true").commit().git("worktree", "add", ".claude/worktrees/a")
    worktree, env = Project(project.root / ".claude/worktrees/a"), {"CLAUDE_PROJECT_DIR": str(project.root)}

    def edit(root):
        return worktree.hook("PreToolUse", env=env, tool_name="Edit", tool_input={"file_path": str(root / "a.py")})

    assert edit(worktree.root) == {}
    assert edit(project.root)["permissionDecision"] == "deny"
