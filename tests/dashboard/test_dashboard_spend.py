"""Reads, spend over time, the calls behind each figure, and conversations with their subagents."""

import html
import re
import sqlite3
import time
from contextlib import closing
from datetime import date, timedelta
from pathlib import Path

import pytest
from dashboard.launching import agent
from starlette.testclient import TestClient

from context_mcp.base.caller import Cancellation
from context_mcp.base.locations import Locations
from context_mcp.core.workspace import Workspace
from context_mcp.dashboard.app import create_app
from context_mcp.repository import ReadOperations
from context_mcp.store import days, ledger, usage
from context_mcp.store.database import open_store

BACKUPS = "docs/ops/database/backups.rst"
TODAY = date.today()


def site_of(project):
    return TestClient(create_app(Workspace(Locations(project.root)), lambda _request: None))


def words(response):
    assert response.status_code == 200, response.text
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", response.text)).split())


def use_of(project):
    with closing(open_store(Locations(project.root))) as store, usage.reading(store) as connection:
        return usage.document_use(connection)


def assert_agrees_with_spend(project):
    groups = project.json("spend", "--by", "document", "--last", "0")["groups"]
    reported = {group["document"]: (group["appearances"], group["tokens"]) for group in groups if group["document"]}
    assert {path: use[:2] for path, use in use_of(project).items() if use.sent} == reported


def listed_calls(site, url):
    """The ids on every page of a list of calls."""
    found = []
    while url:
        page = site.get(url)
        assert page.status_code == 200, page.text
        found += map(int, re.findall(r'id="call-(\d+)"', page.text))
        url = html.unescape("".join(re.findall(r'href="([^"]*)" rel="next"', page.text)))
    return found


def fill(project, count, conversations=48):
    """Calls over five days, from two principals and two clients. Returns the rows by their ids."""
    rows = {}
    for number in range(1, count + 1):
        tool = ("page", "route", "file_pointers")[number % 3]
        sections = [f"d{number % 8}.md#a", f"d{number % 5}.md#b"]
        rows[number] = ledger.LedgerRow(
            *(str(number), days.start_of(TODAY - timedelta(days=4 - (number - 1) * 5 // count)) + number / 100),
            *(
                ("ana", "ben")[number % 2],
                f"c{number % conversations}",
                1,
                "tool",
                tool,
                ("", "billing")[number % 7 == 0],
            ),
            *(sections, 10 + number * 37 % 101, 600, True, 1.0, "ok", {"task": f"Task {number} 100%"}, "Text"),
            client=("claude", "codex", "")[number // 2 % 3],
            sent={} if tool == "file_pointers" else dict(zip(sections, (3, 1), strict=True)),
        )
    with closing(open_store(Locations(project.root))) as store, store.transaction() as connection:
        for row in rows.values():
            ledger.record(connection, row)
    return rows


@pytest.mark.both_engines
@pytest.mark.parametrize("record_text", ["true", "false"])
def test_a_quoted_passage_is_a_read_and_a_name_is_not(harbour, record_text):
    harbour.configure(f"record_text = {record_text}")
    replies = [
        agent(harbour, "one").route("restore the database from a backup", budget=2000),
        agent(harbour, "two").route("does a partial refund return the card fee", budget=220),
    ]
    sections = [section for reply in replies for section in reply.meta["sections"]]
    quoted = {section["path"] for section in sections if section["passages"] or section["whole"]}
    named = {section["path"] for section in sections} - quoted
    use = use_of(harbour)
    assert BACKUPS in quoted and named
    assert {path for path in use if use[path].sent} == quoted
    assert {(use[path].tokens, bool(use[path].listed)) for path in named} == {(0, True)}
    assert sum(one.tokens for one in use.values()) == sum(reply.meta["tokens"] for reply in replies)
    assert not any("sent_tokens" in section for section in sections)
    assert_agrees_with_spend(harbour)
    site = site_of(harbour)
    assert listed_calls(site, f"/calls?document={BACKUPS}&use=read") == [1]
    assert listed_calls(site, f"/calls?document={min(named)}&use=read") == []
    assert listed_calls(site, f"/calls?document={min(named)}&use=listed")
    assert f"Text sent from {BACKUPS}" in words(site.get("/call?id=1"))


def test_every_surface_that_sends_text_counts(project):
    project.write(
        {
            "AGENTS.md": "# Guide\n\nSee [the pond](docs/pond.md).\n",
            "docs/pond.md": "# Pond\n\n## Feeding the koi\n\nFeed the koi pellets twice a day in summer.\n",
            "docs/tone.md": "# Tone\n\nBe brief.\n",
            "docs/safety.md": "# Safety\n\nNever push to main.\n",
            "docs/release.md": "# Release\n\nTag it first.\n",
            "billing/EXPERT.md": "# Billing\n\nInvoices.\n",
            ".claude/rules/sql.md": "---\npaths: ['*.sql']\n---\n# SQL\n\nName every column.\n",
        }
    )
    project.configure(
        '[[boot.entries]]\nsection = "docs/tone.md"\n\n[[snippets]]\nname = "safety"\nsection = "docs/safety.md"\n'
    )
    surfaces = {
        "docs/tone.md": lambda: agent(project).boot(),
        "billing/EXPERT.md": lambda: agent(project).open_manifest("billing"),
        ".claude/rules/sql.md": lambda: agent(project).route("zebra", files=["a.sql"]),
        "docs/safety.md": lambda: project.cli("brief", "zebra"),
        "docs/pond.md": lambda: project.hook("UserPromptSubmit", prompt="How often do I feed the koi pellets?"),
    }
    for path, send in surfaces.items():
        assert not use_of(project).get(path, (0,))[0]
        send()
        assert use_of(project)[path].sent == 1, path
    for _ in range(2):  # The second reply only says that it was already sent.
        agent(project).page("docs/release.md")
    assert use_of(project)["docs/release.md"].sent == 1
    assert_agrees_with_spend(project)
    assert "claude" in {group["client"] for group in project.json("spend", "--by", "client")["groups"]}


@pytest.mark.embedded
def test_the_rows_of_the_last_release_are_summed_again(harbour):
    path = Path(Locations(harbour.root).store)
    path.parent.mkdir(parents=True)
    with closing(sqlite3.connect(path)) as store:
        store.executescript((Path(__file__).parents[1] / "contract/stores/10.sql").read_text(encoding="utf-8"))
        store.execute("UPDATE ledger SET principal = ''")
        store.commit()
    assert_agrees_with_spend(harbour)
    site = site_of(harbour)
    assert 1 in listed_calls(site, "/calls?document=experts/billing/refunds.md&use=sent")  # A route, with quotes.
    total = harbour.json("spend")["total_tokens"]
    assert re.search(rf"Tokens sent ~?{total:,} ", words(site.get("/spend?days=all&by=client")))


@pytest.mark.both_engines
def test_a_call_that_is_cancelled_after_it_was_summed_leaves_the_sums(project):
    project.write({"a.md": "# A\n\nText.\n"})
    workspace, cancellation = Workspace(Locations(project.root)), Cancellation()
    ReadOperations(workspace, workspace.local_caller("tool", "one")._replace(cancellation=cancellation)).page("a.md")
    assert use_of(project)["a.md"].sent == 1
    cancellation.cancel(refund=True)
    cancellation.take_back()
    assert use_of(project) == {}
    assert "Tokens sent 0 " in words(site_of(project).get("/spend"))


@pytest.mark.both_engines
@pytest.mark.parametrize("split", days.SPLITS)
def test_each_part_of_the_chart_agrees_with_spend_and_leads_to_its_calls(project, split):
    fill(project, 120)
    site = site_of(project)
    first, last = TODAY - timedelta(days=3), TODAY - timedelta(days=2)
    report = project.json("spend", "--by", f"day,{split}", "--since", str(first), "--until", str(last))
    groups = {(group["day"], group[split] or "(none)"): group for group in report["groups"]}
    page = site.get("/spend", params={"by": split, "since": first, "until": last})
    pieces = re.findall(r'href="([^"]*)" tabindex="-1"><title>.*?: ([\d,]+) tokens', page.text)
    assert sum(int(tokens.replace(",", "")) for _, tokens in pieces) == report["total_tokens"] > 0
    for url, tokens in pieces:
        if url.startswith("/calls"):
            asked = site.build_request("GET", html.unescape(url)).url.params
            group = groups[asked["since"], asked[split]]
            assert int(tokens.replace(",", "")) == group["tokens"]
            assert len(listed_calls(site, html.unescape(url))) == group.get("appearances", group["calls"])


@pytest.mark.both_engines
def test_lists_sort_by_cost_and_filter_over_all_their_pages(project):
    rows = fill(project, 600)
    site = site_of(project)
    choices = {
        "": lambda row: True,
        "tool=page&principal=ben": lambda row: (row.tool, row.principal) == ("page", "ben"),
        "client=(none)&days=2": lambda row: not row.client and row.at >= days.start_of(TODAY - timedelta(days=1)),
        "conversation=c4&principal=ana": lambda row: row.conversation == "c4",
        "document=(none)": lambda row: not row.sent,
        "tool=none-such": lambda row: False,
    }
    for query, is_chosen in choices.items():
        latest = [number for number in reversed(rows) if is_chosen(rows[number])]
        assert listed_calls(site, f"/calls?{query}") == latest
        assert listed_calls(site, f"/calls?{query}&sort=cost") == sorted(latest, key=lambda one: -rows[one].tokens)
    sent = [number for number in reversed(rows) if "d1.md#b" in rows[number].sent]
    assert listed_calls(site, "/calls?section=d1.md%23b&use=read") == sent
    assert sorted(listed_calls(site, "/calls?section=d1.md%23b&use=read&sort=cost"), reverse=True) == sent

    def conversations(query):
        return re.findall(r'id="of-\w+:(\w+)"', site.get(f"/?{query}").text)

    groups = project.json("spend", "--by", "conversation")["groups"]
    spent = {group["conversation"]: group["tokens"] for group in groups}
    listed = [name for skip in (0, 20, 40) for name in conversations(f"sort=cost&skip={skip}")]
    assert [spent[name] for name in listed] == list(spent.values())
    assert conversations("q=TASK+17+100%25") == conversations("q=c17&principal=ben") == ["c17"]
    assert conversations("q=c17&principal=ana") == conversations("q=c_7") == []


@pytest.mark.parametrize("sort", ["latest", "cost"])
def test_a_search_of_very_many_conversations_says_what_it_covered_and_goes_on(project, sort):
    fill(project, 3100, conversations=4000)
    site = site_of(project)
    first = site.get("/", params={"q": "Task 7 100%", "sort": sort})
    assert "No conversation matches" in words(first) and "covered 3,000" in words(first)
    earlier = site.get(html.unescape(re.search(r'href="([^"]*)">Search earlier', first.text)[1]))
    assert re.findall(r'id="of-\w+:(\w+)"', earlier.text) == ["c7"] and "covered" not in words(earlier)


@pytest.mark.parametrize(
    "url",
    ["/spend?by=moon", "/spend?since=soon", "/calls?since=2030-02-01&until=2030-01-01", "/?sort=x", "/calls?use=x"],
)
def test_a_bad_choice_is_explained(project, url):
    page = site_of(project).get(url)
    assert page.status_code == 400 and re.search("Choose from|Write it like|Swap the two dates", page.text)


@pytest.mark.skipif(not hasattr(time, "tzset"), reason="The time zone cannot be changed.")
def test_readers_in_different_time_zones_each_get_their_own_days(project, monkeypatch):
    rows = fill(project, 50)
    try:
        for zone in ("AAA+11", "BBB-5:30", "AAA+11"):
            monkeypatch.setenv("TZ", zone)
            time.tzset()
            with closing(open_store(Locations(project.root))) as store, usage.reading(store) as connection:
                found = days.by_day(connection, "principal", 0, time.time() + 10**6, ["ana"])
            expected = {date.fromtimestamp(row.at) for row in rows.values()}
            assert {day: spent.calls for day, _, spent in found} == dict.fromkeys(expected, 5)
    finally:
        monkeypatch.undo()
        time.tzset()


@pytest.mark.both_engines
def test_a_conversation_keeps_its_title_shows_its_id_and_counts_its_subagents(harbour):
    site, main = site_of(harbour), agent(harbour, "session-7")
    spent = main.route("refund a card fee").meta["tokens"]
    assert "refund a card fee" in words(site.get("/"))
    for _ in range(32):
        spent += main.page(BACKUPS).meta["tokens"]
    spent += main.route("roll back a release").meta["tokens"]
    own = agent(harbour, "session-7/scout").route("restore a backup").meta["tokens"]
    other = agent(harbour, "session-7-b").page(BACKUPS).meta["tokens"]
    front = site.get("/")
    assert front.text.count('class="row conversation"') == 2 and f"{other:,} in all" in words(front)
    assert re.search(rf"refund a card fee .* 1 subagent .* session-7 .* ~?{spent + own:,} in all", words(front))
    principal = Locations(harbour.root).principal
    page = words(site.get("/conversation", params={"principal": principal, "name": "session-7"}))
    assert re.search(rf"with subagents ~?{spent + own:,} .* subagent restore a backup scout", page)
    assert f"{TODAY.day} {TODAY:%b}, " in page.partition("Window 1")[2]
    child = words(site.get("/conversation", params={"principal": principal, "name": "session-7/scout"}))
    assert "subagent of refund a card fee" in child


def test_a_redacted_reply_says_that_the_agent_got_the_original(project):
    project.write({"a.md": "# A\n\nUse postgres://app:hunter2hunter2@db/app here.\n", "b.md": "# B\n\nText.\n"})
    assert "hunter2" in agent(project).page("a.md").text
    agent(project).page("b.md")
    first, second = (words(site_of(project).get(f"/call?id={number}")) for number in (1, 2))
    assert "The agent got the original" in first and "hunter2" not in first
    assert "original" not in second


def test_a_rule_that_became_private_is_not_shown_in_the_route_that_held_it(project):
    rule = ".claude/rules/sql.md"
    project.write({rule: "---\npaths: ['*.sql']\n---\n# Zebra vault\n\nThe marmalade is kept cold.\n"})
    project.configure(f'include = ["{rule}"]').git("init")
    assert "kept cold" in agent(project).route("columns", files=["a.sql"]).text
    project.write({".gitignore": f"{rule}\n"})
    for url in ("/call?id=1", "/calls"):
        assert not re.search("zebra|kept cold", words(site_of(project).get(url)), re.I)


def test_many_unsummed_rows_give_a_page_that_says_so_and_then_the_true_figures(project):
    total = sum(row.tokens for row in fill(project, 20_000).values())
    site = site_of(project)
    with closing(open_store(Locations(project.root))) as store:
        with store.transaction():  # Holds the summing back.
            waiting = site.get("/spend")
        assert "Adding up" in words(waiting) and "Tokens sent" not in waiting.text
        use_of(project)
    assert f'data-mark="{site.get("/mark?of=spend").text}"' not in waiting.text
    assert f"Tokens sent {total:,} " in words(site.get("/spend"))
