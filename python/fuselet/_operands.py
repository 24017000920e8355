"""What the functions take: arrays, DLPack tensors, numbers, and quantised arrays."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ._core import Error

Parameters = tuple[tuple[float, ...], tuple[int, ...], int] | None


@dataclass(frozen=True, eq=False)
class Quantized:
    """Integers that stand for scale * (array - zero_point), perhaps for each index of an axis."""

    array: Any
    scale: Any
    zero_point: Any = 0
    axis: int = 0


def parameters(scale: ArrayLike, zero_point: ArrayLike = 0, axis: int = 0) -> Parameters:
    try:
        scales, zero_points = np.broadcast_arrays(np.ravel(scale), np.ravel(zero_point))
    except ValueError as error:
        raise Error("the scales and the zero points differ in number") from error
    return tuple(scales.tolist()), tuple(zero_points.tolist()), axis


def as_array(value: Any) -> NDArray[Any]:
    if not isinstance(value, np.ndarray) and hasattr(value, "__dlpack__"):
        return np.from_dlpack(value)
    return np.asarray(value)


def unpack(value: Any) -> tuple[NDArray[Any], Parameters]:
    if not isinstance(value, Quantized):
        return as_array(value), None
    array = as_array(value.array)
    axis = value.axis + array.ndim * (value.axis < 0)
    return array, parameters(value.scale, value.zero_point, axis)


def pack(array: NDArray[Any], given: Parameters) -> Any:
    if given is None:
        return array
    scales, zero_points, axis = given
    if len(scales) == 1:
        return Quantized(array, scales[0], zero_points[0])
    return Quantized(array, scales, zero_points, axis)
