"""A true server whose log is kept, and a collector on loopback."""

import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from server.replica import replica, until


@contextmanager
def observed(project, *options, **env):
    """On leaving, the server is stopped as an orchestrator would, and has its `log`."""
    with replica(project, *options, env={"CONTEXT_MCP_LOG": "", **env}, ready=False) as server:
        lines = []
        reader = threading.Thread(target=lambda: lines.extend(server.process.stderr))
        reader.start()
        try:
            until(lambda: server.request("/readyz").status == 200)
            yield server
            server.process.terminate()
            assert server.process.wait(60) == 0
        finally:
            server.process.kill()
            reader.join()
        server.log = "".join(lines)


def records(server):
    return [json.loads(line) for line in server.log.splitlines()]


def attributes(holder):
    return {pair.key: getattr(pair.value, pair.value.WhichOneof("value")) for pair in holder.attributes}


class Collector(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Receiver)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.received = []

    def _resources(self, path, kind, field):
        return [one for at, body in self.received if at == path for one in getattr(kind.FromString(body), field)]

    @property
    def traces(self):
        return self._resources("/v1/traces", ExportTraceServiceRequest, "resource_spans")

    @property
    def spans(self):
        return [span for resource in self.traces for scope in resource.scope_spans for span in scope.spans]

    @property
    def histograms(self):
        last = self._resources("/v1/metrics", ExportMetricsServiceRequest, "resource_metrics")[-1]
        return {metric.name: metric.histogram.data_points for scope in last.scope_metrics for metric in scope.metrics}


class _Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.received.append((self.path, self.rfile.read(int(self.headers["Content-Length"]))))
        self.send_response(200)
        self.send_header("Content-Length", "0")
        self.end_headers()


@contextmanager
def collecting():
    with Collector() as collector:
        threading.Thread(target=collector.serve_forever, args=(0.02,)).start()
        try:
            yield collector
        finally:
            collector.shutdown()
