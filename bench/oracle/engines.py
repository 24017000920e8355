"""Each engine behind one interface. An engine's package is imported only when it is used."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]
Run = Callable[[Arrays], Arrays]

PROVIDER = "FuseletExecutionProvider"


def is_tflite(model: Path) -> bool:
    with model.open("rb") as file:
        return file.read(8)[4:] == b"TFL3"


@dataclass(frozen=True)
class Input:
    name: str
    shape: tuple[int, ...]  # -1 for an open extent.
    dtype: np.dtype[Any]
    quantized: bool = False
    zero_point: int = 0


def our_delegate(**options: object) -> Any:
    from ai_edge_litert.interpreter import load_delegate

    import fuselet

    return load_delegate(fuselet.plugins.litert_delegate_path(), options)


def add_our_provider(session_options: Any, **options: object) -> None:
    import onnxruntime

    import fuselet

    def offered() -> list[Any]:
        return [each for each in onnxruntime.get_ep_devices() if each.ep_name == PROVIDER]

    if not offered():
        path = fuselet.plugins.onnxruntime_provider_path()
        onnxruntime.register_execution_provider_library(PROVIDER, path)
    session_options.add_provider_for_devices(offered(), {k: str(v) for k, v in options.items()})


class LiteRt:
    def __init__(
        self, model: Path, threads: int = 1, plain: bool = False, plugged_in: bool = False
    ) -> None:
        """`plugged_in` gives it our delegate."""
        from ai_edge_litert.interpreter import Interpreter, OpResolverType

        self.interpreter = Interpreter(
            str(model),
            num_threads=threads,
            experimental_delegates=[our_delegate()] if plugged_in else None,
            experimental_op_resolver_type=(
                OpResolverType.BUILTIN_REF if plain else OpResolverType.AUTO
            ),
        )
        self.interpreter.allocate_tensors()
        self.input_indices = {t["name"]: t["index"] for t in self.interpreter.get_input_details()}
        self.output_indices = {t["name"]: t["index"] for t in self.interpreter.get_output_details()}

    def inputs(self) -> list[Input]:
        return [
            Input(
                t["name"],
                tuple(t["shape"].tolist()),
                np.dtype(t["dtype"]),
                quantized=t["quantization"][0] != 0,
                zero_point=t["quantization"][1],
            )
            for t in self.interpreter.get_input_details()
        ]

    def is_quantized(self) -> bool:
        tensors = self.interpreter.get_tensor_details()
        return any(
            t["quantization_parameters"]["scales"].size and np.issubdtype(t["dtype"], np.integer)
            for t in tensors
        )

    def set_inputs(self, inputs: Arrays) -> None:
        for name, array in inputs.items():
            self.interpreter.set_tensor(self.input_indices[name], array)

    def __call__(self, inputs: Arrays) -> Arrays:
        interpreter = self.interpreter
        try:
            self.set_inputs(inputs)
        except ValueError:  # Comparing shapes beforehand would count in the benchmark's times.
            for name, array in inputs.items():
                interpreter.resize_tensor_input(self.input_indices[name], array.shape, strict=True)
            interpreter.allocate_tensors()
            self.set_inputs(inputs)
        interpreter.invoke()
        return {name: interpreter.get_tensor(index) for name, index in self.output_indices.items()}


class OnnxRuntime:
    def __init__(
        self,
        model: Path,
        threads: int = 1,
        plain: bool = False,
        exact: bool = True,
        plugged_in: bool = False,
    ) -> None:
        """Without VNNI, its sums of bytes saturate. `exact` mends that in its optimised kernels.
        `plugged_in` gives it our provider, and forbids it its own."""
        import onnxruntime

        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        options.log_severity_level = 3
        options.add_session_config_entry("session.x64quantprecision", str(int(exact)))
        if plain:
            options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
        self.model = model
        if plugged_in:
            add_our_provider(options, threads=threads)
            options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
        providers = None if plugged_in else ["CPUExecutionProvider"]
        self.session = onnxruntime.InferenceSession(model, options, providers, enable_fallback=0)
        self.output_names = [output.name for output in self.session.get_outputs()]

    def inputs(self) -> list[Input]:
        spellings = {"float": "float32", "double": "float64"}
        result = []
        for tensor in self.session.get_inputs():
            element = tensor.type.removeprefix("tensor(").removesuffix(")")
            shape = tuple(extent if isinstance(extent, int) else -1 for extent in tensor.shape)
            result.append(Input(tensor.name, shape, np.dtype(spellings.get(element, element))))
        return result

    def is_quantized(self) -> bool:
        import onnx

        nodes = onnx.load(self.model, load_external_data=False).graph.node
        marks = ("Quantize", "Dequantize", "QLinear", "Integer")
        return any(mark in node.op_type for node in nodes for mark in marks)

    def __call__(self, inputs: Arrays) -> Arrays:
        outputs = self.session.run(self.output_names, inputs)
        return dict(zip(self.output_names, outputs, strict=True))


def own_engine(model: Path) -> type[LiteRt | OnnxRuntime]:
    """The engine of the model's format."""
    return LiteRt if is_tflite(model) else OnnxRuntime


def openvino(model: Path, threads: int, inputs: Arrays) -> Run:
    """OpenVINO in fp32, compiled for the shapes of `inputs`, which is its fastest way."""
    # Its converter, which we do not need, reports each import to Intel.
    sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]
    from openvino import Core

    core = Core()
    network = core.read_model(model)
    if network.is_dynamic():
        network.reshape({name: list(array.shape) for name, array in inputs.items()})
    settings = {
        "INFERENCE_PRECISION_HINT": "f32",
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": threads,
    }
    compiled = core.compile_model(network, "CPU", settings)
    request = compiled.create_infer_request()
    # It may know an output by several names, and any of them may be the file's.
    indices = {name: i for i, port in enumerate(compiled.outputs) for name in port.get_names()}

    def run(inputs: Arrays) -> Arrays:
        outputs = request.infer(inputs, share_inputs=True).to_tuple()
        return {name: outputs[index] for name, index in indices.items()}

    return run
