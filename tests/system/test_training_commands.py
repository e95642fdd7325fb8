import json

import pytest
import sacrebleu

from dragoman.phrase.formats import load_model
from dragoman.phrase.word_table import translations_of
from support import toy_corpus
from support.processes import DRAGOMAN, Processes, run

PAIR = "--from", "en", "--to", "fr"


def test_a_killed_run_resumes_and_its_pack_serves_ordinary_text(tmp_path):
    train, dev = toy_corpus.write(tmp_path, "train", 600), toy_corpus.write(tmp_path, "dev", 40, 1)
    pack = tmp_path / "pack"
    command = "train", "phrase", *train, *PAIR, "--dev", *dev, "-o", pack, "--tuning-rounds", 2
    with Processes(tmp_path) as processes:
        first = processes.start(*DRAGOMAN, *command)
        first.logged(r"alignment: \d+ s")
        assert "Another run is using" in run(*command).stderr
    assert not pack.exists()
    done = run(*command)
    assert done.returncode == 0, done.stderr
    assert "alignment: kept from an earlier run" in done.stderr
    assert not (tmp_path / "pack.work").exists()
    test = toy_corpus.write(tmp_path, "test", 30, 2)
    assert run("translate", "--model", pack, *PAIR, "-i", test[0]).stdout == test[1].read_text()
    best = translations_of(load_model(pack), "dog")[0]
    assert (best.word, best.links) == ("chien", train[0].read_text().count("dog"))
    assert best.probability == pytest.approx(1)


def test_distill(tmp_path, t5_small):
    english, _ = toy_corpus.write(tmp_path, "documents", 120)
    done = run("distill", english, *PAIR, "-o", tmp_path / "pack")
    assert done.returncode == 0, done.stderr
    assert translations_of(load_model(tmp_path / "pack"), "garden")[0].word == "jardin"


def test_align(tmp_path):
    corpus = list(toy_corpus.pairs(300))
    links = "".join(
        " ".join(f"{i}-{j}" for i, j in sorted(each)) + "\n" for *_, each in corpus[:20]
    )
    for name, text in zip("ab", zip(*corpus, strict=True), strict=False):
        (tmp_path / name).write_text("".join(f"{line[:-1]}\n" for line in text))
    (tmp_path / "gold").write_text(links)
    done = run("align", "a", "b", "--gold", "gold", cwd=tmp_path)
    assert done.stdout.startswith(links)
    assert (done.stdout.count("\n"), done.stderr[:9]) == (300, "AER 0.00%")
    (tmp_path / "gold").write_text("0-0\n0-40\n")
    assert (
        "line 2: 0-40 is not a link"
        in run("align", "a", "b", "--gold", "gold", cwd=tmp_path).stderr
    )


def test_evaluate_equals_sacrebleu(tmp_path):
    references = [french for _, french, _ in toy_corpus.pairs(200)]
    good = [line.replace("chien", "loup") for line in references]
    poor = [line.replace("le ", "un ") for line in good]
    for name, lines in (
        ("references", references),
        ("good", good),
        ("poor", poor),
        ("short", good[1:]),
    ):
        (tmp_path / name).write_bytes(("\ufeff" + "\r\n".join(lines)).encode())
    done = run("evaluate", "good", "references", "--baseline", "poor", "--json", cwd=tmp_path)
    _, _, bleu, chrf = map(json.loads, done.stdout.splitlines())
    expected = sacrebleu.BLEU().corpus_score(good, [references], n_bootstrap=1000)
    assert [bleu["value"], bleu["mean"], bleu["margin"]] == pytest.approx(
        [expected.score, expected._mean, expected._ci]
    )
    assert chrf["value"] == pytest.approx(sacrebleu.corpus_chrf(good, [references]).score)
    assert bleu["p_value"] < 0.01
    same = run("evaluate", "good", "references", "poor", "--baseline", "good", cwd=tmp_path).stdout
    assert f"good: BLEU {sacrebleu.corpus_bleu(good, [references, poor]).score:.2f}" in same
    assert "p = 1.0000" in same
    assert "has 199 lines" in run("evaluate", "short", "references", cwd=tmp_path).stderr
