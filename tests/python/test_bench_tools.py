"""The oracle and the benchmark must themselves be right, or they would pass anything."""

import math
import os
import subprocess
import sys

import numpy as np
import pytest

import table
from oracle import data
from oracle.agreement import Oracle, relative_error
from worker import LITERT, OPENVINO, OURS


@pytest.mark.parametrize(
    ("actual", "expected", "error"),
    [
        (np.float32([3, 5]), np.float32([3, 4]), 0.2),
        (np.int8([-125, -123]), np.int8([-125, -124]), 0.2),
        (np.uint8([3, 3]), np.uint8([3, 4]), 0.2),
        (np.float32([0, np.nan, np.inf]), np.float32([0, np.nan, np.inf]), 0),
        (np.float32([1]), np.float32([0]), math.inf),
        (np.float32([np.nan]), np.float32([1]), math.inf),
        (np.float32([[1]]), np.float32([1]), math.inf),
        (np.float64([1]), np.float32([1]), math.inf),
    ],
)
def test_relative_error(actual, expected, error):
    assert relative_error(actual, expected) == pytest.approx(error)


def test_the_oracle_holds_a_float_model_to_its_bound(identity):
    ones = np.ones(4, np.float32)
    oracle = Oracle(identity([4]), {"x": ones})
    assert oracle.faults({"y": ones + 0.9e-4}) == []
    assert "past the bound" in oracle.faults({"y": ones + 1.1e-4})[0]
    assert oracle.faults({}) == ["y is missing"]


def test_the_table_takes_the_median_of_the_rounds_ratios():
    rounds = {OURS: [0.001, 0.002, 0.004], LITERT: [0.004, 0.002, 0.016], OPENVINO: [0.002] * 3}
    results = [
        table.Result("a", LITERT, rounds, wrong={OPENVINO}),
        table.Result("b", LITERT, {OURS: [0.1], LITERT: [0.1]}),
    ]
    assert table.table(results, 1).splitlines()[4:7] == [
        r"| a | 2.00 | 4.00 | - | 2.00\* | 4.00x | 1.00x |",
        "| b | 100 | 100 | - | - | 1.00x | 1.00x |",
        "| **Geometric mean** |  |  |  |  | 2.00x | 1.00x |",
    ]


@pytest.mark.shared_data
def test_the_benchmark_writes_its_table_into_a_page(build, demo, tmp_path):
    page = tmp_path / "page.md"
    page.write_text(f"before\n{table.BEGIN}\nstale\n{table.END}\nafter\n")
    command = [sys.executable, data.ROOT / "bench/peers.py", demo / "shapes.onnx", "--rounds", "1"]
    environment = os.environ | {"PYTHONPATH": str(build / "python")}
    printed = subprocess.check_output([*command, "--update", page], env=environment, text=True)
    assert "| shapes |" in printed
    assert page.read_text() == f"before\n{table.BEGIN}\n{printed}{table.END}\nafter\n"
