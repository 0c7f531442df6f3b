"""Promises that hold for any document, budget and argument."""

import base64
import os
from functools import cache
from pathlib import Path

import pytest
import tiktoken
from hypothesis import given, settings
from hypothesis import strategies as st

# The published pattern of o200k_base, so that counting here shares no code with the product.
UPPER, LOWER = r"[\p{Lu}\p{Lt}\p{Lm}\p{Lo}\p{M}]", r"[\p{Ll}\p{Lm}\p{Lo}\p{M}]"
LEAD, TAIL = r"[^\r\n\p{L}\p{N}]?", r"(?i:'s|'t|'re|'ve|'m|'ll|'d)?"
WORDS = f"{LEAD}{UPPER}*{LOWER}+{TAIL}|{LEAD}{UPPER}+{LOWER}*{TAIL}"
PATTERN = WORDS + r"|\p{N}{1,3}| ?[^\s\p{L}\p{N}]+[\r\n/]*|\s*[\r\n]+|\s+(?!\S)|\s+"

FRAGMENTS = [
    *("\n", "\n\n", " ", "\t", "\n# ", "\n## heron\n", "\n### Deep heron\n", "\n===\n", "---\n", "name: heron\n"),
    *("\n```\n", "\n| a | b |\n|-|-|\n", "\n- heron → `b.md`", "[x](b.md)", "<!--", "-->", "<|endoftext|>", "/"),
    *("The heron stands in the reeds. ", "灯台の電球", "👩‍👩‍👧", "é", "\u2028", "\x0c", "9f8e7d"),
]
characters = st.characters(codec="utf-8", exclude_characters="\r\0\ufeff")
runs = st.tuples(st.sampled_from(FRAGMENTS) | st.text(characters, max_size=8), st.sampled_from([1, 1, 2, 9, 90]))
documents = st.lists(runs, min_size=4, max_size=30).map(lambda found: "".join(text * times for text, times in found))
budgets = st.integers(100, 260) | st.integers(100, 2500)


@cache
def encoding():
    lines = Path(os.environ["CONTEXT_MCP_VOCABULARY"]).read_bytes().splitlines()
    ranks = {base64.b64decode(token): int(rank) for token, rank in map(bytes.split, lines)}
    return tiktoken.Encoding("o200k_base", pat_str=PATTERN, mergeable_ranks=ranks, special_tokens={})


def assert_fits(reply, budget):
    assert len(encoding().encode_ordinary(reply.text)) == reply.meta["tokens"] <= budget


def rebuilt(api, argument, budget):
    text = ""
    while argument:
        reply = api.page(argument, budget=budget)
        assert reply.error is None, reply.text
        assert_fits(reply, budget or 1800)
        part = reply.text[slice(*reply.meta["source"])]
        assert part or not reply.meta["next"]
        text, argument = text + part, reply.meta["next"]
    return text


@settings(max_examples=25)
@given(text=documents, budget=budgets)
def test_no_reply_exceeds_its_budget(project, text, budget):
    api = project.write({"AGENTS.md": text, "e/EXPERT.md": text + ".", "e/b.md": "# heron\n" + text}).api
    for reply in (api.open_manifest("", budget), api.open_manifest("e", budget), api.page("e/b.md#heron", budget)):
        assert reply.error is None, reply.text
        assert_fits(reply, budget)
    for reply in (api.route("heron reeds", budget=budget), api.page(text, budget), api.open_manifest(text, budget)):
        assert_fits(reply, budget)


@given(text=documents, budget=budgets, path=st.sampled_from(["a.md", "a.mdx", "a.rst", "e/data.yaml"]))
def test_following_next_rebuilds_any_document(project, text, budget, path):
    project.write({"e/EXPERT.md": "# E\n", path: text})
    assert rebuilt(project.api, path, budget) == text


@pytest.mark.parametrize(
    "text",
    ["# Big\n\n" + "A sentence about rope and tar.\n\n" * 12_500, "rope,tar;" * 23_000],
    ids=["a 400 KB section", "a 200 KB line"],
)
def test_oversized_text_is_rebuilt_with_default_arguments(project, text):
    assert rebuilt(project.write({"a.md": text}).api, "a.md", None) == text


def test_a_long_path_leaves_room_for_text_or_states_the_budget_that_would(project):
    path = "/".join(["x9q7z3" * 6] * 4) + "/a.md"
    reply = project.write({path: "word " * 400}).api.page(path, budget=100)
    assert_fits(reply, 100)
    minimum = int(reply.text.partition("minimum is ")[2].partition(".")[0])
    assert rebuilt(project.api, path, minimum) == "word " * 400


def test_a_budget_out_of_range_is_refused_with_the_minimum_or_capped(harbour):
    api = harbour.api
    for tool, argument in ((api.route, "refund"), (api.open_manifest, "billing"), (api.page, "AGENTS.md")):
        for budget in (1, 50, 0, -5):
            assert "the minimum is 100" in tool(argument, budget=budget).text
        assert_fits(tool(argument, budget=200), 200)
        assert tool(argument, budget=10**9).meta["budget"] == 8000


STEPS = ["..", "..", ".", "", "docs", "project", "project-2", "exit", "leak.md", "far.md", "%2e%2e", "~", "TOP"]


@settings(max_examples=100)
@given(
    steps=st.lists(st.sampled_from(STEPS), min_size=1, max_size=5),
    separator=st.sampled_from(["/", "/", "\\"]),
    ending=st.sampled_from(["", "/far.md", "/far.md#far", "/far.md:1-3", "/", "#far"]),
)
def test_no_argument_reads_outside_the_root(project, tmp_path, steps, separator, ending):
    if not (project.root / "docs").exists():
        (tmp_path / "project-2").mkdir()
        for folder in (tmp_path, tmp_path / "project-2"):
            (folder / "far.md").write_text("# Far\n\nSwordfish.\n")
        project.write({"docs/EXPERT.md": "- [a](../../far.md)\n- `exit/far.md`\n- @../leak.md\n"})
        (project.root / "docs/exit").symlink_to(tmp_path)
        (project.root / "leak.md").symlink_to(tmp_path / "far.md")
    api, argument = project.api, separator.join(steps).replace("TOP", str(tmp_path)) + ending
    replies = api.page(argument), api.open_manifest(argument), api.route("far", [argument], argument)
    assert not any("Swordfish" in reply.text for reply in replies)
