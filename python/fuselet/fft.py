"""Fourier transforms with the arguments and defaults of scipy.fft, and a backend for that."""

import functools
import operator
import os
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._calls import MOST_PLANS
from ._core import Function
from ._operands import as_array

__all__ = ["fft", "fft2", "ifft", "ifft2", "irfft", "irfft2", "rfft", "rfft2"]

_Sizes = int | Sequence[int] | None


def _threads(workers: int | None) -> int:
    if workers is None:
        return 1
    cores = os.cpu_count() or 1
    if workers == 0 or workers < -cores:
        raise ValueError(f"workers must be positive, or from -1 to {-cores}, but is {workers}")
    return min(workers, cores) if workers > 0 else cores + 1 + workers


@functools.lru_cache(MOST_PLANS)
def _function(
    dtype: np.dtype[Any],
    shape: tuple[int, ...],
    axis: int,
    length: int | None,
    norm: str | None,
    threads: int,
    inverse: bool,
    real: bool,
) -> Function:
    if not -len(shape) <= axis < len(shape):
        raise IndexError(f"there is no axis {axis} among {len(shape)}")
    if length is None:
        length = 2 * (shape[axis] - 1) if real and inverse else shape[axis]
    if length < 1:
        raise ValueError(f"invalid number of data points ({length}) specified")
    fields = {
        "axis": axis,
        "inverse": inverse,
        "real": real,
        "length": length,
        "norm": norm or "backward",
    }
    return Function("Fft1d", fields, ((dtype, shape, None),), None, "cpu", threads, False, "")


def _transform(
    x: ArrayLike,
    lengths: Sequence[int] | None,
    axes: Sequence[int],
    norm: str | None,
    workers: int | None,
    plan: None,
    *,
    inverse: bool,
    real: bool,
) -> NDArray[Any]:
    """`real` applies to the last of `axes`."""
    if plan is not None:
        raise NotImplementedError("a precomputed plan is not supported")
    if norm not in (None, "backward", "ortho", "forward"):
        raise ValueError(f'norm must be "backward", "ortho" or "forward", but is {norm!r}')
    array = as_array(x)
    if array.dtype.kind not in "fc":
        array = array.astype(np.float64)
    elif real and not inverse and array.dtype.kind == "c":
        raise TypeError("x must be a real sequence")
    threads = _threads(workers)
    last = len(axes) - 1
    for turn in range(len(axes)) if real and inverse else range(last, -1, -1):
        axis, length = (
            operator.index(axes[turn]),
            None if lengths is None else operator.index(lengths[turn]),
        )
        array = _function(
            array.dtype, array.shape, axis, length, norm, threads, inverse, real and turn == last
        ).run([array])
    return array


def _transform_axes(
    x: ArrayLike, s: _Sizes, axes: _Sizes, *arguments: Any, inverse: bool, real: bool
) -> NDArray[Any]:
    array = as_array(x)
    lengths = None if s is None else np.ravel(s).tolist()
    count = array.ndim if lengths is None else len(lengths)
    chosen = list(range(-count, 0)) if axes is None else np.ravel(axes).tolist()
    if not all(-array.ndim <= axis < array.ndim for axis in chosen):
        raise ValueError("axes exceeds dimensionality of input")
    if len({axis % array.ndim for axis in chosen}) < len(chosen):
        raise ValueError("all axes must be unique")
    if real and not chosen:
        raise ValueError("at least 1 axis must be transformed")
    if lengths is not None:
        if len(lengths) != len(chosen):
            raise ValueError("s and axes must have the same length")
        lengths = [
            array.shape[axis] if n == -1 else n for n, axis in zip(lengths, chosen, strict=True)
        ]
    return _transform(array, lengths, chosen, *arguments, inverse=inverse, real=real)


def fft(
    x: ArrayLike,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    *,
    plan: None = None,
) -> NDArray[Any]:
    lengths = None if n is None else (n,)
    return _transform(x, lengths, (axis,), norm, workers, plan, inverse=False, real=False)


def ifft(
    x: ArrayLike,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    *,
    plan: None = None,
) -> NDArray[Any]:
    lengths = None if n is None else (n,)
    return _transform(x, lengths, (axis,), norm, workers, plan, inverse=True, real=False)


def rfft(
    x: ArrayLike,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    *,
    plan: None = None,
) -> NDArray[Any]:
    lengths = None if n is None else (n,)
    return _transform(x, lengths, (axis,), norm, workers, plan, inverse=False, real=True)


def irfft(
    x: ArrayLike,
    n: int | None = None,
    axis: int = -1,
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    *,
    plan: None = None,
) -> NDArray[Any]:
    lengths = None if n is None else (n,)
    return _transform(x, lengths, (axis,), norm, workers, plan, inverse=True, real=True)


def fft2(
    x: ArrayLike,
    s: _Sizes = None,
    axes: _Sizes = (-2, -1),
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    *,
    plan: None = None,
) -> NDArray[Any]:
    return _transform_axes(x, s, axes, norm, workers, plan, inverse=False, real=False)


def ifft2(
    x: ArrayLike,
    s: _Sizes = None,
    axes: _Sizes = (-2, -1),
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    *,
    plan: None = None,
) -> NDArray[Any]:
    return _transform_axes(x, s, axes, norm, workers, plan, inverse=True, real=False)


def rfft2(
    x: ArrayLike,
    s: _Sizes = None,
    axes: _Sizes = (-2, -1),
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    *,
    plan: None = None,
) -> NDArray[Any]:
    return _transform_axes(x, s, axes, norm, workers, plan, inverse=False, real=True)


def irfft2(
    x: ArrayLike,
    s: _Sizes = None,
    axes: _Sizes = (-2, -1),
    norm: str | None = None,
    overwrite_x: bool = False,
    workers: int | None = None,
    *,
    plan: None = None,
) -> NDArray[Any]:
    return _transform_axes(x, s, axes, norm, workers, plan, inverse=True, real=True)


# With these two, scipy.fft.set_backend takes this module.
__ua_domain__ = "numpy.scipy.fft"


def __ua_function__(method: Callable[..., Any], args: Any, kwargs: Any) -> Any:
    dtype = as_array(args[0] if args else kwargs["x"]).dtype
    if method.__name__ not in __all__ or dtype in (np.longdouble, np.clongdouble):
        return NotImplemented
    return globals()[method.__name__](*args, **kwargs)
