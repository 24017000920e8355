"""RNN, GRU and LSTM."""

import numpy as np

import fuselet
from onnx_import.builder import Const, single
from onnx_import.harness import check, check_refused, each, onnx_runtime, repeat

GATES = {"RNN": 1, "GRU": 3, "LSTM": 4}
each_op = each("op", *GATES)


def operands(cases, op, steps, directions=1, units=None):
    """All of them, by name and in order."""
    batch, features, units = cases.randint(1, 3), cases.randint(1, 9), units or cases.randint(1, 19)
    rows = GATES[op] * units

    def weights(*shape):
        return Const(cases.array([directions, *shape], low=-0.3, high=0.3))

    named = {
        "x": cases.array([steps, batch, features], low=-2, high=2),
        "w": weights(rows, features),
        "r": weights(rows, units),
        "b": weights(2 * rows),
        "lengths": cases.fed_or_stored(cases.array([batch], "int32", 0, steps + 1)),
        "h": weights(batch, units).value,
    }
    if op == "LSTM":
        named |= {"c": weights(batch, units).value, "p": weights(3 * units)}
    return named


def layer(op, named, **attributes):
    units = named["r"].value.shape[-1]
    return single(op, *named.values(), hidden_size=units, outputs=2 + (op == "LSTM"), **attributes)


@each("per_column", False, True)
@each("dtype", "int8", "uint8")
@each("units", None, 187)
def test_an_lstm_with_quantized_weights_equals_its_float_twin(cases, dtype, per_column, units):
    named = operands(cases, "LSTM", 5, directions=2, units=units)
    if units:
        named |= {"lengths": None, "p": None}
    stored, parameters = {}, []
    for name in "wr":
        _, columns, depth = named[name].value.shape
        shape = [2, columns] if per_column else [2]
        codes, zero = cases.bytes_of([2, depth, columns], dtype), cases.bytes_of(shape, dtype)
        scale = cases.array(shape, low=0.001, high=0.002)
        reals = (codes.astype("float32") - zero.reshape(2, 1, -1)) * scale.reshape(2, 1, -1)
        named[name], stored[name] = Const(reals.transpose(0, 2, 1).copy()), Const(codes)
        parameters += [Const(scale), Const(zero)]
    attributes = {"direction": "bidirectional", "hidden_size": depth, "outputs": 3}
    inputs = [*(named | stored).values(), *parameters]
    model = single("com.microsoft.DynamicQuantizeLSTM", *inputs, **attributes)
    check(model, onnx_runtime(layer("LSTM", named, direction="bidirectional")))
    kernels = [step.kernel for step in fuselet.load(model.bytes()).plan()]
    assert any(kernel.startswith("lstm_q8") for kernel in kernels) == bool(units)


@repeat(8)
@each("direction", "forward", "reverse", "bidirectional")
@each_op
def test_any_operands_and_attributes(cases, op, direction):
    named = operands(cases, op, cases.randint(1, 6), 1 + (direction == "bidirectional"))
    named |= {name: None for name in list(named)[3:] if cases.coin()}
    if cases.coin():
        named["w"] = named["w"].value
    flag = {"GRU": "linear_before_reset", "LSTM": "input_forget"}.get(op)
    attributes = {flag: cases.coin()} if flag else {}
    check(layer(op, named, direction=direction, clip=cases.choice([None, 0.4]), **attributes))


@each(
    ("name", "alpha", "beta"),
    ("Affine", 0.5, 0.1),
    ("Elu", 0.7, None),
    ("HardSigmoid", 0.3, 0.4),
    ("LeakyRelu", 0.2, None),
    ("Relu", None, None),
    ("ScaledTanh", 0.8, 1.5),
    ("Softplus", None, None),
    ("Softsign", None, None),
    ("ThresholdedRelu", 0.1, None),
)
@each("op", "GRU", "LSTM")
def test_an_activation_takes_only_the_parameters_that_it_needs(cases, op, name, alpha, beta):
    names = ["Sigmoid", name, "Tanh"][: GATES[op] - 1] * 2
    lists = {
        "activation_alpha": alpha and [alpha, alpha / 2],
        "activation_beta": beta and [beta, 0.2],
    }
    named = operands(cases, op, 3, 2)
    check(layer(op, named, direction="bidirectional", activations=names, **lists))


@each_op
def test_the_batch_may_come_first(cases, op):
    named = operands(cases, op, 4, 2)
    y, *states = onnx_runtime(layer(op, named, direction="bidirectional"))
    named |= {name: named[name].swapaxes(0, 1) for name in named.keys() & {"x", "h", "c"}}
    expected = [y.transpose(2, 0, 1, 3), *(state.swapaxes(0, 1) for state in states)]
    check(layer(op, named, direction="bidirectional", layout=1), expected)


@each_op
def test_thousands_of_steps_run_on_the_cpu(cases, op):
    model = layer(op, operands(cases, op, 2000) | {"lengths": None})
    outputs = fuselet.load(model.bytes(), strict=True).run(model.feeds)
    for got, want in zip(outputs.values(), onnx_runtime(model), strict=True):
        np.testing.assert_allclose(got, want, atol=1e-5, strict=True)


@repeat(6)
@each("direction", "forward", "bidirectional")
@each("op", "GRU", "LSTM")
def test_the_usual_cells_have_a_step_of_their_own(cases, op, direction):
    named = operands(cases, op, cases.randint(1, 9), 1 + (direction == "bidirectional"))
    named |= {name: None for name in ("lengths", "p") if name in named}
    attributes = {"linear_before_reset": 1} if op == "GRU" else {}
    model = layer(op, named, direction=direction, **attributes)
    check(model)
    assert any(step.kernel.startswith(op.lower()) for step in fuselet.load(model.bytes()).plan())


def test_no_steps_leave_the_state_as_it_is(cases):
    named = operands(cases, "LSTM", 0) | {"lengths": None}
    check(
        layer("LSTM", named), [np.zeros([0, *named["h"].shape], "float32"), named["h"], named["c"]]
    )


def test_what_does_not_fit_is_named(cases):
    named = operands(cases, "GRU", 3)
    batch = named["x"].shape[1]
    for length in (4, -1):
        lengths = np.full([batch], length, "int32")
        check_refused(layer("GRU", named | {"lengths": lengths}), "outside an axis")
    check_refused(layer("GRU", named, direction="bidirectional"), r"must have the shape \[2, ")
    check_refused(layer("GRU", named, activations=["Tanh", "Cube"]), 'no activation "Cube"')


def test_steps_do_not_count_as_nodes(cases):
    model = layer("GRU", operands(cases, "GRU", 100_001) | {"lengths": None})
    outputs = fuselet.load(model.bytes(), limits={"max_nodes": 300}).run(model.feeds)
    for got, want in zip(outputs.values(), onnx_runtime(model), strict=True):
        np.testing.assert_allclose(got, want, atol=1e-5, strict=True)
