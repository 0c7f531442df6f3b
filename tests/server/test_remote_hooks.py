"""A client attached to a team's server."""

import json
import shutil
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from real_clients.drivers.claude import ours
from real_clients.steps import say, script
from server.replica import replica, token_for
from support import COMMAND, Project

from context_mcp.features.install.api import TARGETS

pytestmark = pytest.mark.slow

TASK = "does a partial refund return the card fee"
URL = "https://context.invalid/mcp"


def test_hooks_give_what_they_give_locally(harbour, tmp_path):
    laptop = Project(shutil.copytree(harbour.root, tmp_path / "laptop"))
    read = laptop.api.route(TASK).meta["sections"][0]["path"]
    events = [
        ("SessionStart", {"source": "startup"}),
        ("UserPromptSubmit", {"prompt": TASK}),
        ("PostToolUse", {"tool_name": "Read", "tool_input": {"file_path": str(laptop.root / read)}}),
        ("PostToolUse", {"tool_name": "Write", "tool_input": {"file_path": str(laptop.root / "new.txt")}}),
        ("SessionStart", {"source": "compact"}),
    ]
    token = token_for(harbour, "--principal", "owner")
    with replica(harbour, "--auth") as server:
        answers = [
            laptop.hook(name, "--url", server.url, env={"CONTEXT_MCP_TOKEN": token}, **fields)
            for name, fields in events
        ]
        boot, pointers, _, _, compacted = (answer.get("additionalContext", "") for answer in answers)
        assert boot.startswith("context-mcp") and "#partial-refunds" in pointers
        assert f"Read or pointed to, for page: {read}" in compacted and "Edited: new.txt" in compacted
        for event in ({"kind": "turn_end"}, {"kind": "after_tool", "edited": ["../x"]}, []):
            refused = server.request("/hook", token, json.dumps(event))
            assert refused.status == 400 and "Value error" not in refused.text
    assert {call["principal"] for call in harbour.json("spend")["calls"]} == {"owner"}
    stamped = laptop.hook("PreToolUse", "--url", server.url, tool_name="mcp__context-mcp__page", tool_input={})
    assert stamped["updatedInput"]["conversation"] == "one"


def test_a_prompt_recalls_a_private_memory_for_its_owner_alone(harbour):
    added = harbour.cli("memory", "add", "fact", "The kiln is fired to cone six for this glaze", "--principal", "owner")
    assert added.returncode == 0
    tokens = {name: token_for(harbour, "--principal", name) for name in ("owner", "other")}
    with replica(harbour, "--auth") as server:
        for name, token in tokens.items():
            prompt = "which cone do we fire the kiln to for the glaze"
            answer = harbour.hook(
                "UserPromptSubmit", "--url", server.url, env={"CONTEXT_MCP_TOKEN": token}, prompt=prompt
            )
            assert ("cone six" in answer.get("additionalContext", "")) == (name == "owner")


@contextmanager
def stand_in(status):
    """A server that gives this status, or with None never answers."""
    seen, ending = [], threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            seen.append(self.rfile.read(int(self.headers.get("Content-Length", 0))).decode())
            if status is None:
                ending.wait()
            else:
                self.wfile.write(f"HTTP/1.0 {status} X\r\nLocation: /elsewhere\r\n\r\n".encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", seen
        finally:
            ending.set()
            server.shutdown()


@pytest.mark.parametrize("status", [200, 307, 401, None])
def test_a_server_that_fails_blocks_nothing(project, monkeypatch, status):
    monkeypatch.setenv("CONTEXT_MCP_TOKEN", "dummy-value")
    written = {"file_path": str(project.root / "new.txt"), "content": "Zebra"}
    event = {"hook_event_name": "PostToolUse", "cwd": str(project.root), "tool_name": "Write", "tool_input": written}

    def check(url):
        done = subprocess.run(
            [*COMMAND, "hook", "--url", url], input=json.dumps(event), capture_output=True, text=True, timeout=60
        )
        assert (done.returncode, done.stdout) == (0, "")
        assert "after_tool event" in done.stderr and "dummy-value" not in done.stderr

    with stand_in(status) as (url, seen):
        check(url)
    [sent] = seen
    assert "new.txt" in sent and "Zebra" not in sent and str(project.root) not in sent
    check(url)  # Now nothing listens there.


@pytest.mark.parametrize("client", TARGETS)
def test_a_client_is_attached_to_a_url_and_back(project, monkeypatch, client):
    monkeypatch.setenv("CONTEXT_MCP_TOKEN", "dummy-value")

    def files():
        return {path: path.read_text(encoding="utf-8") for path in project.root.rglob("*") if path.is_file()}

    project.json("install", client, "--command", "launcher")
    project.json("install", client, "--command", "launcher", "--url", "https://earlier.invalid")
    project.json("install", client, "--command", "launcher", "--url", URL)
    assert not project.json("install", client, "--command", "launcher", "--url", URL)["changed"]
    written = "".join(files().values())
    assert "CONTEXT_MCP_TOKEN" in written and not any(word in written for word in ("dummy", "earlier", '"serve"'))
    if TARGETS[client].plugin:  # It holds one command for all events.
        assert written.count(json.dumps(["launcher", "hook", "--url", URL, "--client", client])) == 1
    else:
        assert written.count(f"launcher hook --url {URL}") == len(TARGETS[client].events)
    [attached] = project.json("status")["attached"]
    assert (attached["url"], attached["has_token"], attached["missing_hooks"]) == (URL, True, [])
    project.json("install", client, "--command", "launcher")
    assert not any(word in "".join(files().values()) for word in (URL, "CONTEXT_MCP_TOKEN"))
    project.json("install", client, "--command", "launcher", "--url", URL)
    project.json("uninstall", client)
    assert files() == {}


def test_plain_http_to_another_machine_needs_consent(project):
    words = ("install", "claude", "--url", "http://context.invalid")
    refused = project.cli(*words)
    assert refused.returncode == 2 and "CONTEXT_MCP_ALLOW_HTTP" in refused.stderr
    assert project.cli(*words, env={"CONTEXT_MCP_ALLOW_HTTP": "1"}).returncode == 0
    for url in ("context.invalid", "https://name:word@context.invalid", "https://context.invalid:port"):
        assert project.cli("install", "claude", "--url", url).returncode == 2


def test_claude_code_works_with_a_server_bound_to_all_addresses(claude, harbour, project):
    token = token_for(harbour, "--principal", "owner")
    project.commit().json("install", "claude", "--url", "http://127.0.0.1:8765")
    ready = "import urllib.request as u; u.urlopen('http://127.0.0.1:8765/readyz')"
    line = f"""context-mcp serve --http --host 0.0.0.0 --auth --root "$0" &
        until python -c "{ready}" 2>/dev/null; do kill -0 $! || exit 1; sleep 0.2; done
        claude -p "{TASK}" --permission-mode default; kill $!; wait $!"""
    page = ours("page", section=harbour.api.route(TASK).meta["sections"][0]["id"])
    steps = script(TASK, page, page, say("Yes."))
    run = claude.run(project, ["sh", "-c", line, harbour.root], steps, env={"CONTEXT_MCP_TOKEN": token})
    assert run.returncode == 0, run
    opening, first, second = run.main.requests
    assert "this may bear on the request" in opening.new
    assert "keeps the original card fee" in first.result and "keeps the original card fee" not in second.result
    calls = [call for call in harbour.json("spend")["calls"] if call["conversation"] == run.main.id]
    assert {(call["principal"], call["tool"]) for call in calls} == {
        ("owner", tool) for tool in ("boot", "pointers", "page")
    }
