"""Separate processes, a real model and a real Redis."""

import os
import signal
import sys
import urllib.error
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from dragoman.client import Client, TranslationError
from support.cluster import EN_DE
from support.engines import neural_engine, translations
from support.processes import Processes, run
from support.redis_server import wait_until

TEXTS = [f"The {n} workers left the old factory after {n + 7} long days." for n in range(2, 202)]


@pytest.fixture
def processes(tmp_path):
    with Processes(tmp_path) as processes:
        yield processes


@pytest.fixture(scope="module")
def expected(t5_small):
    with neural_engine(t5_small, threads=2) as engine:
        return translations(engine, TEXTS, beam=1)


def scrape(process):
    with urllib.request.urlopen(process.logged(r"Metrics are at (\S+)\n")[1]) as response:
        return response.read().decode()


def metric(process, name):
    lines = [line for line in scrape(process).splitlines() if line.startswith(name)]
    return sum(float(line.split()[-1]) for line in lines)


def translate_all(client):
    """From many callers at once, none of which retries."""

    def one(text):
        return client.translate([text], **EN_DE, beam_size=1, timeout=120)[0].text

    with ThreadPoolExecutor(48) as callers:
        return list(callers.map(one, TEXTS))


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGTERM], ids=lambda fault: fault.name)
def test_every_request_is_answered_when_a_worker_goes(processes, redis_server, expected, fault):
    variables = os.environ | {"DRAGOMAN_REDIS": redis_server.url, "DRAGOMAN_LEASE_SECONDS": "2"}
    gateway = processes.dragoman("gateway", env=variables)
    victim, other = (processes.dragoman("worker", "--threads", 1, env=variables) for _ in range(2))
    wait_until(lambda: metric(gateway, "dragoman_live_workers") == 2, 200)
    with Client(gateway.address, retries=0) as client, ThreadPoolExecutor(1) as background:
        answers = background.submit(translate_all, client)
        wait_until(lambda: metric(victim, "dragoman_worker_held_jobs") >= 4)
        victim.send_signal(fault)
        assert victim.wait() == (0 if fault == signal.SIGTERM else -fault)
        assert answers.result() == expected
    # Only the jobs of a killed worker wait for a lease to end.
    quick = 'dragoman_queue_wait_seconds_bucket{engine="neural",le="1.0"'
    assert fault == signal.SIGTERM or metric(gateway, quick) < len(TEXTS)
    assert "workers left" not in gateway.log + victim.log + other.log


def test_serve_needs_nothing_else_stays_on_loopback_and_drains(processes, expected):
    server = processes.dragoman("serve")
    with Client(server.address, retries=0) as client, ThreadPoolExecutor(1) as background:
        listening = [
            c for c in psutil.Process(server.pid).net_connections() if c.status == "LISTEN"
        ]
        assert [c.laddr.ip.removeprefix("::ffff:") for c in listening] == ["127.0.0.1"] * 2
        [model] = client.list_models()
        assert (model.name, len(model.pairs)) == ("google-t5/t5-small", 3)
        call = background.submit(client.translate, TEXTS, **EN_DE, beam_size=1)
        wait_until(lambda: metric(server, "dragoman_tokens_total"))
        server.terminate()
        assert [result.text for result in call.result()] == expected
    assert server.wait() == 0
    assert "Traceback" not in server.log


def test_serve_with_redis_restarts_its_worker_and_leaves_no_orphan(processes, redis_server):
    server = processes.dragoman("serve", "--redis", redis_server.url)
    command = ["translate", "--server", server.address, "--from", "en", "--to", "de"]
    assert run(*command, "The house is small.").stdout == "Das Haus ist klein.\n"
    assert '"cached": true' in run(*command, "--json", "The house is small.").stdout
    assert run("admin", "cache", "purge", "--server", server.address).returncode == 0
    [child] = psutil.Process(server.pid).children()
    child.kill()
    server.logged(r"(?s)starting it again.*Serving")
    assert '"cached": false' in run(*command, "--json", "The house is small.").stdout
    [child] = psutil.Process(server.pid).children()
    server.kill()
    wait_until(lambda: not child.is_running() or child.status() == psutil.STATUS_ZOMBIE)


def test_an_int8_worker_never_loads_torch(processes, redis_server, t5_small):
    worker = processes.dragoman("worker", "--redis", redis_server.url, "--device", "cpu")
    worker.logged("Serving")
    mapped = " ".join(each.path for each in psutil.Process(worker.pid).memory_maps())
    assert "llvmlite" in mapped
    assert "libtorch" not in mapped


STUCK_ENGINE = """
import time
from dragoman.cli.main import main
from dragoman.neural.batch import NeuralBatch
from dragoman.worker import loop

loop._STUCK_SECONDS = 1
NeuralBatch.step = lambda _: time.sleep(60)
main()
"""


def test_a_stuck_worker_inside_serve_fails_the_liveness_probe(processes, tiny):
    flags = "--port", 0, "--metrics-port", 0, "--model", tiny("marian")
    served = processes.start(sys.executable, "-c", STUCK_ENGINE, "serve", *flags)
    probe = served.logged(r"Metrics are at (\S+)/metrics")[1] + "/livez"

    def is_live():
        try:
            return urllib.request.urlopen(probe).status == 200
        except urllib.error.HTTPError:
            return False

    with Client(served.address) as client:
        assert is_live()
        with pytest.raises(TranslationError):
            client.translate(["a house"], **EN_DE, timeout=1)
    wait_until(lambda: not is_live())
