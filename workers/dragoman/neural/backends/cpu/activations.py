"""Activation functions on vectors."""

from dragoman.native.compiling import inline
from dragoman.neural.backends.cpu.simd import Vector, absolute, exp, maximum, multiply_add, splat
from dragoman.neural.model.layers import Activation


@inline
def times_sigmoid(x: Vector, of: Vector) -> Vector:
    return x / (splat(1.0) + exp(splat(0.0) - of))


@inline
def _gelu(x: Vector) -> Vector:
    """With the normal tail from formula 26.2.17 of Abramowitz and Stegun."""
    size = absolute(x)
    t = splat(1.0) / multiply_add(size, splat(0.2316419), splat(1.0))
    series = multiply_add(t, splat(1.330274429), splat(-1.821255978))
    series = multiply_add(series, t, splat(1.781477937))
    series = multiply_add(series, t, splat(-0.356563782))
    series = multiply_add(series, t, splat(0.319381530))
    tail = series * t * exp(x * x * splat(-0.5)) * splat(0.3989422804014327)
    return maximum(x, splat(0.0)) - size * tail


@inline
def activate(x: Vector, activation: int) -> Vector:
    if activation == Activation.NONE:
        return x
    if activation == Activation.RELU:
        return maximum(x, splat(0.0))
    if activation == Activation.SILU:
        return times_sigmoid(x, x)
    if activation == Activation.GELU:
        return _gelu(x)
    cubic = x * multiply_add(x * x, splat(0.044715), splat(1.0))
    return times_sigmoid(x, cubic * splat(1.5957691216057308))
