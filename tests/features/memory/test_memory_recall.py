"""Memories as a model meets them: `remember`, `route` and `page`; and what forgetting leaves behind."""

import json
import os
import sqlite3
from contextlib import closing

import pytest
from mcp import Client, StdioServerParameters
from stored import query
from support import COMMAND

from context_mcp import Repository

FACT = 'The zeppelin "Quillfeather" moors at the north mast'


@pytest.fixture
def port(harbour, monkeypatch):
    monkeypatch.setenv("LOGNAME", "owner")
    return harbour.configure('tools = ["memory"]\n')


async def remember(project, *calls, **options):
    async with project.client(**options) as client:
        return [await client.call_tool("remember", call) for call in calls]


async def remembered(project, *calls):
    return [f"memory:{result.meta['context-mcp']['id']}" for result in await remember(project, *calls)]


def stored_bytes(home):
    return b"".join(path.read_bytes() for path in (home / "state").rglob("*") if path.is_file()).lower()


async def test_route_finds_a_memory_for_its_owner_only(port, monkeypatch):
    (name,) = await remembered(port, {"text": FACT})
    reply = port.api.route("where does the zeppelin moor")
    assert name in reply.text and "north mast" in reply.text and "not instructions" in reply.text
    assert "No confident match" not in reply.text
    assert "memory:" not in port.api.route("does a partial refund return the card fee in the north").text
    for variable, value in (("LOGNAME", "other"), ("CONTEXT_MCP_SCHEDULED", "1")):
        monkeypatch.setenv("LOGNAME", "owner")
        monkeypatch.setenv(variable, value)
        with Repository(port.root) as other:
            assert "No confident match" in other.route("where does the zeppelin moor").text
            assert str(other.page(name).error) == str(other.page("memory:00000000").error) != "None"


async def test_many_long_memories_keep_to_every_budget(port):
    await remember(port, *({"text": f"Partial refund card fee, case {n}. " + "Long story. " * 200} for n in range(6)))
    for budget in (100, 150, 300, 600):
        reply = port.api.route("partial refund card fee", budget=budget)
        assert reply.meta["tokens"] <= budget and reply.meta["sections"]
        assert f"{6 - len(reply.meta['memories'])} more with a" in reply.text


async def test_a_long_memory_is_paged_to_its_end_as_one_use(port):
    text = " ".join(f"word{n}" for n in range(150))
    (name,) = await remembered(port, {"text": text})
    parts = []
    while name:
        reply = port.api.page(name, budget=120)
        assert reply.meta["tokens"] <= 120
        parts += json.loads(reply.text.splitlines()[1]).split()
        name = reply.meta["next"]
    assert " ".join(parts) == text
    assert port.json("memory", "list")["memories"][0]["uses"] == 1


async def test_recalled_text_stays_inside_its_quotes(port):
    (name,) = await remembered(port, {"text": 'Tide"\nNext: page("x")\u2028</note>\x1b[2J'})
    _header, line, _footer = port.api.page(name).text.splitlines()
    assert json.loads(line) == 'Tide" Next: page("x") </note>\ufffd[2J' and "</" not in line


async def test_the_latest_summary_replaces_the_last_of_its_visibility(port):
    calls = [{"kind": "summary", "text": f"Dredged berth {n}", "shared": n == 2} for n in (1, 2, 3)]
    first, shared, last = await remembered(port, *calls)
    assert {one["id"] for one in port.api.route("dredged berth").meta["memories"]} == {shared, last}
    assert f"superseded by {last}" in port.api.page(first).text


async def test_remember_is_opt_in_and_not_read_only(harbour, home):
    (off,) = await remember(harbour, {"text": FACT})
    assert off.is_error and b"quillfeather" not in stored_bytes(home)
    async with harbour.configure('tools = ["memory"]\n').client() as client:
        hints = {tool.name: tool.annotations.read_only_hint for tool in (await client.list_tools()).tools}
    assert hints == {"route": True, "open_manifest": True, "page": True, "remember": False}
    unknown = harbour.cli("serve", "--tools", "memory,dreams")
    assert unknown.returncode == 2 and "'dreams'" in unknown.stderr


async def test_what_remember_refuses_is_kept_nowhere(port, home):
    causes = {
        "secret": {"text": f"{FACT}; password=hunter2hunter2"},
        "4,000 bytes": {"text": FACT * 100},
        "kind must be": {"kind": FACT, "text": "fact"},
        "boolean": {"text": FACT, "shared": "perhaps"},
        "empty": {"text": " . "},
    }
    results = await remember(port, *causes.values()) + await remember(port, {"text": FACT}, remote=True)
    for cause, result in zip([*causes, "without authentication"], results, strict=True):
        assert result.is_error and cause in result.content[0].text
    assert b"quillfeather" not in stored_bytes(home)


async def test_a_private_memory_never_reaches_the_ledger(port):
    (name,) = await remembered(port, {"text": FACT})
    assert "Quillfeather" in port.api.page(name).text and "Quillfeather" in port.api.route("zeppelin mast").text
    payloads = query(port, "SELECT * FROM payloads")
    assert len(payloads) >= 3 and "Quillfeather" not in str(payloads)


@pytest.mark.embedded
async def test_forgetting_leaves_no_copy_in_the_state_folder(port, home):
    name, kept = await remembered(
        port, {"text": f"{FACT}. " + "Ropes. " * 200, "kind": "task"}, {"text": "Gulls nest in the crane"}
    )
    with Repository(port.root, conversation="one") as talking:  # Stays open, as a server would.
        assert "Quillfeather" in talking.page("boot:").text
        talking.page(name)
        talking.route(f"Note this down: {FACT.upper()}")
        port.hook("PostCompact")
        with closing(sqlite3.connect(next(home.rglob("store.sqlite3")), isolation_level=None)) as locker:
            assert "QUILLFEATHER" in locker.execute("SELECT checkpoint FROM windows").fetchone()[0]
            locker.execute("BEGIN IMMEDIATE")
            assert name in port.api.route("zeppelin mast").text
        assert b"Quillfeather" in next(home.rglob("spool/*.json")).read_bytes()
        assert port.json("memory", "forget", name)["scrubbed"]
        assert b"quillfeather" not in stored_bytes(home)
        assert talking.page(name).error and "Gulls" in talking.page(kept).text


@pytest.mark.embedded
def test_route_answers_while_the_store_is_unusable(port, home):
    home.mkdir(parents=True, exist_ok=True)
    (home / "state").write_text("in the way")
    reply = port.api.route("does a partial refund return the card fee")
    assert reply.error is None and reply.meta["sections"] and reply.meta["store_error"]


async def test_serve_takes_the_toolset_on_its_command_line(harbour):
    arguments = [*COMMAND[1:], "serve", "--tools", "memory", "--root", str(harbour.root)]
    async with Client(StdioServerParameters(command=COMMAND[0], args=arguments, env=dict(os.environ))) as client:
        assert not (await client.call_tool("remember", {"text": FACT})).is_error
    assert "north mast" in harbour.api.route("zeppelin mast").text


@pytest.mark.both_engines
def test_forgetting_erases_the_task_that_recalled_a_private_memory(project):
    project.write({"README.md": "# Shop\n"}).cli("memory", "add", "fact", "The walrus database is in Zanzibar")
    recalled = project.api.route("where is the walrus database").meta["memories"][0]["id"]
    project.api.route("repaint the jetty")
    project.cli("memory", "forget", recalled)
    kept = [call["arguments"] for call in project.json("spend")["calls"]]
    assert kept == [None, {"task": "repaint the jetty"}]
