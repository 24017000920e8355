"""The samples of docs/migrating.md, and the plug-ins in the oldest hosts that it names."""

import re
from shlex import quote

import numpy as np

from oracle import data
from tflite.builder import Tensor, constant, options, single

PAGE = (data.ROOT / "docs/migrating.md").read_text()
X = np.float32([[1, -2, 3]])


def test_the_samples_run_in_the_oldest_hosts(shell, build, tmp_path):
    assert "ONNX Runtime 1.23" in PAGE
    assert "TensorFlow Lite 2.14" in PAGE
    shell("pip install --quiet 'numpy<2' onnxruntime==1.23.0 tflite-runtime==2.14.0")
    operands = [Tensor(X), constant([[1, 2, 3]], "f"), None]
    dense = single("FULLY_CONNECTED", operands, Tensor(X[:, :1]), options("FullyConnected"))
    (tmp_path / "model.tflite").write_bytes(dense.bytes())
    (tmp_path / "model.onnx").symlink_to(data.ROOT / "examples/shapes/shapes.onnx")
    (tmp_path / "script.py").write_text("import onnxruntime; print(onnxruntime.get_build_info())")
    said = ""
    for language, code in re.findall(r"^```(sh|python)\n(.*?)^```", PAGE, re.M | re.S):
        code = code.replace("from ai_edge_litert.", "from tflite_runtime.")
        script = f"python -c {quote(code)}" if language == "python" else code
        said += shell(f"exec 2>&1; export FUSELET_PLUGIN_LOG=1 PYTHONPATH={build}/python\n{script}")
    assert "Fuselet 0." in said
    assert len(re.findall(r"takes (\d+) of \1 nodes", said)) >= 2
    assert "leaves" not in said
