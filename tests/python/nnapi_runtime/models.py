"""Small models, and the codes that calls give."""

from oracle.nnapi import CODES, Refused
from oracle.tflite_to_nnapi import operand

NAMES = ["NO_ERROR", "UNEXPECTED_NULL", "BAD_DATA", "OP_FAILED", "BAD_STATE", "UNMAPPABLE"]
NAMES += ["OUTPUT_INSUFFICIENT_SIZE", "MISSED_DEADLINE_TRANSIENT"]


def result(call, *arguments):
    try:
        call(*arguments)
    except Refused as refusal:
        return next(name for name in NAMES if CODES[name] == refusal.args[1])
    return "NO_ERROR"


def floats(*shape, values=None):
    return operand("TENSOR_FLOAT32", shape, values)


def integer(value):
    return operand("INT32", (), [value])


def single(name, inputs, outputs):
    """One operation. Its operands without a value are the model's inputs."""
    taken = list(range(len(inputs)))
    given = list(range(len(inputs), len(inputs) + len(outputs)))
    return {
        "operands": [*inputs, *outputs],
        "operations": [{"type": CODES[name], "inputs": taken, "outputs": given}],
        "inputs": [i for i in taken if inputs[i]["lifetime"] == "temporary"],
        "outputs": given,
    }


def addition(*shape):
    return single("ADD", [floats(*shape), floats(*shape), integer(0)], [floats(*shape)])


def endless_loop():
    """A model, and those that it refers to."""
    condition = single("EQUAL", [floats(1), floats(1)], [operand("TENSOR_BOOL8", [1])])
    condition["inputs"] = [0]
    condition["operations"][0]["inputs"] = [0, 0]
    models = [operand("MODEL", (), [i]) | {"lifetime": "subgraph"} for i in range(2)]
    body = single("NEG", [floats(1)], [floats(1)])
    return single("WHILE", [*models, floats(1)], [floats(1)]), [condition, body]
