import numpy as np
import pytest

import fuselet
from oracle import data
from oracle.inputs import make_inputs
from tflite.builder import Model, Op, Tensor, result

X = np.linspace(-1, 1, 999, dtype=np.float32)


def test_a_model_that_cannot_load_is_still_described(unsupported):
    for source in (unsupported, unsupported.read_bytes()):
        info = fuselet.inspect(source)
        assert (info.format, info.missing[:2]) == ("onnx", ["ImageDecoder", "my.own.Mine"])


def test_any_inner_tensor_can_be_an_output(cancelling):
    tensors = fuselet.inspect(cancelling).tensors
    assert [(each.name, each.node) for each in tensors[:2]] == [("x", None), ("a", "abs (Abs)")]
    outputs = fuselet.load(cancelling, extra_outputs=["b", "y", "x", "b"]).run({"x": X})
    assert list(outputs) == ["y", "b", "x"]
    np.testing.assert_allclose(outputs["b"], np.exp(np.abs(X)), rtol=1e-6)
    with pytest.raises(fuselet.Error, match='no tensor named "z"'):
        fuselet.load(cancelling, extra_outputs=["z"])


def test_extra_outputs_leave_a_signature_of_the_main_graph_alone():
    x, a, y = Tensor(X, name="x"), Tensor(X, name="a"), result()
    graph = Model([Op("ABS", [x], [a]), Op("NEG", [a], [y])])
    graph.signatures["main"] = graph
    model = fuselet.load(graph.bytes(), extra_outputs=["a"])
    np.testing.assert_array_equal(model.run({"x": X})["a"], np.abs(X))
    assert list(model.run({"in0": X}, "main")) == ["out0"]


def test_a_fixed_input_can_be_given_another_shape(cancelling):
    assert fuselet.load(cancelling, input_shapes={"x": [2, 5]}).outputs[0].shape == (2, 5)
    assert fuselet.load(cancelling, input_shapes={"x": [-1]}).run({"x": X[:7]})["y"].shape == (7,)
    with pytest.raises(fuselet.Error, match='no input named "z"'):
        fuselet.load(cancelling, input_shapes={"z": [1]})


@pytest.mark.parametrize("backend", ["cpu", "opencl"])
def test_each_step_of_a_chain_follows_the_one_before(demo, backend):
    steps = fuselet.load(demo / "shapes.onnx", backend).plan()
    assert [step.follows for step in steps] == [[], *([i] for i in range(len(steps) - 1))]


@pytest.mark.parametrize("against", ["reference", {"backend": "reference"}, "onnxruntime"])
def test_the_first_tensor_that_differs_is_named(cancelling, against):
    comparison = fuselet.compare(cancelling, {"x": X}, against, threads=1)
    assert (comparison.first.name, comparison.first.node) == ("rest", "subtract (Sub)")
    assert "subtract (Sub)" in str(comparison)
    assert fuselet.compare(cancelling, {"x": X}, against, bound=100).first is None


def test_both_sides_have_the_same_shapes_and_extra_outputs(cancelling):
    comparison = fuselet.compare(
        cancelling, {"x": X[:7]}, input_shapes={"x": [7]}, extra_outputs=["b"]
    )
    assert [each.name for each in comparison.tensors if each.fused] == ["y", "b"]


def test_an_engine_takes_any_buffer_that_load_does(cancelling):
    content = bytearray(cancelling.read_bytes())
    assert fuselet.compare(content, {"x": X}, "onnxruntime").first.name == "rest"


def test_an_engine_takes_only_its_own_format(cancelling):
    with pytest.raises(fuselet.Error, match="only tflite"):
        fuselet.compare(cancelling, {"x": X}, "litert")


@pytest.mark.shared_data
@pytest.mark.parametrize(
    ("name", "engine"),
    [
        ("mlperf_tiny_resnet8_f32.tflite", "litert"),
        ("mlperf_tiny_resnet8_int8.tflite", "litert"),
        ("mnist_lstm_f32.tflite", "litert"),
        ("ppocr_v2_cls_f32.onnx", "onnxruntime"),
    ],
)
def test_all_tensors_of_a_trained_model_agree_with_its_engine(name, engine):
    path = data.FOLDER / "models" / name
    comparison = fuselet.compare(path, make_inputs(path), engine)
    assert comparison.first is None
    assert len(comparison.tensors) > sum(fuselet.inspect(path).operators.values())
