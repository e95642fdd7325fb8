"""Moses' and Joshua's own regression tests, and the Hansard grader's scores."""

import re

import pytest

from dragoman.phrase.decoder import Decoder
from dragoman.phrase.formats import load_model
from dragoman.phrase.formats.moses_export import export_moses
from dragoman.phrase.formats.n_best import n_best_line
from dragoman.phrase.marginal import score_translation


def lines(path):
    return path.read_text().splitlines()


def numbers(text):
    return [float(each) for each in re.findall(r"(?<=[ =])-?\d+\.?\d*(?= |$)", " " + text)]


@pytest.fixture
def moses(data, monkeypatch):
    def load(name):
        folder = data / "moses/tests" / name
        monkeypatch.setenv("MODEL_PATH", str(data / "moses/models"))
        monkeypatch.setenv("TEST_PATH", str(folder))
        sentences = [line.split() for line in lines(folder / "to-translate.txt")]
        return (
            load_model(folder / "moses.ini"),
            sentences,
            (folder / "truth/results.txt").read_text(),
        )

    return load


@pytest.fixture
def joshua(data, tmp_path):
    def decode(config, source="input.txt", n_best=1):
        root = data / "joshua"
        text = re.sub(
            r"resources/\S*/lm\.gz", "resources/bn-en/hiero/lm.gz", (root / config).read_text()
        )
        (tmp_path / "config").write_text(text.replace("src/test/resources", str(root)))
        decoder, folder = Decoder(load_model(tmp_path / "config")), (root / config).parent
        found = [decoder.decode(line.split(), n_best) for line in lines(folder / source)]
        return found, lines(folder / "output.gold")

    return decode


@pytest.mark.parametrize(
    "name", ["phrase.early-distortion-cost.kenlm", "phrase.lexicalized-reordering"]
)
def test_moses(moses, name, tmp_path):
    model, sentences, truth = moses(name)
    export_moses(model, tmp_path / "exported")
    for each in model, load_model(tmp_path / "exported/moses.ini"):
        found = [Decoder(each).decode(sentence)[0] for sentence in sentences]
        assert [" ".join(t.words) for t in found] == re.findall(r"TRANSLATION_\d=(.*) \n", truth)
        scores = map(float, re.findall(r"SCORE_\d = (\S+)", truth))
        assert [t.score for t in found] == pytest.approx(list(scores), abs=0.01)


def test_moses_n_best(moses):
    model, sentences, truth = moses("phrase.early-distortion-cost.kenlm")
    for number, sentence in enumerate(sentences):
        expected = {}
        for line in re.findall(rf"TRANSLATION_{number}_NBEST_\d+=(.*)", truth):
            expected.setdefault(line.split(" ||| ")[0], line.split(" ||| "))
        found = [
            n_best_line(0, t, True, False).split(" ||| ")[1:]
            for t in Decoder(model).decode(sentence, 200)
        ]
        by_text = {fields[0]: fields for fields in found}
        for text, (_, _, score, *_) in expected.items():
            assert float(by_text[text][2]) == pytest.approx(float(score), abs=0.01)
        _, features, _, spans, _ = next(iter(expected.values()))
        assert numbers(found[0][1]) == pytest.approx(numbers(features), abs=0.01)
        assert (re.findall(r"\w+=", found[0][1]), found[0][3]) == (
            re.findall(r"\w+=", features),
            spans,
        )


def check_joshua_line(translation, text, features, score):
    assert " ".join(translation.words) == text
    assert translation.score == pytest.approx(float(score), abs=0.01, rel=1e-7)  # float32
    for name, value in re.findall(r"(\w+)=(\S+)", features):
        assert translation.features[name] == pytest.approx([float(value)], abs=0.01)


def test_joshua_four_gaps_in_the_older_syntax(joshua):
    for [found], gold in zip(*joshua("decoder/n-ary/joshua.config"), strict=True):
        score, text = gold.split(" ", 1)
        check_joshua_line(found, text, "", score)


def test_joshua_oov_list_and_unary_rules(joshua):
    for [found], gold in zip(*joshua("decoder/oov-list/joshua.config"), strict=True):
        check_joshua_line(found, *gold.split(" ||| "))


def test_joshua_k_best(joshua):
    [found], gold = joshua("kbest_extraction/joshua.config", n_best=3126)
    expected = {line.split(" ||| ")[1]: line.split(" ||| ")[1:] for line in gold if line}
    assert len(found) == len(expected)
    for translation in found:
        text, features, score = expected[" ".join(translation.words)]
        # The last line counts its unknown word as 1, though its total, like ours, uses -100.
        check_joshua_line(
            translation, text, features.replace("OOVPenalty=1.", "OOVPenalty=-100."), score
        )
    assert [t.score for t in found] == pytest.approx(
        [float(e[2]) for e in expected.values()], abs=0.01, rel=1e-7
    )


def test_joshua_phrase_decoder(joshua):
    [[found]], [gold] = joshua("phrase_decoder/config")
    _, text, *rest = gold.split(" ||| ")
    check_joshua_line(found, re.sub(r" \|\S+\|", "", text), *rest)
    assert [f"{p.source_start}-{p.source_end - 1}" for p in found.phrases] == re.findall(
        r"\|(\S+)\|", text
    )


def test_joshua_bengali(joshua):
    """The expected file runs its lists together; a line's words show where the next one starts."""
    found, gold = joshua("bn-en/hiero/joshua.config", "input.bn")
    ours, bests = [each for [each] in found], []

    def likeness(text, number):
        one, other = set(text.split()), set(ours[number].words if number < len(ours) else ())
        return len(one & other) / len(one | other)

    for score, text in (line.strip('"').split(" ", 1) for line in gold):
        if not bests or likeness(text, len(bests)) > max(likeness(text, len(bests) - 1), 0.3):
            bests.append((float(score), text))
    gains = []
    for translation, (score, text) in zip(ours, bests, strict=True):
        rescored = translation.feature_vector @ translation.model.description.weights
        assert rescored == pytest.approx(translation.score, abs=0.01)
        if rescored < score + 0.01:
            check_joshua_line(translation, text, "", score)
        else:
            gains.append(rescored - score)
    # Both searches prune, and in 21 sentences ours finds a slightly better derivation. Wrong
    # scores would raise more of them, or by more.
    assert (len(ours), len(gains)) == (100, 21)
    assert max(gains) < 3


def test_hansard_translation_model_scores(data):
    folder = data / "hansard-decoding"
    decoder = Decoder(load_model(folder / "tm"))
    pairs = list(zip(lines(folder / "input"), lines(folder / "known-tm-scores.tsv"), strict=True))
    for source, line in pairs:
        expected, translation = line.split("\t")
        scores = score_translation(decoder, source.split(), translation.split())
        assert scores.translation_model == pytest.approx(float(expected), abs=1e-5)
    assert len(pairs) == 48
