"""Fuselet's stand-in for ONNX Runtime."""

from fuselet.compat import onnxruntime as _ours
from fuselet.compat import stand_ins as _stand_ins
from fuselet.compat.onnxruntime import *  # noqa: F403

_submodules = {f"capi.{name}": getattr(_ours.capi, name) for name in _ours.capi.__all__}
_stand_ins.adopt(__name__, {"capi": _ours.capi} | _submodules, list(_ours.__path__))
