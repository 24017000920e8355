"""Full-size networks against their own engines. `make test-large` runs these; CI does not."""

import os
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest

import fuselet
from oracle import data
from oracle.agreement import GENERATED_QUANTIZED_BOUND, Oracle, relative_error
from oracle.inputs import SAMPLES, make_inputs

FOLDER = Path(os.environ.get("FUSELET_LARGE_MODELS", data.ROOT / "build/models"))
GENERATED = sorted([*FOLDER.glob("*.tflite"), *FOLDER.glob("*.onnx")])


def test_the_networks_have_been_generated():
    assert {path.suffix for path in GENERATED} == {".tflite", ".onnx"}


@pytest.mark.parametrize("path", GENERATED, ids=lambda path: path.name)
def test_a_generated_network_agrees_with_its_own_engine(path):
    model = fuselet.load(path, strict=True)
    for sample in range(SAMPLES):
        inputs = make_inputs(path, sample)
        assert Oracle(path, inputs, GENERATED_QUANTIZED_BOUND).faults(model.run(inputs)) == []


@pytest.mark.shared_data
def test_a_model_of_volumes_agrees_with_its_own_engine():
    inputs = make_inputs(data.LARGE_MODEL)
    outputs = fuselet.load(data.LARGE_MODEL, strict=True).run(inputs)
    assert Oracle(data.LARGE_MODEL, inputs).faults(outputs) == []


@pytest.mark.shared_data
@pytest.mark.parametrize("name", ["yolo11n", "yolo11n_nms", "yolo11n_int8"])
def test_a_detector_agrees_with_its_own_engine_without_a_fallback(name):
    path = FOLDER / f"detectors/{name}.onnx"
    model = fuselet.load(path, strict=True)
    inputs = make_inputs(path, 1)
    for each in inputs, {"images": inputs["images"] * 0 + 0.5}:
        assert Oracle(path, each).faults(model.run(each)) == []


def test_piper_agrees_without_noise_and_speaks_with_it():
    path = FOLDER / "sequences/piper/en_US-ljspeech-medium.onnx"
    model = fuselet.load(path, strict=True)
    inputs = {
        "input": np.random.default_rng(0).integers(14, 60, (1, 40)),
        "input_lengths": np.int64([40]),
        "scales": np.float32([0, 1, 0]),
    }
    oracle = Oracle(path, inputs)
    assert oracle.faults(model.run(inputs)) == []
    (noisy,) = model.run(inputs | {"scales": np.float32([0.667, 1, 0.8])}).values()
    assert 0.3 < noisy.std() / oracle.plain["output"].std() < 3


def sentences(batch, length):
    """Random words between BERT's first and last token. Each row is shorter, and padded."""
    tokens = np.random.default_rng(length).integers(2000, 29000, (batch, length))
    lengths = np.linspace(length, max(length // 2, 2), batch, dtype=int)
    tokens[:, 0] = 101
    tokens[np.arange(batch), lengths - 1] = 102
    mask = (np.arange(length) < lengths[:, None]).astype(np.int64)
    return {"input_ids": tokens * mask, "attention_mask": mask, "token_type_ids": mask * 0}


@pytest.mark.parametrize("file", ["model.onnx", "model_quantized.onnx"])
def test_minilm_agrees_at_every_size_without_a_reload(file):
    path = FOLDER / "sequences/minilm" / file
    model = fuselet.load(path, strict=True)
    # One rounding can flip the quantised model, between ONNX Runtime's own kernels too.
    oracle = Oracle(path, sentences(1, 2))
    oracle.survey(sentences(3, length) for length in range(10, 30))
    for batch, length in [(1, 2), (1, 128), (3, 17), (8, 64), (2, 512), (1, 128)]:
        inputs = sentences(batch, length)
        oracle.advance(inputs, {})
        assert oracle.faults(model.run(inputs)) == [], (batch, length)


@pytest.fixture(scope="module")
def kokoro():
    """The text-to-speech model's path, and the phonemes of "hello world" in a random voice."""
    path = FOLDER / "sequences/kokoro/model.onnx"
    return path, {
        "input_ids": np.int64([[0, 50, 83, 54, 156, 57, 135, 16, 65, 156, 87, 123, 54, 46, 4, 0]]),
        "style": np.random.default_rng(2).normal(0, 0.1, (1, 256)).astype(np.float32),
        "speed": np.float32([1]),
    }


def log_magnitudes(waveform):
    frames = np.lib.stride_tricks.sliding_window_view(waveform.ravel(), 1024)[::256]
    return np.log(np.abs(np.fft.rfft(frames * np.hanning(1024))) + 1e-3).ravel()


def test_kokoro_speaks_with_the_spectrum_of_its_own_engine(kokoro):
    path, inputs = kokoro
    (expected,) = onnxruntime.InferenceSession(path).run(None, inputs)
    waveform = fuselet.load(path, strict=True).run(inputs)["waveform"]
    assert waveform.shape == expected.shape
    # The model takes the phase of rounding noise, so its samples are chaotic. ONNX Runtime
    # correlates with itself by 0.98 after a change of 1e-6 in the style.
    assert np.corrcoef(log_magnitudes(waveform), log_magnitudes(expected))[0, 1] > 0.95


def test_kokoro_agrees_sample_by_sample_given_the_same_phase(kokoro):
    path, inputs = kokoro
    model = onnx.load(path)
    (angle,) = (node.output[0] for node in model.graph.node if node.op_type == "Atan")
    (last_step,) = (node for node in model.graph.node if node.input[2:] == [angle])
    phase = onnx.helper.make_tensor_value_info(last_step.output[0], onnx.TensorProto.FLOAT, None)
    model.graph.output.append(phase)
    outputs = fuselet.load(model.SerializeToString()).run(inputs)
    model.graph.node.remove(last_step)
    model.graph.input.append(model.graph.output.pop())
    session = onnxruntime.InferenceSession(model.SerializeToString())
    (expected,) = session.run(None, inputs | {phase.name: outputs[phase.name]})
    assert relative_error(outputs["waveform"], expected) < 1e-2
