"""Provoke the faults that could lose text, leak it or stall a call. Each case raises if a promise is broken."""

import fcntl
import os
import signal
import sqlite3
import time
from contextlib import ExitStack, closing, suppress
from pathlib import Path
from subprocess import SubprocessError

from stressing import growth
from stressing.sandbox import sandbox

TASK = "mooring winch greasing schedule"
WINCH = {"winch.md": "# Mooring winch greasing schedule\n\nGrease the winch weekly.\n"}
CONFIG = ".context-mcp/config.toml"


class BrokenPromiseError(Exception):
    pass


def expect(is_kept, otherwise):
    if not is_kept:
        raise BrokenPromiseError(otherwise)


def soon(condition, seconds):
    """Whether `condition()` comes true within this time."""
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.1)
    return condition()


def store_of(box):
    return next(box.home.rglob("store.sqlite3"))


def expect_prompt_bundles(files):
    with sandbox(files) as box:
        for session in ("first", "second"):
            started = time.monotonic()
            expect("self-test" in box.hook("SessionStart", session, source="startup"), f"no bundle in the {session}")
            expect(time.monotonic() - started < 15, f"the {session} start took over 15 s")


def bundle_with_broken_anchors():
    expect_prompt_bundles(growth.broken_anchors(1500))


def bundle_with_moved_links_on_one_line():
    expect_prompt_bundles(growth.one_moved_link_many_times_on_a_line(1400))


def bundle_with_a_huge_index():
    expect_prompt_bundles({"INDEX.md": growth.repeated("- [Topic {n}](docs/topic-{n}.md): about it\n", 165_000)})


def oversize_arguments():
    with sandbox(WINCH) as box, box.server() as client:
        client.call(1, "route", task=TASK)
        before = client.peak_megabytes()
        for number, argument in enumerate(({"workdir": "/a" * 25_000}, {"files": ["a/" * 100_000]}), 2):
            reply = client.call(number, "route", task=TASK, **argument)
            expect('"isError": true' in reply, f"an oversize {next(iter(argument))} was not refused")
        expect(client.peak_megabytes() - before < 100, "oversize arguments took over 100 MB")


def held_index_lock():
    with sandbox(WINCH) as box, box.server() as client, ExitStack() as held:
        box.run("route", TASK)
        locks = list(box.home.glob("cache/**/*.lock"))
        expect(locks, "there is no index lock to hold")
        for lock in locks:
            fcntl.flock(held.enter_context(lock.open("a")), fcntl.LOCK_EX)
        box.write({"new.md": "# New\n"})
        client.send("tools/call", {"name": "route", "arguments": {"task": TASK}}, id=1)
        expect(client.has_output_within(30), "route waited over 30 s for the lock")


def ignored_files_without_git():
    with sandbox(WINCH) as box:
        box.commit()
        box.write({".git/info/exclude": "local.md\n", "local.md": "# Local\n\nKept back.\n", "mine.md": "Kept back.\n"})
        (box.home / ".config/git").mkdir(parents=True)
        (box.home / ".config/git/ignore").write_text("mine.md\n")
        box.environ["PATH"] = str(box.folder / "nothing")
        for name in ("local.md", "mine.md"):
            expect("Kept back" not in box.run("page", name).stdout, f"{name} is ignored, and was served")


def cancelled_page():
    with sandbox(WINCH) as box, box.server() as client:
        arguments = {"section": "winch.md", "conversation": "one"}
        client.call(1, "route", task="anything")
        with closing(sqlite3.connect(store_of(box))) as store:
            store.execute("BEGIN IMMEDIATE")  # A busy store keeps the call running until it has been cancelled.
            client.send("tools/call", {"name": "page", "arguments": arguments}, id=2)
            time.sleep(0.3)
            client.send("notifications/cancelled", {"requestId": 2})
            time.sleep(0.3)
        time.sleep(1)
        again = client.call(3, "page", **arguments)
        expect("Grease the winch" in again or 2 in client.replies, "a cancelled page counted as sent")


def hooks_on_an_unindexed_worktree():
    notes = {f"notes/{n}.md": growth.repeated(f"## Part {{n}}\n\nCargo note {n}.\n\n", 8) for n in range(4000)}
    with sandbox(WINCH | notes) as box:
        box.commit()
        box.git("worktree", "add", str(box.folder / "worktree"))
        box.root = box.folder / "worktree"
        answers = (box.hook("UserPromptSubmit", f"session{n}", prompt=TASK) for n in range(12))
        expect(any("winch.md" in answer for answer in answers), "12 prompts gave no pointer")


def corrupt_store():
    with sandbox(WINCH) as box:
        box.run("memory", "add", "fact", "The winch is blue")
        store = store_of(box)
        with closing(sqlite3.connect(store)) as connection:
            connection.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        os.truncate(store, store.stat().st_size // 2)
        for session in ("first", "second"):
            expect("corrupt" in box.hook("SessionStart", session, source="startup"), f"the {session} bundle is silent")
        expect(".corrupt-" in box.run("status").stdout, "status does not name the store")


def retention_while_trust_is_suspended():
    settings = 'retention_days = 365\n[checks]\ntests = "true"\n'
    with sandbox(WINCH | {CONFIG: settings}) as box:
        box.run("trust", "--yes")
        box.run("route", TASK)
        with closing(sqlite3.connect(store_of(box), isolation_level=None)) as store:
            store.execute("UPDATE ledger SET at = at - 100 * 86400")
            before = set(store.execute("SELECT id, text FROM payloads"))
            box.write({CONFIG: settings + 'lint = "true"\n'})
            box.run("route", TASK)
            box.hook("UserPromptSubmit", prompt=TASK)
            expect(before and before <= set(store.execute("SELECT id, text FROM payloads")), "old text was deleted")


def killed_verifier():
    with sandbox(WINCH | {CONFIG: '[checks]\nslow = "echo $$ > ../pid; exec sleep 60"\n'}) as box:
        box.commit()
        box.run("trust", "--yes")
        box.run("plan", "add", "Grease it", "--check", "slow")
        noted = box.folder / "pid"
        with box.start("plan", "claim", "1", start_new_session=True) as verifier:
            has_started = soon(lambda: noted.exists() and noted.read_text().strip(), 60)
            os.killpg(verifier.pid, signal.SIGKILL)
        expect(has_started, "the check never started")
        check = int(noted.read_text())
        if not soon(lambda: not is_running(check), 10):
            os.kill(check, signal.SIGKILL)
            raise BrokenPromiseError("the check outlived its verifier")


def is_running(process_id):
    with suppress(OSError):
        return Path(f"/proc/{process_id}/stat").read_text().rpartition(") ")[2][0] != "Z"
    return False


CASES = (
    bundle_with_broken_anchors,
    bundle_with_moved_links_on_one_line,
    bundle_with_a_huge_index,
    oversize_arguments,
    held_index_lock,
    ignored_files_without_git,
    cancelled_page,
    hooks_on_an_unindexed_worktree,
    corrupt_store,
    retention_while_trust_is_suspended,
    killed_verifier,
)


def provoke(cases):
    """Print how each case went, and return the violations."""
    violations = []
    for case in cases:
        try:
            case()
        except (BrokenPromiseError, SubprocessError) as error:
            violations.append(f"{case.__name__}: {error}")
            print(f"broken {case.__name__}", flush=True)
        else:
            print(f"kept   {case.__name__}", flush=True)
    return violations
