"""Weights that are external, sparse or packed."""

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import fuselet
from onnx_import.builder import Builder, Const, single
from onnx_import.harness import check, check_refused, each

WEIGHTS = np.float32([1, 2, 3])


@each("one_file", True, False)
def test_weights_and_attributes_may_lie_in_other_files(cases, tmp_path, one_file):
    x, w, b = cases.array([2, 5]), cases.array([5, 3]), cases.array([3])
    model = Builder()
    bias = model.add("Constant", value=numpy_helper.from_array(b, "b"))
    model.add("Add", model.add("MatMul", x, Const(w)), bias)
    options = {"all_tensors_to_one_file": one_file, "size_threshold": 0, "convert_attribute": True}
    onnx.save(model.proto(), tmp_path / "m.onnx", save_as_external_data=True, **options)
    assert len(list(tmp_path.iterdir())) == (2 if one_file else 3)
    (y,) = fuselet.load(tmp_path / "m.onnx").run(model.feeds).values()
    np.testing.assert_allclose(y, x @ w + b, atol=1e-5)


@pytest.fixture
def pointing_to(tmp_path):
    """Saves a model whose output is external, beside links that stay in its folder or leave it."""
    folder = tmp_path / "model"
    (folder / "data").mkdir(parents=True)
    (folder / "data/w").write_bytes(b"\0" + WEIGHTS.tobytes())
    (tmp_path / "model2").write_bytes(WEIGHTS.tobytes())
    (folder / "inward").symlink_to("data/w")
    (folder / "outward").symlink_to("../model2")
    (folder / "up").symlink_to("..")
    (tmp_path / "alias").symlink_to("model")

    def save(**entries):
        model = single("Identity", "w")
        tensor = model.graph.initializer.add(
            name="w", data_type=TensorProto.FLOAT, dims=[3], data_location=TensorProto.EXTERNAL
        )
        for key, value in entries.items():
            tensor.external_data.add(key=key, value=value.format(tmp_path))
        (folder / "m.onnx").write_bytes(model.bytes())
        return tmp_path / "alias/m.onnx"

    return save


@each("location", "data/w", "./data/../data/w", "inward")
def test_external_data_may_lie_anywhere_in_the_folder(pointing_to, location):
    (y,) = fuselet.load(pointing_to(location=location, offset="1")).run({}).values()
    np.testing.assert_array_equal(y, WEIGHTS)


@each(
    ("entries", "message"),
    ({"location": "../model2"}, "outside the model's folder"),
    ({"location": "{}/model2"}, "outside the model's folder"),
    ({"location": "outward"}, "outside the model's folder"),
    ({"location": "up/model2"}, "outside the model's folder"),
    ({"location": "absent"}, '"absent".*No such file'),
    ({"location": "data"}, "directory|folder"),
    ({"location": "data/w", "offset": "2"}, "past the end"),
    ({"location": "data/w", "offset": "-1"}, "no number"),
    ({"location": "data/w", "length": "8"}, "needs 12 bytes"),
)
def test_bad_external_data_is_refused(pointing_to, entries, message):
    with pytest.raises(fuselet.Error, match=f'tensor "w": .*({message})'):
        fuselet.load(pointing_to(**entries))


@each(("target", "accepted"), ("model/blob", True), ("model/data/w", False), ("model2", False))
def test_a_linked_model_may_link_to_data_beside_its_real_file(
    pointing_to, tmp_path, target, accepted
):
    """As in Hugging Face's cache, where a snapshot is a folder of links into one of blobs."""
    (tmp_path / "model/blob").write_bytes(WEIGHTS.tobytes())
    snapshot = tmp_path / "snapshots/main"
    snapshot.mkdir(parents=True)
    (snapshot / "model.onnx").symlink_to(pointing_to(location="model.onnx_data"))
    (snapshot / "model.onnx_data").symlink_to(f"../../{target}")
    if accepted:
        (y,) = fuselet.load(snapshot / "model.onnx").run({}).values()
        np.testing.assert_array_equal(y, WEIGHTS)
    else:
        with pytest.raises(fuselet.Error, match="outside the model's folder"):
            fuselet.load(snapshot / "model.onnx")


def test_a_model_in_memory_has_no_external_data(pointing_to):
    with pytest.raises(fuselet.Error, match="from memory"):
        fuselet.load(pointing_to(location="data/w").read_bytes())


def sparse(indices):
    values = numpy_helper.from_array(WEIGHTS, "w")
    return helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64(indices)), [2, 3])


@each("indices", [1, 3, 5], [[0, 1], [1, 0], [1, 2]])
def test_a_sparse_tensor_has_flat_indices_or_coordinates(indices):
    expected = [np.float32([[0, 1, 0], [2, 0, 3]])]
    check(single("Constant", sparse_value=sparse(indices)), expected)
    model = single("Identity", "w")
    model.graph.sparse_initializer.append(sparse(indices))
    check(model, expected)


@each("indices", [1, 3, 6], [[0, 1], [0, 3], [1, 2]], [1, 2])
def test_bad_sparse_indices_are_refused(indices):
    check_refused(single("Constant", sparse_value=sparse(indices)), "outside|do not place")


@each(
    ("number", "elements"),
    (TensorProto.INT4, [-8, 7, -1, 0, 3]),
    (TensorProto.UINT4, [15, 0, 8, 7, 1]),
    (TensorProto.INT2, [-2, 1, -1, 0, 1]),
    (TensorProto.UINT2, [3, 0, 2, 1, 3]),
)
def test_packed_integers_can_only_be_dequantised(number, elements):
    model = single("DequantizeLinear", "w", Const(0.5, "float32"), "z", opset=25)
    model.graph.initializer.append(helper.make_tensor("w", number, [5], elements))
    model.graph.initializer.append(helper.make_tensor("z", number, [], [1]))
    check(model, [(np.float32(elements) - 1) / 2])
    model.add("QuantizeLinear", WEIGHTS, Const(0.5, "float32"), "z")
    check_refused(model, r'"z": the element type u?int[24] is not supported')
