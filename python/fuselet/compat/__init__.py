"""Stand-ins for the Python packages of ONNX Runtime and LiteRT, which run models on Fuselet."""

import sys
from pathlib import Path

__all__ = ["install"]

_PACKAGES = ("ai_edge_litert", "onnxruntime", "tflite_runtime")


def install() -> None:
    """Makes later imports of those packages give the stand-ins, here and in the processes that
    `multiprocessing` starts. Code that has imported a real package already keeps that."""
    folder = str(Path(__file__).with_name("stand_ins"))
    if folder in sys.path:
        return
    sys.path.insert(0, folder)
    for name in [name for name in sys.modules if name.partition(".")[0] in _PACKAGES]:
        del sys.modules[name]
