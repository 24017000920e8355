"""Writes small TFLite models, with LiteRT's own schema."""

import copy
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
    # Set on the schema's table, such as `isVariable`.
    fields: dict = field(default_factory=dict)
    # The buffer of a constant, if that is not the bytes of `data`.
    stored: bytes | None = None

    def like(self):
        """A result of the same type and quantisation."""
        return result(self.data.dtype, self.scale, self.zero_point)


def constant(data, dtype=None, **fields):
    return Tensor(np.asarray(data, dtype), is_constant=True, **fields)


def ints(data):
    return constant(data, np.int32)


def result(dtype=np.float32, scale=None, zero_point=0):
    return Tensor(np.zeros((), dtype), scale, zero_point)


def variable(tensor, shape):
    """State of the type and quantisation of `tensor`, which the model keeps between runs."""
    data = np.zeros(shape, tensor.data.dtype)
    return Tensor(data, tensor.scale, tensor.zero_point, fields={"isVariable": True})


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
    # A table of the schema, in which a `Model` stands for its subgraph's index, or custom bytes.
    options: object = None
    intermediates: list = field(default_factory=list)


@dataclass(eq=False)
class Model:
    """Its outputs are those of the last operator, and its inputs the tensors that nothing writes,
    unless they are given. `signatures` has other models by name."""

    ops: list
    outputs: list | None = None
    inputs: list | None = None
    signatures: dict = field(default_factory=dict)

    def __post_init__(self):
        self.outputs = self.ops[-1].outputs if self.outputs is None else self.outputs
        operands = [t for op in self.ops for t in op.inputs + op.outputs if t is not None]
        written = {tensor for op in self.ops for tensor in op.outputs}
        if self.inputs is None:
            free = (t for t in dict.fromkeys(operands) if not t.is_constant and t not in written)
            self.inputs = [t for t in free if "isVariable" not in t.fields]
        inner = [tensor for op in self.ops for tensor in op.intermediates]
        self.tensors = list(dict.fromkeys(operands + inner + self.inputs + self.outputs))

    def name(self, tensor):
        return f"t{self.tensors.index(tensor)}" if tensor.name is None else tensor.name

    def feeds(self):
        return {self.name(tensor): tensor.data for tensor in self.inputs}

    def tables(self):
        """The file as objects, for a test to change before `serialize`."""
        model = schema.ModelT()
        model.version, model.subgraphs, model.buffers = 3, [], [schema.BufferT()]
        model.operatorCodes, indices = [], {}
        self._add_to(model, indices)
        model.signatureDefs = [
            other._signature(name, other._add_to(model, indices))
            for name, other in self.signatures.items()
        ]
        return model

    def _add_to(self, model, indices):
        if self not in indices:
            indices[self], graph = len(model.subgraphs), schema.SubGraphT()
            model.subgraphs.append(graph)
            graph.tensors = [self._tensor(tensor, model.buffers) for tensor in self.tensors]
            graph.inputs, graph.outputs = self._indices(self.inputs), self._indices(self.outputs)
            graph.operators = [self._operator(op, model, indices) for op in self.ops]
        return indices[self]

    def _signature(self, name, subgraph):
        """It calls its tensors in0, in1, ... and out0, out1, ..., and lists them backwards."""

        def named(prefix, tensors):
            indices = enumerate(self._indices(tensors))
            return [schema.TensorMapT(f"{prefix}{i}", index) for i, index in indices][::-1]

        inputs, outputs = named("in", self.inputs), named("out", self.outputs)
        return schema.SignatureDefT(inputs, outputs, name, subgraph)

    def bytes(self):
        return serialize(self.tables())

    def opened(self, feeds):
        """The file with all extents of the inputs open, and those of `feeds` as placeholders."""
        model = self.tables()
        for tensor, index in zip(self.inputs, self._indices(self.inputs), strict=True):
            table = model.subgraphs[0].tensors[index]
            table.shape = list(np.shape(feeds[self.name(tensor)]))
            table.shapeSignature = [-1] * len(table.shape)
        return serialize(model)

    def _indices(self, tensors):
        return [-1 if tensor is None else self.tensors.index(tensor) for tensor in tensors]

    def _tensor(self, tensor, buffers):
        table = schema.TensorT()
        table.name, table.shape = self.name(tensor), list(tensor.data.shape)
        table.type = getattr(schema.TensorType, tensor.data.dtype.name.upper())
        if tensor.is_constant:
            table.buffer = len(buffers)
            buffers.append(schema.BufferT())
            buffers[-1].data = np.frombuffer(tensor.stored or tensor.data.tobytes(), np.uint8)
        if tensor.scale is not None:
            scales = np.atleast_1d(np.float32(tensor.scale))
            table.quantization = schema.QuantizationParametersT()
            table.quantization.scale = scales
            table.quantization.zeroPoint = np.full(scales.shape, tensor.zero_point, np.int64)
            table.quantization.quantizedDimension = tensor.axis
        for name, value in tensor.fields.items():
            setattr(table, name, value)
        return table

    def _operator(self, op, model, indices):
        def linked(value):
            if isinstance(value, list):
                return [linked(each) for each in value]
            return value._add_to(model, indices) if isinstance(value, Model) else value

        table = schema.OperatorT()
        table.opcodeIndex = len(model.operatorCodes)
        model.operatorCodes.append(_operator_code(op.name))
        table.inputs, table.outputs = self._indices(op.inputs), self._indices(op.outputs)
        table.intermediates = self._indices(op.intermediates)
        if isinstance(op.options, bytes):
            table.customOptions = np.frombuffer(op.options, np.uint8)
        elif op.options is not None:
            kind, own = type(op.options).__name__.removesuffix("T"), copy.copy(op.options)
            vars(own).update({name: linked(value) for name, value in vars(own).items()})
            union = "Options" if hasattr(schema.BuiltinOptions, kind) else "Options2"
            setattr(table, f"builtin{union}Type", getattr(getattr(schema, f"Builtin{union}"), kind))
            setattr(table, f"builtin{union}", own)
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
