"""Firefox's models through gRPC and Redis: quality, and one worker with a hundred directions."""

import argparse
import contextlib
import json
import os
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import psutil
from sacrebleu import corpus_bleu

from benchmarks import bergamot_peer
from benchmarks.isolation import peak_megabytes, print_table
from benchmarks.serving import service
from dragoman.client import Client
from dragoman.files.cache_folder import cache_folder
from support.marian_models import encoded, seeded_model
from support.processes import run
from support.registries import real_models, write_registry

WORK = Path(__file__).parent.parent / ".tools" / "benchmarks" / "firefox"
LANGUAGES = """
    pt ar az be bg bn bs ca cs da de el es et fa fi fr gu he hi hr hu id is it ja kn ko lt lv ml ms
    mt nb nl pl ro ru sk sl sq sr sv ta te th tr uk vi zh
""".split()  # noqa: SIM905
SEEDED = 10  # of the directions; the rest are the two real models, each made distinct


def peer(python, folder, lines):
    command = [python, bergamot_peer.__file__, folder]
    return json.loads(subprocess.check_output(command, input="\n".join(lines), text=True))


def quality(arguments):
    texts = {
        x: (arguments.data / f"flores/test.{x}").read_text().splitlines() for x in ("en", "pt")
    }
    rows = []
    for pair, folder, _ in real_models(arguments.data):
        source, target = pair.split("-")
        options, found = {"source": source, "target": target, "no_store": True}, {}
        for precision in "float32", "int8":
            worker = "--model", folder, "--precision", precision
            with service(worker, 2) as (_, gateway, _), Client(gateway.address) as client:
                found[precision] = [
                    each.text for each in client.translate(texts[source], **options)
                ]
                if precision == "int8":
                    alone = [client.translate([x], **options)[0].text for x in texts[source]]
        if arguments.peer:
            found["Bergamot"] = peer(arguments.peer, folder, texts[source])["translations"]
        scores = [f"{corpus_bleu(each, [texts[target]]).score:.2f}" for each in found.values()]
        same = sum(map(str.__eq__, alone, found["int8"]))
        rows.append([pair, *scores, f"{same} of {len(alone)}"])
    print_table(["BLEU", *found, "the same alone and in a batch"], rows)


def hundred_directions(data):
    """A folder that `pull --into` made. No two of its models have the same content."""
    if not (WORK / "pulled/models.json").exists():
        with tempfile.TemporaryDirectory() as scratch:
            models = []
            for number, language in enumerate(LANGUAGES):
                for pair, real, _ in real_models(data):
                    (folder := Path(scratch, direction := pair.replace("pt", language))).mkdir()
                    (folder / "vocab.spm").symlink_to(next(real.glob("vocab.*")).resolve())
                    content = next(real.glob("model.*")).read_bytes()
                    content = content.replace(b"version: v1.9", b"version: v%03d" % number)
                    if number >= len(LANGUAGES) - SEEDED // 2:
                        content = encoded(*seeded_model("tiny", [32_000], seed=len(models)))
                    (folder / "model.bin").write_bytes(content)
                    models.append((direction, folder, {}))
            registry = write_registry(Path(scratch, "registry"), models)
            pull = "models", "pull", "--languages", "all", "--registry", registry
            assert run(*pull, "--into", WORK / "pulled").returncode == 0
    return WORK / "pulled"


def timed_call(client, pair, text=bergamot_peer.FIRST_CALL):
    started = time.perf_counter()
    [result] = client.translate([text], source=pair[0], target=pair[1], no_store=True)
    assert result.model == f"firefox-{pair[0]}-{pair[1]}"
    return time.perf_counter() - started


@contextlib.contextmanager
def many(arguments, **variables):
    """Gives a client, the worker, and the seconds from its start until it had announced itself."""
    options = "--languages", "all", "--registry", hundred_directions(arguments.data)
    os.environ.update(variables)
    with service(options, 2) as (_, gateway, worker), Client(gateway.address) as client:
        for name in variables:
            del os.environ[name]
        assert len(client.list_models()) == 2 * len(LANGUAGES)
        yield client, psutil.Process(worker.pid), worker.seconds_to_start


def loading(arguments):
    pairs = [(language, "en") for language in LANGUAGES[1:21]]
    for path in (cache_folder() / "weights").glob("*.checked"):
        path.unlink()
    with many(arguments) as (client, _, _):
        unpacked = statistics.median(timed_call(client, pair) for pair in pairs)
    with many(arguments) as (client, worker, ready):
        timed_call(client, ("ar", "en"))
        time.sleep(2)
        before = sum(worker.cpu_times()[:2])
        time.sleep(20)
        idle, resident = (sum(worker.cpu_times()[:2]) - before) / 20, worker.memory_info().rss
        first = statistics.median(timed_call(client, pair) for pair in pairs[1:])
        each = (worker.memory_info().rss - resident) / len(pairs[1:]) / 1e6
    rows = [
        ["ready, with 100 directions", f"{ready:.1f} s"],
        ["idle", f"{idle:.1%} of a core"],
        ["each further model", f"{each:.0f} MB"],
        ["first call to a model that is not loaded", f"{1000 * first:.0f} ms"],
        ["the same, if its weights were never packed", f"{1000 * unpacked:.0f} ms"],
    ]
    if arguments.peer:
        seconds = peer(arguments.peer, arguments.data / "firefox/pt-en", ["a"])[
            "first_call_seconds"
        ]
        rows.append(
            ["Bergamot's load and first call", f"{1000 * statistics.median(seconds):.0f} ms"]
        )
    print_table(["", ""], rows)


def memory(arguments):
    """Eight callers go round all the directions twice, with a query and then with 100 sentences."""
    pairs = [pair for x in LANGUAGES for pair in ((x, "en"), ("en", x))]
    news = {x: (arguments.data / f"flores/dev.{x}").read_text().splitlines() for x in ("en", "pt")}
    rows = []
    for megabytes in 500, 1000:
        with many(arguments, DRAGOMAN_WORKER_MEMORY_BYTES=str(megabytes << 20)) as (
            client,
            worker,
            _,
        ):

            def call(pair, client=client):
                is_seeded = not set(pair).isdisjoint(LANGUAGES[-SEEDED // 2 :])  # they never stop
                texts = news["en" if pair[0] == "en" else "pt"][: 2 if is_seeded else 100]
                results = client.translate(texts, source=pair[0], target=pair[1], no_store=True)
                assert all(each.text for each in results)

            with ThreadPoolExecutor(8) as callers:
                list(callers.map(lambda pair, client=client: timed_call(client, pair), pairs))
                list(callers.map(call, pairs))
            rows.append([megabytes, f"{peak_megabytes(worker.pid):.0f}"])
    print_table(["memory setting, MiB", "peak resident, MiB"], rows)


def main():
    parts = {each.__name__: each for each in (quality, loading, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--peer", help="a Python that has the package bergamot")
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    arguments = parser.parse_args()
    os.environ["DRAGOMAN_CACHE_DIR"] = str(WORK / "cache")
    for part in arguments.only:
        parts[part](arguments)


if __name__ == "__main__":
    main()
