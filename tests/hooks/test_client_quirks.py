"""What Gemini CLI, VS Code and Cursor leave unsaid, or do to our text, costs the model nothing."""

import json
from datetime import UTC, datetime

import pytest
from server.replica import replica

SECTION = "experts/billing/refunds.md#partial-refunds"
PROMPT = "Does a partial refund keep the original card fee?"
TEXT = "### Discounted orders"
BUNDLE = "Every amount is in euros"
BINDING = "Never drop a column."
CONFIG = '[rule_index]\nsection = "docs/standing-rules.md"\n'
FILES = {
    ".context-mcp/config.toml": CONFIG,
    "docs/standing-rules.md": f"1. {BUNDLE}: experts/billing/invoices.md\n",
    ".claude/rules/schema.md": f"---\npaths: db/*.sql\nbinding: true\n---\n{BINDING}\n",
    "db/first.sql": "SELECT 0;\n",
}
COMPRESSED = {"type": "gemini", "content": [{"text": "Got it. Thanks for the additional context!"}]}


class Session:
    """One conversation in a client whose events have Gemini CLI's or VS Code's shape."""

    def __init__(self, project, client, transcript):
        self.project, self.client, self.transcript = project, client, transcript
        self.before, self.after = ("BeforeTool", "AfterTool") if client == "gemini" else ("PreToolUse", "PostToolUse")
        self.options = []
        transcript.touch()

    def send(self, event, **fields):
        fields = {"timestamp": now(), "transcript_path": str(self.transcript), **fields}
        return self.project.hook(event, "--client", self.client, *self.options, **fields)

    def prompt(self, text="Xyzzy", **fields):
        event = "BeforeAgent" if self.client == "gemini" else "UserPromptSubmit"
        return self.send(event, prompt=text, **fields).get("additionalContext", "")

    def tag(self, **fields):
        answer = self.send(self.before, tool_name="mcp_context-mcp_page", tool_input={"section": SECTION}, **fields)
        return answer.get("tool_input", answer.get("updatedInput"))["conversation"]

    def page(self, section=SECTION):
        return self.project.cli("page", section, "--conversation", self.tag()).stdout

    def read(self, event, path="db/first.sql", **fields):
        answer = self.send(event, tool_name="read_file", tool_input={"file_path": path}, **fields)
        return answer.get("additionalContext", "")

    def denial(self, path="db/new.sql"):
        tool = "write_file" if self.client == "gemini" else "create_file"
        answer = self.send(self.before, tool_name=tool, tool_input={"file_path": path})
        return answer.get("reason", answer.get("permissionDecisionReason", ""))

    def dispatch(self, event="BeforeTool", agent="generalist"):
        return self.send(event, tool_name="invoke_agent", tool_input={"agent_name": agent, "prompt": "Look"})

    def record(self, line):
        with self.transcript.open("a", encoding="utf-8") as file:
            file.write(json.dumps(line, separators=(",", ":")) + "\n")


def now():
    return datetime.now(UTC).isoformat()


@pytest.fixture
def shop(harbour):
    return harbour.write(FILES)


@pytest.fixture
def gemini(shop, tmp_path):
    return Session(shop, "gemini", tmp_path / "chat.jsonl")


@pytest.fixture
def vscode(shop, tmp_path):
    return Session(shop, "vscode", tmp_path / "chat.jsonl")


@pytest.mark.parametrize("cause", ["startup", "clear"])
def test_gemini_gets_the_bundle_with_the_first_prompt_and_nothing_at_the_start(gemini, cause):
    gemini.project.configure(CONFIG + '[[actions]]\non = "start"\ntext = "Mind the gap."\n')
    assert gemini.send("SessionStart", source=cause) == {}
    first = gemini.prompt()
    assert BUNDLE in first and "Mind the gap." in first
    assert gemini.prompt() == ""


def test_pointers_are_for_the_persons_words_and_not_for_what_a_hook_put_before_them(gemini):
    gemini.prompt()
    assert gemini.prompt(f"<hook_context>{PROMPT}</hook_context>\n\nXyzzy") == ""
    assert SECTION in gemini.prompt(f"<hook_context>Deploy database migrations</hook_context>\n\n{PROMPT}")


@pytest.mark.parametrize(("first_words", "is_sent_again"), [("Fix it", False), ("/etc/shop is gone", True)])
def test_resuming_brings_the_bundle_again_if_gemini_drops_its_message(gemini, first_words, is_sent_again):
    added = f"<hook_context>{gemini.prompt(first_words)}</hook_context>"
    gemini.record({"type": "user", "content": [{"text": first_words}, {"text": added}]})
    gemini.send("SessionStart", source="resume", transcript_path="/abandoned.jsonl")
    assert (BUNDLE in gemini.prompt()) == is_sent_again


def test_resuming_brings_the_bundle_again_if_the_transcript_cannot_tell(gemini):
    gemini.prompt()
    gemini.transcript.unlink()
    gemini.send("SessionStart", source="resume")
    assert BUNDLE in gemini.prompt()


@pytest.mark.parametrize(
    ("line", "loses_text", "loses_bundle"),
    [
        (COMPRESSED, True, True),
        ({"$rewindTo": "first"}, True, True),
        ({"$patch": {"updates": [{"content": "<tool_output_masked>"}]}}, True, False),
        ({**COMPRESSED, "type": "user"}, False, False),
        ({"content": "<hook_context>"}, False, False),
    ],
)
def test_what_the_transcript_shows_to_be_lost_is_sent_again_once(gemini, line, loses_text, loses_bundle):
    gemini.prompt()
    assert TEXT in gemini.page()
    gemini.record(line)
    assert (TEXT in gemini.page()) == loses_text
    assert (BUNDLE in gemini.prompt()) == loses_bundle
    assert "already sent" in gemini.page()


def test_a_session_that_moves_to_another_transcript_is_sent_everything_again(gemini, tmp_path):
    gemini.prompt()
    assert BUNDLE in gemini.prompt(transcript_path=str(tmp_path / "other.jsonl"))


@pytest.mark.slow
def test_a_teams_server_learns_of_geminis_compressions_and_subagents(gemini):
    with replica(gemini.project) as server:
        gemini.options = ["--url", server.url]
        assert BUNDLE in gemini.prompt() and gemini.prompt() == ""
        gemini.record(COMPRESSED)
        assert BUNDLE in gemini.prompt()
        gemini.dispatch()
        assert gemini.tag().startswith("one/generalist-")
        assert BUNDLE in gemini.read("AfterTool")


def test_a_manual_compression_starts_one_window_and_keeps_its_checkpoint(gemini):
    gemini.prompt()
    gemini.page()
    gemini.send("PreCompress", trigger="manual")
    gemini.record(COMPRESSED)
    assert SECTION in gemini.prompt().partition("Before the compaction")[2]


def test_a_gemini_subagent_has_its_own_window_until_it_ends(gemini):
    gemini.prompt()
    assert TEXT in gemini.page() and BINDING in gemini.denial()
    brief = gemini.dispatch()["tool_input"]["prompt"]
    assert brief.startswith("Look\n") and BUNDLE in brief
    assert TEXT in gemini.page() and "already sent" in gemini.page()
    assert BINDING in gemini.denial() and not gemini.denial("db/other.sql")
    assert gemini.dispatch("AfterTool") == {}
    assert gemini.tag() == "one"


def test_an_agent_that_may_be_remote_gets_the_bundle_only_once_it_uses_a_tool_here(gemini):
    gemini.prompt()
    assert gemini.dispatch(agent="reviewer") == {}
    assert gemini.send("AfterTool", tool_name="complete_task") == {}
    assert BUNDLE in gemini.send("AfterTool", tool_name="glob")["additionalContext"]


def test_a_call_that_the_parent_makes_beside_the_dispatch_stays_the_parents(gemini):
    together = now()
    gemini.dispatch()
    gemini.read("BeforeTool", timestamp=together)
    assert BINDING in gemini.read("AfterTool")
    assert BINDING in gemini.denial()


def test_subagents_side_by_side_are_never_told_already_sent_and_each_file_is_guarded(gemini):
    gemini.dispatch()
    gemini.dispatch()
    assert TEXT in gemini.page() and TEXT in gemini.page()
    assert BINDING in gemini.denial("db/a.sql") and BINDING in gemini.denial("db/b.sql")
    assert not gemini.denial("db/a.sql")
    gemini.dispatch("AfterTool")
    assert gemini.tag() == ""
    gemini.dispatch("AfterTool")
    assert gemini.tag() == "one"


def test_a_dispatch_that_was_cancelled_or_refused_leaves_no_subagent(gemini):
    gemini.dispatch()
    gemini.prompt()
    assert gemini.tag() == "one"
    gemini.project.configure('[[actions]]\non = "before_tool"\ntools = ["dispatch"]\nblock = true\nreason = "No."\n')
    assert gemini.dispatch()["decision"] == "deny"
    assert gemini.tag() == "one"


def test_escaped_code_is_explained_and_can_be_paged_as_written(gemini):
    rule = ".claude/rules/types.md"
    gemini.project.write({rule: "---\npaths: lib/*.ts\n---\n" + "Return a `Promise<Cents>` from each of these.\n" * 9})
    assert "&lt;" not in gemini.prompt()
    assert "&lt; and &gt; stand for angle brackets" in gemini.read("AfterTool", "lib/pay.ts")
    assert gemini.read("AfterTool", "lib/pay.ts") == ""
    assert "Promise<Cents>" in gemini.page(rule)


def test_our_reason_for_holding_a_turn_is_no_new_prompt(gemini):
    command = json.dumps(f"echo '{PROMPT}' && exit 1")
    gemini.project.configure(f'[[actions]]\non = "turn_end"\nblock = true\ncommand = {command}\n')
    assert gemini.project.cli("trust", "--yes").returncode == 0
    gemini.prompt()
    for is_continued in (False, True):
        reason = gemini.send("AfterAgent", stop_hook_active=is_continued)["reason"]
        assert PROMPT in reason and gemini.prompt(reason) == ""
    assert gemini.send("AfterAgent", stop_hook_active=True) == {}


def test_a_vscode_subagents_tools_go_to_the_window_that_has_its_bundle(vscode):
    assert TEXT in vscode.page() and BINDING in vscode.denial()
    assert BUNDLE in vscode.send("SubagentStart", agent_id="child", agent_type="Plan")["additionalContext"]
    assert SECTION in vscode.prompt(PROMPT)
    assert vscode.tag() == "one/child"
    assert TEXT in vscode.page() and BINDING in vscode.denial()
    vscode.send("SubagentStop", agent_id="child", agent_type="Plan")
    assert vscode.tag() == "one"


def test_the_persons_next_prompt_ends_a_cancelled_vscode_subagent(vscode):
    vscode.send("SubagentStart", agent_id="child", agent_type="Plan")
    vscode.prompt("Its brief")
    vscode.prompt("Never mind")
    assert vscode.tag() == "one"


def test_vscode_gets_a_files_rules_before_the_read_since_it_waits_for_those(vscode):
    assert BINDING in vscode.read("PreToolUse")
    assert vscode.read("PostToolUse") == "" and not vscode.denial()


def test_a_binding_rule_that_may_come_late_still_denies_the_write(vscode):
    assert BINDING in vscode.read("PostToolUse")
    assert BINDING in vscode.denial() and not vscode.denial()


def cursor(project, event, **fields):
    return project.hook(event, "--client", "cursor", **fields).get("additional_context", "")


@pytest.mark.parametrize("scope", ["globs: lib/*.py", "alwaysApply: true"])
def test_cursor_is_sent_the_md_rules_that_it_ignores_but_not_the_mdc_rules_that_it_loads(project, scope):
    rules = {"plain.md": "Round half up.", "own.mdc": "Log no names."}
    project.write({f".cursor/rules/{name}": f"---\n{scope}\n---\n{text}\n" for name, text in rules.items()})
    pushed = cursor(project, "postToolUse", tool_name="Read", tool_input={"file_path": "lib/pay.py"})
    assert "Round half up." in pushed and "Log no names." not in pushed


def test_cursor_gets_the_bundle_again_after_its_first_tool_since_it_does_not_wait_at_the_start(shop):
    assert BUNDLE in cursor(shop, "sessionStart")
    assert BUNDLE in cursor(shop, "postToolUse", tool_name="Grep")
    assert cursor(shop, "postToolUse", tool_name="Grep") == ""
