"""Attention, rotary embedding and RMS norm as exporters spell them, and their look-alikes."""

import numpy as np

import fuselet
from onnx_import.builder import Builder, Const
from onnx_import.harness import check, each, repeat

LOWEST = np.finfo("f").min


def check_fusion(model, kernel, is_fused):
    check(model)
    kernels = [step.kernel for step in fuselet.load(model.bytes()).plan()]
    assert any(kernel in name for name in kernels) == is_fused, kernels


def number(value):
    return Const(value, "f")


def spelled_attention(cases, fault=None):
    """All extents of a head are equal, so that a wrong axis would still fit."""
    b = Builder()
    batch, shared, n = cases.randint(1, 3), cases.randint(2, 3), cases.randint(2, 6)
    group = 2 if fault in ("tiled heads", "heads apart") else cases.randint(1, 2)
    heads = shared * group
    is_flat = cases.coin()

    def regrouped(x):
        return b.add("Reshape", x, [batch * heads, n, n]) if is_flat else x

    def repeated(is_tiled):
        x = b.add("Unsqueeze", cases.array([batch, shared, n, n]), [1 if is_tiled else 2])
        x = b.add("Expand", x, [1, group, 1, 1, 1] if is_tiled else [1, 1, group, 1, 1])
        return b.add("Reshape", x, [batch, heads, n, n])

    queries = b.add("Mul", cases.array([batch, heads, n, n]), number(0.3))
    keys = repeated(fault == "tiled heads")
    if fault != "keys as they are":
        # One exporter transposes the matrices with the heads joined, and then splits those again.
        keys = b.add("Transpose", b.add("Reshape", keys, [-1, n, n]), perm=[0, 2, 1])
        keys = b.add("Reshape", keys, [batch, heads, n, n])
    scores = b.add("MatMul", regrouped(queries), regrouped(b.add("Div", keys, number(2))))
    if fault == "scale for each key":
        scores = b.add("Mul", scores, Const(cases.array([n], low=0, high=1)))
    if fault == "reciprocal":
        scores = b.add("Div", number(2), b.add("Add", b.add("Abs", scores), number(1)))
    if cases.coin() or fault == "negative cap":
        capped = b.add("Tanh", b.add("Div", scores, number(3)))
        scores = b.add("Mul", capped, number(-2 if fault == "negative cap" else 2))
    if is_flat and cases.coin():
        scores = b.add("Add", scores, cases.array([cases.choice([1, batch * heads]), n, n]))
    scores = b.add("Reshape", scores, [batch, heads, n, n])
    visible = cases.array([batch, 1, n, n], "bool")
    if fault == "mild fill":
        visible[..., 0, :] = False
    if cases.coin() or fault == "mild fill":
        fill = number(-100 if fault == "mild fill" else LOWEST)
        scores = (
            b.add("Where", visible, scores, fill)
            if cases.coin()
            else b.add("Where", ~visible, fill, scores)
        )
    if cases.coin() or fault == "scaled mask":
        scores = b.add(
            "Add",
            *cases.sample([scores, cases.array(cases.broadcastable([batch, heads, n, n]))], 2),
        )
    if fault == "scaled mask":
        scores = b.add("Mul", scores, number(0.5))
    weights = b.add("Softmax", regrouped(scores), axis=-2 if fault == "other axis" else -1)
    if fault == "weights given":
        b.graph.output.add(name=weights)
    if cases.coin() or fault == "other stand-in":
        weights = b.add(
            "Where", b.add("IsNaN", weights), number(fault == "other stand-in"), weights
        )
    values = repeated(fault in ("tiled heads", "heads apart"))
    b.graph.output.add(name=b.add("MatMul", weights, regrouped(values)))
    return b


@repeat(24)
def test_spelled_attention_is_one_step(cases):
    check_fusion(spelled_attention(cases), "attention", True)


@repeat(4)
@each("fault", "keys as they are", "tiled heads", "heads apart")
def test_other_arrangements_of_keys_are_attention_too(cases, fault):
    check_fusion(spelled_attention(cases, fault), "attention", True)


@repeat(4)
@each(
    "fault",
    *["scale for each key", "reciprocal", "negative cap", "mild fill", "scaled mask"],
    *["other axis", "weights given", "other stand-in"],
)
def test_a_look_alike_of_attention_stays_unfused(cases, fault):
    check_fusion(spelled_attention(cases, fault), "attention", False)


@each("is_guarded", False, True)
@each("queries", 1, 20)
def test_rows_that_see_nothing_are_nan_unless_the_file_guards_them(cases, is_guarded, queries):
    b = Builder()
    mask = np.zeros([3, queries, 5], "f")
    mask[1], mask[2, :, 2] = -np.inf, np.nan
    scores = b.add("MatMul", cases.array([3, queries, 4]), cases.array([3, 4, 5]))
    weights = b.add("Softmax", b.add("Add", scores, mask))
    if is_guarded:
        weights = b.add("Where", b.add("IsNaN", weights), number(0), weights)
    b.add("MatMul", weights, cases.array([3, 5, 4]))
    check_fusion(b, "attention", True)


@repeat(4)
@each("fault", None, "no sign", "same order", "other tensor", "other axis", "uneven", "one angle")
def test_rotary_embedding_and_its_look_alikes(cases, fault):
    b = Builder()
    x = b.operand(cases.array([2, 3, 8, 8]))
    axis, middle = 2 if fault == "other axis" else 3, 3 if fault == "uneven" else 4
    first = b.add(
        "Slice", cases.array([2, 3, 8, 8]) if fault == "other tensor" else x, [0], [middle], [axis]
    )
    second = b.add("Slice", x, [middle], [99], [axis])
    if fault == "same order":
        first, second = second, first
    turned = b.add(
        "Concat", second if fault == "no sign" else b.add("Neg", second), first, axis=axis
    )
    shape = [*cases.broadcastable([2, 3, 8]), 1 if fault == "one angle" else 8]
    terms = [b.add("Mul", *cases.sample([each, cases.array(shape)], 2)) for each in (x, turned)]
    b.add("Add", *cases.sample(terms, 2))
    check_fusion(b, "rotary", fault is None)


@each("fault", None, "other angles", "both plus")
def test_rotary_embedding_by_halves(cases, fault):
    b = Builder()
    first, second = b.add("Split", cases.array([2, 5, 3, 8]), outputs=2, axis=3, num_outputs=2)
    cosines, sines, other = (b.operand(cases.array([5, 1, 4])) for _ in range(3))
    left = b.add(
        "Add" if fault == "both plus" else "Sub",
        b.add("Mul", first, cosines),
        b.add("Mul", second, sines),
    )
    across = b.add("Mul", first, other if fault == "other angles" else sines)
    b.add("Concat", left, b.add("Add", b.add("Mul", second, cosines), across), axis=3)
    check_fusion(b, "rotary", fault is None)


@repeat(6)
@each("fault", None, "other tensor", "other axis", "sum", "fourth power", "epsilon for each row")
def test_rms_norm_and_its_look_alikes(cases, fault):
    b = Builder()
    x = b.operand(cases.array([8, 8]))
    source = b.operand(cases.array([8, 8])) if fault == "other tensor" else x
    squares = b.add("Pow", source, number(2)) if cases.coin() else b.add("Mul", source, source)
    if fault == "fourth power":
        squares = b.add("Pow", source, number(4))
    axes = [0 if fault == "other axis" else -1]
    if fault == "sum" or cases.coin():
        mean = b.add(
            "Mul", b.add("ReduceSum", squares, axes), number(1 / (4 if fault == "sum" else 8))
        )
    else:
        mean = b.add("ReduceMean", squares, axes)
    epsilon = number(np.arange(8)[:, None] if fault == "epsilon for each row" else 0.1)
    total = b.add("Add", *cases.sample([mean, epsilon], 2))
    form = cases.randint(0, 2)
    if form == 0:
        b.add("Div", x, b.add("Sqrt", total))
    else:
        inverse = (
            b.add("Pow", total, number(-0.5))
            if form == 1
            else b.add("Reciprocal", b.add("Sqrt", total))
        )
        b.add("Mul", *cases.sample([x, inverse], 2))
    check_fusion(b, "rms_normalize", fault is None)
