"""What holds a turn, for how long, and what is kept of it."""

from pathlib import Path

import pytest

from context_mcp.base.locations import Locations

ALWAYS = '[[actions]]\non = "turn_end"\nblock = true\nreason = "Not yet."\n'
DOCUMENTS = {
    "docs/INDEX.md": "# Index\n\n- [Alpha](alpha.md) — the first\n- [Beta](beta.md) — the second\n",
    "docs/alpha.md": "# Alpha\n\nOne.\n",
    "docs/beta.md": "# Beta\n\nTwo.\n",
    "docs/old-drift.md": "# Old\n\nNever listed.\n",
}


def after(project, tool, **arguments):
    project.hook("PostToolUse", tool_name=tool, tool_input=arguments)


def summaries(project):
    return project.cli("memory", "export").stdout


def test_blocking_is_bounded_across_a_compaction_and_starts_afresh_next_turn(project):
    project.configure(ALWAYS)
    held = [bool(project.hook("Stop"))]
    project.hook("PostCompact", trigger="auto")
    held += [bool(project.hook("Stop", stop_hook_active=True)) for _ in range(3)]
    assert held == [True, True, False, False]
    assert "Not yet." in project.hook("Stop")["reason"]


def test_a_turn_is_not_held_while_subagents_run_nor_is_a_subagent(project):
    project.configure(ALWAYS)
    assert project.hook("Stop", background_tasks=[{"type": "subagent"}]) == {}
    assert project.hook("SubagentStop", agent_id="a", agent_type="Explore") == {}
    assert project.hook("Stop", background_tasks=[{"type": "shell"}])["decision"] == "block"


@pytest.mark.embedded
def test_a_block_that_cannot_be_counted_is_not_made(project):
    Path(Locations(project.configure(ALWAYS).root).store).mkdir(parents=True)
    said = project.json("actions", "turn_end", "--conversation", "one")
    assert not said["blocked"]
    assert "store" in said["faults"][0]


@pytest.mark.both_engines
def test_an_open_task_holds_the_turn_until_it_is_done(project):
    project.configure("[lifecycle]\nfinish_work = true").cli("memory", "add", "task", "Rotate the logs")
    reason = project.hook("Stop")["reason"]
    assert "Rotate the logs" in reason
    project.cli("memory", "done", reason.partition("- memory:")[2][:8])
    assert project.hook("Stop", stop_hook_active=True) == {}


def test_work_called_done_needs_a_check_after_the_last_edit(project):
    project.configure('[checks]\ntests = "pytest -q"\n[lifecycle]\nfinish_work = true').cli("trust", "--yes")
    after(project, "Bash", command="pytest -q")
    after(project, "Edit", file_path="a.py")
    after(project, "Bash", command="echo pytest -q")
    assert "`pytest -q`" in project.hook("Stop", last_assistant_message="Fixed it.")["reason"]
    after(project, "Bash", command="cd . && .venv/bin/pytest  -q tests | tail")
    assert project.hook("Stop", last_assistant_message="Fixed it.", stop_hook_active=True) == {}
    expected = {"All done.": 1, "It is not fixed yet.": 0, "Is this done?": 0}
    ending = ("actions", "turn_end", "--files", "a.py", "--message")
    assert {text: project.cli(*ending, text).returncode for text in expected} == expected


def test_the_clients_summary_is_kept_without_secrets_and_within_the_limit(project):
    secret = "ghp_" + "a1B2" * 9
    summary = f"<analysis>Musing.</analysis><summary>The aim. {secret} {'Détail. ' * 2000} Next step.</summary>"
    project.configure("[lifecycle]\nhand_off = true").hook("PostCompact", trigger="auto", compact_summary=summary)
    kept = summaries(project)
    assert [part in kept for part in ("The aim.", "Next step.", secret, "Musing")] == [True, True, False, False]


def test_only_a_turn_that_edited_and_wrote_no_summary_gets_one_from_its_last_message(project):
    project.configure("[lifecycle]\nhand_off = true")
    after(project, "Edit", file_path="a.py")
    project.hook("Stop", last_assistant_message="Renamed the flag.")
    project.hook("Stop", last_assistant_message="Just chatting.")
    after(project, "Edit", file_path="b.py")
    project.cli("memory", "add", "summary", "In my own words")
    project.hook("Stop", last_assistant_message="Needless.")
    kept = summaries(project)
    assert [part in kept for part in ("Renamed the flag.", "a.py", "chatting", "Needless")] == [True] * 2 + [False] * 2


def test_the_index_reminder_gives_the_lines_for_this_turns_changes_alone(project):
    project.write(DOCUMENTS).configure("[lifecycle]\nindex_reminder = true").hook("UserPromptSubmit", prompt="Go")
    project.write({"docs/gamma.md": "# Gamma\n\nThe third one.\n"})
    (project.root / "docs/alpha.md").unlink()
    reason = project.hook("Stop")["reason"]
    assert "add after line 4:\n- [Gamma](gamma.md) — " in reason
    assert "remove line 3:\n- [Alpha](alpha.md) — the first" in reason
    assert "old-drift" not in reason
    project.write({"docs/INDEX.md": "# Index\n\n- [Beta](beta.md)\n- [Gamma](gamma.md)\n"})
    assert project.hook("Stop", stop_hook_active=True) == {}


def test_without_a_conversation_a_rename_since_the_last_commit_is_reported(project):
    project.write(DOCUMENTS).configure("[lifecycle]\nindex_reminder = true").commit()
    assert project.cli("actions", "turn_end").returncode == 0
    project.git("mv", "docs/beta.md", "docs/second.md")
    done = project.cli("actions", "turn_end")
    assert done.returncode == 1
    assert done.stdout.splitlines()[1:] == ["In docs/INDEX.md, line 4, change beta.md to second.md"]
