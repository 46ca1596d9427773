"""Activation functions on vectors."""

import math
from typing import Any

from .jit import inlined
from .simd import exp2, fabs, where

_LOG2_E = math.log2(math.e)


@inlined
def exp(x: Any) -> Any:
    return exp2(x * _LOG2_E)


@inlined
def normal(z: Any) -> Any:
    """The normal distribution's Φ(z) and density, to 1e-7: Abramowitz and Stegun's 26.2.17."""
    negative = z < 0
    density = exp2(z * z * -0.7213475204444817) * 0.3989422804014327
    t = 1.0 / (fabs(z) * 0.2316419 + 1.0)
    tail = density * t * ((((t * 1.330274429 - 1.821255978) * t + 1.781477937) * t - 0.356563782) * t + 0.319381530)
    return where(negative, tail, 1.0 - tail), density


@inlined
def tanh(x: Any) -> Any:
    """To an absolute error of 2e-7."""
    return 1.0 - 2.0 / (exp2(x * (2 * _LOG2_E)) + 1.0)


@inlined
def softplus(x: Any) -> Any:
    """log(1 + e^x) and its slope. The logarithm is 2 atanh(t) with t <= 1/3, whose series is done after six terms."""
    small = exp(fabs(x) * -1.0)
    t = small / (small + 2.0)
    s = t * t
    log = t * (((((s * (2 / 11) + 2 / 9) * s + 2 / 7) * s + 2 / 5) * s + 2 / 3) * s + 2.0)
    share = small / (small + 1.0)
    return where(x > 0, x + log, log), where(x > 0, 1.0 - share, share)


@inlined
def sigmoid(x: Any) -> Any:
    return 1.0 / (exp2(x * -_LOG2_E) + 1.0)
