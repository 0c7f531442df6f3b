from datetime import UTC, datetime, timedelta

import pytest
from features.plans.planned import Agent, evidence, planned, shown, statuses
from real_clients.drivers.claude import compact
from real_clients.steps import call
from stored import query
from support import Project


@pytest.fixture
def built(project):
    return project.write({"built": ""})


def test_a_compaction_leads_through_a_primed_sizing_step_to_parts_and_then_to_done(built):
    agent = Agent(planned(built).commit())
    agent.plan("start", 1)
    built.write({"half.py": ""})
    agent.compact("<analysis>Musing</analysis><summary>The parser is left. ghp_" + "a1B2" * 9 + "</summary>")
    assert agent.plan("claim", 1) == 1
    assert list(statuses(built).items()) == [(2, "open"), (1, "incomplete")]
    brief = built.cli("plan", "next").stdout
    assert all(part in brief for part in ("The parser is left", "half.py", "Check tests: passed"))
    assert not any(part in brief for part in ("Musing", "a1B2a1B2"))
    assert [built.cli("plan", "claim", number).returncode for number in (1, 2)] == [1, 1]
    built.cli("plan", "split", 1, "Lexer", "Parser"), agent.plan("claim", 3)
    assert statuses(built) == {1: "incomplete", 2: "done", 3: "done", 4: "open"}
    agent.plan("claim", 4)
    assert (statuses(built)[1], evidence(built, 4)["checks"][0]["name"]) == ("done", "tests")


def test_past_the_deepest_split_a_person_is_asked(built):
    agent = Agent(planned(built, "[plan]\nmax_depth = 1\n"))
    built.cli("plan", "split", 1, "A", "B"), agent.plan("start", 2), agent.compact(), agent.plan("claim", 2)
    assert statuses(built) == {1: "split", 2: "waiting", 3: "open"}


@pytest.mark.parametrize(("tokens", "status"), [(159_999, "done"), (160_000, "incomplete")])
def test_peak_use_during_the_step_counts_and_a_subagent_has_its_own(built, tokens, status):
    agent = Agent(planned(built), subagent="a1")
    agent.hold(190_000, datetime.now(UTC) - timedelta(seconds=5))
    agent.plan("start", 1), Agent(built).hold(190_000), agent.hold(tokens), agent.hold(100), agent.plan("claim", 1)
    assert statuses(built)[1] == status


@pytest.mark.parametrize("is_seen", [True, False], ids=["by shell", "by script"])
def test_a_transcript_that_lags_takes_the_step_back_at_the_turns_end(built, is_seen):
    agent = Agent(planned(built))
    plan = agent.plan if is_seen else lambda *words: built.cli("plan", *words).returncode
    plan("start", 1), agent.tool("PostToolUse", "ls")
    during = datetime.now(UTC)
    assert plan("claim", 1) == 0
    agent.log(during, type="system", subtype="compact_boundary")
    assert "Step 1 is not done after all" in agent.hook("Stop")["reason"]
    assert (agent.hook("Stop", stop_hook_active=True), statuses(built)[1]) == ({}, "incomplete")


def test_what_is_only_announced_anothers_or_later_does_not_count(built, home, engine):
    agent, other = Agent(planned(built, "[plan]\nrequire_known_window = true\n")), Agent(built, "two")
    agent.plan("next", "--start"), agent.hook("PreCompact", trigger="auto")
    assert (other.plan("start", 1), other.plan("claim", 1)) == (1, None)
    other.compact(), other.hook("SessionEnd"), agent.plan("claim", 1), agent.compact()
    assert (agent.hook("Stop"), statuses(built)) == ({}, {1: "done"})
    assert evidence(built)["window"]["conversations"] == ["one"]
    agent.hook("SessionEnd")
    if engine == "sqlite":  # With PostgreSQL, hooks ask the database and ignore this file.
        assert not list(home.rglob("following"))


def test_of_two_that_announce_a_start_the_one_that_succeeds_holds_the_step(built):
    agent, other = Agent(planned(built)), Agent(built, "two")
    other.tool("PreToolUse", "context-mcp plan next --start"), agent.plan("next", "--start"), other.compact()
    assert (other.plan("claim", 1), agent.plan("claim", 1)) == (None, 0)


def test_without_a_known_holder_any_overflow_in_that_worktree_counts_whoever_claims(built):
    planned(built, steps=2).commit().git("worktree", "add", "../second")
    for number, where in ((1, Project(built.root.parent / "second")), (2, built)):
        built.cli("plan", "start", number), Agent(where).compact(), Agent(built, "fresh").plan("claim", number)
    assert statuses(built) == {1: "done", 2: "incomplete", 3: "open"}


def test_an_unknown_window_awaits_a_person_where_a_known_one_is_required(built):
    planned(built, "[plan]\nrequire_known_window = true\n").cli("plan", "claim", 1)
    assert statuses(built) == {1: "waiting"}


def test_neither_a_failed_claim_nor_a_fresh_subagent_sheds_an_overflow(project):
    agent = Agent(planned(project))
    agent.plan("claim", 1), agent.compact()
    Agent(project.write({"built": ""}), subagent="a1").plan("claim", 1)
    assert statuses(project)[1] == "incomplete"


def test_a_conversations_end_releases_its_step_but_not_from_an_overflow(built):
    agent, other = Agent(planned(built, steps=2)), Agent(built, "two")
    agent.plan("start", 1), other.plan("start", 2), other.hook("SessionStart", source="compact")
    agent.hook("SessionEnd"), other.hook("SessionEnd")
    assert statuses(built) == {1: "open", 2: "incomplete", 3: "open"}


def test_the_environment_binds_a_step_to_the_main_agent(built):
    planned(built).cli("plan", "start", 1)
    Agent(built, "two", "a1").hook("SubagentStart", env={"CONTEXT_MCP_STEP": "1"})
    Agent(built).hook("SessionStart", source="startup", env={"CONTEXT_MCP_STEP": "1"})
    Agent(built, "two").compact()
    assert built.cli("plan", "claim", 1).returncode == 0


def test_the_agent_is_warned_once_as_it_nears_the_limit(built):
    agent, said = Agent(planned(built)), []
    agent.plan("start", 1)
    for tokens in (67_000, 69_000, 70_000):
        agent.hold(tokens)
        answer = agent.tool("PostToolUse", "ls", context_window={"context_window_size": 100_000})
        said.append("plan split 1" in answer.get("additionalContext", ""))
    assert said == [False, True, False]


def test_an_unsettled_step_holds_a_turn_for_a_while(project):
    agent = Agent(planned(project, "[lifecycle]\nfinish_work = true\nmax_blocks = 2\n"))
    agent.plan("start", 1)
    assert "Step 1 is still active" in agent.hook("Stop")["reason"]
    agent.plan("claim", 1)
    assert "claim of step 1 failed" in agent.hook("Stop", stop_hook_active=True)["reason"]
    assert agent.hook("Stop", stop_hook_active=True) == agent.hook("Stop") == {}
    assert shown(project)["status"] == "open"


def test_the_real_clients_prompt_too_long_is_an_overflow(built, claude):
    planned(built).cli("install", "claude")
    steps = call("Bash", command="context-mcp plan start 1"), compact()
    command = ["claude", "-p", "Work", "--permission-mode", "default", "--allowedTools", "Bash"]
    claude.run(built, command, {"cue": "Work", "steps": steps}, env={"DISABLE_AUTO_COMPACT": "1"})
    assert (statuses(built)[1], evidence(built)["window"]["causes"]) == ("incomplete", ["prompt too long"])


@pytest.mark.both_engines
def test_a_summary_expires_with_the_ledgers_text(built):
    agent = Agent(planned(built))
    agent.plan("start", 1), agent.compact("The parser is left")
    assert query(built, "UPDATE overflows SET at = 1 RETURNING summary") == [("The parser is left",)]
    built.cli("route", "parser")
    assert query(built, "SELECT summary FROM overflows") == []
