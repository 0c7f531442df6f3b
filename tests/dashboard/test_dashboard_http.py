import html
import re
import socket
from itertools import combinations

import pytest
from dashboard.launching import PAGES, agent, launched
from hypothesis import given
from hypothesis import strategies as st
from starlette.applications import Starlette
from starlette.routing import Mount
from starlette.testclient import TestClient

from context_mcp.base.locations import Locations
from context_mcp.core.workspace import Workspace
from context_mcp.dashboard.app import create_app
from context_mcp.dashboard.tree_page import Box, squarify


def mounted(project):
    """As a server that has its own authentication would mount it."""
    app = create_app(Workspace(Locations(project.root)), lambda _request: None)
    return TestClient(Starlette(routes=[Mount("/ops", app)]), base_url="http://testserver/ops")


def words(response):
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", response.text)).split())


def test_every_route_needs_the_token_and_this_host_and_origin(project):
    with launched(project) as site:
        assert site.base.startswith("http://127.0.0.1:")
        for path in (*PAGES, "mark?of=overview", "static/style.css", "call?id=1", "nowhere"):
            assert site.get(path, Cookie="").status == 401
            assert site.get(path, Cookie=f"context-mcp-{site.port}=é").status == 401
            assert site.get(path, Host=f"other.invalid:{site.port}").status == 403
            for origin in ("http://other.invalid", "null", f"http://127.0.0.1:{site.port + 1}"):
                assert site.get(path, Origin=origin).status == 403
        assert site.get("?token=wrong", Cookie="").status == 401
        entry = site.get(f"?token={site.token}", Cookie="")
        assert (entry.status, entry.getheader("Location")) == (303, site.base)
        assert "HttpOnly" in entry.getheader("Set-Cookie") and "SameSite" in entry.getheader("Set-Cookie")
        page = site.get("", Origin=site.base.rstrip("/"))
        assert page.status == 200 and "default-src 'none'" in page.getheader("Content-Security-Policy")
        assert site.get("", method="POST").status == 405


def test_a_taken_port_is_refused_in_words(project):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = project.cli("dashboard", "--no-open", "--port", taken.getsockname()[1])
    assert (done.returncode, done.stdout) == (1, "") and "Leave out --port" in done.stderr


def test_an_empty_repository_says_what_to_do_and_links_keep_their_prefix(project):
    site = mounted(project)
    pages = {path: site.get(f"/{path}") for path in PAGES}
    for path, said in {
        "": "No conversations",
        "tree": "No documents",
        "plan": "No plan",
        "upkeep": "No report",
    }.items():
        assert said in pages[path].text
    missing = site.get("/static/none.css")
    links = {
        link for page in (*pages.values(), missing) for link in re.findall(r'(?:href|src|poll)="(/.*?)"', page.text)
    }
    assert all(link.startswith("/ops/") for link in links)
    assert {site.get(f"http://testserver{link}").status_code for link in links - {"/ops/mark"}} == {200}
    asked = ("/call?id=9", "/call?id=x", "/conversation?name=none", "/?before=-1")
    assert [site.get(path).status_code for path in asked] == [404, 400, 404, 400]
    project.configure("budget = ")
    assert "config.toml" in site.get("/").text


def test_the_try_box_gives_the_reply_of_route_and_records_nothing(harbour):
    site, task = mounted(harbour), "How much of a partial refund do they get?"
    page = site.get("/try", params={"task": task})
    assert "No conversations" in site.get("/").text
    shown = re.search(r'id="reply">(.*?)</pre>', page.text, re.S)[1]
    assert html.unescape(re.sub(r"</?a\b[^>]*>", "", shown)) == harbour.api.route(task).text
    assert "Words in the section" in page.text


def test_no_page_shows_the_text_of_a_private_file(harbour):
    harbour.write({"CLAUDE.local.md": "# Mine\n\n## Zebra vault\n\nThe marmalade is kept cold.\n"})
    harbour.configure('include = ["CLAUDE.local.md"]').git("init")
    agent(harbour, "while public").page("CLAUDE.local.md")
    harbour.write({".gitignore": "CLAUDE.local.md\n"})
    assert "kept cold" in agent(harbour).page("CLAUDE.local.md").text
    site = mounted(harbour)
    for path in (*PAGES, "call?id=1", "call?id=2", "try?task=marmalade", "tree?path=CLAUDE.local.md"):
        page = site.get(f"/{path}")
        assert page.status_code == 200 and not re.search("zebra|kept cold", page.text, re.I)


def test_the_tree_tells_read_from_never_read_and_unreachable_and_follows_edits(project):
    project.write({"AGENTS.md": "# Guide\n\n[a](a.md) [b](b.md)\n", **{f"{n}.md": f"# {n}\n\nText.\n" for n in "abc"}})
    agent(project).page("a.md")
    site = mounted(project)
    looks = dict(map(reversed, re.findall(r'class="tile (.*?)".*?path=(.*?)"', site.get("/tree").text)))
    assert [looks[f"{name}.md"] for name in "abc"] == ["heat-1", "heat-0", "heat-0 unreachable"]
    mark = site.get("/mark?of=drift").text
    assert site.get("/mark?of=drift").text == mark and "gone.md" not in site.get("/drift").text
    project.write({"AGENTS.md": "# Guide\n\n[a](a.md) [b](b.md) [c](c.md) [gone](gone.md)\n"})
    assert site.get("/mark?of=drift").text != mark
    assert "Unreachable 0" in words(site.get("/tree"))
    assert "gone.md" in site.get("/drift").text


def test_long_lists_go_on_over_pages_and_the_window_still_adds_up(project):
    project.write({f"notes/{number}.md": f"# Note {number}\n" for number in range(105)})
    reader, site = agent(project), mounted(project)
    spent = sum(reader.page(f"notes/{number}.md").meta["tokens"] for number in range(105))
    timeline = html.unescape(re.search(r'href="/ops(/conversation.*?)"', site.get("/").text)[1])
    assert f"Window 1 {spent:,} of" in words(site.get(timeline))
    for path, row in ((timeline, 'id="call-'), ("/tree?path=notes", 'id="entry-')):
        first = site.get(path).text
        second = site.get(html.unescape(re.search(r'href="/ops([^"]*)" rel="next"', first)[1])).text
        assert (first.count(row), second.count(row)) == (100, 5)


@given(st.lists(st.integers(1, 10**6), min_size=1, max_size=30))
def test_tiles_fill_the_map_in_proportion_without_overlap(weights):
    weights.sort(reverse=True)
    boxes = list(squarify(weights, Box(0, 0, 600, 400)))
    assert [box.width * box.height for box in boxes] == pytest.approx([240_000 * one / sum(weights) for one in weights])
    assert all(box.x + box.width < 600.01 and box.y + box.height < 400.01 for box in boxes)
    for a, b in combinations(boxes, 2):
        assert b.x > a.x + a.width - 0.01 or b.y > a.y + a.height - 0.01
