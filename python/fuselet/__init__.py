"""Neural-network inference for TFLite and ONNX models."""

from . import fft, functional
from ._builder import GraphBuilder
from ._core import (
    DeviceInfo,
    Error,
    Model,
    PlanStep,
    Quantization,
    Session,
    Signature,
    TensorInfo,
    __version__,
    cpu_tier,
    devices,
    load,
)

__all__ = [
    "DeviceInfo",
    "Error",
    "GraphBuilder",
    "Model",
    "PlanStep",
    "Quantization",
    "Session",
    "Signature",
    "TensorInfo",
    "__version__",
    "cpu_tier",
    "devices",
    "fft",
    "functional",
    "load",
]
