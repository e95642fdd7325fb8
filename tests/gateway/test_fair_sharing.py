"""No call or tenant makes the others wait for all of its sentences."""

import asyncio
import random
from collections import Counter

import pytest

from dragoman.gateway.dispatch.fair_queue import FairQueue, Owner
from dragoman.v1.translation_pb2 import PRIORITY_BULK, PRIORITY_INTERACTIVE
from support.cluster import EN_DE, eventually


def test_turns_go_by_priority_then_tenant_then_call():
    queue = FairQueue()
    owners = {
        Owner(PRIORITY_INTERACTIVE, "a", 1): 80,
        Owner(PRIORITY_BULK, "a", 2): 5,
        Owner(PRIORITY_BULK, "a", 3): 5,
        Owner(PRIORITY_BULK, "b", 4): 10,
    }
    for owner in owners:
        for number in range(100):
            queue.add((owner, number), owner)
    assert Counter(queue.pop()[0] for _ in range(100)) == owners


@pytest.mark.parametrize("seed", range(10))
def test_each_item_leaves_once_and_in_its_calls_order(seed):
    chance, queue, left = random.Random(seed), FairQueue(), {}
    for item in range(300):
        priority = chance.choice([PRIORITY_BULK, PRIORITY_INTERACTIVE])
        left[item] = Owner(priority, chance.choice("ab"), chance.randrange(3))
        queue.add(item, left[item])
        if chance.random() < 0.3:
            queue.discard(gone := chance.choice(list(left)))
            del left[gone]
        while queue and chance.random() < (0.3 if item < 299 else 1):
            owner = left[first := queue.pop()]
            assert first == min(each for each in left if left[each] == owner)
            del left[first]
    assert not left


@pytest.mark.parametrize("priority", ["interactive", "bulk"])
async def test_one_sentence_passes_a_large_call_of_its_priority(cluster, priority):
    engine, gateway = await cluster.worker(), await cluster.gateway()
    texts = [f"wait {n}" for n in range(600)]
    large = asyncio.create_task(gateway.client.translate(texts, **EN_DE, priority=priority))
    await eventually(
        lambda: gateway.metric("queue_depth") == 512
    )  # with those that wait their turn
    assert (await gateway.translate("one", priority=priority)).text == "ONE"
    engine.gate.set()
    assert [each.text for each in await large] == list(map(str.upper, texts))


async def test_large_calls_take_turns(cluster):
    engine, gateway = await cluster.worker(room=64), await cluster.gateway()
    calls = []
    for name, count, depth in ("a", 512, 512), ("b", 64, 576):
        texts = [f"wait {name} {n}" for n in range(count)]
        calls.append(asyncio.create_task(gateway.client.translate(texts, **EN_DE)))
        await eventually(lambda depth=depth: gateway.metric("queue_depth") == depth)
    engine.gate.set()
    await asyncio.gather(*calls)
    assert engine.started.index("wait b 63") < 256 + 2 * 64
