"""What a server refuses, and how it ends."""

import json
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection

import pytest
from mcp import Client
from server.replica import HEADERS, replica, token_for, until

from context_mcp.base.locations import Locations
from context_mcp.store.database import open_store

pytestmark = pytest.mark.slow

GUIDE = {"guide.md": "# Refunds\n" + "A refund keeps the card fee.\n\n" * 30}


def test_large_and_frequent_requests_are_refused(project):
    owner, other = (token_for(project.write(GUIDE), "--principal", name) for name in ("owner", "other"))
    with replica(project, "--auth", "--max-request-bytes", "2000", env={"CONTEXT_MCP_CALLS_PER_MINUTE": "3"}) as server:
        for path, body in (("/mcp", "x" * 2001), ("/hook", iter([b"x" * 1500] * 2))):
            refused = server.request(path, other, body)
            assert refused.status == 413 and "2,000 bytes" in refused.text
        answers = [server.send(owner) for _ in range(4)]
        assert [answer.status for answer in answers] == [200, 200, 200, 429]
        assert "3 calls a minute" in answers[-1].text and 0 < int(answers[-1].headers["Retry-After"]) <= 20
        assert server.send(other).status == 200


@pytest.mark.both_engines
def test_a_daily_budget_holds_across_replicas_and_tokens(project):
    *owners, other = (token_for(project.write(GUIDE), "--principal", name) for name in ("owner", "owner", "other"))
    options = ("--auth", "--daily-tokens", "1000", "--tools", "memory")
    with replica(project, *options, ready=False) as one, replica(project, *options) as two:
        with ThreadPoolExecutor(8) as pool:
            calls = [(server, token) for server in (one, two) for token in owners] * 4
            replies = list(pool.map(lambda call: call[0].call(call[1], "page", section="guide.md"), calls))
        assert 900 < sum(meta["tokens"] for _, meta in replies if not meta["failed"]) <= 1000
        assert "daily budget of 1,000" in one.call(owners[0], "remember", text="The quokka is late.", shared=True)[0]
        assert "quokka" not in two.call(other, "page", section="boot:")[0]
        assert json.loads(one.request("/hook", owners[0], '{"kind": "start", "session": "a"}').text) == {"context": []}
        with closing(open_store(Locations(project.root))) as store, store.transaction() as connection:
            connection.execute("UPDATE allowances SET day = day - 1")
        assert "card fee" in one.call(owners[0], "page", section="guide.md")[0]


@pytest.mark.skipif(sys.platform == "win32", reason="It has no SIGTERM to handle.")
def test_sigterm_lets_a_call_in_flight_finish_and_be_recorded(project):
    params = {"name": "page", "arguments": {"section": "guide.md"}}
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}).encode()

    def is_listening():
        try:
            return server.request("/healthz").status == 200
        except ConnectionError:
            return False

    with (
        replica(project.write(GUIDE), "--drain-seconds", "1") as server,
        closing(HTTPConnection("127.0.0.1", server.port, timeout=60)) as connection,
    ):
        connection.request("POST", "/mcp", body[:10], {**HEADERS, "Content-Length": len(body)})
        server.process.terminate()
        until(lambda: server.request("/readyz").status == 503)
        until(lambda: not is_listening())
        connection.send(body[10:])
        assert b"card fee" in connection.getresponse().read()
        assert server.process.wait(60) == 0
    assert [call["tool"] for call in project.json("spend")["calls"]] == ["page"]


@pytest.mark.skipif(sys.platform == "win32", reason="It has no SIGTERM to handle.")
async def test_a_client_that_listens_does_not_hold_up_the_end(project):
    with replica(project.write(GUIDE)) as server:
        async with Client(server.url) as client, client.listen(resources_list_changed=True) as changes:
            server.process.terminate()
            assert [change async for change in changes] == []  # A stream that is cut off raises instead.
        assert server.process.wait(60) == 0


@pytest.mark.parametrize("engine", ["postgresql"], indirect=True)
def test_an_outage_serves_what_was_left_of_a_daily_budget_and_charges_it_later(project, postgres):
    token = token_for(project.write(GUIDE), "--scheduled")
    with replica(project, "--auth", "--daily-tokens", "1000") as server:

        def page(_=None):
            return server.call(token, "page", section="guide.md")[1]

        served = page()["tokens"]
        postgres.stop()
        try:
            with ThreadPoolExecutor(4) as pool:
                served += sum(meta["tokens"] for meta in pool.map(page, range(8)) if not meta["failed"])
        finally:
            postgres.start()
        assert 900 < served <= 1000
        until(lambda: "store_error" not in page())
        with closing(open_store(Locations(project.root))) as store, store.transaction() as connection:
            assert connection.execute("SELECT used FROM allowances").fetchall() == [(served,)]
