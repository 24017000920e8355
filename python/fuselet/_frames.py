"""From a camera's frame to a model's input, in one pass."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ._calls import MOST_PLANS
from ._core import Error, Frame, FromFrame
from ._operands import Parameters, pack, parameters

Numbers = float | Sequence[float] | None
KEYWORDS = ("fit", "mean", "std", "layout", "antialias", "fill", "bgr")


@functools.lru_cache(MOST_PLANS)
def _converter(
    size: tuple[int, ...],
    channels: int,
    dtype: np.dtype[Any],
    output: Parameters,
    values: tuple[Any, ...],
    *options: Any,
) -> FromFrame:
    keywords = dict(zip(KEYWORDS, values, strict=True))
    if len(size) != 2:
        raise Error(f"the size is (height, width), not {size}")
    shape = (1, channels, *size) if keywords["layout"] == "nchw" else (1, *size, channels)
    return FromFrame(dtype, shape, output, keywords, *options)


def _hashable(values: Any) -> Any:
    return tuple(np.ravel(values).tolist()) if isinstance(values, (list, np.ndarray)) else values


def from_frame(
    frame: Any,
    size: Sequence[int],
    format: str = "nv12",
    region: Sequence[float] | None = None,
    fit: str = "letterbox",
    mean: Numbers = None,
    std: Numbers = None,
    layout: str = "nchw",
    *,
    angle: float = 0.0,
    mirrored: bool = False,
    matrix: str = "bt601",
    full_range: bool = False,
    antialias: bool = False,
    fill: int | Sequence[int] = 0,
    bgr: bool = False,
    channels: int = 3,
    dtype: DTypeLike = np.float32,
    output: tuple[Any, ...] | None = None,
    out: Any = None,
    with_transform: bool = False,
    backend: str = "cpu",
    threads: int | None = None,
    strict: bool = False,
    device: int | str | None = None,
) -> Any:
    """A batch of one picture of this (height, width), as (pixel - mean) / std. See docs/frames.md.

    `frame` is an array, a tuple of planes or a fuselet.Frame. A region is (x, y, width, height).
    """
    if not isinstance(frame, Frame):
        frame = Frame(frame, format, region, angle, mirrored, matrix, full_range)
    elif region is not None or angle or mirrored:
        raise Error("a Frame has its own region, so give that when you make it")
    wanted = parameters(*output) if output else None
    values = (fit, _hashable(mean), _hashable(std), layout, antialias, _hashable(fill), bgr)
    options = (backend, threads or 0, strict, "" if device is None else str(device))
    converter = _converter(tuple(size), channels, np.dtype(dtype), wanted, values, *options)
    tensor = pack(converter.run(frame, out), wanted)
    return (tensor, frame.transform(size, fit)) if with_transform else tensor
