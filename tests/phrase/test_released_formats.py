"""What a release stored must open in every later one. These files are never made again."""

import tarfile
from pathlib import Path

from dragoman.jobs.job_pb2 import TASK_TERM
from dragoman.phrase.engine import PhraseEngine
from support.engines import job


def test_a_pack_of_format_1(tmp_path):
    """Trained on 60 pairs of `support.toy_corpus`."""
    with tarfile.open(Path(__file__).with_name("pack-format-1.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    engine = PhraseEngine(tmp_path / "pack", threads=1)
    sentence = engine.translate(job("The black dog sees the boat in London.")).output
    assert sentence.hypotheses[0].text == "Le chien noir voit le bateau à Londres."
    assert engine.translate(job("cat", task=TASK_TERM)).output.hypotheses[0].text == "chat"
