"""Turns the short forms that fuselet.functional takes into the fields of a descriptor."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from ._core import Error

# One for all axes, or one for each. Padding may also have two for each: before and after.
Sizes = int | Sequence[int]
# A name, ("clamp", min, max) or ("leaky_relu", slope).
Activation = str | tuple[Any, ...] | None


def sizes(given: Sizes, count: int = 1) -> tuple[int, ...]:
    return (given,) * count if isinstance(given, int | np.integer) else tuple(given)


def _sides(padding: Sizes, count: int) -> tuple[int, ...]:
    sides = sizes(padding, count)
    return tuple(side for side in sides for _ in range(2)) if len(sides) == count else sides


def activation_of(activation: Activation) -> tuple[Any, ...]:
    match activation:
        case None | str():
            return activation or "none", -math.inf, math.inf, 0.01
        case ("clamp", low, high):
            return "clamp", low, high, 0.0
        case ("leaky_relu", slope):
            return "leaky_relu", -math.inf, math.inf, slope
    raise Error(f'{activation!r} is not a name, ("clamp", min, max) or ("leaky_relu", slope)')


def convolution(
    count: int,
    stride: Sizes,
    padding: Sizes,
    dilation: Sizes,
    activation: Activation,
    fast_math: bool,
    layout: str,
) -> dict[str, Any]:
    return {
        "stride": sizes(stride, count),
        "padding": _sides(padding, count),
        "dilation": sizes(dilation, count),
        "activation": activation_of(activation),
        "fast_math": bool(fast_math),
        "layout": layout,
    }


def pooling(
    count: int,
    kind: str,
    size: Sizes,
    stride: Sizes | None,
    padding: Sizes,
    count_padding: bool,
    rounding: str,
    layout: str,
) -> dict[str, Any]:
    return {
        "kind": kind,
        "size": sizes(size, count),
        "stride": sizes(size if stride is None else stride, count),
        "padding": _sides(padding, count),
        "count_padding": bool(count_padding),
        "rounding": rounding,
        "layout": layout,
    }
