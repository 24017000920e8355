"""Convolution, pooling and resizing, against ONNX Runtime, SciPy and NumPy."""

import numpy as np
import pytest
import scipy.ndimage
import scipy.signal
from hypothesis import given
from hypothesis import strategies as st

import fuselet
from fuselet import functional

from .helpers import (
    LAYOUTS,
    assert_close,
    both_ways,
    from_channels_first,
    normal,
    onnx_runtime,
    real,
    stored,
)


def sizes(data, count, least, most):
    return data.draw(st.tuples(*[st.integers(least, most)] * count))


def onnx_pads(padding):
    return [*padding[::2], *padding[1::2]]


@pytest.mark.parametrize("kind", ["conv2d", "depthwise_conv2d", "conv3d", "transposed_conv2d"])
@given(data=st.data(), layout=LAYOUTS, quantized=st.sampled_from([None, None, "int8", "uint8"]))
def test_convolution(kind, data, layout, quantized):
    rank, transposed = 2 + (kind == "conv3d"), kind == "transposed_conv2d"
    groups, inputs, outputs = sizes(data, 3, 1, 4)
    inputs = 1 if kind == "depthwise_conv2d" else inputs
    window, stride, dilation = (
        sizes(data, rank, 1, 3),
        sizes(data, rank, 1, 3),
        sizes(data, rank, 1, 2),
    )
    padding, extents = sizes(data, 2 * rank, 0, 2), sizes(data, rank, 5, 9)
    x_shape = (2, groups * inputs, *extents)
    w_shape = (
        (groups * inputs, outputs, *window) if transposed else (groups * outputs, inputs, *window)
    )
    x, weights, bias = normal(*x_shape), normal(*w_shape), normal(groups * outputs)
    if quantized:
        qx, qw = (
            stored(x_shape, quantized, 0.02, 5),
            stored(w_shape, quantized, 0.01, 120 * (quantized == "uint8")),
        )
        x, weights, bias = real(qx), real(qw), np.round(bias * 5000).astype(np.int32)

    arguments = {"multiplier": outputs} if kind == "depthwise_conv2d" else {"groups": groups}
    attributes = {
        "strides": stride,
        "dilations": dilation,
        "group": groups,
        "pads": onnx_pads(padding),
    }
    if transposed:
        attributes["output_padding"] = arguments["output_padding"] = (stride[0] - 1, 0)
    if kind == "conv3d" and data.draw(st.booleans()):
        arguments["rounding"] = "ceil"
        for axis in range(3):
            slack = (
                extents[axis]
                + sum(padding[2 * axis :][:2])
                - (window[axis] - 1) * dilation[axis]
                - 1
            )
            attributes["pads"][3 + axis] += -slack % stride[axis]
    real_bias = (bias * 0.0002).astype(np.float32) if quantized else bias
    expected = onnx_runtime(
        "ConvTranspose" if transposed else "Conv", x, weights, real_bias, **attributes
    )

    def arranged(w):
        if layout == "nchw":
            return w
        if transposed:
            w = (
                w.reshape(groups, inputs, outputs, *window)
                .swapaxes(1, 2)
                .reshape(-1, inputs, *window)
            )
        return w.transpose(1, 2, 3, 0) if kind == "depthwise_conv2d" else np.moveaxis(w, 1, -1)

    x, weights = from_channels_first(x, layout), arranged(weights)
    if quantized:
        x = functional.Quantized(from_channels_first(qx.array, layout), qx.scale, qx.zero_point)
        weights = functional.Quantized(arranged(qw.array), qw.scale, qw.zero_point)
        arguments["output"] = (0.05, 9)
    arguments |= {"stride": stride, "padding": padding, "dilation": dilation, "layout": layout}
    for result in both_ways(
        getattr(functional, kind), x, weights, bias, activation="relu6", **arguments
    ):
        assert_close(result, from_channels_first(expected.clip(0, 6), layout))


def test_weights_may_have_a_scale_for_each_channel():
    x = stored((1, 6, 6, 4), "int8", 0.02, -3)
    weights = stored((1, 3, 3, 4), "int8", [0.01, 0.02, 0.005, 0.03], axis=3)
    planes = real(x).transpose(0, 3, 1, 2), real(weights).transpose(3, 0, 1, 2)
    expected = np.moveaxis(onnx_runtime("Conv", *planes, group=4), 1, -1)
    for result in both_ways(functional.depthwise_conv2d, x, weights):
        assert_close(result, expected)
    for result in both_ways(functional.depthwise_conv2d, x, weights, np.full(4, 5000, "int32")):
        assert_close(result, expected + np.float32([1, 2, 0.5, 3]))


def test_a_large_window_goes_through_the_fourier_transform_under_fast_math():
    x, weights = normal(1, 200, 300, 1), normal(1, 31, 31, 1)
    graph = fuselet.GraphBuilder()
    graph.output("y", functional.conv2d(graph.input("x", x.shape), weights, padding=15))
    assert not any("fourier" in step.kernel for step in graph.build().plan())
    model = graph.build(strict=True, fast_math=True)
    assert any("fourier" in step.kernel for step in model.plan())
    expected = scipy.signal.correlate2d(x[0, ..., 0].astype(float), weights[0, ..., 0], "same")
    assert_close(model.run({"x": x})["y"][0, ..., 0], expected.astype(np.float32))


@pytest.mark.parametrize("kind", ["max", "average", "l2"])
@given(
    data=st.data(), rank=st.integers(2, 3), layout=LAYOUTS, counts=st.booleans(), ceil=st.booleans()
)
def test_pooling(kind, data, rank, layout, counts, ceil):
    size, stride = sizes(data, rank, 2, 3), sizes(data, rank, 1, 3)
    padding, x = sizes(data, 2 * rank, 0, 1), normal(2, 5, *sizes(data, rank, 3, 8))
    attributes = {
        "kernel_shape": size,
        "strides": stride,
        "pads": onnx_pads(padding),
        "ceil_mode": ceil,
    }
    if kind == "max":
        expected = onnx_runtime("MaxPool", x, **attributes)
    else:
        expected = onnx_runtime(
            "AveragePool", x * x if kind == "l2" else x, count_include_pad=counts, **attributes
        )
    result = (functional.pool2d if rank == 2 else functional.pool3d)(
        from_channels_first(x, layout),
        kind,
        size,
        stride=stride,
        padding=padding,
        count_padding=counts,
        rounding="ceil" if ceil else "floor",
        layout=layout,
        strict=True,
    )
    assert_close(
        result, from_channels_first(np.sqrt(expected) if kind == "l2" else expected, layout)
    )


@pytest.mark.parametrize("kind", ["max", "average", "l2"])
def test_pooling_keeps_a_quantisation(kind):
    x = stored((1, 6, 8, 3), "uint8", 0.1, 100)
    assert_close(functional.pool2d(x, kind), functional.pool2d(real(x), kind))


SAMPLINGS = {"top_left": "asymmetric", "half_pixel": "half_pixel", "align_corners": "align_corners"}


@pytest.mark.parametrize("method", ["nearest", "bilinear", "cubic"])
@given(data=st.data(), sampling=st.sampled_from(list(SAMPLINGS)), layout=LAYOUTS)
def test_resizing(method, data, sampling, layout):
    x = normal(2, data.draw(st.integers(1, 5)), *sizes(data, 2, 2, 30))
    size = sizes(data, 2, 2, 40)
    if method == "nearest":
        expected = x
        for axis, new in enumerate(size, 2):
            index, old = np.arange(new), x.shape[axis]
            sources = {
                "top_left": index * old // new,
                "half_pixel": (2 * index + 1) * old // (2 * new),
                "align_corners": (2 * index * (old - 1) + new - 1) // (2 * (new - 1)),
            }[sampling]
            expected = np.take(expected, sources, axis)
    else:
        attributes = {
            "mode": method.removeprefix("bi"),
            "coordinate_transformation_mode": SAMPLINGS[sampling],
        }
        expected = onnx_runtime(
            "Resize", x, None, None, np.array([*x.shape[:2], *size]), **attributes
        )
    result = functional.resize(
        from_channels_first(x, layout), size, method, sampling=sampling, layout=layout, strict=True
    )
    assert_close(result, from_channels_first(expected, layout))


@given(data=st.data(), dtype=st.sampled_from(["float32", "uint8", "int8"]))
def test_resizing_by_area_is_the_mean_over_a_finer_grid(data, dtype):
    (height, width), size = sizes(data, 2, 1, 24), sizes(data, 2, 1, 12)
    x = (
        normal(1, height, width, 3)
        if dtype == "float32"
        else stored((1, height, width, 3), dtype, 1).array
    )
    fine = x.repeat(size[0], 1).repeat(size[1], 2).reshape(1, size[0], height, size[1], width, 3)
    result = functional.resize(x, size, "area", strict=True)
    assert result.dtype == dtype
    np.testing.assert_allclose(
        result, fine.mean((2, 4), float), rtol=0, atol=1e-5 if dtype == "float32" else 0.501
    )


@given(data=st.data())
def test_a_constant_border_blends_in(data):
    x, size = normal(1, *sizes(data, 2, 1, 9), 1), sizes(data, 2, 1, 30)
    places = [
        (np.arange(new) + 0.5) * old / new - 0.5
        for old, new in zip(x.shape[1:3], size, strict=True)
    ]
    grid = np.meshgrid(*places, indexing="ij")
    expected = scipy.ndimage.map_coordinates(
        x[0, ..., 0], grid, order=1, mode="grid-constant", cval=7
    )
    assert_close(functional.resize(x, size, border="constant", border_value=7)[0, ..., 0], expected)
