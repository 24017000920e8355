"""Whole kinds of fault in quantised arithmetic that users have reported against other engines."""

import numpy as np
import pytest

from tflite.builder import SAME, Model, Op, Tensor, constant, ints, options, result, single
from tflite.harness import check, each_type, seeds

WINDOW = {"padding": SAME, "strideH": 1, "strideW": 1}


def product(draw, name, x, y, scales, fill=None):
    """An int8 product whose weights have `scales`, and are all `fill` if that is given."""
    channels, depth = len(scales), x.data.shape[-1]
    shape, axis, table = {
        "CONV_2D": ([channels, 3, 3, depth], 0, options("Conv2D", **WINDOW)),
        "DEPTHWISE_CONV_2D": (
            [1, 3, 3, channels],
            3,
            options("DepthwiseConv2D", depthMultiplier=channels // depth, **WINDOW),
        ),
        "FULLY_CONNECTED": ([channels, depth], 0, options("FullyConnected", keepNumDims=True)),
    }[name]
    stored = draw.rng.integers(-127, 128, shape) if fill is None else np.full(shape, fill)
    weights = constant(stored, np.int8, scale=scales, axis=axis)
    bias = constant(draw.rng.integers(-999, 999, channels), np.int32)
    bias.scale = np.float32(x.scale) * np.float32(scales)
    return Op(name, [x, weights, bias], [y], table)


each_product = pytest.mark.parametrize("name", ["CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"])


@each_product
@seeds(8)
def test_each_channel_has_its_own_scale_however_far_apart(draw, name):
    depth = draw.integer(1, 40)
    x = draw.tensor("int8", [1, *draw.shape(2), depth])
    scales = 10 ** draw.rng.uniform(-5, -1.5, depth * draw.integer(1, 2))
    check(Model([product(draw, name, x, draw.result("int8"), scales)]))


@each_product
@seeds(6)
def test_extreme_sums_saturate_only_at_the_end(draw, name):
    depth = draw.choice(2, 16, 67)
    x = Tensor(
        draw.rng.choice(np.int8([-128, 127]), [1, 4, 4, depth]), 0.05, draw.choice(-128, 0, 127)
    )
    y = result("int8", draw.choice(0.02, 0.3, 5, 60), draw.integer(-128, 127))
    check(Model([product(draw, name, x, y, np.full(depth, 0.01), draw.choice(-127, 127))]))


@pytest.mark.parametrize("name", ["ADD", "SUB", "MUL"])
@each_type("int8", "uint8")
@seeds(5)
def test_arithmetic_saturates_at_both_ends_at_any_length(draw, dtype, name):
    shape = [draw.integer(1, 70)]
    inputs = [draw.tensor(dtype, shape), draw.operand(dtype, draw.choice(shape, [1]))]
    check(single(name, inputs, draw.result(dtype, -0.5, 0.5), options(name.title())))


@seeds(12)
def test_a_quantised_intermediate_is_clamped_and_may_be_an_output(draw):
    depth = draw.integer(1, 20)
    x = draw.tensor("int8", [1, *draw.shape(2), depth])
    # Its range is so narrow that a fusion which skipped it would be far off.
    inner, total = draw.result("int8", -0.5, 0.5), draw.result("int8", -6, 6)
    name = draw.choice("CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED")
    ops = [
        product(draw, name, x, inner, np.full(depth, 0.003)),
        Op("ADD", [inner, x], [total], options("Add", fusedActivationFunction=draw.activation())),
    ]
    check(Model(ops, draw.choice([total], [inner, total], [total, inner])))


@each_type()
@seeds(4)
def test_an_empty_tensor_joins_and_pads_as_nothing(draw, dtype):
    full = draw.tensor(dtype, draw.shape(3))
    axis = draw.integer(0, 2)
    empty = draw.tensor(dtype, full.data.take([], axis).shape, like=full)
    check(single("CONCATENATION", [empty, full], full.like(), options("Concatenation", axis=axis)))
    check(single("TILE", [full, ints(np.arange(3) != axis)], full.like()))
    padded = single("PAD", [empty, ints([[1, 1]] * 3)], full.like())
    shape = [extent + 2 for extent in empty.data.shape]
    check(padded, expected=[np.full(shape, full.zero_point, dtype)])
