import asyncio
import subprocess
from pathlib import Path

import prometheus_client
import pytest
import sacrebleu
import yaml

from dragoman.client import Correction
from support.cluster import EN_DE, eventually
from support.processes import Processes
from support.prometheus import RULES, Prometheus, tool
from support.toy_references import slipping, toy_references, write_reference_set

HERE = Path(__file__).parent


def test_the_rules_pass_promtools_unit_tests():
    done = subprocess.run([tool("promtool"), "test", "rules", HERE / "rule_cases.yaml"])
    assert done.returncode == 0
    rules = [
        rule for group in yaml.safe_load(RULES.read_text())["groups"] for rule in group["rules"]
    ]
    for alert in (rule for rule in rules if "alert" in rule):
        assert f'alertname="{alert["alert"]}"' in (HERE / "rule_cases.yaml").read_text()
        assert alert["annotations"]["runbook"].count("\n") >= 2


def test_the_compose_file_is_valid_and_stays_on_loopback():
    path = HERE.parents[1] / "deploy/compose/compose.yaml"
    found = subprocess.check_output([tool("docker-compose"), "-f", path, "config"])
    for service in yaml.safe_load(found)["services"].values():
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", ()))
        mounts = [each for each in service.get("volumes", ()) if each["type"] == "bind"]
        assert all(Path(each["source"]).is_file() for each in mounts)
        if build := service.get("build"):
            assert (
                f"AS {build['target']}\n" in Path(build["context"], build["dockerfile"]).read_text()
            )


async def test_drift_fires_for_a_worse_model_only_and_feedback_adds_up(redis_cluster, tmp_path):
    sentences, references = toy_references(1000)
    scores = [
        sacrebleu.corpus_bleu(list(map(rewrite, sentences)), [references]).score
        for rewrite in (str.upper, slipping(0.018))
    ]
    assert 1.8 < scores[0] - scores[1] < 2.2
    settings = {
        "reference_sets": [write_reference_set(tmp_path, sentences, references)],
        "canary_seconds": 3600,
    }
    engine = await redis_cluster.worker(room=64)
    gateways, targets = [await redis_cluster.gateway(**settings) for _ in range(2)], []
    for gateway in gateways:
        server, _ = prometheus_client.start_http_server(0, "127.0.0.1", gateway.registry)
        redis_cluster.callback(server.server_close)
        redis_cluster.callback(server.shutdown)
        targets.append(f"127.0.0.1:{server.server_port}")
    processes = redis_cluster.enter_context(Processes(tmp_path))
    prometheus = await asyncio.to_thread(Prometheus, processes, tmp_path, targets)

    async def until(condition):
        async with asyncio.timeout(60):
            while not (value := await asyncio.to_thread(condition)):  # noqa: ASYNC110
                await asyncio.sleep(0.25)
        return value

    async def swap(old, **options):
        before = gateways[0].metric("canary_last_success_timestamp_seconds")
        new = await redis_cluster.worker(room=64, **options)
        await old.stop()
        await eventually(
            lambda: gateways[0].metric("canary_last_success_timestamp_seconds") > before
        )
        return new

    await until(lambda: len(prometheus.query("dragoman_canary_bleu")) == 2)
    # Each gateway hears of a very different part, so a mean of their scores would be far off.
    served = [each.upper() for each in sentences[:50]] + [
        slipping(0.6)(s)[:20] for s in sentences[50:]
    ]
    given = [Correction("", r, t) for r, t in zip(references, served, strict=True)]
    await gateways[0].client.submit_feedback(given[:50], **EN_DE)
    await gateways[1].client.submit_feedback(given[50:], **EN_DE)
    engine = await swap(engine, version="the same again")
    expected = [pytest.approx(sacrebleu.corpus_bleu(served, [references]).score, rel=0.05)]
    await until(lambda: prometheus.query("dragoman:feedback_bleu:6h") == expected)
    await asyncio.sleep(1)
    assert not prometheus.has_fired("DragomanBleuDrift")
    await swap(engine, version="worse", rewrite=slipping(0.018))
    await until(lambda: prometheus.has_fired("DragomanBleuDrift"))
