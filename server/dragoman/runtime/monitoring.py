"""What a long-running process tells its operator: metrics, probes, logs and traces."""

import contextlib
import logging
import os
import socket
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from http.server import ThreadingHTTPServer
from typing import Any, Protocol

import prometheus_client

from dragoman.base.errors import SetupError

_log = logging.getLogger(__name__)


class Subject(Protocol):
    """A gateway or a worker, as the probes see it."""

    @property
    def is_ready(self) -> bool: ...

    @property
    def is_stuck(self) -> bool: ...


class Monitor:
    """Serves /metrics and the three probes in plain HTTP, from before the models are loaded."""

    def __init__(self, host: str, port: int | None) -> None:
        self.registry = prometheus_client.CollectorRegistry()
        self.subjects: Sequence[Subject] = ()  # all that run in this process, once they exist
        if port is not None:
            prometheus_client.disable_created_metrics()
            prometheus_client.ProcessCollector(registry=self.registry)
            self._serve(host, port)

    def _serve(self, host: str, port: int) -> None:
        probes: dict[str, Callable[[], object]] = {
            "/startupz": lambda: self.subjects,
            "/livez": lambda: not any(each.is_stuck for each in self.subjects),
            "/readyz": lambda: self.subjects and all(each.is_ready for each in self.subjects),
        }

        class Handler(prometheus_client.MetricsHandler):
            registry = self.registry
            timeout = 10

            def do_GET(self) -> None:
                if self.path not in probes:
                    return super().do_GET()
                self.send_response(200 if probes[self.path]() else 503)
                self.end_headers()

        class Server(ThreadingHTTPServer):
            address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

            def handle_error(self, *_: Any) -> None:
                """A scraper that hangs up is not news."""

        try:
            server = Server((host, port), Handler)
        except OSError as error:
            raise SetupError(
                f"Cannot serve metrics on {host}:{port} ({error.strerror}); "
                "give another --metrics-port."
            ) from error
        threading.Thread(target=server.serve_forever, daemon=True).start()
        _log.info("Metrics are at http://%s:%d/metrics", host, server.server_port)


def start_logging(form: str) -> None:
    from pythonjsonlogger.json import JsonFormatter

    from dragoman.base.request_ids import REQUEST_ID

    def label(record: logging.LogRecord) -> bool:
        if request_id := getattr(record, "request_id", "") or REQUEST_ID.get():
            record.request_id = request_id if form == "json" else f"[{request_id}] "
        return True

    handler = logging.StreamHandler(sys.stderr)
    handler.addFilter(label)
    if form == "json":
        names = {"levelname": "level", "name": "logger"}
        fields = "%(levelname)s %(name)s %(message)s"
        handler.setFormatter(JsonFormatter(fields, rename_fields=names, timestamp="time"))
    else:
        line = "%(asctime)s %(levelname)s %(request_id)s%(message)s"
        handler.setFormatter(logging.Formatter(line, defaults={"request_id": ""}))
    logging.basicConfig(handlers=[handler], force=True)
    logging.captureWarnings(True)
    logging.getLogger("dragoman").setLevel(logging.INFO)


@contextlib.contextmanager
def tracing(service: str) -> Iterator[None]:
    """On if OpenTelemetry's own variables name a collector. They also choose the sampler."""
    if not any(os.environ.get(f"OTEL_EXPORTER_OTLP_{kind}ENDPOINT") for kind in ("", "TRACES_")):
        yield
        return
    from opentelemetry import trace
    from opentelemetry.exporter.otlp.proto.grpc.trace_exporter import OTLPSpanExporter
    from opentelemetry.sdk.resources import Resource
    from opentelemetry.sdk.trace import TracerProvider
    from opentelemetry.sdk.trace.export import BatchSpanProcessor

    resource = Resource.create({"service.name": os.environ.get("OTEL_SERVICE_NAME") or service})
    provider = TracerProvider(resource=resource, shutdown_on_exit=False)
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))
    trace.set_tracer_provider(provider)
    try:
        yield
    finally:
        provider.shutdown()
