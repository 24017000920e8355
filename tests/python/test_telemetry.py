"""ONNX Runtime and the Hugging Face client are told to report to nobody before they start."""

import os
import subprocess
import sys

import pytest

from oracle import data

SWITCHES = ["ORT_DISABLE_TELEMETRY", "HF_HUB_DISABLE_TELEMETRY"]


def test_the_tests_turn_telemetry_off():
    assert [os.environ[name] for name in SWITCHES] == ["1", "1"]


@pytest.mark.parametrize(
    "program",
    [
        "import fuselet, numpy; x = numpy.zeros((1, 1, 32, 32), 'f');"
        "fuselet.compare(model, {'image': x}, 'onnxruntime')",
        "from oracle import engines; engines.OnnxRuntime(model)",
        "import worker, onnxruntime",
    ],
)
def test_comparing_and_the_benchmarks_turn_it_off_before_the_import(build, demo, tmp_path, program):
    # This takes the real package's place, so nothing is sent even if the test fails.
    (tmp_path / "onnxruntime.py").write_text(
        "import os; print(os.environ.get('ORT_DISABLE_TELEMETRY')); raise SystemExit"
    )
    environment = {name: value for name, value in os.environ.items() if name not in SWITCHES}
    environment["PYTHONPATH"] = f"{tmp_path}:{build / 'python'}:{data.ROOT / 'bench'}"
    command = [sys.executable, "-c", f"model = {str(demo / 'shapes.onnx')!r}; {program}"]
    assert subprocess.check_output(command, env=environment, text=True) == "1\n"
