"""Times each offline command as a whole process, on an input and on one ten times as large."""

import argparse
import os
import re
import subprocess
import tempfile
import time
from itertools import islice
from pathlib import Path

from benchmarks.isolation import print_table
from benchmarks.training import DRAGOMAN, PACKS, timed, tokenised, write_lines
from dragoman.files.lines import read_lines
from support.processes import Processes

PAIR = "--from en --to fr"
# Each has its smaller size in lines. A later one may use what an earlier one made at that size.
COMMANDS = {
    "train phrase": (3000, f"train phrase en fr {PAIR} --tuning-rounds 0 -o pack"),
    "pack export": (3000, "pack export pack -o moses"),
    "pack convert": (3000, f"pack convert moses/moses.ini {PAIR} -o converted"),
    "align": (3000, "align en.tok fr.tok"),
    "evaluate": (3000, "evaluate fr en"),
    "dict build": (3000, f"dict build en fr {PAIR} -o dictionary.tsv"),
    "dict extend": (3000, "dict extend pack dictionary.tsv -o extended"),
    "decode": (300, "decode --model {pack} -i en.tok"),
    "score": (300, "score short.en short.fr --model {pack}"),
    "translate with a pack": (300, f"translate --model {{pack}} {PAIR} -i en"),
    "train neural, one pass": (300, f"train neural en fr {PAIR} --epochs 1 -o lstm"),
    "translate with t5-small": (50, f"translate {PAIR} -i en"),
    "distill": (100, f"distill en {PAIR} --tuning-rounds 0 -o distilled"),
}


def write_inputs(data, folder, size):
    folder.mkdir()
    sides = []
    for language in "en", "fr":
        lines = islice(read_lines(data / f"hansard/train.{language}.xz"), 500_000, 500_000 + size)
        sides.append(tokenised(write_lines(folder / language, lines), language))
        write_lines(folder / f"{language}.tok", sides[-1])
        write_lines(folder / f"short.{language}", (" ".join(x.split()[:10]) for x in sides[-1]))


def start_up(folder):
    def wall(*arguments):
        return min(timed(*DRAGOMAN, *arguments, stdout=subprocess.DEVNULL)[1] for _ in range(3))

    sentence = "translate", "The house is small.", *PAIR.split()
    rows = {"--help": wall("--help"), "translate, loading t5-small": wall(*sentence)}
    with Processes(folder) as processes:
        started = time.perf_counter()
        server = "--server", processes.dragoman("serve").address
        rows["serve, until it listens"] = time.perf_counter() - started
        rows["translate --server"] = wall(*sentence, *server)
        rows["query --server"] = wall("query", "red wool scarf", *PAIR.split(), *server)
        rows["admin backup"] = wall("admin", "backup", folder / "backup.json", *server)
    print_table(["", "seconds"], [[name, f"{each:.2f}"] for name, each in rows.items()])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--only", default="", help="a pattern for the rows, or start-up")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        os.environ |= {"DRAGOMAN_DATA_DIR": name, "DRAGOMAN_CANARY_SECONDS": "0"}
        if re.search(arguments.only, "start-up"):
            start_up(Path(name))
        print("| | lines | seconds | peak GB | seconds at 10x | peak GB |")
        for label, (size, command) in COMMANDS.items():
            if not re.search(arguments.only, label):
                continue
            row, line = [label, size], command.format(pack=PACKS / "hansard-en-fr").split()
            for count in size - 1, size, 10 * size:  # the first compiles, and is not shown
                if not (folder := Path(name, str(count))).exists():
                    write_inputs(arguments.data, folder, count)
                quiet = dict.fromkeys(("stdout", "stderr"), subprocess.DEVNULL)
                _, wall, gigabytes = timed(*DRAGOMAN, *line, cwd=folder, **quiet)
                row += [f"{wall:.1f}", f"{gigabytes:.2f}"] if count >= size else []
            print("|", " | ".join(map(str, row)), "|", flush=True)


if __name__ == "__main__":
    main()
