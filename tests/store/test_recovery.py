"""Stores that need a person: corrupt ones, and those that a moved repository left behind."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from filelock import FileLock
from stored import query
from support import Project

from context_mcp.base.locations import Locations
from context_mcp.store import usage
from context_mcp.store.sqlite import SqliteStore

pytestmark = pytest.mark.embedded

DOCUMENTS = {f"{name}.md": f"# {name}\nKeep the {name} damp.\n" for name in ("moss", "fern", "reed")}
CHECKS = '[checks]\ntests = "true"\n[plan]\ndefault_checks = ["tests"]\n'


def notices(project):
    return project.json("store", "status")["notices"]


def corrupt(project):
    store = Path(Locations(project.root).store)
    store.parent.mkdir(parents=True, exist_ok=True)
    store.write_bytes(b"rubbish" * 1000)
    return store


def test_a_store_set_aside_is_named_until_it_is_removed(project):
    store = corrupt(project)
    project.cli("memory", "list")
    (kept,) = store.parent.glob("*.corrupt-*")
    assert str(kept) in project.cli("store", "status").stdout
    assert str(kept) in notices(project)[0]
    kept.unlink()
    assert notices(project) == []


def test_a_store_that_cannot_be_set_aside_is_not_waited_for_or_called_kept(project):
    store = corrupt(project)
    with FileLock(f"{store}.lock"):
        done = project.cli("memory", "list")
    assert done.returncode == 1
    assert "cannot be set aside" in done.stderr
    assert "kept as" not in done.stderr
    assert store.read_bytes() == b"rubbish" * 1000


def used(project):
    project.write(DOCUMENTS).cli("memory", "add", "fact", "The pump is blue")
    for name in DOCUMENTS:
        project.cli("page", name)
    return project


def moved(project, to):
    to.parent.mkdir(parents=True, exist_ok=True)
    return Project(project.root.rename(to))


def as_released(project):
    """Release e702453 kept the same store, with no note of its root."""
    Path(Locations(project.root).state_dir, "origin.json").unlink()
    return project


def memories(project):
    return sorted(text for (text,) in query(project, "SELECT text FROM memories"))


def summed_tokens(project):
    """The dashboard's running total, brought up to date."""
    with closing(SqliteStore(Locations(project.root).store)) as store, usage.reading(store) as connection:
        return usage.totals(connection).served.tokens


def test_a_moved_repository_adopts_its_memories_plan_and_snapshots_but_not_trust(project, tmp_path):
    used(project).configure(CHECKS).commit().cli("trust", "--yes")
    project.write({"draft.txt": "one"}).cli("plan", "add", "Build")
    project.cli("plan", "start", 1)
    new = moved(project, tmp_path / "far/away")
    assert str(project.root) in notices(new)[0]
    assert str(project.root) in new.cli("status").stdout
    new.cli("plan", "add", "Takes the first id")
    assert new.cli("store", "adopt").returncode == 0
    assert notices(new) == []
    assert memories(new) == ["The pump is blue"]
    assert new.json("trust")["trusted"] is False
    new.cli("trust", "--yes")
    assert new.write({"built.txt": "two"}).cli("plan", "claim", 2).returncode == 0
    (evidence,) = query(new, "SELECT evidence FROM transitions WHERE event = 'verified'")[0]
    assert '"changed": ["built.txt"]' in evidence
    assert new.cli("store", "adopt").returncode == 1


def test_adopting_into_a_store_in_use_keeps_both(project, tmp_path):
    used(project).cli("plan", "add", "Old first")
    project.cli("plan", "add", "Old second", "--after", 1)
    project.cli("plan", "split", 2, "Left", "Right")
    summed_tokens(project)
    ((old_id,),) = query(project, "SELECT id FROM memories")
    old_texts = query(project, "SELECT uid, text FROM ledger JOIN payloads USING (id)")
    new = moved(project, tmp_path / "renamed")
    new.cli("memory", "add", "fact", "The tank is red")
    query(new, f"UPDATE memories SET id = '{old_id}'")
    new.cli("plan", "add", "New")
    new.cli("page", "moss.md")
    summed_tokens(new)
    new_texts = query(new, "SELECT uid, text FROM ledger JOIN payloads USING (id)")
    assert new.json("store", "adopt")["tables"]["steps"] == 4
    assert memories(new) == ["The pump is blue", "The tank is red"]
    assert query(new, 'SELECT id, title, parent, "after" FROM steps') == [
        (1, "New", 0, 0),
        (2, "Old first", 0, 0),
        (3, "Old second", 0, 2),
        (4, "Left", 3, 0),
        (5, "Right", 3, 0),
    ]
    assert query(new, "SELECT step, evidence FROM transitions WHERE event = 'split'") == [(3, '{"parts": [4, 5]}')]
    assert set(query(new, "SELECT uid, text FROM ledger JOIN payloads USING (id)")) == {*old_texts, *new_texts}
    assert [(summed_tokens(new),)] == query(new, "SELECT SUM(tokens) FROM ledger")


def test_an_adoption_that_fails_can_be_run_again(project, tmp_path):
    new = moved(used(project), tmp_path / "renamed")
    new.cli("memory", "list")
    with closing(sqlite3.connect(Locations(new.root).store, isolation_level=None)) as store:
        store.execute("CREATE TRIGGER full BEFORE INSERT ON memories BEGIN SELECT RAISE(ABORT, 'no room'); END")
        assert "Nothing was adopted" in new.cli("store", "adopt").stderr
        store.execute("DROP TRIGGER full")
    assert new.json("store", "adopt")["tables"]["ledger"] == 3
    assert memories(new) == ["The pump is blue"]


@pytest.mark.parametrize("to", ["renamed", "far/project"])
def test_a_store_of_the_release_is_found_without_a_note_of_its_root(project, tmp_path, to):
    name = Path(Locations(project.root).state_dir).name
    new = moved(as_released(used(project)), tmp_path / to)
    assert f"store adopt {name}" in notices(new)[0]
    assert new.cli("store", "adopt", name).returncode == 0
    assert memories(new) == ["The pump is blue"]


@pytest.mark.parametrize("age", [lambda project: project, as_released])
def test_an_unrelated_store_is_not_mentioned_and_is_adopted_only_by_name(project, tmp_path, age):
    shutil.rmtree(age(used(project)).root)
    other = Project(tmp_path / "other").write({"README.md": "# Other\n"})
    assert notices(other) == []
    assert other.cli("store", "adopt").returncode == 1
    assert other.cli("store", "adopt", project.root).returncode == 0
    assert memories(other) == ["The pump is blue"]


@pytest.mark.parametrize("age", [lambda project: project, as_released])
def test_a_copy_cannot_take_the_store_of_a_repository_that_is_still_there(project, tmp_path, age):
    copy = Project(shutil.copytree(age(used(project)).root, tmp_path / "copy"))
    assert notices(copy) == []
    assert copy.cli("store", "adopt", project.root).returncode == 1
    assert memories(project) == ["The pump is blue"]
