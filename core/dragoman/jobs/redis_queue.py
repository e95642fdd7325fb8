"""The queues as Redis Streams, each read by one consumer group.

An entry is deleted when it is answered or withdrawn, so a stream's length is the queue's depth.
Replies go to one list for each gateway. All times are Redis's own, so clocks need not agree.
"""

import contextlib
import math
import time
import uuid
from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cache, lru_cache, partial
from itertools import chain
from typing import Any

from google.protobuf.message import DecodeError
from redis import ResponseError

from dragoman.jobs.job_pb2 import Job, Reply
from dragoman.jobs.queue import PRIORITIES, Delivery, QueueName, Survey, queues_of
from dragoman.jobs.redis_connection import (
    LONGEST_BLOCK,
    as_queue_down,
    connect,
    connect_async,
    disconnect,
    parse_address,
)
from dragoman.jobs.wake_ups import WakeUps, notify
from dragoman.v1.translation_pb2 import Model

_GROUP = "workers"
_WORKERS = ["dragoman:{workers}:models", "dragoman:{workers}:expiry"]
_GATEWAY_SECONDS = 60  # how long a dead gateway's replies stay
_CLOCK_SECONDS = 1.0  # between readings of Redis's clock

_NOW = "local time = redis.call('TIME'); local now = time[1] + time[2] / 1e6"
# Refuses what does not fit; MAXLEN would drop the oldest unread jobs.
_SUBMIT = """
local receipts = {}
for i = 1, math.min(#ARGV - 1, ARGV[1] - redis.call('XLEN', KEYS[1])) do
    receipts[i] = redis.call('XADD', KEYS[1], '*', 'job', ARGV[i + 1])
end
return receipts
"""
_MISSING = """
local missing = {}
for _, receipt in ipairs(ARGV) do
    if #redis.call('XRANGE', KEYS[1], receipt, receipt) == 0 then
        missing[#missing + 1] = receipt
    end
end
return missing
"""
_CLOCK = "return redis.call('TIME')"  # a script, so that a key can choose the Cluster node
_ANNOUNCE = f"""{_NOW}
for i = 2, #ARGV, 2 do
    if redis.call('HGET', KEYS[1], ARGV[i]) ~= ARGV[i + 1] then
        redis.call('HSET', KEYS[1], ARGV[i], ARGV[i + 1])
    end
    redis.call('ZADD', KEYS[2], now + ARGV[1], ARGV[i])
end
"""
_LIVE_WORKERS = f"""{_NOW}
for _, worker in ipairs(redis.call('ZRANGEBYSCORE', KEYS[2], '-inf', now)) do
    redis.call('HDEL', KEYS[1], worker)
    redis.call('ZREM', KEYS[2], worker)
end
return redis.call('HVALS', KEYS[1])
"""
# Deleting a consumer loses its pending jobs, so this looks and deletes in one step.
_FORGET_CONSUMERS = f"""
for _, consumer in ipairs(redis.call('XINFO', 'CONSUMERS', KEYS[1], '{_GROUP}')) do
    local name, pending, idle = consumer[2], consumer[4], consumer[6]
    if pending == 0 and idle > 60000 then
        redis.call('XGROUP', 'DELCONSUMER', KEYS[1], '{_GROUP}', name)
    end
end
"""


@lru_cache(4096)
def stream_key(queue: QueueName) -> str:
    return f"dragoman:jobs:{{{queue.model}@{queue.version}}}:{PRIORITIES[queue.priority]}"


def _reply_key(gateway: str) -> str:
    return f"dragoman:replies:{gateway}"


class RedisProducer:
    """A gateway's end of the queues in Redis.

    Call it from tasks that no caller can cancel: a cancelled read closes its connection.
    """

    def __init__(self, url: str) -> None:
        self.id = uuid.uuid4().hex
        self._redis = connect_async(url)
        self._is_cluster = parse_address(url).kind == "cluster"

    async def submit(self, queue: QueueName, jobs: Sequence[Job], limit: int) -> list[str]:
        encoded = [job.SerializeToString() for job in jobs]
        with as_queue_down():
            receipts = await self._redis.eval(_SUBMIT, 1, stream_key(queue), limit, *encoded)
            if self._is_cluster:
                await notify(self._redis, queue.priority, stream_key(queue))
        return [receipt.decode() for receipt in receipts]

    async def withdraw(self, queue: QueueName, receipts: Sequence[str]) -> None:
        with as_queue_down():
            pipeline = self._redis.pipeline(transaction=False)
            await _remove(pipeline, stream_key(queue), receipts).execute()

    async def missing(self, queue: QueueName, receipts: Sequence[str]) -> list[str]:
        with as_queue_down():
            found = await self._redis.eval(_MISSING, 1, stream_key(queue), *receipts)
        return [receipt.decode() for receipt in found]

    async def replies(self) -> list[Reply]:
        key = _reply_key(self.id)
        with as_queue_down():
            found = await self._redis.blmpop(LONGEST_BLOCK, 1, key, direction="LEFT", count=1024)
        return [Reply.FromString(encoded) for encoded in found[1]] if found else []

    async def survey(self) -> Survey:
        with as_queue_down():
            announced = await self._redis.eval(_LIVE_WORKERS, 2, *_WORKERS)
            workers = [Model.FromString(each) for each in announced]
            queues = list({queue for model in workers for queue in queues_of(model)})
            pipeline = self._redis.pipeline(transaction=False)
            for queue in queues:
                pipeline.xlen(stream_key(queue))
            return Survey(workers, dict(zip(queues, await pipeline.execute(), strict=True)))

    async def close(self) -> None:
        await disconnect(self._redis)


class RedisConsumer:
    """A worker's end of the queues in Redis, as one consumer in each stream's group."""

    def __init__(self, url: str, lease: float) -> None:
        self._id = uuid.uuid4().hex
        self._lease = lease
        self._connect = cache(partial(connect, url))  # at first use: a Cluster's client dials
        self._clocks: dict[str, tuple[float, float]] = {}  # by stream: a reading of each clock
        self._streams: set[str] = set()  # that it has read from
        self._announced: set[str] = set()
        is_cluster = parse_address(url).kind == "cluster"
        self._wake_ups = {each: WakeUps(each) for each in PRIORITIES} if is_cluster else {}

    @property
    def _redis(self) -> Any:
        return self._connect()

    def announce(self, models: Sequence[Model]) -> None:
        named = {f"{self._id}:{each.position}": each.SerializeToString() for each in models}
        self._announced.update(named)
        with as_queue_down():
            self._announce(named, self._lease)

    def announcements(self) -> list[Model]:
        with as_queue_down():
            return list(map(Model.FromString, self._redis.eval(_LIVE_WORKERS, 2, *_WORKERS)))

    def take(self, queues: Sequence[QueueName], count: int, wait: float) -> list[Delivery]:
        streams = {stream_key(queue): queue for queue in queues}
        block = math.ceil(min(wait, LONGEST_BLOCK) * 1000) or None
        with as_queue_down():
            if len(streams) == 1 or not self._wake_ups:
                return self._read(streams, count, block)
            wake_ups, deliveries = self._wake_ups[queues[0].priority], []
            for key in wake_ups.wait(self._redis, list(streams), block):
                deliveries += (found := self._read({key: streams[key]}, count, None))
                if len(found) < count:
                    wake_ups.emptied(key)
            return deliveries

    def reclaim(self, queues: Sequence[QueueName]) -> Delivery | None:
        idle = round(self._lease * 1000)
        with as_queue_down(), contextlib.suppress(ResponseError):  # no group, so nothing pending
            pipeline = self._redis.pipeline(transaction=False)
            for queue in queues:
                pipeline.xpending_range(stream_key(queue), _GROUP, "-", "+", 8, idle=idle)
            for queue, lapsed in zip(queues, pipeline.execute(raise_on_error=False), strict=True):
                if isinstance(lapsed, list) and (delivery := self._claim(queue, lapsed, idle)):
                    return delivery
        return None

    def renew(self, deliveries: Sequence[Delivery]) -> list[Delivery]:
        receipts: defaultdict[QueueName, list[str]] = defaultdict(list)
        for delivery in deliveries:
            receipts[delivery.queue].append(delivery.receipt)
        kept: set[tuple[QueueName, str]] = set()
        for queue, wanted in receipts.items():
            with as_queue_down(), contextlib.suppress(ResponseError):  # no group, so all are lost
                # With JUSTID this does not count as a delivery.
                found = self._redis.xclaim(
                    stream_key(queue), _GROUP, self._id, 0, wanted, justid=True
                )
                kept.update((queue, receipt.decode()) for receipt in found)
        return [each for each in deliveries if (each.queue, each.receipt) not in kept]

    def finish(self, answers: Sequence[tuple[Delivery, Reply]]) -> None:
        """Not a script, since a Cluster keeps the lists and the streams on different nodes."""
        replies, receipts = defaultdict(list), defaultdict(list)
        for delivery, reply in answers:
            replies[_reply_key(delivery.job.gateway)].append(reply.SerializeToString())
            receipts[stream_key(delivery.queue)].append(delivery.receipt)
        with as_queue_down():
            pipeline = self._redis.pipeline(transaction=False)
            for key, encoded in replies.items():
                pipeline.rpush(key, *encoded).expire(key, _GATEWAY_SECONDS)
            for key, done in receipts.items():
                _remove(pipeline, key, done)
            pipeline.execute()

    def close(self) -> None:
        with as_queue_down(), self._redis:
            self._announce(dict.fromkeys(self._announced, b""), -1)
            for key in list(self._streams):
                self._redis.eval(_FORGET_CONSUMERS, 1, key)

    def _announce(self, models: Mapping[str, bytes], seconds: float) -> None:
        self._redis.eval(_ANNOUNCE, 2, *_WORKERS, seconds, *chain.from_iterable(models.items()))

    def _read(
        self, streams: Mapping[str, QueueName], count: int, block: int | None
    ) -> list[Delivery]:
        """Reads streams that lie on one server."""
        clock, unread = self._clock(next(iter(streams))), dict.fromkeys(streams, ">")
        try:
            found = self._redis.xreadgroup(_GROUP, self._id, unread, count, block)
        except ResponseError:  # some have no group yet, or no longer
            for key in streams:
                self._create_group(key)
            found = self._redis.xreadgroup(_GROUP, self._id, unread, count)
        self._streams.update(streams)
        now = time.monotonic() + clock
        return [
            _delivery(streams[key.decode()], entry, now, 1)
            for key, entries in found
            for entry in entries
        ]

    def _claim(self, queue: QueueName, lapsed: Sequence[Any], idle: int) -> Delivery | None:
        key = stream_key(queue)
        for pending in lapsed:
            for entry in self._redis.xclaim(key, _GROUP, self._id, idle, [pending["message_id"]]):
                now = self._clock(key) + time.monotonic()
                return _delivery(queue, entry, now, pending["times_delivered"] + 1)
        return None

    def _clock(self, key: str) -> float:
        """What to add to the monotonic clock to get that of the server which holds the stream."""
        ours, theirs = self._clocks.get(key, (-math.inf, 0.0))
        if time.monotonic() - ours > _CLOCK_SECONDS:
            seconds, microseconds = map(int, self._redis.eval(_CLOCK, 1, key))
            ours, theirs = self._clocks[key] = time.monotonic(), seconds + microseconds / 1e6
        return theirs - ours

    def _create_group(self, key: str) -> None:
        try:
            self._redis.xgroup_create(key, _GROUP, id="0", mkstream=True)
        except ResponseError as error:
            if not str(error).startswith("BUSYGROUP"):  # another worker was first
                raise


def _remove(pipeline: Any, key: str, receipts: Sequence[str]) -> Any:
    """Deletes first: Redis clears a pending entry that is gone, but not one that is only acked."""
    return pipeline.xdel(key, *receipts).xack(key, _GROUP, *receipts)


def _delivery(queue: QueueName, entry: Any, now: float, attempt: int) -> Delivery:
    receipt, fields = entry[0].decode(), entry[1]
    try:
        job = Job.FromString(fields[b"job"])
    except (DecodeError, KeyError):
        job = Job()  # with no time to live, so the worker clears it away
    waited = now - int(receipt.partition("-")[0]) / 1000
    return Delivery(job, queue, receipt, max(waited, 0.0), attempt)
