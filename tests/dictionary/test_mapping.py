import numpy as np
import pytest

from dragoman.base.errors import SetupError
from dragoman.training.dictionary import mapping
from dragoman.training.dictionary.mapping import MappingSettings, map_vectors, precision_at_1
from dragoman.training.dictionary.pairs import Pair
from dragoman.training.dictionary.vectors import Vectors


def rotated(noise, alike=0):
    """Two languages with one shape, and their true dictionary."""
    rng = np.random.default_rng(0)
    points, rotation = rng.normal(size=(400, 16)), np.linalg.qr(rng.normal(size=(16, 16)))[0]
    truth = [Pair(f"s{n}", f"{'t' if n >= alike else 's'}{n}") for n in range(400)]
    order = rng.permutation(400)
    moved = (points + noise * rng.normal(size=points.shape)) @ rotation
    source = Vectors([pair.source for pair in truth], points.astype(np.float32))
    return source, Vectors([truth[n].target for n in order], moved[order].astype("f4")), truth


def test_procrustes_finds_the_rotation():
    source, target, truth = rotated(0)
    x, y = map_vectors(source, target, truth[:30], MappingSettings(rounds=0))
    assert x.matrix == pytest.approx(y.matrix[[y.rows[p.target] for p in truth]], abs=1e-4)


@pytest.mark.parametrize("alike", [0, 14])
def test_self_learning_makes_up_for_few_seeds(alike):
    source, target, truth = rotated(0.2, alike)
    seeds = None if alike else truth[:14]
    before, after = (
        precision_at_1(*map_vectors(source, target, seeds, MappingSettings(rounds=n)), truth[14:])
        for n in (0, 5)
    )
    assert before.right < 0.9 * before.covered
    assert after.right > 0.98 * after.covered


def test_precision_is_by_plain_csls_over_the_covered_words(monkeypatch):
    monkeypatch.setattr(mapping, "_COSINES_AT_ONCE", 3000)
    source, target, truth = rotated(0.8)
    x, y = map_vectors(source, target, truth[:100])
    cosines = x.matrix @ y.matrix.T
    csls = 2 * cosines - np.sort(cosines, 0)[-10:].mean(0)
    right = sum(y.words[j] == pair.target for j, pair in zip(csls.argmax(1), truth, strict=True))
    others = [Pair("S0", "t0"), Pair("s1", "absent"), Pair("absent", "t1")]
    assert 0 < right < 400
    assert precision_at_1(x, y, truth + others) == (right, 400, 401)


def test_a_zero_vector_stays_zero_and_matches_nothing():
    source, target, truth = rotated(0)
    target.matrix[target.rows["t399"]] = 0
    x, y = map_vectors(source, target, truth[:30])
    assert not y.matrix[y.rows["t399"]].any()
    assert precision_at_1(x, y, truth).right == 399


def test_no_usable_seeds():
    source, target, truth = rotated(0)
    with pytest.raises(SetupError, match="give a seed dictionary"):
        map_vectors(source, target)
    with pytest.raises(SetupError, match="the source and then the target"):
        map_vectors(target, source, truth)
