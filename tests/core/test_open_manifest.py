"""What `open_manifest` takes, and what it lists."""

import pytest
from support import experts

from context_mcp import Repository
from context_mcp.base.errors import NotFoundError, RefusedError


def listing(reply):
    return reply.text.partition("Beneath it")[2].splitlines()[1:-1]


def unlisted(reply):
    return [line.removeprefix("- UNLISTED ").split(" (")[0] for line in listing(reply) if "UNLISTED" in line]


def notes(*paths):
    return {path: f"# Note\n\nAbout {path}.\n" for path in paths}


def test_the_manifest_comes_as_written_then_its_files_with_costs_and_descriptions(harbour):
    reply = harbour.api.open_manifest("billing")
    assert harbour.read("experts/billing/EXPERT.md") in reply.text
    assert reply.meta["experts"] == [{"name": "billing", "path": "experts/billing/EXPERT.md"}]
    cost = harbour.api.page("experts/billing/fees.yaml").meta["sections"][0]["tokens"]
    assert f"- experts/billing/fees.yaml ({cost}) What the payment provider charges" in reply.text
    assert unlisted(reply) == []


@pytest.mark.parametrize("argument", ["Billing", "experts/billing", "experts/billing/", "billing/EXPERT.md"])
def test_an_expert_is_opened_by_name_folder_or_manifest(harbour, argument):
    assert experts(harbour.api.open_manifest(argument)) == ["billing"]


def test_a_forgotten_file_comes_first_and_a_deleted_one_is_gone(harbour):
    harbour.api.open_manifest("billing")
    harbour.write({"experts/billing/zebra.md": "# Gift cards\n\nThey never expire.\n"})
    (harbour.root / "experts/billing/invoices.md").unlink()
    lines = listing(harbour.api.open_manifest("billing"))
    assert lines[0] == "- UNLISTED experts/billing/zebra.md (8) Gift cards — They never expire."
    assert not any("invoices.md" in line for line in lines)


def test_a_forgotten_file_is_named_even_in_a_folded_folder(project):
    listed = [f"e/deep/n{at}.md" for at in range(40)]
    project.write({**notes(*listed, "e/deep/lost.md"), "e/EXPERT.md": "".join(f"- `{path}`\n" for path in listed)})
    reply = project.api.open_manifest("e")
    assert unlisted(reply) == ["e/deep/lost.md"]
    assert listing(reply)[1] == "- e/deep/ (41 files, 1 unlisted file)"


def test_what_a_skill_reaches_step_by_step_is_not_forgotten(project):
    project.write({"s/SKILL.md": "See [a](ref/a.md).\n", "s/ref/a.md": "Then [b](b.md).\n"})
    project.write(notes("s/ref/b.md", "s/ref/lost.md", "s/CHANGELOG.md", "s/LICENSE.txt"))
    assert unlisted(project.api.open_manifest("s")) == ["s/ref/lost.md"]


def test_a_link_from_a_sibling_does_not_excuse_an_index(project):
    project.write({"d/INDEX.md": "- [a](a.md)\n", "d/a.md": "See [b](b.md).\n", **notes("d/b.md")})
    assert unlisted(project.api.open_manifest("d")) == ["d/b.md"]


@pytest.mark.parametrize(("names", "forgotten"), [("a", []), ("abc", ["x/d.md"])])
def test_a_readme_forgets_files_only_if_it_lists_most_of_them(project, names, forgotten):
    project.write(notes(*(f"x/{name}.md" for name in "abcd")))
    project.write({"x/README.md": "".join(f"- [{name}]({name}.md)\n" for name in names)})
    assert unlisted(project.api.open_manifest("x")) == forgotten


def test_a_passing_mention_is_not_a_description(project):
    project.write({"d/INDEX.md": "- `a.md` — Uses `run.sh` nightly, unlike `b.md`\n- Add it to `c.md`\n"})
    project.write({f"d/{name}.md": f"# {name}\n\n**Status:** draft\n\nOwn words {name}.\n" for name in "abc"})
    descriptions = [line.partition(") ")[2] for line in listing(project.api.open_manifest("d"))]
    assert descriptions == ["Uses run.sh nightly, unlike b.md", "Own words b.", "Own words c."]


def test_any_folder_opens_with_its_index_else_its_readme_else_nothing(project):
    project.write(notes("e/EXPERT.md", "a/INDEX.md", "a/README.md", "b/README.md", "c/x.md"))
    headers = [project.api.open_manifest(folder).text.partition("\n")[0] for folder in "abc"]
    assert headers == ["Folder a: a/INDEX.md", "Folder b: b/README.md", "Folder c: no manifest"]


def test_numbered_files_are_in_numeric_order(project):
    paths = ["d/9_a.md", "d/90_b.md", "d/100_c.md"]
    assert [line.split()[1] for line in listing(project.write(notes(*paths)).api.open_manifest("d"))] == paths


def test_an_ambiguous_name_lists_candidates_that_each_open(project):
    project.write({f"{folder}/SKILL.md": f"---\nname: pay\n---\n{folder}" for folder in ("b/pay", "pay")})
    reply = project.api.open_manifest("pay")
    assert isinstance(reply.error, NotFoundError)
    candidates = reply.text.splitlines()[0].partition("one of: ")[2].split(", ")
    opened = [project.api.open_manifest(one).meta["experts"][0]["path"] for one in candidates]
    assert opened == ["b/pay/SKILL.md", "pay/SKILL.md"]


def test_an_unknown_name_offers_the_nearest_and_the_outside_is_refused(harbour):
    assert "Nearest: billing" in harbour.api.open_manifest("biling").text
    assert isinstance(harbour.api.open_manifest("..").error, RefusedError)


def test_the_root_gives_its_entry_file_routes_kept_elsewhere_and_top_level_folders(project):
    project.write({"CLAUDE.md": "Be brief.\n", "skills/RESOLVER.md": "- Refunds → `pay/SKILL.md`\n"})
    text = project.write(notes("README.md", "skills/pay/SKILL.md", "docs/a/b.md")).api.open_manifest().text
    assert text.startswith("Root: CLAUDE.md\nBe brief.\n")
    assert "- Refunds → skills/pay/SKILL.md\n" in text
    assert "- docs/ (1 file)\n" in text


def test_routes_that_the_entry_file_shows_are_not_repeated(project):
    project.write({"AGENTS.md": "- Refunds → `pay.md`\n\n# More\n\n" + "word " * 2000, **notes("pay.md")})
    assert project.api.open_manifest().text.count("Refunds →") == 1


def test_an_empty_repository_opens(project):
    assert project.api.open_manifest().text.startswith("Root: no manifest\n")


def test_a_long_manifest_comes_as_its_opening_and_an_outline_beside_the_listing(project):
    steps = "".join(f"## Step {at}\n\n{'word ' * 300}\n\n" for at in range(6))
    reply = project.write({"s/SKILL.md": f"# S\n\nOpening.\n\n{steps}", **notes("s/a.md")}).api.open_manifest("s")
    assert "Opening." in reply.text
    assert "- s/SKILL.md#step-5 (" in reply.text
    assert unlisted(reply) == ["s/a.md"]
    assert "## Step 5" in project.api.page(reply.meta["next"], budget=8000).text


def test_a_listing_that_does_not_fit_counts_the_rest_and_a_larger_budget_shows_it(project):
    project.write(notes(*(f"skills/s{at}/SKILL.md" for at in range(120))))
    reply = project.api.open_manifest("skills", budget=300)
    assert f"and {120 - len(experts(reply))} more: raise budget" in reply.text
    assert all(f"expert {name} (" in reply.text for name in experts(reply))
    assert len(experts(project.api.open_manifest("skills", budget=4000))) == 120


def test_a_manifest_sent_before_says_how_to_get_it_again(harbour):
    with Repository(harbour.root, conversation="one") as api:
        api.open_manifest("billing")
        reply = api.open_manifest("billing")
        argument = reply.text.partition('page("')[2].partition('", again=true)')[0]
        assert harbour.read("experts/billing/EXPERT.md") in api.page(argument, again=True).text
    assert any("refunds.md" in line for line in listing(reply))
