"""Git's history links code to sections. It follows HEAD in the background, and gives less where there is less."""

import os
import shutil
import sqlite3
import subprocess
import time
from contextlib import closing

import psutil
import pytest
from filelock import FileLock
from support import COMMAND, Project, history_builders, ids, wait_for_history_builders

from context_mcp.base.locations import Locations
from context_mcp.tree.history import building
from context_mcp.tree.history.paths import HistoryPaths

# No document names the code, or shares a word with its path: only history can link the two.
BIRDS = "# Birds\n\nAll about them.\n\n## Heron\n\nIt stands in reeds.\n\n## Swift\n\nIt sleeps on the wing.\n"
HERON, SWIFT = "docs/birds.md#heron", "docs/birds.md#swift"
CODE = "app/alpha/one.py"


@pytest.fixture
def birds(project):
    return project.write({"docs/birds.md": BIRDS, CODE: "x = 1\n", "app/beta/two.py": "y = 1\n"}).commit("Start")


def edit(project, word, code=CODE, document="docs/birds.md"):
    """Change the section that holds `word`, and a source file."""
    text = project.read(document).replace(word, f"{word} now")
    return project.write({document: text, code: project.read(code) + "z = 2\n"})


def linked(project, code=CODE):
    """The sections that `route` says have changed with a file."""
    reply = project.read_history().api.route("", files=[code])
    lines = [line for line in reply.text.split("\n") if f"changed with {code}" in line]
    return [line.split()[1] for line in lines]


def cache_of(project):
    return HistoryPaths.of(Locations(project.root))


def cached_bytes(home):
    wait_for_history_builders(home)
    return b"".join(file.read_bytes() for file in (home / "cache/history").rglob("*") if file.is_file()).lower()


def history_status(project):
    report = project.read_history().json("status")["history"]
    return report["state"], report["commits"]


def test_a_section_that_changed_with_a_file_is_found_and_each_new_commit_counts(birds):
    edit(birds, "reeds").commit()
    assert birds.api.route("", files=[CODE]).meta["history"] is True
    assert linked(birds) == [HERON]
    edit(birds, "reeds").commit()
    assert f"changed with {CODE} in 2 commits" in birds.read_history().api.route("", files=[CODE]).text
    report = birds.json("status")
    assert (report["history"]["state"], report["history"]["commits"]) == ("whole", 2)
    assert 0 < report["disk"]["history_bytes"] < report["disk"]["total_bytes"]
    assert "History    2 commits\n" in birds.cli("status").stdout


def test_a_task_finds_the_section_that_a_commit_of_the_same_subject_wrote(birds):
    edit(birds, "wing").commit("Throttle nocturnal migration")
    assert ids(birds.read_history().api.route("throttle the nocturnal migration"))[0] == SWIFT


def test_renamed_code_and_documents_keep_their_links(birds):
    edit(birds, "reeds").commit()
    assert linked(birds) == [HERON]
    birds.git("mv", "app/alpha", "app/gamma")
    birds.git("mv", "docs/birds.md", "docs/fowl.md")
    birds.write({"app/gamma/one.py": "rewritten = True\n"}).commit()
    assert linked(birds, "app/gamma/one.py") == ["docs/fowl.md#heron"]


def test_a_section_keeps_its_links_in_another_document_under_another_heading(birds):
    edit(birds, "reeds").commit()
    rest = BIRDS.replace("## Heron\n\nIt stands in reeds.\n\n", "")
    birds.write({"docs/birds.md": rest, "docs/waders.md": "# Waders\n\n## Egret\n\nIt stands in reeds now.\n"}).commit()
    assert linked(birds) == ["docs/waders.md#egret"]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.md", "Birds\n=====\n\nAll.\n\nHeron\n-----\n\nIn reeds.\n\nSwift\n-----\n\nAloft.\n"),
        ("a.md", "Birds\r\n=====\r\n\r\nAll.\r\n\r\nHeron\r\n-----\r\n\r\nIn reeds.\r\n"),
        ("a.md", "---\n# heron\ntitle: Birds\n---\n# Birds\n\n## Heron\n\nTall.\n\n---\n\nIn reeds.\n"),
        ("a.md", "# Birds\n\n## Heron\n\n````md\n```\n# Not a heading\n```\n````\n\nIn reeds.\n"),
        ("a.rst", "Birds\n=====\n\nAll.\n\nHeron\n~~~~~\n\nIn reeds.\n"),
    ],
    ids=["underlined", "crlf", "front matter", "nested fence", "rst"],
)
def test_history_divides_a_document_as_the_index_does(project, name, text):
    project.write({name: text, CODE: "x = 1\n"}).commit()
    project.write({name: text.replace("reeds", "rushes"), CODE: "x = 2\n"}).commit()
    assert linked(project) == [f"{name}#heron"]


def test_sweeps_and_reflowed_paragraphs_link_nothing(birds):
    edit(birds, "reeds").write({f"app/many/{number}.py": f"n = {number}\n" for number in range(50)}).commit()
    reflowed = birds.read("docs/birds.md").replace("sleeps on", "sleeps\non")
    birds.write({"docs/birds.md": reflowed, CODE: "x = 3\n"}).commit()
    assert linked(birds) == []


def test_old_commits_count_for_less_even_beside_one_dated_in_the_future(birds, monkeypatch):
    for word, year in (("reeds", 2015), ("reeds", 2015), ("wing", 2020)):
        monkeypatch.setenv("GIT_COMMITTER_DATE", f"{year}-01-01T00:00:00Z")
        edit(birds, word).commit()
    monkeypatch.setenv("GIT_COMMITTER_DATE", "2099-01-01T00:00:00Z")
    birds.commit()
    assert linked(birds)[0] == SWIFT


def test_only_the_history_of_head_counts_after_an_amend_a_switch_or_a_rebase(birds):
    birds.git("switch", "-c", "topic")
    edit(birds, "reeds").commit()
    assert linked(birds) == [HERON]
    edit(birds.write({"docs/birds.md": BIRDS}), "wing").git("commit", "--all", "--amend", "--no-edit")
    assert linked(birds) == [SWIFT]
    birds.git("switch", "main")
    assert linked(birds) == []
    edit(birds, "reeds", "app/beta/two.py").commit()
    birds.git("rebase", "main", "topic")
    assert (linked(birds), linked(birds, "app/beta/two.py")) == ([SWIFT], [HERON])
    birds.git("switch", "--detach", "HEAD~")
    assert linked(birds) == []
    edit(birds, "reeds").commit()
    assert linked(birds) == [HERON]


def test_worktrees_share_what_was_read_and_each_follows_its_own_head(birds, tmp_path):
    edit(birds, "reeds").commit()
    assert linked(birds) == [HERON]
    birds.git("worktree", "add", "-b", "topic", tmp_path / "other")
    # With the first version of the document gone from git, the link can come only from the shared cache.
    blob = birds.git("rev-parse", "HEAD~:docs/birds.md").strip()
    (birds.root / ".git/objects" / blob[:2] / blob[2:]).unlink()
    other = Project(tmp_path / "other")
    assert linked(other) == [HERON]
    edit(other, "wing").commit()
    assert (sorted(linked(other)), linked(birds)) == ([HERON, SWIFT], [HERON])


def test_a_worktree_that_was_moved_by_hand_still_follows_head(birds, tmp_path):
    birds.git("worktree", "add", "-b", "topic", tmp_path / "other")
    moved = Project((tmp_path / "other").rename(tmp_path / "moved"))
    assert linked(moved) == []
    edit(moved, "reeds").commit()
    assert linked(moved) == [HERON]


def test_a_root_inside_a_repository_has_its_own_paths(project):
    inner = Project(project.root / "packages/inner").write({"docs/birds.md": BIRDS, CODE: "x = 1\n"})
    project.commit()
    edit(inner, "reeds")
    project.commit()
    assert linked(inner) == [HERON]


def test_a_submodule_has_its_own_history_and_does_not_disturb_its_parent(birds, tmp_path):
    edit(birds, "reeds").commit()
    parent = Project(tmp_path / "parent").write({"a.md": BIRDS, CODE: "x = 1\n"}).commit()
    parent.write({"part/docs/birds.md": "# Once ours\n"}).commit()
    parent.git("rm", "-r", "part")
    parent.git("-c", "protocol.file.allow=always", "submodule", "add", birds.root, "part")
    edit(parent, "wing", document="a.md").commit()
    assert linked(parent) == ["a.md#swift"]
    part = Project(parent.root / "part")
    assert linked(part) == [HERON]
    edit(part, "wing").commit()
    assert sorted(linked(part)) == [HERON, SWIFT]


def test_a_shallow_clone_gives_less_until_it_is_deepened(birds, tmp_path):
    edit(birds, "reeds").commit()
    edit(birds, "wing").commit()
    birds.git("clone", "--depth=2", birds.root.as_uri(), tmp_path / "shallow")
    clone = Project(tmp_path / "shallow")
    assert linked(clone) == [SWIFT]
    assert "1 commit; this is a shallow clone" in clone.cli("status").stdout
    clone.git("fetch", "--unshallow")
    assert sorted(linked(clone)) == [HERON, SWIFT]
    assert history_status(clone) == ("whole", 2)


def test_without_git_or_commits_route_answers_and_status_says_why(project, home):
    project.write({"docs/birds.md": BIRDS, CODE: "x = 1\n"})
    reply = project.api.route("heron", files=[CODE])
    assert (ids(reply)[0], reply.meta["history"]) == (HERON, False)
    assert history_status(project) == ("no_git", 0)
    assert not (home / "cache/history").exists()
    project.git("init")
    assert history_status(project) == ("no_commits", 0)
    edit(project.commit(), "reeds").commit()
    assert linked(project) == [HERON]


def test_when_git_refuses_status_says_so_and_it_is_tried_again_later(birds, home):
    edit(birds, "reeds").commit()
    settings = birds.read(".git/config")
    birds.write({".git/config": "[broken"})
    assert linked(birds) == []
    report = birds.json("status")["history"]
    assert report["state"] == "failed"
    assert "bad config" in report["problem"]
    birds.write({".git/config": settings})
    wait_for_history_builders(home)
    os.utime(cache_of(birds).failure, (time.time() - 120,) * 2)
    birds.api.route("heron")
    wait_for_history_builders(home)
    assert linked(birds) == [HERON]
    assert history_status(birds) == ("whole", 1)


def test_without_the_git_program_history_is_not_promised(birds, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path / "nothing"))
    assert ids(birds.read_history().api.route("heron"))[0] == HERON
    assert "not installed" in birds.json("status")["history"]["problem"]


@pytest.mark.parametrize("damage", ["deleted", "overwritten", "in part"])
def test_a_lost_or_damaged_cache_is_built_again(birds, home, damage):
    edit(birds, "reeds").commit()
    assert linked(birds) == [HERON]
    wait_for_history_builders(home)
    if damage == "deleted":
        shutil.rmtree(home / "cache/history")
    for file in (home / "cache/history").glob("*/*.sqlite3"):
        kept = file.read_bytes()[: 3 * 4096] if damage == "in part" else b""  # The schema and the state.
        file.write_bytes(kept.ljust(file.stat().st_size, b"x"))
    assert ids(birds.api.route("heron", files=[CODE]))[0] == HERON
    assert linked(birds) == [HERON]


@pytest.mark.parametrize("blocked", ["folder", "database"])
def test_a_cache_that_cannot_be_written_is_not_waited_for_even_by_new_processes(birds, home, blocked):
    paths = cache_of(birds)
    if blocked == "folder":
        Project(home).write({"cache/history": "A file is in the way."})
    else:
        os.makedirs(paths.database)
    birds.cli("route", "heron")
    wait_for_history_builders(home)
    assert birds.json("route", "heron")["history"] is False
    assert "cache cannot be written" in birds.cli("status").stdout


def test_nothing_waits_for_a_builder_that_holds_the_cache(birds):
    edit(birds, "reeds").commit()
    assert linked(birds) == [HERON]
    edit(birds, "wing").commit()
    paths = cache_of(birds)
    with FileLock(f"{paths.folder}/lock"), closing(sqlite3.connect(paths.database)) as database:
        database.execute("BEGIN IMMEDIATE")
        reply = birds.api.route("", files=[CODE])
        assert (ids(reply)[0], reply.meta["history"]) == (HERON, True)
        birds.hook("PostToolUse", tool_name="Read", tool_input={"file_path": str(birds.root / CODE)})
        assert birds.json("status")["history"]["state"] == "reading"
    assert sorted(linked(birds)) == [HERON, SWIFT]


def test_a_builder_that_is_killed_midway_is_replaced(birds, home):
    edit(birds, "reeds").commit()
    assert linked(birds) == [HERON]
    wait_for_history_builders(home)
    edit(birds, "wing").commit()
    (shared,) = (home / "cache/history").glob("*/commits-*.sqlite3")
    with closing(sqlite3.connect(shared)) as database:
        database.execute("BEGIN IMMEDIATE")  # The builder stops here, in the middle of its own transaction.
        birds.api.route("heron")
        deadline = time.monotonic() + 30
        while not (
            waiting := [one for one in history_builders(home) if str(shared) in [f.path for f in one.open_files()]]
        ):
            assert time.monotonic() < deadline
            time.sleep(0.02)
        waiting[0].kill()
        psutil.wait_procs(waiting, timeout=10)
    assert sorted(linked(birds)) == [HERON, SWIFT]


def test_builders_that_start_together_count_each_commit_once(birds, home, tmp_path):
    edit(birds, "reeds").commit()
    birds.git("worktree", "add", "-b", "topic", tmp_path / "other")
    checkouts = [birds, Project(tmp_path / "other")]
    commands = [[*COMMAND, "route", "heron", "--root", checkout.root] for checkout in checkouts * 2]
    processes = [subprocess.Popen(command, stdout=subprocess.DEVNULL) for command in commands]
    assert [process.wait(60) for process in processes] == [0] * 4
    for checkout in checkouts:
        assert f"changed with {CODE} in 1 commit" in checkout.read_history().api.route("", files=[CODE]).text


@pytest.mark.anyio
async def test_a_server_reads_the_history_without_another_process(birds, home):
    edit(birds, "reeds").commit()
    async with birds.client() as client:
        first = await client.call_tool("route", {"task": "", "files": [CODE]})
        assert (first.meta["context-mcp"]["history"], history_builders(home)) == (True, [])
        wait_for_history_builders(home)
        second = await client.call_tool("route", {"task": "", "files": [CODE]})
    assert second.meta["context-mcp"]["history"] is False
    assert f"changed with {CODE}" in second.content[0].text


def test_the_cache_holds_no_author_and_nothing_of_ignored_or_secret_files(birds, home):
    private = {
        "notes/gone.md": "# Vanished\n\nText.\n",
        "notes/kept.md": "# Lingering\n\nText.\n",
        ".env.md": "# Hushed\n\nText.\n",
        "deploy.pem": "key",
    }
    token = "ghp_" + "a1B2" * 9
    edit(birds.write(private), "reeds").git("add", "-A")
    birds.git("commit", "--author=Quillfeather <quillfeather@example.invalid>", "-m", f"Describe marshland {token}")
    birds.git("mv", "deploy.pem", "release.pem")
    birds.git("rm", "notes/gone.md")
    birds.git("rm", "--cached", "notes/kept.md")
    birds.write({".gitignore": "notes/\nbirds.md\n"}).commit()  # What git tracks is not ignored.
    assert linked(birds) == [HERON]
    cached = cached_bytes(home)
    assert b"marshland" in cached
    for word in ("quillfeather", "example.invalid", "vanished", "lingering", "hushed", ".pem", token[4:].lower()):
        assert word.encode() not in cached


def test_odd_paths_do_not_lose_the_history(birds):
    birds.write(dict.fromkeys(("\x01.md", ":(top)a.md", "new\nline.md", "was/a.md"), "# Odd\n\nText.\n")).commit()
    shutil.rmtree(birds.root / "was")
    (birds.root / "was").symlink_to("docs")
    edit(birds, "reeds").commit()
    assert linked(birds) == [HERON]


def test_both_caches_are_bounded(birds, home, monkeypatch):
    # The real limits would take a minute to reach. Lower ones hold only in this process, so it does the building.
    for name, limit in {"MOST_COMMITS": 4, "_MOST_REPLAYED": 8, "_MOST_SHARED": 12}.items():
        monkeypatch.setattr(building, name, limit)
    counts = []
    for number in (5, 3, 3, 3):
        for _ in range(number):
            birds.git("commit", "--allow-empty", "-m", "Nothing")
        counts.append(building.catch_up(cache_of(birds)).commits)
    assert counts == [4, 7, 4, 7]
    (shared,) = (home / "cache/history").glob("*/commits-*.sqlite3")
    with closing(sqlite3.connect(shared)) as database:
        assert database.execute("SELECT COUNT(*) FROM commits").fetchone() == (12,)


def test_the_history_of_a_root_that_is_gone_is_reclaimed(birds, home, tmp_path):
    birds.git("worktree", "add", "-b", "topic", tmp_path / "other")
    paths = cache_of(Project(tmp_path / "other").read_history())
    wait_for_history_builders(home)
    bystander = Project(tmp_path / "bystander").write({"a.md": BIRDS})

    def remaining_next_day():
        marker = home / "cache/reclaimed"
        marker.unlink(missing_ok=True)
        while not marker.exists():  # A slow machine spreads the work over several calls.
            bystander.cli("route", "heron")
        return {str(folder) for folder in (home / "cache/history").iterdir()}

    assert remaining_next_day() == {paths.folder, paths.shared_folder}
    birds.git("worktree", "remove", tmp_path / "other")
    assert remaining_next_day() == {paths.shared_folder}
    shutil.rmtree(birds.root)
    assert remaining_next_day() == set()
