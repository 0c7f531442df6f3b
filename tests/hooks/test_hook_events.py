"""What each event brings, by hook JSON on stdin."""

from pathlib import Path

import pytest

from context_mcp.base.locations import Locations

REFUND = "does a partial refund return the card fee"
SECTION = "experts/billing/refunds.md#partial-refunds"
PAGE = "mcp__context-mcp__page"


def context(answer):
    return answer.get("additionalContext", "")


def prompt(project, text=REFUND, **fields):
    return context(project.hook("UserPromptSubmit", prompt=text, **fields))


def page(project, conversation="one"):
    return project.cli("page", SECTION, "--conversation", conversation).stdout


def test_a_start_brings_the_bundle_and_a_resume_or_fork_does_not(harbour):
    assert context(harbour.hook("SessionStart", source="startup")) == harbour.cli("boot").stdout
    assert harbour.hook("SessionStart", source="resume") == {}
    assert harbour.hook("SessionStart", source="fork", session_id="two") == {}


def test_a_subagent_gets_a_bundle_of_its_own_once(harbour):
    harbour.hook("SessionStart", source="startup")
    start = {"agent_id": "a1", "agent_type": "Explore"}
    assert context(harbour.hook("SubagentStart", **start)).startswith("context-mcp")
    assert harbour.hook("SubagentStart", **start) == {}
    assert [call["conversation"] for call in harbour.json("spend")["calls"]] == ["one", "one/a1"]


def test_a_prompt_gets_only_pointers_that_are_new(harbour):
    pointers = prompt(harbour)
    assert SECTION in pointers
    assert prompt(harbour) == ""
    assert prompt(harbour, session_id="two") == pointers
    calls = harbour.json("spend")["calls"]
    assert [(call["surface"], call["tool"], call["budget"]) for call in calls] == [("hook", "pointers", 250)] * 2


@pytest.mark.parametrize("text", ["ok thanks", "best sourdough hydration", f"<task-notification>{REFUND}"])
def test_a_prompt_that_the_tree_does_not_cover_gets_nothing(harbour, text):
    assert prompt(harbour, text) == ""


def test_no_pointer_names_what_was_paged(harbour):
    page(harbour)
    assert f"{SECTION} " not in prompt(harbour)
    assert f"{SECTION} " in prompt(harbour, session_id="two")


@pytest.mark.parametrize("setting", ["[hooks]\npointers = false", "[budget]\npushed = 0"])
def test_pointers_can_be_kept_out(harbour, setting):
    assert prompt(harbour.configure(setting)) == ""


def test_a_private_file_is_never_pointed_to(project):
    project.write({".gitignore": "pay.md\n", "pay.md": "# Salary bands\n\nSalary bands rise each April.\n"})
    project.write({"README.md": "# Shop\n\nWe sell bicycles.\n"}).configure('include = ["pay.md"]').commit()
    assert project.api.route("salary bands").meta["confident"]
    assert prompt(project, "salary bands") == ""


def test_our_calls_are_stamped_over_whatever_the_model_sent(harbour):
    given = {"section": "a", "conversation": "forged", "workdir": "/"}
    answer = harbour.hook("PreToolUse", tool_name=PAGE, tool_input=given, agent_id="a1")
    assert answer["updatedInput"] == {"section": "a", "conversation": "one/a1", "workdir": str(harbour.root)}
    assert "permissionDecision" not in answer


def test_only_our_server_is_stamped_whatever_it_is_called(harbour):
    harbour.write({".mcp.json": '{"mcpServers": {"ctx": {"command": "context-mcp"}, "wiki": {"command": "wiki"}}}'})
    for tool, is_ours in (("ctx", True), ("plugin_x_context-mcp", True), ("wiki", False), ("unknown", False)):
        assert bool(harbour.hook("PreToolUse", tool_name=f"mcp__{tool}__page", tool_input={})) == is_ours


async def test_an_agent_in_a_worktree_is_answered_from_it(harbour):
    worktree = harbour.commit().root / ".claude/worktrees/agent-1"
    harbour.git("worktree", "add", str(worktree))
    (worktree / "README.md").write_text("# Only here\n")
    given = {"tool_name": PAGE, "tool_input": {"section": "README.md"}, "cwd": str(worktree)}
    stamped = harbour.hook("PreToolUse", env={"CLAUDE_PROJECT_DIR": str(harbour.root)}, **given)["updatedInput"]
    async with harbour.client() as client:
        assert "Only here" in (await client.call_tool("page", stamped)).content[0].text


@pytest.mark.parametrize("order", [1, -1])
def test_a_compaction_starts_one_new_window_and_offers_the_checkpoint(harbour, order):
    page(harbour)
    harbour.hook("PostToolUse", tool_name="Edit", tool_input={"file_path": "src/billing/refund.ts"})
    harbour.hook("PreCompact", trigger="auto")
    assert "already sent" in page(harbour)
    events = [("SessionStart", {"source": "compact"}), ("PostCompact", {"trigger": "auto"})][::order]
    pushed = "".join(context(harbour.hook(name, **fields)) for name, fields in events)
    assert pushed.startswith("context-mcp")
    assert SECTION in pushed
    assert "Edited: src/billing/refund.ts" in pushed
    assert "keeps the original card fee" in page(harbour)
    assert harbour.json("spend")["calls"][-1]["window"] == 2


def test_clearing_forgets_what_was_sent_and_offers_no_checkpoint(harbour):
    page(harbour)
    assert SECTION not in context(harbour.hook("SessionStart", source="clear"))
    assert "keeps the original card fee" in page(harbour)


def test_the_agents_own_reads_are_recorded_outside_its_budget(harbour):
    for name in ("experts/billing/refunds.md", "src/billing/refund.ts", "../elsewhere.md"):
        assert harbour.hook("PostToolUse", tool_name="Read", tool_input={"file_path": str(harbour.root / name)}) == {}
    harbour.hook(
        "PostToolUse", tool_name="Bash", tool_input={"command": "wc AGENTS.md; cd docs && head -n 5 '../README.md'"}
    )
    spend = harbour.json("spend")
    assert [call["sections"] for call in spend["calls"]] == [["experts/billing/refunds.md"], ["README.md"]]
    assert spend["total_tokens"] == 0
    assert spend["reads"]["tokens"] > 300
    reply = harbour.json("page", SECTION, "--conversation", "one")
    assert f"; {reply['tokens']} of 50,000 used" in reply["text"]


@pytest.mark.embedded
def test_hooks_with_no_server_running_do_not_let_the_stores_log_grow(harbour):
    read = {"tool_name": "Read", "tool_input": {"file_path": str(harbour.root / "README.md")}}
    log, sizes = Path(Locations(harbour.root).store + "-wal"), []
    for _ in range(25):
        harbour.hook("PostToolUse", **read)
        sizes.append(log.stat().st_size)
    assert sizes != sorted(sizes)
    assert len(harbour.json("spend")["calls"]) == 25
