"""Gathers and scatters along several axes, and reductions by segment, against LiteRT."""

import numpy as np
import pytest

import fuselet
from tflite.builder import Tensor, ints, options, result, single
from tflite.harness import check, check_exact, each_type, seeds


def indices(draw, low, high, shape, dtype="int32"):
    """`high` may be a list, for the last axis."""
    return Tensor(np.asarray(draw.rng.integers(low, high, shape), dtype), is_constant=draw.flag())


@each_type("float32", "int8")
@seeds(8)
def test_gather_with_batch_axes(draw, dtype):
    x = draw.tensor(dtype, draw.shape(draw.integer(2, 4)))
    axis = draw.integer(1, x.data.ndim - 1)
    batch = draw.integer(1, axis)
    at = indices(
        draw, 0, x.data.shape[axis], [*x.data.shape[:batch], *draw.shape(draw.integer(1, 2))]
    )
    table = options("Gather", axis=axis, batchDims=batch - draw.choice(0, at.data.ndim))
    check_exact(single("GATHER", [x, at], x.like(), table))


@each_type("float32", "int8", "int64")
@seeds(5)
def test_gather_nd(draw, dtype):
    x = draw.tensor(dtype, draw.shape())
    named = x.data.shape[: draw.integer(1, x.data.ndim)]
    at = indices(draw, 0, named, [*draw.shape(2), len(named)], draw.choice("int32", "int64"))
    check_exact(single("GATHER_ND", [x, at], x.like()))


@each_type("float32", "int32")
@seeds(5)
def test_scatter_nd_adds_to_zeros(draw, dtype):
    shape, outer = draw.shape(), draw.shape(2)
    named = draw.integer(1, len(shape))
    at = indices(draw, 0, shape[:named], [*outer, named])
    updates = draw.tensor(dtype, outer + shape[named:])
    check(single("SCATTER_ND", [at, updates, ints(shape)], result(dtype)))


@each_type("float32", "int32")
@seeds(6)
def test_sparse_to_dense(draw, dtype):
    shape, count = draw.shape(), draw.integer(1, 9)
    at = indices(draw, 0, shape, [count, len(shape)] if len(shape) > 1 else [count])
    values = draw.tensor(dtype, draw.choice([], [count]))
    inputs = [at, ints(shape), values, draw.operand(dtype, [])]
    check(single("SPARSE_TO_DENSE", inputs, result(dtype), options("SparseToDense")))


@each_type("float32", "int8", "bool")
@seeds(6)
def test_dynamic_update_slice_moves_its_corner_to_fit(draw, dtype):
    x = draw.tensor(dtype, draw.shape())
    shape = [draw.choice(extent, draw.integer(1, extent)) for extent in x.data.shape]
    inputs = [x, draw.tensor(dtype, shape, like=x), indices(draw, -2, 7, [len(shape)])]
    check_exact(single("DYNAMIC_UPDATE_SLICE", inputs, x.like()))


@each_type("float32", "int32")
@seeds(4)
def test_segment_sum(draw, dtype):
    x = draw.tensor(dtype, draw.shape())
    ids = indices(draw, 0, 2, x.data.shape[:1])
    ids.data = np.cumsum(ids.data, dtype="int32") - ids.data[0]
    check(single("SEGMENT_SUM", [x, ids], result(dtype)))


@pytest.mark.parametrize("kind", ["SUM", "PROD", "MAX", "MIN"])
@each_type("float32", "int32")
@seeds(3)
def test_unsorted_segments_drop_negative_ids(draw, dtype, kind):
    x = draw.tensor(dtype, draw.shape(3, 3))
    ids = indices(draw, -1, 4, x.data.shape[: draw.integer(1, 2)])
    check(single(f"UNSORTED_SEGMENT_{kind}", [x, ids, ints(draw.integer(4, 5))], result(dtype)))


@pytest.mark.parametrize(("index", "cause"), [(3, "index 3 is outside"), (-1, "-1 is negative")])
def test_an_index_out_of_range_is_an_error(draw, index, cause):
    x, at = draw.tensor("float32", [2, 3]), Tensor(np.int32([[0, index], [0, 0]]))
    for model in [
        single("GATHER_ND", [x, at], result()),
        single("GATHER", [x, at], result(), options("Gather", axis=1, batchDims=1)),
        single("SCATTER_ND", [at, draw.tensor("float32", [2]), ints([2, 3])], result()),
        single("SEGMENT_SUM", [x, Tensor(at.data[0])], result())
        if index < 0
        else single("UNSORTED_SEGMENT_SUM", [x, Tensor(at.data[0]), ints(3)], result()),
    ]:
        with pytest.raises(fuselet.Error, match=cause):
            fuselet.load(model.bytes()).run(model.feeds())
