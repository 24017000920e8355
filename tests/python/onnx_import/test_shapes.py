"""Shapes, constants, slices, gathers and padding."""

import numpy as np
from onnx import TensorProto, numpy_helper

from onnx_import.builder import Builder, Const, single
from onnx_import.harness import check, check_refused, each, repeat, specification


@each("shape", [0, -1], [4, 0, 2], [-1], [1, 24, 1])
def test_reshape_copies_zeros_and_infers_minus_one(cases, shape):
    check(single("Reshape", cases.array([2, 3, 4]), cases.fed_or_stored(shape)))


def test_reshape_allows_zero(cases):
    check(single("Reshape", cases.array([0, 3, 4]), [3, 4, 0], allowzero=1))


@each("axis", -3, -1, 0, 1, 3)
def test_flatten(cases, axis):
    check(single("Flatten", cases.array([2, 3, 4]), axis=axis))


@each("op", "Squeeze", "Unsqueeze")
def test_axes_are_an_attribute_and_later_an_input(cases, op):
    x = cases.array([1, 3, 1, 1, 2])
    check(single(op, x, axes=[-2, 0], opset=11))
    check(single(op, x, cases.fed_or_stored([-2, 0])))


def test_squeeze_without_axes_removes_all_that_it_can(cases):
    check(single("Squeeze", cases.array([1, 3, 1, 2])))


def test_squeeze_with_an_empty_input_of_axes_removes_none(cases):
    check(single("Squeeze", cases.array([1, 3, 1, 2]), []), specification)


@repeat(5)
def test_transpose(cases):
    x = cases.array(cases.shape(), cases.choice(["float32", "uint8", "int64"]))
    check(single("Transpose", x))
    check(single("Transpose", x, perm=cases.sample(range(x.ndim), x.ndim)))


@repeat(5)
def test_expand_broadcasts_both_ways(cases):
    shape = cases.shape()
    check(single("Expand", cases.array(cases.broadcastable(shape)), cases.broadcastable(shape)))


@repeat(5)
def test_tile(cases):
    x = cases.array(cases.shape())
    check(single("Tile", x, [cases.choice([0, 1, 2, 2, 3, 3]) for _ in x.shape]))


@repeat(5)
def test_concat(cases):
    shape = cases.shape()
    axis = cases.axis(len(shape))
    parts = []
    for _ in range(cases.randint(1, 4)):
        shape[axis] = cases.randint(0, 4)
        parts.append(cases.fed_or_stored(cases.array(shape)))
    check(single("Concat", *parts, axis=axis))


def test_split_in_each_opset(cases):
    x = cases.array([6, 7])
    check(single("Split", x, outputs=3, opset=7))
    check(single("Split", x, outputs=2, split=[2, 5], axis=-1, opset=11))
    check(single("Split", x, [1, 0, 5], outputs=3, opset=13))
    check(single("Split", x, outputs=3, num_outputs=3, axis=1))
    check_refused(single("Split", x, outputs=3, axis=1, opset=13), "do not add up")


@each("block", 1, 2, 3)
def test_between_depth_and_space(cases, block):
    for mode in ("DCR", "CRD"):
        check(
            single("DepthToSpace", cases.array([2, 2 * block**2, 3, 4]), blocksize=block, mode=mode)
        )
    check(single("SpaceToDepth", cases.array([2, 3, 2 * block, 4 * block]), blocksize=block))


@repeat(20)
def test_slice_clamps_its_bounds(cases):
    x = cases.array(cases.shape())
    axes = cases.axes(x.ndim)
    starts, ends = (
        [cases.choice([cases.randint(-7, 7), -(2**63), 2**40]) for _ in axes] for _ in "se"
    )
    steps = [cases.choice([-3, -1, 1, 1, 2]) for _ in axes]
    check(single("Slice", x, cases.fed_or_stored(starts), ends, axes, steps))
    check(single("Slice", x, starts=starts, ends=ends, opset=9))


@repeat(8)
def test_gather(cases):
    x = cases.array(cases.shape())
    axis = cases.axis(x.ndim)
    shape = cases.choice([[], [1], [2], [2, 3]])
    indices = cases.array(shape, cases.choice(["int32", "int64"]), -x.shape[axis], x.shape[axis])
    check(single("Gather", x, cases.fed_or_stored(indices), axis=axis))


@repeat(5)
@each("mode", "constant", "edge", "reflect", "wrap")
def test_pad_goes_any_distance(cases, mode):
    x = cases.array(cases.shape())
    axes = cases.axes(x.ndim)
    pads = [cases.randint(0, 8) for _ in axes * 2]
    widths = np.zeros([x.ndim, 2], int)
    widths[axes] = np.reshape(pads, [2, -1]).T
    # The specification defines its modes by NumPy's.
    expected = np.pad(x, widths, mode, **({"constant_values": 1.5} if mode == "constant" else {}))
    check(single("Pad", x, pads, Const(1.5, "float32"), axes, mode=mode), [expected])


@each("mode", "constant", "edge", "reflect")
def test_negative_pads_crop(cases, mode):
    x = cases.array([5, 6])
    check(single("Pad", x, [-1, 2, 1, -2], mode=mode))
    check(single("Pad", x, pads=[-1, 2, 1, -2], value=3.0, mode=mode, opset=9))


def test_center_crop_pad(cases):
    check(single("CenterCropPad", cases.array([7, 3, 4]), [7, 4], axes=[-1, 0]))


@each("axis", -1, 0, 1)
def test_one_hot(axis):
    indices = np.int64([[0, -1, 7], [3, -9, 2]])
    check(single("OneHot", indices, Const(4), np.float32([-1, 5]), axis=axis))


@each("k", None, np.int64(-1), Const(2))
@each("upper", 0, 1)
def test_trilu(cases, upper, k):
    check(single("Trilu", cases.array([2, 4, 5]), k, upper=upper))


@each(
    ("name", "value"),
    ("value", numpy_helper.from_array(np.int8([[1, -2]]))),
    ("value_float", 1.5),
    ("value_floats", [1.5, -2.0]),
    ("value_int", 2**60 + 1),
    ("value_ints", [3, -4]),
)
def test_constant(name, value):
    check(single("Constant", **{name: value}))


@each("shape", [], [2, 0], [3, 40, 5])
def test_constant_of_shape(shape):
    check(single("ConstantOfShape", np.int64(shape)))
    check(single("ConstantOfShape", shape, value=numpy_helper.from_array(np.int32([7]))))


def test_eye_like(cases):
    check(single("EyeLike", cases.array([3, 5]), k=1, dtype=TensorProto.INT64))


@each(
    ("dtype", "operands"),
    ("int64", (2, 11, 3)),
    ("int32", (5, -6, -2)),
    ("int64", (5, 0, 1)),
    ("float32", (1, 2.1, 0.25)),
    ("float32", (1, -1, -0.5)),
    # In float64, these quotients are just above a whole number.
    ("float32", (1, 1.6, 0.2)),
    ("float32", (0, 0.3, 0.1)),
    ("float32", (-1.9, -2.5, -0.1)),
)
def test_range(cases, dtype, operands):
    check(single("Range", *(cases.fed_or_stored(operand, dtype) for operand in operands)))


@each("periodic", 0, 1)
@each("op", "BlackmanWindow", "HammingWindow", "HannWindow")
def test_a_cosine_window(op, periodic):
    check(single(op, Const(10), periodic=periodic))


def test_shape_and_size(cases):
    x = cases.array([2, 3, 4])
    check(single("Size", x))
    check(single("Shape", x))
    check(single("Shape", x, start=-9, end=-1))


def test_a_shape_computed_from_another_follows_the_input(cases):
    model = Builder()
    x = model.add("Identity", cases.array([2, 3, 4]))
    batch = model.add("Gather", model.add("Shape", x), [0])
    model.add("Reshape", x, model.add("Concat", batch, [-1], axis=0))
    model.graph.input[0].type.tensor_type.shape.dim[0].dim_param = "batch"
    for size in (1, 5):
        model.feeds["x0"] = cases.array([size, 3, 4])
        check(model)
