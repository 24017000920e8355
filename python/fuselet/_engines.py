"""All tensors of a run, from LiteRT and ONNX Runtime. Each is imported only when it is used."""

import contextlib
import importlib
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from types import ModuleType
from typing import Any

from numpy.typing import NDArray

from ._core import Error, TensorInfo

Arrays = dict[str, NDArray[Any]]
Source = str | os.PathLike[str] | bytes


def _engine(module: str, package: str) -> ModuleType:
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise Error(f"comparing with it needs `pip install {package}`") from error


def run_litert(
    source: Source, inputs: Mapping[TensorInfo, NDArray[Any]], wanted: Sequence[TensorInfo]
) -> Arrays:
    litert = _engine("ai_edge_litert.interpreter", "ai-edge-litert")
    content = source if isinstance(source, bytes) else Path(source).read_bytes()
    # The delegate would compute inner tensors without storing them.
    interpreter = litert.Interpreter(
        model_content=content,
        experimental_op_resolver_type=litert.OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES,
        experimental_preserve_all_tensors=True,
    )
    for tensor, array in inputs.items():
        if array.shape != tensor.shape:
            interpreter.resize_tensor_input(tensor.index, array.shape)
    interpreter.allocate_tensors()
    for tensor, array in inputs.items():
        interpreter.set_tensor(tensor.index, array)
    interpreter.invoke()
    results = {}
    for tensor in wanted:
        # A tensor of no elements has no memory to read.
        with contextlib.suppress(ValueError):
            results[tensor.name] = interpreter.get_tensor(tensor.index)
    return results


def run_onnxruntime(
    source: Source, inputs: Mapping[TensorInfo, NDArray[Any]], wanted: Sequence[TensorInfo]
) -> Arrays:
    # ONNX Runtime reports to its maker unless this is set before it starts.
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
    onnxruntime = _engine("onnxruntime", "onnxruntime")
    onnx = _engine("onnx", "onnx")
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.log_severity_level = 3
    model = onnx.load_from_string(
        source if isinstance(source, bytes) else Path(source).read_bytes()
    )
    if not isinstance(source, bytes):
        key = "session.model_external_initializers_file_folder_path"
        options.add_session_config_entry(key, str(Path(source).absolute().parent))
    names = [tensor.name for tensor in wanted]
    declared = {output.name for output in model.graph.output}
    model.graph.output.extend(
        onnx.ValueInfoProto(name=name) for name in names if name not in declared
    )
    session = onnxruntime.InferenceSession(
        model.SerializeToString(), options, ["CPUExecutionProvider"]
    )
    feed = {tensor.name: array for tensor, array in inputs.items()}
    return dict(zip(names, session.run(names, feed), strict=True))
