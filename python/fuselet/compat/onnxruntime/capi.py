"""ONNX Runtime's inner modules, from which programs import its exceptions and classes."""

from types import ModuleType

from . import _errors, _options, _process, _session, _values

__all__ = [
    "_pybind_state",
    "build_and_package_info",
    "onnxruntime_inference_collection",
    "onnxruntime_pybind11_state",
]

onnxruntime_pybind11_state = ModuleType("onnxruntime.capi.onnxruntime_pybind11_state")
for _part in (_errors, _options, _process, _session, _values):
    vars(onnxruntime_pybind11_state).update(
        {name: value for name, value in vars(_part).items() if not name.startswith("_")}
    )
_pybind_state = onnxruntime_inference_collection = onnxruntime_pybind11_state

build_and_package_info = ModuleType("onnxruntime.capi.build_and_package_info")
vars(build_and_package_info).update(package_name="onnxruntime", __version__=_process.__version__)
