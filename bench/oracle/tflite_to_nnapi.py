"""Describes a TFLite classifier in NNAPI's operations, as a delegate would."""

from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from .nnapi import CODES, DTYPES, Graph

OPERATORS = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}
TYPES = {
    schema.TensorType.FLOAT32: "TENSOR_FLOAT32",
    schema.TensorType.INT32: "TENSOR_INT32",
    schema.TensorType.UINT8: "TENSOR_QUANT8_ASYMM",
    schema.TensorType.INT8: "TENSOR_QUANT8_ASYMM_SIGNED",
}


def operand(kind: str, dimensions: Any = (), values: Any = None) -> Graph:
    return {
        "type": CODES[kind],
        "dimensions": [int(extent) for extent in dimensions],
        "scale": 0,
        "zero_point": 0,
        "lifetime": "temporary" if values is None else "constant",
        "values": values,
    }


def from_tensor(model: Any, tensor: Any) -> Graph:
    kind = TYPES[tensor.type]
    stored = model.buffers[tensor.buffer].data
    result = operand(
        kind, tensor.shape, None if stored is None else stored.view(DTYPES[CODES[kind]])
    )
    quantization = tensor.quantization
    if quantization is None or quantization.scale is None or kind == "TENSOR_INT32":
        return result
    if len(quantization.scale) == 1:
        return result | {"scale": quantization.scale[0], "zero_point": quantization.zeroPoint[0]}
    return result | {
        "type": CODES["TENSOR_QUANT8_SYMM_PER_CHANNEL"],
        "channel_scales": list(quantization.scale),
        "channel_dim": quantization.quantizedDimension,
    }


def scalars_of(name: str, options: Any) -> list[int | float]:
    match name:
        case "CONV_2D" | "DEPTHWISE_CONV_2D":
            multiplier = [] if name == "CONV_2D" else [options.depthMultiplier]
            return [
                options.padding + 1,
                options.strideW,
                options.strideH,
                *multiplier,
                options.fusedActivationFunction,
            ]
        case "ADD" | "FULLY_CONNECTED":
            return [options.fusedActivationFunction]
        case "MEAN":
            return [int(options.keepDims)]
        case "SOFTMAX":
            return [float(options.beta)]
    return []


def translate(path: Path) -> Graph:
    model = schema.ModelT.InitFromPackedBuf(path.read_bytes())
    subgraph = model.subgraphs[0]
    operands = [from_tensor(model, tensor) for tensor in subgraph.tensors]
    operations = []

    def added(new: Graph) -> int:
        operands.append(new)
        return len(operands) - 1

    for operator in subgraph.operators:
        code = model.operatorCodes[operator.opcodeIndex]
        name = OPERATORS[max(code.builtinCode, code.deprecatedBuiltinCode)]
        inputs = np.array(operator.inputs).tolist()
        if inputs[-1] < 0:  # NNAPI has no layer without a bias.
            units = operands[inputs[1]]["dimensions"][0]
            inputs[-1] = added(operand("TENSOR_FLOAT32", [units], np.zeros(units)))
        for value in scalars_of(name, operator.builtinOptions):
            inputs.append(
                added(operand("FLOAT32" if isinstance(value, float) else "INT32", (), [value]))
            )
        outputs = np.array(operator.outputs).tolist()
        # NNAPI requantises only by way of floats, and its mean keeps the input's scale.
        if name == "QUANTIZE":
            real = [added(operand("TENSOR_FLOAT32"))]
            operations.append({"type": CODES["DEQUANTIZE"], "inputs": inputs, "outputs": real})
            inputs = real
        elif name == "MEAN" and operands[inputs[0]]["scale"]:
            real, mean = [added(operand("TENSOR_FLOAT32"))], [added(operand("TENSOR_FLOAT32"))]
            operations.append({"type": CODES["DEQUANTIZE"], "inputs": inputs[:1], "outputs": real})
            operations.append({"type": CODES["MEAN"], "inputs": real + inputs[1:], "outputs": mean})
            name, inputs = "QUANTIZE", mean
        operations.append({"type": CODES[name], "inputs": inputs, "outputs": outputs})
    ends = {"inputs": list(subgraph.inputs), "outputs": list(subgraph.outputs)}
    return {"operands": operands, "operations": operations, **ends}
