"""The real tokenizers and configs of opus-mt, M2M100 and NLLB, and the forms of weights."""

import json
import os
import random
import shutil
import tracemalloc
from types import SimpleNamespace

import huggingface_hub
import numpy as np
import pytest
import sentencepiece
import torch
from safetensors.torch import load_file, save_file

from dragoman.base.errors import SetupError
from dragoman.base.languages import closest_language
from dragoman.neural.loading.checkpoint import Checkpoint
from dragoman.neural.loading.families import load_family, m2m100, marian
from dragoman.neural.loading.families.family import LanguageTokens
from dragoman.neural.loading.hub import locate
from dragoman.neural.loading.tensor_files import list_pytorch
from dragoman.neural.loading.tokenizer import Tokenizer
from support.tiny_checkpoints import sentences


def opus(folder):
    tokenizer = marian.read_tokenizer(folder)
    return tokenizer, *marian.read_languages(folder, tokenizer)


@pytest.mark.parametrize(
    ("name", "text"),
    [("opus-mt-de-en", "wmt/newstest2014.en-de.de"), ("opus-mt-zh-en", "flores/dev.zh")],
)
def test_opus_mt_reads_punctuation_as_it_was_trained_to(data, name, text):
    tokenizer, *_ = opus(data / "tokenizers" / name)
    lines = (data / text).read_text().splitlines()
    unread = [line for line in lines if tokenizer.ids["<unk>"] in tokenizer.encode(line)]
    assert len(unread) < 0.015 * len(lines)
    assert tokenizer.encode("“Ja”，it’s。") == tokenizer.encode('"Ja",it\'s.')


def test_each_token_and_script_of_opus_mt_is_found(data):
    def token_for(name, asked):
        tokenizer, _, targets, tokens = opus(data / "tokenizers" / name)
        index = tokens[closest_language(asked, targets)]
        return next(piece for piece, each in tokenizer.ids.items() if each == index)

    portuguese = [
        token_for("opus-mt-tc-big-en-pt-finetuned", x) for x in ("pt-BR", "pt-br", "pt-PT", "pt")
    ]
    assert portuguese == [">>pob<<", ">>pob<<", ">>por<<", ">>por<<"]
    assert [token_for("opus-mt-en-zh", x) for x in ("zh", "zh-TW")] == [
        ">>cmn_Hans<<",
        ">>cmn_Hant<<",
    ]
    _, sources, targets, _ = opus(data / "tokenizers/opus-mt-zh-en")
    assert (closest_language("zh-TW", sources), targets) == ("zh-Hant", ["en"])


@pytest.mark.parametrize("group", ["mul", "gmq", "zle"])
def test_a_group_is_not_a_language_but_its_members_are(data, tmp_path, group):
    folder = shutil.copytree(
        data / "tokenizers/opus-mt-de-en", tmp_path / "m", copy_function=shutil.copyfile
    )
    folder.chmod(0o755)
    (folder / "tokenizer_config.json").write_text(
        json.dumps({"source_lang": group, "target_lang": group})
    )
    assert opus(folder)[1:3] == ([], [])
    (folder / "metadata.json").write_text(json.dumps({"src_constituents": ["swe", "dan", "nob"]}))
    assert opus(folder)[1] == ["sv", "da", "nb"]


def test_files_that_do_not_fit_each_other_are_refused(data):
    with pytest.raises(SetupError, match=r"source\.spm does not fit the vocabulary"):
        opus(data / "tokenizers/opus-mt-tc-big-ko-en")
    pieces = m2m100._pieces(Checkpoint(data / "tokenizers/m2m100_418M"))
    assert pieces.ids["<unk>"] not in Tokenizer(pieces).encode("Das Haus ist klein.")


def test_nllb_serves_the_usual_codes_and_never_another_script(data):
    config = json.loads(
        (data / "tokenizers/nllb-200-distilled-600M/tokenizer_config.json").read_text()
    )
    codes = config["additional_special_tokens"]
    tokens = LanguageTokens({code: index for index, code in enumerate(codes)})
    assert len(tokens.tags) == 202
    expected = {
        "ps": "pbt_Arab",
        "pbt": "pbt_Arab",
        "qu": "quy_Latn",
        "ff": "fuv_Latn",
        "no": "nob_Latn",
    }
    expected |= {"zh": "zho_Hans", "zh-Hans": "zho_Hans", "zh-TW": "zho_Hant", "sr": "srp_Cyrl"}
    expected |= {"fa": "pes_Arab", "fa-IR": "pes_Arab", "fa-AF": "prs_Arab", "tl": "tgl_Latn"}
    assert {code: codes[tokens[code]] for code in expected} == expected
    assert closest_language("sr-Latn", tokens.tags) is None


def test_madlad_has_its_own_input_embedding_and_its_target_tokens(tiny, tmp_path):
    folder = shutil.copytree(tiny("t5-v1.1"), tmp_path / "madlad")
    tensors = load_file(folder / "model.safetensors")
    inputs = tensors["shared.weight"]
    tensors = {
        name: x for name, x in tensors.items() if "shared" not in name and "embed" not in name
    }
    save_file(tensors | {"decoder.embed_tokens.weight": inputs}, folder / "model.safetensors")
    config = json.loads((folder / "config.json").read_text())
    (folder / "config.json").write_text(json.dumps(config | {"task_specific_params": None}))
    with (folder / "spiece.model").open("wb") as file:
        sentencepiece.SentencePieceTrainer.train(
            sentence_iterator=iter([*sentences(100), "<2>"]),
            model_writer=file,
            vocab_size=45,
            user_defined_symbols=["<2de>", "<2zh_Hant>", "<2RU>", "<2Cyrl>", "<2ber>"],
            minloglevel=2,
        )
    family = load_family(Checkpoint(folder))
    assert np.array_equal(family.architecture.source_embedding.matrix.read(), inputs)
    assert not np.array_equal(family.architecture.output.matrix.read(), inputs)
    assert family.directions == [(["de", "zh-Hant"], ["de", "zh-Hant"])]
    theirs = sentencepiece.SentencePieceProcessor(str(folder / "spiece.model"))
    ours = [*family.prompt("zh-Hant", "de").before, *family.tokenizer.encode("a house")]
    assert ours == theirs.encode("<2de> a house")
    assert theirs.piece_to_id("<2de>") not in family.tokenizer.encode("a <2de> house")


@pytest.mark.parametrize("is_zip", [True, False])
def test_a_pytorch_file_is_read_a_tensor_at_a_time(tmp_path, is_zip):
    whole, path = torch.randn(500, 400), tmp_path / "pytorch_model.bin"
    tensors = torch.nn.Linear(3, 2).state_dict() | {
        "tied": whole,
        "part": whole[3:9, ::2].T,
        "half": whole.bfloat16(),
        "ids": torch.arange(5),
        "parameter": torch.nn.Parameter(whole[0]),
        **{str(n): torch.randn(500, 400) for n in range(20)},
    }
    torch.save(tensors, path, _use_new_zipfile_serialization=is_zip)
    list_pytorch(path)  # which imports what it needs
    tracemalloc.start()
    for name, stored in list_pytorch(path).items():
        assert np.array_equal(stored.read(), tensors[name].detach().float())
    assert tracemalloc.get_traced_memory()[1] < path.stat().st_size / 4
    tracemalloc.stop()

    content, rng = path.read_bytes(), random.Random(0)
    for _ in range(20):
        path.write_bytes(content[: rng.randrange(rng.choice([3000, len(content)]))])
        with pytest.raises(SetupError, match="is damaged"):
            list_pytorch(path)


def test_nothing_in_a_pytorch_file_is_run(tmp_path):
    class MakesAFolder:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    torch.save({"weight": MakesAFolder()}, tmp_path / "model.bin")
    with pytest.raises(SetupError, match="holds more than tensors"):
        list_pytorch(tmp_path / "model.bin")
    assert not (tmp_path / "made").exists()


@pytest.mark.parametrize(
    ("author", "parent", "taken"),
    [("SFconvertbot", "a", "b"), ("SFconvertbot", "c", "a"), ("someone", "a", "a")],
)
def test_only_the_hubs_own_conversion_of_the_same_commit_is_taken(
    tmp_path, monkeypatch, author, parent, taken
):
    """The hub is replaced by one whose commit `a` has PyTorch's file, and `b` safetensors."""

    def snapshot_download(name, revision, allow_patterns, ignore_patterns):
        (folder := tmp_path / (revision or "a" * 40)).mkdir(exist_ok=True)
        weights = "model.safetensors" if folder.name[0] == "b" else "pytorch_model.bin"
        if any((folder / weights).match(pattern) for pattern in allow_patterns):
            (folder / weights).touch()
        return folder

    request = SimpleNamespace(author=author, status="open", git_reference="refs/pr/1")
    commits = [SimpleNamespace(commit_id=each * 40) for each in ("b", parent)]
    monkeypatch.setenv("DRAGOMAN_CACHE_DIR", str(tmp_path / "cache"))
    monkeypatch.setattr(huggingface_hub, "snapshot_download", snapshot_download)
    monkeypatch.setattr(huggingface_hub.HfApi, "get_repo_discussions", lambda *_, **__: [request])
    monkeypatch.setattr(huggingface_hub.HfApi, "list_repo_commits", lambda *_, **__: commits)
    folder = locate("owner/model")[1]
    assert (folder.name[0], len(list(folder.iterdir()))) == (taken, 1)
