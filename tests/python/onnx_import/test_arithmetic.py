"""Element-wise arithmetic, casts and activations."""

import numpy as np
from onnx import helper

import fuselet
from onnx_import.builder import Const, single
from onnx_import.harness import check, check_refused, each, repeat


@each("op", "Abs", "Asinh", "Atan", "Ceil", "Cos", "Cosh", "Erf", "Exp", "Floor", "Neg", "Round")
def test_a_function_of_any_real(cases, op):
    check(single(op, cases.array([3, 37])))


@each(
    ("op", "low", "high"),
    ("Acos", -1, 1),
    ("Acosh", 1, 9),
    ("Asin", -1, 1),
    ("Atanh", -0.99, 0.99),
    ("Log", 0.01, 9),
    ("Reciprocal", 0.1, 9),
    ("Sign", -1, 1),
    ("Sin", -9, 9),
    ("Sinh", -9, 9),
    ("Sqrt", 0, 9),
    ("Tan", -1.4, 1.4),
    ("Tanh", -9, 9),
)
def test_a_function_within_its_domain(cases, op, low, high):
    check(single(op, cases.array([3, 37], low=low, high=high)))


@each(
    ("op", "function", "points"),
    ("Asinh", np.arcsinh, [0, 1e-20, -1e-5, 1e30, -np.inf]),
    ("Atanh", np.arctanh, [0, 1e-20, -1e-5, 1, -1]),
    ("Acosh", np.arccosh, [1, 3e38, np.inf]),
    ("Cosh", np.cosh, [0, -89, np.inf]),
    ("Softplus", lambda x: np.logaddexp(0, x), [-60, -20, 0, 200]),
)
def test_a_composed_function_keeps_its_precision_at_the_extremes(op, function, points):
    model = single(op, np.float32(points))
    (got,) = fuselet.load(model.bytes()).run(model.feeds).values()
    with np.errstate(divide="ignore"):
        np.testing.assert_allclose(got, function(np.float64(points)), rtol=1e-5)


@repeat(3)
@each("dtype", "float32", "int32", "int64")
@each("op", "Add", "Sub", "Mul", "Div", "Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual")
def test_two_operands_broadcast(cases, op, dtype):
    shape = cases.shape()
    a = cases.array(cases.broadcastable(shape), dtype)
    b = cases.array(cases.broadcastable(shape), dtype)
    check(single(op, a, cases.fed_or_stored(np.where(b == 0, 1, b))))


@each("count", 1, 2, 4)
@each("op", "Max", "Min", "Sum", "Mean")
def test_any_number_of_operands(cases, op, count):
    check(single(op, *(cases.array(cases.broadcastable([2, 3, 4])) for _ in range(count))))


@each(
    ("op", "dtype"),
    ("And", "bool"),
    ("Or", "bool"),
    ("Xor", "bool"),
    ("BitwiseAnd", "int32"),
    ("BitwiseOr", "uint8"),
    ("BitwiseXor", "int64"),
)
def test_logic(cases, op, dtype):
    check(single(op, cases.array([4, 5], dtype, -99, 99), cases.array([5], dtype, -99, 99)))


@each(("op", "dtype"), ("Not", "bool"), ("BitwiseNot", "int16"))
def test_negation(cases, op, dtype):
    check(single(op, cases.array([9], dtype)))


@each("direction", "LEFT", "RIGHT")
def test_bit_shift(cases, direction):
    operands = cases.bytes_of([20], "uint8"), cases.array([20], "uint8", 0, 8)
    check(single("BitShift", *operands, direction=direction))


@each(("dtype", "fmod"), ("int32", 0), ("int32", 1), ("uint8", 0), ("float32", 1))
def test_mod_takes_the_sign_of_the_divisor_unless_fmod(cases, dtype, fmod):
    divisors = np.array([-7, -2, 3, 5]).astype(dtype)
    check(single("Mod", cases.array([9, 4], dtype, -30, 30), divisors, fmod=fmod))


@each("exponent", np.float32(2), np.float32([[[3]]]), np.float32(3), np.float32(-0.5), np.int64(5))
@each("dtype", "float32", "int32")
def test_pow_has_the_type_of_its_base(cases, dtype, exponent):
    check(single("Pow", cases.array([4, 9], dtype, 1, 9), Const(exponent)))


@each(
    ("base", "exponent", "expected"),
    (np.float32([-1, -1]), np.int64([2**24 + 1, 2**40]), [-1, 1]),
    (np.float32([-2, 4]), np.float64([3 + 1e-12, 0.5]), [np.nan, 2]),
    (np.int32([0, -1]), np.int64([2**32, 2**32 + 1]), [0, -1]),
)
def test_pow_does_not_round_its_exponent_to_the_type_of_the_base(base, exponent, expected):
    for operand in (exponent, Const(exponent)):
        check(single("Pow", base, operand), [np.asarray(expected, base.dtype)])


def test_where_broadcasts_all_three(cases):
    check(single("Where", cases.array([3, 1], "bool"), cases.array([2, 1, 4]), cases.array([])))


@each(
    ("op", "attributes"),
    ("IsNaN", {}),
    ("IsInf", {}),
    ("IsInf", {"detect_negative": 0}),
    ("IsInf", {"detect_positive": 0}),
)
def test_special_values_are_detected(op, attributes):
    check(single(op, np.float32([0, np.nan, np.inf, -np.inf, 3e38]), **attributes))


@each("to", "bool", "uint8", "int32", "int64", "float16", "float32", "float64")
@each("dtype", "bool", "int8", "int64", "float16", "float32")
def test_cast(cases, dtype, to):
    x = cases.array([40], dtype, 0 if to == "uint8" else -9, 9)
    check(single("Cast", x, to=helper.np_dtype_to_tensor_dtype(np.dtype(to))))
    check(single("CastLike", x, Const(0, to)), [x.astype(to)])


@each(
    "op",
    "Celu",
    "Elu",
    "Gelu",
    "HardSigmoid",
    "HardSwish",
    "LeakyRelu",
    "Mish",
    "Relu",
    "Selu",
    "Shrink",
    "Sigmoid",
    "Softplus",
    "Softsign",
    "ThresholdedRelu",
)
def test_an_activation_with_its_defaults(cases, op):
    check(single(op, cases.array([5, 41], low=-7, high=7)))


@each(
    ("op", "attributes"),
    ("Celu", {"alpha": 2.5}),
    ("Elu", {"alpha": 0.3}),
    ("Gelu", {"approximate": "tanh"}),
    ("HardSigmoid", {"alpha": 0.4, "beta": 0.1}),
    ("LeakyRelu", {"alpha": -1.5}),
    ("Selu", {"alpha": 2.0, "gamma": 3.0}),
    ("Shrink", {"bias": 0.7, "lambd": 1.5}),
    ("ThresholdedRelu", {"alpha": -1.0}),
)
def test_an_activation_with_attributes(cases, op, attributes):
    check(single(op, cases.array([5, 41]), **attributes))


def test_swish(cases):
    x = cases.array([50])
    check(single("Swish", x, alpha=1.5, opset=24), [x / (1 + np.exp(-1.5 * x))])


@repeat(4)
def test_prelu_broadcasts_its_slope(cases):
    shape = cases.shape(4)
    check(single("PRelu", cases.array(shape), Const(cases.array(cases.broadcastable(shape)))))


@each("bounds", (None, None), (-1, None), (None, 2), (-1, 2), (2, -1))
@each("dtype", "float32", "int8", "int64")
def test_clip_takes_bounds_as_inputs(cases, dtype, bounds):
    operands = [None if b is None else cases.fed_or_stored(b, dtype) for b in bounds]
    check(single("Clip", cases.array([30], dtype), *operands))


def test_clip_took_bounds_as_attributes(cases):
    check(single("Clip", cases.array([30]), min=-1.0, max=2.0, opset=9))


@each("dtype", "float16", "float32", "float64")
def test_a_bound_that_clip_lacks_is_the_largest_finite_number(dtype):
    x, zero, largest = np.array([-np.inf, np.inf], dtype), np.zeros([], dtype), np.finfo(dtype).max
    check(single("Clip", x, Const(zero)), [np.array([0, largest], dtype)])
    check(single("Clip", x, None, zero), [np.array([-largest, 0], dtype)])


def test_clip_keeps_every_bit_of_an_int64_bound():
    check(single("Clip", np.int64([0, 2**62]), None, Const(2**60 + 1)), [np.int64([0, 2**60 + 1])])


def test_dropout_drops_nothing(cases):
    x = cases.array([2, 3])
    check(single("Dropout", x, Const(0.5, "float32"), outputs=2), [x, np.ones(x.shape, bool)])
    check_refused(single("Dropout", x, Const(0.5, "float32"), Const(True)), "training_mode")
