import asyncio

import pytest

from dragoman.client import TranslationError
from support.cluster import EN_DE, eventually


@pytest.fixture
async def pools(cluster):
    neural = await cluster.worker(name="net")
    phrase = await cluster.worker(name="table", engine="PHRASE")
    phrase.gate.set()
    return neural, phrase


def origin(result):
    return result.engine, result.fallback, result.cached


async def test_callers_choose_the_engine(cluster, pools):
    await cluster.worker(name="only table", engine="PHRASE", targets=["it"])
    gateway = await cluster.gateway()
    assert origin(await gateway.translate("a", timeout=20)) == ("neural", False, False)
    assert not pools[1].started
    assert origin(await gateway.translate("a", engine="phrase")) == ("phrase", False, False)
    assert origin(await gateway.translate("a", model="table", beam_size=2)) == (
        "phrase",
        False,
        True,
    )
    assert origin(await gateway.translate("a", target="it", priority="bulk"))[:2] == (
        "phrase",
        False,
    )
    with pytest.raises(TranslationError, match="No neural model"):
        await gateway.translate("a", target="it", engine="neural")


async def test_a_late_text_gets_a_stand_in_and_the_cache_gets_the_real_one(cluster, pools):
    neural, gateway = pools[0], await cluster.gateway()
    quick, late = await gateway.client.translate(["Quick.", "Quick.\nwait"], **EN_DE, timeout=2)
    assert [origin(quick), origin(late)] == [("neural", False, False), ("phrase", True, False)]
    assert (late.model, late.text) == ("table", "QUICK.\nWAIT")
    assert gateway.metric("fallbacks_total") == 1
    await eventually(lambda: neural.started.count("wait") == 2)
    assert origin(await gateway.translate("wait", timeout=1)) == ("phrase", True, True)
    neural.gate.set()
    await eventually(lambda: gateway.metric("compute_seconds_count", engine="neural") == 2)
    assert origin(await gateway.translate("wait")) == ("neural", False, True)


async def test_a_full_pool_falls_back_and_catches_up_only_when_idle(cluster, pools):
    neural, gateway = pools[0], await cluster.gateway(max_queue_depth=1)
    held = asyncio.create_task(gateway.translate("wait", engine="neural"))
    await eventually(lambda: gateway.metric("queue_depth", model="net") == 1)
    assert origin(await gateway.translate("owed")) == ("phrase", True, False)
    assert origin(await gateway.translate("secret", no_store=True)) == ("phrase", True, False)
    await asyncio.sleep(0.6)
    assert neural.started == ["wait"]
    neural.gate.set()
    await held
    await eventually(lambda: "owed" in neural.finished)
    assert neural.started == ["wait", "owed"]


async def test_with_the_neural_pool_down_queries_fall_back_and_bulk_work_does_not(cluster, pools):
    gateway = await cluster.gateway()
    await gateway.translate("earlier")
    await pools[0].stop()
    await eventually(lambda: gateway.metric("live_workers", model="net") == 0)
    assert origin(await gateway.translate("earlier")) == ("neural", False, True)
    assert origin(await gateway.translate("new")) == ("phrase", True, False)
    assert (await gateway.translate("new", priority="bulk", engine="auto")).fallback
    with pytest.raises(TranslationError, match="No worker is serving net"):
        await gateway.translate("new", priority="bulk")
