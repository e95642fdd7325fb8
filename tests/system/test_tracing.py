import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc
from opentelemetry import propagate
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2, trace_service_pb2_grpc
from opentelemetry.sdk.trace import TracerProvider

from dragoman.client import Client
from support.cluster import EN_DE
from support.processes import Processes
from support.redis_server import wait_until


class Collector(trace_service_pb2_grpc.TraceServiceServicer):
    def __init__(self):
        self.spans = []

    def Export(self, request, context):
        scopes = [scope for each in request.resource_spans for scope in each.scope_spans]
        self.spans += [span for scope in scopes for span in scope.spans]
        return trace_service_pb2.ExportTraceServiceResponse()


def headers():
    propagate.inject(carrier := {"x-request-id": "search-17"})
    return carrier


def test_one_trace_and_one_request_id_run_from_caller_to_worker(tmp_path, redis_server):
    collector, server = Collector(), grpc.server(ThreadPoolExecutor(1))
    trace_service_pb2_grpc.add_TraceServiceServicer_to_server(collector, server)
    variables = os.environ | {
        "OTEL_EXPORTER_OTLP_ENDPOINT": f"http://127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}",
        "OTEL_BSP_SCHEDULE_DELAY": "50",
        "DRAGOMAN_LOG_FORMAT": "json",
        "DRAGOMAN_LOG_ALL_CALLS": "true",
    }
    server.start()
    with Processes(tmp_path) as processes:
        command = sys.executable, "-m", "support.shouting_worker", redis_server.url
        worker = processes.start(*command, cwd=Path(__file__).parents[1], env=variables)
        gateway = processes.dragoman("gateway", "--redis", redis_server.url, env=variables)
        with (
            Client(gateway.logged(r'gRPC on ([^"]+)"')[1], headers=headers) as client,
            TracerProvider().get_tracer("caller").start_as_current_span("search") as caller,
        ):
            client.translate(["a secret", "raise another secret"], **EN_DE)
        wait_until(lambda: sum(each.name != "Translate" for each in collector.spans) == 2)
        call = wait_until(
            lambda: [s for s in collector.spans if s.name == "Translate" and not s.status.code]
        )[0]
    server.stop(0)
    parent = caller.get_span_context()
    assert {int.from_bytes(each.trace_id) for each in collector.spans} == {parent.trace_id}
    assert int.from_bytes(call.parent_span_id) == parent.span_id
    jobs = [each for each in collector.spans if each.name != "Translate"]
    assert [each.parent_span_id for each in jobs] == [call.span_id] * 2
    line = json.loads(gateway.log.splitlines()[-1])
    assert (line["request_id"], line["status"]) == ("search-17", "OK")
    assert line["trace_id"] == call.trace_id.hex()
    assert "[search-17] The engine failed" in worker.log
    assert "secret" not in f"{collector.spans}{gateway.log}{worker.log}"
