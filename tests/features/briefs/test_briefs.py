"""Mandatory snippets: building a brief, linting one, and the hook at dispatch."""

import re

import pytest

ALWAYS = "Never push to main, and report what you did not test."
MONEY = "Amounts are whole cents; a migration needs a review."
SCHEMA = "Write the way back first."
SNIPPETS = f"""
[[snippets]]
name = "always"
text = "{ALWAYS}"
[[snippets]]
name = "money"
section = "book.md#money"
files = ["src/billing/**"]
[[snippets]]
name = "schema"
text = "{SCHEMA}"
words = ["migration", "drop table"]
[[snippets]]
name = "reviewer"
text = "Change nothing."
agent_types = ["reviewer"]
"""
APPEND = '[briefs]\non_missing = "append"\n'


@pytest.fixture
def briefed(project):
    book = f"# Book\n\n## Money\n\n{MONEY}\n\n## Partial refunds\n\nA partial refund keeps the card fee.\n"
    rule = "---\npaths: ['lib/**']\n---\n# Library\n\nNever drop table rows.\n" + "\nKeep it small and plain.\n" * 20
    return project.write({"book.md": book, ".claude/rules/lib.md": rule}).configure(SNIPPETS)


def lacking(project, text, *options):
    return [one["name"] for one in project.json("brief", "--lint", "-", *options, input=text)["missing"]]


def dispatch(project, prompt, **arguments):
    return project.hook("PreToolUse", tool_name="Agent", tool_input={"prompt": prompt, **arguments})


def test_a_brief_has_task_rules_snippets_and_pointers(briefed):
    task = "Does a partial refund keep the card fee?"
    built = briefed.json("brief", task, "--files", "lib/a.py", "src/billing/b.py")
    locations = [built["text"].index(one) for one in (task, "Never drop table", ALWAYS, "book.md#partial-refunds")]
    assert locations == sorted(locations) and built["snippets"] == ["always", "money", "schema"]
    assert briefed.json("brief", "--files", "lib/a.py", "--files", "src/billing/b.py", task) == built
    assert briefed.json("brief", "--files", "lib/a.py", "src/billing/b.py", task) == built


@pytest.mark.parametrize("budget", [100, 160, 220, 2000])
def test_a_built_brief_passes_the_lint_whatever_its_rules_say(briefed, budget):
    built = briefed.json("brief", "Tidy up", "--files", "lib/a.py", "--budget", budget)
    assert built["tokens"] <= budget and lacking(briefed, built["text"]) == []
    assert (SCHEMA in built["text"]) == ("drop table" in built["text"])
    assert budget < 2000 or SCHEMA in built["text"]


def test_too_small_a_budget_states_the_minimum(briefed):
    task = "Tidy the parser. " * 60
    done = briefed.cli("brief", task, "--budget", 100)
    least = int(re.search(r"minimum is (\d+)", done.stderr)[1])
    assert done.returncode == briefed.cli("brief", task, "--budget", least - 1).returncode == 2
    assert briefed.cli("brief", task, "--budget", least).stdout == f"{task.strip()}\n\nThroughout the task:\n{ALWAYS}\n"


def test_the_lint_judges_by_the_text_however_it_is_laid_out(briefed):
    quoted = "  > " + ALWAYS.replace(", ", ",\r\n  > ")
    briefed.write({"good.txt": quoted.encode("utf-16"), "bad.txt": "[always]\n<!-- snippet: always -->\nNever push."})
    assert briefed.cli("brief", "--lint", briefed.root / "good.txt").returncode == 0
    done = briefed.cli("brief", "--lint", briefed.root / "bad.txt")
    assert done.returncode == 1 and "Missing snippet always" in done.stdout
    assert briefed.cli("brief", "--lint", briefed.root / "none.txt").returncode == 2


def test_conditions_read_words_paths_and_the_agent_type(briefed):
    for mention in ("(src/billing/a.py:12).", "`./src/billing/`", f"{briefed.root}/src/billing/a.py"):
        assert lacking(briefed, f"{ALWAYS} See {mention}") == ["money"]
    assert lacking(briefed, f"{ALWAYS} DROP\nTABLE x", "--agent-type", "reviewer") == ["schema", "reviewer"]
    assert lacking(briefed, f"{ALWAYS} On immigration, see src/web/a.py") == []


def test_a_refusal_gives_all_that_the_retry_needs(briefed):
    answer = dispatch(briefed, "Fix src/billing/a.py")
    reason = answer["permissionDecisionReason"]
    assert answer["permissionDecision"] == "deny" and all(one in reason for one in (ALWAYS, MONEY, SCHEMA))
    assert dispatch(briefed, f"Fix src/billing/a.py {ALWAYS} {MONEY} {SCHEMA}") == {}


def test_snippets_are_appended_where_the_client_allows_it(briefed):
    answer = dispatch(briefed.configure(SNIPPETS + APPEND), "Look", subagent_type="reviewer")
    given = answer["updatedInput"]
    assert "permissionDecision" not in answer and given["subagent_type"] == "reviewer"
    assert given["prompt"].startswith("Look\n") and lacking(briefed, given["prompt"], "--agent-type", "reviewer") == []
    assert [call["tool"] for call in briefed.json("spend")["calls"]] == ["snippets"]
    codex = briefed.hook("PreToolUse", "--client", "codex", tool_name="spawn_agent", tool_input={"message": "Look"})
    assert ALWAYS in codex["permissionDecisionReason"]


@pytest.mark.parametrize("source", ['section = "gone.md"', f'text = "{"Long. " * 3000}"'], ids=["gone", "long"])
def test_a_snippet_that_cannot_be_given_does_not_block(project, source):
    answer = dispatch(project.configure(f'[[snippets]]\nname = "odd"\n{source}'), "Look")
    assert "permissionDecision" not in answer and "Snippet odd" in answer["additionalContext"]
    assert project.cli("check").returncode == 1


def test_a_brief_introduces_its_snippets_and_has_no_doubled_blank_line(briefed):
    text = briefed.json("brief", "Tidy up", "--files", "lib/a.py")["text"]
    assert f"plain.\n\nThroughout the task:\n{ALWAYS}\n" in text and "\n\n\n" not in text


def test_files_are_taken_from_the_working_directory(briefed):
    here = briefed.write({"src/billing/a.py": ""}).root / "src"
    assert MONEY in briefed.json("brief", "Tidy up", "--files", "billing/a.py", cwd=here)["text"]
    linted = briefed.json("brief", "--lint", "-", "--files", "billing/a.py", cwd=here, input=ALWAYS)
    assert [one["name"] for one in linted["missing"]] == ["money"]
