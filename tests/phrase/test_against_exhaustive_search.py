import math
import random
from collections import Counter

import numpy as np
import pytest

from dragoman.base.errors import SetupError
from dragoman.phrase import marginal
from dragoman.phrase.decoder import Decoder
from dragoman.phrase.formats import load_model
from dragoman.phrase.formats.arpa import read_arpa
from dragoman.phrase.language_model import build_language_model, sentence_probability
from dragoman.phrase.search.minimum_risk import expected_bleu
from dragoman.phrase.vocabulary import VocabularyBuilder
from support.phrase_models import SOURCE, TARGET, Arpa, JoshuaModel, MosesModel, spell


def decoder(path, **search):
    model = load_model(path)
    return Decoder(model, model.description.search.but(**search))


def check_n_best(found, best_scores, count):
    assert [t.score for t in found] == pytest.approx(
        sorted(best_scores.values())[::-1][:count], abs=1e-3
    )
    assert len({tuple(t.words) for t in found}) == len(found)
    for translation in found:
        assert translation.score == pytest.approx(best_scores[tuple(translation.words)], abs=1e-3)
        rescored = translation.feature_vector @ translation.model.description.weights
        assert translation.score == pytest.approx(rescored, abs=1e-3)


@pytest.mark.parametrize("order", range(1, 8))
@pytest.mark.parametrize("unknown", [True, False])
def test_the_language_model_backs_off_as_arpa_says(tmp_path, order, unknown):
    rng, words = random.Random(order), VocabularyBuilder()
    arpa = Arpa(rng, order, unknown)
    lm = build_language_model(read_arpa(arpa.write(tmp_path / "lm"), words))
    listed = [[word for word in ngram if word in TARGET] for ngram in arpa.entries]
    for _ in range(300):
        sentence = [
            *rng.choice(listed),
            *rng.choices([*TARGET, "?"], k=rng.randint(0, 3)),
            *rng.choice(listed),
        ]
        found = sentence_probability(lm, words.add_all(sentence))
        assert found == pytest.approx(arpa.sentence(sentence), abs=1e-4)


@pytest.mark.parametrize("search", ["stack", "monotone", "swap"])
@pytest.mark.parametrize("seed", range(8))
def test_phrase_searches_with_no_pruning(tmp_path, seed, search):
    rng = random.Random(seed)
    model = MosesModel(tmp_path, seed, limit=[2, 3, 4, 9][seed % 4], early=seed % 3 == 0)
    ours = decoder(model.ini, algorithm=search)
    for length in 1, 3, 5:
        words = rng.choices([*SOURCE, *SOURCE, "?"], k=length)
        scored = [(model.score(words, d), spell(d)) for d in model.derivations(words, search)]
        best_scores = {output: score for score, output in sorted(scored)}
        for count in 1, 40:
            check_n_best(found := ours.decode(words, count), best_scores, count)
        for each in found:
            derivation = [
                (*p[:2], tuple(each.words[p.target_start : p.target_end])) for p in each.phrases
            ]
            assert model.score(words, derivation) == pytest.approx(each.score, abs=1e-3)
            assert each.links == sorted((p[0], p[2]) for p in each.phrases if p[3] > p[2])
            assert sorted(each.unknown) == [i for i, word in enumerate(words) if word == "?"]


@pytest.mark.parametrize("seed", range(12))
def test_chart_with_no_pruning(tmp_path, seed):
    rng, model = random.Random(seed), JoshuaModel(tmp_path, seed)
    ours = decoder(model.config)
    for length in 1, 3, 5:
        words = rng.choices([*SOURCE, *SOURCE, "?"], k=length)
        best_scores = model.translations(words)
        for count in 1, 40:
            check_n_best(found := ours.decode(words, count), best_scores, count)
        for each in found:
            passed = [(words[s], each.words[t]) for s, t in each.links if s in each.unknown]
            assert passed == [(words[s], words[s]) for s in sorted(each.unknown)]


@pytest.mark.parametrize("seed", range(8))
def test_sampled_frequencies_match_the_exact_posterior(tmp_path, seed):
    model = MosesModel(
        tmp_path, seed, limit=[2, 3, 9][seed % 3], early=seed % 2, options=1 + seed % 2
    )
    words, posterior = random.Random(seed).choices(SOURCE, k=4), Counter()
    for derivation in model.derivations(words):
        posterior[spell(derivation)] += math.exp(0.5 * model.score(words, derivation))
    ours = decoder(model.ini, algorithm="mcmc", samples=60_000, posterior_scale=0.5)
    found = {tuple(each.words): each.probability for each in ours.decode(words, 10**6)}
    assert found.keys() <= posterior.keys()
    assert list(found.values()) == sorted(found.values(), reverse=True)
    errors = [
        abs(found.get(output, 0) - mass / posterior.total()) for output, mass in posterior.items()
    ]
    assert max(errors) < 0.012
    assert sum(errors) / 2 < 0.04


def test_the_sampler_reaches_a_phrase_that_has_no_halves(tmp_path):
    lines = ["a ||| x ||| 0", "b ||| y ||| 0", "c ||| z ||| 0", "a b c ||| w ||| -0.001"]
    (tmp_path / "table").write_text("\n".join(lines))
    ours = decoder(tmp_path / "table", algorithm="mcmc", distortion_limit=0, samples=4000)
    assert [each.probability for each in ours.decode(list("abc"), 9)] == pytest.approx(
        [0.5] * 2, abs=0.04
    )


def test_the_sampler_is_seeded_and_can_choose_by_risk(tmp_path):
    ini, words = MosesModel(tmp_path, 1).ini, list("abcdab")

    def drawn(**search):
        found = decoder(ini, algorithm="mcmc", samples=90, **search).decode(words, 90)
        return [(tuple(each.words), each.probability) for each in found]

    assert drawn(seed=3) == drawn(seed=3) != drawn(seed=4)
    by_risk = drawn(minimum_risk=True)
    assert sorted(by_risk) == sorted(drawn())
    gains = expected_bleu(*zip(*by_risk, strict=True))
    assert gains[0] == pytest.approx(max(gains))
    assert np.argmax(expected_bleu(["q", "abcde", "abcdf", "abcdg"], [0.31, 0.25, 0.22, 0.22])) == 1


@pytest.mark.parametrize("seed", range(4))
def test_a_translations_score_sums_over_all_its_derivations(tmp_path, seed):
    model, words, sums = MosesModel(tmp_path, seed, limit=9), ["a", "?", "b", "a"], Counter()
    for derivation in model.derivations(words):
        pairs = [model.table[tuple(words[s:e])][t][0] for s, e, t in derivation if t != ("?",)]
        sums[spell(derivation)] += math.prod(
            p ** model.weights[4] * q ** model.weights[5] for p, q in pairs
        )
    ours = decoder(model.ini)
    for output, total in list(sums.items())[::5]:
        expected = model.lm.sentence(output), math.log10(total)
        assert marginal.score_translation(ours, words, output) == pytest.approx(expected, abs=1e-4)
    assert marginal.score_translation(ours, words, ["never"]).translation_model == -math.inf


def test_limits_from_both_sides(tmp_path):
    ours = decoder(MosesModel(tmp_path, 0, limit=63).ini, pop_limit=5)
    words = random.Random(0).choices(SOURCE, k=1000)
    for translation in ours.decode(words, 3):
        assert sorted(i for p in translation.phrases for i in range(*p[:2])) == list(range(1000))
        assert translation.score == pytest.approx(
            translation.feature_vector @ ours.model.description.weights, abs=0.01
        )
    assert ours.decode([])[0].words == []
    with pytest.raises(SetupError, match="1001 words"):
        ours.decode([*words, "a"])
    with pytest.raises(SetupError, match="2,000,000 steps"):
        marginal.score_translation(ours, ["?"] * 40, ["?"] * 40)
    with pytest.raises(SetupError, match="chart cannot search a phrase model"):
        decoder(tmp_path / "moses.ini", algorithm="chart")
    chart = decoder(JoshuaModel(tmp_path, 0).config, pop_limit=20)
    assert chart.decode(["<s>", "</s>", *words[:198]], 2)[0].words[:2] == ["<s>", "</s>"]
    with pytest.raises(SetupError, match="201 words"):
        chart.decode(words[:201])
