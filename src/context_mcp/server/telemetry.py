"""Export calls as OpenTelemetry spans and metrics, where the standard variables name a collector."""

import logging
import threading
import time
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, NamedTuple
from urllib.parse import urlsplit
from uuid import uuid4

from context_mcp.base.errors import ConfigError
from context_mcp.base.locations import Locations
from context_mcp.base.urls import is_loopback
from context_mcp.version import __version__

if TYPE_CHECKING:
    from opentelemetry.sdk.resources import Resource

log = logging.getLogger(__name__)

_NAME = "context-mcp"
_INSTANCE = str(uuid4())  # Keeps the series of replicas apart.
_FLUSH_SECONDS = 3.0
_SECONDS_BUCKETS = (0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30)
_TOKEN_BUCKETS = (50, 100, 250, 500, 1000, 2000, 4000, 8000, 16000, 32000)


class TracedCall(NamedTuple):
    """One finished call. `method`, `tool` and `outcome` come from fixed lists, so they are safe as labels."""

    method: str
    tool: str | None
    principal: str | None
    tokens: int | None
    seconds: float
    outcome: str
    traceparent: str

    @property
    def labels(self) -> dict[str, str]:
        """The attributes that the call's span and metrics share."""
        labels = {"mcp.method.name": self.method}
        if self.tool:
            labels["gen_ai.tool.name"] = self.tool
        if self.outcome != "ok":
            labels["error.type"] = self.outcome
        return labels


class Telemetry:
    """Exports calls to a collector. It does nothing before `start`, which imports OpenTelemetry only if needed.

    Its providers are not the global ones, which would also export the SDK's spans, and those quote requests.
    """

    def __init__(self) -> None:
        self._recorders: list[Callable[[TracedCall], None]] = []
        self._closers: list[Callable[[], object]] = []

    def start(self, locations: Locations) -> None:
        """Start the exporters that the environment asks for. An unusable setting is logged, and never raised."""
        for signal, begin in (("TRACES", self._start_traces), ("METRICS", self._start_metrics)):
            try:
                if _is_wanted(signal, locations.environ, offline=locations.offline):
                    begin()
            except ImportError:
                log.warning("No %s are exported. Install context-mcp with its `otel` extra.", signal.lower())
            except ConfigError as error:
                log.warning("No %s are exported. %s", signal.lower(), error)
            except (ValueError, RuntimeError, OSError) as error:
                log.warning("No %s are exported. Check the OTEL_ variables: %s", signal.lower(), error)

    def record(self, call: TracedCall) -> None:
        """Queue a call for export. This does not block, since the exporters have threads of their own."""
        for recorder in self._recorders:
            recorder(call)

    def close(self) -> None:
        """Send what is left, without waiting out a collector that is down."""
        deadline = time.monotonic() + _FLUSH_SECONDS
        threads = [threading.Thread(target=closer, daemon=True) for closer in self._closers]
        for thread in threads:
            thread.start()
        for thread in threads:
            thread.join(max(0, deadline - time.monotonic()))
        if any(thread.is_alive() for thread in threads):
            log.warning("The collector did not answer in time, so the last telemetry is lost.")

    def _start_traces(self) -> None:
        from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
        from opentelemetry.sdk.trace import TracerProvider
        from opentelemetry.sdk.trace.export import BatchSpanProcessor
        from opentelemetry.trace import SpanKind, StatusCode
        from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

        provider = TracerProvider(resource=_resource(), shutdown_on_exit=False)
        provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
        tracer = provider.get_tracer(_NAME, __version__)
        propagator = TraceContextTextMapPropagator()

        def record(call: TracedCall) -> None:
            now = time.time_ns()
            span = tracer.start_span(
                f"{call.method} {call.tool}" if call.tool else call.method,
                propagator.extract({"traceparent": call.traceparent}),
                SpanKind.SERVER,
                call.labels,
                start_time=now - int(call.seconds * 1e9),
            )
            if call.principal:
                span.set_attribute("enduser.id", call.principal)
            if call.tokens is not None:
                span.set_attribute("context_mcp.tokens", call.tokens)
            if call.outcome != "ok":
                span.set_status(StatusCode.ERROR)
            span.end(now)

        self._recorders.append(record)
        self._closers.append(provider.shutdown)

    def _start_metrics(self) -> None:
        from opentelemetry.exporter.otlp.proto.http.metric_exporter import OTLPMetricExporter
        from opentelemetry.sdk.metrics import MeterProvider
        from opentelemetry.sdk.metrics.export import PeriodicExportingMetricReader

        reader = PeriodicExportingMetricReader(OTLPMetricExporter())
        provider = MeterProvider([reader], _resource(), shutdown_on_exit=False)
        histogram = provider.get_meter(_NAME, __version__).create_histogram
        seconds = histogram("mcp.server.operation.duration", "s", explicit_bucket_boundaries_advisory=_SECONDS_BUCKETS)
        tokens = histogram("context_mcp.reply.tokens", "{token}", explicit_bucket_boundaries_advisory=_TOKEN_BUCKETS)

        def record(call: TracedCall) -> None:
            seconds.record(call.seconds, call.labels)
            if call.tokens is not None:
                tokens.record(call.tokens, call.labels)

        self._recorders.append(record)
        self._closers.append(provider.shutdown)


def _is_wanted(signal: str, environ: Mapping[str, str], *, offline: bool) -> bool:
    """Return whether to export "TRACES" or "METRICS". Raises `ConfigError` for settings that cannot be honoured."""

    def setting(name: str) -> str:
        return (
            environ.get(f"OTEL_EXPORTER_OTLP_{signal}_{name}") or environ.get(f"OTEL_EXPORTER_OTLP_{name}", "")
        ).strip()

    exporters = (environ.get(f"OTEL_{signal}_EXPORTER") or "otlp").lower().replace(",", " ").split()
    is_disabled = environ.get("OTEL_SDK_DISABLED", "").strip().lower() == "true"
    if is_disabled or "none" in exporters or not setting("ENDPOINT"):
        return False
    if "otlp" not in exporters:
        raise ConfigError(f"OTEL_{signal}_EXPORTER can be otlp or none.")
    if setting("PROTOCOL").lower() not in ("", "http/protobuf"):
        raise ConfigError(
            "gRPC and JSON are not offered. Set OTEL_EXPORTER_OTLP_PROTOCOL=http/protobuf, and name the collector's "
            "HTTP port, usually 4318."
        )
    url = urlsplit(setting("ENDPOINT"))
    if url.scheme not in ("http", "https") or not url.hostname:
        raise ConfigError("The OTLP endpoint must start with http:// or https://, and name a host.")
    if offline and not is_loopback(url.hostname):
        raise ConfigError("CONTEXT_MCP_OFFLINE allows only a collector on loopback. Unset it, or run one there.")
    return True


def _resource() -> "Resource":
    """Describe this service to the collector. What the standard variables say overrides our defaults."""
    from opentelemetry.sdk.resources import Resource

    given = Resource.create()
    defaults = {"service.version": __version__, "service.instance.id": _INSTANCE}
    attributes = {**defaults, **given.attributes}
    if str(attributes["service.name"]).startswith("unknown_service"):
        attributes["service.name"] = _NAME
    return Resource(attributes)
