"""Checkpoints of real shapes with seeded weights, and translators that work on token ids.

Such a model never ends a sentence, so every side writes a fixed number of tokens. Dragoman drops
no beams and drafts nothing here, since both depend on what a trained model would say.
"""

import json
import random
import shutil
from dataclasses import replace

from benchmarks.translators import CTranslate2, Dragoman, batches_by_length

# The means and spreads of the source's length in tokens, and the output's length.
LENGTHS = {"queries": (12, 4, 12), "news": (30, 13, 32)}
_T5 = {"t5-small": (512, 2048, 6, 8), "t5-base": (768, 3072, 12, 12)}
SHAPES = [*_T5, "opus-mt"]


def sources(kind, count, seed=0):
    (mean, spread, length), draws = LENGTHS[kind], random.Random(seed)
    sizes = [min(max(round(draws.gauss(mean, spread)), 3), 96) for _ in range(count)]
    return [([draws.randrange(3, 32_000) for _ in range(size)], length) for size in sizes]


def write_checkpoint(shape, folder):
    import torch
    import transformers as hf

    from support.tiny_checkpoints import write

    if (folder / "done").exists():
        return
    shutil.rmtree(folder, ignore_errors=True)
    write("t5" if shape in _T5 else "marian", folder)  # for its tokenizer
    torch.manual_seed(0)
    if shape in _T5:
        sizes = dict(zip(("d_model", "d_ff", "num_layers", "num_heads"), _T5[shape], strict=True))
        tasks = {"translation_en_to_de": {"prefix": ""}}
        config = hf.T5Config(**sizes, decoder_start_token_id=0, task_specific_params=tasks)
        model = hf.T5ForConditionalGeneration(config)
    else:
        pieces = [
            each for each in json.loads((folder / "vocab.json").read_text()) if each != "<pad>"
        ]
        pieces += [*(f"w{n}" for n in range(len(pieces), 58_100)), "<pad>"]
        (folder / "vocab.json").write_text(json.dumps({p: n for n, p in enumerate(pieces)}))
        languages = {"source_lang": "en", "target_lang": "de"}  # and no longer the old ids
        (folder / "tokenizer_config.json").write_text(json.dumps(languages))
        sizes = {"layers": 6, "attention_heads": 8, "ffn_dim": 2048}
        config = hf.MarianConfig(
            **{f"{side}_{k}": v for side in ("encoder", "decoder") for k, v in sizes.items()},
            vocab_size=58_101,
            d_model=512,
            max_position_embeddings=512,
            activation_function="swish",
            scale_embedding=True,
            pad_token_id=58_100,
            decoder_start_token_id=58_100,
            eos_token_id=0,
        )
        model = hf.MarianMTModel(config)
    model.save_pretrained(folder)
    (folder / "done").touch()


class DragomanOnTokens(Dragoman):
    def translate(self, items, beam):
        from dragoman.neural.search.beam_search import BeamSearch
        from dragoman.neural.search.scheduler import Sentence

        rules = replace(self.engine.prompter("en", "de").rules, end_tokens=frozenset())
        sentences = [Sentence(0, ids, BeamSearch(rules, beam, length)) for ids, length in items]
        scheduler = self._batch._scheduler
        for sentence in sentences:
            scheduler.add(sentence)
        while not scheduler.is_idle:
            scheduler.step()
        return [each.search.finished[0].tokens for each in sentences]


class CTranslate2OnTokens(CTranslate2):
    def _open_tokenizer(self, model, converted):
        self._vocabulary = json.loads((converted / "shared_vocabulary.json").read_text())

    def translate(self, items, beam):
        pieces, length = [[self._vocabulary[i] for i in ids] for ids, _ in items], items[0][1]
        found = self._search(pieces, beam, lambda _: length, min_decoding_length=length)
        assert {len(each) for each in found} == {length}
        return found


class TransformersOnTokens:
    def __init__(self, model, device, precision, batch=1):
        import transformers

        network = transformers.AutoModelForSeq2SeqLM.from_pretrained(model, dtype=precision)
        self._network, self._batch = network.to(device).eval(), batch

    def translate(self, items, beam):
        import torch

        found, length = {}, items[0][1]
        for numbers in batches_by_length([ids for ids, _ in items], self._batch):
            rows = [torch.tensor(items[number][0]) for number in numbers]
            ids = torch.nn.utils.rnn.pad_sequence(rows, batch_first=True).to(self._network.device)
            options = {"num_beams": beam, "min_new_tokens": length, "max_new_tokens": length}
            written = self._network.generate(ids, attention_mask=ids > 0, **options)
            found |= zip(numbers, written.tolist(), strict=True)
        return [found[number] for number in range(len(items))]
