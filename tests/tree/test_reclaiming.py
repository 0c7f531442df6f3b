"""Indexes and vectors that nobody will use again are deleted without anyone asking."""

import json
import os
import shutil
import sqlite3
import subprocess
import time
from contextlib import closing
from pathlib import Path

import pytest
from support import COMMAND, Project, ids

from context_mcp.base.locations import Locations

NOTE = "# Heron\n\nThe heron stands in the reeds.\n"
DAY = 86_400


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    """The temporary folder of the processes that a test starts."""
    folder = tmp_path / "temporary"
    folder.mkdir()
    monkeypatch.setenv("TMPDIR", str(folder))
    return folder


def age(top, days):
    for path in (top, *top.rglob("*")):
        os.utime(path, (time.time() - days * DAY,) * 2)


def route(project):
    """In a process of its own, which closes the index as it ends."""
    subprocess.run([*COMMAND, "route", "heron", "--root", project.root], check=True, capture_output=True)


def route_next_day(project, home):
    marker = home / "cache/reclaimed"
    age(marker, 2)
    route(project)
    while not marker.exists():  # A slow machine spreads the work over several calls.
        route(project)


def test_the_index_of_a_root_that_is_gone_is_reclaimed_once_a_day_unless_it_is_open(project, home, tmp_path, temporary):
    route(project.write({"a.md": NOTE}))
    indexes = {}
    for name in ("gone", "released", "open", "there"):
        other = Project(tmp_path / name).write({"a.md": NOTE})
        indexes[name] = Path(Locations(other.root).index)
        if name == "open":
            held = other.api
            assert ids(held.route("heron"))
        else:
            route(other)
        if name != "there":
            shutil.rmtree(other.root)
    (indexes["released"] / "root").unlink()  # The first release named the root only in its saved walk.
    for name, days in (("nameless", 31), ("recent", 2)):
        indexes[name] = Project(home / f"cache/index/{name}-{'0' * 16}").write({"rules.bin": ""}).root
        age(indexes[name], days)
    age(indexes["there"], 400)
    route(project)
    assert all(index.exists() for index in indexes.values())
    route_next_day(project, home)
    assert [name for name, index in indexes.items() if index.exists()] == ["open", "there", "recent"]
    assert not list(home.glob("cache/index/gone*"))


def test_hooks_share_one_scratch_index_and_it_is_reclaimed_later(project, home, temporary):
    project.write({"a.md": NOTE})
    Project(home).write({"cache": "A file, where a folder should be."})
    for session in ("one", "two", "three"):
        event = {"hook_event_name": "UserPromptSubmit", "session_id": session, "cwd": str(project.root)}
        payload = json.dumps(event | {"prompt": "heron in the reeds"})
        assert "a.md" in subprocess.run([*COMMAND, "hook"], input=payload, capture_output=True, text=True).stdout
    [catalog] = temporary.rglob("catalog.sqlite3")
    shutil.copytree(catalog.parent, temporary / "context-mcp-abcd1234/index")  # As the first release left them.
    Project(temporary).write({"context-mcp-unrelate/notes.txt": "Not ours."})
    for folder in temporary.iterdir():
        folder.chmod(0o700)
    age(temporary, 2)
    (home / "cache").unlink()
    route(project)
    route_next_day(project, home)
    assert not list(temporary.rglob("catalog.sqlite3"))
    assert (temporary / "context-mcp-unrelate/notes.txt").exists()


def test_vectors_are_reclaimed_after_thirty_days_without_use(project, home, temporary):
    numpy = pytest.importorskip("numpy")
    from context_mcp.routing.semantic.vectors import VectorCache

    route(project.write({"a.md": NOTE}))
    current, abandoned = home / "cache/vectors/current.sqlite3", home / "cache/vectors/abandoned.sqlite3"
    keys = [str(number) for number in range(200)]
    for file in (current, abandoned):
        with closing(VectorCache(str(file))) as cache:
            for key in keys:
                cache.put(key, numpy.ones(384))
    with closing(sqlite3.connect(current, isolation_level=None)) as connection:
        connection.execute("UPDATE used SET day = day - 31")
        connection.execute("DELETE FROM used WHERE key = '1'")  # As the first release stored it.
    with closing(VectorCache(str(current))) as cache:
        cache.get(["0"])
    age(abandoned, 31)
    size = current.stat().st_size
    route_next_day(project, home)
    assert not abandoned.exists()
    assert current.stat().st_size < size / 4
    with closing(VectorCache(str(current))) as cache:
        assert cache.get(keys).keys() == {"0", "1"}
