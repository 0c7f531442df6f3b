"""What hooks push from a source, and what they record of one."""

import json
import subprocess
import sys

import pytest
import stored
from support import COMMAND, Project

PUSHING = '[sources.handbook]\npath = "../handbook"\npush = true\n'
RULE = "---\npaths: ['**/*.sql']\nbinding: true\n---\n# Migrations\n\nNever drop a column.\n"
PROMPT = "how many weeks of parental leave does each parent get?"
EDIT = {"tool_name": "Edit", "tool_input": {"file_path": "db/new.sql"}}


@pytest.fixture
def pushing(shop):
    shop.configure(PUSHING).cli("trust", "--yes")
    return shop


@pytest.fixture
def pushing_notes(notes, home):
    Project(home).write({"config.toml": f'[sources.me]\npath = "{notes.root.as_posix()}"\npush = true\n'})
    return notes


def ledger_text(project):
    return json.dumps(stored.query(project, "SELECT * FROM payloads")).lower()


def lead(project, prompt=PROMPT):
    return project.hook("UserPromptSubmit", prompt=prompt).get("additionalContext", "")


def test_a_source_that_does_not_push_binds_nothing_and_leads_nowhere(shop, handbook):
    handbook.write({"sql.md": RULE})
    assert shop.hook("PreToolUse", **EDIT) == {} and lead(shop) == ""
    assert "Never drop" not in shop.cli("rules", "db/new.sql").stdout


def test_a_pushing_sources_rule_governs_the_repositorys_files(pushing, handbook):
    handbook.write({".claude/rules/sql.md": RULE, "db/AGENTS.md": "# Theirs\n\nAbout the handbook's own folder.\n"})

    denial = pushing.hook("PreToolUse", **EDIT)["permissionDecisionReason"]
    assert "handbook:.claude/rules/sql.md" in denial and "Never drop" in denial
    assert pushing.hook("PreToolUse", **EDIT) == {}
    assert "Never drop" in pushing.api.route("add an index", files=["db/new.sql"]).text
    rules = [rule for rule in pushing.json("rules", "db/new.sql")["rules"] if "source" in rule]
    assert [(rule["source"], rule["path"]) for rule in rules] == [("handbook", ".claude/rules/sql.md")]

    handbook.write({".claude/rules/sql.md": RULE.replace("drop", "rename")})
    assert "Never rename" in pushing.hook("PreToolUse", **EDIT)["permissionDecisionReason"]


@pytest.mark.parametrize("hiding", [{".gitignore": "sql.md\n"}, {".context-mcp/config.toml": 'exclude = ["sql.md"]\n'}])
def test_a_rule_that_its_source_comes_to_hide_governs_nothing(pushing, handbook, hiding):
    handbook.write({"sql.md": RULE}).git("init")
    assert "Never drop" in pushing.cli("rules", "db/new.sql").stdout
    handbook.write(hiding)
    assert "Never drop" not in pushing.cli("rules", "db/new.sql").stdout


def test_a_source_that_awaits_trust_binds_nothing_and_rules_says_so(shop, handbook):
    handbook.write({"sql.md": RULE})
    shop.configure(PUSHING)
    assert shop.hook("PreToolUse", **EDIT) == {}
    assert "Rules not read: handbook awaits `context-mcp trust`." in shop.cli("rules", "db/new.sql").stdout


def test_a_personal_rule_is_pushed_but_reaches_no_brief_and_no_ledger(project, pushing_notes):
    pushing_notes.write({"sql.md": RULE})
    assert "Never drop" in project.hook("PostToolUse", **EDIT)["additionalContext"]
    assert "Never drop" not in project.cli("brief", "Add a column", "--files", "db/new.sql").stdout
    assert "never drop" not in ledger_text(project)


def test_a_tool_event_stays_light_with_a_source_that_pushes(pushing, handbook):
    handbook.write({"sql.md": RULE})
    pushing.hook("PostToolUse", **EDIT)
    read = {"tool_name": "Read", "tool_input": {"file_path": str(handbook.root / "README.md")}}
    for event, expected in (EDIT, "Never drop"), (read, ""):
        payload = json.dumps({"hook_event_name": "PostToolUse", "session_id": "2", "cwd": str(pushing.root), **event})
        command = [sys.executable, "-X", "importtime", *COMMAND[1:], "hook"]
        done = subprocess.run(command, input=payload, capture_output=True, encoding="utf-8", check=True)
        imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
        assert expected in done.stdout and "context_mcp.tree.sources.finding" in imported
        assert not imported & {"pydantic", "tantivy", "markdown_it", "yaml", "context_mcp.tree.live"}


def test_a_prompt_leads_to_a_source_that_pushes_once(pushing):
    assert "- handbook:people/leave.md#parental-leave" in lead(pushing)
    assert lead(pushing) == lead(pushing, "thanks, now commit that") == ""


def test_the_repository_wins_a_tie_for_a_lead(pushing, handbook):
    pushing.write({"people/leave.md": handbook.read("people/leave.md")})
    text = lead(pushing)
    assert "- people/leave.md#parental-leave" in text and "handbook:" not in text


def test_a_personal_lead_and_its_checkpoint_stay_out_of_the_ledger(harbour, handbook, pushing_notes):
    pushing_notes.write({"leave.md": handbook.read("people/leave.md")})
    assert "me:leave.md#parental-leave" in lead(harbour)

    resumed = harbour.hook("SessionStart", source="compact")["additionalContext"]

    assert "Read or pointed to, for page: me:leave.md" in resumed
    assert "me:" not in ledger_text(harbour) and "sixteen" not in ledger_text(harbour)


def test_a_sources_file_that_the_agent_reads_itself_is_recorded_and_not_pointed_to(pushing, handbook, notes):
    for file in handbook.root / "people/leave.md", notes.root / "profile.md":
        pushing.hook("PostToolUse", tool_name="Read", tool_input={"file_path": str(file)})

    read = {json.loads(sections)[0] for (sections,) in stored.query(pushing, "SELECT sections FROM ledger")}
    assert read == {"handbook:people/leave.md", "me:profile.md"} and "me:" not in ledger_text(pushing)
    assert lead(pushing) == ""
