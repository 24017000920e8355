"""Shapes that are symbolic, unknown or computed from data, and those at the ends of the range."""

import numpy as np

import fuselet
from onnx_import.builder import Builder, Const, single
from onnx_import.harness import BACKENDS, check, each, onnx_runtime


def check_all_sizes(model, inputs):
    """One load serves each array in turn as the input x0."""
    for backend in BACKENDS:
        loaded = fuselet.load(model.bytes(), backend=backend)
        for model.feeds["x0"] in inputs * 2:
            outputs = loaded.run(model.feeds).values()
            for got, want in zip(outputs, onnx_runtime(model), strict=True):
                np.testing.assert_allclose(got, want, rtol=1e-4, atol=1e-4, strict=True)


def opened(model):
    """The first axis of x0 becomes a symbol, and those after the second become unknown."""
    dimensions = model.graph.input[0].type.tensor_type.shape.dim
    dimensions[0].dim_param = "batch"
    for dimension in dimensions[2:]:
        dimension.Clear()
    return model


def test_shape_arithmetic_follows_the_input(cases):
    model = Builder()
    x = model.operand(cases.array([1, 2, 4, 4]))
    y = model.add("Conv", x, Const(cases.array([2, 2, 3, 3])), strides=[2, 2], pads=[1] * 4)
    y = model.add("Resize", y, None, None, model.add("Shape", x), mode="linear")
    shape = model.add("Concat", model.add("Shape", x, end=1), [-1], axis=0)
    model.add("Softmax", model.add("Reshape", model.add("Add", x, y), shape))
    shapes = [[1, 2, 4, 4], [3, 2, 7, 5], [2, 2, 1, 1], [1, 2, 16, 9]]
    check_all_sizes(opened(model), [cases.array(shape) for shape in shapes])


def test_an_input_may_have_any_rank(cases):
    model = Builder()
    x = model.operand(cases.array([2]))
    model.add("Sub", x, model.add("ReduceMax", x, keepdims=0))
    model.graph.input[0].type.tensor_type.ClearField("shape")
    check_all_sizes(model, [cases.array(shape) for shape in ([], [3], [2, 0], [2] * 8)])


def test_layers_run_on_as_many_rows_as_the_data_selects(cases):
    model = Builder()
    x = model.operand(cases.array([5, 4]))
    positive = model.add("Greater", model.add("Gather", x, Const(0), axis=1), Const(0, "float32"))
    rows = model.add("Gather", x, model.add("Squeeze", model.add("NonZero", positive), [0]))
    y = model.add("Softmax", model.add("MatMul", rows, Const(cases.array([4, 3]))))
    model.add("Concat", y, Const(cases.array([1, 3])), axis=0)
    inputs = [cases.array([n, 4]) for n in (5, 5, 9, 0)] + [-np.ones([3, 4], "float32")]
    check_all_sizes(opened(model), inputs)


@each("shape", [], [0], [2, 0, 3], [2, 1, 3, 2, 1, 2, 3, 2])
def test_scalars_empty_tensors_and_rank_8(cases, shape):
    x = cases.array(shape)
    for op in ("Relu", "Transpose", "Shape", "Size", "Identity", "ReduceSum"):
        check(single(op, x))
    check(single("Mul", x, cases.array(shape[-1:])))
    check(single("Where", x > 0, x, Const(1, "float32")))
    check(single("Tile", x, [2] * len(shape)))
    check(single("Expand", x, [3, *[1] * len(shape)]))
    check(single("Einsum", x, x, equation="...,...->..."), [x * x])


@each(
    ("op", "operands", "attributes"),
    ("Slice", [[1], [2**63 - 1], [1]], {}),
    ("Slice", [[-1], [-(2**63)], [1], [-1]], {}),
    ("STFT", [Const(4, np.int64), Const(np.ones(16, "f"))], {}),
    ("Pad", [[0, 2, 0, 0, 2, 0]], {"mode": "reflect"}),
    ("Resize", [None, Const([1, 2, 1], "f")], {"mode": "linear"}),
    ("TopK", [[3]], {"axis": 1, "outputs": 2}),
)
def test_one_plan_serves_all_usual_lengths(op, operands, attributes):
    model = single(op, np.ones([1, 100, 1], "f"), *operands, **attributes)
    model.graph.input[0].type.tensor_type.shape.dim[1].dim_param = "length"
    session = fuselet.load(model.bytes()).session()
    for length in range(100, 120):
        session.run({"x0": np.ones([1, length, 1], "f")})
        assert session.preparation().plans == (length == 100)
