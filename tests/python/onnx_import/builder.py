"""Small ONNX models, written node by node."""

from dataclasses import dataclass

import numpy as np
from onnx import helper, numpy_helper


@dataclass
class Const:
    """An operand that is stored in the model. A plain array is one that is fed to it."""

    value: object
    dtype: object = None


class Builder:
    def __init__(self, opset=21):
        self.opset = opset
        self.graph = helper.make_graph([], "test", [], [])
        self.feeds = {}

    def operand(self, operand):
        """Takes a name, None, a `Const`, an array to feed, or a list of integers to store."""
        if operand is None or isinstance(operand, str):
            return operand or ""
        if isinstance(operand, list):
            operand = Const(operand, np.int64)
        if isinstance(operand, Const):
            name = f"c{len(self.graph.initializer)}"
            array = np.asarray(operand.value, operand.dtype)
            self.graph.initializer.append(numpy_helper.from_array(array, name))
            return name
        name = f"x{len(self.feeds)}"
        array = self.feeds[name] = np.asarray(operand)
        dtype = helper.np_dtype_to_tensor_dtype(array.dtype)
        self.graph.input.append(helper.make_tensor_value_info(name, dtype, array.shape))
        return name

    def add(self, op, *operands, outputs=1, **attributes):
        """Returns the output's name, or a list of several. `op` may start with a domain."""
        domain, _, op_type = op.rpartition(".")
        names = [f"y{len(self.graph.node)}_{i}" for i in range(outputs)]
        inputs = [self.operand(operand) for operand in operands]
        self.graph.node.append(
            helper.make_node(op_type, inputs, names, domain=domain, **attributes)
        )
        return names[0] if outputs == 1 else names

    def proto(self):
        """Its outputs are those declared in `graph`, or else those of the last node."""
        domains = sorted({node.domain for node in self.graph.node} - {"", "ai.onnx"})
        opsets = [("", self.opset), *((domain, 1) for domain in domains)]
        model = helper.make_model(
            self.graph, ir_version=10, opset_imports=[helper.make_opsetid(*each) for each in opsets]
        )
        if not model.graph.output:
            for name in self.graph.node[-1].output:
                model.graph.output.add(name=name)
        return model

    def bytes(self):
        return self.proto().SerializeToString()

    def opened(self, feeds):
        return with_open_extents(self.proto(), feeds)


def with_open_extents(model, feeds):
    """The file of a model in which all extents of the inputs are open."""
    for tensor in model.graph.input:
        for axis in range(np.ndim(feeds.get(tensor.name))):
            tensor.type.tensor_type.shape.dim[axis].dim_param = f"{tensor.name}_{axis}"
    return model.SerializeToString()


def single(op, *operands, opset=21, **attributes):
    """A model of one node."""
    model = Builder(opset)
    model.add(op, *operands, **attributes)
    return model
