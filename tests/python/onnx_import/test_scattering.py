"""Gathers and scatters along several axes."""

import numpy as np

from onnx_import.builder import Const, single
from onnx_import.harness import check, check_refused, each, repeat, specification

each_reduction = each("reduction", "none", "add", "mul", "max", "min")


def indices_into(cases, extents, shape):
    """Tuples of indices, counted from either end."""
    return np.stack([cases.array(shape, "int64", -n - 0.99, n) for n in extents], axis=-1)


def along_an_axis(cases, dtype):
    x = cases.array(cases.shape(), dtype)
    axis = cases.axis(x.ndim)
    shape = [cases.randint(1, extent) for extent in x.shape]
    shape[axis] = cases.randint(1, 8)
    indices = indices_into(cases, [x.shape[axis]], shape)[..., 0]
    return x, indices.astype(cases.choice(["int32", "int64"])), axis


@repeat(6)
@each("dtype", "float32", "int64", "bool")
def test_gather_elements(cases, dtype):
    x, indices, axis = along_an_axis(cases, dtype)
    check(single("GatherElements", x, cases.fed_or_stored(indices), axis=axis))


@repeat(16)
def test_gather_nd(cases):
    x = cases.array(cases.shape())
    batch = cases.randrange(x.ndim)
    named = x.shape[batch : cases.randint(batch + 1, x.ndim)]
    indices = indices_into(cases, named, [*x.shape[:batch], *cases.shape(2)[: cases.randint(0, 2)]])
    check(single("GatherND", x, cases.fed_or_stored(indices), batch_dims=batch))


@repeat(4)
@each_reduction
@each("dtype", "float32", "int32")
def test_scatter_elements_applies_updates_in_order(cases, dtype, reduction):
    x, indices, axis = along_an_axis(cases, dtype)
    operands = x, cases.fed_or_stored(indices), cases.array(indices.shape, dtype, -2, 2)
    check(single("ScatterElements", *operands, axis=axis, reduction=reduction))


def test_scatter_is_its_older_name(cases):
    x, indices, axis = along_an_axis(cases, "float32")
    check(single("Scatter", x, indices, cases.array(indices.shape), axis=axis, opset=9))


@repeat(5)
@each_reduction
def test_scatter_nd(cases, reduction):
    x = cases.array(cases.shape())
    named, outer = cases.randint(1, x.ndim), cases.shape(cases.randint(1, 2), 3)
    indices = cases.fed_or_stored(indices_into(cases, x.shape[:named], outer))
    updates = cases.array([*outer, *x.shape[named:]], low=-2, high=2)
    check(single("ScatterND", x, indices, updates, reduction=reduction))


def test_the_greatest_uint64_has_its_top_bit_set():
    x, updates = np.uint64([1, 2**63]), np.uint64([2**63 + 1, 5])
    model = single("ScatterElements", x, [0, 1], updates, reduction="max")
    check(model, [np.uint64([2**63 + 1, 2**63])])


@repeat(4)
@each("mode", "linear", "circular")
def test_tensor_scatter(cases, mode):
    cache, update = cases.array([2, 3, 7, 4]), cases.array([2, 3, cases.randint(1, 3), 4])
    starts = cases.choice(
        [None, *[cases.array([2], "int64", 0, 5 if mode == "linear" else 20)] * 3]
    )
    check(single("TensorScatter", cache, update, starts, mode=mode, opset=24), specification)


def test_no_indices_select_and_change_nothing(cases):
    x, none = cases.array([3, 4]), np.zeros([0, 1], "int64")
    check(single("GatherND", x, none), [x[:0]])
    check(single("ScatterND", x, none, x[:0]), [x])


def test_an_index_out_of_range_is_an_error_though_its_offset_is_not(cases):
    x, message = cases.array([3, 4]), "index 4 is outside an axis of extent 4"
    check_refused(single("GatherND", x, np.int64([[0, 4]])), message)
    check_refused(single("GatherElements", x, np.int64([[4]]), axis=1), message)
    check_refused(single("ScatterND", x, np.int64([[0, 4]]), x[0, :1]), message)
    check_refused(single("ScatterElements", x, np.int64([[-5]]), x[:1, :1], axis=1), "index -5")
    check_refused(single("TensorScatter", x, x[:, :2], Const([3, 0, 0]), axis=1, opset=24), message)


def test_operands_that_do_not_fit_are_named(cases):
    x = cases.array([3, 4])
    check_refused(single("GatherND", x, np.int64([[0], [0]]), batch_dims=1), "batch axes")
    check_refused(single("GatherND", x, np.int64([0, 0, 0])), "more axes")
    check_refused(single("GatherElements", x, np.zeros([1, 5], "int64")), "do not lie within")
    check_refused(single("ScatterND", x, np.int64([[0]]), x), "updates")
