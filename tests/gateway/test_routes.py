"""Which model answers a pair, on every gateway, as workers come and go and operators choose."""

import asyncio

import pytest

from dragoman.client import TranslationError
from dragoman.v1 import translation_pb2 as api
from support.cluster import eventually
from support.processes import run

PAIR = "--from", "en", "--to", "de"


async def admin(gateway, *words):
    return await asyncio.to_thread(run, "admin", *words, "--server", gateway.address)


async def answered_by(gateway, model, version="1"):
    async with asyncio.timeout(10):
        while True:
            result = await gateway.translate("a")
            if (result.model, result.model_version) == (model, version):
                return
            await asyncio.sleep(0.02)


async def test_a_new_worker_takes_no_traffic_until_a_route_says_so(cluster, tmp_path):
    await cluster.worker(name="old", version="5")
    first = await cluster.gateway(data_dir=tmp_path)
    experiment = await cluster.worker(name="a-new", targets=["de"])
    for _ in range(2):
        await cluster.worker(name="old", version="1")
    second = await cluster.gateway(data_dir=tmp_path)
    await eventually(lambda: first.metric("live_workers") == 4)
    for gateway in first, second:
        assert (await gateway.translate("a")).model_version == "5"
    lines = (await admin(first, "models")).stdout.splitlines()
    assert [line.split("\t")[-1] for line in lines] == ["answers none"] * 2 + ["answers all"]

    assert (await admin(first, "route", "set", "a-new", *PAIR)).returncode == 0
    assert (await first.translate("a", source="en-GB")).model == "a-new"
    await answered_by(second, "a-new")
    assert (await admin(second, "models")).stdout.endswith("answers en to fr\n")
    await experiment.stop()
    for gateway in first, second:  # each surveys the workers in its own time
        await answered_by(gateway, "old", "5")
    assert (
        await admin(first, "route", "list")
    ).stdout == "en to de\ta-new\tany version\tno workers\n"

    await admin(first, "route", "set", "old", "--version", "1", *PAIR)
    await answered_by(second, "old", "1")
    await admin(first, "backup", tmp_path / "backup")
    await admin(first, "route", "clear", *PAIR)
    await answered_by(second, "old", "5")
    await admin(first, "restore", tmp_path / "backup")
    await answered_by(second, "old", "1")


async def test_seniority_outlasts_a_models_first_worker_and_an_empty_redis(
    redis_cluster, redis_server
):
    first = await redis_cluster.worker(name="z")
    await redis_cluster.worker(name="a")
    await redis_cluster.worker(name="z")
    await first.stop()
    redis_server.client.flushall()
    gateway = await redis_cluster.gateway()
    await eventually(lambda: gateway.metric("live_workers") == 2)
    assert (await gateway.translate("a")).model == "z"


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"model": "typo"}, "UNKNOWN_MODEL"),
        ({"model_version": "9"}, "UNSUPPORTED_LANGUAGE_PAIR"),
        ({"target_language_code": "it"}, "UNSUPPORTED_LANGUAGE_PAIR"),
        ({"target_language_code": "../x"}, "BAD_LANGUAGE_CODE"),
    ],
)
async def test_a_route_that_no_model_would_follow_is_refused(redis_cluster, fields, reason):
    await redis_cluster.worker()
    usual = {"source_language_code": "en", "target_language_code": "de", "model": "shout"}
    request = api.PutRouteRequest(route=api.Route(**usual | fields))
    with pytest.raises(TranslationError) as caught:
        await (await redis_cluster.gateway()).client.call("PutRoute", request)
    assert caught.value.reason == reason
