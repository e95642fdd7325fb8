"""The neural engine's speed on a CPU beside CTranslate2, English to German, in one run."""

import argparse
import json
import os
from pathlib import Path

from benchmarks import floors, seeded
from benchmarks.isolation import isolated, print_table
from benchmarks.translators import CTranslate2, Dragoman, convert_for_ctranslate2, measure
from dragoman.files.lines import read_lines
from dragoman.neural.loading.hub import locate
from dragoman.text.layout import lay_out

BEAMS = {"greedy": 1, "beam 4": 4}
WORK = Path(__file__).parent.parent / ".tools" / "benchmarks"


def sample(items, count):
    return list(items[:: max(len(items) // count, 1)][:count])


def real_texts(data):
    """Queries, news, documents as lists of sentences, and dev text."""
    rows = list(read_lines(data / "health-queries/queries.tsv"))[1:]
    articles = json.loads((data / "xquad/xquad.en.json").read_text())["data"]
    paragraphs = [each["context"] for article in articles for each in article["paragraphs"]]
    return (
        [row.split("\t")[1] for row in rows],
        list(read_lines(data / "wmt/newstest2014.en-de.en")),
        [[unit.sent for unit in lay_out(each, "en", ()).units if unit.sent] for each in paragraphs],
        list(read_lines(data / "wmt/newstest2013.en-de.en")),
    )


class Run:
    """`size` is the number of news sentences in greedy bulk work; the other counts follow it."""

    def __init__(self, data, model, size, kernel):
        self.size, self.cores, self.kernel = size, len(os.sched_getaffinity(0)), kernel
        self.is_seeded = model == "opus-mt"
        work = WORK / model.replace("/", "--")
        work.mkdir(parents=True, exist_ok=True)
        if self.is_seeded:
            self.model, self.kinds = (
                work / "model",
                (seeded.DragomanOnTokens, seeded.CTranslate2OnTokens),
            )
            isolated(seeded.write_checkpoint, model, self.model)
            self.queries, self.news = (seeded.sources(kind, 3000) for kind in seeded.LENGTHS)
            self.documents = [self.news[n : n + 5] for n in range(0, 3000, 5)]
            self.dev = seeded.sources("news", 3000, seed=1)
        else:
            self.model, self.kinds = locate(model)[1], (Dragoman, CTranslate2)
            self.queries, self.news, self.documents, self.dev = real_texts(data)
        self.ours = {"model": self.model, "threads": self.cores, "kernel": kernel}
        self.peer = {"model": self.model, "converted": work / "ctranslate2"}
        isolated(convert_for_ctranslate2, self.model, self.peer["converted"])
        self.weights = floors.weights_of(json.loads((self.model / "config.json").read_text()))
        self.products = floors.products_per_second(self.cores, kernel)
        self.bytes = floors.bytes_per_second(self.cores, self.weights[1])
        print(
            f"{model} on {self.cores} cores: {self.products / 1e9:.0f} G int8 products/s, ", end=""
        )
        print(f"{self.bytes / 1e9:.1f} GB/s over the decoder's weights\n", flush=True)

    def best_peer(self, choices, beam, best, **texts):
        """Tries each of the peer's settings on dev text."""
        figures = [
            isolated(measure, self.kinds[1], self.peer | c, beam, **texts)[0] for c in choices
        ]
        return choices[figures.index(best(figures))]

    def both(self, chosen, beam, **texts):
        sides = zip(self.kinds, (self.ours, self.peer | chosen), strict=True)
        return zip(*(isolated(measure, *side, beam, **texts) for side in sides), strict=True)

    def latency(self):
        """The floor reads the decoder once a token, and multiplies the encoder at full speed."""
        choices = [{"threads": t, "packed": p} for t in {1, self.cores} for p in (False, True)]
        alone = {
            "query": [[each] for each in sample(self.queries, self.size // 8)],
            "sentence": [[each] for each in sample(self.news, self.size // 16)],
            "document": sample(self.documents, self.size // 80),
        }
        lengths = isolated(_lengths, self.kinds[0], self.ours, list(alone.values()))
        chosen = self.best_peer(choices, 1, min, alone=[[[each] for each in self.dev[:4]]])
        for search, beam in BEAMS.items():
            *figures, memory = self.both(chosen | {"batch": 16}, beam, alone=list(alone.values()))
            rows = []
            for name, (ours, peer), batches in zip(alone, figures, lengths, strict=True):
                least = sorted(map(self._least_seconds, batches))[len(batches) // 2]
                ratios = f"{peer / ours:.2f}x", f"{ours / 1000 / least:.2f}x"
                rows.append([f"one {name}", len(batches), f"{ours:.1f}", f"{peer:.1f}", *ratios])
            _report(f"median ms, {search}", rows, chosen, memory)

    def throughput(self):
        """The floor multiplies the layers at full speed, for one beam."""
        layouts = [{"threads": 1, "replicas": self.cores}, {"threads": self.cores, "replicas": 1}]
        for search, beam in BEAMS.items():
            size = self.size if beam == 1 else self.size // 2
            dev = [sample(self.dev, size // 3)]
            choices = [layouts[0] | {"batch": n // min(beam, 2)} for n in (16, 32, 64)]
            chosen = self.best_peer(choices, beam, max, together=dev)
            choices = [chosen, chosen | {"packed": True}, chosen | layouts[1]]
            chosen = self.best_peer(choices, beam, max, together=dev)
            together = {
                "queries": (self.queries * size)[:size],
                "news": sample(self.news, size),
                "documents": [s for each in sample(self.documents, size // 8) for s in each],
            }
            texts = list(together.values())
            lengths = isolated(_lengths, self.kinds[0], self.ours, [[each] for each in texts])
            *figures, memory = self.both(chosen, beam, together=texts)
            rows = []
            for name, (ours, peer), [batch] in zip(together, figures, lengths, strict=True):
                most = len(batch) / sum(self._multiplying(*each) for each in batch)
                ratios = f"{ours / peer:.2f}x", f"{most / ours:.2f}x"
                rows.append([name, len(batch), f"{ours:.1f}", f"{peer:.1f}", *ratios])
            _report(f"sentences a second, {search}", rows, chosen, memory)

    def serving(self):
        from benchmarks.serving import cached_calls, uncached_throughput

        rows = []
        for search, beam in BEAMS.items():
            texts = sample(self.news, self.size)
            for threads in sorted({1, self.cores}):
                settings = self.ours | {"threads": threads}
                alone, _ = isolated(measure, Dragoman, settings, beam, together=[texts])
                served, _ = uncached_throughput(self.model, texts, beam, threads)
                rows.append(
                    [f"texts a second, {search}, {threads} threads", served, alone, served / alone]
                )
        (calls, cost), (empty_calls, empty_cost) = cached_calls(self.model, rounds=3)
        rows.append(["cached calls a second", calls, empty_calls, calls / empty_calls])
        rows.append(["server CPU microseconds a cached call", cost, empty_cost, empty_cost / cost])
        shown = [[name, f"{a:.1f}", f"{b:.1f}", f"{share:.0%}"] for name, a, b, share in rows]
        print_table(["", "service", "engine alone, or an empty handler", "share"], shown)

    def load(self):
        from benchmarks.load import plot_latency

        plot_latency(self.model, self.queries, self.cores, WORK / "latency-by-load.png")

    def _multiplying(self, source, target):
        return (source * self.weights[0] + target * self.weights[1]) / self.products

    def _least_seconds(self, batch):
        reading = max(target for _, target in batch) * self.weights[1] / self.bytes
        decoding = max(reading, self._multiplying(0, sum(target for _, target in batch)))
        return self._multiplying(sum(source for source, _ in batch), 0) + decoding


def _lengths(kind, settings, workloads):
    """Each text's tokens in and out. This also compiles the kernels and packs the weights."""
    translator = kind(**settings)
    if kind is not Dragoman:
        return [[[(len(ids), n) for ids, n in batch] for batch in each] for each in workloads]
    texts = list({text: 0 for each in workloads for batch in each for text in batch})
    prompter = translator.engine.prompter("en", "de")
    written = [len(prompter.tokenizer.encode(each)) + 1 for each in translator.translate(texts, 1)]
    known = {t: (len(prompter.encode(t)), n) for t, n in zip(texts, written, strict=True)}
    return [[[known[text] for text in batch] for batch in each] for each in workloads]


def _report(title, rows, chosen, memory):
    print(f"Peer's settings: {chosen}. Peak MB: {memory[0]:.0f}, and the peer's {memory[1]:.0f}.")
    print_table([title, "count", "Dragoman", "CTranslate2", "ratio", "from the floor"], rows)


def main():
    parts = ["latency", "throughput", "serving", "load"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, default=Path("../shared/data"))
    parser.add_argument("--model", default="google-t5/t5-small", help="a T5 model, or opus-mt")
    parser.add_argument("--size", type=int, default=640)
    parser.add_argument("--avx2", action="store_true", help="hold both sides to AVX2")
    parser.add_argument("--only", nargs="+", choices=parts, default=parts[:2])
    arguments = parser.parse_args()
    if arguments.avx2:
        names = "CT2_FORCE_CPU_ISA", "MKL_ENABLE_INSTRUCTIONS", "ONEDNN_MAX_CPU_ISA"
        os.environ.update(dict.fromkeys(names, "AVX2"))
        os.environ.update(NUMBA_CPU_NAME="haswell", NUMBA_CPU_FEATURES="+avx2,+fma,+f16c")
    run = Run(arguments.data, arguments.model, arguments.size, "avx2" if arguments.avx2 else None)
    for part in arguments.only:
        getattr(run, part)()


if __name__ == "__main__":
    main()
