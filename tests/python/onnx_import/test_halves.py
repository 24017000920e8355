"""Float16 and bfloat16 models, which are computed in float32."""

import ml_dtypes
import numpy as np
from onnx import TensorProto

import fuselet
from onnx_import.builder import Builder, Const, single
from onnx_import.harness import BACKENDS, check, onnx_runtime


def test_an_inner_tensor_is_not_rounded():
    model = Builder()
    x = model.operand(np.float16([300, 1 + 2**-10]))
    model.add("Div", model.add("Mul", x, x), x)
    check(model, [np.float16([300, 1 + 2**-10])])


def test_an_explicit_cast_rounds():
    model = Builder()
    half = model.add("Cast", np.float32([2049, 1e5, 1 + 2**-12]), to=TensorProto.FLOAT16)
    model.add("Sub", model.add("Cast", half, to=TensorProto.FLOAT), Const([2048, 0, 1], "float32"))
    check(model, [np.float32([0, np.inf, 0])])


def test_the_layers_of_a_network_run_on_the_float32_kernels(cases):
    model = Builder()
    y = cases.array([1, 4, 8, 8], "float16")
    for _ in range(3):
        weights = Const(cases.array([4, 4, 3, 3], "float16", -0.3, 0.3))
        y = model.add("Relu", model.add("Conv", y, weights, pads=[1] * 4))
    check(model)
    steps = fuselet.load(model.bytes()).plan()
    assert sum(step.backend == "cpu" and "_f32" in step.kernel for step in steps) == 3


def test_mel_weights_keep_their_own_type_whatever_that_of_the_edges():
    def weights(dtype):
        edges = Const(125, dtype), Const(3800, dtype)
        return single("MelWeightMatrix", *map(Const, (8, 400, 16000)), *edges)

    check(weights("float16"), onnx_runtime(weights("float32")))


def test_bfloat16_is_computed_in_float32_and_rounded_once(cases):
    x, weights = (cases.array([7, 7]).astype(ml_dtypes.bfloat16) for _ in range(2))
    model = Builder(opset=22)
    model.add("Relu", model.add("MatMul", x, Const(weights)))
    expected = np.maximum(x.astype(float) @ weights.astype(float), 0).astype(x.dtype)
    for backend in BACKENDS:
        loaded = fuselet.load(model.bytes(), backend=backend, strict=True)
        np.testing.assert_array_equal(*loaded.run(model.feeds).values(), expected, strict=True)


def test_a_cast_to_bfloat16_rounds_half_to_even_and_keeps_nan():
    x = np.uint32(
        [0x3F808000, 0x3F818000, 0x3F808001, 0x7F7FFFFF, 0x7F800001, 0xFFFFFFFF, 0x80000000]
    )
    model = single("Cast", x.view(np.float32), to=TensorProto.BFLOAT16)
    for backend in BACKENDS:
        (y,) = fuselet.load(model.bytes(), backend=backend).run(model.feeds).values()
        np.testing.assert_array_equal(
            y.astype(float), [1, 1 + 2**-6, 1 + 2**-7, np.inf, np.nan, np.nan, 0]
        )
