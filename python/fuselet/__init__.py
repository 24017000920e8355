"""Neural-network inference for TFLite and ONNX models."""

from . import _pickling, compat, fft, functional, plugins
from ._builder import GraphBuilder
from ._comparison import Comparison, Difference, compare
from ._core import (
    Decoder,
    DeviceArray,
    DeviceInfo,
    DmaBuffer,
    Error,
    Frame,
    InputScaling,
    Model,
    ModelInfo,
    PlanStep,
    Preparation,
    Quantization,
    Session,
    Signature,
    Stopped,
    TensorInfo,
    __version__,
    cpu_tier,
    devices,
    inspect,
    load,
)

_pickling.register()

__all__ = [
    "Comparison",
    "Decoder",
    "DeviceArray",
    "DeviceInfo",
    "Difference",
    "DmaBuffer",
    "Error",
    "Frame",
    "GraphBuilder",
    "InputScaling",
    "Model",
    "ModelInfo",
    "PlanStep",
    "Preparation",
    "Quantization",
    "Session",
    "Signature",
    "Stopped",
    "TensorInfo",
    "__version__",
    "compare",
    "compat",
    "cpu_tier",
    "devices",
    "fft",
    "functional",
    "inspect",
    "load",
    "plugins",
]
