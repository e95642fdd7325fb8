"""The neural engine and the service beside CTranslate2, English to German, in one run."""

import argparse
import hashlib
import os
from pathlib import Path

from benchmarks.isolation import isolated, print_table
from benchmarks.translators import (
    CTranslate2,
    Dragoman,
    convert_for_ctranslate2,
    latency,
    throughput,
    transformers_tokens,
)

BEAMS = {"greedy": 1, "beam 4": 4}
WORK = Path(__file__).parent.parent / ".tools" / "benchmarks"


class Run:
    def __init__(self, data, model, step):
        from dragoman.neural.hub import locate
        from dragoman.pool.text_files import read_lines

        self.name, self.model = locate(model)
        self.cores = len(os.sched_getaffinity(0))
        self.news = list(read_lines(data / "wmt/newstest2014.en-de.en"))[::step]
        self.references = list(read_lines(data / "wmt/newstest2014.en-de.de"))[::step]
        self.dev = list(read_lines(data / "wmt/newstest2013.en-de.en"))[::12]
        self.queries = [
            row.split("\t")[1] for row in list(read_lines(data / "health-queries/queries.tsv"))[1:]
        ]
        self.work = WORK / self.name.replace("/", "--")
        self.work.mkdir(parents=True, exist_ok=True)
        self.ours = {"model": self.model, "threads": self.cores}
        self.peer = {"model": self.model, "converted": self.work / "ctranslate2"}
        self.translations, self.peer_memory = {}, {}

    def float32_tokens(self, beam):
        digest = hashlib.sha256("\n".join(self.news).encode()).hexdigest()[:12]
        saved = self.work / f"transformers-{beam}-{digest}.json"
        return isolated(transformers_tokens, self.model, self.news, beam, saved)

    def best_peer(self, measure, choices, texts, beam, best):
        """Tries each of the peer's settings on dev text."""
        figures = [isolated(measure, CTranslate2, self.peer | c, texts, beam)[0] for c in choices]
        return choices[figures.index(best(figures))]

    def latency(self):
        from benchmarks.serving import uncached_latency

        choices = [{"threads": t, "packed": p} for t in {1, self.cores} for p in (False, True)]
        rows = []
        for search, beam in BEAMS.items():
            chosen = self.best_peer(latency, choices, self.dev[:12], beam, min)
            for name, texts in ("query", self.queries), ("sentence", _sample(self.news, 100)):
                ours, _ = isolated(latency, Dragoman, self.ours, texts, beam)
                peer, memory = isolated(latency, CTranslate2, self.peer | chosen, texts, beam)
                served = uncached_latency(self.model, texts, beam, self.cores)
                figures = f"{ours:.1f}", f"{peer:.1f}", f"{peer / ours:.2f}x", f"{served:.1f}"
                rows.append([f"one {name}, {search}", *figures, f"{memory:.0f}", _said(chosen)])
        header = ["median ms", "Dragoman", "CTranslate2", "ratio", "through gRPC and Redis"]
        print_table([*header, "peer's MB", "peer's settings"], rows)

    def throughput(self):
        layouts = [{"threads": 1, "replicas": self.cores}, {"threads": self.cores, "replicas": 1}]
        rows = []
        for search, beam in BEAMS.items():
            dev = self.dev[:: 1 if beam == 1 else 2]
            choices = [layouts[0] | {"batch": size} for size in (8, 16, 32, 64)]
            chosen = self.best_peer(throughput, choices, dev, beam, max)
            choices = [chosen, chosen | {"packed": True}, chosen | layouts[1]]
            chosen = self.best_peer(throughput, choices, dev, beam, max)
            for name, texts in ("queries", self.queries * 2), ("news", self.news):
                ours, _, translated = isolated(throughput, Dragoman, self.ours, texts, beam)
                peer, memory, other = isolated(
                    throughput, CTranslate2, self.peer | chosen, texts, beam
                )
                self.translations[beam], self.peer_memory[beam] = (translated, other), memory
                figures = f"{ours:.1f}", f"{peer:.1f}", f"{ours / peer:.2f}x"
                rows.append([f"{name}, {search}", *figures, _said(chosen)])
        print_table(["texts a second", "Dragoman", "CTranslate2", "ratio", "peer's settings"], rows)

    def quality(self):
        """Needs the translations from `throughput`."""
        from sacrebleu import corpus_bleu

        dragoman, rows = Dragoman(**self.ours), []
        decode, restore = (
            dragoman.engine._family.tokenizer.decode,
            dragoman.engine._restorer.restore,
        )
        for search, beam in BEAMS.items():
            raw = [decode(tokens) for tokens in self.float32_tokens(beam)]
            plain = [text.replace("\ufffd", "") for text in raw]
            restored = [restore(*pair, "de") for pair in zip(raw, self.news, strict=True)]
            ours, peer = self.translations[beam]
            scores = [
                corpus_bleu(each, [self.references]).score for each in (ours, restored, plain, peer)
            ]
            sample = _sample(range(len(self.news)), 64)
            together = dragoman.translate([self.news[i] for i in sample], beam)
            alone = [dragoman.translate([self.news[i]], beam)[0] for i in sample]
            same = sum(a == b == ours[i] for a, b, i in zip(alone, together, sample, strict=True))
            rows.append([search, *(f"{score:.2f}" for score in scores), f"{same} of {len(sample)}"])
        dragoman.engine.close()
        header = ["BLEU", "Dragoman int8", "transformers, characters restored", "transformers"]
        print_table([*header, "CTranslate2 int8", "same alone and in a batch"], rows)

    def serving(self):
        """Needs the peer's memory from `throughput`."""
        from benchmarks.serving import cached_calls, uncached_throughput

        rows, memory = [], []
        for search, beam in BEAMS.items():
            texts = _sample(self.news, 800 if beam == 1 else 400)
            alone, _, _ = isolated(throughput, Dragoman, self.ours | {"threads": 1}, texts, beam)
            served, megabytes = uncached_throughput(self.model, texts, beam)
            rows.append([f"uncached texts a second, {search}", served, alone, served / alone])
            if peer := self.peer_memory.get(beam):
                memory.append(
                    [search, f"{megabytes:.0f}", f"{peer:.0f}", f"{megabytes / peer:.2f}x"]
                )
        (calls, cost), (empty_calls, empty_cost) = cached_calls(self.model)
        rows.append(["cached calls a second", calls, empty_calls, calls / empty_calls])
        rows.append(["server CPU microseconds a cached call", cost, empty_cost, empty_cost / cost])
        shown = [[name, f"{a:.1f}", f"{b:.1f}", f"{share:.0%}"] for name, a, b, share in rows]
        print_table(["", "service", "engine alone, or an empty handler", "share"], shown)
        print_table(["peak MB", "worker", "CTranslate2", "ratio"], memory)


def _sample(items, count):
    return list(items[:: max(len(items) // count, 1)][:count])


def _said(settings):
    return ", ".join(f"{name} {value}" for name, value in settings.items())


def main():
    parts = ["latency", "throughput", "quality", "serving"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--model", default="google-t5/t5-small", help="a T5 model")
    parser.add_argument("--step", type=int, default=1, help="use every STEP-th news sentence")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    arguments = parser.parse_args()
    run = Run(arguments.data, arguments.model, arguments.step)
    isolated(convert_for_ctranslate2, run.model, run.peer["converted"])
    isolated(_warm, run.ours)
    print(f"{run.name}, {len(run.news)} news sentences, {run.cores} cores\n")
    for part in parts:
        if part in arguments.only or (part == "throughput" and "quality" in arguments.only):
            getattr(run, part)()


def _warm(settings):
    """Compiles the kernels and packs the weights, so that what follows is a second start."""
    Dragoman(**settings)


if __name__ == "__main__":
    main()
