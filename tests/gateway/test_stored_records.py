"""Glossaries and baselines: their formats, backups, and what Redis may do to them."""

import asyncio
import json

import pytest

from dragoman.client import TranslationError
from support.cluster import EN_DE, Cluster, eventually
from support.processes import run
from support.toy_references import slipping, toy_references, write_reference_set

GLOSSARY_1 = (
    '{"format_version": 1, "glossary": {"name": "shop", "source_language_code": "en", "entries": '
    '[{"source": "scarf", "target": "Schal"}, '
    '{"source": "sale", "target": "%", "whole_query": true}]}}'
)
BACKUP_1 = """{"format_version": 1, "records": [
{"tenant": "default", "glossary": {"name": "shop",
"entries": [{"source": "scarf", "target": "Schal"}]}},
{"baseline": {"reference_set": "toy", "digest": "699f25414c9ad6a9", "source_language_code": "en",
"target_language_code": "de", "engine": "ENGINE_NEURAL", "model": "old", "model_version": "0",
"end_seconds": 1800000000, "bleu": 100, "chrf": 100, "translations": ["a b c d"]}}]}"""


def admin(gateway, *arguments):
    return asyncio.to_thread(run, "admin", *arguments, "--server", gateway.address)


async def test_a_glossary_of_format_1_opens_whole(cluster, queue_url, tmp_path, request):
    if queue_url:
        redis = request.getfixturevalue("redis_server").client
        redis.hset("dragoman:{glossaries}:contents", "shop", GLOSSARY_1)
        redis.hset("dragoman:{glossaries}:stamps", "shop", "1")
    else:
        (tmp_path / "glossaries").mkdir()
        (tmp_path / "glossaries/shop.json").write_text(GLOSSARY_1)
    found = await (await cluster.gateway(data_dir=tmp_path)).client.get_glossary("shop")
    assert (found.source, *found.entries) == ("en", ("scarf", "Schal", False), ("sale", "%", True))


async def test_a_backup_of_format_1_restores_whole(redis_cluster, tmp_path):
    given = write_reference_set(tmp_path, ["a b c d"], ["a b c d"])
    (tmp_path / "backup").write_bytes(b"\xef\xbb\xbf" + BACKUP_1.replace("\n", "\r\n").encode())
    await redis_cluster.worker()
    gateway = await redis_cluster.gateway(reference_sets=[given], canary_seconds=60)
    await eventually(lambda: gateway.metric("canary_last_success_timestamp_seconds"))
    assert (await admin(gateway, "restore", tmp_path / "backup")).stdout == "Restored 2 records.\n"
    assert gateway.metric("canary_bleu_difference") == pytest.approx(-100)
    assert (await gateway.translate("red scarf", glossaries="shop")).text == "RED Schal"


async def test_a_backup_moves_everything_to_another_store(redis_cluster, tmp_path):
    given = write_reference_set(tmp_path, *toy_references(40))
    settings = {"reference_sets": [given], "canary_seconds": 60, "data_dir": tmp_path}
    await redis_cluster.worker()
    old = await redis_cluster.gateway(**settings)
    await old.client.put_glossary("shop", {"scarf": "Schal 🧣"}, **EN_DE)
    await eventually(lambda: old.metric("canary_bleu"))
    path = tmp_path / "backup.json"
    assert (await admin(old, "backup", path)).returncode == 0
    async with Cluster() as other:
        await other.worker(version="2", rewrite=slipping(0.2))
        new = await other.gateway(**settings)
        await eventually(lambda: new.metric("canary_bleu"))
        whole = json.loads(path.read_text())
        whole["records"].append({"tenant": "../x", "glossary": {"name": "y"}})
        for content in json.dumps(whole), path.read_text()[:-20], '{"format_version": 2}':
            (tmp_path / "bad").write_text(content)
            refused = await admin(new, "restore", tmp_path / "bad")
            assert (refused.returncode, refused.stderr.count("\n")) == (1, 1)
        assert await new.client.list_glossaries() == []
        assert (await admin(new, "restore", path)).returncode == 0
        assert await new.client.get_glossary("shop") == await old.client.get_glossary("shop")
        assert new.metric("canary_baseline_bleu") == old.metric("canary_bleu")
        assert "difference -" in (await admin(new, "baseline", "list", "--worst")).stdout
        assert "Accepted toy" in (await admin(new, "baseline", "accept", "--to", "de")).stdout
        assert new.metric("canary_bleu_difference") == 0


async def test_gateways_put_back_what_a_flush_took(redis_cluster, redis_server, tmp_path):
    given = write_reference_set(tmp_path, *toy_references(40))
    good = await redis_cluster.worker()
    gateway = await redis_cluster.gateway(reference_sets=[given], canary_seconds=60)
    for name in "kept", "deleted":
        await gateway.client.put_glossary(name, {"scarf": "Schal"})
    await gateway.client.delete_glossary("deleted")
    baseline = await eventually(lambda: gateway.metric("canary_baseline_bleu"))
    await good.stop()
    redis_server.client.flushall()
    await redis_cluster.worker(version="2", rewrite=slipping(0.2))
    await eventually(lambda: gateway.metric("canary_bleu_difference") < 0)
    assert gateway.metric("canary_baseline_bleu") == baseline
    newcomer = await redis_cluster.gateway()
    assert [each.name for each in await newcomer.client.list_glossaries()] == ["kept"]


async def test_the_cache_gives_way_before_redis_is_full(redis_cluster, redis_server):
    await redis_cluster.worker(room=256)
    gateway, redis = await redis_cluster.gateway(), redis_server.client
    await gateway.client.put_glossary("shop", {"scarf": "Schal"})
    redis.config_set("maxmemory", 6 << 20)
    redis.config_set("maxmemory-policy", "allkeys-lru")
    with pytest.raises(TranslationError, match="maxmemory-policy"):
        await gateway.client.put_glossary("other", {"scarf": "Schal"})
    for turn in range(60):  # 9 MB of entries
        texts = [f"{'x' * 1000} {turn} {n}" for n in range(100)]
        assert all(each.text for each in await gateway.client.translate(texts, **EN_DE))
        await asyncio.sleep(0.03)
    assert redis.info("stats")["evicted_keys"] == 0
    assert 100 < redis.zcard("dragoman:cache:index") < 4000


@pytest.mark.parametrize(
    ("stored", "asked", "applies"),
    [
        ("de-CH", "de-DE", False),
        ("de-CH", "de-CH", True),
        ("de", "de-CH", True),
        ("de-CH", "de", True),
    ],
)
async def test_a_glossary_for_one_region_is_not_used_for_another(
    redis_cluster, stored, asked, applies
):
    await redis_cluster.worker()
    gateway = await redis_cluster.gateway()
    await gateway.client.put_glossary("shop", {"bike": "Velo"}, source="en-GB", target=stored)
    result = await gateway.translate("a bike", target=asked, glossaries="shop")
    assert ("Velo" in result.text) == applies
