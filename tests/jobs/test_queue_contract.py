"""What both kinds of queue promise, and what only Redis has to."""

import asyncio

import pytest

from dragoman.jobs.job_pb2 import Reply
from dragoman.jobs.queue import QueueDownError, queues_of
from dragoman.jobs.redis_connection import parse_address
from dragoman.jobs.redis_queue import stream_key
from support.cluster import EN_DE
from support.engines import ShoutingEngine, job
from support.redis_server import RedisCluster, RedisSentinel

MODEL = ShoutingEngine().model
MODEL.worker_count = 1
INTERACTIVE, BULK = queues_of(MODEL)


@pytest.fixture(scope="module")
def topologies(tmp_path_factory):
    with (
        RedisSentinel(tmp_path_factory.mktemp("sentinel")) as sentinel,
        RedisCluster(tmp_path_factory.mktemp("cluster")) as cluster,
    ):
        yield {"sentinel": (sentinel, [sentinel.primary]), "cluster": (cluster, cluster.nodes)}


@pytest.fixture(params=["local", "redis", "sentinel", "cluster"])
def queue_url(request):
    if request.param in ("local", "redis"):
        return request.getfixturevalue("redis_server").url if request.param == "redis" else None
    store, servers = request.getfixturevalue("topologies")[request.param]
    for server in servers:
        server.client.flushall()
    return store.url


def ends(cluster, lease=5):
    producer, consumer = cluster.producer(), cluster.consumer(lease)
    cluster.push_async_callback(producer.close)
    consumer.announce([MODEL])
    for queue in INTERACTIVE, BULK:
        assert consumer.take([queue], 1, 0.001) == []
    return producer, consumer


def submit(producer, queue, *texts, limit=100):
    return producer.submit(queue, [job(text, text, gateway=producer.id) for text in texts], limit)


def texts(deliveries):
    return [delivery.job.text for delivery in deliveries]


async def test_jobs_arrive_in_order_on_their_own_queue(cluster):
    producer, consumer = ends(cluster)
    await submit(producer, BULK, "a", "b", "c")
    await submit(producer, INTERACTIVE, "d")
    assert texts(consumer.take([BULK], 2, 1)) == ["a", "b"]
    assert texts(consumer.take([BULK], 2, 1)) == ["c"]
    assert texts(consumer.take([INTERACTIVE], 2, 1)) == ["d"]


async def test_a_job_counts_until_answered(cluster):
    producer, consumer = ends(cluster)
    await submit(producer, BULK, "a", "b")
    first, second = consumer.take([BULK], 2, 1)
    assert (await producer.survey()).depths == {BULK: 2, INTERACTIVE: 0}
    consumer.finish([(first, Reply(id="a")), (second, Reply(id="b"))])
    assert [reply.id for reply in await producer.replies()] == ["a", "b"]
    assert (await producer.survey()).depths[BULK] == 0


async def test_a_full_queue_refuses_new_jobs_and_keeps_old_ones(cluster):
    producer, consumer = ends(cluster)
    assert len(await submit(producer, BULK, "a", "b", "c", limit=2)) == 2
    assert await submit(producer, BULK, "d", limit=1) == []
    assert texts(consumer.take([BULK], 9, 1)) == ["a", "b"]


async def test_withdrawn_jobs_are_not_delivered_or_renewed(cluster):
    producer, consumer = ends(cluster)
    receipts = await submit(producer, BULK, "a", "b", "c", "d")
    taken = consumer.take([BULK], 2, 1)
    await producer.withdraw(BULK, [receipts[0], receipts[2]])
    assert await producer.missing(BULK, receipts) == [receipts[0], receipts[2]]
    assert texts(consumer.renew(taken)) == ["a"]
    assert texts(consumer.take([BULK], 9, 1)) == ["d"]


async def test_a_delivery_knows_how_long_it_waited(cluster):
    producer, consumer = ends(cluster)
    await submit(producer, BULK, "a")
    await asyncio.sleep(0.05)
    assert consumer.take([BULK], 1, 1)[0].waited >= 0.045


async def test_workers_come_and_go(cluster):
    producer, consumer = ends(cluster)
    cluster.consumer().announce([MODEL])
    assert (await producer.survey()).workers == [MODEL, MODEL]
    consumer.close()
    assert (await producer.survey()).workers == [MODEL]


async def test_a_silent_worker_loses_its_jobs_and_its_place(redis_cluster):
    producer, silent = ends(redis_cluster, lease=0.3)
    other = redis_cluster.consumer(lease=0.3)
    await submit(producer, BULK, "a", "b")
    silent.take([BULK], 2, 1)
    assert redis_cluster.consumer(lease=60).reclaim([BULK]) is None
    await asyncio.sleep(0.35)
    taken = [other.reclaim([BULK]), other.reclaim([BULK])]
    assert [(each.job.text, each.attempt) for each in taken] == [("a", 2), ("b", 2)]
    assert other.renew(taken) == []
    await asyncio.sleep(0.35)
    assert other.reclaim([BULK]).attempt == 3, "renewing is not a delivery"
    assert (await producer.survey()).workers == []


async def test_a_flush_is_noticed_and_jobs_sent_before_the_group_is_back_arrive(
    redis_cluster, redis_server
):
    producer, consumer = ends(redis_cluster)
    lost = await submit(producer, BULK, "lost")
    redis_server.client.flushall()
    assert await producer.missing(BULK, lost) == lost
    await submit(producer, BULK, "a")
    assert texts(consumer.take([BULK], 1, 1) + consumer.take([BULK], 1, 0.01)) == ["a"]


async def test_an_entry_that_is_no_job_has_no_time_to_live(redis_cluster, redis_server):
    _, consumer = ends(redis_cluster)
    redis_server.client.xadd(stream_key(BULK), {"job": b"\xff\xff\xff"})
    assert consumer.take([BULK], 1, 1)[0].job.seconds_to_live == 0


async def test_an_outage_is_one_kind_of_error(redis_cluster, redis_server):
    producer, consumer = ends(redis_cluster)
    redis_server.stop()
    with pytest.raises(QueueDownError):
        await submit(producer, BULK, "a")
    with pytest.raises(QueueDownError):
        consumer.take([BULK], 1, 1)


async def test_a_whole_service_runs_on_each_kind_of_redis(cluster, queue_url):
    await cluster.worker()
    first, second = await cluster.gateway(), await cluster.gateway(cache_memory_bytes=0)
    texts = [f"text number {n}" for n in range(40)]
    results = await first.client.translate(texts, **EN_DE)
    assert [each.text for each in results] == [text.upper() for text in texts]
    if queue_url:
        await asyncio.sleep(0.2)
        assert all(each.cached for each in await second.client.translate(texts, **EN_DE))
        await first.client.purge_cache()
        assert not any(each.cached for each in await second.client.translate(texts, **EN_DE))


@pytest.mark.parametrize(
    ("url", "kind", "nodes", "service", "options"),
    [
        ("redis://h/1", "single", [], "", {"host": "h", "db": 1}),
        (
            "redis+sentinel://u:p%40@a,[::1]:5/main/2",
            *("sentinel", [("a", 26379), ("::1", 5)], "main"),
            {"username": "u", "password": "p@", "db": 2, "ssl": False},
        ),
        ("rediss+cluster://a:1,b/", "cluster", [("a", 1), ("b", 6379)], "", {"ssl": True}),
    ],
)
def test_addresses(url, kind, nodes, service, options):
    assert parse_address(url) == (kind, nodes, service, options)


@pytest.mark.parametrize(
    "url", ["redis+sentinel://a:1", "redis+cluster://a/3", "redis+cluster://a:x", "http://a"]
)
def test_bad_addresses(url):
    with pytest.raises(ValueError):
        parse_address(url)


async def test_one_read_waits_on_many_models_queues_and_takes_from_each(cluster):
    producer, consumer = ends(cluster)
    queues = [BULK._replace(model=f"model {n}") for n in range(30)]

    def next_jobs():
        return next(filter(None, (consumer.take(queues, 2, 1) for _ in range(5))))

    assert consumer.take(queues, 2, 0) == []
    waiting = asyncio.create_task(asyncio.to_thread(next_jobs))
    await asyncio.sleep(0.05)
    await submit(producer, queues[17], "a")
    assert [(each.queue, each.job.text) for each in await waiting] == [(queues[17], "a")]
    await submit(producer, queues[3], "b", "c", "d")
    await submit(producer, queues[29], "e")
    assert sorted(texts(next_jobs())) == ["b", "c", "e"]
    assert texts(next_jobs()) == ["d"]
