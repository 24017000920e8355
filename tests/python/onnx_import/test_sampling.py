"""Reading images at computed places, and putting patches back."""

import numpy as np

from onnx_import.builder import Builder, Const, single
from onnx_import.harness import check, check_refused, each, onnx_runtime, repeat, specification


@repeat(4)
@each("mode", "nearest", "linear", "cubic")
@each("padding", "zeros", "border", "reflection")
def test_grid_sample(cases, mode, padding):
    rank = 2 if mode == "cubic" else cases.randint(2, 3)
    x = cases.array([2, 3, *(n + 1 for n in cases.shape(rank))])
    grid = cases.array([2, *cases.shape(rank), rank], low=-2.5, high=2.5)
    attributes = {"mode": mode, "padding_mode": padding, "align_corners": cases.coin()}
    check(single("GridSample", x, grid, **attributes))


def test_a_grid_point_at_infinity_reads_zero():
    grid = np.float32([np.inf, 0, 0, -np.inf]).reshape(1, 1, 2, 2)
    check(single("GridSample", np.ones([1, 1, 2, 2], "f"), grid), [np.zeros([1, 1, 1, 2], "f")])


@repeat(8)
def test_affine_grid(cases):
    rank = cases.randint(2, 3)
    size = [2, 3, *(n + 1 for n in cases.shape(rank))]
    check(single("AffineGrid", cases.array([2, rank, rank + 1]), size, align_corners=cases.coin()))


def boxes(cases, count):
    corners = cases.array([count, 2], low=-6, high=16)
    return np.hstack([corners, corners + cases.array([count, 2], low=0, high=14)])


@repeat(24)
def test_roi_align(cases):
    attributes = {
        "mode": cases.choice(["avg", "max"]),
        "output_height": cases.randint(1, 4),
        "output_width": cases.randint(1, 4),
        "sampling_ratio": cases.randint(0, 2),
        "spatial_scale": cases.choice([0.5, 1.0]),
    }
    opset = cases.choice([10, 16])
    if opset == 16 and cases.coin():
        attributes["coordinate_transformation_mode"] = "output_half_pixel"
    x, images = cases.array([2, 3, 9, 11]), np.int64([0, 1, 1, 0])
    check(single("RoiAlign", x, boxes(cases, 4), images, opset=opset, **attributes))


@repeat(8)
def test_max_roi_pool(cases):
    regions = np.hstack([np.float32([[0], [1], [1]]), boxes(cases, 3)])
    attributes = {"pooled_shape": cases.shape(2, 4), "spatial_scale": cases.choice([0.5, 1.0])}
    check(single("MaxRoiPool", cases.array([2, 3, 9, 11]), regions, **attributes))


@each(("box", "image", "message"), ([0, 0, 1, 1], 1, "image 1"), ([0, 0, np.nan, 1], 0, "nan"))
def test_a_bad_box_is_named(cases, box, image, message):
    model = single("RoiAlign", cases.array([1, 1, 4, 4]), np.float32([box]), np.int64([image]))
    check_refused(model, f"box 0 .*{message}")


def windows(attributes, image):
    rank, pads = len(image), attributes["pads"]
    spans = (np.array(attributes["kernel_shape"]) - 1) * attributes["dilations"] + 1
    return list((np.array(image) + pads[:rank] + pads[rank:] - spans) // attributes["strides"] + 1)


@repeat(12)
def test_deformable_convolution(cases):
    attributes, image = cases.window(2)
    groups, offset_groups = cases.randint(1, 2), cases.randint(1, 2)
    taps = offset_groups * np.prod(attributes["kernel_shape"])
    output = windows(attributes, image)
    operands = [
        cases.array([2, 4, *image]),
        Const(cases.array([6, 4 // groups, *attributes["kernel_shape"]])),
        cases.array([2, 2 * taps, *output]),
        Const(cases.array([6])),
        cases.array([2, taps, *output]),
    ][: cases.randint(3, 5)]
    check(single("DeformConv", *operands, group=groups, offset_group=offset_groups, **attributes))


@repeat(12)
def test_columns_to_image(cases):
    attributes, image = cases.window(cases.randint(2, 3))
    count = np.prod(windows(attributes, image))
    block = attributes.pop("kernel_shape")
    model = single(
        "Col2Im", cases.array([2, 2 * np.prod(block), count]), image, block, **attributes
    )
    # In three dimensions, ONNX Runtime often differs from the specification.
    check(model, onnx_runtime if len(image) == 2 else specification)


def test_columns_to_image_does_not_walk_its_padding():
    model = single("Col2Im", np.zeros((0, 1, 2**31 + 1), "f"), [1], [1], pads=[2**30] * 2)
    check(model, [np.zeros((0, 1, 1), "f")])


@repeat(20)
def test_max_pool_gives_the_index_of_the_first_maximum(cases):
    attributes, image = cases.window(cases.randint(1, 3), dilated=False)
    x = cases.array([2, 3, *image]).round()
    flags = {"storage_order": cases.coin(), "ceil_mode": cases.coin()}
    check(single("MaxPool", x, outputs=2, **attributes, **flags))


@repeat(8)
def test_max_unpool_puts_the_maxima_back(cases):
    model = Builder()
    x = cases.array([2, 3, cases.randint(4, 7), cases.randint(4, 7)])
    window = {"kernel_shape": [2, 3], "strides": [2, cases.randint(1, 3)]}
    maxima, indices = model.add("MaxPool", x, outputs=2, **window)
    model.add("MaxUnpool", maxima, indices, list(x.shape), **window)
    check(model)


@each("index", -1, 4)
def test_max_unpool_refuses_an_index_outside_its_output(index):
    operands = np.ones([1, 1, 1, 1], "f"), np.full([1, 1, 1, 1], index)
    check_refused(single("MaxUnpool", *operands, kernel_shape=[2, 2]), "outside")


@repeat(10)
@each("mode", "linear", "cubic")
@each("coordinates", "half_pixel", "half_pixel_symmetric", "asymmetric", "align_corners")
def test_resize_with_a_wide_kernel(cases, mode, coordinates):
    x = cases.array([1, 2, cases.randint(5, 9), cases.randint(5, 9)])
    scales = Const([1, 1, *cases.choices([0.4375, 0.5, 0.75, 1, 1.625, 2], k=2)], "float32")
    antialias = cases.coin()
    attributes = {
        "mode": mode,
        "coordinate_transformation_mode": coordinates,
        "antialias": antialias,
        "exclude_outside": cases.coin() if antialias or mode == "cubic" else 0,
        "cubic_coeff_a": cases.choice([-0.5, -0.75]),
    }
    # The specification's code slips by a cell where a shifted coordinate is almost whole.
    oracle = onnx_runtime if coordinates == "half_pixel_symmetric" else specification
    check(single("Resize", x, None, scales, **attributes), oracle)


@repeat(6)
@each("mode", "nearest", "linear", "cubic")
def test_resize_crops_and_fills(cases, mode):
    bounds = np.concatenate(
        [cases.array([2], low=-0.3, high=0.4), cases.array([2], low=0.6, high=1.3)]
    )
    attributes = {
        "coordinate_transformation_mode": "tf_crop_and_resize",
        "extrapolation_value": 9.0,
    }
    x = cases.array([1, 2, 6, 7])
    model = single(
        "Resize", x, bounds, None, cases.shape(2, 9), mode=mode, axes=[2, 3], **attributes
    )
    check(model, specification)


@each("coordinates", "align_corners", "tf_crop_and_resize")
def test_corners_align_with_the_whole_cells_of_a_fractional_length(coordinates):
    operands = np.float32([0, 3, 6, 9, 12]), Const([0, 1], "float32"), Const([1.5], "float32")
    model = single("Resize", *operands, mode="linear", coordinate_transformation_mode=coordinates)
    check(model, [np.float32([0, 2, 4, 6, 8, 10, 12])])


def test_resize_interpolates_bytes(cases):
    x = cases.bytes_of([1, 2, 4, 5], "uint8")
    check(single("Resize", x, None, None, [1, 2, 7, 9], mode="linear"), steps=1)
