"""The onnx package's own tests of single operators, as far as they concern inference on tensors."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import TensorProto, numpy_helper

import fuselet
from onnx_import.harness import BACKENDS

FOLDER = Path(onnx.__file__).parent / "backend/test/data/node"

PLAIN_TYPES = {
    TensorProto.DataType.Value(name)
    for name in ["BOOL", "FLOAT16", "FLOAT", "DOUBLE"]
    + [f"{sign}INT{bits}" for sign in ("", "U") for bits in (8, 16, 32, 64)]
}
# Parts of the names of operators for training, losses, random numbers, sequences, optional values,
# images and text.
LEFT_OUT = ["Loss", "Random", "Bernoulli", "Optional", "ImageDecoder", "TfIdf", "String"]

KNOWN_FAILURES = {
    "test_l2normalization_axis_0": (
        "It expects NaN for a vector of zeros. We give zeros, as ONNX Runtime does."
    ),
    "test_maxunpool_export_with_output_shape": (
        "It counts indices in another shape than output_shape, and so does not undo a MaxPool. "
        "We do as ONNX Runtime and PyTorch do."
    ),
    **dict.fromkeys(
        ["test_dft_inverse", "test_dft_inverse_opset19"],
        "It expects float32's rounding noise, 1.9e-7, where the exact result is 0.",
    ),
    **dict.fromkeys(
        [f"test_qlinearmatmul_{rank}D_int8_float{bits}" for rank in (2, 3) for bits in (16, 32)],
        "Its expected output wraps around, where the specification says to saturate.",
    ),
    **dict.fromkeys(
        [f"test_ai_onnx_ml_tree_ensemble_{case}" for case in ("set_membership", "single_tree")],
        "Decision trees are not neural networks, and are refused by name.",
    ),
}


def nodes_of(graph):
    for node in graph.node:
        yield node
        for attribute in node.attribute:
            yield from nodes_of(attribute.g)


def is_in_scope(folder):
    graph = onnx.load(folder / "model.onnx").graph
    types = {value.type.tensor_type.elem_type for value in [*graph.input, *graph.output]}
    return (
        types <= PLAIN_TYPES
        and "training" not in folder.name
        and not any(
            "training" in node.domain
            or node.op_type.startswith("Sequence")
            or any(part in node.op_type for part in LEFT_OUT)
            for node in nodes_of(graph)
        )
    )


NAMES = [folder.name for folder in sorted(FOLDER.iterdir()) if is_in_scope(folder)]


def arrays(folder, kind):
    count = len(list(folder.glob(f"{kind}_*.pb")))
    return [
        numpy_helper.to_array(onnx.load_tensor(folder / f"{kind}_{i}.pb")) for i in range(count)
    ]


def test_the_suite_is_whole():
    assert len(NAMES) >= 1280
    assert set(KNOWN_FAILURES) <= set(NAMES)


@pytest.mark.parametrize("name", NAMES)
def test_a_node_gives_the_expected_outputs(name, request):
    if name in KNOWN_FAILURES:
        request.applymarker(pytest.mark.xfail(reason=KNOWN_FAILURES[name], strict=True))
    data = FOLDER / name / "test_data_set_0"
    for backend in BACKENDS:
        model = fuselet.load(FOLDER / name / "model.onnx", backend=backend, threads=1)
        names = [info.name for info in model.inputs]
        outputs = model.run(dict(zip(names, arrays(data, "input"), strict=True)))
        for got, want in zip(outputs.values(), arrays(data, "output"), strict=True):
            # The tolerances of the package's own runner.
            exact = want.dtype.kind != "f"
            np.testing.assert_allclose(
                got, want, rtol=0 if exact else 1e-3, atol=1e-7, strict=True, err_msg=backend
            )
