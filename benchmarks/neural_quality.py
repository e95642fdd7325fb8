"""BLEU in int8 or bfloat16 beside float32, through the same engine and at the same beam."""

import argparse
import hashlib
import json
from pathlib import Path

from benchmarks.isolation import isolated, print_table
from benchmarks.neural import WORK, sample
from benchmarks.translators import CTranslate2, Dragoman, convert_for_ctranslate2
from dragoman.files.lines import read_lines
from dragoman.neural.loading.hub import locate
from dragoman.quality.drift import paired_difference
from dragoman.quality.scores import metrics, score_of, segment_statistics

SETS = {"de": "newstest2014.en-de", "fr": "newstest2014.en-fr", "ro": "newstest2016.en-ro"}


def translate(kind, settings, *arguments):
    return kind(**settings).translate(*arguments)


def in_float32(settings, texts, beam, target):
    """It is slow and is not timed, so it is kept in a file between runs."""
    digest = hashlib.sha256(json.dumps([str(settings["model"]), texts, beam, target]).encode())
    saved = WORK / f"float32-{digest.hexdigest()[:16]}.json"
    if not saved.exists():
        exact = settings | {"precision": "float32"}
        saved.write_text(json.dumps(isolated(translate, Dragoman, exact, texts, beam, target)))
    return json.loads(saved.read_text())


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--model", default="google-t5/t5-small")
    parser.add_argument("--precision", default="int8", choices=["int8", "bfloat16", "peer"])
    parser.add_argument("--targets", nargs="+", default=list(SETS), choices=SETS)
    parser.add_argument("--beams", nargs="+", type=int, default=[1, 4])
    parser.add_argument("--size", type=int, default=500)
    parser.add_argument("--threads", type=int, default=1)
    options, rows, bleu = parser.parse_args(), [], metrics()[0]
    settings = {"model": locate(options.model)[1], "threads": options.threads}
    WORK.mkdir(parents=True, exist_ok=True)
    for target in options.targets:
        texts, references = (
            sample(list(read_lines(options.data / f"wmt/{SETS[target]}.{side}")), options.size)
            for side in ("en", target)
        )
        for beam in options.beams:
            exact = in_float32(settings, texts, beam, target)
            if options.precision == "peer":  # CTranslate2 in int8, into German only
                converted = WORK / options.model.replace("/", "--") / "ctranslate2"
                isolated(convert_for_ctranslate2, settings["model"], converted)
                peer = settings | {"converted": converted, "batch": 16}
                found = isolated(translate, CTranslate2, peer, texts, beam)
            else:
                rounded = settings | {"precision": options.precision}
                found = isolated(translate, Dragoman, rounded, texts, beam, target)
            sides = [
                [segment_statistics(bleu, [h], r)[0] for h, r in zip(each, references, strict=True)]
                for each in (found, exact)
            ]
            scores = [f"{score_of(bleu, map(sum, zip(*each, strict=True))):.2f}" for each in sides]
            change = "{:+.2f} [{:+.2f}, {:+.2f}]".format(*paired_difference(*sides))
            same = sum(map(str.__eq__, found, exact)) / len(texts)
            rows.append([f"en-{target}", beam, len(texts), *scores, change, f"{same:.0%}"])
    print_table(["pair", "beam", "count", options.precision, "float32", "difference", "same"], rows)


if __name__ == "__main__":
    main()
