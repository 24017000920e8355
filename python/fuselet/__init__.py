"""Neural-network inference for TFLite and ONNX models."""

from ._core import (
    Error,
    Model,
    PlanStep,
    Quantization,
    Session,
    Signature,
    TensorInfo,
    __version__,
    cpu_tier,
    load,
)

__all__ = [
    "Error",
    "Model",
    "PlanStep",
    "Quantization",
    "Session",
    "Signature",
    "TensorInfo",
    "__version__",
    "cpu_tier",
    "load",
]
