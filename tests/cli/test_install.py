import re
import subprocess

import pytest

from oracle import data


def output_of(*command):
    return subprocess.check_output(command, text=True)


@pytest.fixture(scope="module")
def prefix(build, tmp_path_factory):
    """An installation that was then moved."""
    folder = tmp_path_factory.mktemp("install")
    output_of("cmake", "--install", build, "--prefix", folder / "first")
    return (folder / "first").rename(folder / "moved here")


def test_the_command_runs_with_the_library_beside_it(prefix, demo):
    command = prefix / "bin/fuselet"
    assert "scores" in output_of(command, "run", demo / "shapes.onnx", "-i", demo / "star.png")
    assert str(prefix) in output_of("ldd", command)


@pytest.mark.parametrize("file", ["bin/fuselet", "lib/libfuselet.so", "lib/libneuralnetworks.so"])
def test_only_the_c_and_cpp_runtimes_are_needed(prefix, file):
    needed = set(re.findall(r"NEEDED.*\[lib(.*?)\.so", output_of("readelf", "-d", prefix / file)))
    assert "c" in needed
    assert needed <= {"c", "dl", "m", "pthread", "gcc_s", "stdc++", "fuselet"}


def test_only_the_public_files_are_installed(prefix):
    assert {path.name for path in prefix.iterdir()} == {"bin", "include", "lib"}
    assert (prefix / "lib/libfuselet.so").is_file()
    assert not (prefix / "include/fuselet/unstable").exists()


@pytest.mark.parametrize(("language", "program"), [("cpp", "classify"), ("c", "classify_c")])
def test_a_program_builds_against_the_cmake_package(prefix, demo, tmp_path, language, program):
    source = data.ROOT / "examples" / language
    output_of("cmake", "-S", source, "-B", tmp_path, "-GNinja", f"-DCMAKE_PREFIX_PATH={prefix}")
    output_of("cmake", "--build", tmp_path, "--target", program)
    assert output_of(tmp_path / program, demo / "shapes.onnx", demo / "star.png") == "class 3\n"


def test_the_pipeline_example_fuses_and_blurs(build):
    assert output_of(build / "examples/cpp/pipeline") == "2 steps\ncorner 40, inside 90\n"


def test_the_spectrogram_example_finds_its_tones(build):
    assert output_of(build / "examples/cpp/spectrogram") == "440 Hz\n880 Hz\n1320 Hz\n1760 Hz\n"
