"""Checkpoints as users have them, and the engine's handling of real text."""

import json
import random
import shutil

import huggingface_hub
import pytest
import torch
from safetensors.torch import load_file, save_file

from dragoman.base.errors import SetupError
from dragoman.neural.loading.hub import locate
from dragoman.runtime.default_models import OFFLINE_MODEL
from dragoman.v1 import translation_pb2 as api
from support.engines import job, neural_engine, outputs, translations
from support.tiny_checkpoints import KINDS, sentences


@pytest.fixture(scope="module")
def t5(t5_small):
    with neural_engine(t5_small, threads=2) as engine:
        yield engine


@pytest.fixture
def marian(tiny, tmp_path):
    return shutil.copytree(tiny("marian"), tmp_path / "copy")


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def pairs(engine):
    return {
        (source, target)
        for direction in engine.model.directions
        for source in direction.source_language_codes
        for target in direction.target_language_codes
    }


@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        ("t5", {("en", "de")}),
        ("marian", {("en", "de")}),
        ("marian-multilingual", {("en", "de"), ("en", "fr")}),
    ],
)
def test_naming_a_model_is_enough_to_serve_its_pairs(tiny, kind, expected):
    with neural_engine(tiny(kind)) as engine:
        assert pairs(engine) == expected


@pytest.mark.parametrize(("kind", "count"), [("m2m100", 100), ("nllb", 202)])
def test_multilingual_models_serve_each_language_in_bcp_47(tiny, kind, count):
    with neural_engine(tiny(kind)) as engine:
        assert {("en", "de"), ("ar", "ja"), ("ko", "en")} <= pairs(engine)
        assert len(set(engine.model.directions[0].target_language_codes)) == count


def test_pairs_and_prefix_can_be_stated(tiny, marian):
    with neural_engine(tiny("t5"), pairs=["en-fr"], prefix="the river ") as engine:
        assert pairs(engine) == {("en", "fr")}
        prompted = engine.prompter("en", "fr").encode("stone")
        assert prompted[:-1] == engine._family.tokenizer.encode("the river stone")
    edit(marian / "tokenizer_config.json", source_lang="ROMANCE")
    with pytest.raises(SetupError, match="does not say which languages"):
        neural_engine(marian)
    with pytest.raises(SetupError, match="no token for 'ja'"):
        neural_engine(tiny("marian-multilingual"), pairs=["en-ja"])


def test_the_version_follows_content_and_precision_but_not_place(tiny, marian):
    def version(folder, **options):
        with neural_engine(folder, **options) as engine:
            return engine.model.version

    seen = [version(tiny("marian"))]
    assert version(marian) == seen[0]
    seen.append(version(marian, precision="float32"))
    seen.append(version(marian, pairs=["en-de"], prefix="a "))
    edit(marian / "generation_config.json", length_penalty=2.0)
    seen.append(version(marian))
    tensors = load_file(marian / "model.safetensors")
    tensors["final_logits_bias"][0, 5] += 1
    save_file(tensors, marian / "model.safetensors")
    seen.append(version(marian))
    assert len(set(seen)) == len(seen)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_weights_in_half_precision_and_in_pytorch_files(marian, dtype):
    def translated():
        with neural_engine(marian) as engine:
            return outputs(engine, sentences(5))

    path = marian / "model.safetensors"
    halved = {name: tensor.to(dtype) for name, tensor in load_file(path).items()}
    save_file({name: tensor.float() for name, tensor in halved.items()}, path)
    expected = translated()
    save_file(halved, path)
    assert translated() == expected
    path.unlink()
    torch.save(halved, marian / "pytorch_model.bin")
    assert translated() == expected


def test_a_pytorch_file_with_more_than_tensors_is_refused(marian):
    (marian / "model.safetensors").unlink()
    torch.save({"weight": random.Random()}, marian / "pytorch_model.bin")
    with pytest.raises(SetupError, match="holds more than tensors"):
        neural_engine(marian)


@pytest.mark.parametrize("name", ["config.json", "vocab.json", "source.spm", "model.safetensors"])
@pytest.mark.parametrize("damage", ["missing", "cut short"])
def test_a_damaged_checkpoint_is_named(marian, name, damage):
    if damage == "missing":
        (marian / name).unlink()
    else:
        (marian / name).write_bytes((marian / name).read_bytes()[:100])
    with pytest.raises(SetupError, match=name):
        neural_engine(marian)


def test_a_tokenizer_from_a_larger_model_is_refused(marian):
    edit(marian / "vocab.json", extra=9999)
    with pytest.raises(SetupError, match="tokens that the weights lack"):
        neural_engine(marian)


def test_another_architecture_is_named(marian):
    edit(marian / "config.json", model_type="bert")
    with pytest.raises(SetupError, match="type bert"):
        neural_engine(marian)


def test_a_downloaded_model_needs_no_network(t5_small, monkeypatch):
    monkeypatch.setattr(huggingface_hub, "snapshot_download", None)
    assert locate(OFFLINE_MODEL) == (OFFLINE_MODEL, t5_small)
    assert t5_small.name == "df1b051c49625cf57a3d0d8d3863ed4d13564fe4"


@pytest.mark.parametrize("kind", KINDS)
def test_text_never_becomes_a_special_token(tiny, kind):
    with neural_engine(tiny(kind)) as engine:
        ids = engine._family.tokenizer.ids
        special = ["</s>", "<pad>", "<extra_id_0>", ">>fra<<", "__fr__", "fra_Latn"]
        tokens = engine._family.tokenizer.encode(" a ".join(special))
    assert not {ids[token] for token in special if token in ids} & set(tokens)


@pytest.mark.parametrize(
    ("text", "target", "wanted"),
    [
        ("We drove to Austria last summer.", "de", ["Österreich"]),
        ("The price of oil is rising.", "de", ["Öl"]),
        ("The children ate three apples.", "de", ["Äpfel"]),
        ("The doctors made some changes.", "de", ["Ärzte", "Änderungen"]),
        ("They came home for Christmas.", "fr", ["Noël"]),
        ("She has a good heart.", "fr", ["cœur"]),
        ("At the end of the day we went home.", "fr", ["À la fin"]),
        (
            "Ms Dvořák flew from Łódź to 東京 with a bag < 8 kg.",
            "de",
            ["Dvořák", "Łódź", "東京", "<"],
        ),
    ],
)
def test_characters_outside_the_vocabulary_are_restored(t5, text, target, wanted):
    [output] = outputs(t5, [text], beam=4, target=target)
    for word in wanted:
        assert word in output.hypotheses[0].text
    assert not output.marks


@pytest.mark.parametrize(
    ("written", "source", "expected"),
    [
        ("Der \ufffdlpreisverfallsindex", "", "Der Ölpreisverfallsindex"),
        ("GESCH\ufffdFT", "", "GESCHÄFT"),
        ("Dvo\ufffdáks Musik", "Dvořák's music", "Dvořáks Musik"),
        ("\ufffd oder \ufffd in \ufffdgypten", "📦 or ✉ in Egypt", "📦 oder ✉ in Ägypten"),
        ("Der \ufffdqxz", "", "Der \ufffdqxz"),
        ("a \ufffd b", "", "a \ufffd b"),
    ],
)
def test_restoring(t5, written, source, expected):
    assert t5._restorer.restore(written, source, "de") == expected


def test_doubtful_results_are_marked(tiny):
    with neural_engine(tiny("t5-v1.1")) as engine:
        found = outputs(engine, sentences(40), beam=1)
    marked = [api.MARK_UNKNOWN_CHARACTER in output.marks for output in found]
    assert marked == ["\ufffd" in output.hypotheses[0].text for output in found]
    assert any(api.MARK_UNFINISHED in output.marks for output in found)
    assert all(output.hypotheses[0].text for output in found)


def test_a_sentence_longer_than_the_window_is_split_and_not_cut(t5):
    towns = [
        "Berlin",
        "Paris",
        "London",
        "Madrid",
        "Dublin",
        "Oslo",
        "Boston",
        "Sydney",
        "Toronto",
        "Chicago",
    ]
    clauses = [f"in {1900 + i} the company opened a shop in {towns[i % 10]}" for i in range(60)]
    text = "; ".join(clauses) + "."
    assert len(t5.prompter("en", "de").encode(text)) > 512
    [translation] = translations(t5, [text], beam=4)
    assert all(str(1900 + i) in translation for i in range(60))


def test_n_best_is_distinct_and_ordered(t5):
    [output] = outputs(t5, ["The house is very small."], beam=8, n_best=5)
    texts, scores = zip(*((each.text, each.score) for each in output.hypotheses), strict=True)
    assert len(set(texts)) == 5
    assert list(scores) == sorted(scores, reverse=True)
    assert [texts[0]] == translations(t5, ["The house is very small."], beam=8)


@pytest.mark.parametrize("threads", [1, 3])
def test_joining_and_leaving_at_random_changes_nothing_and_leaks_no_slot(tiny, threads):
    rng, texts = random.Random(0), sentences(60, longest=12)
    beams = [rng.choice([1, 2, 4, 16]) for _ in texts]
    with neural_engine(tiny("marian"), threads=threads) as engine:
        expected = [outputs(engine, [t], beam=b)[0] for t, b in zip(texts, beams, strict=True)]
        batches, held, answered = [engine.new_batch() for _ in range(3)], {}, 0
        for number, text in enumerate(texts):
            held[number] = rng.choice(batches)
            held[number].add(job(text, number, beams[number]))
            if rng.random() < 0.2:
                dropped = rng.choice(list(held))
                held.pop(dropped).drop(str(dropped))
            while held and (rng.random() < 0.8 or number == len(texts) - 1):
                for reply in rng.choice(batches).step():
                    del held[int(reply.id)]
                    assert reply.output == expected[int(reply.id)]
                    answered += 1
        assert answered > 40
        assert threads == 1 or len(engine._cores._threads._threads) > 1
        assert sorted(engine._slots._returned) == list(range(engine._slots._touched))
