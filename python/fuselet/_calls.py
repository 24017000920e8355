"""Runs an operation through a cache of configured functions, or adds it to a graph."""

import functools
from collections.abc import Sequence
from typing import Any

import numpy as np

from . import _core
from ._builder import Tensor
from ._operands import Parameters, Quantized, as_array, pack, parameters, unpack

MOST_PLANS = 64


@functools.lru_cache(MOST_PLANS)
def configured(
    name: str, fields: tuple[tuple[str, Any], ...], inputs: Any, output: Parameters, *options: Any
) -> tuple[_core.Function, Parameters]:
    function = _core.Function(name, dict(fields), inputs, output, *options)
    return function, function.output()[2]


def _is_number(operand: Any) -> bool:
    return type(operand) in (bool, int, float)


def _real_type(operand: Any) -> np.dtype[Any]:
    if isinstance(operand, Quantized) or (isinstance(operand, Tensor) and operand._parameters):
        return np.dtype(np.float32)
    return operand.dtype if isinstance(operand, Tensor) else as_array(operand).dtype


def typed_numbers(operands: Sequence[Any]) -> Sequence[Any]:
    """With each Python number as an array of the other operands' type, or else of float32."""
    numbers = list(filter(_is_number, operands))
    if not numbers:
        return operands
    types = [_real_type(each) for each in operands if not _is_number(each)]
    dtype: np.dtype[Any] = types[0] if types else np.dtype(np.float32)
    if dtype.kind in "iu" and not all(
        np.iinfo(dtype).min <= n <= np.iinfo(dtype).max and n % 1 == 0 for n in numbers
    ):
        raise _core.Error(f"{dtype} cannot hold {numbers}")
    return [np.array(each, dtype) if _is_number(each) else each for each in operands]


def call(
    name: str,
    fields: dict[str, Any],
    operands: Sequence[Any],
    *,
    output: tuple[Any, ...] | None = None,
    backend: str = "cpu",
    threads: int | None = None,
    strict: bool = False,
    device: int | str | None = None,
) -> Any:
    wanted = parameters(*output) if output else None
    options = (backend, threads or 0, strict, "" if device is None else str(device))
    arrays, inputs = [], []
    for operand in operands:
        if isinstance(operand, Tensor):
            if options != ("cpu", 0, False, ""):
                raise _core.Error("in a graph, build() takes backend, threads, strict and device")
            return operand._graph._add(name, fields, operands, wanted)
        array, given = unpack(operand)
        arrays.append(array)
        inputs.append((array.dtype, array.shape, given))
    function, result = configured(name, tuple(fields.items()), tuple(inputs), wanted, *options)
    return pack(function.run(arrays), result)
