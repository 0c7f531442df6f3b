import html
import re
from urllib.parse import unquote

import pytest
from dashboard.crawling import Page, site_of
from dashboard.launching import agent
from support import Project

from context_mcp.base.locations import Locations
from context_mcp.core.workspace import Workspace

GUIDE = "# Tides\n\nTwice a day.\n\n## Spring <b>tides</b>\n\nAt full moon.\n\n## Neap\n\nAt half moon.\n"
TOKEN = "ghp_" + "a1B2c3D4e5" * 4


def opened(site, name, **query):
    return Page(site.get("/document", params={"id": name, **query}))


def text_of(response):
    return [html.unescape(re.sub("<.*?>", "", text)) for text in re.findall(r"<pre>\n(.*?)</pre>", response.text, re.S)]


def listed(site, address="/documents", **query):
    page = Page(site.get(address, params=query or None))
    return [unquote(name.removeprefix("file-")) for name in page.ids if name.startswith("file-")]


@pytest.mark.both_engines
def test_a_document_shows_its_sections_as_text_with_their_use_and_calls(project):
    project.write({"AGENTS.md": "# Guide\n\n[Tides](tides.md)\n", "tides.md": GUIDE})
    agent(project, "one").page("tides.md#neap")
    agent(project, "two").page("tides.md#neap")
    site = site_of(project)
    response = site.get("/document", params={"id": "tides.md#neap"})
    page = Page(response)
    assert "\n\n".join(text_of(response)) + "\n" == GUIDE and "<b>" not in response.text
    assert re.search(r'named" id="section-neap"', response.text) and "named" in page.ids
    assert "2 reads" in page.words and page.words.count("never sent") == 2 and "Linked from AGENTS.md" in page.words
    for links in (page.links, Page(site.get(page.address("sent 2 times"))).links):
        assert {href for href, _ in links if href.startswith("/call?")} == {"/call?id=1", "/call?id=2"}
    assert re.search(r"<mark[^>]*>At full moon.</mark>", site.get("/document?id=tides.md:7").text)
    assert Page(site.get("/tree?path=tides.md")).words == opened(site, "tides.md").words

    project.write({"tides.md": GUIDE.replace("Neap", "Low")})
    renamed = opened(site, "tides.md#neap").words
    assert "This file has no #neap" in renamed and "Sections that it no longer has #neap sent 2 times" in renamed


@pytest.mark.both_engines
def test_a_copy_has_a_page_and_shares_its_reads_with_its_twin(project):
    project.write({"tides.md": GUIDE, "old/deep/tides.md": GUIDE, "idle.md": "# Idle\n"})
    agent(project).page("old/deep/tides.md")
    site = site_of(project)
    for address in ("/tree?path=old/deep/tides.md", "/document?id=tides.md"):
        words = Page(site.get(address)).words
        assert "1 read, counting its identical copies" in words and "At half moon" in words
        assert "tides.md indexed No calls by this name" in words and "old/deep/tides.md 1 read" in words
    assert "identical copy of tides.md" in opened(site, "old/deep/tides.md").words
    assert "tides.md 1 read · a copy" in Page(site.get("/tree?path=old/deep")).words
    assert listed(site, show="unread") == ["idle.md"] and listed(site, show="copies") == ["old/deep/tides.md"]


def test_a_document_that_route_quoted_is_read_at_the_cost_that_spend_gives(harbour):
    path = "docs/ops/database/backups.rst"
    harbour.cli("route", "restore the database from a backup", "--budget", 2000)
    site = site_of(harbour)
    (spent,) = (group for group in harbour.json("spend", "--by", "document")["groups"] if group["document"] == path)
    assert f"Times sent 1 Tokens sent ~{spent['tokens']:,}" in opened(site, path).words
    assert path in listed(site, show="read") and path not in listed(site, show="unread")


@pytest.mark.parametrize(
    "name", ["", "#", ":", "/", "..", "a" * 300 + ".md", "tides.md:0", "tides.md@1-2.abcd", "x:y#z"]
)
def test_an_id_that_names_nothing_still_has_a_page(project, name):
    assert "/tree" in dict(opened(site_of(project.write({"tides.md": GUIDE})), name).links)


def test_the_tree_drift_upkeep_and_status_give_one_count_of_documents(project):
    index = "# Index\n\n- [Tides](tides.md): tides\n- [Fees](fees.yaml): fees\n"
    project.write({"AGENTS.md": "# Guide\n\n[Index](INDEX.md)\n", "INDEX.md": index, "fees.yaml": "card: 2\n"})
    project.write({"tides.md": GUIDE, "old/deep/tides.md": GUIDE, "lost.md": "# Lost\n"})
    project.write({"tests/fixtures/input.md": "# Input\n"})
    reader = agent(project)
    reader.page("old/deep/tides.md")
    with Workspace(Locations(project.root)).store.transaction() as connection:
        connection.execute("UPDATE ledger SET at = at - 86400 * 15")
    for _ in range(100):
        reader.page("INDEX.md")
    project.cli("upkeep", "--force")
    site = site_of(project)
    assert "Documents 5 Never read 3 Unreachable 1 Data files 1 Copies 1" in Page(site.get("/tree")).words
    assert "1 of 5 documents" in Page(site.get("/drift")).words
    assert "3 of 5 documents, counting 1 that a client may load unseen. lost.md" in Page(site.get("/upkeep")).words
    assert '"documents": 5' in project.cli("status", "--json").stdout


def test_each_figure_leads_to_a_list_of_that_length_which_sorts_and_searches(project):
    project.write({f"notes/{number}.md": f"# Note {number}\n\n{'word ' * number}\n" for number in range(260)})
    project.write({"AGENTS.md": "# Guide\n\n[Tides](sea/tides.md)\n", "sea/tides.md": GUIDE})
    agent(project).page("notes/7.md")
    site = site_of(project)
    tree = Page(site.get("/tree"))
    for label in ("262 Documents", "261 Never read", "260 Unreachable"):
        first = tree.address(label)
        names = listed(site, first) + listed(site, Page(site.get(first)).address("Next →"))
        assert len(set(names)) == len(names) == int(label.split()[0])
    assert listed(site, Page(site.get("/tree?path=sea")).address("1 Never read")) == ["sea/tides.md"]
    assert listed(site, show="unread")[0] == "notes/259.md" and listed(site, sort="reads")[0] == "notes/7.md"
    assert listed(site, q="NOTE 25", sort="path")[:3] == ["notes/25.md", "notes/125.md", "notes/225.md"]
    by_path = Page(site.get("/documents?q=25&sort=path"))
    assert listed(site, by_path.address("Path ↑"))[0] == "notes/259.md"
    assert "Clear the search" in Page(site.get("/documents?q=zebra")).words
    refused = [site.get(f"/documents?{query}").status_code for query in ("show=x", "sort=x", "skip=-1", "under=x")]
    assert refused == [400, 400, 400, 404]


def test_a_huge_document_comes_in_pages_and_an_id_opens_the_right_one(project):
    text = "".join(f"## Part {number}\n\n{'tide ' * 400}\n\n" for number in range(200))
    project.write({"huge.md": text})
    site = site_of(project)
    pages = [site.get("/document", params={"id": "huge.md", "page": number}) for number in range(1, 6)]
    assert max(len(page.text) for page in pages) < 200_000
    assert "\n\n".join(piece for page in pages for piece in text_of(page)) + "\n\n" == text
    assert {"named", "section-part-170"} <= set(opened(site, "huge.md#part-170").ids)
    assert "section-part-199" in opened(site, "huge.md:799").ids
    assert "Page 5 of 5" in opened(site, "huge.md", page=99).words


def test_secret_values_and_private_files_are_never_shown(project):
    index = "# Index\n\n- [Settings](settings.yaml): settings\n- [Mine](mine.md): mine\n"
    project.write({"INDEX.md": index, "settings.yaml": "host: quay\npassword: hunter2hunter2\n"})
    project.write({"keys.md": f"# Keys\n\nUse {TOKEN} here.\n", ".env": "A=marmalade\n", "hidden.md": "marmalade\n"})
    project.write({"mine.md": "# Zebra\n\n## Vault\n\nMarmalade.\n"}).git("init")
    agent(project, "while public").page("mine.md")
    project.write({".gitignore": "mine.md\nhidden.md\n"})
    site = site_of(project)
    assert text_of(site.get("/document?id=settings.yaml")) == ["host: quay\npassword: [redacted]"]
    keys = opened(site, "keys.md").words
    assert "Use [redacted] here" in keys and "gets them as they are" in keys
    reasons = {"mine.md": "is private", ".env": "like a secret", "hidden.md": "ignored by git", "../x.md": "outside"}
    for name, reason in reasons.items():
        response = site.get("/document", params={"id": name})
        assert reason in Page(response).words and not re.search("zebra|vault|marmalade", response.text, re.I)
    assert "Zebra" not in site.get("/documents").text and listed(site, q="zebra") == []
    assert site.get("/document", params={"id": "a\0b"}).status_code == 400


@pytest.mark.both_engines
def test_a_moved_document_keeps_its_calls_and_names_its_likely_new_place(project):
    project.write({"tides.md": GUIDE, "sea/README.md": "# Sea\n"})
    agent(project).page("tides.md#neap")
    (project.root / "tides.md").rename(project.root / "sea/tides.md")
    site = site_of(project)
    page = opened(site, "tides.md#neap")
    assert "moved or deleted" in page.words and "similar name sea/tides.md" in page.words
    assert "/call?id=1" in dict(page.links) and listed(site, show="gone") == ["tides.md"]
    assert "nothing by this name" in opened(site, "never.md").words
    assert "entry-sea/tides.md" in opened(site, "sea/").ids


def test_sections_and_code_lead_to_each_other_by_each_kind_of_evidence(project):
    sections = {"Named": "See `src/moon.py`.", "Defined": "Call `predict_tide`.", "Cited": "Text.", "Changed": "Old."}
    text = "# Tides\n\n" + "".join(f"## {heading}\n\n{body}\n\n" for heading, body in sections.items())
    code = {"src/moon.py": "", "src/table.py": "def predict_tide(): ...\n", "src/clock.py": "# See tides.md#cited\n"}
    project.write({"tides.md": text, **code, "lib/gauge.py": "", "src/other.py": "marmalade = 1\n"}).commit()
    project.write({"tides.md": text.replace("Old.", "New words."), "lib/gauge.py": "depth = 1\n"}).commit()
    site = site_of(project.read_history())
    words = opened(site, "tides.md").words
    for evidence in (
        "src/moon.py #named : names it",
        "src/table.py #defined : names predict_tide",
        "src/clock.py #cited : cited in it",
        "lib/gauge.py #changed : changed with it in 1 commit",
    ):
        assert evidence in words
    assert "other.py" not in words and "marmalade" not in opened(site, "src/other.py").words
    assert "tides.md#defined names predict_tide" in opened(site, "src/table.py").words


def test_editions_and_the_documents_of_a_source_have_pages(project, tmp_path):
    project.write(
        {f"docs/{version}/{name}.md": f"{GUIDE}\n{name} {version}\n" for version in ("v1", "v2") for name in "abc"}
    )
    Project(tmp_path.parent / f"{tmp_path.name}-book").write({"README.md": "[Tides](sea/a.md)\n", "sea/a.md": GUIDE})
    project.configure(f'[sources.book]\npath = "{tmp_path.as_posix()}-book"\n')
    assert project.cli("trust", "--yes").returncode == 0
    agent(project).page("book:sea/a.md#neap")
    site = site_of(project)
    assert "docs/v2/a.md is offered in its place" in opened(site, "docs/v1/a.md").words
    assert listed(site, show="editions", sort="path") == [f"docs/v1/{name}.md" for name in "abc"]
    page = opened(site, "book:sea/a.md#neap")
    assert "sent 1 time" in page.words and "Linked from book:README.md" in page.words and "named" in page.ids
    assert "entry-book%3A/sea/a.md" in opened(site, "book:sea").ids
    assert "Documents 6" in Page(site.get("/tree")).words and "In sources 2" in Page(site.get("/tree")).words
    assert listed(site, show="unread", under="book:") == ["book:README.md"]
