"""When hooks deliver a rule, and when they keep quiet."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from context_mcp.base.locations import Locations

TEXT = "Never drop a column."


def rule(text=TEXT, front="paths: '*.sql'"):
    return f"---\n{front}\n---\n{text}\n"


BINDING = rule(front="paths: '*.sql'\nbinding: true")


def after(project, tool="Read", file="db/a.sql", **fields):
    answer = project.hook("PostToolUse", tool_name=tool, tool_input={"file_path": file}, **fields)
    return answer.get("additionalContext", "")


def denial(project, **fields):
    answer = project.hook("PreToolUse", tool_name="Write", tool_input={"file_path": "db/a.sql"}, **fields)
    return answer["permissionDecisionReason"] if answer.get("permissionDecision") == "deny" else ""


def test_thirty_edits_deliver_a_rule_once_and_once_more_after_a_compaction(project):
    project.write({"docs/sql.md": rule()})
    with ThreadPoolExecutor(4) as pool:
        texts = list(pool.map(lambda number: after(project, "Edit", f"db/{number}.sql"), range(30)))
    assert [TEXT in text for text in texts if text] == [True]
    assert TEXT in after(project, agent_id="subagent")
    project.hook("SessionStart", source="compact")
    assert TEXT in after(project, "Edit")


def test_a_rule_added_edited_or_removed_counts_at_the_next_hook(project):
    project.write({"docs/sql.md": "# Plain\n"})
    assert after(project) == ""
    assert TEXT in after(project.write({"docs/sql.md": rule()}))
    assert "Reworded." in after(project.write({"docs/sql.md": rule("Reworded.")}))
    (project.root / "docs/sql.md").unlink()
    assert after(project, session_id="two") == ""


def test_on_a_large_tree_rule_folders_and_manifests_count_at_once(project):
    project.write(
        {f"docs/{number}.md": "Text." for number in range(410)} | {"db/AGENTS.md": "First.", "CLAUDE.md": "Top."}
    )
    assert "First." in after(project)
    assert "Second." in after(project.write({"db/AGENTS.md": "Second."}))
    assert TEXT in after(project.write({".cursor/rules/sql.mdc": rule()}))
    after(project.write({"docs/7.md": rule("Gained.")}), "Edit", "docs/7.md")
    assert "Gained." in after(project)


def test_a_binding_rule_denies_a_blind_write_once_whatever_has_been_pushed(project):
    project.write({".claude/rules/sql.md": BINDING, "docs/soft.md": rule("Soft.")}).configure("budget.pushed = 0")
    assert TEXT in denial(project)
    assert (denial(project), after(project, "Write")) == ("", "")


@pytest.mark.embedded
def test_nothing_is_denied_while_the_store_is_unavailable(project):
    project.write({"docs/sql.md": BINDING})
    Path(Locations(project.root).store).mkdir(parents=True)
    payload = '{"hook_event_name": "PreToolUse", "session_id": "one", "tool_name": "Write", "cwd": "%s", %s}'
    event = payload % (project.root.as_posix(), '"tool_input": {"file_path": "a.sql"}')
    assert "deny" not in project.cli("hook", input=event).stdout
    os.rmdir(Locations(project.root).store)
    assert "deny" in project.cli("hook", input=event).stdout


def test_what_the_client_loads_itself_is_sent_only_when_it_changes(project):
    project.write({".claude/rules/sql.md": BINDING, ".claude/rules/all.md": "Always.", "db/CLAUDE.md": "Folder."})
    project.write({".cursor/rules/copy.mdc": rule(), "db/a.sql": ""})
    assert (after(project), denial(project)) == ("", "")
    assert "Changed." in after(project.write({"db/CLAUDE.md": "Changed."}))
    shown = project.hook("PostToolUse", tool_name="Bash", tool_input={"command": "cat db/a.sql"}, session_id="two")
    assert shown["additionalContext"].count(TEXT) == 1 and "Always." not in shown["additionalContext"]


def test_another_clients_rule_for_everything_waits_to_be_configured_and_a_private_one_never_comes(project):
    project.write({".cursor/rules/all.mdc": rule(front="alwaysApply: true"), "own.md": rule("Private.")})
    project.write({".gitignore": "own.md"}).configure('include = ["own.md"]')
    assert after(project) == ""
    pushed = after(project.configure('include = ["own.md"]\nrules.foreign_always = true'))
    assert TEXT in pushed and "own.md" not in pushed
    assert "Private." in project.cli("rules", "a.sql").stdout


def test_page_and_hooks_do_not_repeat_each_other(project):
    project.write({"docs/sql.md": rule(f"# SQL\n\n{TEXT * 20}")})
    assert TEXT in project.cli("page", "docs/sql.md", "--conversation", "one").stdout
    assert after(project) == ""
    assert TEXT in after(project, session_id="two")
    assert "already sent" in project.cli("page", "docs/sql.md#sql", "--conversation", "two").stdout


def test_a_file_in_another_worktree_has_that_worktrees_rules(project, tmp_path_factory):
    project.write({"docs/sql.md": BINDING}).commit()
    other = tmp_path_factory.mktemp("worktrees") / "other"
    subprocess.run(["git", "worktree", "add", "-q", other], cwd=project.root, check=True)
    (other / "docs/sql.md").write_text(BINDING.replace(TEXT, "The branch's own words."))
    answer = project.hook("PreToolUse", tool_name="Write", tool_input={"file_path": str(other / "new/db/a.sql")})
    assert "The branch's own words." in answer["permissionDecisionReason"]
    assert TEXT in denial(project)


@pytest.mark.parametrize("is_for_people", [False, True])
def test_no_hook_shows_a_skill_that_only_a_person_may_start(harbour, is_for_people):
    front = f"description: Launch the zeppelin\npaths: 'db/*.sql'\ndisable-model-invocation: {is_for_people}"
    text = "# Launch the zeppelin\n\nTo launch the zeppelin from its mooring mast, apply `db/ballast_tanks.sql`."
    harbour.write({".claude/skills/zeppelin/SKILL.md": rule(text, front), "db/ballast_tanks.sql": "select 1;"})
    harbour.api.route("anything")
    shown = [
        harbour.hook("SessionStart", source="startup"),
        harbour.hook("UserPromptSubmit", prompt="How do I launch the zeppelin from its mooring mast?"),
        after(harbour, file="db/ballast_tanks.sql", session_id="two"),
    ]
    assert ("zeppelin/SKILL.md" not in str(shown)) == is_for_people, shown
    assert ("mooring" not in str(shown)) == is_for_people, shown
