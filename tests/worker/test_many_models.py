"""One worker with many models: loading, unloading and taking turns."""

import asyncio
from types import SimpleNamespace

import pytest

from dragoman.base.errors import SetupError
from dragoman.client import TranslationError
from dragoman.worker import memory
from dragoman.worker.engine import MODELS_AT_ONCE, DeviceFullError, ServedModel
from support.cluster import eventually
from support.engines import ShoutingEngine

TARGETS = ["de", "fr", "es", "it", "nl", "pl", "sv", "fi"]


@pytest.fixture
def models(monkeypatch):
    """Each takes 100 bytes while it is loaded, and the process takes none besides."""
    state = SimpleNamespace(loaded=[], loads=[], most=0, failures={})
    monkeypatch.setattr(memory, "resident_bytes", lambda: 100 * len(state.loaded))

    def served(target):
        def load():
            if error := state.failures.get(target, lambda: None)():
                raise error
            state.loaded.append(target)
            state.loads.append(target)
            state.most = max(state.most, len(state.loaded))
            engine = ShoutingEngine(target, targets=[target])
            engine.close = lambda: state.loaded.remove(target)
            return engine

        return ServedModel(ShoutingEngine(target, targets=[target]).model, load, 100)

    state.served = list(map(served, TARGETS))
    return state


async def test_models_load_on_first_use_and_the_least_used_makes_room(cluster, models):
    await cluster.worker_of(models.served, memory_bytes=400)
    gateway = await cluster.gateway(canary_seconds=0, agreement_sample=1)
    assert len(await gateway.client.list_models()) == len(TARGETS)
    await asyncio.sleep(0.5)
    assert not models.loads
    for target in "de", "fr", "es", "de", "it", "de", "fr":
        result = await gateway.translate("a b", target=target, no_store=True)
        assert (result.text, result.model) == ("A B", target)
    assert (models.loads, models.most) == (["de", "fr", "es", "it", "fr"], 3)
    assert gateway.metric("texts_total", model="de") == 3


@pytest.mark.parametrize("memory_bytes", [100, 300, 10_000])
async def test_busy_pairs_do_not_starve_another(cluster, models, memory_bytes):
    await cluster.worker_of(models.served, memory_bytes=memory_bytes)
    gateway, busy = await cluster.gateway(), TARGETS[: MODELS_AT_ONCE + 1]
    texts = [f"a b c d e f g h i j k l m n {n}" for n in range(5000)]
    calls = [
        asyncio.create_task(gateway.client.translate(texts, source="en", target=x)) for x in busy
    ]
    await eventually(lambda: all(gateway.metric("compute_seconds_count", model=x) for x in busy))
    assert (await gateway.translate("quiet", target="fi")).text == "QUIET"
    assert not any(call.done() for call in calls)
    assert models.most <= max(memory_bytes // 100, 1)
    for call in calls:
        call.cancel()


async def test_every_call_is_answered_while_all_models_compete_for_two_places(cluster, models):
    await cluster.worker_of(models.served, memory_bytes=300)
    gateway, texts = await cluster.gateway(), [f"text number {n}" for n in range(60)]
    calls = [
        gateway.client.translate(texts, source="en", target=x, priority=p, no_store=p == "bulk")
        for x in TARGETS
        for p in ("bulk", "interactive")
    ]
    for results in await asyncio.gather(*calls):
        assert [each.text for each in results] == [text.upper() for text in texts]
    assert models.most == 2


async def test_a_model_that_cannot_be_loaded_is_withdrawn_and_the_rest_go_on(
    cluster, models, caplog
):
    models.failures["de"] = lambda: SetupError("Its file is damaged.")
    await cluster.worker_of(models.served, lease=1)
    gateway = await cluster.gateway()
    with pytest.raises(TranslationError, match="No worker is serving de"):
        await gateway.translate("a")
    assert "Not serving de for a minute. Its file is damaged." in caplog.text
    assert (await gateway.translate("a", target="fr")).text == "A"


async def test_a_full_card_is_emptied_for_the_next_model(cluster, models):
    models.failures["fr"] = lambda: models.loaded and DeviceFullError("It does not fit.")
    await cluster.worker_of(models.served)
    gateway = await cluster.gateway()
    assert [(await gateway.translate("a", target=x)).model for x in ("de", "fr")] == ["de", "fr"]
    assert models.loaded == ["fr"]


async def test_another_worker_takes_over_the_jobs_of_a_model_that_failed(
    redis_cluster, models, caplog
):
    models.failures["de"] = lambda: SetupError("Its file is damaged.")
    await redis_cluster.worker_of(models.served, lease=1)
    gateway = await redis_cluster.gateway()
    call = asyncio.create_task(gateway.translate("a"))
    await eventually(lambda: "Not serving de" in caplog.text)
    await redis_cluster.worker(name="de", targets=["de"], lease=1)
    assert (await call).text == "A"
