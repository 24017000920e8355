"""Arithmetic, comparisons, activations and changes of type, against LiteRT."""

import numpy as np
import pytest

from tflite.builder import Tensor, options, result, single
from tflite.harness import check, check_exact, each_type, seeds

ALL = "float32 int8 uint8"


def cases(**types_by_operator):
    pairs = [(name, t) for name, types in types_by_operator.items() for t in types.split()]
    return pytest.mark.parametrize(("name", "dtype"), pairs)


@cases(ADD=f"{ALL} int16 int32", SUB=f"{ALL} int32", MUL=f"{ALL} int16 int32", DIV="float32 int32")
@seeds(6)
def test_arithmetic_broadcasts_and_applies_its_activation(draw, name, dtype):
    first, second = draw.broadcast_pair(draw.integer(1, 5))
    inputs = [draw.tensor(dtype, first), draw.operand(dtype, second, 1 if name == "DIV" else -3, 3)]
    table = options(name.title(), fusedActivationFunction=draw.activation())
    check(single(name, inputs, draw.result(dtype, -6, 6), table))


@cases(
    SQUARED_DIFFERENCE="float32 int8",
    FLOOR_DIV="float32 int32",
    FLOOR_MOD="float32 int32",
    PRELU=ALL,
)
@seeds(4)
def test_binary_operators(draw, name, dtype):
    first, second = draw.broadcast_pair()
    if name == "PRELU":
        first = np.broadcast_shapes(first, second)
    x, y = draw.tensor(dtype, first, -9, 9), draw.operand(dtype, second)
    if name.startswith("FLOOR"):
        y.data = np.where(y.data == 0, 3, y.data).astype(dtype)
    check(single(name, [x, y], draw.result(dtype, -30, 60)))


@cases(MAXIMUM=f"{ALL} int32", MINIMUM=f"{ALL} int32")
@seeds(2)
def test_maximum_and_minimum(draw, name, dtype):
    first, second = draw.broadcast_pair()
    x = draw.tensor(dtype, first)
    check_exact(single(name, [x, draw.operand(dtype, second, like=x)], x.like()))


@cases(POW="float32 int32", ATAN2="float32", BITWISE_XOR="int32", RIGHT_SHIFT="int32")
def test_powers_angles_and_bits(draw, name, dtype):
    x = draw.tensor(dtype, [3, 19], 0.1 if name == "POW" else -9, 9)
    check(single(name, [x, draw.tensor(dtype, [3, 19], 0, 4)], result(dtype)))


@each_type("int8", "uint8", "int16", "int32", "uint32")
def test_a_right_shift_clamps_its_count(dtype):
    values, counts = np.meshgrid([-128, -7, -1, 1, 100], [-3, -1, 0, 7, 8, 16, 31, 32, 99])
    inputs = [Tensor(each.astype(dtype)) for each in (values, counts)]
    check(single("RIGHT_SHIFT", inputs, result(dtype)))


def test_floor_div_floors_the_exact_quotient():
    values, divisors = np.meshgrid(
        [1, 2, 0.3, 0.7, -1, -0.9, 0, 6], [0.1, 0.2, 0.3, -0.1, 1 / 3, 2]
    )
    inputs = [Tensor(np.float32(each)) for each in (values, divisors)]
    check(single("FLOOR_DIV", inputs, result()))


def test_add_n(draw):
    check(single("ADD_N", [draw.tensor("float32", [3, 5]) for _ in range(4)], result()))


@pytest.mark.parametrize(
    "name", ["EQUAL", "NOT_EQUAL", "LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL"]
)
@each_type("float32", "int8", "int64")
def test_comparisons(draw, name, dtype):
    x = draw.tensor(dtype, [7, 1])
    y = draw.tensor(dtype, [9], like=x)
    y.data[:3] = x.data[:3, 0]
    if dtype == "float32":
        x.data[-1] = np.nan
    check(single(name, [x, y], result("bool")))


@pytest.mark.parametrize(("name", "count"), [("AND", 2), ("OR", 2), ("NOT", 1)])
def test_logic(draw, name, count):
    inputs = [draw.tensor("bool", [4, 9]) for _ in range(count)]
    check(single(f"LOGICAL_{name}", inputs, result("bool")))


@each_type()
@pytest.mark.parametrize(
    ("name", "shape"), [("SELECT", [4, 4]), ("SELECT", [4]), ("SELECT_V2", [4])]
)
def test_select(draw, dtype, name, shape):
    condition = Tensor(np.arange(np.prod(shape)).reshape(shape) % 3 == 0)
    x = draw.tensor(dtype, [4, 4])
    check_exact(single(name, [condition, x, draw.tensor(dtype, [4, 4], like=x)], x.like()))


@cases(
    **dict.fromkeys(["CEIL", "COS", "FLOOR", "NEG", "ROUND", "SIGN", "SIN", "SQUARE"], "float32"),
    **dict.fromkeys(["HARD_SWISH", "RELU", "RELU6", "RELU_0_TO_1", "RELU_N1_TO_1"], ALL),
    **dict.fromkeys(["ABS", "ELU", "EXP"], "float32 int8"),
)
def test_unary_operators(draw, name, dtype):
    x = draw.tensor(dtype, [3, 67], -7, 7)
    if dtype == "float32":
        x.data[0, :5] = [0, 0.5, 1.5, -2.5, -0.5]
    check(single(name, [x], draw.result(dtype, -7, 7)))


@cases(LOG="float32 int8", SQRT="float32", RSQRT="float32 int8")
def test_operators_on_positive_numbers(draw, name, dtype):
    check(single(name, [draw.tensor(dtype, [101], 0.2, 9)], draw.result(dtype, -2, 3)))


@each_type()
@pytest.mark.parametrize(("name", "low"), [("LOGISTIC", 0), ("TANH", -1)])
def test_bounded_activations(draw, dtype, name, low):
    y = result()
    if dtype != "float32":
        y = result(dtype, (1 - low) / 256, np.iinfo(dtype).min - 128 * low)
    check(single(name, [draw.tensor(dtype, [201], -6, 6)], y))


@each_type()
@pytest.mark.parametrize("alpha", [0.1, 1.5])
def test_leaky_relu(draw, dtype, alpha):
    table = options("LeakyRelu", alpha=alpha)
    check(single("LEAKY_RELU", [draw.tensor(dtype, [101])], draw.result(dtype), table))


@each_type()
@pytest.mark.parametrize("approximate", [False, True])
def test_gelu(draw, dtype, approximate):
    table = options("Gelu", approximate=approximate)
    check(single("GELU", [draw.tensor(dtype, [101])], draw.result(dtype), table))


@pytest.mark.parametrize(
    "types",
    [
        "float32 int32",
        "int32 float32",
        "int64 int32",
        "bool float32",
        "float32 bool",
        "int32 uint8",
    ],
)
def test_cast(draw, types):
    source, target = types.split()
    check(single("CAST", [draw.tensor(source, [41], -300, 300)], result(target)))


@pytest.mark.parametrize(
    "types",
    ["float32 int8", "float32 uint8", "float32 int16", "uint8 int8", "int8 uint8", "int16 int8"],
)
def test_quantize_saturates_and_requantises(draw, types):
    source, target = types.split()
    check(single("QUANTIZE", [draw.tensor(source, [301], -6, 6)], draw.result(target)))


@each_type("int8", "uint8", "int16", "float16")
def test_dequantize(draw, dtype):
    check(single("DEQUANTIZE", [draw.tensor(dtype, [5, 13])], result()))


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_dequantize_per_channel(draw, axis):
    x = draw.tensor("int8", [3, 4, 5])
    x.scale, x.axis = draw.rng.uniform(0.1, 1, x.data.shape[axis]), axis
    check(single("DEQUANTIZE", [x], result()))
