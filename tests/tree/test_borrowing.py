"""A new worktree or clone starts from another checkout's index, and answers as if it had been indexed afresh."""

import logging
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
import tantivy
from filelock import FileLock
from support import Project, ids

from context_mcp.base.locations import Locations
from context_mcp.core.workspace import Workspace

BIRDS = "heron egret stork crane plover curlew avocet dunlin snipe godwit".split()
FILES = {
    f"birds/{bird}.md": f"# {bird}\n\nThe {bird} wades. See `count_{bird}` and [more](../a.md).\n" for bird in BIRDS
}
FILES |= {
    "a.md": "# Marsh\n\nThe marsh floods in spring.\n",
    "de.md": "# Hafen\n\nDie Liegeplatzgebühr wird von der Stadt für das Jahr und nicht für den Monat erhoben.\n",
    "twin/one.md": "# Tide\n\nThe tide turns twice.\n",
    "twin/two.md": "# Tide\n\nThe tide turns twice.\n",
    "kit/EXPERT.md": "# Kit\n\n- [fees](fees.yaml): what a berth costs\n- [own](own.md): my notes\n",
    "kit/fees.yaml": "berth: 12\n",
    ".gitignore": "own.md\n",
}
PRIVATE = {"kit/own.md": "# Own\n\nThe quokka is a secret.\n"}
TASKS = ["heron wades", "marsh floods", "tide turns", "berth", "Gebühr", "count_egret", "quokka", "quokkas", "bittern"]


@pytest.fixture
def main(project):
    return project.write(FILES).commit()


def checkout(main, kind="worktree"):
    root = main.root.with_name(kind)
    main.git(*(["worktree", "add", root] if kind == "worktree" else ["clone", ".", root]))
    return Project(root)


def index(project):
    """Index a project, and return how many documents and data files were parsed or looked at again."""
    done = []
    Workspace(Locations(project.root), progress=lambda count, _total: done.append(count)).live().refresh()
    return len(done)


def folder(project):
    return Path(Locations(project.root).index)


def answers(project):
    return [project.json("route", task)["sections"] for task in TASKS[:1]] + [
        project.api.route(task).meta["sections"] for task in TASKS
    ]


def assert_answers_as_a_fresh_index(project, monkeypatch, tmp_path):
    borrowed = answers(project)
    monkeypatch.setenv("CONTEXT_MCP_HOME", str(tmp_path / "fresh-home"))
    assert borrowed == answers(Project(project.root))


@pytest.mark.parametrize("kind", ["worktree", "clone"])
@pytest.mark.parametrize("private", [{}, PRIVATE])
def test_only_what_differs_is_parsed(main, kind, private, monkeypatch, tmp_path):
    other = checkout(main, kind)
    other.write({"birds/heron.md": "# Bittern\n\nThe bittern booms.\n"})
    (other.root / "twin/one.md").unlink()  # The original of a copy.
    assert index(main.write(private)) > len(BIRDS)
    assert index(other) == 3  # The changed document, the copy and the data file.
    assert ids(other.api.route("bittern")) == ["birds/heron.md#bittern"]
    assert ids(other.api.route("tide")) == ["twin/two.md#tide"]
    assert ids(other.api.route("Gebühr")) == ["de.md#hafen"]
    assert ids(main.api.route("bittern")) == []
    assert_answers_as_a_fresh_index(other, monkeypatch, tmp_path)


@pytest.mark.parametrize("is_deleted", [False, True])
def test_no_word_of_a_private_file_reaches_the_new_index(main, is_deleted):
    other = checkout(main)
    assert ids(main.write(PRIVATE).api.route("quokka")) == ["kit/own.md#own"]
    if is_deleted:
        (main.root / "kit/own.md").unlink()
        index(main)
    assert index(other) == 1
    assert not any(b"quokka" in file.read_bytes() for file in folder(other).glob("catalog*"))
    assert tantivy.Index.open(str(folder(other) / "search")).searcher().doc_freq("section", "quokka") == 0


def test_a_document_that_only_the_lender_has_is_in_no_answer(main, monkeypatch, tmp_path):
    other = checkout(main)
    index(main.write({"draft.md": "# Draft\n\nThe quokka is not yet committed.\n"}))
    assert index(other) == 1
    assert ids(other.api.route("quokka")) == []
    assert not any(b"quokka" in file.read_bytes() for file in folder(other).glob("catalog*"))
    assert_answers_as_a_fresh_index(other, monkeypatch, tmp_path)


def test_a_file_that_is_private_only_here_stays_private(main):
    other = checkout(main).write({"kit/own.md": "# Own\n\nA quokka.\n"})
    index(main.write({".gitignore": "", "kit/own.md": "# Own\n\nA quokka.\n"}))
    assert Workspace(Locations(other.root)).live().refresh().files["kit/own.md"].private


def test_a_lender_that_is_behind_its_own_files_gives_nothing_stale(main):
    index(main)
    other = checkout(main.write({"a.md": "# Fen\n\nThe fen dries in summer.\n"}).commit())
    assert ids(other.api.route("fen dries")) == ["a.md#fen"]
    assert ids(other.api.route("floods")) == []


def test_a_writer_in_the_lender_is_neither_awaited_nor_copied(main):
    other = checkout(main)
    index(main)
    with FileLock(f"{folder(main)}.lock"), closing(sqlite3.connect(folder(main) / "catalog.sqlite3")) as writer:
        writer.execute("DELETE FROM sections")
        # It stands between its two commits: the search engine's is made, and the catalog's is not.
        search = tantivy.Index.open(str(folder(main) / "search")).writer()
        search.delete_all_documents()
        search.commit()
        assert index(other) == 1
        search.wait_merging_threads()
    assert ids(other.api.route("marsh floods"))[0] == "a.md#marsh"


@pytest.mark.parametrize("pattern", ["catalog.sqlite3", "search/*.idx", "search/*.term", "search/meta.json"])
def test_a_damaged_lender_does_no_harm(main, pattern, caplog):
    other = checkout(main)
    main.cli("status")
    for file in folder(main).glob(pattern):
        data = file.read_bytes()
        file.write_bytes(data[: len(data) // 4].ljust(len(data), b"\xff"))
    with caplog.at_level(logging.WARNING):
        assert ids(other.api.route("marsh floods"))[0] == "a.md#marsh"
    assert not caplog.records  # The index did not have to move to a scratch folder.


def test_an_index_made_under_other_limits_is_not_used(main):
    other = checkout(main).configure("[limits]\nfront_matter_bytes = 2000\n")
    assert index(main) == index(other)


def test_a_deleted_document_leaves_no_word_to_match(main):
    live = Workspace(Locations(main.root)).live()
    assert live.refresh().view.searcher.known(["flood"]) == ["flood"]
    (main.root / "a.md").unlink()
    assert live.refresh().view.searcher.known(["flood"]) == []
