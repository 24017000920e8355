"""Trained language models against ONNX Runtime, and one of a billion parameters."""

import os
from pathlib import Path
from pydoc_data.topics import topics

import numpy as np
import onnx
import pytest
from scipy.special import log_softmax
from transformers import AutoTokenizer

import fuselet
from billion import write_model
from oracle import data
from oracle.decoding import PlainDecoder
from oracle.engines import OnnxRuntime

FOLDER = Path(os.environ.get("FUSELET_LARGE_MODELS", data.ROOT / "build/models")) / "sequences"
PASSAGE = 512


def prose(folder, count):
    """The tokens of Python's own reference manual."""
    text = " ".join(" ".join(topics[name] for name in sorted(topics)).split())
    return AutoTokenizer.from_pretrained(folder).encode(text[: 8 * count])[:count]


def with_exact_sums(path, folder):
    """Without VNNI, ONNX Runtime's products of uint8 and int8 saturate, whatever its settings.
    Those of two uint8 do not, so this copy has the same weights as uint8."""
    model = onnx.load(path)
    products = [node for node in model.graph.node if node.op_type == "MatMulInteger"]
    names = {name for node in products for name in node.input[1::2]}
    for tensor in model.graph.initializer:
        if tensor.name in names:
            shifted = onnx.numpy_helper.to_array(tensor).view(np.uint8) ^ np.uint8(128)
            tensor.CopyFrom(onnx.numpy_helper.from_array(shifted, tensor.name))
    del model.graph.value_info[:]
    onnx.save(model, folder / "model.onnx")
    return folder / "model.onnx"


def test_a_float_file_gives_the_same_logits_and_64_greedy_tokens():
    path = FOLDER / "smollm2/model.onnx"
    decoder, peer = fuselet.Decoder(path), PlainDecoder(OnnxRuntime(path), path)
    tokens = prose(path.parent, 300)
    for _ in range(64):
        got, want = decoder.feed(tokens), peer.feed(tokens)
        assert np.abs(got - want).max() <= 1e-4 * np.abs(want).max()
        tokens = [int(want.argmax())]
        assert [got.argmax()] == tokens


@pytest.mark.parametrize(
    "file", ["smollm2/model_int8.onnx", "smollm2/model_q4.onnx", "smollm2_genai_int4/model.onnx"]
)
def test_a_quantised_file_has_the_same_perplexity(file, tmp_path):
    path = FOLDER / file
    # One scale for a whole tensor makes single passages differ by 3%, even among ONNX Runtime's
    # own settings, so it takes many.
    passages = np.reshape(prose(path.parent, 40 * PASSAGE), (-1, PASSAGE)).tolist()

    def perplexity(run):
        losses = []
        for tokens in passages:
            logits = PlainDecoder(run, path).all_logits(tokens[:-1])
            losses.append(-log_softmax(logits, axis=1)[np.arange(PASSAGE - 1), tokens[1:]])
        return np.exp(np.mean(losses))

    ours = perplexity(fuselet.load(path).run)
    theirs = perplexity(OnnxRuntime(with_exact_sums(path, tmp_path)))
    print(f"{file}: {ours:.3f} against {theirs:.3f}")
    assert ours == pytest.approx(theirs, rel=0.01)


def test_a_billion_parameters_load_under_the_default_limits(tmp_path):
    path = write_model(tmp_path)
    nodes = onnx.load(path, load_external_data=False).graph.node
    assert sum(node.op_type == "GroupQueryAttention" for node in nodes) == 16
    decoder, peer = fuselet.Decoder(path), PlainDecoder(OnnxRuntime(path), path)
    for tokens in ([5, 100_000, 7], [9]):
        assert np.corrcoef(decoder.feed(tokens), peer.feed(tokens))[0, 1] > 0.99
