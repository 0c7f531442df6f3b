"""`route`, `page` and `open_manifest` on a folder source."""

import re
import threading

import pytest
import stored
from support import Project, experts, ids

from context_mcp import Repository

LEAVE = "handbook:people/leave.md#parental-leave"
QUESTION = "how many weeks of parental leave"


def test_route_quotes_a_source_and_says_where_the_section_is_from(shop):
    reply = shop.api.route(QUESTION)

    first = reply.meta["sections"][0]
    assert (first["id"], first["source"], first["path"]) == (LEAVE, "handbook", "people/leave.md")
    assert reply.meta["confident"] and "sixteen weeks" in reply.text and "In no document" not in reply.text


def test_a_source_changes_nothing_for_a_task_about_the_repository(harbour, handbook):
    task = "does a partial refund return the card fee"
    alone = harbour.api.route(task)
    harbour.configure('[sources.handbook]\npath = "../handbook"\n').cli("trust", "--yes")

    joined = harbour.api.route(task)

    assert ids(joined)[:5] == ids(alone)[:5] and experts(joined) == experts(alone)
    assert "source" not in joined.meta["sections"][0]


def test_the_repository_wins_a_tie_and_naming_the_source_turns_it(project, handbook):
    rule = "# Reviews\n\n## Approvals\n\nA pull request needs {} approvals before merging.\n"
    handbook.write({"reviews.md": rule.format("two")})
    project.write({"reviews.md": rule.format("three")}).configure('[sources.handbook]\npath = "../handbook"\n')
    project.cli("trust", "--yes")

    plain = project.api.route("approvals for a pull request")
    assert ids(plain)[:2] == ["reviews.md#approvals", "handbook:reviews.md#approvals"]
    for task in ("what does the handbook say about approvals for a pull request", "handbook pull request approvals"):
        named = project.api.route(task)
        assert ids(named)[0] == "handbook:reviews.md#approvals" and "In no document" not in named.text


def test_a_source_with_an_everyday_name_is_not_named_by_that_word(project, handbook):
    text = "# Caching\n\nThe next request is served from the cache {}.\n"
    handbook.write({"caching.md": text.format("of the router")})
    project.write({"caching.md": text.format("of the proxy")}).configure('[sources.next]\npath = "../handbook"\n')
    project.cli("trust", "--yes")

    assert ids(project.api.route("caching of the next request"))[0] == "caching.md#caching"
    assert ids(project.api.route("caching of a request in Next.js"))[0] == "next:caching.md#caching"


def test_text_that_both_trees_have_is_shown_once(shop, handbook):
    shop.write({"docs/leave.md": handbook.read("people/leave.md")})
    found = ids(shop.api.route(QUESTION))
    assert found[0] == "docs/leave.md#parental-leave" and LEAVE not in found


def test_a_word_of_a_source_is_not_taken_for_a_typo_of_the_repositorys(shop, handbook):
    handbook.write({"people/perks.md": "# Perks\n\n## Parkel\n\nBook a place with Parkel.\n"})
    assert ids(shop.api.route("parkel"))[0] == "handbook:people/perks.md#parkel"


def test_only_a_word_that_no_tree_has_is_called_unknown(shop):
    assert 'In no document: "zeppelin".' in shop.api.route("parental leave refund zeppelin").text


def test_a_task_that_no_tree_covers_says_what_was_searched(shop):
    reply = shop.api.route("photosynthesis in desert plants")
    assert not reply.meta["confident"] and "this repository and of handbook do not seem" in reply.text


@pytest.mark.parametrize("count", [2, 8])
def test_each_of_many_sources_answers_for_its_own_subject(harbour, tmp_path, count):
    animals = "otter badger heron lynx marten stoat bittern ptarmigan".split()[:count]
    for animal in animals:
        Project(tmp_path / animal).write({"care.md": f"# Care\n\n## Feeding\n\nFeed the {animal} twice daily.\n"})
    harbour.configure("".join(f'[sources.s{n}]\npath = "../{animal}"\n' for n, animal in enumerate(animals)))
    harbour.cli("trust", "--yes")

    for number, animal in enumerate(animals):
        assert ids(harbour.api.route(f"feeding the {animal}"))[0] == f"s{number}:care.md#feeding"
    assert ids(harbour.api.route("partial refund card fee"))[0] == "experts/billing/refunds.md#partial-refunds"


def test_the_repositorys_declared_route_comes_before_a_sources(shop, handbook):
    manifest = "---\nname: {}\ntriggers: [office move]\n---\n# Moving\n\n{}\n"
    handbook.write({"moving/EXPERT.md": manifest.format("office-move", "An office move: plan the office move early.")})
    shop.write({"experts/premises/EXPERT.md": manifest.format("premises", "Ask the landlord.")})
    assert experts(shop.api.route("office move"))[0] == "premises"


def test_within_takes_a_source_or_a_place_in_one(shop):
    assert {found.partition(":")[0] for found in ids(shop.api.route("full pay refund", within="handbook:"))} == {
        "handbook"
    }
    assert ids(shop.api.route("laptop weeks", within="handbook:people")) == [LEAVE]
    assert not any(":" in found for found in ids(shop.api.route(QUESTION, within="billing")))


@pytest.mark.parametrize("name", [LEAVE, "handbook:leave.md#parental-leave", "handbook:Parental leave"])
def test_page_reads_a_source_by_id_ending_or_heading(shop, name):
    reply = shop.api.page(name)
    assert reply.text.startswith("handbook:people/leave.md:5-8") and "sixteen weeks" in reply.text
    assert [(found["id"], found["source"], found["path"]) for found in reply.meta["sections"]] == [
        (LEAVE, "handbook", "people/leave.md")
    ]


def test_a_long_document_of_a_source_pages_to_its_end(shop, handbook):
    text = "# Long\n\n" + "".join(f"Paragraph number {n} says little.\n\n" for n in range(300))
    handbook.write({"long.md": text})
    read, name = "", "handbook:long.md"
    while name:
        reply = shop.api.page(name, budget=500)
        read += reply.text[slice(*reply.meta["source"])]
        name = reply.meta["next"]
    assert read == text


def test_already_sent_tells_a_sources_file_from_the_roots_of_the_same_path(shop, handbook):
    shop.write({"README.md": handbook.read("README.md")})
    with Repository(shop.root, conversation="one") as repository:
        assert "How we work" in repository.page("handbook:README.md").text
        assert "How we work" in repository.page("README.md").text
        assert "already sent" in repository.page("handbook:README.md").text
        assert "sixteen" in repository.route(QUESTION).text
        assert "already sent" in repository.page(LEAVE).text


def test_an_argument_that_resolves_in_the_root_keeps_its_meaning(shop):
    shop.write({"handbook:README.md": "# Ours\n", "handbook/local.md": "# Local\n"})
    assert "# Ours" in shop.api.page("handbook:README.md").text
    assert "handbook/local.md" in shop.api.open_manifest("handbook").text


def test_every_name_in_a_sources_manifests_can_be_passed_back(shop):
    assert "- source handbook: (4 documents) Company handbook" in shop.api.open_manifest().text
    top = shop.api.open_manifest("handbook:")
    assert top.text.startswith("Source handbook: handbook:README.md") and "UNLISTED" not in top.text
    assert top.meta["experts"] == [{"name": "handbook:security", "source": "handbook", "path": "security/EXPERT.md"}]
    assert "handbook:people/" in top.text
    for place in ("handbook:security", "handbook:people/"):
        (file,) = re.findall(r"^- (\S+) \(\d+\)", shop.api.open_manifest(place).text, re.M)
        assert shop.api.page(file).error is None


def test_an_edit_to_a_folder_source_shows_in_the_next_call(shop, handbook):
    assert "sixteen" in shop.api.route(QUESTION).text
    handbook.write({"people/leave.md": handbook.read("people/leave.md").replace("sixteen", "twenty")})
    assert "twenty" in shop.api.route(QUESTION).text


def test_two_repositories_share_a_sources_index(shop, project, home):
    project.write({"a.md": "# A\n"}).configure('[sources.company]\npath = "../handbook"\n').cli("trust", "--yes")
    assert ids(shop.api.route(QUESTION))[0] == LEAVE
    assert ids(project.api.route(QUESTION))[0] == LEAVE.replace("handbook", "company")
    assert len([folder for folder in (home / "cache/index").glob("handbook*") if folder.is_dir()]) == 1


def test_a_worktree_finds_a_source_beside_the_main_checkout(shop):
    shop.commit().git("worktree", "add", ".trees/one")
    assert ids(Project(shop.root / ".trees/one").api.route(QUESTION))[0] == LEAVE


def test_a_missing_or_broken_source_is_named_and_stops_nothing(shop, tmp_path):
    Project(tmp_path / "wiki").configure("exclude = [")
    extra = '[sources.gone]\npath = "../gone"\n[sources.wiki]\npath = "../wiki"\n'
    shop.configure(shop.read(".context-mcp/config.toml") + extra).cli("trust", "--yes")

    reply = shop.api.route(QUESTION)

    assert reply.text.startswith("Not searched: gone is missing; wiki has a broken configuration.\n")
    assert ids(reply)[0] == LEAVE
    assert "is not a folder" in shop.api.page("gone:a.md").text


async def test_a_source_that_never_answers_does_not_hold_a_reply_up(shop, handbook, monkeypatch):
    from context_mcp.tree.sources import finding

    released = threading.Event()
    find_copy = finding.find_copy
    # As a folder on a dead network drive does, which cannot be had in a test.
    monkeypatch.setattr(finding, "find_copy", lambda *arguments: released.wait(60) and find_copy(*arguments))
    try:
        async with shop.client() as client:
            result = await client.call_tool("route", {"task": "partial refund card fee"})
    finally:
        released.set()
    text = result.content[0].text
    assert "handbook is slow to read" in text and "refunds.md#partial-refunds" in text


def test_a_personal_package_that_a_repository_lacks_is_not_mentioned(harbour, home):
    Project(home).write({"config.toml": '[sources.charts]\npackage = "npm:charts"\n'})
    reply = harbour.api.route("partial refund card fee")
    assert reply.meta["confident"] and "charts" not in reply.text


def test_a_mistyped_source_is_answered_with_the_sources_that_there_are(shop, notes):
    replies = shop.api.page("handbok:a.md"), shop.api.open_manifest("handbok:"), shop.api.route("x", within="handbok:")
    for reply in replies:
        assert "there is no source handbok. The sources are handbook:, me:" in reply.text
    assert "me:" not in str(stored.query(shop, "SELECT * FROM payloads"))
    for other in "Makefile:10-20", "Note: nothing", "https://docs.invalid/a":
        assert "no source" not in shop.api.page(other).text


def test_a_path_that_leaves_a_source_is_not_said_to_leave_the_root(shop):
    assert (
        "../a.md is outside it, and is not served. Pass a path from its top." in shop.api.page("handbook:../a.md").text
    )


def test_a_source_has_one_size_wherever_it_is_listed(shop, handbook):
    handbook.write({"README.md": "# Handbook\n\nSee [the rates](rates.json).\n", "rates.json": "{}\n"})
    assert shop.api.page("handbook:rates.json").error is None
    for text in shop.api.open_manifest().text, shop.api.boot().text, shop.cli("source", "list").stdout:
        assert "4 documents" in text
