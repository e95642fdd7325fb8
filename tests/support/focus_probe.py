"""Compares the focus that decoding reports with the attention weights that alignment reads."""

import numpy as np

from dragoman.neural.model.ops import Capacity, Inputs, Row
from dragoman.neural.model.transformer import Transformer


def focus_error(architecture, ops, length=19, words=(2, 17)):
    tokens = np.random.default_rng(0).integers(3, 50, length).tolist()
    model = Transformer(architecture, ops, Capacity(64, 4, 256), slots=256)
    model.encode(Inputs([Row(t, i, i, 0, length) for i, t in enumerate(tokens)], range(length)))
    rows = [
        Row(t, i, length + i, length, i + 1, 0, length, *words) for i, t in enumerate(tokens[:3])
    ]
    inputs = Inputs(rows, range(length + 3), 1)
    reported = model.decode(inputs).focus
    weights = model.cross_attention(inputs)[:, :length]
    return np.abs(weights[:, slice(*words)].sum(1) / weights.sum(1) - reported).max()
