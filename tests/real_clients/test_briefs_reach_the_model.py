"""The rule index and the mandatory snippets, in the real Claude Code."""

import pytest
from real_clients.drivers.claude import delegate
from real_clients.steps import say, script

RULE = "4. Keep money in cents: book.md#money"
SNIPPET = "Report what you did not test."
CONFIG = f'[rule_index]\nsection = "RULES.md"\n[[snippets]]\nname = "honesty"\ntext = "{SNIPPET}"\n'


@pytest.fixture
def attached(project):
    project.write({"RULES.md": f"{RULE}\n", "book.md": "# Money\n\nWhole cents.\n"}).configure(CONFIG)
    assert project.commit().cli("install", "claude").returncode == 0
    return project


def test_a_bad_brief_is_refused_and_both_agents_start_with_the_index(claude, attached):
    steps = delegate("Count the files."), delegate(f"Count the files. {SNIPPET}"), say("Done.")
    run = claude.ask(attached, "Have them counted", *steps, subagents=[script("Count the files.", say("Two."))])

    opening, refused, passed = run.main.requests
    (subagent,) = run.subagents
    assert RULE in opening.new and RULE in subagent.requests[0].new
    assert refused.failed and SNIPPET in refused.result and not passed.failed


def test_an_appended_snippet_reaches_the_subagent(claude, attached):
    attached.configure(CONFIG + '[briefs]\non_missing = "append"\n')
    steps = delegate("Count the files."), say("Done.")
    run = claude.ask(attached, "Have them counted", *steps, subagents=[script("Count the files.", say("Two."))])

    assert not run.main.requests[1].failed and SNIPPET in run.subagents[0].requests[0].new
