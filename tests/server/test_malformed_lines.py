"""Over stdio, no line that is owed an answer goes without one."""

import json

from mcp.types import INVALID_REQUEST, PARSE_ERROR
from server.wire import serving

PING = b'{"jsonrpc": "2.0", "id": 70, "method": "ping"}'


def test_each_malformed_line_gets_one_error_and_serving_goes_on(project):
    cases = [
        (b"hello", None, PARSE_ERROR),
        (b"\xff\xfe\x00", None, PARSE_ERROR),
        (PING[:-9], None, PARSE_ERROR),
        (b"[" * 100_000, None, PARSE_ERROR),
        (b"[%s]" % PING, None, INVALID_REQUEST),
        (b"7", None, INVALID_REQUEST),
        (b'{"jsonrpc": "2.0", "id": 71}', 71, INVALID_REQUEST),
        (b'{"jsonrpc": "2.0", "id": "\\ud800"}', None, INVALID_REQUEST),
        (b'{"jsonrpc": "2.0", "id": "a", "method": 7}', "a", INVALID_REQUEST),
        (b'{"id": 72, "method": "ping"}', 72, INVALID_REQUEST),
        (b'"%s"' % (b"x" * 2**26), None, INVALID_REQUEST),
    ]
    unanswered = [b"", b"  \r", b'{"jsonrpc": "2.0", "id": 73, "result": {}}', b'{"jsonrpc": "2.0", "method": "x"}']
    with serving(project) as wire:
        wire.greet()
        for line in [*(line for line, _, _ in cases), *unanswered]:
            wire.write(line)
        assert wire.ask("ping") == {}
        errors = [(one["id"], one["error"]["code"]) for one in map(json.loads, wire.lines) if "error" in one]
    assert errors == [(request_id, code) for _, request_id, code in cases]


def test_a_request_after_a_byte_order_mark_is_served(project):
    with serving(project) as wire:
        wire.write(b"\xef\xbb\xbf" + PING)
        assert wire.reply_to(70)["result"] == {}


def test_a_client_that_gave_up_on_its_probe_gets_the_older_handshake(project):
    meta = {"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {}}
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "impatient", "version": "1"}}
    probe = {"jsonrpc": "2.0", "id": 70, "method": "server/discover", "params": {"_meta": meta}}
    fallback = {"jsonrpc": "2.0", "id": 71, "method": "initialize", "params": hello}
    with serving(project) as wire:
        wire.write(f"{json.dumps(probe)}\n{json.dumps(fallback)}".encode())
        assert wire.reply_to(71)["result"]["protocolVersion"] == "2025-06-18"
        wire.write(b'{"jsonrpc": "2.0", "method": "notifications/initialized"}')
        assert wire.ask("tools/list")["tools"][0]["name"] == "route"


def test_a_request_cut_off_by_the_end_of_input_is_answered(project):
    with serving(project) as wire:
        wire.process.stdin.write(PING[:-9])
        assert wire.hang_up() == 0
        assert [json.loads(line)["error"]["code"] for line in wire.lines] == [PARSE_ERROR]
