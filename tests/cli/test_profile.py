import json

import pytest
from onnx import helper


@pytest.fixture(scope="module")
def product(save_onnx):
    nodes = [
        helper.make_node("MatMul", ["a", "b"], ["c"], "product"),
        helper.make_node("Transpose", ["c"], ["y"], "odd\x1bname"),
    ]
    inputs = {"a": ("float32", [5, 7]), "b": ("float32", [7, 3])}
    return save_onnx(nodes, inputs, {"y": ("float32", [3, 5])})


def test_json_gives_each_steps_work_and_time(cli, product):
    profile = json.loads(cli("bench", product, "--runs", 4, "--profile", "--json"))["profile"]
    steps = profile["steps"]
    assert profile["runs"] == 4
    (step,) = (step for step in steps if "product (MatMul)" in step["nodes"])
    assert (step["multiply_adds"], step["bytes"]) == (5 * 7 * 3, 4 * (35 + 21 + 15))
    assert step["gmac_per_second"] == pytest.approx(105e-6 / step["ms"])
    assert step["share"] == pytest.approx(step["ms"] / sum(step["ms"] for step in steps))


def test_text_has_a_row_for_each_step(cli, product):
    output = cli("bench", product, "--runs", 2, "--profile")
    header, *rows = output.partition("medians of 2 runs\n")[2].splitlines()
    assert header.split() == ["step", "ms", "share", "GMAC/s", "bytes", "kernel", "nodes"]
    assert sum(float(row.split()[2].removesuffix("%")) for row in rows) == pytest.approx(100, abs=1)
    assert rows[0].endswith("product (MatMul)")
    assert r"odd\x1bname (Transpose)" in output


def test_profile_and_fast_math_are_off_unless_asked_for(cli, product):
    command = ("bench", product, "--runs", 1, "--json")
    report = json.loads(cli(*command))
    assert ("profile" in report, report["fast_math"]) == (False, False)
    assert json.loads(cli(*command, "--fast-math"))["fast_math"] is True
