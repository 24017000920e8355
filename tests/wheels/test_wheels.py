"""The portable wheels in dist/, each in an environment that has nothing else."""

import os
import subprocess
import zipfile

import numpy as np
import pytest
import soundfile
from PIL import Image

from oracle import data

WORK = data.ROOT / "build/wheels"
BUILT = os.environ.get("FUSELET_WHEELS", "x86_64 aarch64").split()
SAMPLE = """
import ctypes, sys, numpy, fuselet
for path in fuselet.plugins.litert_delegate_path(), fuselet.plugins.onnxruntime_provider_path():
    ctypes.CDLL(path)
try:
    fuselet.load(b"no model")
except fuselet.Error:
    model = fuselet.load(sys.argv[1])
    print(model.run({"image": numpy.zeros((1, 1, 32, 32), "f")})["scores"].shape)
"""


def run(*command):
    return subprocess.run(command, env={}, capture_output=True, text=True)


def output_of(*command):
    result = run(*command)
    assert result.returncode == 0, result.stderr
    return result.stdout


def wheel(tag, architecture):
    if architecture not in BUILT:
        pytest.skip(f"the wheels for {architecture} were not built")
    return max((data.ROOT / "dist").glob(f"fuselet-*-{tag}-*manylinux_2_28_{architecture}.whl"))


def check_command(command, demo, tmp_path):
    """With files that the bundled libraries read."""
    model = demo / "shapes.onnx"
    (tmp_path / "labels.yaml").write_text(f"names: {(demo / 'labels.txt').read_text().split()}")
    for kind in ("webp", "tiff"):
        Image.open(demo / "star.png").save(picture := tmp_path / f"star.{kind}", lossless=True)
        said = output_of(
            *command, "run", model, "-i", picture, "--labels", tmp_path / "labels.yaml"
        )
        assert "star" in said.splitlines()[1]
    (tmp_path / "labels.yaml").write_text("names: [a, {b")
    failed = run(*command, "run", model, "-i", picture, "--labels", tmp_path / "labels.yaml")
    assert (failed.returncode, "labels.yaml" in failed.stderr) == (1, True)


@pytest.mark.parametrize(
    ("version", "tag"),
    [
        ("3.10", "cp310-cp310"),
        ("3.11", "cp311-cp311"),
        *[(v, "cp312-abi3") for v in ("3.12", "3.14")],
    ],
)
def test_an_x86_wheel_works_in_a_clean_environment(version, tag, demo, identity, tmp_path):
    path = wheel(tag, "x86_64")
    install = 'source scripts/conda.sh && conda_environment "$0" "python=$1" pip'
    python = WORK / f"python{version}"
    subprocess.run(["bash", "-c", install, python, version], cwd=data.ROOT, check=True)
    output_of(python / "bin/python", "-m", "venv", tmp_path / "venv")
    programs = tmp_path / "venv/bin"
    subprocess.run([programs / "pip", "install", "--quiet", path], check=True)

    assert output_of(programs / "python", "-c", SAMPLE, demo / "shapes.onnx") == "(1, 5)\n"
    check_command([programs / "fuselet"], demo, tmp_path)
    soundfile.write(tmp_path / "sound.flac", np.full(4800, 0.25), 48000)
    np.savez_compressed(tmp_path / "array.npz", np.full((1, 1600), 0.25, "f"))
    for file in ("sound.flac", "array.npz"):
        said = output_of(programs / "fuselet", "run", identity([1, 1600]), "-i", tmp_path / file)
        assert "mean 0.2" in said


def test_the_arm_command_runs_on_the_oldest_c_library(demo, tmp_path):
    with zipfile.ZipFile(wheel("cp312-abi3", "aarch64")) as archive:
        archive.extractall(tmp_path)
    (command := tmp_path / "fuselet.scripts/fuselet").chmod(0o755)
    root = WORK / "aarch64/tools/aarch64-conda-linux-gnu/sysroot"
    # Every system has libgcc_s and zlib, so no wheel bundles them.
    libraries = f"LD_LIBRARY_PATH={root}/lib64:{tmp_path}/system"
    (tmp_path / "system").mkdir()
    for name in ("libgcc_s.so.1", "libz.so.1"):
        (tmp_path / "system" / name).symlink_to(WORK / "aarch64/libraries/lib" / name)
    check_command(["/usr/bin/qemu-aarch64", "-L", root, "-E", libraries, command], demo, tmp_path)
