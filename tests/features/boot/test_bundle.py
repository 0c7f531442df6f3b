"""The bundle's self-test, routing table and static part, and how it is fitted."""

import os
import re
import subprocess
import sys

import pytest

ROUTES = "# Guide\n\n|When working on|Read|\n|-|-|\n|refunds|[pay](docs/pay.md)|\n|parcels|[ship](docs/ship.md)|\n"
TREE = {"AGENTS.md": ROUTES, "docs/pay.md": "# Pay\n\nRefunds keep the fee.\n", "docs/ship.md": "# Ship\n\nBy sea.\n"}
RULES = "# Rules\n\n## Always\n\nWater the ferns before every release, and say so in the notes that go out with it. ☂\n"
RULES += "Then wipe the leaves, turn each pot by a quarter, and check the soil with a finger before you leave.\n"


def entry(section, more=""):
    return f'[[boot.entries]]\nsection = "{section}"\n{more}\n'


def test_the_command_the_hook_and_page_give_the_same_text(harbour):
    harbour.write({"rules.md": RULES, "long.md": "# Long\n\n" + "Plain words here.\n\n" * 2000})
    harbour.configure(entry("rules.md") + entry("long.md"))
    text = harbour.api.page("boot:").text
    assert "☂" in text
    assert "Shortened: boot:long.md" in text
    assert harbour.json("boot")["text"] == text
    pushed = harbour.hook("SessionStart", source="startup", env={"PYTHONIOENCODING": "cp1252"})
    assert pushed["additionalContext"].strip() == text.strip()


def test_with_no_configuration_it_is_the_self_test_and_the_routing_table(project):
    assert "refunds" not in project.write(TREE).api.page("boot:").text  # With no CLAUDE.md, the client loads AGENTS.md.
    lines = project.write({"CLAUDE.md": "Be brief.\n"}).api.page("boot:").text.splitlines()
    assert lines[0] == "context-mcp self-test: index fresh, 4 files; no drift."
    assert "route(task)" in lines[1]
    assert lines[3:] == ["- refunds → docs/pay.md", "- parcels → docs/ship.md"]


def test_what_the_client_loads_is_left_out(project):
    project.write(TREE | {"CLAUDE.md": "@AGENTS.md\n"}).configure(entry("AGENTS.md"))
    assert "refunds" not in project.api.page("boot:").text
    assert "refunds" in project.json("boot", "--client", "gemini")["text"]


def test_many_experts_are_folded(project):
    project.write({f"skills/s{n}/SKILL.md": f"# S{n}\n\nDoes thing {n}.\n" for n in range(30)})
    text = project.api.page("boot:").text
    assert len(re.findall(r"^- s\d+", text, re.M)) == 12
    assert "and 18 more (skills/: 18)" in text


def test_the_drift_count_follows_the_tree(project):
    assert "no drift" in project.write(TREE).api.page("boot:").text
    (project.root / "docs/ship.md").unlink()
    assert "drift: 1 error" in project.api.page("boot:").text


def test_a_big_tree_shows_the_last_check_only_while_it_holds(project):
    project.write(TREE | {f"notes/{n}.md": f"# Note {n}\n" for n in range(160)})
    assert "drift unchecked (run `context-mcp check`)" in project.api.page("boot:").text
    project.cli("check")
    assert "unchecked" not in project.api.page("boot:").text
    project.write({"docs/pay.md": "# Pay\n\n[Gone](gone.md)\n"})
    assert "drift unchecked" in project.api.page("boot:").text


@pytest.mark.parametrize("budget", [100, 150, 300, 700, 1500])
def test_every_part_is_sent_or_accounted_for_within_the_budget(project, budget):
    files = {f"docs/part{n}.md": f"# Part {n}\n\n" + f"Line of part {n}.\n\n" * 40 for n in range(8)}
    project.write(TREE | files).configure("".join(map(entry, files)))
    reply = project.api.page("boot:", budget)
    assert reply.meta["tokens"] <= budget
    assert reply.text.startswith("context-mcp self-test")
    for name in reply.meta["dropped"] + reply.meta["shortened"]:
        assert f"boot:{name}" in reply.text or "boot:parts" in reply.text
        assert f"boot:{name}" in project.api.page("boot:parts").text
    for name in files.keys() - {*reply.meta["dropped"], *reply.meta["shortened"]}:
        assert files[name] in reply.text
    assert files["docs/part7.md"] in project.api.page("boot:docs/part7.md").text


def test_it_keeps_to_what_a_hook_carries_unless_more_is_asked_for(project):
    project.write({"long.md": "# Long\n\n" + "These are the words of a long page.\n\n" * 2000})
    project.configure("[budget]\nboot = 6000\n" + entry("long.md"))
    assert 5000 < len(project.api.page("boot:").text.encode()) <= 9900
    assert len(project.api.page("boot:", 8000).text.encode()) > 9900


def test_an_unknown_part_lists_the_names(project):
    reply = project.write(TREE).api.page("boot:nonsense")
    assert reply.error
    assert "boot:routing, boot:tasks" in reply.text


def test_entries_that_cannot_be_served_are_reported(project):
    project.write({"rules.md": RULES, ".env": "KEY=hidden", "../outside.md": "hidden", ".context-mcp/me.txt": "I am."})
    project.configure("".join(map(entry, ["rules.md#never", ".env", "../outside.md", ".context-mcp/me.txt"])))
    text = project.api.page("boot:").text
    assert text.count("is missing") == 3
    assert "hidden" not in text
    assert "I am." in text


def test_an_entry_in_the_bundle_is_not_sent_again(project):
    project.write({"rules.md": RULES}).configure(entry("rules.md#always"))
    project.hook("SessionStart", source="startup")
    stamped = project.hook("PreToolUse", tool_name="mcp__context-mcp__page", tool_input={"section": "rules.md"})
    paged = project.json("page", "rules.md#always", "--conversation", stamped["updatedInput"]["conversation"])
    assert "already sent" in paged["text"]


def test_agents_and_subagents_get_their_own_entries(project):
    project.write({f"{name}.md": f"Text for {name}.\n" for name in ("main", "review", "all", "mine")})
    everyone = 'agents = ["*"]\n'
    project.configure(
        entry("main.md")
        + entry("review.md", 'agents = ["reviewer"]')
        + entry("all.md", everyone)
        + entry("mine.md", everyone + "private = true")
    )

    def sent(text):
        return re.findall(r"Text for (\w+)", text)

    assert sent(project.api.page("boot:").text) == ["main", "all", "mine"]
    assert sent(project.json("boot", "--agent", "reviewer")["text"]) == ["main", "review", "all", "mine"]
    assert sent(project.hook("SubagentStart", agent_id="a", agent_type="reviewer")["additionalContext"]) == [
        "review",
        "all",
    ]


def test_a_scheduled_run_cannot_have_a_principal(project):
    done = project.cli("boot", "--scheduled", "--principal", "owner")
    assert (done.returncode, done.stdout) == (2, "")


def test_the_start_hook_imports_nothing_heavy(project):
    project.write(TREE).configure(entry("docs/pay.md")).api.page("docs/pay.md")
    done = subprocess.run(
        [sys.executable, "-X", "importtime", "-m", "context_mcp", "hook"],
        input='{"hook_event_name": "SessionStart", "session_id": "one", "source": "startup"}',
        env=os.environ | {"CLAUDE_PROJECT_DIR": str(project.root)},
        cwd=project.root,
        capture_output=True,
        encoding="utf-8",
    )
    assert "Refunds keep the fee" in done.stdout
    assert not re.findall(r"\| +(pydantic|tiktoken|typer|rich|mcp|watchfiles)$", done.stderr, re.M)
