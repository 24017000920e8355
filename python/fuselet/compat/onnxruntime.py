"""ONNX Runtime's `InferenceSession`, on Fuselet."""

import enum
import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core import Error, Session, TensorInfo, devices, load
from ._ort_values import IOBinding, OrtValue, type_name

__all__ = [
    "ExecutionMode",
    "GraphOptimizationLevel",
    "IOBinding",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "OrtValue",
    "RunOptions",
    "SessionOptions",
    "get_available_providers",
    "get_device",
    "set_default_logger_severity",
]

_CPU = "CPUExecutionProvider"
_OPENCL = "OpenCLExecutionProvider"
_Providers = Sequence[str | tuple[str, Mapping[str, Any]]]


class GraphOptimizationLevel(enum.IntEnum):
    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


@dataclass
class SessionOptions:
    """Only `intra_op_num_threads` has an effect. The others tune what Fuselet does not have."""

    intra_op_num_threads: int = 0
    inter_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_profiling: bool = False
    optimized_model_filepath: str = ""
    log_severity_level: int = -1
    _entries: dict[str, str] = field(default_factory=dict, repr=False)

    def add_session_config_entry(self, key: str, value: str) -> None:
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        return self._entries[key]


@dataclass
class RunOptions:
    log_severity_level: int = -1
    logid: str = ""


@dataclass(frozen=True)
class NodeArg:
    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    custom_metadata_map: dict[str, str]
    producer_name: str = ""
    graph_name: str = ""
    graph_description: str = ""
    domain: str = ""
    description: str = ""
    version: int = 2**63 - 1


def get_available_providers() -> list[str]:
    """The CPU comes first, so that passing on this list does not choose an emulated GPU."""
    return [_CPU, _OPENCL] if devices() else [_CPU]


def get_device() -> str:
    return "CPU"


def set_default_logger_severity(level: int) -> None:
    """Fuselet keeps no log."""


def _node_arg(tensor: TensorInfo) -> NodeArg:
    names = tensor.axis_names or ("",) * len(tensor.shape)
    shape = [n if n >= 0 else name or None for n, name in zip(tensor.shape, names, strict=False)]
    return NodeArg(tensor.name, type_name(tensor.dtype), shape)


class InferenceSession:
    """Threads may call `run` at the same time. Fuselet's own faults are a `fuselet.Error`."""

    def __init__(
        self,
        path_or_bytes: str | os.PathLike[str] | bytes,
        sess_options: SessionOptions | None = None,
        providers: _Providers | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        **kwargs: Any,
    ) -> None:
        self._source = path_or_bytes
        self._options = sess_options or SessionOptions()
        if self._options.enable_profiling or self._options.optimized_model_filepath:
            warnings.warn(
                "Fuselet writes no profile or optimised model here; see `fuselet bench`",
                stacklevel=2,
            )
        self.set_providers(providers, provider_options)

    def set_providers(
        self,
        providers: _Providers | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        """Takes the first that Fuselet has. Its options may be `device` and `fast_math`."""
        self._provider, settings = _CPU, {}
        for i, provider in enumerate(providers or ()):
            name, given = (
                (provider, provider_options[i] if provider_options else {})
                if isinstance(provider, str)
                else provider
            )
            if name in (_CPU, _OPENCL):
                self._provider = name
                settings = {key: given[key] for key in ("device", "fast_math") if key in given}
                break
            warnings.warn(f"Fuselet has no {name}; it has {_CPU} and {_OPENCL}", stacklevel=3)
        # ONNX Runtime's options are strings.
        settings["fast_math"] = str(settings.get("fast_math")).lower() in ("1", "true")
        backend = "cpu" if self._provider == _CPU else "opencl"
        threads = self._options.intra_op_num_threads or None
        self._model = load(self._source, backend, threads, **settings)
        self._settings = settings
        self._dtypes = {tensor.name: tensor.dtype for tensor in self._model.inputs}
        self._idle: list[Session] = []

    def get_providers(self) -> list[str]:
        return list(dict.fromkeys([self._provider, _CPU]))

    def get_provider_options(self) -> dict[str, dict[str, Any]]:
        return {_CPU: {}, self._provider: dict(self._settings)}

    def get_session_options(self) -> SessionOptions:
        return self._options

    def get_inputs(self) -> list[NodeArg]:
        return [_node_arg(tensor) for tensor in self._model.inputs]

    def get_outputs(self) -> list[NodeArg]:
        return [_node_arg(tensor) for tensor in self._model.outputs]

    def get_overridable_initializers(self) -> list[NodeArg]:
        """None: weights are packed at load."""
        return []

    def get_modelmeta(self) -> ModelMetadata:
        info = self._model.info()
        properties: dict[str, Any] = dict(info.properties)
        if "version" in properties:
            properties["version"] = int(properties["version"])
        return ModelMetadata(info.metadata, **properties)

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[NDArray[Any]]:
        missing = [name for name in self._dtypes if name not in input_feed]
        if missing:
            raise ValueError(f"Required inputs ({missing}) are missing from {list(input_feed)}")
        inputs = {name: self._array(name, value) for name, value in input_feed.items()}
        idle = self._idle
        try:
            session = idle.pop()
        except IndexError:
            session = self._model.session()
        try:
            outputs = session.run(inputs)
        finally:
            idle.append(session)
        try:
            return [outputs[name] for name in output_names or outputs]
        except KeyError as unknown:
            raise Error(f"the model has no output {unknown}; it has {list(outputs)}") from None

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        return [OrtValue(array) for array in self.run(output_names, input_dict_ort_values)]

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        iobinding._deliver(self.run(list(iobinding._targets), iobinding._inputs))

    def _array(self, name: str, value: Any) -> Any:
        if isinstance(value, OrtValue):
            return value.numpy()
        return np.asarray(value, self._dtypes.get(name)) if isinstance(value, list) else value
