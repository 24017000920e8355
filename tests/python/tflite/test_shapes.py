"""Operators that read or change shapes, against LiteRT."""

import numpy as np
import pytest

from tflite.builder import Model, Op, Tensor, constant, ints, options, result, single
from tflite.harness import check, check_exact, each_type, seeds


@each_type("float32", "int8")
@pytest.mark.parametrize("source", ["constant", "input", "option"])
def test_reshape_takes_its_shape_from_an_operand_or_an_option(draw, dtype, source):
    x, shape = draw.tensor(dtype, [2, 3, 4]), ints([4, -1])
    shape.is_constant = source == "constant"
    if source == "option":
        check_exact(single("RESHAPE", [x], x.like(), options("Reshape", newShape=[4, -1])))
    else:
        check_exact(single("RESHAPE", [x, shape], x.like()))


def test_reshape_to_a_scalar(draw):
    x = draw.tensor("float32", [1, 1])
    check_exact(single("RESHAPE", [x, ints([])], result()))
    check_exact(single("RESHAPE", [x], result(), options("Reshape", newShape=[0])))


@pytest.mark.parametrize("axes", [[], [0], [-2, 0]])
def test_squeeze(draw, axes):
    x = draw.tensor("float32", [1, 3, 1, 1, 2])
    check_exact(single("SQUEEZE", [x], result(), options("Squeeze", squeezeDims=axes)))


@pytest.mark.parametrize("axis", [0, 2, -1, -3])
def test_expand_dims(draw, axis):
    check_exact(single("EXPAND_DIMS", [draw.tensor("float32", [3, 2]), ints(axis)], result()))


@each_type("float32", "int8", "int64")
@seeds(6)
def test_transpose(draw, dtype):
    x = draw.tensor(dtype, draw.shape(draw.integer(1, 6), 4))
    check_exact(single("TRANSPOSE", [x, ints(draw.rng.permutation(x.data.ndim))], x.like()))


@each_type("int32", "int64")
def test_shape(draw, dtype):
    table = options("Shape", outType={"int32": 2, "int64": 4}[dtype])
    check_exact(single("SHAPE", [draw.tensor("float32", [3, 1, 2])], result(dtype), table))


def test_rank(draw):
    check_exact(single("RANK", [draw.tensor("float32", [3, 1, 2])], result("int32")))


def test_broadcast_to_a_computed_shape(draw):
    shape = Tensor(np.zeros(3, np.int32))
    ops = [
        Op("BROADCAST_ARGS", [ints([2, 1, 4]), ints([3, 1])], [shape]),
        Op("BROADCAST_TO", [draw.tensor("float32", [3, 1]), shape], [result()]),
    ]
    check_exact(Model(ops))


@each_type("float32", "int32")
def test_fill_and_zeros_like(draw, dtype):
    check_exact(single("FILL", [ints([2, 3]), draw.tensor(dtype, [], 1, 9)], result(dtype)))
    check_exact(single("ZEROS_LIKE", [draw.tensor(dtype, [2, 3])], result(dtype)))


@pytest.mark.parametrize("types", ["float32 int32", "int32 int16", "int16 int64"])
def test_bitcast(draw, types):
    source, target = types.split()
    x = Tensor(draw.rng.uniform(-999, 999, [3, 4]).astype(source))
    check_exact(single("BITCAST", [x], result(target)))


@pytest.mark.parametrize(
    "bounds", [np.int32([2, 11, 3]), np.int32([5, -4, -2]), np.float32([0, 0.3, 0.1])]
)
def test_range(bounds):
    check(single("RANGE", [Tensor(np.asarray(bound)) for bound in bounds], result(bounds.dtype)))


@pytest.mark.parametrize("axis", [-1, 0, 1])
def test_one_hot_leaves_indices_out_of_range_off(axis):
    indices = Tensor(np.int32([[0, 3, -1], [4, 2, 1]]))
    inputs = [indices, ints(4), constant(5, np.float32), constant(-1, np.float32)]
    check_exact(single("ONE_HOT", inputs, result(), options("OneHot", axis=axis)))
