"""Convolution, pooling, resizing and matrix products."""

import numpy as np

from onnx_import.builder import Const, single
from onnx_import.harness import check, each, repeat


@repeat(8)
@each("rank", 1, 2, 3)
def test_conv(cases, rank):
    window, image = cases.window(rank)
    groups, depth, filters = cases.shape(3, 4)
    x = cases.array([cases.randint(1, 2), groups * depth, *image])
    weights = cases.array([groups * filters, depth, *window.pop("kernel_shape")])
    bias = Const(cases.array([groups * filters])) if cases.coin() else None
    check(single("Conv", x, cases.fed_or_stored(weights), bias, group=groups, **window))


@repeat(4)
@each("auto_pad", "VALID", "SAME_UPPER", "SAME_LOWER")
@each("op", "Conv", "MaxPool", "AveragePool")
def test_automatic_padding(cases, op, auto_pad):
    sizes = [cases.randint(2, 4) for _ in "hw"]
    weights = [Const(cases.array([2, 3, *sizes]))] if op == "Conv" else []
    x = cases.array([1, 3, cases.randint(4, 9), cases.randint(4, 9)])
    check(single(op, x, *weights, kernel_shape=sizes, strides=cases.shape(2, 2), auto_pad=auto_pad))


@repeat(6)
@each("rank", 1, 2, 3)
@each(
    ("op", "attributes"),
    ("MaxPool", {}),
    ("AveragePool", {}),
    ("AveragePool", {"count_include_pad": 1}),
    ("LpPool", {"p": 3}),
)
def test_pooling(cases, op, attributes, rank):
    window, image = cases.window(rank)
    x = cases.array([2, 3, *image])
    check(single(op, x, ceil_mode=cases.coin(), opset=22, **window, **attributes))


@each("dtype", "int8", "uint8")
def test_max_pool_of_bytes(cases, dtype):
    window, image = cases.window(2)
    check(single("MaxPool", cases.bytes_of([1, 5, *image], dtype), **window))


@each("rank", 3, 4, 5)
@each("op", "GlobalAveragePool", "GlobalMaxPool", "GlobalLpPool")
def test_global_pooling(cases, op, rank):
    check(single(op, cases.array(cases.shape(rank))))


COORDINATES = "half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners"
MODES = [
    {"mode": "linear"},
    *({"nearest_mode": m} for m in ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil")),
]


@repeat(3)
@each("mode", *MODES)
@each("coordinates", *COORDINATES)
def test_resize_by_whole_scales_and_halves(cases, coordinates, mode):
    x = cases.array([1, 2, 2 * cases.randint(1, 5), 2 * cases.randint(1, 5)])
    scales = [1, 1, *(cases.choice([0.5, 1, 1.5, 2, 3, 4]) for _ in "hw")]
    sizes = [int(extent * scale) for extent, scale in zip(x.shape, scales, strict=True)]
    attributes = {"coordinate_transformation_mode": coordinates, **mode}
    check(single("Resize", x, None, cases.fed_or_stored(scales, "float32"), **attributes))
    check(single("Resize", x, None, None, cases.fed_or_stored(sizes), **attributes))


@repeat(5)
@each("coordinates", *COORDINATES)
def test_linear_resize_to_any_size(cases, coordinates):
    attributes = {"coordinate_transformation_mode": coordinates, "mode": "linear", "axes": [3, 2]}
    x = cases.array([2, 3, *cases.shape(2, 12)])
    check(single("Resize", x, None, None, cases.shape(2, 20), **attributes))


@each("scale", 1 / 3, 0.6, 0.7, 1.1, 1.2, 5 / 3)
@each("extent", 10, 11, 15)
def test_a_scale_that_float32_rounds_still_lands_on_whole_cells(extent, scale):
    x = np.arange(extent, dtype="float32")
    attributes = {"coordinate_transformation_mode": "asymmetric", "nearest_mode": "floor"}
    check(single("Resize", x, None, Const([scale], "float32"), **attributes))


@each("policy", "not_larger", "not_smaller")
def test_resize_keeps_the_aspect_ratio(cases, policy):
    attributes = {"axes": [2, 3], "keep_aspect_ratio_policy": policy, "mode": "linear"}
    check(single("Resize", cases.array([1, 2, 4, 7]), None, None, [9, 9], **attributes))


@each("mode", "nearest", "linear")
def test_resize_in_older_opsets(cases, mode):
    x = cases.array([1, 2, 5, 7])
    check(single("Upsample", x, scales=[1.0, 1.0, 2.0, 1.5], mode=mode, opset=7))
    check(single("Upsample", x, Const([1, 1, 2, 1.5], "float32"), mode=mode, opset=9))
    check(single("Resize", x, Const([1, 1, 0.6, 2.5], "float32"), mode=mode, opset=10))
    nothing = Const([], "float32")
    check(single("Resize", x, nothing, nothing, [1, 2, 10, 21], mode=mode, opset=11))


@each("dtype", "float32", "int32")
@each(
    "shapes",
    ([5], [5]),
    ([5], [2, 5, 3]),
    ([2, 4, 5], [5]),
    ([7, 19], [19, 33]),
    ([2, 1, 4, 5], [3, 5, 6]),
    ([3, 0], [0, 2]),
)
def test_matmul(cases, shapes, dtype):
    a, b = (cases.array(shape, dtype) for shape in shapes)
    check(single("MatMul", a, cases.fed_or_stored(b)), [a @ b])


@repeat(3)
@each("addend", None, [], [1], [4], [1, 4], [4, 1], [4, 4])
def test_gemm(cases, addend):
    trans_a, trans_b = cases.coin(), cases.coin()
    a, b = cases.array([7, 4] if trans_a else [4, 7]), cases.array([4, 7] if trans_b else [7, 4])
    c = None if addend is None else cases.fed_or_stored(cases.array(addend))
    factors = {"alpha": cases.choice([1.0, 1.0, 0.5]), "beta": cases.choice([1.0, 0.0, -2.0])}
    check(single("Gemm", a, cases.fed_or_stored(b), c, transA=trans_a, transB=trans_b, **factors))
