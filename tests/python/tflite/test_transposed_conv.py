"""Transposed convolutions, against LiteRT."""

import struct

import pytest

import fuselet
from tflite.builder import SAME, VALID, ints, options, result, single
from tflite.harness import check, run_litert, seeds
from tflite.test_products import each_scheme, weights_and_bias


def geometry(draw, axes, dilated=False):
    """The sizes of the kernel, the input and the output, and the options that go with them."""
    fields = {"padding": draw.choice(SAME, VALID)}
    kernel, small, large = [], [], []
    for axis in axes:
        size, stride, dilation = (
            draw.integer(1, 5),
            draw.integer(1, 3),
            draw.integer(1, 1 + dilated),
        )
        fields |= {f"stride{axis}": stride} | (
            {f"dilation{axis}Factor": dilation} if dilated else {}
        )
        span = 1 if fields["padding"] == SAME else (size - 1) * dilation + 1
        kernel.append(size)
        large.append(span + draw.integer(0, 9))
        small.append((large[-1] - span) // stride + 1)
    return kernel, small, large, fields


@each_scheme
@seeds(10)
def test_transpose_conv(draw, dtype, per_channel):
    kernel, small, large, fields = geometry(draw, "HW")
    batch, depth, channels = draw.integer(1, 2), draw.integer(1, 9), draw.integer(1, 9)
    x = draw.tensor(dtype, [batch, *small, depth])
    weights, bias = weights_and_bias(draw, x, [channels, *kernel, depth], 0, per_channel)
    inputs = [ints([batch, *large, channels]), weights, x, bias][: draw.choice(3, 4, 4)]
    table = options("TransposeConv", fusedActivationFunction=draw.activation(), **fields)
    model = single("TRANSPOSE_CONV", inputs, draw.result(dtype), table)
    check(model)
    if dtype in ("int8", "uint8"):
        plan = fuselet.load(model.bytes(), strict=True).plan()
        assert [step.kernel for step in plan if "f32" in step.kernel] == []


@seeds(8)
def test_conv_3d_transpose(draw):
    kernel, small, large, fields = geometry(draw, "DHW", dilated=True)
    depth, channels = draw.shape(2, 4)
    x = draw.tensor("float32", [1, *small, depth])
    weights, bias = weights_and_bias(draw, x, [*kernel, channels, depth], 3, False)
    inputs = [ints([1, *large, channels]), weights, x, bias]
    check(single("CONV_3D_TRANSPOSE", inputs, result(), options("Conv3D", **fields)))


@pytest.mark.parametrize("padding", [SAME, VALID])
@pytest.mark.parametrize("size", [2, 3, 4])
def test_mediapipes_operator_is_the_builtin_one(draw, size, padding):
    x = draw.tensor("float32", [1, 4, 6, 3])
    weights, bias = weights_and_bias(draw, x, [5, size, size, 3], 0, False)
    extents = [8, 6] if padding == SAME else [6 + size, 5 + size]
    table = options("TransposeConv", padding=padding, strideH=2, strideW=1)
    builtin = single("TRANSPOSE_CONV", [ints([1, *extents, 5]), weights, x, bias], result(), table)
    stored = struct.pack("<3i", 1 if padding == SAME else 2, 1, 2)
    custom = single("Convolution2DTransposeBias", [x, weights, bias], result(), stored)
    check(custom, expected=run_litert(builtin))
    custom.ops[0].options = stored[:8]
    with pytest.raises(fuselet.Error, match="options are cut off"):
        fuselet.load(custom.bytes())
