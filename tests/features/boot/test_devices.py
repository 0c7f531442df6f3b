import json
import os
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

SERVER = """
import json, os, sys, time
mode = sys.argv[1]
with open("started", "a") as log:
    print(mode, os.getpid(), file=log)
if mode == "dies":
    sys.exit(1)
if mode == "hangs":
    time.sleep(60)
print("a banner", flush=True)
for line in sys.stdin:
    request = json.loads(line)
    if (mode, request["method"]) == ("old", "initialize"):
        answer = {"result": {"protocolVersion": "2025-06-18"}}
    elif (mode, request["method"]) == ("new", "server/discover"):
        answer = {"result": {"supportedVersions": ["2026-07-28"]}}
    else:
        answer = {"error": {"code": -32601, "message": "no"}}
    print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
"""


def requiring(project, front):
    return project.write({"ops/EXPERT.md": f"---\n{front}\n---\n# Ops\n"})


def declaring(project, servers):
    requiring(project, f"requires:\n  mcp: [{', '.join(servers)}]")
    return project.write({"server.py": SERVER, ".mcp.json": json.dumps({"mcpServers": servers})})


def stdio(mode):
    return {"command": sys.executable, "args": ["server.py", mode]}


def warnings(project):
    lines = project.api.open_manifest("ops").text.splitlines()
    return [line for line in lines if line.startswith(("Missing", "Not checked"))]


@pytest.mark.parametrize(
    "front",
    [
        "requires:\n  commands: [git, absent-tool>=2]\n  env: [ABSENT_KEY, PRESENT_KEY]",
        "requires: [git, 'bin:absent-tool', $ABSENT_KEY, PRESENT_KEY]",
        "metadata:\n  requires:\n    bins: absent-tool\n    anyBins: [nope, git]\n    env: ABSENT_KEY",
        'metadata: {"client": {"requires": {"bins": ["absent-tool"], "env": ["ABSENT_KEY"]}}}',
    ],
)
def test_commands_and_variables_are_tested_for_presence(project, monkeypatch, front):
    monkeypatch.setenv("PRESENT_KEY", "a-value")
    assert warnings(requiring(project, front)) == ["Missing: command absent-tool.", "Missing: variable ABSENT_KEY."]


def test_requires_that_means_something_else_raises_no_alarm(project):
    project.write({"skills/review/SKILL.md": "# Review\n"})
    requiring(project, "requires: [review, source, 'dir:notes/', 'skill:other', a clean checkout, docs/x.md]")
    assert warnings(project) == []


def test_the_bundle_groups_experts_by_device_the_most_needed_first(project):
    project.write({f"{name}/SKILL.md": f"---\nrequires: [ZED_KEY]\n---\n# {name}\n" for name in "abcde"})
    text = requiring(project, "requires: [ABSENT_KEY]").api.boot().text
    assert text.index("variable ZED_KEY (for a, b, c and 2 more)") < text.index("variable ABSENT_KEY (for ops)")


def test_servers_are_probed_only_once_trusted_and_the_result_is_kept(project):
    servers = {mode: stdio(mode) for mode in ("old", "new", "dies", "rude")}
    declaring(project, servers | {"gone": {"command": "absent-tool"}})
    assert warnings(project) == ["Not checked: MCP servers dies, gone, new, old, rude (awaiting `context-mcp trust`)."]
    assert not (project.root / "started").exists()
    project.cli("trust", "--yes")
    for _ in range(2):
        assert warnings(project) == [
            "Missing: MCP server dies exited before the handshake.",
            "Missing: MCP server gone cannot start: its command is not found.",
            "Missing: MCP server rude refused the handshake.",
        ]
    assert len(project.read("started").splitlines()) == 4
    declaring(project, {"old": stdio("dies")})
    assert warnings(project) == ["Not checked: MCP server old (awaiting `context-mcp trust`)."]


def test_a_silent_server_is_given_up_on_and_ended(project, monkeypatch):
    monkeypatch.setenv("CONTEXT_MCP_PROBE_SECONDS", "1.5")
    declaring(project, {"slow": stdio("hangs")}).cli("trust", "--yes")
    assert warnings(project) == ["Missing: MCP server slow did not answer in 1.5 s."]
    with pytest.raises(ProcessLookupError):
        os.kill(int(project.read("started").split()[1]), 0)


async def test_a_remote_caller_starts_nothing(project):
    declaring(project, {"old": stdio("old")}).cli("trust", "--yes")
    async with project.client(remote=True) as client:
        result = await client.call_tool("open_manifest", {"expert": "ops"})
    assert "Not checked for a remote caller: old." in result.content[0].text
    assert not (project.root / "started").exists()


def test_each_clients_file_is_read_and_our_own_server_is_not_probed(project):
    requiring(project, "requires: ['mcp:a', 'mcp:b', 'mcp:c', 'mcp:us']").write(
        {
            ".vscode/mcp.json": '\ufeff{ // ours\r\n"servers": {"a": {"command": "x"},}}',
            ".codex/config.toml": '[mcp_servers.b]\ncommand = "x"\n',
            ".cursor/mcp.json": '{"mcpServers": {"us": {"command": "context-mcp", "args": ["serve"]}}}',
        }
    )
    assert warnings(project) == [
        "Not checked: MCP servers a, b (awaiting `context-mcp trust`).",
        "Not checked: MCP server c (not declared in this project).",
    ]
    assert ".mcp.json cannot be read" in warnings(project.write({".mcp.json": "{"}))[1]


def test_a_server_is_started_as_opencodes_file_spells_it(project, monkeypatch):
    monkeypatch.setenv("MODE", "old")
    servers = {"tracker": {"type": "local", "command": [sys.executable, "server.py", "{env:MODE}"]}}
    project.write({"server.py": SERVER, "opencode.json": json.dumps({"mcp": servers})})
    requiring(project, "requires: ['mcp:tracker']").cli("trust", "--yes")
    assert warnings(project) == []
    assert project.read("started").startswith("old ")


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        is_signed_in = self.headers["Authorization"] == "Bearer a-value"
        self.send_response(404 if self.path != "/mcp" else 200 if is_signed_in else 401)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        if self.path == "/mcp":
            self.wfile.write(b'data: {"jsonrpc": "2.0", "id": 1, "result": {"protocolVersion": "2025-06-18"}}\n\n')


def test_servers_are_probed_over_http(project, monkeypatch):
    monkeypatch.setenv("PRESENT_KEY", "a-value")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url = f"http://127.0.0.1:{server.server_port}/mcp"
        servers = {
            "good": {"url": url, "headers": {"Authorization": "Bearer ${PRESENT_KEY}"}},
            "keyless": {"url": url, "headers": {"Authorization": "Bearer ${ABSENT_KEY}"}},
            "locked": {"url": url},
            "wrong": {"url": f"{url}/other"},
            # Not spelt as loopback, yet it would lead only to this test's own server.
            "far": {"url": url.replace("127.0.0.1", "127.1")},
        }
        declaring(project, servers).cli("trust", "--yes")
        found = warnings(project)
        server.shutdown()
    assert found == [
        "Missing: MCP server keyless needs the variable ABSENT_KEY.",
        "Missing: MCP server wrong refused the handshake.",
        "Not checked: MCP server far (offline).",
        "Not checked: MCP server locked (it asks for a sign-in).",
    ]
