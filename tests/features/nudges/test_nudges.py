"""Nudges: their tempo, their turns and their yield."""

import json
import subprocess
import sys
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import pytest
from stored import query

POLICY = """# Policy

## Tests

Every change has a test.

### Names

After behaviour.

## Secrets

Keys stay in the vault.
"""


def facet(name, extra="", section=None):
    section = section or f"docs/policy.md#{name}"
    return f'[[nudges.facets]]\nname = "{name}"\nsection = "{section}"\ntext = "About {name}"\n{extra}\n'


def set_up(project, *facets, calls=1, minutes=0, before=""):
    tempo = f"{before}\n[nudges]\nevery_calls = {calls}\nevery_minutes = {minutes}\n"
    project.write({"docs/policy.md": POLICY}).configure(tempo + "".join(facets or [facet("tests"), facet("secrets")]))


def after(project, tool="Grep", file="", **fields):
    given = {"file_path": str(project.root / file)} if file else {}
    return project.hook("PostToolUse", tool_name=tool, tool_input=given, **fields).get("additionalContext", "")


def hook_process(project):
    """With each import listed on stderr."""
    event = {"hook_event_name": "PostToolUse", "session_id": "one", "cwd": str(project.root), "tool_name": "Grep"}
    command = [sys.executable, "-X", "importtime", "-m", "context_mcp", "hook"]
    return subprocess.run(command, input=json.dumps(event), capture_output=True, text=True, timeout=60)


def turn(project, conversation="one", *options):
    return project.json("nudge", "--conversation", conversation, *options)["facet"]


def report(project):
    return {one["name"]: one for one in project.json("spend", "--nudges")["facets"]}


def test_facets_take_turns_on_every_nth_call_and_only_point(project):
    set_up(project, calls=2)
    texts = [after(project) for _ in range(6)]
    assert texts[::2] == ["", "", ""]
    assert texts[1].startswith("context-mcp: About tests. The policy is docs/policy.md#tests (")
    assert "#secrets" in texts[3] and texts[5] == texts[1]
    assert "Every change" not in texts[1]
    assert [call["tool"] for call in project.json("spend")["calls"]] == ["nudge"] * 3


def test_both_the_calls_and_the_minutes_must_pass(project):
    set_up(project, calls=2, minutes=10)
    assert [turn(project), turn(project)] == [None, None]
    query(project, "UPDATE nudge_tempo SET since = since - 601")
    assert turn(project) == "tests"
    query(project, "UPDATE nudge_tempo SET since = since - 601")
    assert [turn(project), turn(project)] == [None, "secrets"]


def test_turns_run_across_conversations_and_within_each(project):
    set_up(project)
    assert [turn(project, one) for one in "abab"] == ["tests", "secrets", "secrets", "tests"]


def test_parallel_hooks_share_one_tempo(project):
    set_up(project, calls=3)
    project.cli("spend")
    with ThreadPoolExecutor(12) as pool:
        texts = list(pool.map(lambda _: after(project), range(12)))
    assert sorted(Counter(filter(None, texts)).values()) == [2, 2]
    assert [one["firings"] for one in report(project).values()] == [2, 2]


def test_a_due_nudge_waits_for_a_call_that_meets_its_conditions(project):
    set_up(project, facet("tests", 'tools = ["write"]\nfiles = ["src/*.py"]'), facet("secrets", 'tools = ["Bash"]'))
    assert [after(project, "Read", "src/a.py"), after(project, "Edit", "a.txt")] == ["", ""]
    assert "#tests" in after(project, "Edit", "src/a.py")
    assert "#secrets" in after(project, "Bash")
    assert turn(project, "one", "--tool", "write", "--files", "src/b.py") == "tests"


def test_a_facet_that_is_known_or_gone_is_passed_over_until_the_next_window(project):
    set_up(project, facet("gone"), facet("tests"), facet("secrets"))
    project.cli("page", "docs/policy.md#tests", "--conversation", "one")
    assert [turn(project), turn(project)] == ["secrets", "secrets"]
    assert after(project, "Read", "docs/policy.md") == ""
    project.hook("PreCompact", trigger="auto")
    project.hook("SessionStart", source="compact")
    assert turn(project) == "tests"
    assert report(project)["gone"]["firings"] == 0


def test_a_nudge_past_the_pushed_cap_is_no_firing_and_keeps_its_interval(project):
    set_up(project, calls=2, before="[budget]\npushed = 5")
    assert [after(project), after(project)] == ["", ""]
    assert project.json("spend", "--nudges")["firings"] == 0
    assert project.json("nudge", "--conversation", "one")["calls_left"] == 0


@pytest.mark.parametrize(
    ("section", "conversation", "opened"),
    [("#tests", "one", 1), ("", "one", 1), ("#secrets", "one", 0), ("#tests", "other", 0)],
)
def test_yield_is_a_later_page_of_the_policy_in_the_same_conversation(project, section, conversation, opened):
    set_up(project, facet("tests"))
    assert turn(project) == "tests"
    project.cli("page", f"docs/policy.md{section}", "--conversation", conversation)
    assert report(project)["tests"]["opened"] == opened


@pytest.mark.both_engines
def test_the_agents_own_read_credits_only_the_latest_firing(project):
    set_up(project, facet("tests"))
    assert [turn(project), turn(project)] == ["tests", "tests"]
    after(project, "Read", "docs/policy.md")
    assert report(project)["tests"]["yield"] == 0.5


def test_facets_are_flagged_once_there_are_enough_firings_and_old_ones_expire(project):
    set_up(project, facet("tests"), facet("secrets", 'tools = ["Bash"]'))
    assert [turn(project) for _ in range(9)] == ["tests"] * 9
    assert report(project)["tests"]["flags"] == []
    turn(project)
    assert [" ".join(line.split()) for line in project.cli("spend", "--nudges").stdout.splitlines()[1:3]] == [
        "tests 10 1 0 0% over-fires, yields nothing",
        "secrets 0 0 0 -",
    ]
    query(project, "UPDATE nudges SET at = at - 31 * 86400")
    assert report(project)["tests"]["firings"] == 0
    assert query(project, "SELECT uid FROM nudges") == []


def test_the_command_prints_only_nudges_on_stdout(project):
    assert "no facets" in project.cli("nudge").stderr
    set_up(project, calls=2)
    early, due = project.cli("nudge"), project.cli("nudge")
    assert (early.returncode, early.stdout) == (0, "") and "calls to go: 1" in early.stderr
    assert "About tests" in due.stdout


@pytest.mark.parametrize(
    ("facets", "problem"),
    [
        ([facet("tests"), facet("tests")], "two facets are named 'tests'"),
        ([facet("tests").replace("About ", "About\\n")], "config.toml:8: nudges.facets.0.text"),
    ],
)
def test_a_bad_facet_is_an_error_and_hooks_do_nothing(project, facets, problem):
    set_up(project, *facets)
    assert problem in project.cli("nudge").stderr
    done = hook_process(project)
    assert (done.returncode, done.stdout) == (0, "")


def test_a_facet_whose_section_moved_is_a_check_error(project):
    set_up(project)
    assert project.cli("check").returncode == 0
    project.write({"docs/policy.md": POLICY.replace("## Secrets", "## Vault")})
    done = project.cli("check")
    assert done.returncode == 1 and "config.toml:12: error missing: nudges.facets.1.section" in done.stdout


def test_a_call_that_does_not_fire_loads_no_parser(project):
    set_up(project, facet("gone"), calls=2)
    imports = [hook_process(project).stderr for _ in range(3)]
    assert ["context_mcp.tree.parsing" in one for one in imports] == [False, True, False]


def test_a_facet_whose_section_is_private_gives_its_turn_away(project):
    project.write({"own.md": "# Own\n\nFor the owner alone.\n", ".gitignore": "own.md\n"})
    entry = '[[boot.entries]]\nsection = "own.md"\nprivate = true'
    set_up(project, facet("own", section="own.md#own"), facet("tests"), before=entry)
    project.commit()
    assert "For the owner alone." in project.api.page("own.md").text
    heard = [after(project) for _ in range(3)]
    assert any("About tests" in one for one in heard) and not any("own" in one for one in heard)
