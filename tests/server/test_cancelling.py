"""A call that its client gives up on does not count as sent."""

import json
import socket
import sqlite3
import time
from contextlib import closing, contextmanager

import pytest
from server.replica import replica, token_for
from server.wire import eventually, serving
from stored import query

from context_mcp.base.locations import Locations

TEXT = "Keep it damp."
PAGE = {"name": "page", "arguments": {"section": "moss.md", "conversation": "chat"}}
CALLS = [
    ("tools/call", PAGE),
    ("tools/call", {"name": "route", "arguments": {"task": "damp moss", "budget": 3000, "conversation": "chat"}}),
    ("prompts/get", {"name": "context", "arguments": {"task": "damp moss", "conversation": "chat"}}),
    ("resources/read", {"uri": "context:///moss.md"}),
]
ROWS = "SELECT outcome, tokens FROM ledger WHERE surface <> 'schemas' AND tool <> 'open_manifest' ORDER BY at"


@pytest.fixture
def pond(project):
    return project.write({"moss.md": f"# Moss\n{TEXT}\n"})


@contextmanager
def busy_store(project):
    with closing(sqlite3.connect(Locations(project.root).store, isolation_level=None, timeout=30)) as connection:
        connection.execute("BEGIN IMMEDIATE")
        yield


def notice(request_id):
    return json.dumps({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": request_id}})


@contextmanager
def warm_server(project):
    """Its next request has the id 3."""
    with serving(project) as wire:
        wire.greet()
        wire.call("open_manifest")
        yield wire


@pytest.mark.embedded
def test_a_page_cancelled_while_it_runs_is_sent_when_asked_again(pond):
    with warm_server(pond) as wire:
        with busy_store(pond):
            wire.send("tools/call", **PAGE)
            wire.ask("ping")
            wire.write(notice(3).encode())
            wire.ask("ping")
        again = wire.ask("tools/call", **PAGE)
        assert TEXT in again["content"][0]["text"]
        assert "already sent" in wire.call("page", **PAGE["arguments"])
    spent = [tokens for outcome, tokens in query(pond, ROWS) if outcome == "ok"]
    assert spent == [again["_meta"]["context-mcp"]["tokens"]]


@pytest.mark.both_engines
def test_a_cancel_that_crosses_the_reply_takes_it_back(pond):
    with warm_server(pond) as wire:
        for number, (method, params) in enumerate(CALLS):
            assert TEXT in json.dumps(wire.ask(method, **params))
            wire.write(notice(3 + number).encode())
        text = wire.call("page", **PAGE["arguments"])
    *cancelled, (_, tokens) = query(pond, ROWS)
    assert cancelled == [("cancelled", 0)] * len(CALLS)
    assert TEXT in text and f"; {tokens} of 50,000 used]" in text


def test_opencodes_cancel_of_every_answered_call_takes_nothing_back(pond):
    with serving(pond) as wire:
        wire.greet(name="opencode")
        assert TEXT in wire.call("page", **PAGE["arguments"])
        wire.write(notice(2).encode())
        assert "already sent" in wire.call("page", **PAGE["arguments"])


@pytest.mark.embedded
def test_a_cancel_is_not_lost_while_the_store_is_locked(pond):
    with warm_server(pond) as wire:
        wire.ask("tools/call", **PAGE)
        with busy_store(pond):
            wire.write(notice(3).encode())
            assert "ledger store unavailable" in wire.call("open_manifest")
    assert TEXT in pond.cli("page", "moss.md", "--conversation", "chat").stdout


@pytest.mark.parametrize(
    ("path", "message"),
    [
        ("/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": PAGE}),
        ("/hook", {"kind": "start", "session": "chat", "client": "claude", "cause": "startup"}),
    ],
)
@pytest.mark.embedded
def test_a_call_whose_connection_is_closed_costs_nothing(pond, path, message):
    token, body = token_for(pond, "--principal", "owner"), json.dumps(message)
    head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {token}\r\nContent-Length: {len(body)}"
    head += "\r\nContent-Type: application/json\r\nAccept: application/json, text/event-stream"
    with replica(pond, "--auth", "--daily-tokens", "100000") as server:
        before = server.call(token, "open_manifest")[1]["tokens"]
        with busy_store(pond):
            with socket.create_connection(("127.0.0.1", server.port)) as connection:
                connection.sendall(f"{head}\r\n\r\n{body}".encode())
                time.sleep(0.3)  # Nothing outside the server shows that the call has begun.
            server.request("/healthz")
        eventually(lambda: query(pond, ROWS))
        text, meta = server.call(token, "page", **PAGE["arguments"])
    assert TEXT in text and f"; {meta['tokens']} of 50,000 used]" in text
    assert query(pond, "SELECT used FROM allowances") == [(before + meta["tokens"],)]


@pytest.mark.both_engines
def test_a_notice_over_http_frees_the_callers_own_text_and_refunds_nothing(pond):
    token, other = (token_for(pond, "--principal", name) for name in ("owner", "other"))
    with replica(pond, "--auth") as server:
        replies = [server.call(token, "page", **PAGE["arguments"])]
        server.request("/mcp", token, notice(1))
        replies.append(server.call(token, "page", **PAGE["arguments"]))
        server.request("/mcp", other, notice(1))
        replies.append(server.call(token, "page", **PAGE["arguments"]))
    assert [TEXT in text for text, _ in replies] == [True, True, False]
    assert [tokens for _, tokens in query(pond, ROWS)] == [meta["tokens"] for _, meta in replies]
