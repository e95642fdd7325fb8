"""In float32 the engine gives the tokens and scores of `transformers`."""

import json
import shutil

import pytest
import torch
import transformers as hf

from support.engines import job, neural_engine, translations
from support.tiny_checkpoints import KINDS, sentences

DEVICES = [
    "cpu",
    pytest.param("cuda", marks=pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")),
]


def searched(engine, texts, beam, target="de"):
    """Each text's first search, after they have all run in one batch."""
    sentences = [next(engine.translate(job(text, beam=beam, target=target)))[0] for text in texts]
    scheduler = engine.new_batch()._scheduler
    for sentence in sentences:
        scheduler.add(sentence)
    while not scheduler.is_idle:
        scheduler.step()
    return sentences


class Oracle:
    def __init__(self, folder, target="de"):
        self.tokenizer = hf.AutoTokenizer.from_pretrained(folder)
        self.model = hf.AutoModelForSeq2SeqLM.from_pretrained(folder).eval()
        self.prefix, self.options = "", {}
        tasks = getattr(self.model.config, "task_specific_params", None)
        if tasks:
            task = tasks[f"translation_en_to_{target}"]
            self.prefix, self.options = task["prefix"], {"early_stopping": task["early_stopping"]}
        elif ">>deu<<" in self.tokenizer.get_vocab():
            self.prefix = ">>deu<<"
        elif self.model.config.model_type == "m2m_100":
            token = "deu_Latn" if "deu_Latn" in self.tokenizer.get_vocab() else "__de__"
            self.options = {"forced_bos_token_id": self.tokenizer.convert_tokens_to_ids(token)}

    def check(self, text, sentence):
        search = sentence.search
        inputs = self.tokenizer(self.prefix + text, return_tensors="pt")
        assert list(sentence.source) == inputs.input_ids[0].tolist()
        result = self.model.generate(
            **inputs,
            **self.options,
            num_beams=search.size,
            num_return_sequences=search.size,
            max_length=search.max_tokens + 1,
            return_dict_in_generate=True,
            output_scores=True,
            output_logits=True,
        )
        assert len(search.finished) == len(result.sequences)
        for ours, theirs in zip(search.finished, result.sequences.tolist(), strict=True):
            assert list(ours.tokens) == theirs[1 : len(ours.tokens) + 1]
        if search.size > 1:
            scores = [each.score for each in search.finished]
            assert scores == pytest.approx(result.sequences_scores.tolist(), abs=2e-4)
        else:
            assert len(search.finished[0].tokens) == result.sequences.shape[1] - 1
        return result


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("kind", KINDS)
def test_every_family(tiny, kind, device):
    texts, oracle, endings = sentences(6, seed=5, longest=6), Oracle(tiny(kind)), set()
    with neural_engine(tiny(kind), precision="float32", device=device) as engine:
        for beam in 1, 4:
            for text, sentence in zip(texts, searched(engine, texts, beam), strict=True):
                oracle.check(text, sentence)
                endings.update(each.tokens for each in sentence.search.finished)
    assert len(endings) > 6, "the seeded model should say different things"


@pytest.mark.parametrize(
    "rules",
    [
        {"length_penalty": 0.3},
        {"length_penalty": 2.0, "early_stopping": "never"},
        {"early_stopping": True},
        {"no_repeat_ngram_size": 2},
        {"min_length": 7},
        {"forced_bos_token_id": 9},
        {"eos_token_id": [0, 7, 11]},
        {"suppress_tokens": list(range(10, 40))},
        {"begin_suppress_tokens": list(range(30))},
        {"bad_words_ids": [[2], *([a, b] for a in range(3, 50) for b in range(3, 50, 3))]},
    ],
    ids=lambda rules: "+".join(rules),
)
def test_generation_rules(tiny, tmp_path, rules):
    folder = shutil.copytree(tiny("marian"), tmp_path / "model")
    path = folder / "generation_config.json"
    more = {"renormalize_logits": False, "num_beams": 3, "_from_model_config": False}
    path.write_text(json.dumps(json.loads(path.read_text()) | more | rules))
    texts, oracle = sentences(3, seed=6, longest=4), Oracle(folder)
    with neural_engine(folder, precision="float32") as engine:
        for beam in 1, 3:
            for text, sentence in zip(texts, searched(engine, texts, beam), strict=True):
                oracle.check(text, sentence)


@pytest.mark.parametrize(("target", "beam"), [("de", 1), ("de", 4), ("fr", 4), ("ro", 2)])
def test_real_t5_small(t5_small, target, beam):
    texts = [
        "The scarf is red.",
        "The committee postponed its decision until the end of March.",
        "Is it cheaper to take the night train, or should we fly on Tuesday morning?",
    ]
    oracle = Oracle(t5_small, target)
    with neural_engine(t5_small, precision="float32", threads=2) as engine:
        found = searched(engine, texts, beam, target)
        spelled = translations(engine, texts, beam=beam, target=target)
    for text, sentence, ours in zip(texts, found, spelled, strict=True):
        result = oracle.check(text, sentence)
        assert ours == oracle.tokenizer.decode(result.sequences[0], skip_special_tokens=True)
        if beam == 1:
            steps = torch.stack(result.logits)[:, 0].log_softmax(-1).max(-1).values
            assert sentence.search.finished[0].score == pytest.approx(steps.mean().item(), abs=2e-4)


def test_m2m100_language_tokens(tiny):
    expected = hf.AutoTokenizer.from_pretrained(tiny("m2m100")).lang_token_to_id
    with neural_engine(tiny("m2m100")) as engine:
        assert expected.items() <= engine._family.tokenizer.ids.items()


def test_t5_tokens_match_on_news(t5_small, data):
    texts = (data / "wmt/newstest2013.en-de.en").read_text().splitlines()
    tokenizer = hf.AutoTokenizer.from_pretrained(t5_small)
    expected = tokenizer([f"translate English to German: {text}" for text in texts]).input_ids
    with neural_engine(t5_small) as engine:
        prepared = [next(engine.translate(job(text))) for text in texts]
    pairs = zip(prepared, expected, strict=True)
    whole = [(parts[0].source, ids) for parts, ids in pairs if len(parts) == 1]
    assert len(whole) > 0.98 * len(texts)
    assert [ours for ours, _ in whole] == [theirs for _, theirs in whole]
