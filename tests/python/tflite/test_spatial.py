"""Pooling, resizing and the rearrangements of images, against LiteRT."""

import numpy as np
import pytest

from tflite.builder import SAME, VALID, Model, Op, ints, options, single
from tflite.harness import check, check_exact, each_type, seeds

each_mapping = pytest.mark.parametrize("flag", [None, "alignCorners", "halfPixelCenters"])


def pooling(draw, name, dtype):
    height, width = draw.shape(2, 4)
    image = [height + draw.integer(0, 7), width + draw.integer(0, 7)]
    x = draw.tensor(dtype, [draw.integer(1, 2), *image, draw.integer(1, 35)], -7, 7)
    table = options(
        "Pool2D",
        padding=draw.choice(SAME, VALID),
        strideH=draw.integer(1, 3),
        strideW=draw.integer(1, 3),
        filterHeight=height,
        filterWidth=width,
        fusedActivationFunction=draw.activation(),
    )
    return single(name, [x], x.like(), table)


@each_type("float32", "int8", "uint8", "int16")
@seeds(8)
def test_average_pool_leaves_padding_out(draw, dtype):
    check(pooling(draw, "AVERAGE_POOL_2D", dtype))


@each_type()
@seeds(8)
def test_max_pool(draw, dtype):
    check_exact(pooling(draw, "MAX_POOL_2D", dtype))


@seeds(4)
def test_l2_pool(draw):
    check(pooling(draw, "L2_POOL_2D", "float32"))


def resizing(draw, name, dtype, flag):
    x = draw.tensor(dtype, [draw.integer(1, 2), *draw.shape(3, 12)])
    table = options(name.title().replace("_", ""), **({flag: True} if flag else {}))
    return single(name, [x, ints(draw.shape(2, 24))], x.like(), table)


@each_mapping
@each_type("float32", "uint8")
@seeds(6)
def test_resize_bilinear(draw, dtype, flag):
    check(resizing(draw, "RESIZE_BILINEAR", dtype, flag))


@each_mapping
@each_type()
@seeds(4)
def test_resize_nearest(draw, dtype, flag):
    check_exact(resizing(draw, "RESIZE_NEAREST_NEIGHBOR", dtype, flag))


@pytest.mark.parametrize("aligned", [False, True])
@pytest.mark.parametrize("shifted", [False, True])
def test_resize_nearest_picks_the_same_pixel_for_all_small_sizes(draw, aligned, shifted):
    table = options("ResizeNearestNeighbor", alignCorners=aligned, halfPixelCenters=shifted)
    for extent in range(1, 48):
        x = draw.tensor("float32", [1, 1, extent, 1])
        ops = [
            Op("RESIZE_NEAREST_NEIGHBOR", [x, ints([1, size])], [x.like()], table)
            for size in range(1, 64)
        ]
        check_exact(Model(ops, [op.outputs[0] for op in ops]))


@each_type("float32", "int8")
@pytest.mark.parametrize("block", [1, 2, 3])
def test_depth_to_space_and_back(draw, dtype, block):
    x = draw.tensor(dtype, [2, 2 * block, 3 * block, 5 * block * block])
    for name, kind in [("DEPTH_TO_SPACE", "DepthToSpace"), ("SPACE_TO_DEPTH", "SpaceToDepth")]:
        check_exact(single(name, [x], x.like(), options(kind, blockSize=block)))


@each_type("float32", "int8")
@seeds(6)
def test_space_to_batch_pads_with_the_zero_point(draw, dtype):
    block = np.array(draw.shape(draw.integer(1, 2), 3))
    image, before = draw.shape(len(block)), draw.rng.integers(0, 3, len(block))
    margins = np.stack([before, -(before + image) % block], 1)
    x = draw.tensor(dtype, [2, *image, 3], -1, 4)
    check_exact(single("SPACE_TO_BATCH_ND", [x, ints(block), ints(margins)], x.like()))


@each_type("float32", "int8")
@seeds(6)
def test_batch_to_space(draw, dtype):
    block = draw.shape(draw.integer(1, 2), 3)
    x = draw.tensor(dtype, [2 * np.prod(block), *(draw.integer(3, 5) for _ in block), 3])
    crops = ints(draw.rng.integers(0, 2, (len(block), 2)))
    check_exact(single("BATCH_TO_SPACE_ND", [x, ints(block), crops], x.like()))
