"""Firefox's models: seeded ones against a plain reference, damaged ones, and the two real ones."""

import gc
import gzip
import json
import random
import weakref

import numpy as np
import pytest
import torch
from sacrebleu import corpus_bleu

from dragoman.base.errors import SetupError
from dragoman.jobs.job_pb2 import TASK_ALIGN
from dragoman.neural.backends.devices import Device
from dragoman.neural.loading.families import firefox, load_family, open_checkpoint
from dragoman.neural.model.ops import Capacity, Inputs, Row
from dragoman.neural.model.transformer import Transformer
from dragoman.worker.settings import DeviceSettings
from support.engines import neural_engine, outputs, translations
from support.marian_models import reference, write_model
from support.tiny_checkpoints import sentences

CARD = pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
MODEL = "model.ende.intgemm.alphas.bin"


@pytest.mark.parametrize(
    ("device", "precision", "tolerance"),
    [
        ("cpu", "float32", 1e-4),
        ("cpu", "bfloat16", 0.05),
        ("cpu", "int8", 0.08),
        pytest.param("cuda", "float32", 1e-3, marks=CARD),
        pytest.param("cuda", "bfloat16", 0.05, marks=CARD),
    ],
)
@pytest.mark.parametrize(
    ("shape", "split", "quantized"),
    [
        ("toy", False, False),
        ("tiny", False, True),
        ("base-memory", True, True),
        ("base", False, True),
    ],
)
def test_every_size_matches_the_reference(
    tmp_path, shape, split, quantized, device, precision, tolerance
):
    config, weights = write_model(tmp_path, shape, split, quantized=quantized)
    source, target = np.random.default_rng(0).integers(2, 20, (2, 11)).tolist()
    expected, attention = reference(config, weights, source, target)
    checkpoint = open_checkpoint(tmp_path)
    layers = load_family(checkpoint).architecture
    settings = DeviceSettings(device=device, precision=precision, threads=1)
    ops, _ = Device(settings).open(layers, checkpoint.digest)
    model = Transformer(layers, ops, Capacity(16, 4, 32), slots=32)
    model.encode(Inputs([Row(t, i, i, 0, 11) for i, t in enumerate(source)], range(11)))
    rows = [Row(t, i, 11 + i, 11, i + 1, 0, 11) for i, t in enumerate([7, *target])]
    errors = []
    for step in rows[:1], rows[1:2], rows[2:5], rows[5:9]:
        for row, tokens, scores, _ in zip(
            step, *model.decode(Inputs(step, range(32), 8)), strict=True
        ):
            wanted = expected[row.position, tokens]  # int8 leaves unlikely tokens out of the sum
            shift = scores[0] - wanted[0] if precision == "int8" else 0
            errors += list(np.abs(scores - wanted - shift))
    assert np.mean(errors) < tolerance
    seen = model.cross_attention(Inputs(rows, range(23)))[:, :11]
    assert np.abs(seen - attention).mean() < tolerance / 10


def test_byte_fallback_reads_and_writes_any_character(tmp_path):
    write_model(tmp_path, split=True, pair="enja")
    family = load_family(open_checkpoint(tmp_path))
    tokenizer, text = family.tokenizer, "赤い 鰻 2027 é"
    assert family.directions == [(["en"], ["ja"])]
    assert tokenizer.decode(tokenizer.encode_target(text)) == text
    assert not tokenizer.unknown_characters(text)
    assert {piece.start for piece in tokenizer.target_pieces("鰻家")} == {0, 1}


def test_compressed_files_are_the_same_model(tmp_path):
    def facts():
        with neural_engine(tmp_path) as engine:
            return engine.model, outputs(engine, sentences(3))

    write_model(tmp_path, split=True)
    plain = facts()
    assert plain[0].capabilities.default_beam_size == 1
    for path in list(tmp_path.iterdir()):
        path.with_name(f"{path.name}.gz").write_bytes(gzip.compress(path.read_bytes()))
        path.unlink()
    assert facts() == plain


@pytest.mark.parametrize(
    ("option", "value"),
    [
        ("type", "s2s"),
        ("dec-cell", "lstm"),
        ("transformer-decoder-autoreg", "self-attention"),
        ("transformer-preprocess", "n"),
        ("transformer-tied-layers", [1, 1]),
        ("transformer-ffn-activation", "gelu"),
        ("right-left", True),
        ("tied-embeddings-all", False),
    ],
)
def test_what_is_not_supported_is_refused_by_name(tmp_path, option, value):
    write_model(tmp_path, **{option: value})
    with pytest.raises(SetupError, match=f"{option.removesuffix('-all')}: .*cannot run"):
        neural_engine(tmp_path)


def test_the_configs_of_mozillas_newer_models_are_supported(tmp_path, data):
    paths = list(data.glob("firefox/metadata/*.json"))
    assert len(paths) == 4
    write_model(tmp_path)
    for path in paths:
        checkpoint = open_checkpoint(tmp_path)
        checkpoint.config = json.loads(path.read_text())["modelConfig"]
        firefox._require_supported(checkpoint)


def test_a_damaged_file_is_named_and_never_crashes(tmp_path):
    """With no hash to check, damage among the int8 weights only changes the model."""
    write_model(tmp_path)
    rng, refused = random.Random(0), 0
    for trial in range(120):
        path = tmp_path / (MODEL if trial % 6 else "vocab.ende.spm")
        whole = path.read_bytes()
        at = rng.randrange(rng.choice([16, 3000, len(whole)]))
        if trial % 5 == 0:
            at = len(whole) - rng.randrange(1, 300)  # in the config
        noise = rng.randbytes(rng.choice([1, 8, 400]))
        is_cut = rng.random() < 0.25
        path.write_bytes(whole[:at] if is_cut else whole[:at] + noise + whole[at + len(noise) :])
        try:
            with neural_engine(tmp_path) as engine:
                assert translations(engine, ["a house"])[0]
            assert not (is_cut and path.name == MODEL)
        except SetupError as error:
            assert str(tmp_path) in str(error)
            refused += 1
        path.write_bytes(whole)
    assert refused > 70


def test_a_published_hash_finds_any_damage(tmp_path):
    write_model(tmp_path)
    stated = {"hash": open_checkpoint(tmp_path).files.sha256}
    (tmp_path / "metadata.json").write_text(json.dumps(stated))
    content = bytearray((tmp_path / MODEL).read_bytes())
    content[len(content) // 2] ^= 1
    (tmp_path / MODEL).write_bytes(content)
    with pytest.raises(SetupError, match="hash that was published"):
        neural_engine(tmp_path)


def test_a_damaged_file_in_the_cache_folder_is_made_again(tiny, tmp_path, monkeypatch):
    def translated():
        with neural_engine(tiny("marian")) as engine:
            return outputs(engine, sentences(3))

    translated()  # so that the kernels are loaded already
    monkeypatch.setenv("DRAGOMAN_CACHE_DIR", str(tmp_path))
    expected = translated()
    for damage in (
        lambda x: b"",
        lambda x: x[:-20],
        lambda x: bytes(len(x) // 2) + x[len(x) // 2 :],
    ):
        paths = list(tmp_path.rglob("*.checked"))
        assert {path.parent.name for path in paths} == {"weights", "words", "drafts", "focus"}
        for path in paths:
            content = path.read_bytes()
            path.unlink()
            path.write_bytes(damage(content))
        assert translated() == expected


def test_a_closed_model_is_freed_without_the_garbage_collector(tmp_path):
    write_model(tmp_path)
    gc.disable()
    try:
        with neural_engine(tmp_path, threads=2) as engine:
            outputs(engine, sentences(60), task=TASK_ALIGN)
            parts = engine._transformer, engine._family.tokenizer, engine._ops._weights
            alive = list(map(weakref.ref, parts))
        del engine, parts
        assert [each() for each in alive] == [None] * 3
    finally:
        gc.enable()


@pytest.mark.parametrize(("source", "target", "least"), [("pt", "en", 42), ("en", "pt", 44)])
def test_the_real_models_translate_well_and_the_same_in_any_batch(data, source, target, least):
    texts, references = (
        (data / f"flores/dev.{code}").read_text().splitlines()[::4] for code in (source, target)
    )
    with neural_engine(data / f"firefox/{source}-{target}", threads=2) as engine:
        together = translations(engine, texts, target=target)
        assert corpus_bleu(together, [references]).score > least
        assert [translations(engine, [x], target=target)[0] for x in texts[:40]] == together[:40]


def test_the_trained_head_links_words_that_change_places(data):
    text = "The permanent secretary bought a red car."
    with neural_engine(data / "firefox/en-pt") as engine:
        [output] = outputs(engine, [text], target="pt", task=TASK_ALIGN, beam=3, n_best=3)
    best = output.hypotheses[0]
    links = {
        best.text[k.target_start : k.target_end]: text[k.source_start : k.source_end]
        for k in best.links
    }
    expected = {
        "secretário": "secretary",
        "permanente": "permanent",
        "carro": "car",
        "vermelho": "red",
    }
    assert expected.items() <= links.items()
    assert len({each.text for each in output.hypotheses}) == 3
