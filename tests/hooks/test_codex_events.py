"""What Codex's model is told at a start, given what it loads by itself and what a subagent inherits."""

import json

import pytest

RULE = "Every amount is in euros"
ALWAYS = "Report what you did not test."
MONEY = "Amounts are whole cents."
REVIEW = "A review changes nothing."
SNIPPETS = f"""
[[snippets]]
name = "always"
text = "{ALWAYS}"
[[snippets]]
name = "money"
text = "{MONEY}"
files = ["src/billing/**"]
words = ["refund", "fee"]
[[snippets]]
name = "reviewer"
text = "{REVIEW}"
agent_types = ["reviewer"]
"""
BOOT = """
[rule_index]
section = "rules.md"
[[boot.entries]]
section = "review.md"
agents = ["reviewer"]
"""


@pytest.fixture
def shop(project):
    return project.write(
        {
            "AGENTS.md": "# Shop\n\n|When working on|Read|\n|-|-|\n|card fees|[Fees](docs/fees.md)|\n",
            "docs/fees.md": "# Fees\n\nA refund keeps the fee.\n",
            "rules.md": f"1. {RULE}: docs/fees.md\n",
            "review.md": f"# Reviews\n\n{REVIEW}\n",
        }
    )


def send(project, event, **fields):
    return project.hook(event, "--client", "codex", **fields)


def start_subagent(project, name="child", agent_type="default", **fields):
    return send(project, "SubagentStart", agent_id=name, agent_type=agent_type, **fields).get("additionalContext", "")


def transcript(folder, *entries, forked=True):
    """Write a subagent's transcript. A text among the `entries` is a developer message."""
    lines = [{"type": "session_meta", "payload": {"forked_from_id": "one"} if forked else {}}]
    for entry in entries:
        message = {"type": "message", "role": "developer", "content": [{"type": "input_text", "text": entry}]}
        lines.append({"type": "response_item", "payload": message} if isinstance(entry, str) else entry)
    path = folder / "transcript.jsonl"
    path.write_text("".join(f"{json.dumps(line)}\n" for line in lines), encoding="utf-8")
    return str(path)


def test_the_routing_table_is_sent_when_an_override_hides_it(shop):
    assert "see AGENTS.md" in send(shop, "SessionStart", source="startup")["additionalContext"]
    shop.write({"AGENTS.override.md": "Be brief.\n"})
    bundle = send(shop, "SessionStart", source="startup", session_id="two")["additionalContext"]
    assert "card fees → docs/fees.md" in bundle and "see AGENTS.md" not in bundle


def test_a_forked_subagent_is_sent_only_what_it_did_not_inherit(shop, tmp_path):
    bundle = send(shop.configure(BOOT), "SessionStart", source="startup")["additionalContext"]
    assert RULE in bundle
    path = transcript(tmp_path, bundle)
    assert start_subagent(shop, transcript_path=path) == ""
    assert start_subagent(shop) == ""  # It is being continued.
    told = start_subagent(shop, "other", "reviewer", transcript_path=path)
    assert REVIEW in told and RULE not in told


def test_a_subagent_that_may_not_have_the_bundle_is_sent_it(shop, tmp_path):
    bundle = send(shop.configure(BOOT), "SessionStart", source="startup")["additionalContext"]
    compacted = {"type": "compacted", "payload": {}}
    assert RULE in start_subagent(shop, "fresh", transcript_path=transcript(tmp_path, bundle, forked=False))
    assert RULE in start_subagent(shop, "compacted", transcript_path=transcript(tmp_path, bundle, compacted))
    assert RULE in start_subagent(shop, "odd", transcript_path=transcript(tmp_path, bundle, ["developer"]))
    assert RULE in start_subagent(shop, "folder", transcript_path=str(tmp_path))


def test_an_encrypted_brief_passes_and_its_subagent_is_sent_the_snippets(shop):
    spawn = {"tool_name": "collaborationspawn_agent", "tool_input": {"task_name": "a", "message": "gAAAAB"}}
    assert send(shop.configure(SNIPPETS), "PreToolUse", **spawn) == {}
    told = start_subagent(shop)
    assert ALWAYS in told and REVIEW not in told
    assert f'If your task mentions "refund" or "fee" and concerns src/billing/**:\n{MONEY}' in told
    assert start_subagent(shop) == ""
    assert REVIEW in start_subagent(shop, "other", "reviewer")


def test_the_snippets_are_not_repeated_after_a_brief_that_was_checked(shop):
    assert send(shop.configure(SNIPPETS), "PreToolUse", tool_name="spawn_agent", tool_input={"message": ALWAYS}) == {}
    assert ALWAYS not in start_subagent(shop)
    send(shop, "PreToolUse", tool_name="spawn_agent", tool_input={"task_name": "a", "message": "gAAAAB"})
    assert ALWAYS in start_subagent(shop, "other")


def test_a_refusal_keeps_its_last_full_stop_although_codex_strips_those(shop):
    answer = send(shop.configure(SNIPPETS), "PreToolUse", tool_name="spawn_agent", tool_input={"message": "Look"})
    assert ALWAYS in answer["permissionDecisionReason"].strip().rstrip(".")


def test_a_subagent_is_told_of_the_snippets_that_could_not_be_sent(shop):
    long = f'[[snippets]]\nname = "long"\ntext = "{"Mind the gap. " * 2000}"\n'
    told = start_subagent(shop.configure(f'{long}{SNIPPETS}[[snippets]]\nname = "lost"\nsection = "nowhere.md"\n'))
    assert ALWAYS in told and "too long to send: long." in told and "Snippet lost cannot be read" in told
