"""What a replica does with many requests at once, and with those that need no handshake."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from server.replica import replica
from stored import query

REVISION = "2026-07-28"


@pytest.mark.both_engines
def test_requests_that_share_a_token_check_keep_their_own_principals_and_a_revocation_counts(project):
    project.write({"pond.md": "# Pond\nKeep it damp.\n"})
    made = {name: project.json("token", "create", "--principal", name) for name in ("owner", "other")}

    def statuses():
        def page(name):
            arguments = {"section": "pond.md", "conversation": name}
            return server.send(made[name]["token"], "tools/call", name="page", arguments=arguments).status

        with ThreadPoolExecutor(20) as pool:
            return list(pool.map(page, [*made] * 20))

    with replica(project, "--auth") as server:
        assert statuses() == [200, 200] * 20
        project.cli("token", "revoke", made["other"]["id"])
        assert statuses() == [200, 401] * 20
    rows = query(project, "SELECT principal, conversation, COUNT(*) FROM ledger GROUP BY 1, 2 ORDER BY 1")
    assert rows == [("other", "other", 20), ("owner", "owner", 40)]


def test_a_call_in_the_latest_revision_is_not_taken_for_a_listing_of_the_tools(project):
    project.write({"pond.md": "# Pond\nKeep it damp.\n"})
    about = {"protocolVersion": REVISION, "clientCapabilities": {}}
    params = {"name": "page", "arguments": {"section": "pond.md"}}
    params["_meta"] = {f"io.modelcontextprotocol/{name}": value for name, value in about.items()}
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
    headers = {"MCP-Protocol-Version": REVISION, "Mcp-Method": "tools/call", "Mcp-Name": "page"}
    with replica(project, env={"CONTEXT_MCP_LOG": "info"}) as server:
        assert "Keep it damp." in server.request("/mcp", None, body, **headers).text
        server.process.terminate()
        log = server.process.stderr.read()
    assert "tools/call" in log and "tools/list" not in log
