import gzip
import json
import os
import re
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from dragoman.base.errors import SetupError
from dragoman.files import lines as text_files
from dragoman.phrase.decoder import Decoder
from dragoman.phrase.formats import load_model
from dragoman.phrase.formats.moses_export import export_moses
from dragoman.phrase.formats.pack import write_pack
from support.phrase_models import JoshuaModel, MosesModel


def results(model):
    found = Decoder(model, model.description.search.but(pop_limit=200)).decode(list("ab?cda"), 10)
    return [(each.words, round(each.score, 3), each.links) for each in found]


def change(path, old, new):
    text = path.read_text()
    assert re.search(old, text)
    path.write_text(re.sub(old, lambda _: new, text, count=1))


@pytest.fixture
def ini(tmp_path):
    return MosesModel(tmp_path, 0).ini


@pytest.fixture
def config(tmp_path):
    return JoshuaModel(tmp_path, 0).config


SAVED = {
    "windows": lambda text: ("\ufeff" + text.replace("\n", "\r\n")).encode(),
    "blank lines": lambda text: ("\n" + text.replace("\n", "  \n\n")).encode(),
    "tabs": lambda text: text.replace(" ", "\t").encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
}


@pytest.mark.parametrize("kind", ["ini", "config"])
@pytest.mark.parametrize("saved", SAVED)
def test_files_as_people_save_them(request, tmp_path, monkeypatch, kind, saved):
    path = request.getfixturevalue(kind)
    expected = results(load_model(path))
    for file in tmp_path.iterdir():
        file.write_bytes(SAVED[saved](file.read_text()))
    monkeypatch.setattr(text_files, "_CHUNK_CHARACTERS", 150)
    assert results(load_model(path)) == expected


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        (
            "moses.ini",
            "Distortion\n",
            "OpSequenceModel\n",
            "line 11: the feature OpSequenceModel is not",
        ),
        (
            "moses.ini",
            "PhraseDictionaryMemory",
            "PhraseDictionaryCompact",
            "PhraseDictionaryCompact",
        ),
        ("moses.ini", "wbe-msd", "hier-msd", "reordering type hier-msd"),
        ("moses.ini", "path=table", "path=table input-factor=0,1", "input-factor=0,1"),
        ("moses.ini", "path=table", "path=${NOWHERE}/table", "set that variable"),
        ("moses.ini", r"\[weight\]", "[xml-input]\nexclusive\n[weight]", r"\[xml-input\] is not"),
        ("moses.ini", r"\[weight\]", "[mapping]\n0 T 0\n0 G 0\n[weight]", "a mapping other than"),
        ("moses.ini", "Distortion0=.*", "", "Distortion0 needs 1 weights and has 0"),
        ("moses.ini", "Distortion0=.*", "Distortion0= 0,3", "'0,3' is not a number"),
        ("moses.ini", "num-features=2", "num-features=3", "TM needs 3 weights"),
        ("table", r"\Z", "\na ||| x\n", r"table, line \d\d: expected source"),
        ("table", r"\A", "\na ||| x ||| 0.5 oops\n", "table, line 2: oops is not a number"),
        ("table", r"\A", "a ||| x ||| 0.5\n", "line 1: expected 2 scores"),
        ("table", r"\A", "a ||| x ||| -0.5 1\n", "line 1: a score is negative"),
        ("table", r"\A", "a ||| x ||| nan 1\n", "line 1: a score is NaN"),
        ("table", r"\A", " ||| x ||| 1 1\n", "line 1: the source side is empty"),
        ("table", r"\A", "a ||| x ||| 1 1 ||| 0-1\n", "line 1: a link points outside"),
        ("table", r"(?s).*", "", "table is empty"),
        ("lm.arpa", r"(?s)\\2-grams.*", "", "has 0 2-grams but its header says"),
        (
            "lm.arpa",
            r"\tw\t",
            "\tw w w\t",
            "lm.arpa, line \\d+: expected a probability and 1 words",
        ),
        ("lm.arpa", r"(?s).*", "mmap lm http://", "KenLM's binary format"),
    ],
)
def test_a_fault_in_a_moses_model_is_named(ini, name, old, new, message):
    change(ini.parent / name, old, new)
    with pytest.raises(SetupError, match=message):
        load_model(ini)


@pytest.mark.parametrize(
    ("name", "old", "new", "message"),
    [
        (
            "joshua.config",
            "= OOVPenalty",
            "= TargetBigram",
            "line 4: TargetBigram is not supported",
        ),
        ("joshua.config", "pop-limit", "lattice-decoding", "the setting lattice-decoding"),
        ("joshua.config", "-lm_type kenlm", "-class_map x", "-class_map in LanguageModel"),
        ("joshua.config", "-path grammar", "-path .", "packed or binary"),
        ("grammar", r"\A", "[X] ||| [X,1] a ||| [X,2] ||| 1\n", "line 1: each gap must stand once"),
        ("grammar", r"\A", "[X] ||| a ||| b ||| Rare=1\n", "line 1: named .sparse. features"),
        ("grammar", r"\A", "X ||| a ||| b ||| 1\n", "line 1: expected a label"),
    ],
)
def test_a_fault_in_a_joshua_model_is_named(config, name, old, new, message):
    change(config.parent / name, old, new)
    with pytest.raises(SetupError, match=message):
        load_model(config)


def test_a_weight_with_no_feature_only_warns(ini, caplog):
    expected = results(load_model(ini))
    change(ini, r"\Z", "Spare0= 1\n")
    assert results(load_model(ini)) == expected
    assert "Spare0 has no feature" in caplog.text


@settings(max_examples=300, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from([MosesModel, JoshuaModel]),
    st.integers(0, 3),
    st.floats(0, 1),
    st.integers(0, 12),
    st.sampled_from(["", "\n", " ", "|||", "=", "-", "[", "\\", "9", "1e999", "[X,9]", "é", "\0"]),
)
def test_a_damaged_model_decodes_or_is_refused_cleanly(
    tmp_path_factory, kind, file, where, cut, put
):
    folder = tmp_path_factory.mktemp("damaged")
    made = kind(folder, 0)
    path = (sorted(folder.iterdir()) * 2)[file]
    text = path.read_text()
    place = int(where * len(text))
    path.write_text(text[:place] + put + text[place + cut :])
    try:
        found = results(load_model(made.ini if kind is MosesModel else made.config))
    except SetupError as error:
        assert str(error).endswith(".")
    else:
        assert np.isfinite(found[0][1])


@pytest.mark.parametrize("kind", ["ini", "config"])
def test_a_pack_is_the_same_model_mapped_from_disk(request, tmp_path, kind):
    model = replace(load_model(request.getfixturevalue(kind)), extras={"more": np.arange(3)})
    write_pack(model, tmp_path / "pack")
    pack = load_model(tmp_path / "pack")
    assert (results(pack), pack.description) == (results(model), model.description)
    assert pack.extras["more"].tolist() == [0, 1, 2]
    assert isinstance(pack.table.rules.scores.base, np.memmap)


def test_a_pack_with_any_array_damaged_is_refused(ini, tmp_path):
    write_pack(load_model(ini), tmp_path / "pack")
    files = [each for each in tmp_path.glob("pack/*/*.npy") if np.load(each).size]
    assert len(files) > 5
    for file in files:
        whole = file.read_bytes()
        flipped = whole[:-1] + bytes([whole[-1] ^ 1])
        for damaged in flipped, whole[:-1], whole[:20] + b"(" * 40 + whole[60:], b"":
            file.write_bytes(damaged)
            with pytest.raises(SetupError, match="is damaged"):
                load_model(tmp_path / "pack")
        file.write_bytes(whole)


def test_an_exported_model_reads_back_the_same(ini, tmp_path):
    export_moses(load_model(ini), tmp_path / "moses")
    assert results(load_model(tmp_path / "moses/moses.ini")) == results(load_model(ini))
    with pytest.raises(SetupError, match="not an empty folder"):
        export_moses(load_model(ini), tmp_path / "moses")


def test_a_pack_is_replaced_whole_or_not_at_all(ini, tmp_path, monkeypatch):
    pack, old = tmp_path / "out" / "pack", load_model(ini)
    new = load_model(MosesModel(tmp_path, 1).ini)
    write_pack(old, pack)
    opened = load_model(pack)
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", lambda _: (_ for _ in ()).throw(OSError(28, "Disk full")))
        with pytest.raises(SetupError, match="Disk full"):
            write_pack(new, pack)
    assert results(load_model(pack)) == results(old)
    write_pack(new, pack)
    assert results(load_model(pack)) == results(new) != results(opened) == results(old)
    assert load_model(pack).digest != opened.digest
    assert (len(list(pack.iterdir())), list(pack.parent.iterdir())) == (2, [pack])
    with pytest.raises(SetupError, match="is not a pack"):
        write_pack(new, tmp_path)


@pytest.mark.parametrize("fault", ["newer", "edited", "damaged"])
def test_a_pack_that_cannot_be_trusted_is_refused(ini, tmp_path, fault):
    write_pack(load_model(ini), pack := tmp_path / "pack")
    index = json.loads((pack / "pack.json").read_text())
    index["format_version"] += fault == "newer"
    index["description"]["features"][0]["weights"][0] += fault == "edited"
    (pack / "pack.json").write_text(json.dumps(index))
    os.truncate(pack / index["arrays"] / "lm.arcs.npy", 200)
    with pytest.raises(SetupError, match=fault):
        load_model(pack)
