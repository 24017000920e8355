"""The StableHLO operators that LiteRT runs, against it."""

import numpy as np
import pytest

import fuselet
from tflite.builder import Model, Tensor, constant, ints, options, result, single
from tflite.harness import check, seeds

REDUCTIONS = ["ADD", "MULTIPLY", "MINIMUM", "MAXIMUM"]


def body(name):
    inputs = [result(), result()]
    return single(f"STABLEHLO_{name}", inputs, result()) if name else Model([], inputs[1:], inputs)


def numbers(draw, count, low, high):
    return [draw.integer(low, high) for _ in range(count)]


@pytest.mark.parametrize("name", [*REDUCTIONS, "AND", "SHIFT_LEFT"])
def test_elementwise(draw, name):
    inputs = [draw.tensor("int32", [3, 5], -99, 99), draw.tensor("int32", [3, 5], 0, 9)]
    check(single(f"STABLEHLO_{name}", inputs, result(np.int32)))


@seeds(4)
def test_dilate(draw):
    x = draw.tensor("float32", draw.shape())
    inputs = [x, ints(numbers(draw, x.data.ndim, 1, 3)), constant(7, np.float32)]
    check(single("DILATE", inputs, result()))


@seeds(6)
def test_pad(draw):
    x = draw.tensor("float32", numbers(draw, draw.integer(1, 3), 3, 5))
    low, high, between = (numbers(draw, x.data.ndim, least, 2) for least in (-1, -1, 0))
    table = options("StablehloPad", edgePaddingLow=low, edgePaddingHigh=high)
    table.interiorPadding = between
    check(single("STABLEHLO_PAD", [x, constant(7, np.float32)], result(), table))


@pytest.mark.parametrize("name", REDUCTIONS)
@seeds(3)
def test_windows(draw, name):
    rank = draw.integer(1, 4)
    x, initial = draw.tensor("float32", numbers(draw, rank, 3, 6)), constant(0.5, np.float32)
    sizes, strides, dilations, spacing = (numbers(draw, rank, 1, 2) for _ in range(4))
    inputs = [x, initial, *(constant(each, np.int64) for each in (sizes, strides, dilations))]
    table = options("ReduceWindow", reduceFunction=1 + REDUCTIONS.index(name))
    check(single("REDUCE_WINDOW", inputs, result(), table))
    table = options(
        "StablehloReduceWindow",
        windowDimensions=sizes,
        windowStrides=strides,
        baseDilations=spacing,
        windowDilations=dilations,
        padding=numbers(draw, 2 * rank, 0, 2),
        bodySubgraphIndex=body(name),
    )
    check(single("STABLEHLO_REDUCE_WINDOW", [x, initial], result(), table))


def test_gather_gives_the_specifications_example():
    x = Tensor(np.arange(1, 25, dtype=np.float32).reshape(3, 4, 2))
    indices = Tensor(np.int64([[[0, 0], [1, 0], [2, 1]], [[0, 1], [1, 1], [0, 9]]]))
    table = options("StablehloGather", offsetDims=[2, 3], collapsedSliceDims=[0], indexVectorDim=2)
    table.startIndexMap, table.sliceSizes = [1, 0], [1, 2, 2]
    expected = np.float32([[1, 3, 13], [9, 11, 17]])[..., None, None] + np.float32([[0, 1], [2, 3]])
    check(single("STABLEHLO_GATHER", [x, indices], result(), table), expected=[expected])


@pytest.mark.parametrize("size", [-(2**63), -1, 4])
def test_a_window_that_cannot_fit_is_refused(draw, size):
    table = options("StablehloGather", offsetDims=[1], startIndexMap=[0], indexVectorDim=1)
    table.sliceSizes = [size]
    model = single("STABLEHLO_GATHER", [draw.tensor("float32", [3]), ints([[0]])], result(), table)
    with pytest.raises(fuselet.Error, match=r"windows of .* do not fit"):
        fuselet.load(model.bytes())


@pytest.mark.parametrize("name", ["", *REDUCTIONS])
def test_scatter(draw, name):
    indices = Tensor(np.int64([[[0, 2], [1, 0], [2, 1]], [[0, 1], [2, 0], [0, 9]]]))
    table = options("StablehloScatter", updateWindowDims=[2, 3], insertedWindowDims=[0])
    table.scatterDimsToOperandDims, table.indexVectorDim = [1, 0], 2
    table.updateComputationSubgraphIndex = body(name)
    inputs = [draw.tensor("float32", [3, 4, 2]), indices, draw.tensor("float32", [2, 3, 2, 2])]
    check(single("STABLEHLO_SCATTER", inputs, result(), table))


def test_another_body_is_refused_by_name(draw):
    table = options("StablehloReduceWindow", bodySubgraphIndex=body("SUBTRACT"))
    model = single("STABLEHLO_REDUCE_WINDOW", [result(), result()], result(), table)
    with pytest.raises(fuselet.Error, match="STABLEHLO_REDUCE_WINDOW with a body other than"):
        fuselet.load(model.bytes())
