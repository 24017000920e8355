"""Single operations on arrays, or on the tensors of a GraphBuilder. See docs/functions.md.

Each also takes `backend`, `threads`, `strict` and `device`, as fuselet.load does, and `output`: the
(scale, zero point) of the result of quantised inputs.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from . import _fields
from ._builder import Tensor
from ._calls import call, typed_numbers
from ._core import Error
from ._fields import Activation, Sizes
from ._frames import from_frame
from ._operands import Quantized, parameters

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
    "from_frame",
    "gather",
    "matmul",
    "multiply",
    "non_max_suppression",
    "pad",
    "permute",
    "pool2d",
    "pool3d",
    "quantize",
    "reduce",
    "reshape",
    "resize",
    "slice",
    "softmax",
    "subtract",
    "top_k",
    "transposed_conv2d",
    "warp_affine",
]


def _with_bias(x: Any, weights: Any, bias: Any) -> list[Any]:
    return [x, weights] if bias is None else [x, weights, bias]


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
    fields = _fields.convolution(2, stride, padding, dilation, activation, fast_math, layout)
    return call("Conv2d", fields | {"groups": groups}, _with_bias(x, weights, bias), **options)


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
    fields = _fields.convolution(2, stride, padding, dilation, activation, fast_math, layout)
    return call(
        "TransposedConv2d",
        fields | {"groups": groups, "output_padding": _fields.sizes(output_padding, 2)},
        _with_bias(x, weights, bias),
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
    fields = _fields.convolution(2, stride, padding, dilation, activation, fast_math, layout)
    return call(
        "DepthwiseConv2d",
        fields | {"multiplier": multiplier},
        _with_bias(x, weights, bias),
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
    fields = _fields.convolution(3, stride, padding, dilation, activation, fast_math, layout)
    return call(
        "Conv3d",
        fields | {"groups": groups, "rounding": rounding},
        _with_bias(x, weights, bias),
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
    fields = _fields.pooling(2, kind, size, stride, padding, count_padding, rounding, layout)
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
    fields = _fields.pooling(3, kind, size, stride, padding, count_padding, rounding, layout)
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
    fields = {
        "size": _fields.sizes(size, 2),
        "method": method,
        "sampling": sampling,
        "layout": layout,
    }
    return call("Resize", fields | {"border": border, "border_value": border_value}, [x], **options)


def warp_affine(
    x: Any,
    matrix: Any,
    size: Sizes,
    method: str = "bilinear",
    *,
    border: str = "constant",
    border_value: float = 0,
    layout: str = "nhwc",
    **options: Any,
) -> Any:
    """The [2, 3] matrix maps (column, row, 1) of the result to the pixel of x that it shows."""
    fields: dict[str, Any] = {"size": _fields.sizes(size, 2), "method": method, "layout": layout}
    fields |= {"border": border, "border_value": border_value}
    matrix = matrix if isinstance(matrix, Tensor) else np.asarray(matrix, np.float32)
    return call("WarpAffine", fields, [x, matrix], **options)


def elementwise(kind: str, *operands: Any, activation: Activation = None, **options: Any) -> Any:
    """The operands broadcast. A Python number takes the type of the others."""
    conditions = int(kind == "select")
    operands = (*operands[:conditions], *typed_numbers(operands[conditions:]))
    fields = {"kind": kind, "activation": _fields.activation_of(activation)}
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
    return call("Fft2d", fields | {"lengths": _fields.sizes(lengths, 2)}, [x], **options)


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
        "activation": _fields.activation_of(activation),
        "fast_math": bool(fast_math),
    }
    return call("MatMul", fields, _with_bias(a, b, bias), **options)


def softmax(x: Any, axis: int = -1, *, beta: float = 1, log: bool = False, **options: Any) -> Any:
    return call("Softmax", {"axis": axis, "beta": beta, "log": bool(log)}, [x], **options)


def reduce(
    x: Any, kind: str = "sum", axes: Sizes | None = None, *, keep_axes: bool = False, **options: Any
) -> Any:
    """`kind` is "sum", "mean", "max", "min", "product", "argmax" or "argmin"."""
    chosen = () if axes is None else _fields.sizes(axes)
    if axes is not None and not chosen:
        raise Error("axes is empty; None means all of them")
    return call(
        "Reduce", {"kind": kind, "axes": chosen, "keep_axes": bool(keep_axes)}, [x], **options
    )


def permute(x: Any, order: Sequence[int], **options: Any) -> Any:
    return call("Permute", {"order": tuple(order)}, [x], **options)


def reshape(x: Any, shape: Sizes, **options: Any) -> Any:
    return call("Reshape", {"shape": _fields.sizes(shape)}, [x], **options)


def concat(parts: Sequence[Any], axis: int = -1, **options: Any) -> Any:
    return call("Concat", {"axis": axis}, parts, **options)


def slice(
    x: Any,
    axis: int,
    start: int | None = None,
    stop: int | None = None,
    step: int = 1,
    **options: Any,
) -> Any:
    """Python's x[start:stop:step] along one axis."""
    first, end = (0, 2**62) if step > 0 else (-1, -(2**62))
    bounds = {"start": first if start is None else start, "stop": end if stop is None else stop}
    return call("Slice", {"axis": axis, "step": step} | bounds, [x], **options)


def pad(
    x: Any,
    amounts: Sequence[tuple[int, int]],
    mode: str = "constant",
    *,
    value: float = 0,
    **options: Any,
) -> Any:
    """`amounts` has a (before, after) for each axis, and the modes are NumPy's."""
    sides = {
        "before": tuple(pair[0] for pair in amounts),
        "after": tuple(pair[1] for pair in amounts),
    }
    return call("Pad", sides | {"mode": mode, "value": value}, [x], **options)


def top_k(
    x: Any, count: int, axis: int = -1, *, least: bool = False, **options: Any
) -> tuple[Any, Any]:
    """The greatest elements along an axis, best first, and their positions."""
    fields = {"count": count, "axis": axis, "least": bool(least)}
    values = call("TopK", fields | {"indices": False}, [x], **options)
    options.pop("output", None)
    return values, call("TopK", fields | {"indices": True}, [x], **options)


def gather(x: Any, indices: Any, axis: int = 0, **options: Any) -> Any:
    """As NumPy's take."""
    return call("Gather", {"axis": axis}, [x, indices], **options)


def non_max_suppression(
    boxes: Any,
    scores: Any,
    *,
    limit: int = 100,
    max_overlap: float = 0.5,
    min_score: float = -math.inf,
    **options: Any,
) -> Any:
    """The positions of the boxes that stay, best first, and then -1 up to `limit` entries."""
    fields = {"limit": limit, "max_overlap": max_overlap, "min_score": min_score}
    return call("NonMaxSuppression", fields, [boxes, scores], **options)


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
