"""What the tests of the functions share."""

import numpy as np
import onnxruntime
from hypothesis import strategies as st
from onnx import helper

import fuselet
from fuselet.functional import Quantized

LAYOUTS = st.sampled_from(["nhwc", "nchw"])


def normal(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape).astype(np.float32)


def stored(shape, dtype, scale, zero_point=0, axis=0):
    limits = np.iinfo(dtype)
    array = np.random.default_rng(shape).integers(limits.min, limits.max, shape, dtype, True)
    return Quantized(array, scale, zero_point, axis)


def real(x):
    shape = [-1 if axis == x.axis else 1 for axis in range(x.array.ndim)]
    steps = x.array.astype(np.float64) - np.reshape(x.zero_point, shape)
    return (steps * np.reshape(x.scale, shape)).astype(np.float32)


def from_channels_first(x, layout):
    return np.moveaxis(x, 1, -1) if layout == "nhwc" else x


def onnx_runtime(operator, *inputs, **attributes):
    names = ["" if x is None else f"x{i}" for i, x in enumerate(inputs)]
    feeds = {name: np.ascontiguousarray(x) for name, x in zip(names, inputs, strict=True) if name}
    declared = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in feeds.items()
    ]
    node = helper.make_node(operator, names, ["y"], **attributes)
    graph = helper.make_graph([node], "g", declared, [helper.make_empty_tensor_value_info("y")])
    model = helper.make_model(graph, ir_version=9, opset_imports=[helper.make_opsetid("", 19)])
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(model.SerializeToString(), options).run(None, feeds)[0]


def assert_close(actual, expected):
    """Floats to 1e-5 of the largest, and quantised integers to one step."""
    if isinstance(actual, Quantized):
        limits = np.iinfo(actual.array.dtype)
        steps = np.clip(expected / actual.scale + actual.zero_point, limits.min, limits.max)
        np.testing.assert_allclose(actual.array, steps, rtol=0, atol=1)
        return
    assert (actual.shape, actual.dtype) == (expected.shape, expected.dtype)
    bound = 1e-5 * np.abs(expected[np.isfinite(expected)]).max(initial=1)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=bound)


def both_ways(function, x, *others, **arguments):
    """The results with all operands given at run time, and with all but x as constants."""
    direct = function(x, *others, **arguments, strict=True)
    graph = fuselet.GraphBuilder()
    array, quantization = (
        (x.array, (x.scale, x.zero_point)) if isinstance(x, Quantized) else (x, None)
    )
    source = graph.input("x", array.shape, array.dtype, quantization)
    graph.output("y", function(source, *others, **arguments))
    built = graph.build(strict=True).run({"x": array})["y"]
    if isinstance(direct, Quantized):
        np.testing.assert_array_equal(built, direct.array)
        return [direct]
    return [direct, built]
