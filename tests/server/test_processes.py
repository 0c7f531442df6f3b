"""True server processes, over stdio and loopback HTTP."""

import http.client
import json
import os
import re
import signal
import subprocess
import sys
from urllib.parse import urlsplit

import psutil
import pytest
from filelock import FileLock
from mcp import Client
from server.wire import DEADLINE_SECONDS, eventually, serving, text_of
from support import COMMAND

from context_mcp.base.locations import Locations

TASK = "Do we get the card fee back on a partial refund?"
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs signals")


def test_stdout_carries_only_protocol_and_a_cold_answer_equals_the_command_lines(harbour, monkeypatch):
    monkeypatch.setenv("CONTEXT_MCP_LOG", "debug")
    harbour.write({"bad.md": b"---\nname: [unclosed\n---\n\xff\x00\x00"})
    with serving(harbour) as wire:
        assert wire.greet("2024-11-05")["protocolVersion"] == "2024-11-05"
        cold = wire.call("route", task=TASK)
        for nonsense in (b"{", b"\xff\xfe", b"[]", b""):
            wire.write(nonsense)
        assert "No confident match" in wire.call("route", task="(")
        assert wire.hang_up() == 0
    assert all(json.loads(line)["jsonrpc"] == "2.0" for line in wire.lines)
    # The last two lines differ: the hint names a tool or a command, and the footer counts it.
    assert cold.splitlines()[:-2] == harbour.json("route", TASK)["text"].splitlines()[:-2] != []


def test_the_handshake_a_page_and_the_exit_do_not_wait_for_the_index(harbour):
    lock = Locations(harbour.root).index + ".lock"
    os.makedirs(os.path.dirname(lock))
    with FileLock(lock), serving(harbour) as wire:
        wire.greet()
        wire.send("tools/call", name="route", arguments={"task": TASK})
        assert len(wire.ask("tools/list")["tools"]) == 3
        assert "original card fee" in wire.call("page", section="experts/billing/refunds.md")
        assert wire.hang_up() == 0


def test_closing_stdin_while_indexing_ends_the_process_and_leaves_a_usable_index(project):
    project.write({f"{n % 20}/{n}.md": f"# Buoy {n}\nMarker m{n}x.\n" for n in range(1500)})
    with serving(project) as wire:
        wire.greet()
        eventually(lambda: os.path.exists(os.path.join(Locations(project.root).index, "catalog.sqlite3")))
        assert wire.hang_up() == 0
    assert "19/1499.md" in project.api.route("m1499x").text


def test_the_server_ends_with_its_parent(harbour):
    parent_code = """
import subprocess, sys
server = subprocess.Popen(sys.argv[1:], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
server.stdin.write(b'{"jsonrpc": "2.0", "id": 1, "method": "ping"}\\n')
server.stdin.flush()
server.stdout.readline()
print(server.pid, flush=True)
server.wait()
"""
    command = [sys.executable, "-c", parent_code, *COMMAND, "serve", "--root", str(harbour.root)]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as parent:
        server = psutil.Process(int(parent.stdout.readline()))
        parent.kill()

    def has_ended():
        try:
            return server.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    eventually(has_ended)


@posix_only
def test_one_interrupt_ends_the_server_quietly(project):
    with serving(project, stderr=subprocess.PIPE) as wire:
        wire.greet()
        wire.process.send_signal(signal.SIGINT)
        assert wire.process.wait(DEADLINE_SECONDS) == 0
        assert wire.process.stderr.read() == b""


async def test_http_serves_both_revisions_without_a_principal(harbour):
    harbour.configure('include = ["mine.md"]').write({".gitignore": "mine.md\n", "mine.md": "# Mine\nZebra.\n"})
    with serving(harbour, "--http", "--port", "0", stderr=subprocess.PIPE) as wire:
        url = re.search(r"http://127\.0\.0\.1:\d+/mcp", wire.process.stderr.readline().decode())[0]
        for mode in ("auto", "legacy"):
            async with Client(url, mode=mode) as client:
                assert "#partial-refunds" in text_of(await client.call_tool("route", {"task": TASK}))
                private = await client.call_tool("page", {"section": "mine.md"})
                assert private.is_error and "Zebra" not in text_of(private)
        port = urlsplit(url).port
        for header, status in (({"Host": "example.invalid"}, 421), ({"Origin": "http://example.invalid"}, 403)):
            connection = http.client.HTTPConnection("127.0.0.1", port, timeout=DEADLINE_SECONDS)
            connection.request("POST", "/mcp", "{}", {"Content-Type": "application/json", **header})
            assert connection.getresponse().status == status
            connection.close()
        taken = harbour.cli("serve", "--http", "--port", port)
        assert taken.returncode == 1 and "another --port" in taken.stderr
    assert [call["principal"] for call in harbour.json("spend")["calls"]] == [None] * 4
