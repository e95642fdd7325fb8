"""The chart's own commands and config as local processes, under a real Prometheus."""

import json
import signal
import tomllib

import pytest
import yaml

from dragoman.client import Client, Correction, Tls, TranslationError
from support.certificates import issue
from support.chart import Pods, render
from support.processes import Processes, run
from support.prometheus import CHART, Prometheus
from support.redis_server import wait_until
from support.registries import real_models, write_registry

GATEWAY, NEURAL, PHRASE = "dragoman-gateway", "dragoman-pool-firefox", "dragoman-pool-pack"
EN_PT = {"source": "en", "target": "pt"}
PAIRS = [("the house is small", "a casa é pequena"), ("it has a garden", "tem um jardim")]
VALUES = {
    "gateway": {
        "settings": {
            "agreement_sample": 1,
            "reference_sets": [{"name": "ours", "path": "/models/set.tsv", **EN_PT}],
        }
    },
    "tls": {"existingSecret": "certificates", "mutual": True},
    "redis": {"password": 'a "hard" p@ss/word'},
    "pools": {
        "firefox": {"languages": ["en", "pt"], "registry": "/models/firefox"},
        "pack": {"model": "/models/pack"},
    },
    "poolDefaults": {"autoscaling": {"enabled": True}, "settings": {"threads": 1}},
    "modelVolume": {"hostPath": {"path": "/srv"}},
    "keda": {"prometheus": "http://prometheus:9090"},
    "monitoring": {"enabled": True},
}


def dashboard_queries():
    panels = json.loads((CHART / "files/dashboard.json").read_text())["panels"]
    queries = [target["expr"] for panel in panels for target in panel.get("targets", ())]
    return [q.replace("$namespace", ".*").replace("$__rate_interval", "1m") for q in queries]


def test_its_pods_translate_and_feed_every_dashboard_query(tmp_path, data):
    objects, models, tls = render(VALUES), tmp_path / "models", tmp_path / "tls"
    registry = write_registry(tmp_path / "registry", real_models(data))
    pull = (
        "models",
        "pull",
        "--languages",
        "pt",
        "--registry",
        registry,
        "--into",
        models / "firefox",
    )
    assert run(*pull).returncode == 0
    (models / "set.tsv").write_text("".join(f"{s}\t{t}\n" for s, t in PAIRS))
    (tmp_path / "table").write_text("".join(f"{s} ||| {t} ||| -0.1\n" for s, t in PAIRS))
    converted = run(
        "pack", "convert", tmp_path / "table", "-o", models / "pack", "--from", "en", "--to", "pt"
    )
    assert converted.returncode == 0, converted.stderr
    rules = tmp_path / "rules.yaml"
    rules.write_text(yaml.dump(objects["PrometheusRule", "dragoman"]["spec"]))
    with Processes(tmp_path) as processes:
        pods = Pods(objects, processes, tmp_path, {"models": models, "tls": tls})
        pems = issue(tls, pods.addresses[GATEWAY])
        for name, path in {"tls.crt": pems.cert, "tls.key": pems.key, "ca.crt": pems.ca}.items():
            (tls / name).symlink_to(path)
        ours = {name: pods.start(name) for name in (GATEWAY, NEURAL, PHRASE)}
        targets = [f"{pods.addresses[name]}:9464" for name in ours]
        prometheus = Prometheus(processes, tmp_path, targets, rules)
        for name in ours:
            wait_until(lambda name=name: pods.probe(name, "startup"), 240)
            assert pods.probe(name, "liveness")
            assert not pods.probe(name, "readiness"), "there is no Redis yet"
        pods.start("dragoman-jobs"), pods.start("dragoman-queue"), pods.start("dragoman-cache")
        wait_until(lambda: all(pods.probe(name, "readiness") for name in pods.addresses))
        wait_until(lambda: len(prometheus.query("dragoman_canary_bleu")) == 2)

        [token] = tomllib.loads(pods.secret("dragoman-tokens")["tokens.toml"])["tokens"]
        address, login = f"{pods.addresses[GATEWAY]}:50051", Tls(pems.ca, pems.cert, pems.key)
        flags = "--ca-cert", pems.ca, "--client-cert", pems.cert, "--client-key", pems.key
        command = "translate", "--server", address, *flags, "--from", "en", "--to", "pt"
        assert "DRAGOMAN_TOKEN" in run(*command, "No.").stderr
        answer = run(*command, "--token", token["secret"], "The house is small.")
        assert answer.stdout == "A casa é pequena.\n"

        scaler = objects["ScaledObject", NEURAL]["spec"]["triggers"][0]["metadata"]
        empty, numbers = [*dashboard_queries(), scaler["query"]], iter(range(1000))

        def load_and_look():
            text = f"the house is small and has {next(numbers)} windows"
            client.translate([text, "it has a garden"], **EN_PT)
            client.translate([f"{text} zzz"], **EN_PT, engine="phrase")
            client.submit_feedback([Correction(*PAIRS[0])], **EN_PT)
            with pytest.raises(TranslationError) as raised:
                client.translate([text], source="en", target="fi")
            assert raised.value.request_id == "mine"
            empty[:] = [query for query in empty if not prometheus.query(query)]
            return not empty

        headers = {"X-Request-Id": "mine"}.copy
        with Client(address, tls=login, token=token["secret"], headers=headers) as client:
            try:
                wait_until(load_and_look, 30)
            finally:
                assert not empty
        for process in ours.values():
            process.send_signal(signal.SIGTERM)
        assert [process.wait() for process in ours.values()] == [0, 0, 0]
    lines = [json.loads(line) for process in ours.values() for line in process.log.splitlines()]
    assert any(line.get("request_id") == "mine" and line["token"] == "admin" for line in lines)
    assert not any(word in str(lines) for word in ("windows", token["secret"], "p@ss"))
