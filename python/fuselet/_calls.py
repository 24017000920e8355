"""Runs an operation through a cache of configured functions, or adds it to a graph."""

import functools
from collections.abc import Sequence
from typing import Any

from . import _core
from ._builder import Tensor
from ._operands import Parameters, pack, parameters, unpack

MOST_PLANS = 64


@functools.lru_cache(MOST_PLANS)
def configured(
    name: str, fields: tuple[tuple[str, Any], ...], inputs: Any, output: Parameters, *options: Any
) -> tuple[_core.Function, Parameters]:
    function = _core.Function(name, dict(fields), inputs, output, *options)
    return function, function.output()[2]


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
