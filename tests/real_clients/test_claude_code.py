"""What reaches the model in the real Claude Code, beyond the scenarios that all clients share."""

import subprocess
import sys

import pytest
from real_clients.drivers.claude import compact, delegate, ours
from real_clients.harness import ISOLATED
from real_clients.scenarios import PROMPT, REMINDER, SECTION, TEXT
from real_clients.steps import call, holding, say, script
from requirements import require

REFUNDS = SECTION.partition("#")[0]


@pytest.fixture
def attached(harbour):
    installed = harbour.commit().cli("install", "claude")
    assert installed.returncode == 0, installed.stderr
    return harbour


def ledger(project, conversation):
    calls = sorted(project.json("spend")["calls"], key=lambda one: one["id"])
    return [(one["window"], one["surface"], one["tool"]) for one in calls if one["conversation"] == conversation.id]


def test_each_window_is_charged_apart_and_a_compaction_brings_a_checkpoint(claude, attached):
    bundle = attached.cli("boot").stdout.strip()
    page = ours("page", section=SECTION)
    steps = [page, page, delegate("Look the fee up."), compact(), page, say("It does.")]

    run = claude.ask(attached, PROMPT, *steps, subagents=[script("Look the fee up.", page)])

    opening, *_, compacted, _ = run.main.requests
    (subagent,) = run.subagents
    self_test = bundle.splitlines()[0]
    assert bundle in opening.whole and self_test not in subagent.requests[0].whole
    assert f"Read or pointed to, for page: {SECTION}" in compacted.new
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
