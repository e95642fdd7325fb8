"""Both clients, through the same cases."""

import asyncio
import itertools

import pytest
from grpc import StatusCode

from dragoman.client import AsyncClient, Client, TranslationError
from support.cluster import EN_DE, eventually
from support.redis_server import free_port


class Awaitable:
    """Client behind AsyncClient's interface."""

    def __init__(self, *arguments, **options):
        self._client = Client(*arguments, **options)

    async def translate(self, *arguments, **options):
        return await asyncio.to_thread(self._client.translate, *arguments, **options)

    async def translate_stream(self, *arguments, **options):
        answers = self._client.translate_stream(*arguments, **options)
        while answer := await asyncio.to_thread(next, answers, None):
            yield answer

    async def close(self):
        self._client.close()


@pytest.fixture(params=[Awaitable, AsyncClient], ids=["sync", "async"])
def connect(request, redis_cluster):
    def connect(address, **options):
        client = request.param(address, **options)
        redis_cluster.push_async_callback(client.close)
        return client

    return connect


async def test_a_full_queue_is_retried(redis_cluster, connect):
    engine, gateway = await redis_cluster.worker(), await redis_cluster.gateway(max_queue_depth=1)
    held = asyncio.create_task(gateway.translate("wait"))
    await eventually(lambda: engine.started)
    call = asyncio.create_task(connect(gateway.address).translate(["next"], **EN_DE))
    await eventually(lambda: gateway.metric("requests_total", status="RESOURCE_EXHAUSTED") >= 2)
    engine.gate.set()
    assert [(await held).text, (await call)[0].text] == ["WAIT", "NEXT"]


async def test_a_bad_request_is_not_retried(redis_cluster, connect):
    await redis_cluster.worker()
    gateway = await redis_cluster.gateway()
    client = connect(gateway.address)
    with pytest.raises(TranslationError, match="en to de"):
        await client.translate(["a"], source="en", target="ja")
    assert gateway.metric("requests_total") == 1
    with pytest.raises(TypeError, match="list of strings"):
        await client.translate("a string", **EN_DE)
    with pytest.raises(ValueError, match="beam"):
        await client.translate(["a"], **EN_DE, beam=3)


async def test_the_deadline_bounds_the_retries(connect):
    client = connect(f"127.0.0.1:{free_port()}", retries=10**9)
    with pytest.raises(TranslationError) as failure:
        await client.translate(["a"], **EN_DE, timeout=0.3)
    assert failure.value.code in (StatusCode.UNAVAILABLE, StatusCode.DEADLINE_EXCEEDED)


async def test_a_stream_resumes_across_a_restart_of_its_gateway(redis_cluster, connect):
    await redis_cluster.worker(room=32)
    port = free_port()
    gateway = await redis_cluster.gateway(port=port)
    items = ((("key", number), f"text {number}") for number in range(3000))
    answers = []
    async for key, result in connect(gateway.address).translate_stream(items, **EN_DE):
        answers.append((key, result.text))
        if len(answers) == 100:
            await gateway.stop()
            gateway = await redis_cluster.gateway(port=port)
    assert sorted(answers) == [(("key", number), f"TEXT {number}") for number in range(3000)]
    assert gateway.metric("request_seconds_count") > 0


async def test_an_error_in_the_input_comes_after_the_answers_before_it(redis_cluster, connect):
    await redis_cluster.worker()
    client = connect((await redis_cluster.gateway()).address)
    items = itertools.chain([(1, "a"), (2, "b")], ((3, str(1 / 0)) for _ in range(1)))
    answers = {}
    with pytest.raises(ZeroDivisionError):
        async for key, result in client.translate_stream(items, **EN_DE):
            answers[key] = result.text
    assert answers == {1: "A", 2: "B"}


async def test_the_async_client_reads_an_async_source_as_it_goes(redis_cluster):
    await redis_cluster.worker()
    gateway, answered = await redis_cluster.gateway(), asyncio.Queue()

    async def items():
        for number in range(3):
            yield number, "text"
            assert await answered.get() == number

    async for key, _ in gateway.client.translate_stream(items(), **EN_DE):
        answered.put_nowait(key)
    assert key == 2
