"""What `page` takes, and what it returns."""

import pytest
from support import ids

from context_mcp import Repository
from context_mcp.base.errors import NotFoundError, RefusedError, UsageError

PAY = "# Pay\n\nIntro.\n\n## Refunds\n\nKeep  the *fee*.\n\n### Partial refunds\n\nHalf.\n\n## Setup\n\nPlug in.\n"
REFUNDS = ["docs/pay.md#refunds", "docs/pay.md#partial-refunds"]


@pytest.fixture
def shop(project):
    return project.write({"docs/pay.md": PAY, "docs/ship.md": "# Ship\n\n## Setup\n\nBoxes.\n"})


def source(reply):
    return reply.text[slice(*reply.meta["source"])]


def test_a_section_comes_verbatim_with_its_subsections_under_one_header_line(shop):
    reply = shop.api.page("docs/pay.md#refunds")
    assert reply.text.startswith("docs/pay.md:5-12 Pay > Refunds\n## Refunds\n")
    assert source(reply) == PAY[PAY.index("## Refunds") : PAY.index("## Setup")]
    assert [one["lines"] for one in reply.meta["sections"]] == [[5, 8], [9, 12]]
    assert reply.meta["next"] is None


@pytest.mark.parametrize(
    "argument",
    [
        "./docs/pay.md#refunds",
        "docs/pay.md#Refunds",
        "pay.md#refunds",
        "pay#refunds",
        "#refunds",
        "Refunds",
        "## Refunds",
    ],
)
def test_a_section_is_named_by_its_id_the_end_of_that_or_its_heading(shop, argument):
    assert ids(shop.api.page(argument)) == REFUNDS


def test_a_whole_file_is_named_by_its_path(shop):
    for argument in ("docs/pay.md", "pay.md", "docs\\pay.md", str(shop.root / "docs/pay.md")):
        assert source(shop.api.page(argument)) == PAY


def test_a_path_comes_before_the_end_of_another_and_before_a_heading(shop):
    shop.write({"pay.md": "Top.\n", "other.md": "# pay.md\n"})
    assert ids(shop.api.page("pay.md")) == ["pay.md#"]


@pytest.mark.parametrize("heading", ["Secrets", "Credentials", "/deploy", "CI/CD", "Node.js", "Step 1: mix"])
def test_a_heading_that_looks_like_a_path_is_still_a_heading(project, heading):
    project.write({"a.md": f"# Top\n\n## {heading}\n\nWords.\n"})
    assert source(project.api.page(heading)) == f"## {heading}\n\nWords.\n"


@pytest.mark.parametrize(
    ("lines", "text"), [("7", "Keep  the *fee*.\n"), ("1-3", "# Pay\n\nIntro.\n"), ("15-99", "Plug in.\n")]
)
def test_lines_are_counted_from_one_and_inclusive(shop, lines, text):
    assert source(shop.api.page(f"docs/pay.md:{lines}")) == text


@pytest.mark.parametrize(
    ("argument", "error", "remedy"),
    [
        ("Setup", NotFoundError, "docs/pay.md#setup, docs/ship.md#setup"),
        ("docs/pay.md#refund", NotFoundError, "Nearest: docs/pay.md#refunds"),
        ("docs/pays.md", NotFoundError, "Nearest: docs/pay.md"),
        ("Nonsense", NotFoundError, "route(task)"),
        ("docs/pay.md:0-3", UsageError, "has lines 1-15"),
        ("docs/pay.md:9-3", UsageError, "has lines 1-15"),
        ("docs/pay.md:16", UsageError, "has lines 1-15"),
        ("docs", UsageError, 'open_manifest("docs")'),
        (" ", UsageError, "Pass an id"),
        ("a\0b", UsageError, "NUL"),
        ("../docs/pay.md", RefusedError, "outside the root"),
    ],
)
def test_a_failure_names_its_remedy(shop, argument, error, remedy):
    reply = shop.api.page(argument)
    assert isinstance(reply.error, error)
    assert remedy in reply.text
    assert reply.meta["tokens"] > 0


def test_subsections_that_do_not_fit_are_outlined_with_ids_and_costs(project):
    project.write({"a.md": "# Top\n\nShort.\n\n" + "".join(f"## Part {n}\n\n{'word ' * 150}\n\n" for n in range(4))})
    reply = project.api.page("a.md#top", budget=400)
    assert ids(reply) == ["a.md#top", "a.md#part-0"]
    cost = project.api.page("a.md#part-3").meta["sections"][0]["tokens"]
    assert f"- a.md#part-3 ({cost})\n" in reply.text
    assert f'Next: page("{reply.meta["next"]}")' in reply.text


def test_a_page_does_not_end_on_a_bare_heading(project):
    project.write({"a.md": f"# Top\n\n{'word ' * 150}\n\n## Start\n\n### Install\n\n{'word ' * 200}\n"})
    reply = project.api.page("a.md", budget=350)
    assert ids(reply) == ["a.md#top"]
    assert "Not shown:\n- a.md#start (" in reply.text


def test_next_is_refused_once_the_file_has_changed(project):
    cursor = project.write({"a.md": "word " * 500}).api.page("a.md", budget=100).meta["next"]
    reply = project.write({"a.md": "other " * 500}).api.page(cursor)
    assert isinstance(reply.error, NotFoundError)
    assert 'page("a.md")' in reply.text


def test_a_page_reflects_the_disk_at_once(shop):
    shop.api.page("Refunds")
    shop.write({"docs/pay.md": PAY.replace("Half", "Some")})
    assert "Some." in shop.api.page("Refunds").text
    (shop.root / "docs/pay.md").unlink()
    assert "no longer exists" in shop.api.page("docs/pay.md#refunds").text


def test_a_section_is_sent_once_unless_it_changes_or_is_asked_for_again(shop):
    shop.write({"a.md": "# Long\n\n" + "word " * 200})
    with Repository(shop.root, conversation="one") as api:
        assert "word" in api.page("a.md#long").text
        reminder = api.page("a.md#long").text
        assert "word" not in reminder
        assert "again=true" in reminder
        assert "word" in api.page("a.md#long", again=True).text
        shop.write({"a.md": "# Long\n\n" + "word " * 201})
        assert "word" in api.page("a.md#long").text


def test_without_a_conversation_the_text_is_always_sent(shop):
    assert source(shop.api.page("Refunds")) == source(shop.api.page("Refunds"))


def test_a_tokenizers_special_tokens_are_plain_text(project):
    text = "Stop at <|fim_prefix|> or <|endoftext|>.\n"
    assert source(project.write({"a.md": text}).api.page("a.md")) == text


ROWS = "".join(f"|part {n}|{n * 7}|\n" for n in range(900))
FRAMED = {
    "table": ("a.md", f"# Parts\n\n|Name|Count|\n|-|-|\n{ROWS}", "|Name|Count|\n|-|-|\n"),
    "code": ("a.md", "# Run\n\n```python\n" + "total += 1  # add\n" * 900 + "```\n", "```python\n"),
    "csv": ("e/a.csv", "name,count\n" + "".join(f"part {n},{n}\n" for n in range(900)), "name,count\n"),
}


@pytest.mark.parametrize("kind", FRAMED)
def test_a_later_page_repeats_the_header_or_fence_outside_its_source(project, kind):
    path, text, frame = FRAMED[kind]
    project.write({"e/EXPERT.md": "# E\n", path: text})
    pages = [project.api.page(path)]
    while pages[-1].meta["next"]:
        pages.append(project.api.page(pages[-1].meta["next"]))
    assert len(pages) > 2
    assert "".join(map(source, pages)) == text
    assert pages[0].text.count(frame) == 1
    for page in pages[1:]:
        assert page.text[: page.meta["source"][0]].endswith(f" repeated)\n{frame}")


def test_text_after_a_table_gets_no_header(project):
    project.write({"a.md": "|A|B|\n|-|-|\n|1|2|\n\nAfter.\n"})
    assert "|A|B|" in project.api.page("a.md:3").text
    assert "|A|B|" not in project.api.page("a.md:5").text


@pytest.mark.parametrize("opening_words", [450, 900])
@pytest.mark.parametrize("between", ["", "## Parts\n\n"])
@pytest.mark.parametrize("rows", [170, 900])
def test_a_first_page_is_filled_though_a_long_table_comes_next(project, opening_words, between, rows):
    table = "|Name|Count|\n|-|-|\n" + "".join(ROWS.splitlines(keepends=True)[:rows])
    project.write({"a.md": f"# Top\n\n{'word ' * opening_words}\n\n{between}{table}\n## End\n\n{'word ' * 900}\n"})
    reply = project.api.page("a.md")
    assert reply.meta["tokens"] > 1400
    assert "|part 9|63|\n" in source(reply)
