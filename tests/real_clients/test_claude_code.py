"""What reaches the model in the real Claude Code, after nothing but `install claude`."""

import subprocess
import sys

import pytest
from real_clients.drivers.claude import compact, delegate, ours
from real_clients.harness import ISOLATED
from real_clients.steps import call, holding, say, script
from requirements import require

PROMPT = "Does a partial refund keep the original card fee?"
REFUNDS = "experts/billing/refunds.md"
SECTION = f"{REFUNDS}#partial-refunds"
TEXT = "### Discounted orders"  # A page of the section has it, and a lead, which quotes one passage, does not.
REMINDER = "already sent"


@pytest.fixture
def attached(harbour):
    installed = harbour.commit().cli("install", "claude")
    assert installed.returncode == 0, installed.stderr
    return harbour


def ledger(project, conversation):
    calls = sorted(project.json("spend")["calls"], key=lambda one: one["id"])
    return [(one["window"], one["surface"], one["tool"]) for one in calls if one["conversation"] == conversation.id]


def test_each_context_gets_the_bundle_and_a_section_once(claude, attached):
    bundle = attached.cli("boot").stdout.strip()
    page = ours("page", section=SECTION)
    steps = [page, page, delegate("Look the fee up."), compact(), page, say("It does.")]

    run = claude.ask(attached, PROMPT, *steps, subagents=[script("Look the fee up.", page)])

    opening, paged, repeated, _, compacted, paged_again = run.main.requests
    assert bundle.startswith("context-mcp")
    assert opening.whole.count(bundle) == 1
    assert SECTION in opening.new and TEXT not in opening.whole
    assert {f"mcp__context-mcp__{tool}" for tool in ("route", "open_manifest", "page")} <= set(opening.tools)
    assert TEXT in paged.result
    assert REMINDER in repeated.result and TEXT not in repeated.new

    (subagent,) = run.subagents
    briefed, paged_by_subagent = subagent.requests
    self_test, usage = [line for line in bundle.splitlines() if line][:2]
    assert usage in briefed.new and self_test not in briefed.whole
    assert TEXT in paged_by_subagent.result

    assert compacted.compacted and TEXT not in compacted.whole
    assert compacted.whole.count(bundle) == 1
    assert f"Read or pointed to, for page: {SECTION}" in compacted.new
    assert TEXT in paged_again.result

    assert ledger(attached, run.main) == [
        (1, "hook", "boot"),
        (1, "hook", "pointers"),
        (1, "tool", "page"),
        (1, "tool", "page"),
        (2, "hook", "boot"),
        (2, "hook", "checkpoint"),
        (2, "tool", "page"),
    ]
    assert ledger(attached, subagent) == [(1, "hook", "boot"), (1, "tool", "page")]


def test_a_resumed_conversation_is_sent_nothing_twice(claude, attached):
    bundle = attached.cli("boot").stdout.strip()
    page = ours("page", section=SECTION)
    first = claude.ask(attached, PROMPT, page)

    second = claude.ask(attached, PROMPT, page, options=["--resume", first.main.session])

    assert SECTION in first.main.requests[0].new
    resumed, repeated = second.main.requests
    assert resumed.whole.count(bundle) == 1 and bundle not in resumed.new
    assert TEXT in resumed.whole and SECTION not in resumed.new
    assert REMINDER in repeated.result and TEXT not in repeated.new


def test_a_subagent_that_fills_its_context_starts_a_window_of_its_own(claude, attached):
    page = ours("page", section=SECTION)
    filling = script("Read on.", page, holding(990_000, ours("open_manifest", expert="support")), page)

    run = claude.ask(attached, PROMPT, page, delegate("Read on."), page, subagents=[filling])

    _, _, compacted, paged_again = run.subagents[0].requests
    assert compacted.compacted and SECTION in compacted.new
    assert TEXT in paged_again.result
    assert REMINDER in run.main.requests[-1].result


def test_a_subagent_in_a_worktree_is_answered_from_it(claude, attached):
    attached.commit().write({REFUNDS: attached.read(REFUNDS).replace(TEXT, "Not yet committed.")})
    page = ours("page", section=SECTION)
    apart = delegate("Work apart.", isolation="worktree")

    run = claude.ask(attached, PROMPT, apart, page, subagents=[script("Work apart.", page)])

    assert TEXT in run.subagents[0].requests[1].result
    assert "Not yet committed." in run.main.requests[2].result


def test_fresh_conversations_each_get_a_bundle_and_their_own_reads(claude, attached):
    read = call("Read", file_path=str(attached.root / REFUNDS))
    command = ["sh", "-ec", "claude -p 'Xyzzy'; claude -p 'Plugh'"]

    run = claude.run(attached, command, script("Plugh", read, say("Read.")), script("Xyzzy", say("Idle.")))

    assert (run.returncode, run.stdout.split()) == (0, ["Idle.", "Read."])
    idle, reader = run.conversations
    assert TEXT in reader.requests[1].result
    assert ledger(attached, idle) == [(1, "hook", "boot")]
    assert ledger(attached, reader) == [(1, "hook", "boot"), (1, "read", "read")]


def test_the_harness_runs_nothing_outside_a_namespace_of_its_own(tmp_path):
    require(sys.platform == "linux", "Linux", "Only it has network namespaces.")
    command = [sys.executable, ISOLATED, "claude", tmp_path, "touch", "ran"]

    done = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8", timeout=60)

    assert done.returncode == 1 and "nothing but loopback" in done.stderr
    assert not (tmp_path / "ran").exists()
