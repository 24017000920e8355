"""An input, option or field that the importer does not read is refused by name."""

import contextlib
import struct

import flatbuffers
import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from flatbuffers import flexbuffers

import fuselet
from tflite.builder import (
    Activation,
    Model,
    Op,
    Tensor,
    constant,
    ints,
    options,
    result,
    serialize,
    single,
)
from tflite.harness import check, run_litert
from tflite.test_detection import check_detections, detector

X = np.float32([[1, -2, 3, -4]])


def assert_refused(content, match):
    with pytest.raises(fuselet.Error, match=match):
        fuselet.load(content)


def dense(**fields):
    weights = constant([[1, 2, 3, 4], [5, 6, 7, -8]], np.int8, scale=0.5)
    table = options("FullyConnected", **fields)
    return single("FULLY_CONNECTED", [Tensor(X), weights, None], result(), table)


def loop():
    condition = single("LESS", [Tensor(np.int32(0)), ints(3)], result("bool"))
    body = single("ADD", [Tensor(np.int32(0)), ints(1)], result("int32"))
    table = options("While", condSubgraphIndex=condition, bodySubgraphIndex=body)
    return single("WHILE", [Tensor(np.int32(0))], result("int32"), table)


@contextlib.contextmanager
def newer_field(table, position):
    """Within the block, each table of that type is written with one more field."""

    def start(builder):
        builder.StartObject(position + 1)
        builder.PrependInt32Slot(position, 7, 0)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(schema, f"{table}Start", start)
        yield


@pytest.mark.parametrize(
    "table",
    [
        "FullyConnectedOptions",
        "Operator",
        "OperatorCode",
        "Tensor",
        "QuantizationParameters",
        "Buffer",
    ],
)
def test_a_field_beyond_our_schema(table):
    with newer_field(table, 20):
        content = dense().bytes()
    assert_refused(content, f"unknown field 20 of {table}")
    assert any(f"unknown field 20 of {table}" in each for each in fuselet.inspect(content).missing)


def test_a_table_with_an_absurd_number_of_fields():
    with newer_field("Tensor", 30000):
        assert_refused(dense().bytes(), "damaged: Tensor has 30001 fields")


def test_a_field_of_options_that_have_none_today():
    model = single("ABS", [Tensor(X)], result(), options("Abs"))
    check(model)
    with newer_field("AbsOptions", 0):
        assert_refused(model.bytes(), "ABS with unknown field 0 of options of type 78")


def test_a_new_field_in_the_second_union():
    table = options("StablehloPad", edgePaddingLow=[0, 1], edgePaddingHigh=[0, 0])
    model = single("STABLEHLO_PAD", [Tensor(X), constant(7, "f")], result(), table)
    with newer_field("StablehloPadOptions", 3):
        assert_refused(model.bytes(), "STABLEHLO_PAD with unknown field 3")


def test_a_new_field_of_control_flow():
    with newer_field("WhileOptions", 2):
        assert_refused(loop().bytes(), "WHILE with unknown field 2 of WhileOptions")


def test_a_quant_spec():
    spec = list(flexbuffers.Dumps({"spec": "cint2_fp32_int4_e8m0_drq"}))
    assert_refused(dense(quantSpec=spec).bytes(), "FULLY_CONNECTED with a quant_spec")
    check(dense(quantSpec=[]), expected=run_litert(dense()))


def test_fields_that_are_written_with_their_defaults_are_accepted():
    x, middle = Tensor(X), result()
    # Nothing reads these options, which say nothing.
    model = Model([Op("ABS", [x], [middle], options("Add")), Op("NEG", [middle], [result()])])
    for each in (model, dense(), loop()):
        builder = flatbuffers.Builder()
        builder.ForceDefaults(True)
        tables = each.tables()
        builder.Finish(tables.Pack(builder), b"TFL3")
        outputs = fuselet.load(bytes(builder.Output())).run(each.feeds())
        np.testing.assert_allclose(list(outputs.values()), run_litert(each), rtol=1e-6)


def test_options_of_another_type():
    model = single("ADD", [Tensor(X), Tensor(X)], result(), options("Mul"))
    assert_refused(model.bytes(), "its options are MulOptions, but must be AddOptions")


def test_an_option_that_the_rule_does_not_read():
    table = options("Add", fusedActivationFunction=Activation.RELU)
    model = single("MAXIMUM", [Tensor(X), Tensor(X)], result(), table)
    assert_refused(model.bytes(), r"\(MAXIMUM\): the option activation of AddOptions")


def test_the_shape_among_the_options_gives_way_to_the_input():
    check(single("RESHAPE", [Tensor(X), ints([2, 2])], result(), options("Reshape", newShape=[4])))


@pytest.mark.parametrize(("name", "count"), [("ABS", 1), ("ADD", 2), ("SHAPE", 1), ("WHERE", 1)])
def test_an_input_too_many(name, count):
    output = result("int64" if name in ("SHAPE", "WHERE") else "float32")
    model = single(name, [Tensor(X) for _ in range(count + 1)], output)
    with pytest.raises(fuselet.Error, match=f"input {count} is not supported"):
        fuselet.load(model.bytes()).run(model.feeds())


def test_an_input_too_many_for_a_variable():
    handle = Tensor(np.zeros((), "f"), fields={"type": schema.TensorType.RESOURCE})
    find = Op("VAR_HANDLE", [], [handle], options("VarHandle", sharedName="v"))
    model = Model([find, Op("READ_VARIABLE", [handle, Tensor(X)], [result()])])
    assert_refused(model.bytes(), "READ_VARIABLE with input 1")


def test_intermediates_that_the_rule_does_not_read():
    model = Model([Op("ABS", [Tensor(X)], [result()], intermediates=[result("int8", 0.5)])])
    assert_refused(model.bytes(), "a quantised intermediate tensor")


def test_custom_options_of_a_builtin_operator():
    assert_refused(single("ABS", [Tensor(X)], result(), b"\0\1").bytes(), "byte 1 of its custom")


def test_a_key_of_a_custom_operator(draw):
    assert_refused(detector(draw, "float32", soft_sigma=0.5).bytes(), 'custom option "soft_sigma"')


def test_the_converter_s_notes_and_an_idle_key_are_accepted(draw):
    check_detections(detector(draw, "float32", _output_quantized=True, detections_per_class=3))


def test_custom_options_beyond_the_flatbuffer(draw):
    model, offset = detector(draw, "float32"), 1 << 16
    tables, stored = model.tables(), model.ops[0].options
    op = tables.subgraphs[0].operators[0]
    op.customOptions, op.largeCustomOptionsOffset, op.largeCustomOptionsSize = (
        None,
        offset,
        len(stored),
    )
    moved = serialize(tables).ljust(offset, b"\0") + stored
    np.testing.assert_equal(
        *(fuselet.load(each).run(model.feeds()) for each in (moved, model.bytes()))
    )
    op.customOptionsFormat = 1
    assert_refused(serialize(tables), "custom_options_format 1")


def test_bytes_after_a_custom_operator_s_struct():
    inputs = [
        Tensor(X.reshape(1, 2, 2, 1)),
        constant(np.ones((1, 2, 2, 1)), "f"),
        constant([0], "f"),
    ]
    model = single("Convolution2DTransposeBias", inputs, result(), struct.pack("4i", 1, 2, 2, 1))
    assert_refused(model.bytes(), "byte 12 of its custom options")


@pytest.mark.parametrize(
    ("dtype", "activation", "match"),
    [("int32", 0, "integer positions"), ("float32", 1, "a fused activation")],
)
def test_another_kind_of_unpooling(dtype, activation, match):
    inputs = [Tensor(np.zeros((1, 2, 2, 1), each)) for each in ("float32", dtype)]
    stored = struct.pack("10i", 1, 2, 2, 2, 2, activation, 0, 0, 0, 0)
    assert_refused(single("MaxUnpooling2D", inputs, result(), stored).bytes(), match)


@pytest.mark.parametrize(
    ("fields", "match"),
    [
        ({"cellClip": 1.0}, "the option cell_clip"),
        ({"fusedActivationFunction": Activation.RELU}, "supports only tanh"),
        ({"kernelType": 2}, "kernel_type 2"),
    ],
)
def test_what_the_basic_lstm_cannot_do(fields, match):
    x, y, cell = (Tensor(X) for _ in range(3))
    inputs = [x, y, constant(np.ones((16, 8)), "f"), constant(np.ones(16), "f"), cell]
    table = options(
        "LSTM", **{"kernelType": 1, "fusedActivationFunction": Activation.TANH} | fields
    )
    assert_refused(single("LSTM", inputs, [result() for _ in range(4)], table).bytes(), match)


def test_a_fused_activation_in_the_body_of_a_reduction():
    table = options("Add", fusedActivationFunction=Activation.RELU)
    body = single("ADD", [result(), result()], result(), table)
    table = options("StablehloReduceWindow", windowDimensions=[1, 2], bodySubgraphIndex=body)
    model = single("STABLEHLO_REDUCE_WINDOW", [Tensor(X), constant(0, "f")], result(), table)
    assert_refused(model.bytes(), "a body other than")


def test_a_sparse_input():
    x = Tensor(X, fields={"sparsity": schema.SparsityParametersT()})
    assert_refused(single("ABS", [x], result()).bytes(), "only a constant can be sparse")
