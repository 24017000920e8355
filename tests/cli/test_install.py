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


@pytest.mark.parametrize("file", ["bin/fuselet", "lib/libfuselet.so"])
def test_only_the_c_and_cpp_runtimes_are_needed(prefix, file):
    needed = set(re.findall(r"NEEDED.*\[lib(.*?)\.so", output_of("readelf", "-d", prefix / file)))
    assert "c" in needed
    assert needed <= {"c", "dl", "m", "pthread", "gcc_s", "stdc++", "fuselet"}


def test_only_the_public_files_are_installed(prefix):
    assert {path.name for path in prefix.iterdir()} == {"bin", "include", "lib"}
    assert (prefix / "lib/libfuselet.so").is_file()
    assert not (prefix / "include/fuselet/unstable").exists()


def test_a_program_builds_against_the_cmake_package(prefix, demo, tmp_path):
    source = data.ROOT / "examples/cpp"
    output_of("cmake", "-S", source, "-B", tmp_path, "-GNinja", f"-DCMAKE_PREFIX_PATH={prefix}")
    output_of("cmake", "--build", tmp_path)
    assert output_of(tmp_path / "classify", demo / "shapes.onnx") == "class 0\n"
