"""Several sections in one call of `page`."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from server.wire import meta_of, text_of
from stored import all_state, query
from support import ids

from context_mcp import Repository
from context_mcp.base.errors import NotFoundError, UsageError


def lines(word, count):
    return "".join(f"The {word} has mark {number} on it.\n" for number in range(count))


GUIDE = f"# Guide\n\n{lines('gate', 300)}\n## Oars\n\nTwo oars.\n\n## Sails\n\n{lines('sail', 20)}"


@pytest.fixture
def yard(project):
    files = {"guide.md": GUIDE, "rope.md": f"# Rope\n\n{lines('rope', 400)}", "tar.md": "# Tar\n\nKeep it warm.\n"}
    return project.write(files)


def sources(reply):
    return [reply.text[slice(*page["source"])] for page in reply.meta["pages"] if page["source"]]


def test_short_sections_come_whole_and_long_ones_share_the_rest(yard):
    reply = yard.api.page("guide.md", more=["rope.md", "tar.md"])
    guide, rope, tar = sources(reply)
    assert tar == yard.read("tar.md")
    assert GUIDE.startswith(guide) and yard.read("rope.md").startswith(rope)
    assert 0.8 < len(guide) / len(rope) < 1.25
    assert 1600 < reply.meta["tokens"] <= 1800
    assert [bool(page["next"]) for page in reply.meta["pages"]] == [True, True, False]
    assert reply.meta["next"] == reply.meta["pages"][0]["next"]
    assert ids(reply) == ["guide.md#guide", "rope.md#rope", "tar.md#tar"]


def test_what_gets_no_text_is_named_with_the_call_that_reads_it(project):
    names = [f"{number}.md" for number in range(8)]
    project.write({name: lines(name, 100) for name in names} | {"short.md": "Brief.\n"})
    reply = project.api.page(names[0], 400, more=[*names[1:], "short.md"])
    left_out = [page["section"] for page in reply.meta["pages"] if not page["source"]]
    assert left_out and names[0] not in left_out
    assert "Brief.\n" in sources(reply)
    assert all(f'Left out: page("{name}")\n' in reply.text for name in left_out)


@pytest.mark.parametrize(("section", "more"), [("nope.md", "tar.md"), ("tar.md", "nope.md")])
def test_a_bad_name_costs_one_line(yard, section, more):
    reply = yard.api.page(section, more=[more])
    assert reply.error is None
    assert sources(reply) == [yard.read("tar.md")]
    assert sum("nope.md" in line for line in reply.text.splitlines()) == 1
    assert "no longer exists" in reply.meta["pages"][-1]["error"]


def test_a_call_fails_if_every_name_does(yard):
    reply = yard.api.page("nope.md", more=["tar.md#cold"])
    assert isinstance(reply.error, NotFoundError)
    assert "nope.md" in reply.text and "#cold" in reply.text


def test_more_has_a_limit(yard):
    assert yard.api.page("tar.md", more=["tar.md"] * 20).error is None
    reply = yard.api.page("tar.md", more=["tar.md"] * 21)
    assert isinstance(reply.error, UsageError)
    assert "limit of 20 items" in reply.text


def test_overlaps_and_repeats_are_sent_once_and_the_short_one_still_comes_whole(yard):
    reply = yard.api.page("guide.md", more=["guide.md#oars", "Oars", "./guide.md"])
    assert reply.text.count("Two oars.") == reply.text.count("gate has mark 0 ") == 1
    assert "## Oars\n\nTwo oars.\n\n" in sources(reply)


ranges = st.tuples(st.integers(1, 60), st.integers(0, 40))


@settings(max_examples=30)
@given(asked=st.lists(ranges, min_size=2, max_size=8), budget=st.integers(100, 900))
def test_following_every_next_gives_each_line_once(project, asked, budget):
    all_lines = lines("keel", 100).splitlines(keepends=True)
    api = project.write({"a.md": "".join(all_lines)}).api
    first, *more = (f"a.md:{start}-{start + length}" for start, length in asked)
    reply = api.page(first, budget, more=more)
    assert reply.meta["tokens"] <= budget
    received = ""
    for page in reply.meta["pages"]:
        received += reply.text[slice(*page["source"])] if page["source"] else ""
        if page["next"]:
            rest = api.page(page["next"])
            received += rest.text[slice(*rest.meta["source"])]
    wanted = {line for start, length in asked for line in all_lines[start - 1 : start + length]}
    assert sorted(received.splitlines(keepends=True)) == sorted(wanted)


def test_only_what_was_shown_counts_as_sent(yard):
    with Repository(yard.root, conversation="one") as api:
        api.page("guide.md#sails", more=["tar.md"])
        second = api.page("guide.md#sails", more=["guide.md#oars"])
        assert "already sent" in second.text
        assert sources(second) == ["## Oars\n\nTwo oars.\n\n"]
        assert "already sent" in api.page("tar.md").text
        assert len(sources(api.page("guide.md#sails", again=True, more=["tar.md"]))) == 2


def test_the_ledger_has_one_row_with_every_section(yard):
    reply = yard.api.page("tar.md", more=["guide.md#oars"])
    [(sections, tokens)] = query(yard, "SELECT sections, tokens FROM ledger")
    assert "tar.md#tar" in sections and "guide.md#oars" in sections
    assert tokens == reply.meta["tokens"]


async def test_a_private_file_in_more_is_neither_stored_nor_served_remotely(yard):
    yard.write({".gitignore": "diary.md\n", "diary.md": "# Diary\n\nSwordfish.\n"})
    yard.configure('include = ["diary.md"]\n').commit()
    yard.api.page("guide.md#oars", more=["tar.md"])
    assert b"two oars" in all_state(yard)
    assert "Swordfish" in yard.api.page("tar.md", more=["diary.md"]).text
    assert b"swordfish" not in all_state(yard)
    async with yard.client(remote=True) as client:
        result = await client.call_tool("page", {"section": "tar.md", "more": ["diary.md"]})
    assert "Keep it warm." in text_of(result) and "Swordfish" not in text_of(result)
    assert "private" in meta_of(result)["pages"][1]["error"]


def test_the_command_takes_further_sections_as_arguments_or_options(yard):
    expected = ["tar.md#tar", "guide.md#oars", "guide.md#sails"]
    for arguments in (["Oars", "Sails"], ["--more", "Oars", "--more", "Sails"]):
        assert [section["id"] for section in yard.json("page", "tar.md", *arguments)["sections"]] == expected
