"""A worker's part of a trace. Jobs share their steps, so each span is written when its job ends."""

import time

from dragoman.jobs.job_pb2 import Failure, Reply
from dragoman.jobs.queue import PRIORITIES, Delivery
from dragoman.v1.translation_pb2 import Model


def trace_job(model: Model, delivery: Delivery, reply: Reply) -> None:
    from opentelemetry import trace
    from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

    span = trace.get_tracer("dragoman").start_span(
        "translate sentence",
        TraceContextTextMapPropagator().extract({"traceparent": delivery.job.traceparent}),
        trace.SpanKind.CONSUMER,
        {
            "dragoman.model": model.name,
            "dragoman.model_version": model.version,
            "dragoman.priority": PRIORITIES[delivery.queue.priority],
            "dragoman.attempt": delivery.attempt,
            "dragoman.queue_seconds": reply.queue_seconds,
            "dragoman.source_tokens": reply.source_tokens,
            "dragoman.target_tokens": reply.target_tokens,
            "dragoman.batch_size": reply.batch_size,
        },
        start_time=time.time_ns() - round(reply.compute_seconds * 1e9),
    )
    if reply.failure:
        span.set_status(trace.StatusCode.ERROR, Failure.Name(reply.failure))
    span.end()
