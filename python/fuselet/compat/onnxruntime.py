"""ONNX Runtime's `InferenceSession`, on Fuselet."""

import contextlib
import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._core import Error, Model, Session, TensorInfo, devices, load
from ._ort_options import (
    STRICT_KEY,
    ExecutionMode,
    GraphOptimizationLevel,
    RunOptions,
    SessionOptions,
)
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


def _settings_of(provider: str, given: Mapping[str, Any]) -> dict[str, Any]:
    """The keywords of `load` for a provider's options."""
    settings = {key: value for key, value in given.items() if key in ("device", "fast_math")}
    # ONNX Runtime's own options for the CPU only tune its memory.
    if provider == _OPENCL and len(settings) < len(given):
        raise ValueError(f"{_OPENCL} takes the options device and fast_math, not {list(given)}")
    # ONNX Runtime's options are strings.
    fast_math = str(settings.get("fast_math", False)).lower()
    if fast_math not in ("0", "1", "false", "true"):
        raise ValueError(f"fast_math must be 0, 1, false or true, not {given['fast_math']!r}")
    return settings | {"fast_math": fast_math in ("1", "true")}


def _choose_provider(
    providers: _Providers, options: Sequence[Mapping[str, Any]] | None
) -> tuple[str, dict[str, Any]]:
    """The first that Fuselet has, and its settings."""
    names = [each for each in providers if isinstance(each, str)]
    if providers and options is not None and not len(options) == len(names) == len(providers):
        raise ValueError("`provider_options` needs one name in `providers` for each entry")
    for i, provider in enumerate(providers):
        name, given = (
            (provider, options[i] if options else {}) if isinstance(provider, str) else provider
        )
        if name in (_CPU, _OPENCL):
            return name, _settings_of(name, given)
        warnings.warn(f"Fuselet has no {name}; it has {_CPU} and {_OPENCL}", stacklevel=3)
    return _CPU, _settings_of(_CPU, {})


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
        """What ONNX Runtime reads from `kwargs` only tunes its optimiser and providers."""
        self._options = sess_options or SessionOptions()
        if self._options.enable_profiling or self._options.optimized_model_filepath:
            warnings.warn(
                "Fuselet writes no profile or optimised model here; see `fuselet bench`",
                stacklevel=2,
            )
        self._load(path_or_bytes, *_choose_provider(providers or (), provider_options))

    def set_providers(
        self,
        providers: _Providers | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        """Takes the first that Fuselet has. Its options may be `device` and `fast_math`."""
        # The file's content comes from the model, since its path may lead to another by now.
        source, _ = self._model._recipe()
        self._load(source, *_choose_provider(providers or (), provider_options))

    def _load(
        self, source: str | os.PathLike[str] | bytes, provider: str, settings: dict[str, Any]
    ) -> None:
        backend = "cpu" if provider == _CPU else "opencl"
        threads = self._options.intra_op_num_threads or None
        strict = self._options._entries.get(STRICT_KEY) == "1"
        self._model: Model = load(source, backend, threads, strict, **settings)
        self._provider, self._settings = provider, settings
        self._output_names = [tensor.name for tensor in self._model.outputs]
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
        return [_node_arg(tensor) for tensor in self._model.optional_inputs]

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
            with run_options._governing(session) if run_options else contextlib.nullcontext():
                outputs = session.run(inputs)
        finally:
            idle.append(session)
        results: list[NDArray[Any]] = []
        given: set[str] = set()
        for name in output_names or self._output_names:
            if name not in outputs:
                raise Error(f"the model has no output {name!r}; it has {list(outputs)}")
            results.append(outputs[name].copy() if name in given else outputs[name])
            given.add(name)
        return results

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        arrays = self.run(output_names, input_dict_ort_values, run_options)
        return [OrtValue(array) for array in arrays]

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        if not iobinding._targets:
            raise Error("the IOBinding has no outputs: call bind_output() first")
        iobinding._deliver(self.run(list(iobinding._targets), iobinding._inputs, run_options))

    def _array(self, name: str, value: Any) -> Any:
        if isinstance(value, OrtValue):
            return value.numpy()
        return np.asarray(value, self._dtypes.get(name)) if isinstance(value, list) else value
