"""The attention that shows invented text: on each back end, and on real reviews."""

import numpy as np
import pytest

from dragoman.files.lines import read_lines
from dragoman.neural.loading.families import load_family, open_checkpoint
from dragoman.neural.sentence import focus
from dragoman.neural.sentence.focus import Calibration
from dragoman.v1.translation_pb2 import MARK_INVENTED, MARK_UNTRANSLATED
from support.engines import neural_engine, outputs
from support.focus_probe import focus_error
from support.tiny_checkpoints import sentences


@pytest.mark.parametrize(("precision", "limit"), [("float32", 1e-5), ("int8", 1e-5)])
@pytest.mark.parametrize("kind", ["t5", "marian"])
def test_focus_is_the_share_of_the_attention_that_alignment_reads(tiny, kind, precision, limit):
    architecture = load_family(open_checkpoint(tiny(kind))).architecture
    with neural_engine(tiny(kind), precision=precision) as engine:
        assert focus_error(architecture, engine._ops) < limit


def test_a_calibration_is_measured_once(tiny, tmp_path, monkeypatch):
    monkeypatch.setenv("DRAGOMAN_CACHE_DIR", str(tmp_path))
    measured, measure = [], focus._measure
    monkeypatch.setattr(focus, "_measure", lambda *given: measured.append(1) or measure(*given))
    found = []
    for _ in range(2):
        with neural_engine(tiny("marian"), precision="float32") as engine:
            outputs(engine, sentences(3))
            found.append(engine._calibrations["en", "de"])
    assert (len(measured), found[0]) == (1, found[1])
    assert np.all(np.diff(found[0].tokens) >= 0)


def test_text_that_stays_invented_gives_way_to_its_source(t5_small):
    with neural_engine(t5_small) as engine:
        engine._calibrations["en", "de"] = Calibration([1], [100])  # which nothing can reach
        [output] = outputs(engine, ["The house is small."])
    assert [each.text for each in output.hypotheses] == ["The house is small."]
    assert list(output.marks) == [MARK_UNTRANSLATED, MARK_INVENTED]


@pytest.mark.parametrize("beam", [1, 4])
def test_reviews_that_were_answered_from_memory_are_translated(t5_small, data, beam):
    rows = [line.split("\t") for line in read_lines(data / "reviews/dev.tsv")]
    invented = [(text, german) for text, german, label in rows[1:] if label == "1"]
    with neural_engine(t5_small) as engine:
        found = outputs(engine, [text for text, _ in invented], beam=beam)
    texts = [each.hypotheses[0].text for each in found]
    assert not {german for _, german in invented} & set(texts)
    assert not [text for text in texts if "Hotel" in text or "Frühstück war" in text]
    assert sum(not each.marks for each in found) >= 20
