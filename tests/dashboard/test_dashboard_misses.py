"""The pages on routing: what it missed, which pointers were used, and why a result won."""

import html
import re
import time

import pytest
from dashboard.launching import agent
from starlette.testclient import TestClient

from context_mcp.base.locations import Locations
from context_mcp.core.workspace import Workspace
from context_mcp.dashboard.app import create_app
from context_mcp.repository import ReadOperations
from context_mcp.store.ledger import LedgerRow, new_uid, record
from context_mcp.store.stretches import STRETCH_ROWS

REFUNDS = "experts/billing/refunds.md"
PROMPT = "Does a partial refund keep the card fee?"
MISSED = "shopper wants their dosh returned"
POND = {
    "AGENTS.md": "# Guide\n\n|When working on|Read|\n|-|-|\n|pumps, filters|[pumps](docs/pumps.md)|\n",
    "docs/pumps.md": "# Pumps\n\nRinse the impeller weekly.\n",
    "docs/fish.md": "# Fish\n\nFeed the koi pellets at dawn.\n",
    "docs/plants.md": "# Plants\n\nDivide the lilies in spring.\n",
}


def site_of(project):
    return TestClient(create_app(Workspace(Locations(project.root)), lambda _request: None))


def words(markup):
    return " ".join(
        html.unescape(re.sub(r"<[^>]+>", "", re.sub(r"</?(?:d[dt]|br|li|h3)\b[^>]*>", " ", markup))).split()
    )


def articles(site, url, **query):
    page = site.get(url, params=query or None)
    assert page.status_code == 200, page.text
    return [words(found) for found in re.findall(r"<article.*?</article>", page.text, re.S)]


def href(page, label):
    return html.unescape(re.search(rf'<a href="([^"]*)"[^>]*>{label}', page.text)[1])


def miss(project, conversation, task, path, principal=None):
    workspace = Workspace(Locations(project.root))
    caller = workspace.local_caller("tool", conversation)
    reader = ReadOperations(workspace, caller._replace(principal=principal or caller.principal))
    reader.route(task)
    if path:
        assert reader.page(path).error is None


@pytest.mark.both_engines
def test_a_miss_says_what_was_opened_and_following_its_advice_mends_it(project):
    project.write(POND)
    miss(project, "a", "the water is murky green", "docs/pumps.md")
    miss(project, "b", "The water is murky green!", "docs/pumps.md")
    miss(project, "c", "feed the koi pellets", "docs/plants.md")
    miss(project, "d", "rinse the impeller", "docs/pumps.md")
    miss(project, "e", "heron deterrent", "")
    site = site_of(project)
    murky, heron, koi = articles(site, "/misses")
    assert "2 times" in murky and "no confident match" in murky and "Then opened docs/pumps.md" in murky
    assert "No document has “heron”, “deterrent”" in heron
    assert "Offered docs/fish.md Then opened docs/plants.md" in koi and "front matter of docs/plants.md" in koi
    assert "Calls of route 5 Missed 4" in words(site.get("/misses").text)

    phrase = re.search(r"Add “(.*?)” to its entry at AGENTS.md:5", murky)[1]
    project.write({"AGENTS.md": POND["AGENTS.md"].replace("filters", f"filters, {phrase}")})
    assert "routed now" in articles(site, "/misses")[0]
    assert "is number 1" in words(site.get(href(site.get("/misses"), "See why")).text)


@pytest.mark.both_engines
def test_misses_sort_and_filter_in_the_url(project):
    project.write({**POND, "docs/long.md": "# Long\n\n" + "Gravel settles slowly. " * 200})
    for name in "ab":
        miss(project, name, "heron deterrent", "", "ana")
    miss(project, "c", "winter netting", "docs/long.md", "ben")
    miss(project, "d", "feed the koi pellets", "docs/plants.md", "ben")
    miss(project, "a", "rinse the impeller", "docs/pumps.md", "ben")  # The same name, in another's conversation.
    site = site_of(project)

    def firsts(**query):
        return " ".join(text.split()[0] for text in articles(site, "/misses", **query))

    assert firsts() == "heron feed winter"
    assert firsts(sort="latest") == "feed winter heron"
    assert firsts(sort="cost").startswith("winter")
    assert (firsts(show="nothing"), firsts(show="opened")) == ("heron winter", "feed winter")
    assert (firsts(principal="ana"), firsts(q="LONG.md"), firsts(q="%")) == ("heron", "winter", "")
    for url in ("/misses", "/pointers"):
        asked = ("sort=x", "show=x", "skip=-1", "before=999")
        assert [site.get(f"{url}?{query}").status_code for query in asked] == [400, 400, 400, 404]


def test_the_page_and_upkeep_name_the_same_misses_when_several_sections_are_paged_at_once(project):
    project.write(POND)
    reader = agent(project)
    reader.route("feed the koi pellets")
    assert reader.page("docs/fish.md", more=["docs/plants.md"]).error is None
    assert "Then opened docs/plants.md" in articles(site_of(project), "/misses")[0]
    assert "route missed them: docs/plants.md (1)" in project.cli("upkeep", "--force").stdout


def test_a_long_list_of_misses_goes_on_and_keeps_its_filter(project):
    project.write(POND)
    reader = agent(project)
    for number in range(22):
        reader.route(f"heron {number}")
    reader.route("otter")
    site = site_of(project)
    first = site.get("/misses?q=heron")
    assert (first.text.count("<article"), len(articles(site, href(first, "More")))) == (20, 2)


@pytest.mark.both_engines
def test_without_text_the_pages_say_what_they_cannot_know(harbour):
    harbour.configure("record_text = false")
    miss(harbour, "a", MISSED, "docs/ops/deploying.md")
    harbour.hook("UserPromptSubmit", prompt=PROMPT)
    site = site_of(harbour)
    (missed,) = articles(site, "/misses")
    assert "Task not recorded" in missed and "Then opened docs/ops/deploying.md" in missed
    assert "record_text is off" in words(site.get("/misses").text)
    assert REFUNDS in articles(site, "/pointers", q="refunds.md")[0]
    assert "is not known" in site.get("/pointers").text and "card fee" not in site.get("/pointers").text


@pytest.mark.both_engines
def test_a_long_ledger_is_read_in_stretches_and_nothing_is_lost_between_them(project):
    project.write(POND)
    start = time.time() - 600

    def row(at, conversation, surface, tool, sections, outcome="ok", arguments=None):
        where = new_uid(), start + at, "ana", conversation, 1, surface, tool, "", sections
        return LedgerRow(*where, 10, 600, True, 1.0, outcome, arguments, None)

    with Workspace(Locations(project.root)).store.transaction() as connection:
        record(connection, row(0, "a", "hook", "pointers", ["docs/pumps.md#pumps"]))
        record(connection, row(1, "a", "tool", "route", [], "no match", {"task": "murky water"}))
        record(connection, row(2, "a", "tool", "page", ["docs/pumps.md#pumps"]))
        for number in range(STRETCH_ROWS - 1):
            record(connection, row(3 + number / 100, "b", "tool", "open_manifest", []))
    site = site_of(project)
    for url, said in (("/misses", "Then opened docs/pumps.md"), ("/pointers", "1 used, 0 ignored")):
        assert articles(site, url) == []
        (found,) = articles(site, href(site.get(url), "Earlier calls"))
        assert said in found


@pytest.mark.both_engines
def test_pointers_are_used_only_by_a_later_read_in_their_own_window(harbour):
    agent(harbour, "other").page(REFUNDS)
    pushed = harbour.hook("UserPromptSubmit", prompt=PROMPT, session_id="follows")["additionalContext"]
    harbour.hook("UserPromptSubmit", prompt=PROMPT, session_id="ignores")
    section = re.findall(r"(?m)^- (\S+)", pushed)[0]
    agent(harbour, "follows").page(section)
    site = site_of(harbour)
    best = articles(site, "/pointers", sort="opened")[0]
    assert best.startswith(f"{section} 1 used, 1 ignored") and PROMPT in best
    totals = harbour.json("spend")["pointers"]["pointers"]
    assert f"Used after a prompt {totals['opened']} of {totals['pushed']}" in words(site.get("/pointers").text)
    assert articles(site, "/pointers", show="files") == []


def test_a_sources_document_can_be_missed_and_private_or_personal_text_is_not_shown(project, tmp_path, home):
    for name, text in (("handbook", "# Leave\n\nAsk a week ahead.\n"), ("diary", "# Marmalade\n\nKeep it cold.\n")):
        (tmp_path / name).mkdir()
        (tmp_path / name / "page.md").write_text(text, encoding="utf-8")
    project.write(
        {**POND, "notes.md": "# Zebra vault\n\nThe zebra vault opens at noon. [quagga gruel](docs/fish.md)\n"}
    )
    project.configure(f"include = ['notes.md']\n[sources.handbook]\npath = '{tmp_path / 'handbook'}'").git("init")
    assert project.cli("trust", "--yes").returncode == 0
    assert project.cli("source", "add", "diary", tmp_path / "diary", "--user").returncode == 0
    assert "notes.md#" in project.hook("UserPromptSubmit", prompt="when does the zebra vault open")["additionalContext"]
    project.write({".gitignore": "notes.md\n"})
    miss(project, "a", "sabbatical rules", "handbook:page.md")
    miss(project, "b", "keep marmalade cold", "docs/fish.md")
    miss(project, "c", "heron deterrent", "notes.md")
    site = site_of(project)
    heron, sabbatical = articles(site, "/misses")
    assert "notes.md" not in heron
    assert "Then opened handbook:page.md" in sabbatical and "belongs in the source handbook" in sabbatical
    assert "zebra-vault" not in site.get("/pointers").text
    assert "gruel" not in site.get("/try", params={"task": "quagga koi pellets"}).text


def test_a_task_stays_text(project):
    project.write(POND)
    hostile = '"><b class=planted>heron'
    miss(project, "a", hostile, "docs/fish.md", hostile)
    site = site_of(project)
    for url, names in (("/misses", "q principal"), ("/pointers", "q principal"), ("/try", "task files expect")):
        page = site.get(url, params=dict.fromkeys(names.split(), hostile))
        assert page.status_code == 200 and "planted" in page.text and "<b class" not in page.text


def test_scores_are_on_one_scale_and_add_up(harbour):
    task = "partial refund card fee cashback"
    page = site_of(harbour).get("/try", params={"task": task}).text
    results = re.findall(r"<article.*?</article>", page, re.S)
    scores = [float(re.search(r'score">(.*?)<', result)[1]) for result in results]
    explained = [section["score"] for section in harbour.api.route(task, explain=True).meta["sections"]]
    assert scores[:5] == pytest.approx(explained[:5], abs=0.006)
    for result, score in zip(results, scores, strict=True):
        assert sum(map(float, re.findall(r'"number">(.*?)<', result))) == pytest.approx(score, abs=0.04)
        bars = re.findall(r'class="(\w+)" x=".*?" width="(.*?)%"', result)
        length = sum(-float(width) if tone == "over" else float(width) for tone, width in bars)
        assert length == pytest.approx(100 * score / max(scores), abs=1.5)


def test_a_result_shows_the_words_and_links_that_matched(project):
    project.write({**POND, "docs/fish.md": POND["docs/fish.md"] + "\nSee [clearing sludge](pumps.md).\n"})
    site = site_of(project)
    best = articles(site, "/try", task="pumps impellre sludge filters")[0]
    assert re.search(r"headings or path pumps In its text impellre → impel\w* Lacks sludge filters", best)
    assert "docs/fish.md:5 links to it with “clearing sludge”" in best and "AGENTS.md routes “" in best

    def expected(path):
        return words(site.get("/try", params={"task": "rinse the impeller", "expect": path}).text)

    assert "holds none of the task's words" in expected("docs/plants.md")
    assert "is number 1" in expected("docs/pumps.md")


def test_the_box_shows_what_the_real_hooks_push_and_changes_nothing_in_the_store(harbour):
    harbour.write(
        {
            "src/tides.py": "def slack_water():\n    return 1\n",
            "docs/tides.md": "# Tides\n\n## Slack\n\n`src/tides.py` has `slack_water`, which says when to sail.\n",
        }
    )
    site = site_of(harbour)

    def pushes(**query):
        page = site.get("/try", params=query).text
        return [words(text) for text in re.findall(r'<pre class="push">(.*?)</pre>', page, re.S)]

    for_prompt, for_file = pushes(task=PROMPT), pushes(files="src/tides.py")
    with Workspace(Locations(harbour.root)).store.transaction(write=False) as connection:
        for table in ("ledger", "windows", "sent"):
            assert connection.execute(f"SELECT 1 FROM {table}").fetchall() == []
    read = {"tool_name": "Read", "tool_input": {"file_path": str(harbour.root / "src/tides.py")}}
    real = harbour.hook("UserPromptSubmit", prompt=PROMPT), harbour.hook("PostToolUse", **read)
    assert for_prompt + for_file == [" ".join(answer["additionalContext"].split()) for answer in real]
    assert "src/tides.py" in articles(site, "/pointers", show="files")[0]


@pytest.mark.parametrize(
    ("query", "config", "reason"),
    [
        ({"task": "ok, commit and push"}, "", "has no subject"),
        ({"task": "heron deterrent"}, "", "No section matches"),
        ({"task": "sunrise photos at dawn for the newsletter"}, "", "shares too little"),
        ({"task": "working guide filters"}, "", "Clients load this file"),
        ({"task": "rinse the impeller"}, "[hooks]\npointers = false", "hooks.pointers is off"),
        ({"task": "rinse the impeller"}, "[budget]\npushed = 0", "budget.pushed is 0"),
        ({"task": "rinse the impeller", "client": "cursor"}, "", "passes nothing"),
        ({"files": "../elsewhere.py"}, "", "no such file"),
        ({"files": "docs/fish.md"}, "", "Only source code"),
    ],
)
def test_the_box_says_why_a_hook_would_be_silent(project, query, config, reason):
    project.write(POND)
    project.configure(config)
    page = site_of(project).get("/try", params=query)
    assert reason in words(page.text) and 'class="push"' not in page.text


def test_the_box_shows_shared_memories_and_nobodys_own(project):
    project.write(POND)
    assert project.cli("memory", "add", "fact", "The impeller spare is in my locker").returncode == 0
    assert project.cli("memory", "add", "fact", "The impeller spare costs ten pounds", "--shared").returncode == 0
    assert "locker" in project.api.route("impeller spare").text
    page = site_of(project).get("/try", params={"task": "impeller spare"}).text
    assert page.count("ten pounds") == 2 and "locker" not in page
