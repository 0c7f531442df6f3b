"""What a true server tells its log and a collector, and what it keeps from them."""

import json
import socket
import subprocess
import sys

import pytest
from server.observed import attributes, collecting, observed, records
from server.replica import token_for

pytestmark = pytest.mark.slow

GUIDE = {"AGENTS.md": "# Guide\n\n## Refunds\n\nA refund of marmalade takes a week.\n"}
TRACE = "0af7651916cd43dd8448eb211c80319c"


def misuse(server, token):
    """Puts the word `quokka` wherever a client's text can go."""
    server.call(token, "page", section="quokka")
    server.call(token, "quokka")
    server.send(token, "quokka/method")
    server.send(token, "tools/call", name=["quokka"], arguments="quokka")
    server.send(token, "resources/read", uri="quokka://missing")
    server.send(token, "prompts/get", name="quokka")
    server.request("/mcp?task=quokka", token, "{quokka")
    server.request("/mcp", token, json.dumps({"jsonrpc": "2.0", "method": "notifications/quokka"}))
    server.request("/mcp", token, json.dumps({"jsonrpc": "2.0", "id": "quokka", "method": "ping"}))
    server.request("/quokka?quokka", token)
    server.request("/mcp", token, "{}", Origin="http://quokka.invalid")
    server.request("/mcp", "quokka", "{}")
    server.request("/hook", token, json.dumps({"kind": "prompt", "session": "one", "prompt": "refund quokka"}))


def test_each_call_is_logged_and_exported_without_its_text_even_at_debug_level(project):
    token = token_for(project.write(GUIDE), "--principal", "owner")
    with (
        collecting() as collector,
        observed(project, "--auth", CONTEXT_MCP_LOG="debug", OTEL_EXPORTER_OTLP_ENDPOINT=collector.url) as server,
    ):
        text, meta = server.call(token, "route", task="how long does a refund take, quokka")
        server.send(token, "tools/list", _meta={"traceparent": f"00-{TRACE}-b7ad6b7169203331-01"})
        misuse(server, token)

    assert "marmalade" in text
    for told in (server.log.encode(), b"".join(body for _path, body in collector.received)):
        assert [word for word in ("quokka", "marmalade", token) if word.encode() in told] == []

    lines = records(server)
    assert all(line["time"].endswith("Z") and line["level"] and line["message"] for line in lines)
    assert {"uvicorn", "mcp"} <= {line["logger"].split(".")[0] for line in lines}
    assert f"Finished server process [{server.process.pid}]" in [line["message"] for line in lines]
    routed, paged, unknown = [line for line in lines if line.get("tool")][:3]
    assert [routed[name] for name in ("tool", "principal", "tokens", "outcome")] == [
        "route",
        "owner",
        meta["tokens"],
        "ok",
    ]
    assert routed["duration_ms"] > 0
    assert (paged["outcome"], unknown["tool"]) == ("tool_error", "unknown")
    assert {("/mcp", 401), ("/mcp", 403), ("/hook", 200)} <= {(line.get("route"), line.get("status")) for line in lines}

    spans = {span.name: span for span in collector.spans}
    labels = {"mcp.method.name": "tools/call", "gen_ai.tool.name": "route"}
    assert attributes(spans["tools/call route"]) == {
        **labels,
        "enduser.id": "owner",
        "context_mcp.tokens": meta["tokens"],
    }
    assert spans["tools/list"].trace_id.hex() == TRACE
    assert spans["tools/call page"].status.code == spans["tools/call page"].status.STATUS_CODE_ERROR
    assert attributes(collector.traces[0].resource)["service.name"] == "context-mcp"
    tokens, seconds = (
        next(point for point in collector.histograms[name] if attributes(point) == labels)
        for name in ("context_mcp.reply.tokens", "mcp.server.operation.duration")
    )
    assert (tokens.count, tokens.sum) == (1, meta["tokens"])
    assert seconds.sum * 1000 == pytest.approx(routed["duration_ms"], abs=0.01)


def test_a_traceback_names_its_frames_and_withholds_its_messages():
    script = """
import logging, threading
from context_mcp.server import logs
logs.configure("json", {})
def fail(text):
    try:
        {}[text]
    except KeyError as error:
        logging.getLogger("library").warning(f"Cannot parse {text}")
        logging.getLogger("library").warning("Got %s in %d tries", text, 2)
        logging.getLogger("context_mcp.own").exception("Failed: %s", error)
        raise ExceptionGroup(text, [ValueError(text)])
thread = threading.Thread(target=fail, args=[input()])
thread.start()
"""
    done = subprocess.run([sys.executable, "-c", script], input="quokka", capture_output=True, text=True, timeout=60)
    lines = [json.loads(line) for line in done.stderr.splitlines()]
    assert "quokka" not in done.stderr
    messages = ["Cannot parse ...", "Got ... in 2 tries", "Failed: KeyError", "A thread failed"]
    assert [line["message"] for line in lines] == messages
    assert [one["type"] for one in lines[-1]["exceptions"]] == ["ExceptionGroup", "ValueError", "KeyError"]
    assert lines[-1]["exceptions"][0]["frames"][-1].endswith(" in fail")


def test_a_database_and_a_collector_that_are_down_stop_no_reply_and_show_no_password(project):
    with socket.socket() as refusing, socket.create_server(("127.0.0.1", 0)) as silent:
        refusing.bind(("127.0.0.1", 0))
        settings = {
            "CONTEXT_MCP_DATABASE_URL": f"postgresql://owner:quokka@127.0.0.1:{refusing.getsockname()[1]}/store",
            "CONTEXT_MCP_LOG": "debug",
            "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{silent.getsockname()[1]}",
            "OTEL_EXPORTER_OTLP_TIMEOUT": "600",  # Longer than a reply or the shutdown is waited for.
            "OTEL_BSP_SCHEDULE_DELAY": "1",
        }
        with observed(project.write(GUIDE), **settings) as server:
            server.send(None)
            silent.settimeout(60)
            export, _address = silent.accept()
            assert "marmalade" in server.call(None, "page", section="AGENTS.md")[0]
        export.close()
    assert "quokka" not in server.log
    assert "did not answer in time" in records(server)[-1]["message"]


def test_one_signal_can_be_sent_alone_under_another_name_with_a_log_in_text(project):
    with collecting() as collector:
        settings = {"OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{collector.url}/v1/traces", "OTEL_SERVICE_NAME": "docs"}
        settings |= {"OTEL_EXPORTER_OTLP_ENDPOINT": f"{collector.url}/other", "OTEL_METRICS_EXPORTER": "none"}
        with observed(project.write(GUIDE), "--log-format", "text", **settings) as server:
            server.call(None, "route", task="refund")
    assert {path for path, _body in collector.received} == {"/v1/traces"}
    assert attributes(collector.traces[0].resource)["service.name"] == "docs"
    assert ' info call method="tools/call" tool="route" principal=null tokens=' in server.log


@pytest.mark.parametrize(
    ("settings", "without_extra", "remedy"),
    [
        ({"OTEL_EXPORTER_OTLP_ENDPOINT": ""}, False, ""),
        ({"OTEL_SDK_DISABLED": "TRUE"}, False, ""),
        ({"OTEL_EXPORTER_OTLP_PROTOCOL": "grpc"}, False, "PROTOCOL=http/protobuf"),
        ({"OTEL_EXPORTER_OTLP_ENDPOINT": "127.0.0.1:{port}"}, False, "must start with http://"),
        # This would reach the same collector, by an address that does not count as loopback.
        ({"OTEL_EXPORTER_OTLP_ENDPOINT": "http://0.0.0.0:{port}"}, False, "only a collector on loopback"),
        ({}, True, "`otel` extra"),
    ],
)
def test_no_exporter_is_loaded_where_none_is_wanted_or_usable(project, monkeypatch, settings, without_extra, remedy):
    script = f"""
import sys
from context_mcp.base.locations import Locations
from context_mcp.server.telemetry import Telemetry

if {without_extra}:
    sys.modules["opentelemetry"] = None
Telemetry().start(Locations("."))
print([name for name in sys.modules if name.startswith("opentelemetry.")])
"""
    with collecting() as collector:
        for name, value in {"OTEL_EXPORTER_OTLP_ENDPOINT": collector.url, **settings}.items():
            monkeypatch.setenv(name, value.format(port=collector.server_port))
        done = subprocess.run(
            [sys.executable, "-c", script], cwd=project.root, capture_output=True, text=True, timeout=60
        )
    assert (done.stdout, collector.received) == ("[]\n", [])
    assert remedy in done.stderr if remedy else not done.stderr
