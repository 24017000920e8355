"""Operators that take tensors apart, join them or pad them, against LiteRT and NumPy."""

import numpy as np
import pytest

from tflite.builder import Tensor, ints, options, result, single
from tflite.harness import check, check_exact, each_type, seeds


def resized(shape, axis, extent):
    shape = list(shape)
    shape[axis] = extent
    return shape


@each_type()
@seeds(5)
def test_concatenation(draw, dtype):
    shape, y = draw.shape(), draw.result(dtype)
    axis = draw.axis(len(shape))
    parts = [draw.tensor(dtype, resized(shape, axis, n), like=y) for n in draw.shape()]
    check_exact(single("CONCATENATION", parts, y, options("Concatenation", axis=axis)))


def test_concatenation_requantises_its_parts(draw):
    parts = [draw.tensor("uint8", [3, 9], -reach, reach) for reach in (1, 4, 9)]
    check(single("CONCATENATION", parts, draw.result("uint8"), options("Concatenation", axis=1)))


@each_type("float32", "int8")
@seeds(4)
def test_pack(draw, dtype):
    shape, y = draw.shape()[1:], draw.result(dtype)
    parts = [draw.tensor(dtype, shape, like=y) for _ in range(draw.integer(1, 3))]
    table = options("Pack", valuesCount=len(parts), axis=draw.axis(len(shape) + 1))
    check_exact(single("PACK", parts, y, table))


@each_type("float32", "int8")
@seeds(4)
def test_unpack(draw, dtype):
    x = draw.tensor(dtype, draw.shape())
    axis = draw.axis(x.data.ndim)
    parts = [x.like() for _ in range(x.data.shape[axis])]
    check_exact(single("UNPACK", [x], parts, options("Unpack", num=len(parts), axis=axis)))


@each_type("float32", "int8")
@pytest.mark.parametrize("axis", [0, 1, -1])
def test_split(draw, dtype, axis):
    x = draw.tensor(dtype, [6, 9, 12])
    parts, table = [x.like() for _ in range(3)], options("Split", numSplits=3)
    check_exact(single("SPLIT", [ints(axis), x], parts, table))
    table = options("SplitV", numSplits=3)
    check_exact(single("SPLIT_V", [x, ints([1, -1, 2]), ints(axis)], parts, table))


@each_type("float32", "int8")
@seeds(5)
def test_slice(draw, dtype):
    shape = draw.shape()
    starts = [draw.integer(0, n - 1) for n in shape]
    sizes = [draw.choice(-1, draw.integer(1, n - at)) for n, at in zip(shape, starts, strict=True)]
    x = draw.tensor(dtype, shape)
    check_exact(single("SLICE", [x, ints(starts), ints(sizes)], x.like()))


def strided_slice(x, indices):
    """The model of `x[indices]`."""

    def mask(holds):
        return sum(1 << i for i, index in enumerate(indices) if holds(index))

    spans = [
        i if isinstance(i, slice) else slice(i, i + 1) if isinstance(i, int) else slice(0, 0)
        for i in indices
    ]
    table = options(
        "StridedSlice",
        beginMask=mask(lambda i: isinstance(i, slice) and i.start is None),
        endMask=mask(lambda i: isinstance(i, slice) and i.stop is None),
        ellipsisMask=mask(lambda i: i is ...),
        newAxisMask=mask(lambda i: i is None),
        shrinkAxisMask=mask(lambda i: isinstance(i, int)),
    )
    bounds = zip(*((s.start or 0, s.stop or 0, s.step or 1) for s in spans), strict=True)
    return single("STRIDED_SLICE", [x, *map(ints, bounds)], x.like(), table)


@seeds(60)
def test_strided_slice_is_indexing_in_python(draw):
    def bound():
        return draw.choice(None, None, draw.integer(-8, 8))

    x = draw.tensor("float32", draw.shape())
    indices = [
        draw.choice(draw.axis(n), *[slice(bound(), bound(), draw.choice(1, 1, 2, -1, -3))] * 3)
        for n in x.data.shape
    ]
    first = draw.integer(0, len(indices))
    if draw.flag():
        indices[first : draw.integer(first, len(indices))] = [...]
    else:
        del indices[max(first, 1) :]
    if draw.flag():
        indices.insert(draw.integer(0, len(indices)), None)
    check(strided_slice(x, indices), expected=[np.asarray(x.data[tuple(indices)])])


def test_strided_slice_with_every_mask(draw):
    x = draw.tensor("int8", [3, 4, 5, 6])
    check_exact(strided_slice(x, np.s_[-1, None, ..., :2:-1]))


def test_strided_slice_may_count_its_end_from_its_start(draw):
    inputs = [draw.tensor("float32", [9, 9]), ints([2, 7]), ints([3, -4]), ints([1, -1])]
    check_exact(single("STRIDED_SLICE", inputs, result(), options("StridedSlice", offset=True)))


@pytest.mark.parametrize(
    ("begin", "length", "step", "masks", "expected"),
    [
        (-3, 3, 1, {}, [3, 4, 5]),
        (-4, 4, 3, {}, [2, 5]),
        (-9, 2, 1, {}, [0, 1]),
        (4, 2, 1, {"beginMask": 1}, [0, 1]),
        (1, -3, 1, {}, []),
        (2, -3, -1, {}, [2, 1, 0]),
        (9, -2, -1, {}, [5, 4]),
        (0, -2, -1, {"beginMask": 1}, [5, 4]),
    ],
)
def test_an_offset_counts_from_the_resolved_start(begin, length, step, masks, expected):
    inputs = [Tensor(np.arange(6, dtype="f")), ints([begin]), ints([length]), ints([step])]
    table = options("StridedSlice", offset=True, **masks)
    check(single("STRIDED_SLICE", inputs, result(), table), expected=[np.float32(expected)])


@pytest.mark.parametrize("axes", [[0], [-1], [1, 2]])
def test_reverse(draw, axes):
    check_exact(single("REVERSE_V2", [draw.tensor("float32", [3, 4, 5]), ints(axes)], result()))


@each_type()
@pytest.mark.parametrize("name", ["PAD", "PADV2"])
@seeds(3)
def test_pad_fills_with_the_zero_point_or_its_operand(draw, dtype, name):
    x = draw.tensor(dtype, draw.shape(), -1, 4)
    inputs = [x, ints(draw.rng.integers(0, 3, (x.data.ndim, 2)))]
    if name == "PADV2":
        inputs.append(draw.operand(dtype, [], like=x))
    check_exact(single(name, inputs, x.like()))


@each_type("float32", "int8")
@pytest.mark.parametrize("mode", [0, 1])
@seeds(3)
def test_mirror_pad(draw, dtype, mode):
    x = draw.tensor(dtype, draw.shape())
    margins = ints([[draw.integer(0, n - 1 + mode) for _ in range(2)] for n in x.data.shape])
    check_exact(single("MIRROR_PAD", [x, margins], x.like(), options("MirrorPad", mode=mode)))


@seeds(4)
def test_tile(draw):
    x = draw.tensor("float32", draw.shape())
    check_exact(single("TILE", [x, ints(draw.shape(x.data.ndim, 3))], result()))


@each_type("float32", "int8")
@seeds(5)
def test_gather(draw, dtype):
    x = draw.tensor(dtype, draw.shape())
    axis = draw.axis(x.data.ndim)
    indices = draw.operand("int32", draw.shape(3)[draw.integer(1, 3) :], 0, x.data.shape[axis])
    check_exact(single("GATHER", [x, indices], x.like(), options("Gather", axis=axis)))


def test_embedding_lookup(draw):
    inputs = [Tensor(np.int32([4, 0, 4, 2])), draw.tensor("float32", [5, 3])]
    check_exact(single("EMBEDDING_LOOKUP", inputs, result()))
