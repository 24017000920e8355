"""The cross-compiled command under QEMU, against this machine's and the formats' own engines."""

import functools
import os
import re
import subprocess
from pathlib import Path

import numpy as np
import pytest

from oracle import data
from oracle.agreement import Oracle
from oracle.inputs import make_inputs

pytestmark = pytest.mark.shared_data

AARCH64 = ["qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", "-cpu"]
# Each with its preset and the tier that it must choose.
PROCESSORS = {
    "cortex-a53": ([*AARCH64, "cortex-a53"], "aarch64", "neon"),
    "cortex-a76": ([*AARCH64, "cortex-a76"], "aarch64", "dotprod"),
    "max": ([*AARCH64, "max"], "aarch64", "i8mm"),
    "armv7": (["qemu-arm", "-L", "/usr/arm-linux-gnueabihf"], "armhf", "neon"),
}
PRESETS = os.environ.get("FUSELET_ARM_PRESETS", "aarch64 armhf").split()
QUANTIZED = ["mobilenet_v1_025_128_uint8", "mlperf_tiny_vww_96_int8", "mlperf_tiny_resnet8_int8"]
FLOAT = [path for path in data.CORE_MODELS if not path.stem.endswith("int8")]


def run(command, model, folder, *flags):
    """Each output's file, and what the command printed."""
    arguments = ["run", model, "-o", folder / "outputs", "--plan", *flags]
    folder.mkdir(exist_ok=True)
    for index, (name, array) in enumerate(make_inputs(model).items()):
        np.save(folder / f"{index}.npy", array)
        arguments += ["-i", f"{name}={folder / f'{index}.npy'}"]
    result = subprocess.run([*command, *arguments], capture_output=True, text=True, timeout=900)
    assert result.returncode == 0, result.stderr
    written = re.findall(r'wrote "(.*)" to (.*)', result.stderr)
    return {name: Path(file) for name, file in written}, result.stdout


@pytest.fixture(params=[name for name, (_, preset, _) in PROCESSORS.items() if preset in PRESETS])
def on_arm(request, tmp_path):
    emulator, preset, tier = PROCESSORS[request.param]

    def run_on_arm(model):
        command = [*emulator, data.ROOT / "build" / preset / "bin/fuselet"]
        files, printed = run(command, model, tmp_path / "arm")
        assert f"_{tier}" in printed
        return files

    return run_on_arm


@functools.cache
def oracle(model):
    return Oracle(model, make_inputs(model))


@pytest.mark.parametrize("name", QUANTIZED)
def test_a_quantised_model_gives_the_same_bytes_as_here(on_arm, build, tmp_path, name):
    model = data.FOLDER / "models" / f"{name}.tflite"
    here, _ = run([build / "bin/fuselet"], model, tmp_path / "here")
    assert here
    there = on_arm(model)
    for output, file in here.items():
        assert there[output].read_bytes() == file.read_bytes()


@pytest.mark.skipif("aarch64" not in PRESETS, reason="needs the build for AArch64")
@pytest.mark.parametrize("model", FLOAT, ids=lambda path: path.stem)
def test_half_precision_keeps_a_float_model_within_the_manual_s_error(build, tmp_path, model):
    command = [*AARCH64, "cortex-a76", data.ROOT / "build/aarch64/bin/fuselet"]
    halves, printed = run(command, model, tmp_path / "arm", "--half-precision")
    # Winograd's method stays in fp32, since it saves more than fp16 would.
    uses_halves = "_f16_" in printed
    assert uses_halves or "winograd" in printed
    floats, _ = run([build / "bin/fuselet"], model, tmp_path / "here")
    for name, file in floats.items():
        exact = np.load(file).astype(np.float64)
        error = np.linalg.norm(np.load(halves[name]) - exact) / np.linalg.norm(exact)
        print(f"{model.stem}, {name}: {error:.1e}")
        assert error < (2e-2 if uses_halves else 1e-4)


@pytest.mark.parametrize("model", FLOAT, ids=lambda path: path.stem)
def test_a_float_model_agrees_with_its_own_engine(on_arm, model):
    outputs = {name: np.load(file) for name, file in on_arm(model).items()}
    assert oracle(model).faults(outputs) == []
