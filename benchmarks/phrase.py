"""The phrase decoder beside Moses2, on the same tables, weights, pop limit and threads."""

import argparse
import contextlib
import re
import subprocess
import sys
import tempfile
import threading
import time
from dataclasses import replace
from pathlib import Path

from xopen import xopen

from benchmarks.isolation import peak_megabytes, print_table
from dragoman.phrase.formats import load_model
from dragoman.phrase.formats.moses_export import export_moses
from dragoman.phrase.formats.pack import write_pack

_WARM_UP = "a b c\n"


def prepare_for_moses2(exported, tools):
    """Its fastest formats: a probing table with the reordering scores inside, and a probing LM."""
    ini = (exported / "moses.ini").read_text()
    reordering = exported / "reordering-table.gz"
    scores = re.search(r"PhraseDictionaryMemory .*num-features=(\d+)", ini)[1]
    with contextlib.ExitStack() as stack:
        merged = stack.enter_context((exported / "merged").open("w"))
        turns = stack.enter_context(xopen(reordering)) if reordering.exists() else None
        for line in stack.enter_context(xopen(exported / "phrase-table.0.gz")):
            inside = f"{{{{LexRO {next(turns).split(' ||| ')[2].strip()}}}}}" if turns else ""
            print(line.rstrip("\n"), "1 1 1", "", inside, sep=" ||| ", file=merged)
    options = ["--num-scores", scores, "--num-lex-scores", 6 * reordering.exists(), "--log-prob"]
    table = ["--input-pt", exported / "merged", "--output-dir", exported / "probing"]
    _quietly(tools["CreateProbingPT"], *table, *options, "--max-cache-size", 2000)
    _quietly(tools["build_binary"], "-i", exported / "lm.arpa.gz", exported / "lm.binary")
    ini = ini.replace("PhraseDictionaryMemory name", "ProbingPT name")
    ini = ini.replace("phrase-table.0.gz", "probing").replace("lm.arpa.gz", "lm.binary")
    (exported / "moses2.ini").write_text(ini.replace(f"path={reordering}", "property-index=0"))
    return exported / "moses2.ini"


def _quietly(*command):
    subprocess.run(list(map(str, command)), check=True, capture_output=True)


def measure(command, text, read_score):
    """Words a second, total model score and peak megabytes. Loading is left out of the time."""
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    with subprocess.Popen(list(map(str, command)), **pipes, text=True) as process:

        def send(lines):
            process.stdin.write(lines)
            process.stdin.flush()

        send(_WARM_UP)
        process.stdout.readline()
        started = time.perf_counter()
        threading.Thread(target=send, args=[text]).start()
        lines = [process.stdout.readline() for _ in range(text.count("\n"))]
        seconds, memory = time.perf_counter() - started, peak_megabytes(process.pid)
    return len(text.split()) / seconds, sum(map(read_score, lines)), memory


def compare(model, text, tools, threads, pop_limits):
    """Moses2 has no early distortion cost, so both decoders go without it."""
    model = replace(model, description=model.description.but(early_distortion=False))
    with tempfile.TemporaryDirectory() as name:
        folder, rows = Path(name), []
        write_pack(model, folder / "pack")
        export_moses(model, folder / "moses")
        ini = prepare_for_moses2(folder / "moses", tools)
        ours = [
            sys.executable,
            "-m",
            "dragoman.cli",
            "decode",
            "--model",
            folder / "pack",
            "--scores",
        ]
        peer = [tools["moses2"], "-f", ini, "-output-hypo-score", "-threads", threads]
        for pops in pop_limits:
            a = measure([*ours, "--threads", threads, "--pop-limit", pops], text, _first_number)
            b = measure([*peer, "-cube-pruning-pop-limit", pops], text, _first_number)
            speeds = f"{a[0]:,.0f}", f"{b[0]:,.0f}", f"{a[0] / b[0]:.2f}x"
            rows.append([pops, *speeds, f"{a[1]:.1f}", f"{b[1]:.1f}", f"{a[2]:.0f}", f"{b[2]:.0f}"])
    header = [
        "pop limit",
        "words/s",
        "Moses2",
        "ratio",
        "total score",
        "Moses2",
        "peak MB",
        "Moses2",
    ]
    print_table(header, rows)


def _first_number(line):
    return float(line.split()[0])


def find_tools(moses, *names):
    found = {name: next((p for p in moses.rglob(name) if p.is_file()), None) for name in names}
    if missing := [name for name, path in found.items() if path is None]:
        sys.exit(f"{moses} holds no {', '.join(missing)}.")
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a moses.ini or a pack")
    parser.add_argument("input", type=Path, help="tokenised lines")
    parser.add_argument("--moses", type=Path, required=True, help="a folder with Moses' programs")
    parser.add_argument("--threads", type=int, default=2)
    parser.add_argument("--pop-limits", type=int, nargs="+", default=[100, 400, 1000])
    parser.add_argument("--repeat", type=int, default=1, help="for a short input")
    arguments = parser.parse_args()
    tools = find_tools(arguments.moses, "moses2", "CreateProbingPT", "build_binary")
    text = "".join(f"{line}\n" for line in arguments.input.read_text().splitlines())
    model = load_model(arguments.model)
    compare(model, text * arguments.repeat, tools, arguments.threads, arguments.pop_limits)


if __name__ == "__main__":
    main()
