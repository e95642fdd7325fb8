"""How a trained Transformer knows where a token is."""

import numpy as np
from numpy.typing import NDArray

from dragoman.neural.model.layers import Floats
from dragoman.neural.trained.description import REACH, WINDOW


def sinusoids(width: int) -> Floats:
    """[WINDOW, width]"""
    angles = np.outer(np.arange(WINDOW), 1000.0 ** (-np.arange(0, width, 2) / width))
    return np.hstack([np.sin(angles), np.cos(angles)]).astype(np.float32)


def bias_columns(distances: NDArray[np.int64]) -> NDArray[np.int64]:
    """Where a key's position, less its query's, is found in a table of attention biases."""
    return np.clip(distances, -REACH, REACH) + REACH
