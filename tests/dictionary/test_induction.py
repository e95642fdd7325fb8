import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st

from dragoman.base.errors import SetupError
from dragoman.training.dictionary import dynamax
from dragoman.training.dictionary.induction import Language, induce
from dragoman.training.dictionary.pairs import Pair, merge
from dragoman.training.dictionary.vectors import Vectors


def jaccard(x, y):
    universe = np.vstack([x, y])
    first, second = (np.maximum((each @ universe.T).max(0), 0) for each in (x, y))
    return np.minimum(first, second).sum() / np.maximum(first, second).sum()


def reference(source, target, k):
    def stacked(language):
        shares = language.probabilities or {}
        weighted = {
            word: vector.astype(float) * 0.001 / (0.001 + shares.get(word, 0))
            for word, vector in zip(language.vectors.words, language.vectors.matrix, strict=True)
        }
        return [np.array([weighted[word] for word in each.split()]) for each in language.phrases]

    def best(queries, candidates):
        means = np.array([each.mean(0) / np.linalg.norm(each.mean(0)) for each in candidates])
        for query in queries:
            top = sorted(np.argsort(-means @ query.mean(0), kind="stable")[:k])
            yield max(((j, jaccard(query, candidates[j])) for j in top), key=lambda each: each[1])

    first, second = stacked(source), stacked(target)
    forward, backward = list(best(first, second)), list(best(second, first))
    return [
        Pair(source.phrases[i], target.phrases[j], score)
        for i, (j, score) in enumerate(forward)
        if backward[j][0] == i and score > 0
    ]


def seeded(seed, count, longest=3, weighted=False):
    """No two phrases have the same set of words, which would tie."""
    rng = np.random.default_rng(seed)
    words = [f"w{number}" for number in range(30)]
    vectors = Vectors(words, rng.normal(size=(30, 12)).astype(np.float32))
    drawn = (rng.choice(words, rng.integers(1, longest + 1)) for _ in range(count))
    phrases = list({frozenset(each): " ".join(each) for each in drawn}.values())
    shares = dict(zip(words[:25], rng.uniform(0, 0.005, 25), strict=True))
    return Language(vectors, phrases, shares if weighted else None)


def assert_same(found, expected):
    assert [pair[:2] for pair in found] == [pair[:2] for pair in expected]
    assert [p.score for p in found] == pytest.approx([p.score for p in expected], abs=1e-5)


def language(phrases, **vectors):
    return Language(Vectors(list(vectors), np.array(list(vectors.values()), np.float32)), phrases)


@settings(max_examples=25)
@given(
    st.integers(0, 999),
    st.tuples(st.integers(1, 40), st.integers(1, 40)),
    st.sampled_from([1, 2, 5, 20, 5000]),
    st.integers(1, 6),
    st.booleans(),
)
def test_it_agrees_with_plain_numpy(seed, counts, k, longest, weighted):
    source, target = (seeded(seed + 1000 * i, counts[i], longest, weighted) for i in (0, 1))
    words = [set(" ".join(side.phrases).split()) for side in (source, target)]
    assume(not weighted or all(each & source.probabilities.keys() for each in words))
    assert_same(induce(source, target, k, threads=1), reference(source, target, k))


def test_blocks_and_threads_change_nothing(monkeypatch):
    source, target = seeded(1, 200, weighted=True), seeded(2, 150, weighted=True)
    monkeypatch.setattr(dynamax, "_PRODUCTS_AT_ONCE", 300)
    monkeypatch.setattr(dynamax, "_COSINES_AT_ONCE", 500)
    expected = reference(source, target, 10)
    assert len(expected) > 10
    assert_same(induce(source, target, 10, threads=3), expected)


@pytest.mark.parametrize("deviations", [3, -1.5])
def test_a_guess_from_a_sample_changes_nothing_even_if_too_high(monkeypatch, deviations):
    source, target = seeded(1, 150, longest=5), seeded(2, 200, longest=5)
    monkeypatch.setattr(dynamax, "_SAMPLE_STRIDE", 2)
    monkeypatch.setattr(dynamax, "_DEVIATIONS", deviations)
    assert_same(induce(source, target, 6, threads=1), reference(source, target, 6))


def test_the_recipe_merges_the_joint_dictionary_and_one_for_each_length():
    sides = seeded(3, 80), seeded(4, 80)
    joint, others = reference(*sides, 7), []
    for n in range(3):
        some = (s._replace(phrases=[p for p in s.phrases if p.count(" ") == n]) for s in sides)
        others.append(reference(*some, 7))
    found = induce(*sides, 7, by_length=True)
    assert len(found) > len(joint)
    assert_same(found, merge(joint, *others))


@pytest.mark.parametrize("factor", [1e-30, 1e30])
def test_the_size_of_the_numbers_changes_nothing(factor):
    sides = seeded(5, 30), seeded(6, 30)
    scaled = (
        s._replace(vectors=Vectors(s.vectors.words, s.vectors.matrix * factor)) for s in sides
    )
    assert_same(induce(*scaled, 5), reference(*sides, 5))


@pytest.mark.parametrize("k", [1, 2, 3])
def test_a_tie_goes_to_the_phrase_listed_first(k):
    source = language(["b a", "a b"], a=[1, 0.1], b=[0.3, 1])
    target = language(["y", "x y", "y x"], x=[1, 0], y=[0.2, 1])
    assert [pair[:2] for pair in induce(source, target, k)] == [("b a", "x y")]


def test_unusable_phrases_are_skipped_and_counted(caplog):
    listed = ["a", "gone", "b", "a gone", "a", "zero", "a anti", "zero c"]
    source = language(listed, a=[1, 0, 0], b=[0, 1, 0], c=[0, 0, 1], zero=[0] * 3, anti=[-1, 0, 0])
    target = language(["x", "y", "z"], x=[1, 0, 0], y=[0, 1, 0], z=[0, 0, 1])
    assert induce(source, target) == [("a", "x", 1), ("b", "y", 1), ("zero c", "z", 1)]
    for count, reason in (1, "repeated"), (2, "with a word that has no"), (2, "with a zero vector"):
        assert f"Skipped {count} source phrases: {reason}" in caplog.text


def test_phrases_with_nothing_in_common_are_no_pair():
    assert induce(language(["a"], a=[1, 0]), language(["x"], x=[-1, 0])) == []


@pytest.mark.parametrize(
    ("target", "k", "message"),
    [
        (language(["x"], x=[1, 0, 0]), 1, "2 dimensions in the vectors but 3"),
        (language(["X"], x=[1, 0]), 1, "No target phrase has all its words"),
        (language(["x"], x=[0, 0]), 1, "Every target phrase has a zero vector"),
        (language(["x"], x=[1, 0]), 0, "k is 0"),
        (language(["x"], x=[1, 0])._replace(probabilities={"x": 1}), 1, "give both, or neither"),
    ],
)
def test_refusals(target, k, message):
    with pytest.raises(SetupError, match=message):
        induce(language(["a"], a=[1, 0]), target, k)


PAIRS = st.lists(st.builds(Pair, st.sampled_from("abcde"), st.sampled_from("vwxyz")), max_size=6)


@given(PAIRS, PAIRS, PAIRS)
def test_merging_adds_a_pair_only_if_both_its_sides_are_new(first, second, third):
    expected = list(first)
    for pair in second + third:
        if all(pair.source != old.source and pair.target != old.target for old in expected):
            expected.append(pair)
    assert merge(first, second, third) == expected
