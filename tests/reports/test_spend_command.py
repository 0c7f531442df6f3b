"""`spend` in each of its forms."""

import csv
import io
import json
import os
import signal
import subprocess
import sys
from contextlib import contextmanager

import pytest
from stored import all_state, query
from support import COMMAND

from context_mcp import Repository


@pytest.fixture
def pond(project):
    return project.write({"moss.md": "# Moss\nKeep it damp.\n", "fern.md": "# Fern\nKeep it shaded.\n"})


def page(project, conversation, section="moss.md"):
    with Repository(project.root, conversation=conversation) as api:
        return api.page(section)


def ids(project, *options, **more):
    return [call["id"] for call in project.json("spend", *options, **more)["calls"]]


@contextmanager
def running(project, *options):
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*COMMAND, "spend", *options, "--root", project.root], text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


def test_a_conversation_includes_its_subagents_and_no_namesake(pond):
    for name in ("a_", "a_/sub", "a_b", "ab/sub", ""):
        page(pond, name)
    assert ids(pond, "--conversation", "a_") == [1, 2]
    assert ids(pond, "--conversation", "") == [5]
    assert pond.cli("spend", "--tool", "route").stdout == "No calls match.\n"


@pytest.mark.skipif(os.name != "posix", reason="sets the zone")
def test_dates_are_local_and_until_includes_its_day(pond):
    for name in "abc":
        page(pond, name)
    query(pond, "UPDATE ledger SET at = 1577916000 + (id - 1) * 86400 WHERE id < 3")  # 2020-01-01T22:00Z
    assert ids(pond, "--since", "2h") == [3]
    assert ids(pond, "--until", "2020-01-01T22:00Z") == []
    words = [*COMMAND, "spend", "--since", "2020-01-02", "--until", "2020-01-02", "--by", "hour", "--json"]
    done = subprocess.run(words, cwd=pond.root, env={**os.environ, "TZ": "EAST-5"}, capture_output=True, check=True)
    assert [(one["hour"], one["calls"]) for one in json.loads(done.stdout)["groups"]] == [("2020-01-02 03:00", 1)]


@pytest.mark.parametrize(
    "words",
    ["--since soon", "--since 1h --until 2h", "--by colour", "--price nan", "--csv --json", "--follow --by day"],
)
def test_misuse_names_the_option(pond, words):
    done = pond.cli("spend", *words.split())
    assert done.returncode == 2 and words.split()[0] in done.stderr and not done.stdout


def test_cost_appears_only_with_a_price(pond):
    tokens = page(pond, "a").meta["tokens"]
    assert "cost" not in (pond.cli("spend", "--json").stdout + pond.cli("spend").stdout).lower()
    pond.configure("[spend]\nprice = 2")
    assert pond.json("spend")["total_cost"] == pytest.approx(tokens * 2e-6)
    assert pond.cli("spend", "--price", "1e6", "--by", "document").stdout.split()[-1] == f"{tokens}.0000"


def test_show_gives_the_text_or_says_what_became_of_it(pond):
    pond.write({"key.md": "# Key\npassword: zebra123\n", "own.md": "# Own\nMine.\n", ".gitignore": "own.md\n"})
    pond.configure('include = ["own.md"]')
    sent = [page(pond, "a", name).text for name in ("moss.md", "key.md", "own.md", "fern.md")]
    page(pond.configure("record_text = false"), "b")
    query(pond, "UPDATE ledger SET at = at - 31 * 86400 WHERE id = 4")
    shown = [pond.json("spend", "show", number) for number in range(1, 6)]
    assert [one["text_state"] for one in shown] == ["kept", "redacted", "private", "expired", "not kept"]
    assert [one["text"] for one in shown] == [sent[0], sent[1].replace("zebra123", "[redacted]"), None, None, None]
    text = pond.cli("spend", "show", 1).stdout
    assert sent[0] in text and "Python API" in text and 'section="moss.md"' in text
    missing = pond.cli("spend", "show", 10**30)
    assert missing.returncode == 1 and "no call" in missing.stderr


def test_cells_stay_text_in_a_spreadsheet(pond):
    risky = ["=1+1", " \t=1", "+1", "-1", "@a", "\t1", "007", "1e5", "2020-01-02", "MAR-1", "true", "\uff1d1"]
    for name in [*risky, "\r=1", 'é,"b"\nc']:
        page(pond, name)
    output = pond.cli("spend", "--csv").stdout
    rows = list(csv.DictReader(io.StringIO(output.removeprefix("\ufeff"))))
    assert [row["conversation"] for row in rows] == [*(f"'{name}" for name in risky), "'\ufffd=1", 'é,"b"\nc']
    assert sum(int(row["tokens"]) for row in rows) == pond.json("spend")["total_tokens"]
    assert '\n"\'=1+1",1,' in pond.cli("spend", "--csv", "--by", "conversation").stdout


@pytest.mark.parametrize(
    "form", ["", "--json", "--csv", "--by document", "--by document --csv", "show 1", "show 1 --json"]
)
def test_a_scheduled_run_sees_only_the_figures_of_a_principals_rows(pond, form):
    page(pond, "a")
    assert "moss" in pond.cli("spend", *form.split()).stdout
    done = pond.cli("spend", *form.split(), env={**os.environ, "CONTEXT_MCP_SCHEDULED": "1"})
    assert done.returncode == 0 and done.stdout and "moss" not in done.stdout.lower()


@pytest.mark.skipif(sys.platform != "linux", reason="needs signals and poll")
@pytest.mark.parametrize("ending", ["interrupt", "closed pipe"])
def test_follow_prints_new_calls_and_ends_cleanly(pond, monkeypatch, ending):
    page(pond, "a")
    with monkeypatch.context() as scheduled:
        scheduled.setenv("CONTEXT_MCP_SCHEDULED", "1")
        with running(pond, "--follow", "--json", "--conversation", "a") as process:
            scheduled.undo()
            assert json.loads(process.stdout.readline())["id"] == 1
            page(pond, "b")
            page(pond, "a/sub")
            call = json.loads(process.stdout.readline())
            assert (call["id"], call["arguments"], call["sections"]) == (3, None, [])
            process.send_signal(signal.SIGINT) if ending == "interrupt" else process.stdout.close()
            assert (process.wait(30), process.stderr.read()) == (0, "")


def test_the_status_line_shows_the_clients_conversation_and_waits_for_no_input(pond):
    first, second = page(pond, "a").meta["tokens"], page(pond, "b", "nowhere.md").meta["tokens"]
    line = pond.cli("spend", "--status-line", input='{"session_id": "a"}').stdout
    assert line == f"context {first}/50,000 (0%)\n"
    assert pond.json("spend", "--status-line", input='{"session_id": "new"}')["tokens"] == 0
    assert pond.json("spend", "--status-line", input="[1")["conversation"] == "b"
    status = json.dumps({"session_id": "a", "workspace": {"project_dir": str(pond.root)}})
    assert subprocess.check_output([*COMMAND, "spend", "--status-line"], input=status, text=True) == line
    with running(pond, "--status-line") as process:
        assert process.wait(30) == 0 and f" {second}/" in process.stdout.read()


@pytest.mark.both_engines
def test_a_checkpoints_task_expires_with_its_call(pond):
    with Repository(pond.root, conversation="one") as api:
        api.route("damp moss")
    pond.hook("SessionStart", source="compact")
    assert "damp moss" in query(pond, "SELECT checkpoint FROM windows")[0][0]
    query(pond, "UPDATE ledger SET at = at - 31 * 86400")
    assert pond.json("spend")["boot"]["bundles"] == 1
    assert "damp moss" not in query(pond, "SELECT checkpoint FROM windows")[0][0]


def test_record_text_off_covers_prompts_and_checkpoints(pond):
    pond.configure("record_text = false")
    with Repository(pond.root, conversation="one") as api:
        assert api.route("keep moss damp").meta["confident"]
    assert pond.hook("UserPromptSubmit", prompt="keep fern shaded")
    pond.hook("SessionStart", source="compact")
    state = all_state(pond)
    assert b"pointers" in state and b"damp" not in state and b"shaded" not in state
