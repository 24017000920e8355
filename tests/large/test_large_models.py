"""Full-size networks against their own engines. `make test-large` runs these; CI does not."""

import os
from pathlib import Path

import numpy as np
import pytest
from huggingface_hub import hf_hub_download

import fuselet
from oracle import data
from oracle.agreement import GENERATED_QUANTIZED_BOUND, Oracle
from oracle.inputs import SAMPLES, make_inputs

FOLDER = Path(os.environ.get("FUSELET_LARGE_MODELS", data.ROOT / "build/models"))
GENERATED = sorted([*FOLDER.glob("*.tflite"), *FOLDER.glob("*.onnx")])


def test_the_networks_have_been_generated():
    assert {path.suffix for path in GENERATED} == {".tflite", ".onnx"}


@pytest.mark.parametrize("path", GENERATED, ids=lambda path: path.name)
def test_a_generated_network_agrees_with_its_own_engine(path):
    model = fuselet.load(path)
    for sample in range(SAMPLES):
        inputs = make_inputs(path, sample)
        assert Oracle(path, inputs, GENERATED_QUANTIZED_BOUND).faults(model.run(inputs)) == []


@pytest.mark.shared_data
def test_a_model_of_volumes_agrees_with_its_own_engine():
    inputs = make_inputs(data.LARGE_MODEL)
    outputs = fuselet.load(data.LARGE_MODEL).run(inputs)
    assert Oracle(data.LARGE_MODEL, inputs).faults(outputs) == []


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
    path = Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", f"onnx/{file}"))
    model = fuselet.load(path)
    for batch, length in [(1, 2), (1, 128), (3, 17), (8, 64), (2, 512), (1, 128)]:
        inputs = sentences(batch, length)
        assert Oracle(path, inputs).faults(model.run(inputs)) == [], (batch, length)
