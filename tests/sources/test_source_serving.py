"""Sources as resources, in `spend` and on the dashboard, and how a server keeps them fresh without stalling."""

import asyncio
import html
import json
import re
import threading
import time
from contextlib import contextmanager

import pytest
from mcp import MCPError, types
from starlette.testclient import TestClient
from support import Project, ids

from context_mcp.base.caller import Caller
from context_mcp.base.locations import Locations
from context_mcp.core.workspace import Workspace
from context_mcp.dashboard.app import create_app
from context_mcp.repository import ReadOperations
from context_mcp.server.source_watchers import SourceWatchers
from context_mcp.server.watcher import Watcher
from context_mcp.tree.live import SWEPT_DOCUMENTS

DEADLINE_SECONDS = 60
LEAVE = "handbook:people/leave.md"


def eventually(condition):
    deadline = time.monotonic() + DEADLINE_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


async def completed(client, name, value):
    reference = types.PromptReference(type="ref/prompt", name="context")
    return (await client.complete(reference, {"name": name, "value": value})).completion.values


async def test_resources_and_completion_cover_sources(shop, notes):
    async with shop.client() as client:
        uris = {one.name: str(one.uri) for one in (await client.list_resources()).resources}
        assert uris[LEAVE] == f"context:///{LEAVE}" and "README.md" in uris
        assert "Dvorak" in (await client.read_resource(uris["me:profile.md"])).contents[0].text
        assert await completed(client, "within", "handbook") == ["handbook:", "handbook:security"]
        assert await completed(client, "section", "handbook:peo") == [LEAVE]
        assert await completed(client, "section", f"{LEAVE}#sab") == [f"{LEAVE}#sabbaticals"]


async def test_a_remote_client_has_no_personal_resource(shop, notes):
    async with shop.client(remote=True) as client:
        names = [one.name for one in (await client.list_resources()).resources]
        assert LEAVE in names and "me:profile.md" not in names
        assert await completed(client, "section", "me:") == await completed(client, "within", "me:") == []
        with pytest.raises(MCPError):
            await client.read_resource("context:///me:profile.md")


async def test_pages_of_resources_run_on_across_trees(project, handbook):
    handbook.write({f"bulk/{n}.md": f"# Item {n}\n" for n in range(520)})
    project.write({"a.md": "# A\n", "z.md": "# Z\n"}).configure('[sources.handbook]\npath = "../handbook"\n')
    project.cli("trust", "--yes"), project.cli("manifest", "handbook:")
    async with project.client() as client:
        first = await client.list_resources()
        second = await client.list_resources(cursor=first.next_cursor)
    names = [one.name for one in (*first.resources, *second.resources)]
    assert len(set(names)) == len(names) == 526 and second.next_cursor is None


async def test_a_client_hears_of_a_source_that_is_trusted_edited_and_withdrawn(project, handbook):
    project.configure('[sources.handbook]\npath = "../handbook"\n')
    uri = f"context:///{LEAVE}#sabbaticals"

    async def hear(events, wanted):
        async for event in events:
            if getattr(event, "uri", "list") == wanted:
                return

    async with (
        asyncio.timeout(DEADLINE_SECONDS),
        project.client(watch=True) as client,
        client.listen(resources_list_changed=True, resource_subscriptions=[uri]) as events,
    ):
        project.cli("trust", "--yes")
        await hear(events, "list")
        handbook.write({"people/leave.md": "# Leave\n\n## Sabbaticals\n\nA whole year.\n"})
        await hear(events, uri)
        assert "A whole year." in (await client.read_resource(uri)).contents[0].text
        project.cli("trust", "--revoke")
        await hear(events, "list")
        assert (await client.list_resources()).resources == []


@contextmanager
def serving(project):
    workspace = Workspace(Locations(project.root), wait_seconds=DEADLINE_SECONDS)
    root = Watcher(workspace, lambda *_: None, watch=True)
    sources = SourceWatchers(workspace, Caller(), root, lambda *_: None, watch=True)
    root.start(), sources.start()
    try:
        yield workspace
    finally:
        root.stopping.set()
        root.join(DEADLINE_SECONDS), sources.join(DEADLINE_SECONDS)


@pytest.mark.slow
def test_sources_that_are_large_together_are_not_swept_by_a_call_and_stay_fresh(project, handbook, tmp_path):
    files = {f"{n % 5}/{n}.md": f"# Item {n}\n" for n in range(SWEPT_DOCUMENTS // 2 + 10)}
    large = [Project(tmp_path / name).write(files) for name in ("one", "two")]
    project.configure("".join(f'[sources.{name}]\npath = "../{name}"\n' for name in ("one", "two", "handbook")))
    project.cli("trust", "--yes")
    with serving(project) as workspace:
        trees = [workspace.sources.open(entry, Caller()).live for entry in workspace.sources.of_repository()]
        eventually(lambda: all(live.watched for live in trees) and not trees[1].swept_documents)
        assert [live.swept_documents for live in trees] == [0, 0, SWEPT_DOCUMENTS]

        route = ReadOperations(workspace, Caller()).route
        handbook.write({"new.md": "# Narwhal\n"})
        assert ids(route("narwhal"))[0] == "handbook:new.md#narwhal"
        large[0].write({"fresh/new.md": "# Walrus\n"})
        eventually(lambda: "one:fresh/new.md#walrus" in ids(route("walrus")))


def test_a_source_that_keeps_stalling_is_no_longer_waited_for_until_it_recovers(shop, notes):
    workspace = Workspace(Locations(shop.root), wait_seconds=0.5)
    caller, sources = workspace.local_caller("api"), workspace.sources
    shop.api.route("index both")
    stalled = []

    def read(release):
        def reader(source):
            if source.entry.name == "handbook":
                stalled.append(threading.current_thread())
                release.wait(DEADLINE_SECONDS)

        reading = sources.read_each(sources.visible_to(caller), caller, reader)
        return [source.entry.name for source, _ in reading.values]

    for misses in (1, 2):
        release = threading.Event()
        assert read(release) == read(release) == ["me"]
        assert len(stalled) == misses  # No second job while the first hangs.
        release.set(), stalled[-1].join()
    assert read(release) == ["handbook", "me"]


def test_a_fault_in_one_source_stops_no_other(shop, notes):
    workspace = Workspace(Locations(shop.root), wait_seconds=DEADLINE_SECONDS)
    caller, sources = workspace.local_caller("api"), workspace.sources
    reading = sources.read_each(sources.visible_to(caller), caller, lambda source: {"me": 1}[source.entry.name])
    assert [value for _, value in reading.values] == [1]
    assert [(entry.name, error.brief) for entry, error in reading.errors] == [("handbook", "cannot be read")]


def test_spend_groups_by_a_sources_documents_and_experts(shop):
    shop.api.open_manifest("handbook:people")
    shop.api.page(f"{LEAVE}#sabbaticals"), shop.api.page(f"{LEAVE}:1-3"), shop.api.page("handbook:security/laptops.md")

    groups = shop.json("spend", "--by", "document")["groups"]

    assert {group["document"]: group["calls"] for group in groups if group["document"]} == {
        LEAVE: 2,
        "handbook:security/laptops.md": 1,
    }
    assert shop.json("spend", "--expert", "handbook:security")["total_calls"] == 1


def dashboard(project):
    return TestClient(create_app(Workspace(Locations(project.root)), lambda _request: None))


def words(response):
    assert response.status_code == 200
    return " ".join(html.unescape(re.sub(r"<[^>]+>", " ", response.text)).split())


def test_the_tree_page_shows_a_source_with_its_reads(shop, handbook):
    shop.api.page(LEAVE), shop.api.page("handbook:README.md")
    site = dashboard(shop)

    assert "handbook: 4 documents · 2 reads · 2 never read" in words(site.get("/tree"))
    for link in re.findall(r'href="(/tree[^"]*)"', site.get("/tree", params={"path": "handbook:"}).text):
        assert site.get(html.unescape(link)).status_code == 200
    assert "1 read" in words(site.get("/tree", params={"path": LEAVE}))
    assert "Never read" in words(site.get("/tree", params={"path": "README.md"}))
    assert f"{LEAVE}#parental-leave" in words(site.get("/try", params={"task": "weeks of parental leave"}))

    mark = site.get("/mark?of=tree").text
    handbook.root.rename(handbook.root.with_name("moved"))
    assert site.get("/mark?of=tree").text != mark
    assert "the source handbook is missing" in words(site.get("/tree"))


def test_the_dashboard_shows_no_personal_text(shop, notes):
    shop.api.route("layout I type on"), shop.api.page("me:profile.md#keyboard"), shop.api.open_manifest()
    site = dashboard(shop)
    calls = [f"/call?id={call['id']}" for call in shop.json("spend")["calls"]]

    shown = json.dumps([words(site.get(path)) for path in ("/", "/tree", "/drift", "/try?task=layout", *calls)])

    assert len(calls) == 3 and not [word for word in ("Dvorak", "Profile", "keyboard") if word in shown]
