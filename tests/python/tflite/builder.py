"""Writes small TFLite models, with LiteRT's own schema."""

from dataclasses import dataclass, field

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema

SAME, VALID = schema.Padding.SAME, schema.Padding.VALID
Activation = schema.ActivationFunctionType


@dataclass(eq=False)
class Tensor:
    """A constant, an input with the data to feed it, or a result, whose data only gives a type."""

    data: np.ndarray
    scale: object = None
    zero_point: object = 0
    axis: int = 0
    is_constant: bool = False
    name: str | None = None

    def like(self):
        """A result of the same type and quantisation."""
        return result(self.data.dtype, self.scale, self.zero_point)


def constant(data, dtype=None, **fields):
    return Tensor(np.asarray(data, dtype), is_constant=True, **fields)


def ints(data):
    return constant(data, np.int32)


def result(dtype=np.float32, scale=None, zero_point=0):
    return Tensor(np.zeros((), dtype), scale, zero_point)


def options(kind, **fields):
    """`options("Conv2D", strideW=2)` is the schema's Conv2DOptions."""
    table = getattr(schema, f"{kind}OptionsT")()
    for name, value in fields.items():
        assert hasattr(table, name), name
        setattr(table, name, value)
    return table


@dataclass
class Op:
    """A builtin operator, or a custom one if no builtin has the name. None leaves an input out."""

    name: str
    inputs: list
    outputs: list
    options: object = None


@dataclass
class Model:
    """Its outputs are those of the last operator, unless they are given."""

    ops: list
    outputs: list = field(default_factory=list)

    def __post_init__(self):
        self.outputs = self.outputs or self.ops[-1].outputs
        operands = (t for op in self.ops for t in op.inputs + op.outputs if t is not None)
        self.tensors = list(dict.fromkeys(operands))
        written = {tensor for op in self.ops for tensor in op.outputs}
        self.inputs = [t for t in self.tensors if not t.is_constant and t not in written]

    def name(self, tensor):
        return f"t{self.tensors.index(tensor)}" if tensor.name is None else tensor.name

    def feeds(self):
        return {self.name(tensor): tensor.data for tensor in self.inputs}

    def tables(self):
        """The file as objects, for a test to change before `serialize`."""
        model, graph = schema.ModelT(), schema.SubGraphT()
        model.version, model.subgraphs, model.buffers = 3, [graph], [schema.BufferT()]
        model.operatorCodes = [_operator_code(op.name) for op in self.ops]
        graph.tensors = [self._tensor(tensor, model.buffers) for tensor in self.tensors]
        graph.inputs, graph.outputs = self._indices(self.inputs), self._indices(self.outputs)
        graph.operators = [self._operator(index, op) for index, op in enumerate(self.ops)]
        return model

    def bytes(self):
        return serialize(self.tables())

    def _indices(self, tensors):
        return [-1 if tensor is None else self.tensors.index(tensor) for tensor in tensors]

    def _tensor(self, tensor, buffers):
        table = schema.TensorT()
        table.name, table.shape = self.name(tensor), list(tensor.data.shape)
        table.type = getattr(schema.TensorType, tensor.data.dtype.name.upper())
        if tensor.is_constant:
            table.buffer = len(buffers)
            buffers.append(schema.BufferT())
            buffers[-1].data = np.frombuffer(tensor.data.tobytes(), np.uint8)
        if tensor.scale is not None:
            scales = np.atleast_1d(np.float32(tensor.scale))
            table.quantization = schema.QuantizationParametersT()
            table.quantization.scale = scales
            table.quantization.zeroPoint = np.full(scales.shape, tensor.zero_point, np.int64)
            table.quantization.quantizedDimension = tensor.axis
        return table

    def _operator(self, index, op):
        table = schema.OperatorT()
        table.opcodeIndex = index
        table.inputs, table.outputs = self._indices(op.inputs), self._indices(op.outputs)
        if op.options is not None:
            kind = type(op.options).__name__.removesuffix("T")
            table.builtinOptionsType = getattr(schema.BuiltinOptions, kind)
            table.builtinOptions = op.options
        return table


def single(name, inputs, outputs, options=None):
    """A model of one operator. `outputs` may be one tensor."""
    return Model([Op(name, inputs, outputs if isinstance(outputs, list) else [outputs], options)])


def serialize(tables):
    builder = flatbuffers.Builder()
    builder.Finish(tables.Pack(builder), b"TFL3")
    return bytes(builder.Output())


def _operator_code(name):
    table = schema.OperatorCodeT()
    table.builtinCode = getattr(schema.BuiltinOperator, name, schema.BuiltinOperator.CUSTOM)
    table.deprecatedBuiltinCode = min(table.builtinCode, 127)
    if name == "BROADCAST_TO":  # LiteRT has no version 1 of it.
        table.version = 2
    if table.builtinCode == schema.BuiltinOperator.CUSTOM:
        table.customCode = name
    return table
