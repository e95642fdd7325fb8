"""The engine and its peer behind one interface. Each goes from text to text, with the same
prompt and the same limit on the output's length."""

import os
import statistics
import sys
import time
from pathlib import Path

from benchmarks.isolation import peak_megabytes

PREFIX = "translate English to German: "


class Dragoman:
    def __init__(self, model, **device):
        from dragoman.neural.engine import open_engine
        from dragoman.neural.resources import SharedResources
        from dragoman.worker.settings import DeviceSettings, ModelSettings

        settings = DeviceSettings(**{"device": "cpu"} | device)
        self.engine = open_engine(ModelSettings(path=str(model)), SharedResources(settings))
        self._batch = self.engine.new_batch()

    def translate(self, texts, beam, target="de"):
        from dragoman.jobs.job_pb2 import Job

        options = {"source_language_code": "en", "target_language_code": target, "n_best": 1}
        for number, text in enumerate(texts):
            self._batch.add(Job(id=str(number), text=text, beam_size=beam, **options))
        found = {}
        while len(found) < len(texts):
            found |= {int(r.id): r.output.hypotheses[0].text for r in self._batch.step()}
        return [found[number] for number in range(len(texts))]


class CTranslate2:
    def __init__(self, model, converted, threads=1, replicas=1, batch=1, packed=False, **device):
        # Its converters import these where they are installed; a server of its own would not.
        sys.modules["torch"] = sys.modules["transformers"] = None
        os.environ["CT2_PACKED_GEMM"] = str(int(packed))
        import ctranslate2

        self._open_tokenizer(model, converted)
        self._batch = batch
        self._translator = ctranslate2.Translator(
            str(converted),
            intra_threads=threads,
            inter_threads=replicas,
            max_queued_batches=-1,
            **{"compute_type": "int8"} | device,
        )

    def translate(self, texts, beam):
        sources = [[*self._pieces.encode_as_pieces(PREFIX + text), "</s>"] for text in texts]
        best = self._search(sources, beam, lambda longest: 3 * longest + 8)
        return [self._pieces.decode([p for p in pieces if p != "<unk>"]) for pieces in best]

    def _open_tokenizer(self, model, converted):
        from sentencepiece import SentencePieceProcessor

        self._pieces = SentencePieceProcessor(str(model / "spiece.model"))

    def _search(self, sources, beam, limit, **options):
        pending = {}
        for numbers in batches_by_length(sources, self._batch):
            results = self._translator.translate_batch(
                [sources[number] for number in numbers],
                beam_size=beam,
                max_decoding_length=limit(len(sources[numbers[0]])),
                asynchronous=True,
                **options,
            )
            pending |= zip(numbers, results, strict=True)
        return [pending[number].result().hypotheses[0] for number in range(len(sources))]


def batches_by_length(sources, size):
    """Lists of indices, longest first."""
    order = sorted(range(len(sources)), key=lambda number: -len(sources[number]))
    return [order[first : first + size] for first in range(0, len(order), size)]


def convert_for_ctranslate2(model, folder):
    from ctranslate2.converters import TransformersConverter

    if not Path(folder, "model.bin").exists():
        TransformersConverter(str(model)).convert(str(folder), quantization="int8", force=True)


def measure(kind, settings, beam, alone=(), together=()):
    """For each list in `alone`, the median milliseconds of its batches, one batch at a time; then
    for each in `together`, its texts a second; and last the peak megabytes."""
    translator, figures = kind(**settings), []
    translator.translate([*(each[0] for each in alone), *together][0][:2], beam)
    for batches in alone:
        figures.append(1000 * statistics.median(_timed(translator, b, beam) for b in batches))
    figures += [len(texts) / _timed(translator, texts, beam) for texts in together]
    return *figures, peak_megabytes()


def _timed(translator, texts, beam):
    started = time.perf_counter()
    translator.translate(texts, beam)
    return time.perf_counter() - started
