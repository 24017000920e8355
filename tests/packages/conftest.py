"""These tests build the project anew, which is quick where ccache has seen the same options."""

import os
import re
import subprocess
import sys

import pytest


@pytest.fixture(scope="session")
def cmake_options(build):
    cache = (build / "CMakeCache.txt").read_text()
    return [f"-D{line}" for line in re.findall("^FUSELET_WERROR:.*", cache, re.M)]


@pytest.fixture
def shell(tmp_path, cmake_options):
    """Runs a script in a new virtual environment, outside the checkout unless `cwd` is given."""
    subprocess.run([sys.executable, "-m", "venv", tmp_path / "venv"], check=True)
    inherited = {
        k: v for k, v in os.environ.items() if k not in {"PYTHONPATH", "MAKEFLAGS", "ARGS"}
    }
    environment = inherited | {
        "PATH": f"{tmp_path}/venv/bin:{os.environ['PATH']}",
        "CMAKE_ARGS": " ".join(cmake_options),
        "CXX": "c++",
        "SKBUILD_BUILD_DIR": "build/wheel",
    }

    def run(script, cwd=tmp_path):
        return subprocess.check_output(["bash", "-ec", script], cwd=cwd, env=environment, text=True)

    return run
