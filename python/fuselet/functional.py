"""Single operations on arrays, or on the tensors of a GraphBuilder. See docs/functions.md.

Each also takes `backend`, `threads`, `strict` and `device`, as fuselet.load does, and `output`: the
(scale, zero point) of the result of quantised inputs.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from ._builder import Tensor
from ._calls import call
from ._core import Error
from ._operands import Quantized, as_array, parameters

__all__ = [
    "Quantized",
    "Tensor",
    "activate",
    "add",
    "cast",
    "concat",
    "conv2d",
    "conv3d",
    "depthwise_conv2d",
    "dequantize",
    "divide",
    "elementwise",
    "fft1d",
    "fft2d",
    "matmul",
    "multiply",
    "permute",
    "pool2d",
    "pool3d",
    "quantize",
    "reduce",
    "reshape",
    "resize",
    "softmax",
    "subtract",
    "transposed_conv2d",
]

# One for all axes, or one for each. Padding may also have two for each: before and after.
Sizes = int | Sequence[int]
# A name, ("clamp", min, max) or ("leaky_relu", slope).
Activation = str | tuple[Any, ...] | None


def _sizes(sizes: Sizes, count: int = 1) -> tuple[int, ...]:
    return (sizes,) * count if isinstance(sizes, int | np.integer) else tuple(sizes)


def _sides(padding: Sizes, count: int) -> tuple[int, ...]:
    sides = _sizes(padding, count)
    return tuple(side for side in sides for _ in range(2)) if len(sides) == count else sides


def _activation(activation: Activation) -> tuple[Any, ...]:
    match activation:
        case None | str():
            return activation or "none", -math.inf, math.inf, 0.01
        case ("clamp", low, high):
            return "clamp", low, high, 0.0
        case ("leaky_relu", slope):
            return "leaky_relu", -math.inf, math.inf, slope
    raise Error(f'{activation!r} is not a name, ("clamp", min, max) or ("leaky_relu", slope)')


def _present(*operands: Any) -> list[Any]:
    return [operand for operand in operands if operand is not None]


def _convolution(
    count: int,
    stride: Sizes,
    padding: Sizes,
    dilation: Sizes,
    activation: Activation,
    fast_math: bool,
    layout: str,
) -> dict[str, Any]:
    return {
        "stride": _sizes(stride, count),
        "padding": _sides(padding, count),
        "dilation": _sizes(dilation, count),
        "activation": _activation(activation),
        "fast_math": bool(fast_math),
        "layout": layout,
    }


def _pooling(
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
        "size": _sizes(size, count),
        "stride": _sizes(size if stride is None else stride, count),
        "padding": _sides(padding, count),
        "count_padding": bool(count_padding),
        "rounding": rounding,
        "layout": layout,
    }


def conv2d(
    x: Any,
    weights: Any,
    bias: Any = None,
    *,
    stride: Sizes = 1,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    groups: int = 1,
    activation: Activation = None,
    fast_math: bool = False,
    layout: str = "nhwc",
    **options: Any,
) -> Any:
    """Weights are [outputs, height, width, inputs / groups], or as PyTorch's with "nchw"."""
    fields = _convolution(2, stride, padding, dilation, activation, fast_math, layout)
    return call("Conv2d", fields | {"groups": groups}, _present(x, weights, bias), **options)


def transposed_conv2d(
    x: Any,
    weights: Any,
    bias: Any = None,
    *,
    stride: Sizes = 1,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    groups: int = 1,
    output_padding: Sizes = 0,
    activation: Activation = None,
    fast_math: bool = False,
    layout: str = "nhwc",
    **options: Any,
) -> Any:
    """Weights are [outputs, height, width, inputs / groups], or as PyTorch's with "nchw"."""
    fields = _convolution(2, stride, padding, dilation, activation, fast_math, layout)
    return call(
        "TransposedConv2d",
        fields | {"groups": groups, "output_padding": _sizes(output_padding, 2)},
        _present(x, weights, bias),
        **options,
    )


def depthwise_conv2d(
    x: Any,
    weights: Any,
    bias: Any = None,
    *,
    stride: Sizes = 1,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    multiplier: int = 1,
    activation: Activation = None,
    fast_math: bool = False,
    layout: str = "nhwc",
    **options: Any,
) -> Any:
    """Weights are [1, height, width, outputs], or [outputs, 1, height, width] with "nchw"."""
    fields = _convolution(2, stride, padding, dilation, activation, fast_math, layout)
    return call(
        "DepthwiseConv2d",
        fields | {"multiplier": multiplier},
        _present(x, weights, bias),
        **options,
    )


def conv3d(
    x: Any,
    weights: Any,
    bias: Any = None,
    *,
    stride: Sizes = 1,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    groups: int = 1,
    rounding: str = "floor",
    activation: Activation = None,
    fast_math: bool = False,
    layout: str = "nhwc",
    **options: Any,
) -> Any:
    """As conv2d, with a depth before each height."""
    fields = _convolution(3, stride, padding, dilation, activation, fast_math, layout)
    return call(
        "Conv3d",
        fields | {"groups": groups, "rounding": rounding},
        _present(x, weights, bias),
        **options,
    )


def pool2d(
    x: Any,
    kind: str = "max",
    size: Sizes = 2,
    *,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    count_padding: bool = False,
    rounding: str = "floor",
    layout: str = "nhwc",
    **options: Any,
) -> Any:
    """`kind` is "max", "average" or "l2". The stride defaults to the size."""
    fields = _pooling(2, kind, size, stride, padding, count_padding, rounding, layout)
    return call("Pool2d", fields, [x], **options)


def pool3d(
    x: Any,
    kind: str = "max",
    size: Sizes = 2,
    *,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    count_padding: bool = False,
    rounding: str = "floor",
    layout: str = "nhwc",
    **options: Any,
) -> Any:
    """`kind` is "max", "average" or "l2". The stride defaults to the size."""
    fields = _pooling(3, kind, size, stride, padding, count_padding, rounding, layout)
    return call("Pool3d", fields, [x], **options)


def resize(
    x: Any,
    size: Sizes,
    method: str = "bilinear",
    *,
    sampling: str = "half_pixel",
    border: str = "replicate",
    border_value: float = 0,
    layout: str = "nhwc",
    **options: Any,
) -> Any:
    """To a (height, width). `method` is "nearest", "bilinear", "cubic" or "area"."""
    fields = {"size": _sizes(size, 2), "method": method, "sampling": sampling, "layout": layout}
    return call("Resize", fields | {"border": border, "border_value": border_value}, [x], **options)


def elementwise(kind: str, *operands: Any, activation: Activation = None, **options: Any) -> Any:
    """The operands broadcast. A Python number takes the type of the others."""

    def is_number(operand: Any) -> bool:
        return type(operand) in (bool, int, float)

    def real_type(operand: Any) -> Any:
        if isinstance(operand, Quantized) or (isinstance(operand, Tensor) and operand._parameters):
            return np.dtype(np.float32)
        return (operand if isinstance(operand, Tensor) else as_array(operand)).dtype

    if any(map(is_number, operands)):
        first = int(kind == "select")
        typed = [real_type(each) for each in operands[first:] if not is_number(each)]
        dtype: np.dtype[Any] = typed[0] if typed else np.dtype(np.float32)
        numbers = [each for each in operands[first:] if is_number(each)]
        if dtype.kind in "iu" and not all(
            np.iinfo(dtype).min <= n <= np.iinfo(dtype).max and n % 1 == 0 for n in numbers
        ):
            raise Error(f"{dtype} cannot hold {numbers}")
        operands = (
            *operands[:first],
            *(np.array(each, dtype) if is_number(each) else each for each in operands[first:]),
        )
    fields = {"kind": kind, "activation": _activation(activation)}
    return call("Elementwise", fields, operands, **options)


def add(x: Any, y: Any, *, activation: Activation = None, **options: Any) -> Any:
    return elementwise("add", x, y, activation=activation, **options)


def subtract(x: Any, y: Any, *, activation: Activation = None, **options: Any) -> Any:
    return elementwise("subtract", x, y, activation=activation, **options)


def multiply(x: Any, y: Any, *, activation: Activation = None, **options: Any) -> Any:
    return elementwise("multiply", x, y, activation=activation, **options)


def divide(x: Any, y: Any, *, activation: Activation = None, **options: Any) -> Any:
    return elementwise("divide", x, y, activation=activation, **options)


def activate(x: Any, activation: Activation, **options: Any) -> Any:
    return elementwise("identity", x, activation=activation, **options)


def fft1d(
    x: Any,
    axis: int = -1,
    *,
    inverse: bool = False,
    real: bool = False,
    length: int = 0,
    norm: str = "backward",
    **options: Any,
) -> Any:
    """With `real`, the spectrum has only the bins up to half the length."""
    fields = {
        "axis": axis,
        "inverse": bool(inverse),
        "real": bool(real),
        "length": length,
        "norm": norm,
    }
    return call("Fft1d", fields, [x], **options)


def fft2d(
    x: Any,
    axes: Sequence[int] = (-2, -1),
    *,
    inverse: bool = False,
    real: bool = False,
    lengths: Sizes = 0,
    norm: str = "backward",
    **options: Any,
) -> Any:
    """Along both axes, which may be the same one. `real` applies to the second."""
    fields = {"axes": tuple(axes), "inverse": bool(inverse), "real": bool(real), "norm": norm}
    return call("Fft2d", fields | {"lengths": _sizes(lengths, 2)}, [x], **options)


def matmul(
    a: Any,
    b: Any,
    bias: Any = None,
    *,
    transpose_a: bool = False,
    transpose_b: bool = False,
    activation: Activation = None,
    fast_math: bool = False,
    **options: Any,
) -> Any:
    fields = {
        "transpose_a": bool(transpose_a),
        "transpose_b": bool(transpose_b),
        "activation": _activation(activation),
        "fast_math": bool(fast_math),
    }
    return call("MatMul", fields, _present(a, b, bias), **options)


def softmax(x: Any, axis: int = -1, *, beta: float = 1, log: bool = False, **options: Any) -> Any:
    return call("Softmax", {"axis": axis, "beta": beta, "log": bool(log)}, [x], **options)


def reduce(
    x: Any, kind: str = "sum", axes: Sizes | None = None, *, keep_axes: bool = False, **options: Any
) -> Any:
    """`kind` is "sum", "mean", "max", "min", "product", "argmax" or "argmin"."""
    chosen = () if axes is None else _sizes(axes)
    if axes is not None and not chosen:
        raise Error("axes is empty; None means all of them")
    return call(
        "Reduce", {"kind": kind, "axes": chosen, "keep_axes": bool(keep_axes)}, [x], **options
    )


def permute(x: Any, order: Sequence[int], **options: Any) -> Any:
    return call("Permute", {"order": tuple(order)}, [x], **options)


def reshape(x: Any, shape: Sizes, **options: Any) -> Any:
    return call("Reshape", {"shape": _sizes(shape)}, [x], **options)


def concat(parts: Sequence[Any], axis: int = -1, **options: Any) -> Any:
    return call("Concat", {"axis": axis}, parts, **options)


def cast(x: Any, dtype: DTypeLike, **options: Any) -> Any:
    """A float truncates and saturates, and an integer wraps."""
    return call("Cast", {"dtype": np.dtype(dtype)}, [x], **options)


def quantize(
    x: Any,
    scale: ArrayLike,
    zero_point: ArrayLike = 0,
    dtype: DTypeLike = np.int8,
    *,
    axis: int = 0,
    **options: Any,
) -> Any:
    fields = {"dtype": np.dtype(dtype), "quantization": parameters(scale, zero_point, axis)}
    return call("Quantize", fields, [x], **options)


def dequantize(x: Any, **options: Any) -> Any:
    return call("Dequantize", {}, [x], **options)
