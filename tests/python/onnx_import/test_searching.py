"""Operators that rank, count or filter elements."""

import numpy as np

import fuselet
from onnx_import.builder import Builder, Const, single
from onnx_import.harness import check, check_refused, each, onnx_runtime, repeat


@repeat(6)
@each("dtype", "float32", "int64")
def test_top_k_prefers_the_earlier_of_equals(cases, dtype):
    x = cases.array(cases.shape(longest=9), dtype)
    axis = cases.axis(x.ndim)
    k = cases.fed_or_stored([cases.randint(0, x.shape[axis])], "int64")
    check(single("TopK", x, k, axis=axis, largest=cases.coin(), outputs=2))


def test_top_k_took_k_as_an_attribute(cases):
    check(single("TopK", cases.array([3, 9]), k=4, outputs=2, opset=9))
    check_refused(single("TopK", cases.array([3]), [4], outputs=2), "k = 4 is outside")


def test_top_k_orders_special_values():
    x = np.float32([-0.0, np.nan, 0, -np.inf, np.inf, -1])
    order = np.int64([1, 4, 0, 2, 5, 3])
    check(single("TopK", x, [6], outputs=2), [x[order], order])
    check(single("TopK", np.uint64([1, 2**63]), [1], outputs=2), [np.uint64([2**63]), [1]])


@repeat(6)
@each("dtype", "float32", "int32")
def test_cumulative_sum(cases, dtype):
    x = cases.array(cases.shape(), dtype)
    axis = cases.fed_or_stored(cases.axis(x.ndim), "int32")
    check(single("CumSum", x, axis, exclusive=cases.coin(), reverse=cases.coin()))


@repeat(4)
@each("dtype", "float32", "int32", "bool")
def test_nonzero(cases, dtype):
    check(
        single(
            "NonZero",
            cases.fed_or_stored(np.trunc(cases.array(cases.shape(), low=-2, high=2)), dtype),
        )
    )


def test_nonzero_of_nothing_and_of_special_values():
    check(single("NonZero", np.zeros([2, 0], "float32")))
    check(single("NonZero", np.float32([np.nan, -0.0, 1e-30, 0])))


@repeat(10)
def test_compress(cases):
    x = cases.array(cases.shape())
    axis = cases.choice([None, cases.axis(x.ndim)])
    condition = cases.array([cases.randint(1, x.size if axis is None else x.shape[axis])], "bool")
    check(single("Compress", x, cases.fed_or_stored(condition), axis=axis))


@repeat(8)
@each("dtype", "float32", "int64")
def test_unique(cases, dtype):
    x = cases.array(cases.shape(cases.randint(1, 3), 5), "int64", -1.5, 1.5).astype(dtype)
    axis = cases.choice([None, cases.axis(x.ndim)])
    check(single("Unique", x, axis=axis, sorted=cases.coin(), outputs=cases.choice([1, 4, 4])))


@repeat(16)
def test_non_max_suppression(cases):
    batch, classes, count = *cases.shape(2, 3), cases.randint(0, 40)
    boxes = cases.array([batch, count, 4], low=0.1, high=1)
    scores = np.round(cases.array([batch, classes, count], low=0, high=8)) / 8
    limits = [
        cases.fed_or_stored([cases.choice([0, 3, 10, 2**63 - 1])], "int64"),
        cases.fed_or_stored([cases.choice([0, 0.2, 0.5, 1])], "float32"),
        cases.fed_or_stored([0.25], "float32"),
    ][: cases.choice([1, 2, 3, 3])]
    check(single("NonMaxSuppression", boxes, scores, *limits, center_point_box=cases.coin()))


def test_a_shape_follows_the_data_from_run_to_run(cases):
    model = Builder()
    x = model.operand(cases.array([12, 3]))
    rows = model.add("NonZero", model.add("Greater", x, Const(2, "float32")))
    model.add("Exp", model.add("GatherND", x, model.add("Transpose", rows)))
    loaded = fuselet.load(model.bytes())
    for high in (4, 1, 9, 4, 3):
        model.feeds[x] = cases.array([12, 3], high=high)
        (got,) = loaded.run(model.feeds).values()
        np.testing.assert_allclose(got, onnx_runtime(model)[0], rtol=1e-5, strict=True)
    # The search is a step of the plan: it was not folded for one input's elements.
    assert "find_true" in [step.kernel for step in loaded.plan()]
