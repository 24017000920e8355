"""Bundles, optional inputs and bfloat16."""

import json
import zipfile

import flatbuffers
import numpy as np
import onnx.parser
from ai_edge_litert import schema_py_generated as schema


def saved(tmp_path, source):
    model = onnx.parser.parse_model('<ir_version: 10, opset_import: ["": 22]>' + source)
    onnx.save(model, tmp_path / "model.onnx")
    return tmp_path / "model.onnx"


def test_an_optional_input_is_given_by_name(cli, npy, tmp_path):
    path = saved(
        tmp_path,
        "g (float[2] x, float[2] w) => (float[2] y) <float[2] w = {1, 2}> { y = Mul(x, w) }",
    )
    assert "optional     w: float32 [2]" in cli("inspect", path)
    for more, expected in ([], [3, 8]), (["-i", f"w={npy([5, 6], 'w.npy')}"], [15, 24]):
        result = json.loads(cli("run", path, *more, "-i", npy([3, 4]), "--json"))
        assert result["outputs"]["y"]["values"] == expected


def test_bfloat16_is_read_and_written_as_float32(cli, npy, tmp_path):
    path = saved(tmp_path, "g (bfloat16[2] x) => (bfloat16[2] y) { y = Neg(x) }")
    cli("run", path, "-i", npy([1.001, 3e38]), "-o", tmp_path / "out")
    expected = np.float32([-1, -(2.0**127) * 226 / 128])
    np.testing.assert_array_equal(np.load(tmp_path / "out/y.npy"), expected, strict=True)


def test_a_bundle_is_listed_and_never_overwritten(cli, tmp_path):
    tensor = schema.TensorT(shape=[2], name="x")
    graph = schema.SubGraphT(tensors=[tensor], inputs=[0], outputs=[0])
    builder = flatbuffers.Builder()
    builder.Finish(schema.ModelT(version=3, subgraphs=[graph]).Pack(builder), b"TFL3")
    path = tmp_path / "both.task"
    with zipfile.ZipFile(path, "w") as archive:
        for name in "a.tflite", "b.tflite":
            archive.writestr(name, bytes(builder.Output()))
    assert "holds        b.tflite" in cli("inspect", path)
    assert "would overwrite the model" in cli.error("bench", path / "a.tflite", "--trace", path)
