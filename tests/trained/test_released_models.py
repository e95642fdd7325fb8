"""What a release stored must open in every later one. These files are never made again.

They were trained on `toy_sections.write(path, 300)`, and the run's folder is the joint model's.
"""

import tarfile
from pathlib import Path

import pytest

from dragoman.jobs.job_pb2 import TASK_SECTION
from support import toy_sections
from support.engines import neural_engine, outputs, translations
from support.processes import run


@pytest.fixture
def stored(tmp_path):
    with tarfile.open(Path(__file__).with_name("models-format-1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


@pytest.mark.parametrize("name", ["joint", "transformer"])
def test_a_translator_of_format_1(stored, name):
    with neural_engine(stored / name) as engine:
        assert translations(engine, ["red water dog"], target="fr") == ["rouge eau chien"]


@pytest.mark.parametrize("name", ["joint", "classifier"])
def test_topics_of_format_1(stored, name):
    with neural_engine(stored / name) as engine:
        found = outputs(engine, ["bank dog\nold coin", "water cat\nbank big"], task=TASK_SECTION)
    assert [each.hypotheses[0].text for each in found] == ["money", "rivers"]


def test_a_checkpoint_of_format_1(stored):
    toy_sections.write(stored / "corpus.tsv", 300)
    options = "corpus.tsv --from en --to fr --columns 3 4 --section-columns 1 2 --width 16"
    options += " --embedding 16 --heads 1 --encoder-layers 1 --decoder-layers 1 --dropout 0"
    options += (
        " --learning-rate 0.02 --threads 1 --epochs 25.1 --patience 20 --work joint.work -o longer"
    )
    done = run("train", "neural", *options.split(), cwd=stored)
    assert "Resuming after step" in done.stderr
    assert ", epochs 25.1" in done.stderr
    with neural_engine(stored / "longer") as engine:
        assert translations(engine, ["red water dog"], target="fr") == ["rouge eau chien"]
