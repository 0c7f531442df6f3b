"""What only the real Codex shows, beyond the scenarios that every client plays."""

import pytest
from real_clients.drivers.codex import PLAIN_MODEL, TRUST_HOOKS, compact, delegate, ours, tool_name
from real_clients.scenarios import BUNDLE, FILES, PROMPT, REMINDER, SECTION, TEXT
from real_clients.steps import call, labelled, script

SNIPPET = "Report what you did not test."


@pytest.fixture
def codex(real_client):
    return real_client("codex")


def install(project, *options):
    done = project.commit().cli("install", "codex", *options)
    assert done.returncode == 0, done.stderr


def page(label):
    return labelled(label, ours("page", section=SECTION))


def test_without_hooks_the_plain_model_is_reminded_until_a_compaction(codex, harbour):
    install(harbour)

    def ask(*steps, resume=None):
        command = [word for word in codex.driver.command(PROMPT, resume) if word != TRUST_HOOKS]
        return codex.run(harbour, [*command, "--model", PLAIN_MODEL], script(PROMPT, *steps))

    first = ask(page("first"), page("repeat"), compact(), page("compacted"))
    main = first.main
    assert tool_name("page") in main.requests[0].tools
    assert REMINDER in main.after("repeat").result
    assert TEXT in main.after("first").result and TEXT in main.after("compacted").result
    assert REMINDER in ask(page("resumed"), resume=first).main.after("resumed").result
    calls = [row for row in harbour.json("spend")["calls"] if row["tool"] in ("boot", "page")]
    assert [(row["tool"], row["conversation"]) for row in calls] == [("page", main.id)] * 4


def test_a_forked_and_a_fresh_subagent_each_have_the_rules_and_the_snippets_once(codex, harbour):
    settings = FILES[".context-mcp/config.toml"] + f'[[snippets]]\nname = "honesty"\ntext = "{SNIPPET}"\n'
    install(harbour.write(FILES).configure(settings))
    steps = delegate("Look at fees."), delegate("Look at VAT.", fork_turns="none")
    run = codex.ask(harbour, PROMPT, *steps, subagents=[script("Look at fees."), script("Look at VAT.")])
    openings = [child.requests[0].whole for child in run.subagents]
    assert [(PROMPT in text, text.count(BUNDLE), text.count(SNIPPET)) for text in openings] == [
        (True, 1, 1),
        (False, 1, 1),
    ]


def test_the_plain_models_brief_is_refused_with_the_whole_snippet(codex, harbour):
    install(harbour.configure(f'[[snippets]]\nname = "honesty"\ntext = "{SNIPPET}"\n'))
    spawn = call("multi_agent_v1__spawn_agent", message="Look at fees.")
    run = codex.ask(harbour, PROMPT, labelled("spawn", spawn), options=["--model", PLAIN_MODEL])
    assert f"[honesty]\n{SNIPPET}\n" in run.main.after("spawn").result and not run.subagents


def test_codex_still_works_for_a_colleague_who_lacks_the_program(codex, harbour):
    install(harbour, "--command", "absent/context-mcp")
    (request,) = codex.ask(harbour, PROMPT).main.requests
    assert tool_name("page") not in request.tools
