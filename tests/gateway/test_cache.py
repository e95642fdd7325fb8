import asyncio
import time

from dragoman.gateway.api.service import TranslationService
from dragoman.gateway.cache.keys import CacheKey
from dragoman.gateway.cache.memory_tier import MemoryCache
from dragoman.gateway.routing.plan import JobSpec
from support.cluster import EN_DE, eventually
from support.redis_server import RedisServer


def entries(server):
    return server.client.keys("dragoman:cache:entry:*")


async def test_the_cache_works_by_sentence(cluster):
    engine, gateway = await cluster.worker(), await cluster.gateway()
    results = [await gateway.translate(text) for text in ("Ab. Cd.", "Cd.\nAb.", "Cd. Ef.")]
    assert [result.cached for result in results] == [False, True, False]
    assert results[1].text == "CD.\nAB."
    assert sorted(engine.started) == ["Ab.", "Cd.", "Ef."]


async def test_the_key_covers_what_changes_the_result_and_nothing_else(cluster):
    old, gateway = await cluster.worker(), await cluster.gateway()
    for options in {}, {"target": "fr"}, {"beam_size": 1}, {"n_best": 2}:
        assert not (await gateway.translate("text", **options)).cached
    for options in {"beam_size": 4}, {"priority": "bulk"}, {"source": "en-GB"}, {"model": "shout"}:
        assert (await gateway.translate("text", **options)).cached
    await cluster.worker(version="2")
    await old.stop()
    await eventually(lambda: gateway.metric("live_workers", version="1") == 0)
    result = await gateway.translate("text")
    assert (result.model_version, result.cached) == ("2", False)


async def test_identical_misses_are_translated_once_whoever_gives_up(cluster):
    engine, gateway = await cluster.worker(), await cluster.gateway()
    first = asyncio.create_task(gateway.translate("wait"))
    await eventually(lambda: engine.started)
    others = [asyncio.create_task(gateway.translate("wait")) for _ in range(20)]
    await eventually(lambda: gateway.metric("joined_sentences_total") == 20)
    first.cancel()
    await eventually(lambda: gateway.metric("requests_total", status="CANCELLED") == 1)
    engine.gate.set()
    assert {result.text for result in await asyncio.gather(*others)} == {"WAIT"}
    assert engine.started == ["wait"]


async def test_entries_expire(cluster):
    await cluster.worker()
    gateway = await cluster.gateway(cache_ttl_seconds=0.2)
    await gateway.translate("text")
    await asyncio.sleep(0.4)
    assert not (await gateway.translate("text")).cached


async def test_gateways_share_entries_and_purges(redis_cluster, redis_server):
    engine = await redis_cluster.worker()
    one, other = await redis_cluster.gateway(), await redis_cluster.gateway()
    redis_server.client.set("another application's key", 1)
    await one.translate("text")
    await eventually(lambda: entries(redis_server))
    assert [(await other.translate("text")).cached for _ in range(2)] == [True, True]
    for tier in "redis", "memory":
        assert other.metric("cache_lookups_total", tier=tier, result="hit") == 1
    await one.client.purge_cache()
    assert not entries(redis_server)
    assert redis_server.client.exists("another application's key")
    async with asyncio.timeout(30):
        while (await other.translate("text")).cached:
            pass
    assert engine.started == ["text", "text"]


async def test_a_purge_takes_effect_at_once_on_its_gateway(cluster):
    await cluster.worker()
    gateway = await cluster.gateway()
    for _ in range(20):
        assert not (await gateway.translate("text")).cached
        await gateway.client.purge_cache()


async def test_no_store_leaves_no_trace(redis_cluster, redis_server):
    await redis_cluster.worker()
    gateway = await redis_cluster.gateway()
    for _ in range(2):
        assert not (await gateway.translate("my secret", no_store=True)).cached
    await gateway.translate("public")
    await eventually(lambda: entries(redis_server))
    redis_server.client.config_set("rdbcompression", "no")
    stored = b"".join(
        redis_server.client.dump(key) or b"" for key in redis_server.client.scan_iter()
    )
    assert b"PUBLIC" in stored
    assert b"secret" not in stored.lower()
    assert not (await gateway.translate("my secret")).cached


async def test_both_tiers_are_bounded(redis_cluster, redis_server):
    await redis_cluster.worker()
    gateway = await redis_cluster.gateway(cache_memory_bytes=8000, cache_redis_entries=10)
    texts = [f"text {number}" for number in range(100)]
    await gateway.client.translate(texts, **EN_DE)
    await eventually(lambda: len(entries(redis_server)) == 10)
    assert all(redis_server.client.ttl(key) for key in entries(redis_server))
    assert 10 <= sum(r.cached for r in await gateway.client.translate(texts, **EN_DE)) <= 22


async def test_a_separate_cache_that_dies_is_a_miss(redis_cluster, redis_server, tmp_path):
    await redis_cluster.worker()
    with RedisServer(tmp_path) as separate:
        gateway = await redis_cluster.gateway(cache_url=separate.url)
        await gateway.translate("before")
        await eventually(lambda: entries(separate))
    assert not entries(redis_server)
    assert (await gateway.translate("after")).text == "AFTER"


async def test_a_repeated_request_is_answered_whole_until_something_changes(cluster, monkeypatch):
    await cluster.worker()
    gateway, handled, answer = await cluster.gateway(), [], TranslationService.answer

    def counted(service, method, *arguments):
        handled.append(method)
        return answer(service, method, *arguments)

    monkeypatch.setattr(TranslationService, "answer", counted)

    async def times_handled(**options):
        """Of five equal requests."""
        handled.clear()
        assert {(await gateway.translate("Ab. Cd.", **options)).text for _ in range(5)} == {
            "AB. CD."
        }
        return len(handled)

    assert await times_handled() == 2  # a miss, and then the reply that is kept
    assert gateway.metric("texts_total") == 5
    assert gateway.metric("cache_lookups_total", tier="memory", result="hit") == 8
    assert await times_handled(no_store=True) == 5
    await gateway.client.put_glossary("shop", {"x": "y"})
    assert await times_handled() == 1
    await gateway.client.purge_cache()
    assert await times_handled() == 2


def test_the_memory_tier_drops_the_least_recently_used_and_the_expired():
    spec, now = JobSpec("shop", None, 4, 1), time.time()
    cache, (a, b, c) = MemoryCache(1500), (CacheKey(spec, each) for each in "abc")
    for key in a, a, b:
        cache.put(key, b"x", now + 99)
    assert cache.get(a) == (b"x", now + 99)
    cache.put(c, b"y", now - 2)
    assert [bool(cache.get(key)) for key in (a, b, c)] == [True, False, False]
    cache.drop_expired()
    cache.put(b, b"z", now + 99)  # in the room that the expired entry left
    assert [bool(cache.get(key)) for key in (a, b)] == [True, True]
