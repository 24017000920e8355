"""Trained public models, against the engines of their own formats."""

import functools

import numpy as np
import pytest

import fuselet
from oracle import data
from oracle.agreement import Oracle
from oracle.inputs import SAMPLES, make_inputs

pytestmark = pytest.mark.shared_data

MODELS = [path for path in data.MODELS if path != data.LARGE_MODEL]
STYLE_TRANSFER = data.FOLDER / "field-models/winml_candy_style.onnx"

# For each input that takes the state of the run before, the output that has it.
STATEFUL = {
    "dtln_lstm_int8.tflite": {},
    "dtln_stage1_f32.onnx": {"input_3": "tf_op_layer_stack_2"},
    "dtln_stage2_hybrid.tflite": {"input_5": "Identity_1"},
    "micro_wake_word_okay_nabu_int8.tflite": {},
    "mnist_lstm_f32.tflite": {},
    "recommendation_rnn_f32.tflite": {},
    "silero_vad_f32.onnx": {"state": "stateN"},
}

# The models in which more than the batch is open.
SIZES = {
    "ppocr_v2_cls_f32.onnx": [
        {"x": shape} for shape in [(1, 3, 48, 192), (2, 3, 48, 101), (3, 3, 33, 320)]
    ],
    "silero_vad_f32.onnx": [
        {"input": (batch, length), "state": (2, batch, 128)}
        for batch, length in [(1, 576), (2, 512), (3, 288)]
    ],
    "swift_f0_stft_f32.onnx": [{"input_audio": (1, length)} for length in (256, 16000, 5001)],
    "yunet_n_dynamic_f32.onnx": [
        {"input": shape} for shape in [(1, 3, 320, 320), (2, 3, 96, 160), (1, 3, 480, 640)]
    ],
}


def each(paths):
    return pytest.mark.parametrize("path", paths, ids=lambda path: path.stem)


@functools.cache
def case(path, sample):
    inputs = make_inputs(path, sample)
    return inputs, Oracle(path, inputs)


# The reference backend is slow, so it sees one sample.
@pytest.mark.parametrize(
    ("backend", "sample"), [("reference", 0), *(("cpu", sample) for sample in range(SAMPLES))]
)
@each([*MODELS, *(path for path in data.FIELD_MODELS if path != STYLE_TRANSFER)])
def test_a_model_agrees_with_its_own_engine_without_a_fallback(path, backend, sample):
    inputs, oracle = case(path, sample)
    outputs = fuselet.load(path, backend=backend, strict=True).run(inputs)
    assert list(outputs) == list(oracle.plain)
    assert oracle.faults(outputs) == []


def test_a_style_is_transferred_as_by_its_own_engine():
    inputs, oracle = case(STYLE_TRANSFER, 0)
    # ONNX Runtime sums half a million pixels in float32, and lies 7e-4 from the exact result.
    oracle.model_bound = 1e-3
    assert oracle.faults(fuselet.load(STYLE_TRANSFER, strict=True).run(inputs)) == []


@pytest.mark.parametrize("name", STATEFUL)
def test_a_stateful_model_agrees_over_consecutive_runs_and_after_a_reset(name):
    path, feedback = data.FOLDER / "models" / name, STATEFUL[name]
    model, first = fuselet.load(path), make_inputs(path)
    for runs in (20, 3):
        oracle, outputs = Oracle(path, first), model.run(first)
        assert oracle.faults(outputs) == []
        for sample in range(1, runs):
            inputs = make_inputs(path, sample)
            oracle.advance(inputs, feedback)
            outputs = model.run(inputs | {to: outputs[source] for to, source in feedback.items()})
            assert oracle.faults(outputs) == [], sample
        model.reset()


@each(MODELS)
def test_a_model_follows_the_sizes_of_its_inputs(path):
    """One with fixed shapes must refuse others."""
    model = fuselet.load(path)
    batches = [{info.name: (n, *info.shape[1:]) for info in model.inputs} for n in (3, 1, 2)]
    if not any(info.dynamic_axes for info in model.inputs):
        with pytest.raises(fuselet.Error, match="but the model expects"):
            model.run(make_inputs(path, shapes=batches[0]))
        return
    for shapes in SIZES.get(path.name, batches):
        inputs = make_inputs(path, shapes=shapes)
        if "sr" in inputs and inputs["input"].shape[1] < 512:
            inputs["sr"] = np.array(8000)  # The other branch of a model of speech.
        assert Oracle(path, inputs).faults(model.run(inputs)) == [], shapes
