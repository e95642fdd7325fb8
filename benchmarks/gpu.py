"""Checks the CUDA back end against float32 on the CPU, and times it beside its peers.

It needs no data, download, gRPC or Redis: the models are seeded, in the real shapes.
"""

import argparse
import importlib.util

from benchmarks import seeded
from benchmarks.isolation import isolated, print_table
from benchmarks.neural import BEAMS, WORK
from benchmarks.translators import convert_for_ctranslate2, measure


def check(model, device):
    """Each precision's mean error in log probability, as a share of their spread."""
    from support.log_probabilities import error_against_float32

    limits = {"float32": 0.005, "bfloat16": 0.1}
    errors = {each: error_against_float32(model, device, each) for each in limits}
    assert all(errors[each] < limit for each, limit in limits.items()), errors
    return errors


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", default=seeded.SHAPES, choices=seeded.SHAPES)
    parser.add_argument("--size", type=int, default=2048, help="sentences in bulk work")
    parser.add_argument("--device", default="cuda", help="cpu tries this script, and no more")
    options = parser.parse_args()
    device, size = options.device, options.size
    precision = "bfloat16" if device == "cuda" else "float32"
    alone = [[[each] for each in seeded.sources("queries", max(size // 100, 1))]]
    together, dev = ([seeded.sources("news", size, seed)] for seed in (0, 1))
    for shape in options.shapes:
        model, converted = WORK / shape / "model", WORK / shape / "ctranslate2"
        model.parent.mkdir(parents=True, exist_ok=True)
        isolated(seeded.write_checkpoint, shape, model)
        print(shape, "errors:", isolated(check, model, device), flush=True)
        usual = {"model": model, "device": device, "precision": precision}
        peers = {"transformers": (seeded.TransformersOnTokens, usual)}
        if (
            importlib.util.find_spec("ctranslate2") and shape == "opus-mt"
        ):  # its vocabulary is whole
            isolated(convert_for_ctranslate2, model, converted)
            given = {"model": model, "converted": converted, "device": device}
            peers["CTranslate2"] = seeded.CTranslate2OnTokens, given | {"compute_type": precision}
        for search, beam in BEAMS.items():
            ours = isolated(measure, seeded.DragomanOnTokens, usual, beam, alone, together)
            rows = [["Dragoman", f"{ours[0]:.1f}", "", f"{ours[1]:.1f}", "", ""]]
            for name, (kind, settings) in peers.items():
                choices = [settings | {"batch": max(size // n // beam, 1)} for n in (4, 1)]
                best = max(choices, key=lambda c: isolated(measure, kind, c, beam, together=dev))
                took, rate, _ = isolated(measure, kind, best, beam, alone, together)
                ratios = f"{took / ours[0]:.1f}x", f"{rate:.1f}", f"{ours[1] / rate:.1f}x"
                rows.append([name, f"{took:.1f}", *ratios, best["batch"]])
            print_table([search, "one query, ms", "ratio", "sentences/s", "ratio", "batch"], rows)


if __name__ == "__main__":
    main()
