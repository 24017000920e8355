"""Whole kinds of fault that users have reported against other engines, with ONNX Runtime as oracle.
Those that belong to TFLite's quantisation are in that format's tests."""

import numpy as np

from onnx_import.builder import Builder, Const, single
from onnx_import.harness import check, each, onnx_runtime, repeat


@repeat(30)
def test_broadcasting_at_any_rank_on_either_side(cases):
    shape = cases.shape(cases.randint(1, 8), 3)
    shape[-1] = cases.choice([1, 3, 8, 17])
    a, b, c = (cases.array(cases.broadcastable(shape), low=1) for _ in "abc")
    model = Builder()
    y = model.operand(a)
    for other in (b, c):
        pair = cases.sample([y, cases.fed_or_stored(other)], 2)
        y = model.add(cases.choice(["Add", "Mul", "Div", "Max"]), *pair)
    model.add("Sub", *cases.sample([y, Const(cases.array(cases.broadcastable(shape)))], 2))
    check(model)


@repeat(20)
@each("op", "MaxPool", "AveragePool")
def test_pooling_where_most_windows_touch_the_border(cases, op):
    sizes = [cases.randint(2, 5) for _ in "hw"]
    pads = [cases.randrange(size) for size in sizes * 2]
    image = [max(sizes[i] - pads[i] - pads[i + 2], 1) + cases.randint(0, 3) for i in (0, 1)]
    # All negative, so that padding which is taken for 0 shows.
    x = cases.array([1, cases.randint(1, 33), *image], high=-1)
    counts = {"count_include_pad": cases.coin()} if op == "AveragePool" else {}
    window = {"kernel_shape": sizes, "pads": pads, "strides": cases.shape(2, 4)}
    check(single(op, x, ceil_mode=cases.coin(), opset=22, **window, **counts))


@repeat(6)
@each("coordinates", "half_pixel", "pytorch_half_pixel", "asymmetric", "align_corners")
def test_resize_coordinates_to_and_from_few_cells(cases, coordinates):
    # Powers of two, and one more for corners, make ties that float32 computes exactly.
    extents = [1, 2, 3, 5, 9] if coordinates == "align_corners" else [1, 2, 4, 8]
    x = cases.array([1, 2, *cases.choices(extents, k=2)])
    operands = x, None, None, [1, 2, *cases.choices(extents, k=2)]
    attributes = {"coordinate_transformation_mode": coordinates}
    check(single("Resize", *operands, mode="linear", **attributes))
    for rounding in ("round_prefer_floor", "round_prefer_ceil", "floor", "ceil"):
        check(single("Resize", *operands, nearest_mode=rounding, **attributes))


@repeat(6)
@each("weight_type", "int8", "uint8")
def test_sums_of_extreme_bytes_do_not_saturate(cases, weight_type):
    depth, limits = cases.choice([2, 7, 64, 1001]), np.iinfo(weight_type)
    x = np.where(cases.array([5, depth], low=-1) > 0, 255, 0).astype("uint8")
    weights = np.tile(cases.choices([limits.min, limits.max], k=19), [depth, 1]).astype(weight_type)
    # ONNX Runtime has this very fault on some processors, so it is asked in wider integers.
    (wide,) = onnx_runtime(single("MatMul", x.astype("int32"), weights.astype("int32")))
    check(single("MatMulInteger", x, cases.fed_or_stored(weights)), [wide])
    filters = Const(weights.T[..., None])
    check(single("ConvInteger", x.T[None], filters), [wide.T[None]])


def random_step(cases, model, y, shape):
    """Adds a node that keeps the shape [batch, channels, height, width], or a few that do."""
    channels = shape[1]

    def stored(*extents, low=-1):
        return Const(cases.array(extents, low=low, high=1))

    match cases.randrange(9):
        case 0:
            weights = stored(channels, channels, 3, 3)
            return model.add("Conv", y, weights, stored(channels), pads=[1] * 4)
        case 1:
            return model.add("Conv", y, stored(channels, 1, 3, 3), pads=[1] * 4, group=channels)
        case 2:
            fill = Const(cases.choice([0, 0, -2]), "float32")
            padded = model.add(
                "Pad", y, [0, 0, 1, 1] * 2, fill, mode=cases.choice(["constant", "edge"])
            )
            op = cases.choice(["Conv", "MaxPool", "AveragePool"])
            weights = [stored(channels, channels, 3, 3)] * (op == "Conv")
            return model.add(op, padded, *weights, kernel_shape=[3, 3])
        case 3:
            statistics = [stored(channels) for _ in range(3)]
            return model.add("BatchNormalization", y, *statistics, stored(channels, low=0.5))
        case 4:
            other = stored(*cases.broadcastable([1, *shape[1:]]))
            return model.add(cases.choice(["Add", "Sub", "Mul"]), *cases.sample([y, other], 2))
        case 5:
            return model.add("Div", y, stored(*cases.broadcastable([1, *shape[1:]]), low=0.5))
        case 6:
            return model.add(cases.choice(["Relu", "LeakyRelu", "HardSwish", "Neg"]), y)
        case 7:
            return model.add(
                "Clip", y, Const(-1, "float32"), Const(cases.choice([-0.5, 2]), "float32")
            )
        case _:
            return model.add("MatMul", y, stored(shape[3], shape[3]))


def random_chain(cases, shape):
    """A model whose nodes invite fusion, and in which some read earlier results again."""
    model = Builder()
    results = [model.operand(cases.array(shape, low=-1, high=1))]
    for _ in range(cases.randint(2, 6)):
        y = random_step(cases, model, results[-1], shape)
        if cases.randrange(4) == 0:
            y = model.add(
                cases.choice(["Add", "Sub"]), *cases.sample([y, cases.choice(results)], 2)
            )
        results.append(y)
    return model


def image(cases, batch):
    # Equal extents hide a parameter that is applied along the wrong axis from the shape checks.
    return [batch, *cases.choice([[3, 3, 3], [4, 4, 4], cases.shape(3, 9)])]


@repeat(60)
def test_fusion_keeps_the_meaning(cases):
    check(random_chain(cases, image(cases, cases.randint(1, 2))))


@repeat(40)
def test_any_intermediate_may_be_an_output(cases):
    model = random_chain(cases, image(cases, 1))
    *inner, last = (node.output[0] for node in model.graph.node)
    names = [last, *cases.sample(inner, cases.randint(1, len(inner)))]
    for name in cases.sample(names, len(names)):
        model.graph.output.add(name=name)
    check(model)


@repeat(10)
def test_an_empty_batch_passes_through_any_chain(cases):
    shape = image(cases, 0)
    check(random_chain(cases, shape), [np.zeros(shape, "float32")])


@repeat(8)
def test_an_empty_axis_anywhere(cases):
    shape = cases.shape(3)
    axis = cases.randrange(3)
    full = cases.array(shape)
    x = full.take([], axis)
    check(single("Concat", *cases.sample([x, full, x], 3), axis=axis))
    check(single("Add", x, full.take([0], axis)))
    check(single("ReduceSum", x, [axis]))
    check(single("Pad", x, [1, 0, 2, 1, 2, 0], Const(3, "float32")))
    check(single("Tile", full, [int(i != axis) * 2 for i in range(3)]))
    check(single("Slice", full, [1], [1], [axis]))
    check(single("Gather", full, np.int64([]), axis=axis))
    check(single("Transpose", x))
    check(single("MatMul", x, cases.array([x.shape[2], 3])))
