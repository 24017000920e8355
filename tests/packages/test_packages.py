"""Each way of installing, from outside the checkout."""

import sys
from shlex import quote

import pytest

from oracle import data

ROOT = quote(str(data.ROOT))
MODEL, PICTURE = f"{ROOT}/examples/shapes/shapes.onnx", f"{ROOT}/examples/shapes/star.png"
SAMPLE = """
import ctypes, importlib.metadata, sys, numpy, fuselet
from fuselet.compat.onnxruntime import InferenceSession
assert "/venv/" in fuselet.__file__
for path in fuselet.plugins.litert_delegate_path(), fuselet.plugins.onnxruntime_provider_path():
    ctypes.CDLL(path)
fuselet.compat.install()
assert importlib.metadata.metadata("tflite-runtime")["Summary"] == "Fuselet's stand-in"
(scores,) = InferenceSession(sys.argv[1]).run(None, {"image": numpy.zeros((1, 1, 32, 32), "f")})
print(scores.shape)
"""
BUILD = f"{quote(sys.executable)} -m build --outdir dist {ROOT}"
INSTALLS = {
    "wheel": f"{BUILD} --wheel && pip install dist/*.whl",
    "sdist": f"{BUILD} --sdist && pip install --no-cache-dir dist/*.tar.gz",
    "git": f"pip install --no-cache-dir git+{data.ROOT.as_uri()}",
}


@pytest.mark.parametrize("source", INSTALLS)
def test_the_python_package_and_its_command(shell, source):
    shell(INSTALLS[source])
    assert shell(f"python -c {quote(SAMPLE)} {MODEL}") == "(1, 5)\n"
    assert "scores" in shell(f"venv/bin/fuselet run {MODEL} -i {PICTURE}")


@pytest.mark.parametrize(
    ("compiler", "shared"), [("g++", "ON"), ("g++", "OFF"), ("clang++-19", "ON")]
)
def test_the_cmake_prefix(shell, cmake_options, compiler, shared):
    tree = f"{ROOT}/build/prefix-{compiler}-{shared}"
    # Clang warns of what libstdc++ 12 uses within itself.
    clang = f"-DCMAKE_CXX_COMPILER={compiler} -DCMAKE_CXX_FLAGS=-Wno-deprecated-declarations"
    chosen = "" if compiler == "g++" else clang
    shell(f"""
        cmake -S {ROOT} -B {tree} -GNinja -DBUILD_TESTING=OFF -DBUILD_SHARED_LIBS={shared} \\
          {chosen} {" ".join(cmake_options)}
        cmake --build {tree} --parallel $(nproc)
        cmake --install {tree} --prefix prefix
        test -f prefix/lib/libfuselet.{"so" if shared == "ON" else "a"}
        test -f prefix/lib/libfuselet_onnxruntime.so -a -f prefix/lib/libfuselet_litert.so
        cmake -S {ROOT}/examples/c -B app -GNinja -DCMAKE_PREFIX_PATH=$PWD/prefix
        cmake --build app
        cc {ROOT}/examples/c/classify.c -o plain -Wl,-rpath,$PWD/prefix/lib \\
          $(PKG_CONFIG_PATH=prefix/lib/pkgconfig pkg-config --cflags --libs fuselet)
    """)
    assert shell(f"app/classify_c {MODEL} {PICTURE}; ./plain {MODEL} {PICTURE}") == "class 3\n" * 2
    assert "scores" in shell(f"prefix/bin/fuselet run {MODEL} -i {PICTURE}")
