"""Neural-network inference for TFLite and ONNX models."""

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
    "Model",
    "PlanStep",
    "Quantization",
    "Session",
    "Signature",
    "TensorInfo",
    "__version__",
    "cpu_tier",
    "devices",
    "load",
]
