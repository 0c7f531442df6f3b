"""Codex names the conversation and window of every call, with or without hooks."""

import pytest
from mcp.types import Implementation
from server.wire import text_of

pytestmark = pytest.mark.anyio

CODEX = Implementation(name="codex-mcp-client", version="1")
SECTION = "experts/billing/refunds.md#partial-refunds"
TEXT = "### Discounted orders"


def ids(thread="one", window=0, session="one"):
    return {"sessionId": session, "threadId": thread, "windowId": f"{thread}:{window}"}


async def is_sent(client, meta, **arguments):
    reply = text_of(await client.call_tool("page", {"section": SECTION, **arguments}, meta=meta))
    assert (TEXT in reply) != ("already sent" in reply)
    return TEXT in reply


def conversations(project, tool):
    return sorted(row["conversation"] for row in project.json("spend")["calls"] if row["tool"] == tool)


@pytest.mark.both_engines
async def test_without_hooks_each_thread_and_window_is_sent_a_text_once(harbour):
    callers = [ids(), ids("child"), ids(window=1), ids(window=4), ids("two", session="two")]
    async with harbour.client(client_info=CODEX) as client:
        for meta in callers:
            assert [await is_sent(client, meta), await is_sent(client, meta)] == [True, False], meta
        assert not await is_sent(client, ids("child"))
    assert set(conversations(harbour, "page")) == {"one", "one/child", "two"}


async def test_a_spent_budget_is_renewed_by_a_compaction(harbour):
    harbour.configure('[budget]\nconversation = 300\non_exhausted = "refuse"\n')
    async with harbour.client(client_info=CODEX) as client:
        replies = [await client.call_tool("page", {"section": SECTION, "again": True}, meta=ids()) for _ in range(4)]
        assert "budget of 300 tokens is spent" in text_of(replies[-1])
        assert await is_sent(client, ids(window=1))


async def test_a_compaction_that_hooks_reported_starts_one_window_and_one_that_they_missed_another(harbour):
    async with harbour.client(client_info=CODEX) as client:
        assert await is_sent(client, None, conversation="one")
        assert not await is_sent(client, ids(), conversation="one")
        harbour.hook("PostCompact", "--client", "codex", trigger="auto")
        assert await is_sent(client, None, conversation="one")
        assert not await is_sent(client, ids(window=1))
        harbour.hook("PostCompact", "--client", "codex", trigger="auto")
        assert await is_sent(client, None, conversation="one")
        assert await is_sent(client, ids(window=3))


async def test_the_tools_that_no_hook_tags_are_tied_to_their_conversation(harbour):
    harbour.configure('tools = ["memory", "plan"]\n').commit()
    async with harbour.client(client_info=CODEX) as client:
        await client.call_tool("remember", {"text": "Fees are kept."}, meta=ids("child"))
        for title in ("First", "Second"):
            await client.call_tool("step", {"action": "add", "title": title, "requirement": "Do it."}, meta=ids())
        takers = ids(), ids("two", session="two"), ids()
        taken = [text_of(await client.call_tool("step", {"action": "next"}, meta=meta)) for meta in takers]
    assert ["Second" in text.partition("\n")[0] for text in taken] == [False, True, False]
    assert conversations(harbour, "remember") == ["one/child"]
    assert set(conversations(harbour, "step")) == {"one", "two"}


async def test_ids_that_leave_the_window_in_doubt_are_not_used(harbour):
    doubtful = [{"windowId": None}, {"windowId": "other:0"}, {"windowId": "one:" + "9" * 30}, {"sessionId": ["one"]}]
    async with harbour.client(client_info=CODEX) as client:
        for change in [*doubtful, {"sessionId": "a/\0"}]:
            assert [await is_sent(client, ids() | change) for _ in range(2)] == [True, True], change
    async with harbour.client(client_info=Implementation(name="Visual Studio Code", version="1")) as client:
        meta = {"vscode.conversationId": "one", **ids()}
        assert [await is_sent(client, meta) for _ in range(2)] == [True, True]
