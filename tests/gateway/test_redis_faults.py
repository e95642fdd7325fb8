"""Each way that Redis or its contents can be wrong has its own clear outcome."""

import contextlib

import pytest

from dragoman.base.errors import SetupError
from dragoman.client import TranslationError
from dragoman.jobs import redis_connection
from dragoman.runtime.settings import load_settings
from dragoman.v1 import translation_pb2 as api
from support.cluster import eventually


@pytest.mark.parametrize("junk", [b"\xff\xff\xff", b"", b"\x18\x01"])
async def test_a_damaged_cache_entry_is_a_miss(redis_cluster, redis_server, junk):
    await redis_cluster.worker()
    gateway = await redis_cluster.gateway(cache_memory_bytes=0)
    await gateway.translate("red scarf")
    [key] = await eventually(lambda: redis_server.client.keys("dragoman:cache:entry:*"))
    redis_server.client.set(key, junk)
    result = await gateway.translate("red scarf")
    assert (result.text, result.cached) == ("RED SCARF", False)


async def test_a_damaged_record_is_named_and_never_backed_up(redis_cluster, redis_server, caplog):
    await redis_cluster.worker()
    old = await redis_cluster.gateway()
    await old.client.put_glossary("shop", {"scarf": "Schal"})
    redis_server.client.hset("dragoman:{glossaries}:contents", "shop", b'{"format_ver')
    redis_server.client.hset("dragoman:{glossaries}:stamps", "shop", b"changed")
    await eventually(lambda: "is damaged" in caplog.text)
    new = await redis_cluster.gateway()
    for call in (
        new.translate("scarf", glossaries="shop"),
        old.client.get_glossary("shop"),
        old.client.call("ListRecords", api.ListRecordsRequest()),
        old.client.call("GetRecord", api.GetRecordRequest(name="glossaries/shop")),
    ):
        with pytest.raises(TranslationError, match="shop is damaged"):
            await call
    assert (await old.translate("scarf", glossaries="shop")).text == "Schal"
    await new.client.delete_glossary("shop")
    assert not (await old.client.call("ListRecords", api.ListRecordsRequest())).names


async def test_a_full_redis_says_so_and_recovers(redis_cluster, redis_server, caplog):
    await redis_cluster.worker(lease=1)
    gateway = await redis_cluster.gateway()
    redis_server.client.config_set("maxmemory", 1)
    with pytest.raises(TranslationError, match="Redis is full"):
        await gateway.translate("one")
    await eventually(lambda: not gateway.metric("live_workers"))
    await eventually(lambda: any(each.name.endswith("app") for each in caplog.records))
    with pytest.raises(TranslationError, match="Redis is full"):
        await gateway.translate("two")
    redis_server.client.config_set("maxmemory", 0)
    await eventually(lambda: gateway.metric("live_workers"))
    assert (await gateway.translate("three")).text == "THREE"


async def test_an_old_redis_stops_the_start(redis_cluster, monkeypatch):
    monkeypatch.setattr(redis_connection, "_OLDEST_VERSION", 1000)
    with pytest.raises(SetupError, match="older than 7"):
        await redis_cluster.gateway()


@pytest.mark.parametrize(
    ("url", "problem"),
    [
        ("redis://:secret@a/0?socket_timeout=9&client_name=x", None),
        ("rediss://a/0?ssl_ca_certs=ca.pem&ssl_check_hostname=false", None),
        ("redis+sentinel://a,b/main/0?sentinel_password=secret", None),
        ("redis://:secret@a/0?pool_size=3", "the option 'pool_size'"),
        ("redis://a/0?ssl_ca_certs=ca.pem", "start it with rediss"),
        ("redis+cluster://a,b?sentinel_password=secret", "sentinel_password"),
        ("redis://:1?secret=x@a/0", "an option"),
    ],
)
def test_an_option_in_a_url_is_checked(url, problem):
    with (
        pytest.raises(SetupError, match=problem) if problem else contextlib.nullcontext() as raised
    ):
        assert load_settings(None, {"records_redis": url}).records_redis == url
    assert "secret" not in str(raised and raised.value)
