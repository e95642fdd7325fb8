"""The engine and its peers behind one interface. Each goes from text to text, with the same
prompt and the same limit on the output's length."""

import contextlib
import json
import os
import statistics
import sys
import time
from pathlib import Path

from benchmarks.isolation import peak_megabytes

PREFIX = "translate English to German: "


def output_limit(source_tokens):
    return 3 * source_tokens + 8


class Dragoman:
    def __init__(self, model, threads, precision="int8", device="cpu"):
        from dragoman.neural.engine import NeuralEngine
        from dragoman.neural.settings import DeviceSettings, ModelSettings

        settings = DeviceSettings(device=device, threads=threads, precision=precision)
        self.engine = NeuralEngine(ModelSettings(path=str(model)), settings)
        self._batch = self.engine.new_batch()

    def translate(self, texts, beam):
        from dragoman.pool.v1.job_pb2 import Job

        options = {"source_language_code": "en", "target_language_code": "de", "n_best": 1}
        for number, text in enumerate(texts):
            self._batch.add(Job(id=str(number), text=text, beam_size=beam, **options))
        found = {}
        while len(found) < len(texts):
            found |= {int(r.id): r.output.hypotheses[0].text for r in self._batch.step()}
        return [found[number] for number in range(len(texts))]


class CTranslate2:
    def __init__(self, model, converted, threads, replicas=1, batch=1, packed=False):
        # Its converters import these where they are installed; a server of its own would not.
        sys.modules["torch"] = sys.modules["transformers"] = None
        os.environ["CT2_PACKED_GEMM"] = str(int(packed))
        import ctranslate2
        from sentencepiece import SentencePieceProcessor

        self._pieces = SentencePieceProcessor(str(model / "spiece.model"))
        self._batch = batch
        self._translator = ctranslate2.Translator(
            str(converted),
            compute_type="int8",
            intra_threads=threads,
            inter_threads=replicas,
            max_queued_batches=-1,
        )

    def translate(self, texts, beam):
        sources = [[*self._pieces.encode_as_pieces(PREFIX + text), "</s>"] for text in texts]
        pending = {}
        for numbers in batches_by_length(sources, self._batch):
            results = self._translator.translate_batch(
                [sources[number] for number in numbers],
                beam_size=beam,
                max_decoding_length=output_limit(len(sources[numbers[0]])),
                asynchronous=True,
            )
            pending |= zip(numbers, results, strict=True)
        best = [pending[number].result().hypotheses[0] for number in range(len(texts))]
        return [self._pieces.decode([p for p in pieces if p != "<unk>"]) for pieces in best]


def batches_by_length(sources, size):
    """Lists of indices, longest first."""
    order = sorted(range(len(sources)), key=lambda number: -len(sources[number]))
    return [order[first : first + size] for first in range(0, len(order), size)]


def convert_for_ctranslate2(model, folder):
    from ctranslate2.converters import TransformersConverter

    if not Path(folder, "model.bin").exists():
        TransformersConverter(str(model)).convert(str(folder), quantization="int8", force=True)


def transformers_tokens(model, texts, beam, saved):
    """Float32 output. It is slow and is not timed, so it is kept in a file between runs."""
    with contextlib.suppress(FileNotFoundError):
        return json.loads(saved.read_text())
    import transformers
    from tqdm import tqdm

    tokenizer = transformers.AutoTokenizer.from_pretrained(model)
    network = transformers.AutoModelForSeq2SeqLM.from_pretrained(model).eval()
    sources, found = tokenizer([PREFIX + text for text in texts]).input_ids, {}
    for numbers in tqdm(batches_by_length(sources, 32 if beam == 1 else 12), "transformers"):
        inputs = tokenizer.pad({"input_ids": [sources[n] for n in numbers]}, return_tensors="pt")
        limit = output_limit(len(sources[numbers[0]]))
        options = {"num_beams": beam, "early_stopping": beam > 1, "max_new_tokens": limit}
        found |= zip(numbers, network.generate(**inputs, **options).tolist(), strict=True)
    tokens = [found[number] for number in range(len(texts))]
    saved.write_text(json.dumps(tokens))
    return tokens


def latency(kind, settings, texts, beam):
    """The median milliseconds for one text at a time, and the peak megabytes."""
    translator, times = kind(**settings), []
    for text in texts[:3] + texts:
        started = time.perf_counter()
        translator.translate([text], beam)
        times.append(time.perf_counter() - started)
    return 1000 * statistics.median(times[3:]), peak_megabytes()


def throughput(kind, settings, texts, beam):
    """Texts a second, the peak megabytes, and the translations."""
    translator = kind(**settings)
    translator.translate(texts[:4], beam)
    started = time.perf_counter()
    translations = translator.translate(texts, beam)
    return len(texts) / (time.perf_counter() - started), peak_megabytes(), translations
