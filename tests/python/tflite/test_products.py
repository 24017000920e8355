"""Convolutions and matrix products, against LiteRT."""

import numpy as np
import pytest

from tflite.builder import SAME, VALID, Activation, Model, Op, constant, options, result, single
from tflite.harness import check, each_type, run_litert, seeds

# The type of the activations, and whether the weights have a scale per channel.
each_scheme = pytest.mark.parametrize(
    ("dtype", "per_channel"),
    [("float32", False), ("int8", False), ("int8", True), ("uint8", False), ("int16", True)],
)


def weights_and_bias(draw, x, shape, axis, per_channel, optional_bias=False):
    """Scaled so that the results stay within a few units."""
    channels = shape[axis]
    reach = np.sqrt(channels / np.prod(shape))
    dtype = x.data.dtype.name
    weights = draw.tensor("uint8" if dtype == "uint8" else "float32", shape, -reach, reach)
    bias = draw.tensor("float32", [channels], -1, 1)
    if dtype in ("int8", "int16"):
        weights.data = np.round(weights.data / reach * 127).astype(np.int8)
        weights.scale = reach / 127 * draw.rng.uniform(0.2, 1, channels if per_channel else 1)
        weights.axis = axis
    if dtype != "float32":
        bias.scale = np.float32(x.scale) * np.float32(weights.scale)
        bias.data = np.round(bias.data / bias.scale).astype(
            "int64" if dtype == "int16" else "int32"
        )
    weights.is_constant = bias.is_constant = True
    return [weights, None if optional_bias and draw.flag() else bias]


def window(draw, axes):
    """Sizes of a kernel, an image that holds it, and the options that go with them."""
    fields = {"padding": draw.choice(SAME, VALID), "fusedActivationFunction": draw.activation()}
    kernel, image = [], []
    for axis in axes:
        size, dilation = draw.choice(1, 2, 3, 3, 5), draw.choice(1, 1, 2)
        fields |= {f"stride{axis}": draw.choice(1, 1, 2, 3), f"dilation{axis}Factor": dilation}
        kernel.append(size)
        image.append((size - 1) * dilation + draw.integer(1, 8))
    return kernel, [draw.integer(1, 2), *image], fields


@each_scheme
@seeds(10)
def test_conv_2d(draw, dtype, per_channel):
    kernel, image, fields = window(draw, "HW")
    groups, depth = draw.choice(1, 1, 1, 3), draw.integer(1, 9)
    x = draw.tensor(dtype, [*image, groups * depth])
    shape = [groups * draw.integer(1, 19), *kernel, depth]
    inputs = [x, *weights_and_bias(draw, x, shape, 0, per_channel)]
    check(single("CONV_2D", inputs, draw.result(dtype), options("Conv2D", **fields)))


@each_scheme
@seeds(10)
def test_depthwise_conv_2d(draw, dtype, per_channel):
    kernel, image, fields = window(draw, "HW")
    channels, multiplier = draw.integer(1, 35), draw.choice(1, 1, 2, 3)
    x = draw.tensor(dtype, [*image, channels])
    inputs = [x, *weights_and_bias(draw, x, [1, *kernel, channels * multiplier], 3, per_channel)]
    table = options("DepthwiseConv2D", depthMultiplier=multiplier, **fields)
    check(single("DEPTHWISE_CONV_2D", inputs, draw.result(dtype), table))


@seeds(6)
def test_conv_3d(draw):
    kernel, image, fields = window(draw, "DHW")
    x = draw.tensor("float32", [*image, draw.integer(1, 4)])
    shape = [*kernel, x.data.shape[-1], draw.integer(1, 5)]
    inputs = [x, *weights_and_bias(draw, x, shape, 4, False)]
    check(single("CONV_3D", inputs, result(), options("Conv3D", **fields)))


@each_scheme
@seeds(8)
def test_fully_connected(draw, dtype, per_channel):
    shape, keep = [*draw.shape(draw.integer(1, 3), 4), draw.integer(1, 40)], draw.flag()
    depth = shape[-1] * (1 if keep else draw.choice(1, shape[-2]))
    x = draw.tensor(dtype, shape)
    inputs = [x, *weights_and_bias(draw, x, [draw.integer(1, 35), depth], 0, per_channel, True)]
    table = options("FullyConnected", keepNumDims=keep, fusedActivationFunction=draw.activation())
    check(single("FULLY_CONNECTED", inputs, draw.result(dtype), table))


@each_type("float32", "int8")
@seeds(10)
def test_batch_matmul(draw, dtype):
    (rows, depth, columns), batches = draw.shape(3, 12), draw.broadcast_pair(2)
    flip_x, flip_y = draw.flag(), draw.flag()
    x = draw.tensor(dtype, batches[0] + ([depth, rows] if flip_x else [rows, depth]))
    y = draw.operand(dtype, batches[1] + ([columns, depth] if flip_y else [depth, columns]), -1, 1)
    table = options("BatchMatMul", adjX=flip_x, adjY=flip_y)
    check(single("BATCH_MATMUL", [x, y], draw.result(dtype, -9, 9), table))


@pytest.mark.parametrize("name", ["CONV_2D", "DEPTHWISE_CONV_2D"])
def test_float16_weights_are_widened(draw, name):
    halves = [constant(draw.rng.normal(size=shape), np.float16) for shape in ([1, 3, 3, 5], [5])]
    if name == "CONV_2D":
        halves[1] = constant([0.25], np.float16)
    widen = [Op("DEQUANTIZE", [half], [result()]) for half in halves]
    for op, half in zip(widen, halves, strict=True):
        op.outputs[0].data = np.zeros(half.data.shape, np.float32)
    inputs = [draw.tensor("float32", [1, 6, 7, 5]), *(op.outputs[0] for op in widen)]
    table = options("Conv2D" if name == "CONV_2D" else "DepthwiseConv2D", strideW=1, strideH=1)
    check(Model([*widen, Op(name, inputs, [result()], table)]))


def test_a_bias_may_carry_the_quantised_axis_of_its_weights(draw):
    x = draw.tensor("int8", [1, 4, 4, 3])
    weights, bias = weights_and_bias(draw, x, [1, 3, 3, 3], 3, True)
    table = options("DepthwiseConv2D", strideW=1, strideH=1, depthMultiplier=1)
    model = single("DEPTHWISE_CONV_2D", [x, weights, bias], draw.result("int8"), table)
    expected = run_litert(model)
    bias.axis = 3
    check(model, expected=expected)


def test_a_fused_tanh_is_applied(draw):
    x = draw.tensor("float32", [3, 7])
    weights, bias = weights_and_bias(draw, x, [5, 7], 0, False)
    table = options("FullyConnected", fusedActivationFunction=Activation.TANH)
    expected = np.tanh(x.data @ weights.data.T + bias.data)
    check(single("FULLY_CONNECTED", [x, weights, bias], result(), table), expected=[expected])
