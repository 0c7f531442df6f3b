"""The store on a real PostgreSQL: what replicas share, and what happens while it is down."""

import os
import socket
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import pytest
from server.wire import eventually, serving
from stored import all_state, query
from support import Project

from context_mcp import Repository
from context_mcp.base.errors import StoreError
from context_mcp.base.locations import Locations
from context_mcp.store.database import open_store

pytestmark = pytest.mark.parametrize("engine", ["postgresql"], indirect=True)

URL = "CONTEXT_MCP_DATABASE_URL"
POND = {f"plant{number}.md": f"# Plant {number}\nKeep it damp.\n" for number in range(40)}


@pytest.fixture
def pond(project):
    return project.write(POND)


@contextmanager
def down(postgres):
    postgres.stop(crash=True)
    try:
        yield
    finally:
        postgres.start()


def spooled(project):
    return list(Path(Locations(project.root).state_dir, "spool").glob("*.json"))


def texts(project):
    return sorted(text for (text,) in query(project, "SELECT text FROM payloads"))


def test_two_servers_that_start_together_share_a_budget_and_what_was_sent(tmp_path):
    def replica(name):
        checkout = Project(tmp_path / name).write(POND)
        checkout.configure('[budget]\nconversation = 600\non_exhausted = "refuse"')
        return stack.enter_context(
            serving(checkout, env={**os.environ, "CONTEXT_MCP_HOME": str(tmp_path / f"{name}-home")})
        )

    def read(wire):
        wire.greet()
        together.wait(60)
        calls = [{"section": name, "conversation": "chat"} for name in POND]
        return [wire.ask("tools/call", name="page", arguments=call) for call in calls]

    together = threading.Barrier(2)
    with ExitStack() as stack, ThreadPoolExecutor(2) as pool:
        results = [one for some in pool.map(read, [replica("a"), replica("b")]) for one in some]
    served = [one for one in results if not one.get("isError")]
    whole = [text.split(":")[0] for one in served if "Keep it damp." in (text := one["content"][0]["text"])]
    assert len(whole) == len(set(whole)) > 3
    assert 450 < sum(one["_meta"]["context-mcp"]["tokens"] for one in served) <= 600
    total = sum(one["_meta"]["context-mcp"]["tokens"] for one in results)
    anywhere = Project(tmp_path / "a")
    assert query(anywhere, "SELECT used FROM windows") == [(total,)]
    assert query(anywhere, "SELECT COUNT(*), SUM(tokens) FROM ledger WHERE tool = 'page'") == [(80, total)]


@pytest.mark.parametrize(
    ("held", "wanted", "waits"),
    [("owner", "other", False), ("owner", "owner", True), ("owner", None, True), (None, "owner", True)],
)
def test_only_different_principals_write_side_by_side(pond, held, wanted, waits):
    one, other = open_store(Locations(pond.root)), open_store(Locations(pond.root))
    with one.transaction(principal=held), ExitStack() as stack:
        if waits:
            stack.enter_context(pytest.raises(StoreError, match="holds its lock"))
        with other.transaction(principal=wanted, wait_seconds=0.01) as connection:
            assert connection.execute("SELECT COUNT(*) FROM ledger").fetchone() == (0,)


def test_an_outage_fails_no_read_and_its_rows_are_written_unasked_up_to_the_bound(pond, postgres, monkeypatch):
    monkeypatch.setenv("CONTEXT_MCP_SPOOL_ROWS", "3")
    pond.configure("retention_days = 365").cli("trust", "--yes")
    with Repository(pond.root, conversation="chat") as api, Repository(pond.root, conversation="chat") as twin:
        replies = [api.page("plant0.md")]
        with down(postgres):
            replies += [(api, twin)[number % 2].page(f"plant{number}.md") for number in range(1, 6)]
            status = pond.json("status")
            assert status["config"]["untrusted"] == [] and "cannot be used" in status["store"]["problem"]
            assert pond.json("store", "status")["spool"] == {"waiting": 3, "limit": 3, "lost": 2}
        assert all("Keep it damp." in one.text and "unavailable" in one.text for one in replies[1:])
        eventually(lambda: not spooled(pond))
        assert texts(pond) == [one.text for one in replies[:4]]
        assert query(pond, "SELECT used FROM windows") == [(sum(one.meta["tokens"] for one in replies[:4]),)]
    assert postgres.password not in str([status, replies])


def test_connections_that_a_restart_ended_fail_no_call(pond, postgres):
    pond.api.page("plant0.md")
    postgres.disconnect_all()
    assert "store_error" not in pond.api.page("plant1.md").meta and len(texts(pond)) == 2


def test_a_silent_host_is_waited_for_once(pond, monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv(URL, f"postgresql://127.0.0.1:{silent.getsockname()[1]}/none")
        with Repository(pond.root) as api:
            assert all("timeout" in api.page(name).meta["store_error"] for name in POND)
        silent.setblocking(False)
        attempts = 0
        with suppress(BlockingIOError):
            while True:
                silent.accept()[0].close()
                attempts += 1
    assert 1 <= attempts < len(POND) / 4


@pytest.mark.parametrize("commit_arrives", [True, False])
def test_a_commit_without_an_answer_leaves_one_row_with_what_was_sent(pond, postgres, monkeypatch, commit_arrives):
    def relay(source, target):
        with suppress(OSError), source:
            while data := source.recv(65536):
                if cutting.is_set() and b"COMMIT\0" in data:
                    cutting.clear()
                    source.shutdown(socket.SHUT_RDWR)
                    target.sendall(data * commit_arrives)
                    break
                target.sendall(data)
        with suppress(OSError):
            target.shutdown(socket.SHUT_WR)

    def accept():
        with suppress(OSError):
            while True:
                ends = listener.accept()[0], socket.create_connection(("127.0.0.1", postgres.port))
                for pair in (ends, ends[::-1]):
                    threading.Thread(target=relay, args=pair, daemon=True).start()

    cutting = threading.Event()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=accept, daemon=True).start()
        monkeypatch.setenv(URL, os.environ[URL].replace(f":{postgres.port}/", f":{listener.getsockname()[1]}/"))
        with Repository(pond.root, conversation="chat") as api:
            replies = [api.page("plant0.md")]
            cutting.set()
            replies.append(api.page("plant1.md"))
            assert "store_error" in replies[1].meta
            eventually(lambda: not spooled(pond))
        assert texts(pond) == [one.text for one in replies]
        assert query(pond, "SELECT used FROM windows") == [(sum(one.meta["tokens"] for one in replies),)]


def test_awkward_text_fails_no_write(pond):
    awkward = "nul\0 half\ud800 '); -- 100% %s ? \\ 港"
    pond.write({"odd.md": f"# {os.urandom(3000).hex()}\nA %s, a ?, a \\' and 港.\n"})
    for conversation in (awkward, os.urandom(5000).hex()):
        api = Repository(pond.root, conversation=conversation)
        replies = [api.route(awkward), api.page(awkward), api.page("odd.md", budget=8000), api.page("plant0.md")]
        assert not any("store_error" in one.meta for one in replies)
        assert "Keep it damp." not in api.page("plant0.md").text
    assert len(texts(pond)) == 10


def test_trust_stays_on_its_machine_and_an_untrusted_replica_expires_nothing_early(pond, tmp_path):
    pond.configure("retention_days = 365").cli("trust", "--yes")
    pond.api.route("zebra")
    query(pond, "UPDATE ledger SET at = at - 86400 * 100")
    other = Project(tmp_path / "other").write(POND).configure("retention_days = 365")
    assert other.json("status")["config"]["untrusted"] == ["retention_days"]
    other.api.page("plant0.md")
    assert b"zebra" in all_state(pond)


def test_a_newer_database_is_left_alone(pond):
    pond.api.page("plant0.md")
    query(pond, "UPDATE store_format SET version = 999")
    done = pond.cli("store", "status")
    assert done.returncode == 1 and "Upgrade" in done.stderr and "(postgresql)" in done.stdout


@pytest.mark.parametrize(
    ("url", "code"),
    [
        ("mysql://me:zebra@127.0.0.1:{}/app", 2),
        ("postgresql://me:a@zebra@127.0.0.1:{}/app", 2),
        ("postgresql://me:1/zebra@127.0.0.1:{}/app", 2),
        ("postgresql://me:zebra%zz@127.0.0.1:{}/app", 2),
        ("postgresql://context:zebra@127.0.0.1:{}/postgres", 1),
        ("postgresql://context@127.0.0.1:{}/postgres?password=zebra", 1),
    ],
)
def test_a_bad_url_is_explained_without_its_password(pond, postgres, monkeypatch, url, code):
    monkeypatch.setenv(URL, url.format(postgres.port))
    done = pond.cli("store", "status")
    assert done.returncode == code and (URL if code == 2 else "authentication failed") in done.stderr
    assert "zebra" not in done.stdout + done.stderr


def test_without_the_extra_the_remedy_is_named(pond):
    script = "import sys; sys.modules['psycopg'] = None; from context_mcp.__main__ import main; main()"
    command = [sys.executable, "-c", script, "page", "plant0.md", "--root", pond.root]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 2 and "context-mcp[postgres]" in done.stderr
