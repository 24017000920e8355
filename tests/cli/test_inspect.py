import json
import re

import pytest
from onnx import helper

from tflite.builder import Model, Op, Tensor, result


def test_a_model_is_described_with_its_plan(cli, demo):
    text = cli("inspect", demo / "shapes.onnx")
    assert re.search(r"^input +image: float32 \[.*32, 32\]", text, re.M)
    assert re.search(r"\d Conv$", text, re.M)
    assert re.search(r"cpu .* conv1 \(Conv\) \+ relu1 \(Relu\)", text)


def test_figures_follow_the_shape(cli, save_onnx):
    weights = helper.make_tensor("w", 1, [3, 5], range(15))
    nodes = [
        helper.make_node("Constant", [], ["w"], value=weights),
        helper.make_node("MatMul", ["x", "w"], ["y"], "product"),
    ]
    model = save_onnx(nodes, {"x": ("float32", ["rows", 3])}, {"y": ("float32", ["rows", 5])})
    assert "x: float32 [rows, 3]" in cli("inspect", model)
    found = json.loads(cli("inspect", model, "--json", "--shape", "7x3", "--tensors"))
    assert found["operators"] == {"Constant": 1, "MatMul": 1}
    assert (found["multiply_adds"], found["weight_bytes"], found["error"]) == (105, 60, None)
    assert [step["nodes"] for step in found["plan"]] == [["product (MatMul)"]]
    assert found["tensors"][-1]["node"] == "product (MatMul)"


def test_all_that_an_onnx_model_lacks_is_listed(cli, unsupported):
    found = json.loads(cli("inspect", unsupported, "--json"))
    assert found["missing"][:2] == ["ImageDecoder", "my.own.Mine"]
    assert re.match('input "words".*string', found["missing"][2])
    assert found["operators"] == {"ImageDecoder": 1, "Relu": 1, "my.own.Mine": 1}
    assert ([each["name"] for each in found["inputs"]], found["plan"]) == (["x"], None)
    assert re.search("missing +ImageDecoder\nmissing +my.own.Mine", cli("inspect", unsupported))


def test_all_that_a_tflite_model_lacks_is_listed_beside_its_quantisation(cli, tmp_path):
    x, a, y = Tensor(result("int8").data, 0.5, -3, name="x"), result(), result()
    path = tmp_path / "model.tflite"
    path.write_bytes(Model([Op("First", [x], [a]), Op("Second", [a], [y])]).bytes())
    found = json.loads(cli("inspect", path, "--json"))
    assert found["missing"] == ["CUSTOM:First", "CUSTOM:Second"]
    assert found["inputs"][0]["quantization"] == {"scales": [0.5], "zero_points": [-3], "axis": 0}
    assert "scale 0.5, zero point -3" in cli("inspect", path)


def test_a_fault_that_only_planning_finds_is_given(cli, save_onnx):
    inputs = {"a": ("float32", [2]), "b": ("float32", [3])}
    model = save_onnx(
        [helper.make_node("Add", ["a", "b"], ["y"], "sum")], inputs, {"y": inputs["a"]}
    )
    assert re.search(r"cannot run .*sum \(Add\)", cli("inspect", model))


@pytest.mark.parametrize("flag", ["--shape", "--signature", "-i"])
def test_a_wrong_flag_is_an_error_and_no_fault_of_the_model(cli, demo, flag):
    assert "abacus" in cli.error("inspect", demo / "shapes.onnx", flag, "abacus")


def test_a_file_that_is_no_model_is_an_error(cli, bad_model):
    assert re.search(bad_model[1], cli.error("inspect", bad_model[0]))


@pytest.mark.parametrize("command", ["", "run", "bench", "inspect", "compare", "tune", "devices"])
def test_every_command_has_help_with_an_example(cli, command):
    assert re.search(f"Examples?:\n  fuselet {command}", cli(*command.split(), "--help"))
