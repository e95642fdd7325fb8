import asyncio

import grpc
import pytest
from google.rpc.error_details_pb2 import ErrorInfo
from grpc import StatusCode
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import (
    ProtoReflectionDescriptorDatabase,
)
from grpc_status import rpc_status

from dragoman.base.errors import SetupError
from dragoman.client import TranslationError
from dragoman.gateway.api.grpc_api import SERVICE
from dragoman.gateway.translate.limits import SizeLimits
from dragoman.v1 import translation_pb2 as api
from dragoman.v1.translation_pb2_grpc import TranslationServiceStub
from support.cluster import EN_DE, Cluster, eventually

PAIR = {"source_language_code": "en", "target_language_code": "de"}


@pytest.fixture
async def local():
    async with Cluster() as cluster:
        cluster.engine = await cluster.worker()
        yield cluster


async def refusal(call):
    with pytest.raises(TranslationError) as failure:
        await call
    return failure.value


async def test_a_batch_keeps_its_order_and_its_white_space(cluster):
    engine, gateway = await cluster.worker(), await cluster.gateway()
    texts = ["  One here.  Two there.\r\n\n\tThree ", "", " \n", "12-34 📦", "One here."]
    results = await gateway.client.translate(texts, **EN_DE)
    assert [result.text for result in results] == [text.upper() for text in texts]
    assert {(r.engine, r.model, r.model_version, r.cached) for r in results} == {
        ("neural", "shout", "1", False)
    }
    assert sorted(engine.started) == ["One here.", "Three", "Two there."]


async def test_n_best_spans_sentences(local):
    gateway = await local.gateway()
    assert (await gateway.translate("Ab. Cd.")).hypotheses == ()
    result = await gateway.translate("Ab. Cd.", n_best=3)
    assert [each.text for each in result.hypotheses] == ["AB. CD.", "AB.! CD.", "AB. CD.!"]
    assert [each.score for each in result.hypotheses] == pytest.approx([-0.03, -0.53, -0.53])


async def test_a_document_larger_than_the_queue_goes_through(cluster):
    await cluster.worker(room=64)
    gateway = await cluster.gateway(max_queue_depth=64, max_sentences_in_flight=60)
    text = " ".join(f"Sentence{number}{'s' * 70}." for number in range(1000)) + " " + "x" * 9000
    assert (await gateway.translate(text)).text.replace(" ", "") == text.upper().replace(" ", "")


@pytest.mark.parametrize(
    ("options", "code", "reason", "hint"),
    [
        ({"target": "ja"}, "INVALID_ARGUMENT", "UNSUPPORTED_LANGUAGE_PAIR", "en to de, en to fr"),
        ({"source": "?"}, "INVALID_ARGUMENT", "BAD_LANGUAGE_CODE", "source language"),
        ({"target": "German"}, "INVALID_ARGUMENT", "BAD_LANGUAGE_CODE", "'German'"),
        ({"target": "é" * 99999}, "INVALID_ARGUMENT", "BAD_LANGUAGE_CODE", "target language"),
        ({"model": "../other"}, "NOT_FOUND", "UNKNOWN_MODEL", "use shout"),
        ({"beam_size": 17}, "INVALID_ARGUMENT", "BAD_OPTION", "1 to 16"),
        ({"beam_size": -1}, "INVALID_ARGUMENT", "BAD_OPTION", "1 to 16"),
        ({"beam_size": 2, "n_best": 3}, "INVALID_ARGUMENT", "BAD_OPTION", "raise beam_size"),
    ],
)
async def test_a_bad_request_gets_its_status_and_a_cure(local, options, code, reason, hint):
    error = await refusal((await local.gateway()).translate("text", **options))
    assert (error.code.name, error.reason) == (code, reason)
    assert hint in str(error)


@pytest.mark.parametrize("code", ["EN", "en-US", "en_gb", "eng"])
async def test_spellings_of_a_language(local, code):
    assert (await (await local.gateway()).translate("yes", source=code)).text == "YES"


async def test_limits_from_both_sides(local):
    gateway = await local.gateway(max_texts=3, max_text_bytes=10, max_request_bytes=21)
    translate = gateway.client.translate
    fits, too_large, blank = await translate(["é" * 5, "é" * 5 + "e", ""], **EN_DE)
    assert (fits.text, too_large.error.reason, blank.text) == ("É" * 5, "TEXT_TOO_LARGE", "")
    with pytest.raises(TranslationError, match="11 bytes"):
        _ = too_large.text
    assert (await refusal(translate([""] * 4, **EN_DE))).reason == "TOO_MANY_TEXTS"
    assert (await refusal(translate(["a" * 11] * 2, **EN_DE))).reason == "REQUEST_TOO_LARGE"
    huge = await refusal(translate(["a" * 2**21], **EN_DE))
    assert huge.code == StatusCode.RESOURCE_EXHAUSTED


async def test_a_full_queue_refuses_with_error_info(cluster):
    engine, gateway = await cluster.worker(), await cluster.gateway(max_queue_depth=2)
    held = asyncio.create_task(gateway.client.translate(["wait a", "wait b"], **EN_DE))
    await eventually(lambda: len(engine.started) == 2)
    async with grpc.aio.insecure_channel(gateway.address) as channel:
        call = TranslationServiceStub(channel).Translate(api.TranslateRequest(texts=["c"], **PAIR))
        status = await rpc_status.aio.from_call(call)
    info = ErrorInfo.FromString(status.details[0].value)
    assert (status.code, info.reason, info.domain) == (8, "QUEUE_FULL", "dragoman")
    assert (await gateway.translate("c", priority="bulk")).text == "C"
    engine.gate.set()
    assert [result.text for result in await held] == ["WAIT A", "WAIT B"]


async def test_an_unexpected_error_shows_nobody_the_text(local, monkeypatch, caplog):
    monkeypatch.setattr(SizeLimits, "check", lambda _self, texts: int(texts[0]))
    error = await refusal((await local.gateway()).translate("confi" + "dential"))
    assert error.code == StatusCode.INTERNAL
    assert "ValueError" in caplog.text
    assert "confidential" not in caplog.text + str(error)


async def test_a_stream_answers_by_id_and_survives_a_bad_item(local):
    gateway = await local.gateway()
    requests = [
        api.StreamTranslateRequest(id="slow", text="wait", **PAIR),
        api.StreamTranslateRequest(id="bad", text="a", options={"priority": 9}, **PAIR),
        api.StreamTranslateRequest(id="quick", text="b", **PAIR),
    ]
    async with grpc.aio.insecure_channel(gateway.address) as channel:
        call = TranslationServiceStub(channel).StreamTranslate(iter(requests))
        bad, quick = await call.read(), await call.read()
        local.engine.gate.set()
        slow = await call.read()
        assert await call.read() is grpc.aio.EOF
    assert (bad.id, bad.result.error.code, bad.result.error.reason) == ("bad", 3, "BAD_OPTION")
    assert [(r.id, r.result.translation.text) for r in (quick, slow)] == [
        ("quick", "B"),
        ("slow", "WAIT"),
    ]


async def test_a_cancelled_stream_leaves_nothing_behind(cluster):
    engine, gateway = await cluster.worker(), await cluster.gateway()
    requests = (api.StreamTranslateRequest(text=f"wait {i}", **PAIR) for i in range(3000))
    async with grpc.aio.insecure_channel(gateway.address) as channel:
        call = TranslationServiceStub(channel).StreamTranslate(requests)
        await eventually(lambda: gateway.metric("queue_depth", priority="bulk") == 512)
        call.cancel()
        await eventually(lambda: gateway.metric("queue_depth") == 0)
    await eventually(lambda: len(engine.dropped) == len(engine.started))


async def test_routing_and_health_follow_the_workers(cluster):
    gateway = await cluster.gateway()
    channel = await cluster.enter_async_context(grpc.aio.insecure_channel(gateway.address))

    async def health(service):
        request = health_pb2.HealthCheckRequest(service=service)
        status = (await health_pb2_grpc.HealthStub(channel).Check(request)).status
        return health_pb2.HealthCheckResponse.ServingStatus.Name(status)

    assert [await health(""), await health(SERVICE)] == ["SERVING", "NOT_SERVING"]
    assert (await refusal(gateway.translate("a"))).code == StatusCode.UNAVAILABLE
    special = await cluster.worker(name="special", targets=["de"])
    general = await cluster.worker(name="general")
    await eventually(lambda: gateway.metric("live_workers") == 2)
    assert await health(SERVICE) == "SERVING"
    listed = [(m.name, m.pairs, m.worker_count) for m in await gateway.client.list_models()]
    assert listed == [("general", (("en", "de"), ("en", "fr")), 1), ("special", (("en", "de"),), 1)]
    assert (await gateway.translate("a")).model == "special"
    assert (await gateway.translate("a", target="fr")).model == "general"
    assert (await gateway.translate("a", model="general")).model == "general"
    await special.stop()
    await eventually(lambda: gateway.metric("live_workers") == 1)
    assert (await gateway.translate("b")).model == "general"
    await general.stop()
    assert (await refusal(gateway.translate("c"))).reason == "NO_WORKERS"
    assert (await gateway.translate("b")).cached


async def test_reflection_lists_the_service(local):
    gateway = await local.gateway()
    with grpc.insecure_channel(gateway.address) as channel:
        services = await asyncio.to_thread(ProtoReflectionDescriptorDatabase(channel).get_services)
    assert {SERVICE, "grpc.health.v1.Health"} <= set(services)


async def test_a_taken_port_is_an_error(local):
    host, port = (await local.gateway()).address.split(":")
    assert host == "127.0.0.1"
    with pytest.raises(SetupError, match=f"Cannot listen on 127.0.0.1:{port}"):
        await local.gateway(port=int(port))


async def test_metrics(cluster):
    await cluster.worker()
    gateway = await cluster.gateway()
    for _ in range(3):
        await gateway.translate("One here. Two there.", source="en-US")
    await refusal(gateway.translate("a", target="ja"))
    metric, route = gateway.metric, {"engine": "neural", **EN_DE}
    assert metric("requests_total", method="Translate", status="OK") == 3
    assert metric("requests_total", status="INVALID_ARGUMENT") == 1
    assert metric("request_seconds_count", **route) == metric("request_seconds_count") == 3
    for name in "queue_wait_seconds_count", "compute_seconds_count":
        assert metric(name, **route) == 2
    assert metric("batch_size_count", engine="neural") == 2
    assert [metric("tokens_total", side=side) for side in ("source", "target")] == [4, 6]
    assert [metric("cache_lookups_total", tier="memory", result=r) for r in ("hit", "miss")] == [
        4,
        2,
    ]
    assert metric("live_workers", model="shout", version="1") == 1
