"""What the ledger keeps, what it must not, and what happens when the store is in trouble."""

import os
import sqlite3
import stat
import sys
from contextlib import closing, contextmanager
from pathlib import Path

import pytest
from server.wire import serving
from stored import all_state, query

from context_mcp import Repository
from context_mcp.base.errors import StoreError
from context_mcp.base.locations import Locations
from context_mcp.store.sqlite import SqliteStore

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs file modes and limits")


@pytest.fixture
def pond(project):
    return project.write({"moss.md": "# Moss\nKeep it damp.\n"})


@contextmanager
def store_of(project):
    with closing(sqlite3.connect(Locations(project.root).store, isolation_level=None)) as connection:
        yield connection


@pytest.mark.both_engines
async def test_every_payload_of_every_surface_is_one_row(pond):
    async with pond.client() as client:
        results = [
            await client.call_tool("route", {"task": "damp moss", "conversation": "chat"}),
            await client.call_tool("page", {"section": "moss.md", "budget": 0}),
            await client.read_resource("context:///moss.md"),
            await client.get_prompt("context", {"task": "damp moss"}),
        ]
    report = pond.json("spend")
    calls, tokens = report["calls"], [result.meta["context-mcp"]["tokens"] for result in results]
    assert [call["tokens"] for call in calls] == tokens and report["total_tokens"] == sum(tokens)
    assert [call["surface"] for call in calls] == ["tool", "tool", "resource", "prompt"]
    assert (calls[1]["outcome"], calls[1]["arguments"]) == ("error", {"section": "moss.md", "budget": 0})
    expected = {"tool": "route", "conversation": "chat", "principal": Locations(pond.root).user, "budget": 600}
    expected |= {"arguments": {"task": "damp moss"}, "sections": ["moss.md#moss"], "outcome": "ok"}
    assert {key: calls[0][key] for key in expected} == expected


@pytest.mark.parametrize(
    "written",
    [
        "ghp_" + "zebra" * 6,
        "sk-" + "zebra" * 6,
        "password: zebra123",
        "AWS_SECRET_ACCESS_KEY=zebra/123",
        "SECRET_KEY_BASE=zebra123",
        '"apiKey": "zebra123"',
        "Authorization: Bearer " + "zebra" * 6,
        "Authorization: Basic " + "zebra" * 4,
        "postgres://me:zebra123@db.invalid/app",
        "redis://:zebra123@db.invalid",
        "-----BEGIN RSA PRIVATE KEY-----\nzebra\n-----END RSA PRIVATE KEY-----",
    ],
)
def test_secrets_are_served_but_never_stored(project, written):
    project.write({"setup.md": f"# Setup\nUse {written} to connect.\n"})
    assert written in project.api.page("setup.md").text
    project.api.route(f"why is {written} refused")
    assert b"zebra" not in all_state(project) and b"to connect" in all_state(project)


@pytest.mark.parametrize(
    ("tool", "argument"),
    [("page", "notes.md"), ("page", "notes.md#zebr"), ("route", "salary bands"), ("open_manifest", "")],
)
def test_a_private_files_text_is_never_stored(pond, tool, argument):
    pond.configure('include = ["notes.md"]').write({".gitignore": "notes.md\n"})
    pond.write({"notes.md": "# Zebra bands\nSalary bands follow the zebra scale.\n"})
    assert "notes.md" in getattr(pond.api, tool)(argument, budget=3000).text
    assert b"zebra" not in all_state(pond)


def test_record_text_off_keeps_figures_only(pond):
    reply = pond.configure("record_text = false").api.route("damp zebra", budget=3000)
    assert query(pond, "SELECT tokens FROM ledger") == [(reply.meta["tokens"],)]
    assert b"zebra" not in all_state(pond) and b"damp" not in all_state(pond)


@pytest.mark.both_engines
def test_text_expires_after_thirty_days_and_figures_stay(pond):
    with Repository(pond.root) as api:
        api.route("zebra")
        api.route("walrus")
    query(pond, "UPDATE ledger SET at = at - 86400 * (33 - 2 * id)")
    assert [call["arguments"] for call in pond.json("spend")["calls"]] == [None, {"task": "walrus"}]
    assert b"zebra" not in all_state(pond)


@pytest.mark.both_engines
def test_a_slip_in_the_configuration_does_not_expire_text_kept_for_longer(pond):
    pond.configure("retention_days = 365").cli("trust", "--yes")
    pond.api.route("zebra")
    query(pond, "UPDATE ledger SET at = at - 86400 * 100")
    pond.configure("retention_days = 365\noops")
    assert Repository(pond.root).route("moss").error
    assert query(pond, "SELECT arguments FROM payloads") == [('{"task": "zebra"}',)]


@posix_only
@pytest.mark.embedded
def test_only_the_owner_can_read_the_store(pond):
    pond.api.page("moss.md")
    folder = Path(Locations(pond.root).store).parent
    assert {stat.S_IMODE(path.stat().st_mode) for path in folder.iterdir()} == {0o600}


@pytest.mark.both_engines
def test_worktrees_share_one_ledger(pond, tmp_path):
    pond.commit().git("worktree", "add", str(tmp_path / "branch"))
    Repository(tmp_path / "branch").page("moss.md")
    assert query(pond, "SELECT tool FROM ledger") == [("page",)]


def assert_served_with_trouble(reply):
    assert reply.error is None and "Keep it damp." in reply.text and "ledger" in reply.text.splitlines()[-1]


@pytest.mark.embedded
def test_a_locked_store_fails_no_read_and_loses_no_row(pond):
    api = Repository(pond.root, conversation="chat")
    replies = [api.page("moss.md")]
    with store_of(pond) as other:
        other.execute("BEGIN EXCLUSIVE")
        replies += [api.page("moss.md"), api.page("moss.md")]
    assert_served_with_trouble(replies[1])
    replies.append(api.page("moss.md"))
    tokens = [reply.meta["tokens"] for reply in replies]
    assert query(pond, "SELECT tokens FROM ledger ORDER BY at") == [(one,) for one in tokens]
    assert f"{sum(tokens)} of 50,000 used]" in replies[-1].text


@pytest.mark.embedded
def test_a_corrupt_store_is_set_aside_and_replaced(pond):
    store = Path(Locations(pond.root).store)
    store.parent.mkdir(parents=True)
    store.write_bytes(b"rubbish" * 1000)
    assert_served_with_trouble(pond.api.page("moss.md"))
    assert [path.read_bytes() for path in store.parent.glob("*.corrupt-*")] == [b"rubbish" * 1000]
    assert query(pond, "SELECT tool FROM ledger") == [("page",)]


@pytest.mark.embedded
def test_a_store_that_replaced_a_corrupt_one_is_not_set_aside_in_its_turn(pond):
    path = Locations(pond.root).store
    with closing(SqliteStore(path)) as store, store.transaction():
        pass
    with open(path, "r+b") as file:
        file.seek(4096)  # The first table's page.
        file.write(b"rubbish" * 100)
    with closing(SqliteStore(path)) as slow, pytest.raises(StoreError), slow.transaction(write=False) as connection:
        pond.api.page("moss.md")
        pond.api.page("moss.md")
        connection.execute("SELECT * FROM ledger").fetchall()
    assert query(pond, "SELECT COUNT(*) FROM ledger") == [(2,)]


@pytest.mark.embedded
def test_a_damaged_cache_that_still_parses_is_not_believed(pond):
    pond.write({"style.md": "---\npaths: ['*.py']\n---\nWater first.\n"}).api.route("moss", ["a.py"])
    locations = Locations(pond.root)
    for path in (*Path(locations.index).glob("*.bin"), *Path(locations.cache, "config").iterdir()):
        path.write_bytes(path.read_bytes().replace(b".py", b".px").replace(b"on_exhausted", b"on_exhaustee"))
    with Repository(pond.root, conversation="one") as api:
        assert "Water first." in api.route("moss", ["a.py"], budget=2000).text.partition("*.py")[2]


@pytest.mark.embedded
def test_a_newer_store_is_left_alone(pond):
    with Repository(pond.root) as api:
        api.page("moss.md")
    query(pond, "PRAGMA user_version = 999")
    assert_served_with_trouble(pond.api.page("moss.md"))
    assert query(pond, "SELECT COUNT(*) FROM ledger") == [(1,)]
    done = pond.cli("spend")
    assert done.returncode == 1 and "Upgrade" in done.stderr


@pytest.mark.embedded
def test_a_read_only_store_fails_no_read(pond):
    with Repository(pond.root) as api:
        api.page("moss.md")
    with open(Locations(pond.root).store, "r+b") as file:  # SQLite's own mark, since file modes do not bind root.
        file.seek(18)
        file.write(b"\x03")
    reply = pond.api.page("moss.md")
    assert_served_with_trouble(reply)
    assert "readonly" in reply.meta["store_error"]


@pytest.mark.embedded
def test_a_state_folder_that_cannot_be_made_fails_no_read(pond, home):
    home.mkdir()
    (home / "state").write_text("A file, where a folder should be.")
    assert_served_with_trouble(pond.api.page("moss.md"))


@posix_only
@pytest.mark.embedded
def test_a_full_disk_still_serves_pages_and_explains_a_failed_route(pond):
    import resource

    def fill_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (0, 0))

    page = pond.cli("page", "moss.md", preexec_fn=fill_disk)
    assert page.returncode == 0 and "Keep it damp." in page.stdout and "cannot be used" in page.stderr
    route = pond.cli("route", "moss", preexec_fn=fill_disk)
    assert route.returncode == 1 and "free some space" in route.stderr and "Traceback" not in route.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="needs prlimit")
@pytest.mark.embedded
def test_a_disk_that_fills_under_a_running_server_is_named_in_the_footer(pond):
    import resource

    with serving(pond) as wire:
        wire.greet()
        wire.call("open_manifest")
        resource.prlimit(wire.process.pid, resource.RLIMIT_FSIZE, (0, 0))  # Only the commit fails.
        text = wire.call("page", section="moss.md", conversation="chat")
    assert "Keep it damp." in text and "ledger store unavailable]" in text and "used" not in text


@posix_only
@pytest.mark.embedded
def test_a_spooled_row_that_cannot_be_read_for_now_is_kept(pond, tmp_path):
    pond.api.page("moss.md")
    with store_of(pond) as other:
        other.execute("BEGIN EXCLUSIVE")
        pond.api.page("moss.md")
    (spooled,) = Path(Locations(pond.root).store).with_name("spool").iterdir()
    away = spooled.rename(tmp_path / "away")
    spooled.symlink_to(tmp_path / "back")  # File modes do not bind root, and a broken link does.
    pond.api.page("moss.md")
    away.rename(tmp_path / "back")
    pond.api.page("moss.md")
    assert query(pond, "SELECT COUNT(*) FROM ledger") == [(4,)] and not spooled.is_symlink()
