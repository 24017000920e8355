"""Reductions, the softmax family and the normalisations."""

import numpy as np

import fuselet
from onnx_import.builder import Builder, Const, single
from onnx_import.harness import (
    BACKENDS,
    check,
    check_refused,
    each,
    onnx_runtime,
    repeat,
    specification,
)

REDUCTIONS = [
    f"Reduce{kind}"
    for kind in (
        "L1",
        "L2",
        "LogSum",
        "LogSumExp",
        "Max",
        "Mean",
        "Min",
        "Prod",
        "Sum",
        "SumSquare",
    )
]


@repeat(4)
@each("op", *REDUCTIONS)
def test_axes_are_an_attribute_and_later_an_input(cases, op):
    x = cases.array(cases.shape(longest=4), low=0.5, high=1.5)
    axes = cases.axes(x.ndim)
    check(single(op, x, axes=axes, keepdims=cases.coin(), opset=11))
    check(single(op, x, cases.fed_or_stored(axes), keepdims=cases.coin()))


@each("noop", 0, 1)
@each("op", *REDUCTIONS)
def test_no_axes_mean_all_or_none(cases, op, noop):
    check(single(op, cases.array([3, 4], low=0.5), [], noop_with_empty_axes=noop))


@each("op", "ReduceL1", "ReduceL2", "ReduceMax", "ReduceMean", "ReduceProd", "ReduceSum")
def test_a_reduction_of_integers(cases, op):
    check(single(op, cases.array([9, 5], "int32", -20, 20), [1]))


@each(
    ("op", "identity"),
    ("ReduceSum", 0),
    ("ReduceProd", 1),
    ("ReduceMax", -np.inf),
    ("ReduceLogSumExp", -np.inf),
)
def test_a_reduction_of_nothing_is_its_identity(cases, op, identity):
    check(single(op, cases.array([2, 0]), [1]), [np.full([2, 1], identity, "float32")])


def test_log_sum_exp_does_not_overflow():
    x = np.float32([[1000, 1000], [-np.inf, -np.inf], [np.inf, 0]])
    check(single("ReduceLogSumExp", x, [1]), [np.logaddexp(x[:, :1], x[:, 1:])])


@each("spelling", "LogSoftmax", "ReduceLogSumExp", "arithmetic")
@each("backend", *BACKENDS)
def test_a_probability_near_1_keeps_its_logarithm(backend, spelling):
    x = np.float32([[0, -20, -20], [0, 0, -20]])
    logarithms = np.log1p([[2 * np.exp(-20)], [1 + np.exp(-20)]])
    model = Builder()
    name = model.operand(x)
    if spelling == "arithmetic":
        shifted = model.add("Sub", name, model.add("ReduceMax", name, [1]))
        total = model.add("ReduceSum", model.add("Exp", shifted), [1])
        model.add("Sub", shifted, model.add("Log", total))
    else:
        model.add(spelling, name, *[[1]] * (spelling == "ReduceLogSumExp"))
    (y,) = fuselet.load(model.bytes(), backend=backend).run(model.feeds).values()
    expected = logarithms if spelling == "ReduceLogSumExp" else x - logarithms
    np.testing.assert_allclose(y, expected, rtol=1e-5)


def test_statistics_are_computed_in_float64_on_request():
    x, ones = np.float32([[[3e30, -3e30]]]), Const([1], "float32")
    expected = [np.float32([[[1, -1]]])]
    check(single("RMSNormalization", x, ones, stash_type=11, opset=23), expected)
    bias = Const([0], "float32")
    check(single("GroupNormalization", x, ones, bias, num_groups=1, stash_type=11), expected)


@repeat(4)
@each("last", 0, 1)
@each("op", "ArgMax", "ArgMin")
def test_ties_go_to_the_first_or_the_last(cases, op, last):
    x = cases.array(cases.shape(), "int32", -2, 2).astype(cases.choice(["int32", "float32"]))
    check(single(op, x, axis=cases.axis(x.ndim), keepdims=cases.coin(), select_last_index=last))


def test_arg_max_finds_the_first_nan():
    check(single("ArgMax", np.float32([1, np.nan, 9, np.nan])), specification)


@each("axis", {}, {"axis": 0}, {"axis": 2}, {"axis": -1})
@each("opset", 11, 13)
@each("op", "Softmax", "LogSoftmax", "Hardmax")
def test_softmax_joined_the_trailing_axes_before_opset_13(cases, op, opset, axis):
    check(single(op, cases.array([2, 3, 4, 5], high=120), opset=opset, **axis))


@each("rank", 2, 3, 4)
def test_batch_normalization(cases, rank):
    x = cases.array(cases.shape(rank))
    parameters = [cases.fed_or_stored(cases.array(x.shape[1], low=0.1)) for _ in range(4)]
    check(single("BatchNormalization", x, *parameters, epsilon=0.01))
    check_refused(single("BatchNormalization", x, *parameters, training_mode=1), "training_mode")


@each("shape", [2, 3, 9], [2, 3, 4, 5])
def test_instance_normalization(cases, shape):
    check(single("InstanceNormalization", cases.array(shape), cases.array([3]), cases.array([3])))


def test_group_normalization_scaled_whole_groups_before_opset_21(cases):
    x, scale, bias = cases.array([2, 6, 3, 4]), cases.array([2]), cases.array([2])
    newer = single("GroupNormalization", x, scale.repeat(3), bias.repeat(3), num_groups=2)
    check(newer)
    check(single("GroupNormalization", x, scale, bias, num_groups=2, opset=18), onnx_runtime(newer))


@each("axis", 0, 1, -1)
def test_layer_normalization_gives_its_statistics(cases, axis):
    x = cases.array([2, 3, 17])
    scale, bias = (Const(cases.array(x.shape[axis:])) for _ in range(2))
    check(single("LayerNormalization", x, scale, bias, axis=axis, outputs=3))
    check(single("LayerNormalization", x, scale, axis=axis, epsilon=0.1))
    check(single("RMSNormalization", x, scale, axis=axis, opset=23))


def test_squares_of_float16_do_not_overflow(cases):
    x = cases.array([2, 64], "float16", -900, 900)
    check(single("LayerNormalization", x, Const(np.ones(64), "float16")))
    check(
        single("ReduceL2", x, [1]),
        [np.linalg.norm(np.float64(x), axis=1, keepdims=True).astype("float16")],
    )


def test_mean_variance_normalization(cases):
    check(single("MeanVarianceNormalization", cases.array([2, 3, 4, 5])))


@each("p", 1, 2)
def test_lp_normalization_leaves_zeros(cases, p):
    x = cases.array([4, 3]) * np.float32([1, 0, 1])
    check(single("LpNormalization", x, p=p, axis=0))


@each("size", 1, 3, 5)
def test_local_response_normalization(cases, size):
    check(single("LRN", cases.array([2, 7, 3, 4]), size=size, alpha=0.2, beta=0.6, bias=1.5))
