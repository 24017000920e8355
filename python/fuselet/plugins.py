"""The libraries that run Fuselet inside the real ONNX Runtime and LiteRT."""

from pathlib import Path

from ._core import Error

__all__ = ["litert_delegate_path", "onnxruntime_provider_path"]


def _library(name: str) -> str:
    path = Path(__file__).with_name(name)
    if not path.exists():
        raise Error(f"this Fuselet was built without {name}")
    return str(path.resolve())


def onnxruntime_provider_path() -> str:
    """For `onnxruntime.register_execution_provider_library`. It is "FuseletExecutionProvider"."""
    return _library("libfuselet_onnxruntime.so")


def litert_delegate_path() -> str:
    """For `load_delegate` of LiteRT or TensorFlow Lite."""
    return _library("libfuselet_litert.so")
