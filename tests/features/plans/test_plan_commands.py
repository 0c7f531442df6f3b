import json
import subprocess

import pytest
from support import COMMAND

CONFIG = """
[checks]
made = "echo looking for it; test -f made.txt"
fine = "true"
"""
CHECKLIST = """# Plan

- [ ] First
  Checks: made, fine
  Keep the cents.

  - [ ] nested
* [x] Second
- a note

```
- [ ] an example
```
<!--
- [ ] commented out
-->
12. [ ] Third"""


@pytest.fixture
def planned(harbour):
    assert harbour.configure(CONFIG).cli("trust", "--yes").returncode == 0
    return harbour


def column(project, *keys):
    rows = [[step[key] for key in keys] for step in project.json("plan", "show")["steps"]]
    return rows if len(keys) > 1 else [row[0] for row in rows]


def test_a_false_claim_stays_open_with_its_output_and_a_true_one_is_done(planned):
    assert planned.json("plan", "add", "Make it", "--check", "made")["id"] == 1
    failed = planned.cli("plan", "claim", 1)
    assert (failed.returncode, column(planned, "status")) == (1, ["open"])
    assert "looking for it" in failed.stdout
    assert "> looking for it" in planned.cli("plan", "next").stdout
    assert planned.write({"made.txt": ""}).cli("plan", "claim", 1, "--summary", "Made").returncode == 0
    (step,) = planned.json("plan", "show", 1)["steps"]
    assert [one["event"] for one in step["log"]] == ["added", "started", "failed", "started", "verified"]
    assert (step["attempts"], step["evidence"]["summary"]) == (2, "Made")
    assert planned.cli("plan", "next").stdout == "The plan is finished.\n"


def test_next_only_looks_unless_told_to_start_and_says_why_nothing_is_ready(planned):
    planned.cli("plan", "add", "One")
    planned.cli("plan", "add", "Two", "--after", 1)
    assert planned.json("plan", "next")["status"] == "open"
    for _ in range(2):
        assert planned.json("plan", "next", "--start", "--conversation", "a")["id"] == 1
    other = planned.cli("plan", "next", "--start", "--conversation", "b")
    assert other.returncode == 1
    assert other.stdout == "No step is ready. Held by an agent: 1. Waiting for an earlier step: 2.\n"


def test_parts_inherit_checks_and_are_told_the_requirement_of_the_whole(planned):
    planned.cli("plan", "add", "Whole", "--requirement", "Keep the cents", "--check", "fine")
    assert planned.cli("plan", "split", 1, "Only one").returncode == 2
    assert planned.cli("plan", "split", 1, "--from", "-", input="- a\n  Checks: made\n- b").returncode == 2
    planned.cli("plan", "split", 1, "--from", "-", input="- a\n- b")
    assert column(planned, "parent", "checks") == [[None, ["fine"]], [1, ["fine"]], [1, ["fine"]]]
    assert "Keep the cents" in planned.cli("plan", "start", 2).stdout


def test_a_person_overrules_with_a_reason(planned):
    planned.cli("plan", "add", "Judge \x1b[2J it")
    assert planned.json("plan", "claim", 1)["status"] == "waiting"
    assert planned.cli("plan", "accept", 1).returncode == 2
    for command, status in (("accept", "done"), ("reopen", "open"), ("drop", "dropped")):
        assert planned.json("plan", command, 1, "--reason", f"to {command}")["status"] == status
    shown = planned.cli("plan", "show", 1).stdout
    assert "to reopen" in shown
    assert "\x1b" not in shown


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_checklist_is_imported_as_open_steps_however_it_was_saved(planned, encoding):
    planned.write({"todo.md": CHECKLIST.replace("\n", "\r\n").encode(encoding)})
    assert "1 ticked, and imported as open" in planned.cli("plan", "import", planned.root / "todo.md").stdout
    assert column(planned, "title", "requirement", "checks", "status") == [
        ["First", "Keep the cents.\n\n- [ ] nested", ["made", "fine"], "open"],
        ["Second", "", [], "open"],
        ["Third", "", [], "open"],
    ]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Only prose.\n\n* * *\n", "no checklist items"),
        ("- [ ] Good\n- [ ]\n", ":2: the item has no title"),
        ("- [ ] Good\n- [ ] Bad\n  Checks: echo hello\n", "no check named"),
    ],
)
def test_a_faulty_checklist_adds_nothing(planned, text, message):
    done = planned.cli("plan", "import", "-", input=text)
    assert (done.returncode, column(planned, "id")) == (2, [])
    assert message in done.stderr


@pytest.mark.parametrize("space", ["\u00a0", "\u202f", "\u3000", "\u200b", "\t"], ids=ascii)
def test_any_kind_of_space_will_do_in_a_checklist(planned, space):
    text = "- [_] One\n_ - [ ] nested\n-_[ ] Two\n_ Checks:_fine\n- [x]_Three\n-[ ]Four\n".replace("_", space)
    assert planned.json("plan", "import", "-", input=text)["skipped_lines"] == []
    assert column(planned, "title", "requirement") == [
        ["One", "- [ ] nested"],
        ["Two", ""],
        ["Three", ""],
        ["Four", ""],
    ]
    assert column(planned, "checks")[1] == ["fine"]


def test_an_item_that_becomes_no_step_is_named(planned):
    text = "- [ ] One\n- no box\n> - [ ] quoted\n• [ ] bullet\nProse.\n```\n- [ ] example\n```\n```\n- [ ] unclosed\n"
    done = planned.cli("plan", "import", "-", input=text)
    assert [line.split(":")[1] for line in done.stderr.splitlines()] == ["2", "3", "4", "10"]
    assert column(planned, "title") == ["One"]


def test_export_then_import_keeps_titles_requirements_and_checks(planned):
    requirement = "Checks: are fun\nChecks\\: too\n\n- [ ] inner\n    deeper\n```\nChecks: code"
    planned.cli("plan", "add", "[x] Été <!-- step 9 -->", "--requirement", requirement, "--check", "made")
    planned.cli("plan", "add", "Plain")
    planned.cli("plan", "import", "-", input=planned.cli("plan", "export").stdout)
    rows = column(planned, "title", "requirement", "checks")
    assert rows[2:] == rows[:2]
    assert rows[0][1] == requirement
    assert planned.json("plan", "export")["steps"][0]["log"][0]["event"] == "added"


def test_a_brief_has_the_rules_of_named_files_and_fits_any_budget(planned):
    planned.write({".claude/rules/money.md": "---\npaths: ['billing/**']\n---\nCount in whole cents.\n"})
    planned.cli("plan", "add", "Fix billing/new.py", "--requirement", "Round every refund with care. " * 60)
    assert "Count in whole cents" in planned.cli("plan", "next", "--budget", 2000).stdout
    for budget in (100, 200, 400):
        brief = planned.json("plan", "next", "--budget", budget)
        assert brief["text"].startswith("Step 1: Fix billing/new.py")
        assert "plan show 1" in brief["text"]
        assert brief["tokens"] <= budget


def test_commands_act_on_the_worktree_that_they_are_run_in(planned, tmp_path, monkeypatch):
    planned.commit().git("worktree", "add", str(tmp_path / "side"))
    planned.cli("trust", "--yes")
    planned.cli("plan", "add", "Make it", "--check", "made")
    (tmp_path / "side/made.txt").touch()
    monkeypatch.setenv("CLAUDE_PROJECT_DIR", str(planned.root))
    done = subprocess.run([*COMMAND, "plan", "claim", "1", "--json"], cwd=tmp_path / "side", capture_output=True)
    assert json.loads(done.stdout)["status"] == "done"


def test_the_boot_bundle_has_the_current_step_on_every_surface(planned):
    assert "Plan (" not in planned.api.boot().text
    planned.cli("plan", "import", "-", input="- Judge\n- Second\n  Keep the cents\n- Third")
    planned.cli("plan", "claim", 1)
    text = planned.cli("boot").stdout
    assert all(line in text for line in ("Next is step 2", "Keep the cents", "Step 1 awaits a person"))
    hooked = planned.hook("SessionStart", source="startup")["additionalContext"]
    assert text.strip() == hooked.strip() == planned.api.page("boot:").text.strip()
    planned.cli("plan", "start", 2, "--conversation", "a")
    planned.cli("plan", "start", 3, "--conversation", "b")
    assert planned.api.page("boot:plan").text.count("is active") == 2
    own = planned.hook("SessionStart", source="startup", session_id="b")["additionalContext"]
    assert "Step 3 is active" in own
    assert "Step 2" not in own
