"""Each step against a slow, plain version of itself."""

import math
import random
from collections import Counter, defaultdict
from itertools import product

import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from dragoman.phrase.arrays import ragged
from dragoman.phrase.language_model import build_language_model, sentence_probability
from dragoman.phrase.tokenizers import JOINER, join_marked, mark_joins, word_pattern
from dragoman.phrase.vocabulary import BEGIN, END, UNKNOWN, VocabularyBuilder
from dragoman.training import extraction, kneser_ney, mira
from dragoman.training.alignment import aligner
from dragoman.training.alignment.files import Gold, compare, link_pairs
from dragoman.training.alignment.posteriors import Trellis, hmm
from dragoman.training.phrase_scores import read_rules, score_phrases
from dragoman.training.storage import Resources
from support import toy_corpus

RESOURCES = Resources(2, 10**9)


@given(st.text().filter(lambda text: JOINER not in text), st.sampled_from(["en", "fr", "zh"]))
def test_target_tokens_join_back_into_the_text(text, language):
    runs = [each for each in text.split() if each.isprintable()]
    tokens = [token for run in runs for token in mark_joins(word_pattern(language).findall(run))]
    assert join_marked(tokens) == " ".join(runs)


@pytest.mark.parametrize(
    ("language", "text", "tokens"),
    [
        (
            "en",
            "Mr. Lee's U.S. co-op paid $1,000.50...",
            "Mr. Lee 's U.S. co-op paid $ 1,000.50 ...",
        ),
        ("fr", "«L'eau» d’ici, a@b.org.", "« L' eau » d’ ici , a@b.org ."),
        ("zh", "他1990年到Paris。", "他 1990 年 到 Paris 。"),
    ],
)
def test_tokens(language, text, tokens):
    assert word_pattern(language).findall(text) == tokens.split()


def test_hmm_posteriors_equal_a_sum_over_all_alignments():
    rng, words, positions = np.random.default_rng(0), 4, 3
    table, null, jumps = (
        rng.uniform(0.1, 1, (5, 5)),
        rng.uniform(0.1, 1, 5),
        rng.uniform(0.1, 1, 11),
    )
    expected, total = np.zeros((words, positions)), 0.0
    for links in product(range(positions + 1), repeat=words):  # 0 is no link
        weight, at = 1.0, 0
        for word, link in enumerate(links):
            if link:
                reach = jumps[6 - at : 6 - at + positions]
                weight, at = (
                    weight * 0.8 * reach[link - 1] / reach.sum() * table[word, link - 1],
                    link,
                )
            else:
                weight *= 0.2 * null[word]
        weight *= jumps[5 + positions + 1 - at]
        total += weight
        expected += weight * (np.array(links)[:, None] == np.arange(1, positions + 1))
    trellis = Trellis(np.empty((6, 6)), np.empty((6, 6)), np.empty((4, 6)))
    numba.njit(lambda *given: hmm(*given))(
        table, null, words, positions, jumps, np.zeros(11), trellis
    )
    assert table[:words, :positions] == pytest.approx(expected / total, abs=1e-5)


def test_the_aligner_finds_crossing_links_whatever_the_threads(monkeypatch):
    monkeypatch.setattr(aligner, "_CHUNK_TOKENS", 500)
    corpus, words = [*toy_corpus.pairs(500), ("", "vide", set())], VocabularyBuilder()
    sides = [ragged(words.add_all(pair[i][:-1].lower().split()) for pair in corpus) for i in (0, 1)]
    found = {1: [], 3: []}
    for threads, links in found.items():
        aligner.align(*sides, lambda rows, links=links: links.extend(link_pairs(rows)), threads)
    assert found[1] == found[3]
    assert len(found[1]) == len(corpus)
    assert compare(found[1], [Gold(links, links) for *_, links in corpus]).error_rate < 0.01


def test_error_rate():
    gold = Gold({(0, 0), (1, 1)}, {(0, 0), (1, 1), (2, 2)})
    assert compare([[(0, 0), (2, 2), (3, 3)]], [gold]) == pytest.approx((1 - 3 / 5, 2 / 3, 1 / 2))


def random_aligned(seed, count):
    rng = random.Random(seed)
    sides = [
        [rng.choices(range(3, 7), k=rng.randint(1, 7)) for _ in range(count)] for _ in range(2)
    ]
    links = [
        [
            (i, j)
            for i, j in product(range(len(s)), range(len(t)))
            if rng.random() < 0.5 ** (1 + abs(i - j))
        ]
        for s, t in zip(*sides, strict=True)
    ]
    source, target = map(ragged, sides)
    flat = ragged(([x for link in row for x in link] for row in links), np.int16)
    lexical = (np.full(len(side.values), -0.5, np.float32) for side in (source, target))
    return extraction.Aligned(source, target, flat, *lexical), *sides, links


def plain_phrases(source, target, links, longest):
    corners = {*links, (-1, -1), (len(source), len(target))}
    for a, b, c, d in product(
        range(len(source)), range(len(source) + 1), range(len(target)), range(len(target) + 1)
    ):
        inside = [(a <= i < b, c <= j < d) for i, j in links]
        if (
            (True, True) in inside
            and all(x == y for x, y in inside)
            and max(b - a, d - c) <= longest
        ):
            tests = [((a - 1, c - 1), (b, c - 1)), ((b, d), (a - 1, d))]
            turns = [{(1, 0): 0, (0, 1): 1}.get((m in corners, s in corners), 2) for m, s in tests]
            yield tuple(source[a:b]), tuple(target[c:d]), 3 * turns[0] + turns[1]


def test_extraction_finds_exactly_the_consistent_pairs(monkeypatch):
    monkeypatch.setattr(extraction, "_OCCURRENCES_PER_TOKEN", 1)
    aligned, *corpus = random_aligned(0, 200)
    found = extraction.extract(aligned, 0, 200, 4)
    spelled = extraction.spell(aligned, found.place)
    ours = [
        (tuple(spelled.sources.row(i)), tuple(spelled.targets.row(i)), t)
        for i, t in enumerate(found.turns)
    ]
    assert Counter(ours) == Counter(
        p for each in zip(*corpus, strict=True) for p in plain_phrases(*each, 4)
    )
    assert len(set(found.source)) == len({source for source, _, _ in ours})


def test_phrase_scores_are_discounted_frequencies_and_pruning_keeps_the_commonest(tmp_path):
    aligned, *corpus = random_aligned(1, 1500)
    counts = Counter(p[:2] for each in zip(*corpus, strict=True) for p in plain_phrases(*each, 3))
    cuts, totals = kneser_ney.discounts(Counter(counts.values())), [Counter(), Counter()]
    for pair, count in counts.items():
        totals[0][pair[0]] += count
        totals[1][pair[1]] += count

    def scored(name, **limits):
        (tmp_path / name).mkdir()
        score_phrases(aligned, tmp_path / name, RESOURCES, 3, **limits)
        [(sources, rules)] = read_rules(aligned, tmp_path / name)
        assert np.exp(rules.reordering).reshape(-1, 3).sum(1) == pytest.approx(1, abs=1e-5)
        return {
            (tuple(sources.row(i)), tuple(rules.targets.row(i))): s
            for i, s in enumerate(rules.scores)
        }

    everything = scored("all", max_options=1000)
    assert everything.keys() == counts.keys()
    for (source, target), count in counts.items():
        kept = count - cuts[min(count, 3) - 1]
        expected = [
            math.log(kept / totals[1][target]),
            -len(source) / 2,
            math.log(kept / totals[0][source]),
            -len(target) / 2,
            -1 / count,
        ]
        assert everything[source, target][:5] == pytest.approx(expected, abs=1e-4)
    best = scored("best", max_options=2)
    for source in totals[0]:
        ranked = sorted(count for pair, count in counts.items() if pair[0] == source)
        assert sorted(counts[pair] for pair in best if pair[0] == source) == ranked[-2:]
    few = scored("few", max_options=1000, max_pairs=500)
    assert 300 < len(few) <= 500
    assert min(counts[pair] for pair in few) >= max(
        counts[pair] for pair in counts.keys() - few.keys()
    )


def plain_kneser_ney(sentences, order, floors):
    raw = Counter()
    for sentence in sentences:
        words = (BEGIN, *sentence, END)
        raw.update(words[i : i + n] for n in range(1, order + 1) for i in range(len(words) - n + 1))
    del raw[BEGIN,]
    before = Counter(ngram[1:] for ngram in raw)
    counts = {g: raw[g] if len(g) == order or g[0] == BEGIN else before[g] for g in raw}
    cuts = {
        n: kneser_ney.discounts(Counter(c for g, c in counts.items() if len(g) == n))
        for n in range(1, order + 1)
    }
    own = {
        g: c - cuts[len(g)][min(c, 3) - 1] for g, c in counts.items() if raw[g] > floors[len(g) - 1]
    }
    totals, spent = defaultdict(int), defaultdict(float)
    for ngram, count in counts.items():
        totals[ngram[:-1]] += count
        spent[ngram[:-1]] += own.get(ngram, 0)
    size = sum(len(ngram) == 1 for ngram in raw) + 1

    def probability(ngram):
        lower, total = probability(ngram[1:]) if len(ngram) > 1 else 1 / size, totals[ngram[:-1]]
        return (
            own.get(ngram, 0) / total + (1 - spent[ngram[:-1]] / total) * lower if total else lower
        )

    return probability


@pytest.mark.parametrize(("order", "floors"), [(2, (0, 0)), (3, (0, 0, 0)), (5, (0, 0, 1, 1, 1))])
def test_kneser_ney(tmp_path, order, floors):
    rng, vocabulary = random.Random(order), range(3, 60)
    text = [
        rng.choices(vocabulary, [1 / w**2 for w in vocabulary], k=rng.randint(1, 9))
        for _ in range(700)
    ]
    lm = build_language_model(
        kneser_ney.estimate(ragged(text[:600]), tmp_path, RESOURCES, order, floors)
    )
    probability, seen = (
        plain_kneser_ney(text[:600], order, floors),
        {w for s in text[:600] for w in s},
    )
    for sentence in text[550:]:
        words = (BEGIN, *(word if word in seen else UNKNOWN for word in sentence), END)
        expected = sum(
            math.log10(probability(words[: i + 1][-order:])) for i in range(1, len(words))
        )
        assert sentence_probability(lm, np.array(sentence, np.int32)) == pytest.approx(
            expected, abs=1e-4
        )
    history = (BEGIN, *text[0])[1 - order :]
    assert sum(probability((*history, word)) for word in [*seen, END, UNKNOWN]) == pytest.approx(1)


def test_mira_finds_the_feature_that_predicts_quality():
    rng = np.random.default_rng(0)
    features = rng.normal(size=(4000, 3))
    matches = np.clip(10 + 3 * features[:, [1]], 1, 20).repeat(4, axis=1)
    statistics = np.hstack([np.full((4000, 2), 20.0), matches, np.full((4000, 4), 20.0)])
    pool = mira.Pool(np.arange(0, 4001, 20), features, np.zeros(4000), statistics)
    weights = mira.optimize(pool, np.array([1.0, -1.0, 0.5]), rng)
    assert weights[1] > 5 * max(abs(weights[0]), abs(weights[2]))
