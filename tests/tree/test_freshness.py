"""Answers follow the disk, with a watcher and without."""

import os
import shutil
import tempfile
import threading
from contextlib import contextmanager
from pathlib import Path

import psutil
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from server.wire import DEADLINE_SECONDS, eventually
from support import Project, ids

from context_mcp.base.caller import Caller
from context_mcp.base.locations import Locations
from context_mcp.core.workspace import Workspace
from context_mcp.repository import ReadOperations
from context_mcp.server.watcher import Watcher
from context_mcp.tree.live import SWEPT_DOCUMENTS


@contextmanager
def following(project, *, watch=True):
    """What a server runs, once its watches are in place."""
    workspace = Workspace(Locations(project.root), wait_seconds=DEADLINE_SECONDS)
    watcher = Watcher(workspace, lambda *_: None, watch=watch)
    watcher.start()
    try:
        eventually(lambda: workspace.live().watched if watch else not watcher.is_alive())
        yield ReadOperations(workspace, Caller()), workspace.live()
    finally:
        watcher.stopping.set()
        watcher.join(DEADLINE_SECONDS)


def found(reader, word):
    reply = reader.route(word)
    assert reply.error is None, reply.text
    return [section["path"] for section in reply.meta["sections"]]


def changes(project):
    """Makes each kind of change in turn, and yields a word with the files that now hold it."""
    root = project.root
    project.write({"docs/moss.md": "# Moss\nbadger\n"})
    yield "badger", ["docs/moss.md"]
    yield "walrus", []
    for word in ("falcon", "iguana"):
        project.write({"docs/moss.tmp": f"# Moss\n{word}\n"})
        os.replace(root / "docs/moss.tmp", root / "docs/moss.md")
        yield word, ["docs/moss.md"]
    project.write({"new/deep/fern.md": "# Fern\nlobster\n"})
    yield "lobster", ["new/deep/fern.md"]
    project.write({"src/notes.md": "# Notes\npelican\n"})
    yield "pelican", ["src/notes.md"]
    (root / "new").rename(root / "old")
    yield "lobster", ["old/deep/fern.md"]
    (root / "old/deep/fern.md").rename(root / "docs/fern.md")
    yield "lobster", ["docs/fern.md"]
    project.write({".gitignore": "fern.md\n"})
    yield "lobster", []
    project.write({".gitignore": ""})
    yield "lobster", ["docs/fern.md"]
    (root / "docs/fern.md").unlink()
    yield "lobster", []
    project.git("switch", "-c", "other")
    project.git("commit", "-am", "Other")
    project.git("switch", "main")
    yield "walrus", ["docs/moss.md"]
    shutil.rmtree(root / "docs")
    project.write({"docs/moss.md": "# Moss\ngazelle\n"})
    yield "gazelle", ["docs/moss.md"]
    project.write({"docs/moss.md": "# Moss\nmeerkat\n"})
    yield "meerkat", ["docs/moss.md"]
    project.write({"docs/tides.yaml": "narwhal: 1\n"})
    yield "narwhal", []
    project.write({"docs/INDEX.md": "# Index\n"})
    yield "index", ["docs/INDEX.md"]
    project.write({"docs/INDEX.md": "# Index\n- [Tides](tides.yaml)\n"})
    yield "narwhal", ["docs/tides.yaml"]
    project.configure('exclude = ["docs"]')
    yield "meerkat", []


@pytest.fixture
def garden(project):
    return project.write({"docs/moss.md": "# Moss\nwalrus\n", "README.md": "# Garden\n", "src/main.c": ""})


@pytest.mark.parametrize("watch", [True, False])
def test_the_very_next_route_reflects_every_kind_of_change(garden, watch):
    with following(garden.commit(), watch=watch) as (reader, _):
        for word, paths in changes(garden):
            assert found(reader, word) == paths, word


def test_a_large_watched_tree_follows_changes_and_never_points_at_old_text(garden):
    garden.write({f"bulk/{n % 10}/{n}.md": f"# Item {n}\n" for n in range(SWEPT_DOCUMENTS + 50)}).commit()
    with following(garden) as (reader, _):
        for word, paths in changes(garden):
            assert all(word in garden.read(path) for path in found(reader, word)), word
            eventually(lambda word=word, paths=paths: found(reader, word) == paths)


@pytest.mark.parametrize("watch", [True, False])
def test_pages_and_manifests_always_reflect_the_disk(garden, watch):
    with following(garden, watch=watch) as (reader, _):
        assert "walrus" in reader.page("docs/moss.md").text
        garden.write({"docs/moss.md": "# Moss\nbadger\n", "docs/fern.md": "# Fern\n"})
        assert "badger" in reader.page("docs/moss.md#moss").text
        assert "fern.md" in reader.open_manifest("docs").text
        (garden.root / "docs/moss.md").unlink()
        gone = reader.page("docs/moss.md")
        assert gone.error and "badger" not in gone.text
        assert "moss.md" not in reader.open_manifest("docs").text


def test_an_edit_that_keeps_the_size_and_the_time_is_seen(garden):
    assert found(garden.api, "walrus")
    before = (garden.root / "docs/moss.md").stat()
    garden.write({"docs/moss.md": "# Moss\nbadger\n"})
    os.utime(garden.root / "docs/moss.md", ns=(before.st_atime_ns, before.st_mtime_ns))
    assert found(garden.api, "badger") == ["docs/moss.md"]


def test_a_replaced_root_is_served_and_watched_again(garden, tmp_path):
    with following(garden) as (reader, live):
        garden.root.rename(tmp_path / "before")
        garden.write({"other/fern.md": "# Fern\nlobster\n"})
        assert found(reader, "lobster") == ["other/fern.md"]
        eventually(lambda: "other" in (live.watched or ()))


def test_reads_and_commits_do_not_reindex(garden):
    with following(garden.commit()) as (reader, live):
        generation = live.refresh().view.generation
        for _ in range(10):
            reader.route("walrus")
            reader.page("docs/moss.md")
        garden.commit()
        assert live.refresh().view.generation == generation


def watches():
    descriptors = (Path(f"/proc/self/fdinfo/{name}") for name in os.listdir("/proc/self/fdinfo"))
    return sum(path.read_text().count("inotify wd") for path in descriptors if path.exists())


@pytest.mark.skipif(not psutil.LINUX, reason="counts inotify watches")
def test_the_watcher_polls_when_it_is_told_to(garden, monkeypatch):
    monkeypatch.setenv("WATCHFILES_FORCE_POLLING", "1")
    before = watches()
    with following(garden) as (_, live):
        assert watches() <= before
        garden.write({"docs/fern.md": "# Fern\nlobster\n"})
        eventually(lambda: live.latest and "docs/fern.md" in live.latest.files)


@pytest.mark.skipif(not psutil.LINUX, reason="counts inotify watches")
def test_only_folders_that_lead_to_documents_are_watched(garden):
    garden.write({".gitignore": "third/\n", **{f"third/{n}/README.md": "# Theirs\n" for n in range(200)}})
    with following(garden) as (_, live):
        assert set(live.watched) == {"", "docs"}
        assert 2 <= watches() < 20


def test_an_index_rebuilt_by_another_process_is_picked_up(garden):
    assert found(garden.api, "walrus")
    shutil.rmtree(Locations(garden.root).index)
    garden.write({"docs/moss.md": "# Moss\nbadger\n"})
    assert garden.cli("status").returncode == 0
    assert (found(garden.api, "badger"), found(garden.api, "walrus")) == (["docs/moss.md"], [])


@pytest.mark.parametrize("damage", ["", "catalog.sqlite3*", "search/meta.json", "search/*.term", "search/*.idx"])
def test_a_deleted_or_corrupt_index_is_rebuilt(garden, damage):
    assert found(garden.api, "walrus")
    index = Path(Locations(garden.root).index)
    for path in list(index.glob(damage)) if damage else ():
        path.unlink()
        path.write_bytes(b"rubbish" * 1000)
    if not damage:
        shutil.rmtree(index)
    for reader in (Project(garden.root).api, garden.api):
        assert found(reader, "walrus") == ["docs/moss.md"]


def test_an_unusable_cache_folder_does_not_stop_answers(garden, home, caplog):
    home.mkdir()
    (home / "cache").write_text("A file, where a folder should be.")
    assert found(garden.api, "walrus") == ["docs/moss.md"]
    assert "The index cannot be kept" in caplog.text


WORDS = ["anchor", "buoy", "cleat", "davit"]
paths = st.sampled_from(["a.md", "b.md", "deck/a.md", "deck/EXPERT.md", "deck/aft/c.md", "AGENTS.md"])
words = st.lists(st.sampled_from([*WORDS, "[deck](deck/a.md)"]), min_size=1, max_size=4).map(" ".join)
texts = st.lists(st.tuples(st.sampled_from(WORDS), words), max_size=3).map(
    lambda sections: "".join(f"# {heading}\n{body}\n" for heading, body in sections)
)
steps = st.tuples(st.sampled_from(["write", "copy", "delete", "rename"]), paths, paths, texts)


@settings(max_examples=15)
@given(st.lists(steps, min_size=3, max_size=8))
def test_an_incrementally_updated_index_answers_as_a_fresh_one(history):
    def answers(reader):
        replies = [reader.route(task) for task in (*WORDS, " ".join(WORDS))] + [reader.open_manifest()]
        return [(reply.text.rpartition("\n")[0], ids(reply)) for reply in replies]

    with tempfile.TemporaryDirectory() as scratch:
        project = Project(Path(scratch, "project"))
        project.write({"a.md": "# anchor\nbuoy\n", "b.md": "# cleat\nbuoy\n", "deck/a.md": "# anchor\nbuoy\n"})
        for action, path, other, text in history:
            project.api.route("anchor")
            if action == "write" or not (project.root / path).exists():
                project.write({path: text})
                continue
            if action != "delete":
                project.write({other: project.read(path)})
            if action != "copy":
                (project.root / path).unlink()
        incremental = answers(project.api)
        shutil.rmtree(Locations(project.root).index)
        assert incremental == answers(Project(project.root).api)


def test_a_call_that_cannot_wait_for_indexing_answers_from_what_there_is(garden):
    assert found(garden.api, "walrus")
    garden.write({f"bulk/{n}.md": f"# Item {n}\nlobster\n" for n in range(400)})
    may_go_on = threading.Event()
    workspace = Workspace(
        Locations(garden.root), wait_seconds=0.1, progress=lambda *_: may_go_on.wait(DEADLINE_SECONDS)
    )
    reader = ReadOperations(workspace, Caller())
    early = reader.route("walrus")
    may_go_on.set()
    assert early.meta["indexing"] and "Still indexing" in early.text and ids(early) == ["docs/moss.md#moss"]
    eventually(lambda: not reader.route("lobster").meta["indexing"])
    assert found(reader, "lobster")
