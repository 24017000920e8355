"""Reductions and normalisations, against LiteRT."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import OpResolverType

from tflite.builder import ints, options, result, single
from tflite.harness import check, check_exact, each_type, run_litert, seeds


def reduction(draw, name, x, y):
    """Over random axes, which may be negative or repeated."""
    rank = x.data.ndim
    axes = ints([draw.axis(rank) for _ in range(draw.integer(1, rank))])
    return single(name, [x, axes], y, options("Reducer", keepDims=draw.flag()))


@pytest.mark.parametrize("name", ["MEAN", "SUM"])
@each_type("float32", "int8", "uint8", "int32")
@seeds(6)
def test_mean_and_sum(draw, name, dtype):
    reach = 2 if name == "MEAN" else 20
    x = draw.tensor(dtype, draw.shape(), -9, 9)
    check(reduction(draw, name, x, draw.result(dtype, -reach, reach)))


@each_type()
@pytest.mark.parametrize("keep", [False, True])
def test_mean_of_an_image(draw, dtype, keep):
    inputs = [draw.tensor(dtype, [2, 7, 7, 37]), ints([1, 2])]
    check(single("MEAN", inputs, draw.result(dtype, -1, 1), options("Reducer", keepDims=keep)))


@pytest.mark.parametrize("name", ["REDUCE_MAX", "REDUCE_MIN"])
@each_type()
@seeds(3)
def test_extremes(draw, name, dtype):
    x = draw.tensor(dtype, draw.shape())
    check_exact(reduction(draw, name, x, x.like()))


@pytest.mark.parametrize(
    ("name", "dtype"), [("REDUCE_ALL", "bool"), ("REDUCE_ANY", "bool"), ("REDUCE_PROD", "float32")]
)
@seeds(4)
def test_all_any_and_product(draw, name, dtype):
    check(reduction(draw, name, draw.tensor(dtype, draw.shape(3, 3), -2, 2), result(dtype)))


@pytest.mark.parametrize("name", ["ARG_MAX", "ARG_MIN"])
@each_type()
@seeds(3)
def test_the_first_of_equal_extremes_gives_its_position(draw, name, dtype):
    x = draw.tensor(dtype, draw.shape(draw.integer(2, 4), 9))
    x.data //= 2 if dtype == "float32" else 64
    index, code = draw.choice(("int32", 2), ("int64", 4))
    table = options(name.title().replace("_", ""), outputType=code)
    check(single(name, [x, ints([draw.axis(x.data.ndim)])], result(index), table))


def fixed_range(dtype, low, high):
    """The quantisation that the format prescribes for a result in [low, high)."""
    if dtype == "float32":
        return result()
    scale = (high - low) / 256
    return result(dtype, scale, np.iinfo(dtype).min + round(-low / scale))


@each_type()
@seeds(5)
def test_softmax(draw, dtype):
    x = draw.tensor(dtype, [*draw.shape(draw.integer(1, 3), 3), draw.integer(1, 70)])
    table = options("Softmax", beta=draw.choice(1, 1, 0.5, 2))
    check(single("SOFTMAX", [x], fixed_range(dtype, 0, 1), table))


@each_type()
def test_log_softmax(draw, dtype):
    y = fixed_range(dtype, -255 / 16, 1 / 16)
    check(single("LOG_SOFTMAX", [draw.tensor(dtype, [3, 21])], y))


@each_type()
def test_l2_normalization(draw, dtype):
    x = draw.tensor(dtype, [2, 3, 11])
    x.data[0, 0] = x.zero_point
    check(single("L2_NORMALIZATION", [x], fixed_range(dtype, -1, 1), options("L2Norm")))


@pytest.mark.parametrize("radius", [0, 2, 20])
def test_local_response_normalization(draw, radius):
    table = options("LocalResponseNormalization", radius=radius, bias=2, alpha=0.3, beta=0.75)
    x = draw.tensor("float32", [2, 3, 2, 9])
    model = single("LOCAL_RESPONSE_NORMALIZATION", [x], result(), table)
    # The reference kernel leaves out the window's last channel; TensorFlow's definition does not.
    check(model, expected=run_litert(model, OpResolverType.BUILTIN))
