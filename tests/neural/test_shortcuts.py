"""The estimated output layer, drafts and dropped beams, each beside the plain way."""

import math

import numba
import numpy as np
import pytest

from dragoman.neural.backends.cpu import compiler, sketch
from dragoman.neural.backends.cpu.vocabulary import quantize_rows
from dragoman.neural.model.layers import Linear, Matrix
from dragoman.neural.model.ops import Inputs, Row
from support.engines import neural_engine, outputs, translations
from support.log_probabilities import int8_ops

TEXTS = [
    "Schwarzenegger visited the Massachusetts Institute of Technology on Thursday.",
    "laparoscopic hernia repair risks",
    "The committee postponed its decision on unemployment insurance until March.",
    "Is it cheaper to take the night train, or should we fly on Tuesday morning?",
    "waterproof hiking boots",
]
WEIGHTS = {
    "normal": lambda rng, shape: rng.normal(size=shape),
    "uneven": lambda rng, shape: (
        (rng.normal(size=shape) + 3 * rng.normal(size=shape[1]))
        * rng.lognormal(0, 0.4, (shape[0], 1))
        * rng.lognormal(0, 1, shape[1])
    ),
    "heavy tails": lambda rng, shape: rng.standard_t(3, shape),
    "zero": lambda rng, shape: np.zeros(shape),
}


@pytest.mark.parametrize("features", [(), ("avx2",), ("avx2", "avx512bw")], ids=len)
def test_each_instruction_set_sums_the_entries_that_the_signs_choose(monkeypatch, features):
    if not compiler.cpu_features().issuperset(features):
        pytest.skip(f"this CPU has no {features[-1]}")
    monkeypatch.setattr(sketch, "cpu_features", lambda: features)
    rng, rows, inputs = np.random.default_rng(0), 3, 2 * sketch.INPUTS
    signs = rng.integers(256, size=(inputs // 8, sketch.TOKENS), dtype=np.uint8)
    tables = rng.integers(15, size=(rows, inputs // 4, 16), dtype=np.uint8)
    new_bytes, new_ints = compiler.scratch(numba.uint8), compiler.scratch(numba.int32)

    @numba.njit
    def summed(given):
        aligned, sums = new_bytes(len(given)), new_ints(rows * sketch.TOKENS)
        for i, each in enumerate(given):
            aligned[i] = each
        sketch._tile(rows, compiler.advance(aligned, inputs * 8), aligned, inputs, sums)
        return numba.carray(sums, (rows, sketch.TOKENS)).copy()

    by_token = signs.reshape(-1, 2, 16, 2).swapaxes(2, 3).reshape(signs.shape)
    chosen = np.stack([by_token & 15, by_token >> 4], 1).reshape(1, -1, sketch.TOKENS)
    expected = np.take_along_axis(tables, chosen, 2).sum(1)
    assert (summed(np.concatenate([signs.ravel(), tables.ravel()])) == expected).all()


@pytest.mark.parametrize("banned", [0, 3, 4000])
@pytest.mark.parametrize("pattern", WEIGHTS)
def test_the_best_token_is_found_from_its_sketch(pattern, banned):
    """With no structure for the estimate to find, and one outlier among the activations."""
    ops, rng, (count, width, rows) = int8_ops(2), np.random.default_rng(0), (9001, 136, 203)
    weights = WEIGHTS[pattern](rng, (count, width)).astype(np.float32)
    bias, penalty = rng.normal(size=count).astype(np.float32), np.zeros(count, np.float32)
    x = rng.normal(size=(rows, width)).astype(np.float32)
    x[::2, 5] *= 30
    x[0] = 0
    levels, scales = quantize_rows(weights)
    logits = 0.3 * x @ (levels * scales[:, None]).T + bias
    penalty[np.argsort(-logits[1])[:banned]] = -np.inf
    layer, given = Linear(Matrix(pattern, lambda: weights), bias, scale=0.3), []

    def forward():
        given.append(ops._floats(width))
        return ops.predict(given[0], layer, penalty)

    run = ops.capture(forward, rows, 1)
    given[0].array[:rows, :width] = x
    tokens, scores = map(np.array, run(Inputs([Row(0, 0, 0, 0, 0)] * rows, [], 4))[:2])
    ops.close()
    chosen, slack = np.take_along_axis(logits + penalty, tokens, 1), 0.001 * logits.std(1)
    assert ((logits + penalty).max(1) - chosen[:, 0] <= slack).all()
    assert (np.abs(np.diff(scores) - np.diff(chosen)) <= 2 * slack[:, None]).all()
    assert (scores <= 0).all()


def counting(engine):
    steps, decode = [], engine._transformer.decode
    engine._transformer.decode = lambda inputs, *more: (
        steps.append(len(inputs.rows)) or decode(inputs, *more)
    )
    return steps


@pytest.mark.parametrize("beam", [1, 4])
def test_drafts_save_steps_and_change_nothing(t5_small, beam):
    with neural_engine(t5_small, threads=2) as engine:
        steps = counting(engine)
        drafted, fewer = [outputs(engine, [text], beam=beam) for text in TEXTS], len(steps)
        engine._drafters = {"": None}
        assert [outputs(engine, [text], beam=beam) for text in TEXTS] == drafted
        assert fewer < len(steps) - fewer
        assert sorted(engine._slots._returned) == list(range(engine._slots._touched))


def test_dropping_hopeless_beams_saves_rows_and_keeps_n_best_whole(t5_small):
    with neural_engine(t5_small, threads=2) as engine:
        rows, engine._drafters = counting(engine), {"": None}
        pruned, fewer = translations(engine, TEXTS, beam=4), sum(rows)
        engine.margin, margin = math.inf, engine.margin
        whole = translations(engine, TEXTS, beam=4)
        assert fewer < 0.7 * (sum(rows) - fewer)
        assert sum(map(str.__eq__, pruned, whole)) >= 3
        expected, engine.margin = outputs(engine, TEXTS, beam=4, n_best=4), margin
        assert outputs(engine, TEXTS, beam=4, n_best=4) == expected
