"""QuantizeLinear and DequantizeLinear, alone and around floats, and the operators on integers."""

import re

import numpy as np
import pytest
from onnx import TensorProto, helper

import fuselet
from onnx_import.builder import Builder, Const, single
from onnx_import.harness import check, check_refused, each, onnx_runtime, repeat
from oracle import data


def parameters(cases, dtype, scale, shape=()):
    """A scale a little above `scale`, and a zero point near the middle of the type."""
    middle = 128 if dtype == "uint8" else 0
    zero_point = cases.array(shape, dtype, middle - 9, middle + 9)
    return Const(cases.array(shape, low=scale, high=1.5 * scale)), Const(zero_point)


def quantized(cases, shape, dtype):
    """An input from about -4 to 4, with its parameters."""
    return cases.bytes_of(shape, dtype), *parameters(cases, dtype, 0.03)


@repeat(3)
@each("per_axis", False, True)
@each("dtype", "int8", "uint8", "int16")
def test_quantize_and_dequantize(cases, dtype, per_axis):
    x = cases.array(cases.shape())
    axis = cases.axis(x.ndim)
    pair = parameters(cases, dtype, 0.02, [x.shape[axis]] if per_axis else [])
    scale, zero_point = (cases.fed_or_stored(parameter.value) for parameter in pair)
    check(single("QuantizeLinear", x, scale, zero_point, axis=axis))
    q = cases.array(x.shape, dtype, -128, 128)
    check(single("DequantizeLinear", q, scale, zero_point, axis=axis))


def test_ties_round_to_even_and_the_zero_point_defaults_to_0():
    x, scale = np.float32([-600, -1, 1, 3, 5, 600]), Const(2, "float32")
    check(single("QuantizeLinear", x, scale), [np.uint8([0, 0, 0, 2, 2, 255])])
    signed = single("QuantizeLinear", x, scale, output_dtype=TensorProto.INT8)
    check(signed, [np.int8([-128, 0, 0, 2, 2, 127])])
    check(single("DequantizeLinear", np.int32([-70000, 3]), scale), [np.float32([-140000, 6])])


def test_an_output_type_that_contradicts_the_zero_point_is_refused():
    operands = np.float32([1]), Const(2, "float32"), Const(0, "uint8")
    check_refused(
        single("QuantizeLinear", *operands, output_dtype=TensorProto.INT8), "output_dtype"
    )


def test_quantization_in_blocks(cases):
    pair = parameters(cases, "int8", 0.03, [4, 3])
    check(single("QuantizeLinear", cases.array([4, 8]), *pair, block_size=3))
    check(single("DequantizeLinear", cases.bytes_of([4, 8], "int8"), *pair, block_size=3))


@each("bounds", (-4, 3), (1, 3), (-3, -1), (0, 0))
def test_dynamic_quantization(cases, bounds):
    check(single("DynamicQuantizeLinear", cases.array([3, 9], "float32", *bounds), outputs=3))


def convolution(cases, dtype, weight_type):
    """An input, weights with parameters per tensor or per channel, a bias and the attributes."""
    window, image = cases.window(2)
    groups, depth, filters = cases.shape(3, 4)
    weights = cases.bytes_of([groups * filters, depth, *window["kernel_shape"]], weight_type)
    scale, _ = parameters(cases, weight_type, 0.003, cases.choice([[], [len(weights)]]))
    zero_point = np.full(scale.value.shape, 0 if weight_type == "int8" else 125, weight_type)
    return (
        quantized(cases, [1, groups * depth, *image], dtype),
        (Const(weights), scale, Const(zero_point)),
        Const(cases.array([len(weights)], "int32", -5000, 5000)),
        window | {"group": groups},
    )


def check_both_forms(pairs, qlinear):
    # Its integer kernels saturate on some processors, so ONNX Runtime is asked in floats.
    expected = onnx_runtime(pairs)
    check(pairs, expected, steps=1)
    check(qlinear, expected, steps=1)


TYPE_PAIRS = ("uint8", "uint8"), ("uint8", "int8"), ("int8", "int8")


@repeat(5)
@each(("dtype", "weight_type"), *TYPE_PAIRS)
def test_a_quantized_convolution_in_both_forms(cases, dtype, weight_type):
    x, weights, bias, attributes = convolution(cases, dtype, weight_type)
    output = parameters(cases, dtype, 0.03)
    pairs = Builder()
    real = [
        pairs.add("DequantizeLinear", *x),
        pairs.add("DequantizeLinear", *weights, axis=0),
        pairs.add("DequantizeLinear", bias, Const(x[1].value * weights[1].value), axis=0),
    ]
    pairs.add("QuantizeLinear", pairs.add("Conv", *real, **attributes), *output)
    check_both_forms(pairs, single("QLinearConv", *x, *weights, *output, bias, **attributes))


@repeat(4)
def test_conv_integer(cases):
    (x, _, x_zero), (weights, _, _), _, attributes = convolution(cases, "uint8", "uint8")
    check(single("ConvInteger", x, weights, x_zero.value, Const(77, "uint8"), **attributes))


@each("columns", [], [5])
@each(("dtype", "weight_type"), *TYPE_PAIRS)
def test_a_quantized_matmul_in_both_forms(cases, dtype, weight_type, columns):
    b = Const(cases.bytes_of([9, 5], weight_type)), *parameters(cases, weight_type, 0.003, columns)
    output = parameters(cases, dtype, 0.03)
    a = quantized(cases, [2, 3, 9], dtype)
    pairs = Builder()
    real = pairs.add("DequantizeLinear", *a), pairs.add("DequantizeLinear", *b)
    pairs.add("QuantizeLinear", pairs.add("MatMul", *real), *output)
    check_both_forms(pairs, single("QLinearMatMul", *a, *b, *output))


@each("a_zeros", [], [3], [2, 3, 1])
@each("b_zeros", [], [5])
def test_matmul_integer_is_exact(cases, a_zeros, b_zeros):
    a, a_zero = cases.bytes_of([2, 3, 70], "uint8"), cases.bytes_of(a_zeros, "uint8")
    b, b_zero = cases.bytes_of([70, 5], "int8"), cases.bytes_of(b_zeros, "int8")
    by_row = a_zero[:, None] if a_zero.ndim == 1 else a_zero
    expected = (a.astype("int32") - by_row) @ (b.astype("int32") - b_zero)
    check(single("MatMulInteger", a, Const(b), a_zero, Const(b_zero)), [expected])


@each("dtype", "int8", "uint8")
@each("op", "QLinearAdd", "QLinearMul")
def test_a_qlinear_operator_of_two(cases, op, dtype):
    operands = *quantized(cases, [2, 3, 19], dtype), *quantized(cases, [3, 1], dtype)
    check(single(f"com.microsoft.{op}", *operands, *parameters(cases, dtype, 0.06)), steps=1)


@each("dtype", "int8", "uint8")
@each(
    ("op", "attributes"),
    ("QLinearSigmoid", {}),
    ("QLinearLeakyRelu", {"alpha": 0.2}),
    ("QLinearGlobalAveragePool", {}),
    ("QLinearGlobalAveragePool", {"channels_last": 1}),
    ("QLinearAveragePool", {"kernel_shape": [2, 3], "pads": [1, 0, 0, 1]}),
    ("QLinearAveragePool", {"kernel_shape": [2, 2], "channels_last": 1}),
)
def test_a_qlinear_operator_of_one(cases, op, attributes, dtype):
    operands = *quantized(cases, [2, 3, 4, 5], dtype), *parameters(cases, dtype, 0.02)
    check(single(f"com.microsoft.{op}", *operands, **attributes), steps=1)


@repeat(16)
def test_qlinear_average_pool_with_any_window(cases):
    window, image = cases.window(cases.randint(1, 3), dilated=False)
    is_last = cases.coin()
    shape = [2, *image, 3] if is_last else [2, 3, *image]
    operands = *quantized(cases, shape, "uint8"), *parameters(cases, "uint8", 0.03)
    window |= {"ceil_mode": 1, "count_include_pad": cases.coin(), "channels_last": is_last}
    check(single("com.microsoft.QLinearAveragePool", *operands, **window), steps=1)


@each("axis", None, 1)
@each("version", 11, 13)
def test_qlinear_softmax(cases, version, axis):
    operands = *quantized(cases, [2, 3, 4], "uint8"), Const(1 / 256, "float32"), Const(0, "uint8")
    model = single("com.microsoft.QLinearSoftmax", *operands, axis=axis)
    model.graph.node[0].attribute.append(helper.make_attribute("opset", version))
    check(model, steps=1)


def test_qlinear_concat(cases):
    parts = *quantized(cases, [2, 3], "uint8"), *quantized(cases, [2, 5], "uint8")
    output = parameters(cases, "uint8", 0.03)
    check(single("com.microsoft.QLinearConcat", *output, *parts, axis=1), steps=1)


@each("requantizes", False, True)
def test_qgemm(cases, requantizes):
    b = Const(cases.bytes_of([5, 9], "uint8")), *parameters(cases, "uint8", 0.003, [5])
    bias = Const(cases.array([5], "int32", -5000, 5000))
    output = parameters(cases, "uint8", 0.03) if requantizes else ()
    operands = *quantized(cases, [3, 9], "uint8"), *b, bias, *output
    check(single("com.microsoft.QGemm", *operands, transB=1, alpha=0.5), steps=1)


@each("second_scale", 0.07, 0.09)
def test_a_channel_shuffle_moves_bytes_if_its_parts_are_quantized_alike(cases, second_scale):
    model = Builder()
    parts = [model.add("DequantizeLinear", *quantized(cases, [1, 4, 5], "uint8")) for _ in range(2)]
    pairs = model.add("Reshape", model.add("Concat", *parts, axis=1), [1, 2, 4, 5])
    shuffled = model.add("Reshape", model.add("Transpose", pairs, perm=[0, 2, 1, 3]), [1, 8, 5])
    halves = model.add("Split", shuffled, axis=1, num_outputs=2, outputs=2)
    for half, scale in zip(halves, (0.07, second_scale), strict=True):
        y = model.add("QuantizeLinear", half, Const(scale, "float32"), Const(120, "uint8"))
        model.graph.output.add(name=y)
    check(model, steps=1)
    kernels = [step.kernel for step in fuselet.load(model.bytes()).plan()]
    assert any("quantize(div" in kernel for kernel in kernels) == (second_scale != 0.07)


@pytest.mark.shared_data
@each(
    "name",
    "micro_kws_qdq_int8",
    "shufflenet_v2_qoperator_int8",
    "minifasnet_antispoof_dynamic_uint8",
)
def test_every_product_of_a_quantized_model_is_an_integer_step(name):
    steps = fuselet.load(data.FOLDER / f"models/{name}.onnx", strict=True).plan()
    products = [step.kernel for step in steps if re.search("gemm|depthwise|winograd", step.kernel)]
    assert products
    assert [kernel for kernel in products if "f32" in kernel] == []
