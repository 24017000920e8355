"""Calls libneuralnetworks.so as a C program would, with models in the conformance data's form."""

import ctypes
import os
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import data

Graph = dict[str, Any]
HEADER = (data.ROOT / "include/NeuralNetworks.h").read_text()
CODES = {name: int(value) for name, value in re.findall(r"ANEURALNETWORKS_(\w+) = (\d+)", HEADER)}
# By operand code.
DTYPES = ["f4", "i4", "u4", "f4", "i4", "u1", "u1", "i2", "f2", "u1", "f2", "i1", "u2", "i1", "i1"]
NUMBERS: dict[str, Any] = {
    "bool": ctypes.c_bool,
    "float": ctypes.c_float,
    "int": ctypes.c_int,
    "int32_t": ctypes.c_int32,
    "ANeuralNetworksOperationType": ctypes.c_int32,
    "int64_t": ctypes.c_int64,
    "size_t": ctypes.c_size_t,
    "uint32_t": ctypes.c_uint32,
    "uint64_t": ctypes.c_uint64,
}


class OperandType(ctypes.Structure):
    _fields_ = (
        ("type", ctypes.c_int32),
        ("count", ctypes.c_uint32),
        ("dimensions", ctypes.POINTER(ctypes.c_uint32)),
        ("scale", ctypes.c_float),
        ("zero_point", ctypes.c_int32),
    )


class Channels(ctypes.Structure):
    _fields_ = (
        ("axis", ctypes.c_uint32),
        ("count", ctypes.c_uint32),
        ("scales", ctypes.POINTER(ctypes.c_float)),
    )


class Refused(Exception):
    """Holds the function's name and its result code."""


def array_of(kind: Any, values: Sequence[Any]) -> Any:
    return (kind * len(values))(*values)


def counted(indexes: Sequence[int]) -> tuple[int, Any]:
    return len(indexes), array_of(ctypes.c_uint32, indexes)


def type_of(code: int, dimensions: Sequence[int] = (), scale: float = 0, zero: int = 0) -> Any:
    return ctypes.pointer(OperandType(code, *counted(dimensions), scale, zero))


def values_of(operand: Graph) -> NDArray[Any]:
    return np.array(operand["values"], DTYPES[operand["type"]]).ravel()


class Library:
    """Functions go by their names after "ANeuralNetworks". Handles last as their scope does."""

    def __init__(self, build: Path):
        self.handles = ExitStack()
        library = ctypes.CDLL(str(build / "lib/libneuralnetworks.so"))
        self.functions: dict[str, Callable[..., int]] = {}
        for result, name, listed in re.findall(r"(\w+) ANeuralNetworks(\w+)\(([^)]*)\)", HEADER):
            function = self.functions[name] = library[f"ANeuralNetworks{name}"]
            parameters = [] if listed == "void" else listed.split(",")
            function.restype = NUMBERS.get(result)
            function.argtypes = [NUMBERS.get(p.split()[0], ctypes.c_void_p) for p in parameters]

    def __call__(self, name: str, *arguments: Any) -> None:
        if code := self.functions[name](*arguments):
            raise Refused(name, code)

    def get(self, kind: Any, name: str, *arguments: Any) -> Any:
        """What a function writes to its last argument."""
        result = kind()
        self(name, *arguments, ctypes.byref(result))
        return result.value

    def new(self, name: str, *arguments: Any) -> int:
        handle: int = self.get(ctypes.c_void_p, name, *arguments)
        kind = "Event" if "start" in name else name.split("_")[0]
        self.handles.callback(self.functions[f"{kind}_free"], handle)
        return handle

    @contextmanager
    def scope(self) -> Iterator[None]:
        """Frees the handles that are made within."""
        earlier, self.handles = self.handles, ExitStack()
        try:
            yield
        finally:
            self.handles.close()
            self.handles = earlier

    def devices(self) -> dict[str, int]:
        count = self.get(ctypes.c_uint32, "_getDeviceCount")
        handles = [self.get(ctypes.c_void_p, "_getDevice", i) for i in range(count)]
        return {
            self.get(ctypes.c_char_p, "Device_getName", each).decode(): each for each in handles
        }

    def memory_of(self, content: bytes) -> int:
        with os.fdopen(os.memfd_create("nnapi"), "wb") as file:
            file.write(content)
            file.flush()
            return self.new("Memory_createFromFd", len(content), 3, file.fileno(), 0)

    def define(self, graph: Graph, referenced: Sequence[Graph] = ()) -> int:
        """A finished model."""
        model = self.new("Model_create")
        borrowed = []  # The library reads long values only when the model is finished.
        for index, operand in enumerate(graph["operands"]):
            fields = [operand[key] for key in ("type", "dimensions", "scale", "zero_point")]
            self("Model_addOperand", model, type_of(*fields))
            if scales := operand.get("channel_scales"):
                channels = Channels(
                    operand["channel_dim"], len(scales), array_of(ctypes.c_float, scales)
                )
                self(
                    "Model_setOperandSymmPerChannelQuantParams",
                    model,
                    index,
                    ctypes.byref(channels),
                )
            if operand["lifetime"] == "no_value":
                self("Model_setOperandValue", model, index, None, 0)
            elif operand["lifetime"] == "subgraph":
                other = self.define(referenced[operand["values"][0]], referenced)
                self("Model_setOperandValueFromModel", model, index, other)
            elif operand["lifetime"] == "constant":
                borrowed.append(content := values_of(operand).tobytes())
                if operand.get("from_memory"):
                    memory = self.memory_of(content)
                    self("Model_setOperandValueFromMemory", model, index, memory, 0, len(content))
                else:
                    self("Model_setOperandValue", model, index, content, len(content))
        for each in graph["operations"]:
            self(
                "Model_addOperation",
                model,
                each["type"],
                *counted(each["inputs"]),
                *counted(each["outputs"]),
            )
        self(
            "Model_identifyInputsAndOutputs",
            model,
            *counted(graph["inputs"]),
            *counted(graph["outputs"]),
        )
        self("Model_relaxComputationFloat32toFloat16", model, graph.get("relaxed", False))
        self("Model_finish", model)
        return model

    def supported(self, model: int, operations: int, devices: Sequence[int]) -> list[bool]:
        answers = (ctypes.c_bool * operations)()
        handles = array_of(ctypes.c_void_p, devices)
        self("Model_getSupportedOperationsForDevices", model, handles, len(devices), answers)
        return list(answers)

    def open_compilation(self, model: int, devices: Sequence[int] = ()) -> int:
        if not devices:
            return self.new("Compilation_create", model)
        return self.new(
            "Compilation_createForDevices", model, array_of(ctypes.c_void_p, devices), len(devices)
        )

    def compile(self, model: int, devices: Sequence[int] = ()) -> int:
        compilation = self.open_compilation(model, devices)
        self("Compilation_finish", compilation)
        return compilation

    def prepare(
        self, compilation: int, inputs: Sequence[NDArray[Any]], outputs: Sequence[NDArray[Any]]
    ) -> int:
        """An execution on these arrays, of which an empty one is omitted."""
        execution = self.new("Execution_create", compilation)
        for kind, arrays in [("Input", inputs), ("Output", outputs)]:
            for index, array in enumerate(arrays):
                address = array.ctypes.data if array.size else None
                self(f"Execution_set{kind}", execution, index, None, address, array.nbytes)
        return execution

    def output_shape(self, execution: int, index: int) -> list[int]:
        rank = self.get(ctypes.c_uint32, "Execution_getOutputOperandRank", execution, index)
        dimensions = (ctypes.c_uint32 * rank)()
        if rank:
            self("Execution_getOutputOperandDimensions", execution, index, dimensions)
        return list(dimensions)
