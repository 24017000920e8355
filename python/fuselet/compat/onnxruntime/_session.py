"""ONNX Runtime's `InferenceSession`."""

import os
import threading
import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from ..._core import Error, Model, PlanStep, Session, Stopped, TensorInfo, inspect, load
from ._errors import Fail, InvalidArgument, InvalidProtobuf, NoSuchFile
from ._options import STRICT_KEY, RunOptions, SessionOptions
from ._process import CPU, shared
from ._profile import Profile
from ._providers import Providers, choose_provider
from ._values import IOBinding, OrtValue, type_name

_Source = str | os.PathLike[str] | bytes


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


def _shape_of(tensor: TensorInfo, extents: Mapping[str, int]) -> list[int | str | None]:
    """`extents` are those that the options give to named axes."""
    names = tensor.axis_names or ("",) * len(tensor.shape)
    pairs = zip(tensor.shape, names, strict=False)
    return [n if n >= 0 else extents.get(name, name or None) for n, name in pairs]


def _fixed_shapes(source: _Source, extents: Mapping[str, int]) -> dict[str, list[int]]:
    inputs = inspect(source).inputs if extents else []
    return {
        tensor.name: [n if isinstance(n, int) else -1 for n in _shape_of(tensor, extents)]
        for tensor in inputs
        if not extents.keys().isdisjoint(tensor.axis_names)
    }


def _load_error(source: _Source) -> type[Error]:
    if isinstance(source, str | os.PathLike) and not Path(source).exists():
        return NoSuchFile
    try:
        inspect(source)
    except Error:
        return InvalidProtobuf
    return Fail


def _takes(tensor: TensorInfo | None, value: Any) -> bool:
    if tensor is None or not isinstance(value, np.ndarray) or value.dtype != tensor.dtype:
        return False
    extents = zip(tensor.shape, value.shape, strict=False)
    return not tensor.has_rank or (
        value.ndim == len(tensor.shape) and all(n in (-1, given) for n, given in extents)
    )


class InferenceSession:
    """Threads may call `run` at the same time."""

    def __init__(
        self,
        path_or_bytes: _Source,
        sess_options: SessionOptions | None = None,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        **kwargs: Any,
    ) -> None:
        """What ONNX Runtime reads from `kwargs` only tunes its optimiser and providers."""
        options = self._sess_options = sess_options or SessionOptions()
        # Programs read these two, to find the files beside a model.
        is_path = isinstance(path_or_bytes, str | os.PathLike)
        self._model_path = os.fsdecode(path_or_bytes) if is_path else None
        self._model_bytes = None if is_path else path_or_bytes
        self._profile = Profile(options.profile_file_prefix) if options.enable_profiling else None
        self._load(
            path_or_bytes, *choose_provider(providers or options._providers, provider_options)
        )
        if options.optimized_model_filepath:
            self._save(Path(options.optimized_model_filepath))

    def set_providers(
        self,
        providers: Providers | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
    ) -> None:
        """Takes the first that Fuselet has. Its options may be `device` and `fast_math`."""
        # The file's content comes from the model, since its path may lead to another by now.
        source, _ = self._model._recipe()
        self._load(source, *choose_provider(providers or (), provider_options))

    def _load(self, source: _Source, provider: str, settings: dict[str, Any]) -> None:
        options = self._sess_options
        backend = "cpu" if provider == CPU else "opencl"
        threads = (
            options.intra_op_num_threads if options.use_per_session_threads else shared.threads
        )
        strict = options._entries.get(STRICT_KEY) == "1"
        try:
            shapes = _fixed_shapes(source, options._extents)
            self._model: Model = load(
                source,
                backend,
                threads if threads > 0 else None,
                strict,
                input_shapes=shapes,
                seed=shared.seed,
                **settings,
            )
        except Error as error:
            raise _load_error(source)(str(error)) from None
        # glibc returns freed arrays to the system, to be faulted in again, until it has seen one
        # large block freed. ONNX Runtime's load does that, and programs' NumPy code gains by it.
        np.empty(16 << 20, np.uint8)
        self._provider, self._settings = provider, settings
        self._extents = dict(options._extents)
        self._output_names = [tensor.name for tensor in self._model.outputs]
        self._required = {tensor.name: tensor for tensor in self._model.inputs}
        self._inputs = {each.name: each for each in self._model.optional_inputs} | self._required
        self._declared = inspect(source).inputs if shapes else self._model.inputs
        self._idle: list[Session] = []

    def _save(self, path: Path) -> None:
        """Fuselet optimises at load, so the file that it reads best is the model as it came."""
        content, _ = self._model._recipe()
        if not isinstance(content, bytes):
            warnings.warn(f"{path} is not written, since the model has external data", stacklevel=3)
        elif not (self._model_path and path.exists() and path.samefile(self._model_path)):
            path.write_bytes(content)

    def plan(self) -> list[PlanStep]:
        """Fuselet's own: the steps of the latest run, or else those for the declared shapes."""
        return next((session.plan() for session in self._idle[-1:]), None) or self._model.plan()

    def get_providers(self) -> list[str]:
        return list(dict.fromkeys([self._provider, CPU]))

    def get_provider_options(self) -> dict[str, dict[str, Any]]:
        return (
            {CPU: {}} if self._provider == CPU else {CPU: {}, self._provider: dict(self._settings)}
        )

    def get_session_options(self) -> SessionOptions:
        return self._sess_options

    def get_inputs(self) -> list[NodeArg]:
        return self._arguments(self._declared)

    def get_outputs(self) -> list[NodeArg]:
        return self._arguments(self._model.outputs)

    def get_overridable_initializers(self) -> list[NodeArg]:
        return self._arguments(self._model.optional_inputs)

    def _arguments(self, tensors: Sequence[TensorInfo]) -> list[NodeArg]:
        return [
            NodeArg(each.name, type_name(each.dtype), _shape_of(each, self._extents))
            for each in tensors
        ]

    def get_modelmeta(self) -> ModelMetadata:
        info = self._model.info()
        properties: dict[str, Any] = dict(info.properties)
        if "version" in properties:
            properties["version"] = int(properties["version"])
        return ModelMetadata(info.metadata, **properties)

    def disable_fallback(self) -> None:
        """A session never changes its provider after a failure."""

    enable_fallback = disable_fallback

    def get_profiling_start_time_ns(self) -> int:
        return self._profile.start_ns if self._profile else 0

    def end_profiling(self) -> str:
        """Writes the profile and returns its path, which is empty without `enable_profiling`."""
        profile, self._profile = self._profile, None
        self._idle = []
        return profile.write() if profile else ""

    def run(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        run_options: RunOptions | None = None,
    ) -> list[NDArray[Any]]:
        return self._run(output_names, input_feed, run_options, None)

    def run_async(
        self,
        output_names: Sequence[str] | None,
        input_feed: Mapping[str, Any],
        callback: Callable[[list[NDArray[Any]], Any, str], None],
        user_data: Any,
        run_options: RunOptions | None = None,
    ) -> None:
        """Another thread runs, and calls `callback` with the outputs or with an error's message."""
        feed = self._arrays(input_feed)

        def work() -> None:
            try:
                outputs, message = self.run(output_names, feed, run_options), ""
            except Error as error:
                outputs, message = [], str(error)
            callback(outputs, user_data, message)

        threading.Thread(target=work).start()

    def run_with_ort_values(
        self,
        output_names: Sequence[str] | None,
        input_dict_ort_values: Mapping[str, OrtValue],
        run_options: RunOptions | None = None,
    ) -> list[OrtValue]:
        arrays = self.run(output_names, input_dict_ort_values, run_options)
        return [OrtValue(array) for array in arrays]

    def create_ortvalue_from_shape_and_type(
        self,
        shape: Sequence[int],
        element_type: DTypeLike | int,
        device_type: str = "cpu",
        device_id: int = 0,
        vendor_id: int = -1,
    ) -> OrtValue:
        return OrtValue.ortvalue_from_shape_and_type(shape, element_type, device_type)

    def io_binding(self) -> IOBinding:
        return IOBinding(self)

    def run_with_iobinding(
        self, iobinding: IOBinding, run_options: RunOptions | None = None
    ) -> None:
        if not iobinding._targets:
            raise Fail("the IOBinding has no outputs: call bind_output() first")
        names = list(iobinding._targets)
        iobinding._deliver(self._run(names, iobinding._inputs, run_options, iobinding._arrays()))

    def _arrays(self, feed: Mapping[str, Any]) -> dict[str, Any]:
        if not self._required.keys() <= feed.keys():
            missing = [name for name in self._required if name not in feed]
            raise ValueError(f"Required inputs ({missing}) are missing from {list(feed)}")
        arrays = dict(feed)
        for name, value in feed.items():
            if isinstance(value, OrtValue):
                arrays[name] = value.numpy()
            elif isinstance(value, list) and name in self._inputs:
                arrays[name] = np.asarray(value, self._inputs[name].dtype)
        return arrays

    def _run(
        self,
        names: Sequence[str] | None,
        feed: Mapping[str, Any],
        run_options: RunOptions | None,
        out: Mapping[str, NDArray[Any]] | None,
    ) -> list[NDArray[Any]]:
        inputs, idle, profile = self._arrays(feed), self._idle, self._profile
        try:
            session = idle.pop()
        except IndexError:
            session = self._model.session()
            session.set_profiling(profile is not None)
        try:
            if run_options is None:
                outputs = session.run(inputs, out=out)
            else:
                with run_options._governing(session):
                    outputs = session.run(inputs, out=out)
            if profile:
                profile.add_run(session.plan())
        except Stopped:
            raise
        except Error as error:
            fits = all(_takes(self._inputs.get(name), value) for name, value in inputs.items())
            raise (Fail if fits else InvalidArgument)(str(error)) from None
        finally:
            idle.append(session)
        results: list[NDArray[Any]] = []
        given: set[str] = set()
        for name in names or self._output_names:
            if name not in outputs:
                raise InvalidArgument(f"the model has no output {name!r}; it has {list(outputs)}")
            results.append(outputs[name].copy() if name in given else outputs[name])
            given.add(name)
        return results
