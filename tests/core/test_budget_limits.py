"""Each reply's budget, and each conversation's."""

import os
import re
import shutil
from concurrent.futures import ThreadPoolExecutor
from hashlib import sha1

import pytest
import tiktoken

from context_mcp import Repository

REFUNDS = "experts/billing/refunds.md"
LONG = "# Long\n\n" + "".join(f"Paragraph {n} is about tides and moorings.\n\n" for n in range(3000))


@pytest.fixture
def true_count(tmp_path, monkeypatch):
    """tiktoken by its own front door, which finds the vocabulary in its cache."""
    address = b"https://openaipublic.blob.core.windows.net/encodings/o200k_base.tiktoken"
    shutil.copy(os.environ["CONTEXT_MCP_VOCABULARY"], tmp_path / sha1(address).hexdigest())
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", str(tmp_path))
    return lambda text: len(tiktoken.get_encoding("o200k_base").encode_ordinary(text))


def every_call(api, budget):
    return [
        api.route("card fee on a partial refund", budget=budget),
        api.route("zymurgy", budget=budget),
        api.open_manifest("billing", budget),
        api.open_manifest("", budget),
        api.page(REFUNDS, budget),
        api.page("odd.md", budget),
        api.page("nowhere " * 400, budget),
    ]


@pytest.mark.parametrize("conversation", ["", "chat"])
def test_the_stated_cost_is_tiktokens_count_of_the_whole_reply(harbour, true_count, conversation):
    harbour.write({"odd.md": "# Odd\n" + "<|endoftext|> 灯台の電球 🎉 маяк   \t/\n" * 900})
    api = Repository(harbour.root, conversation=conversation)
    for budget in (100, 101, 137, 200, 999, 1003, 8000):
        for reply in every_call(api, budget):
            assert reply.meta["exact"] and reply.meta["tokens"] == true_count(reply.text) <= budget
            assert f"[{reply.meta['tokens']:,} tokens;" in reply.text.splitlines()[-1]


@pytest.mark.parametrize("budget", [99, 50, 1, 0, -5])
def test_too_small_a_budget_is_a_short_error_that_states_the_minimum(harbour, budget):
    for reply in every_call(harbour.api, budget):
        assert reply.error and "minimum is 100" in reply.text and reply.meta["tokens"] < 50


def test_defaults_and_the_ceiling_follow_the_configuration(project):
    project.write({"long.md": LONG})
    assert project.api.page("long.md", 10**9).meta["budget"] == 8000
    project.configure("[budget]\nroute = 150\nmanifest = 5000\npage = 250\ncall_max = 400\n")
    api = project.api
    replies = api.route("tides"), api.open_manifest(), api.page("long.md"), api.page("long.md", 401)
    assert [reply.meta["budget"] for reply in replies] == [150, 400, 250, 400]


def test_token_scale_raises_counts_and_so_shortens_replies(project, true_count):
    reply = project.write({"long.md": LONG}).configure("token_scale = 1.5").api.page("long.md", 600)
    assert 0 <= reply.meta["tokens"] - true_count(reply.text) * 1.5 < 1
    assert reply.meta["tokens"] <= 600


def read_on(api, times):
    section = "long.md"
    for _ in range(times):
        reply = api.page(section, 900)
        section = reply.meta["next"] or section
        yield reply


def test_a_window_warns_at_four_fifths_then_shrinks_replies(project):
    project.write({"long.md": LONG}).configure("[budget]\nconversation = 4000")
    used, stages = 0, []
    for reply in read_on(Repository(project.root, conversation="chat"), 9):
        footer, was_spent = reply.text.splitlines()[-1], used >= 4000
        used += reply.meta["tokens"]
        stages.append("shrink" if was_spent else "warning" if used >= 3200 else "used]")
        assert f"{used:,} of 4,000 used" in footer and stages[-1] in footer
        assert reply.error is None and reply.meta["tokens"] <= reply.meta["budget"] == (600 if was_spent else 900)
    assert set(stages) == {"used]", "warning", "shrink"}
    assert Repository(project.root, conversation="another").page("long.md").meta["budget"] == 1800


@pytest.mark.both_engines
def test_a_window_can_be_a_hard_stop(project):
    project.write({"long.md": LONG}).configure('[budget]\nconversation = 2000\non_exhausted = "refuse"')
    replies = list(read_on(Repository(project.root, conversation="chat"), 8))
    assert 1800 < sum(reply.meta["tokens"] for reply in replies if not reply.error) <= 2000
    assert replies[-1].error and "2,000 tokens is spent" in replies[-1].text


def test_without_a_conversation_text_is_always_sent_with_a_running_total(project):
    project.write({"long.md": LONG}).configure('[budget]\nconversation = 100\non_exhausted = "refuse"')
    first, second = project.api.page("long.md"), project.api.page("long.md")
    assert "Paragraph 1 " in second.text
    assert f"{first.meta['tokens'] + second.meta['tokens']:,} in all" in second.text


@pytest.mark.both_engines
def test_a_section_is_sent_once_a_window_unless_it_changes_or_is_asked_for_again(harbour):
    def is_sent(conversation="chat", **options):
        reply = Repository(harbour.root, conversation=conversation).page(f"{REFUNDS}#partial-refunds", **options)
        assert "card fee" in reply.text or ("again=true" in reply.text and len(reply.text.splitlines()) == 2)
        return "card fee" in reply.text

    assert [is_sent(), is_sent(), is_sent(again=True), is_sent("subagent")] == [True, False, True, True]
    harbour.write({REFUNDS: harbour.read(REFUNDS) + "\n## Elsewhere\nNew.\n"})
    assert not is_sent()
    harbour.write({REFUNDS: harbour.read(REFUNDS).replace("original card fee", "whole card fee")})
    assert is_sent()


def test_text_that_route_sent_is_not_sent_again(harbour):
    api = Repository(harbour.root, conversation="chat")
    assert "keeps the original card fee" in api.route("card fee on a partial refund", budget=3000).text
    assert "already sent" in api.page(f"{REFUNDS}#partial-refunds").text


async def test_a_client_names_its_conversation_in_an_undeclared_argument(harbour):
    async with harbour.client() as client:
        results = [await client.call_tool("page", {"section": REFUNDS, "conversation": name}) for name in "aab"]
    assert ["already sent" in result.content[0].text for result in results] == [False, True, False]


@pytest.mark.both_engines
def test_simultaneous_calls_are_all_charged_to_the_window(harbour):
    def read(_):
        return Repository(harbour.root, conversation="chat").page(REFUNDS, again=True)

    with ThreadPoolExecutor(4) as pool:
        replies = list(pool.map(read, range(20)))
    replies.append(read(None))
    used = re.search(r"([\d,]+) of 50,000", replies[-1].text)[1]
    assert used == f"{sum(reply.meta['tokens'] for reply in replies):,}"
