import re
import shlex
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


@pytest.mark.footprint
@pytest.mark.parametrize("file", ["lib/libfuselet.so", "lib/libneuralnetworks.so"])
def test_only_the_c_and_cpp_runtimes_are_needed(prefix, file):
    needed = set(re.findall(r"NEEDED.*\[lib(.*?)\.so", output_of("readelf", "-d", prefix / file)))
    assert "c" in needed
    assert needed <= {"c", "dl", "m", "pthread", "gcc_s", "stdc++", "fuselet"}


def test_only_the_public_files_are_installed(prefix):
    assert {path.name for path in prefix.iterdir()} == {"bin", "include", "lib"}
    assert (prefix / "lib/libfuselet.so").is_file()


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


def test_a_program_builds_with_pkg_config(prefix, demo, tmp_path):
    found = f"PKG_CONFIG_PATH={prefix}/lib/pkgconfig"
    flags = shlex.split(output_of("env", found, "pkg-config", "--cflags", "--libs", "fuselet"))
    program = tmp_path / "classify"
    output_of(
        "cc", data.ROOT / "examples/c/classify.c", *flags, f"-Wl,-rpath,{prefix}/lib", "-o", program
    )
    assert output_of(program, demo / "shapes.onnx", demo / "star.png") == "class 3\n"


@pytest.mark.footprint
def test_the_library_is_small_versioned_and_exports_only_its_own_names(prefix, tmp_path):
    library = prefix / "lib/libfuselet.so"
    output_of("strip", library, "-o", tmp_path / "stripped")
    assert (tmp_path / "stripped").stat().st_size <= 8 * 2**20
    assert "[libfuselet.so.1]" in output_of("readelf", "-d", library)
    symbols = output_of("nm", "-DC", "--defined-only", "--format=just-symbols", library)
    names = set(
        re.findall(r"^(?:\w+ (?:name )?for )?(?:fuselet::(?:functions::)?)?(\w+)", symbols, re.M)
    )
    headers = "".join(path.read_text() for path in (prefix / "include/fuselet").iterdir())
    assert "load" in names
    assert names <= set(re.findall(r"\w+", headers)) - {"std"}


def test_the_debian_package_holds_a_command_that_runs(build, demo, tmp_path):
    output_of("cpack", "--config", build / "CPackConfig.cmake", "-B", tmp_path)
    (package,) = tmp_path.glob("fuselet_*.deb")
    assert "libstdc++6" in output_of("dpkg-deb", "--field", package, "Depends")
    output_of("dpkg-deb", "--extract", package, tmp_path / "root")
    command = tmp_path / "root/usr/bin/fuselet"
    assert "scores" in output_of(command, "run", demo / "shapes.onnx", "-i", demo / "star.png")
