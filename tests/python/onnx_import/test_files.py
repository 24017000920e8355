"""How files are stored, and what is said of bad ones."""

import struct

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import fuselet
from onnx_import.builder import Builder, Const, single
from onnx_import.harness import check, check_refused, each, onnx_runtime


def small_network(cases):
    model = Builder()
    weights, bias = Const(cases.array([2, 3, 3, 3])), Const(cases.array([2]))
    y = model.add("Conv", cases.array([1, 3, 5, 5]), weights, bias, pads=[1, 1, 1, 1])
    y = model.add("MaxPool", model.add("Relu", y), kernel_shape=[2, 2], strides=[2, 2])
    model.add("Softmax", model.add("Reshape", y, [1, -1]))
    return model


def holding(tensor):
    """A model whose output is the initializer "w"."""
    model = single("Identity", "w")
    model.graph.initializer.append(tensor)
    return model


@each(
    "dtype",
    "bool",
    "int8",
    "uint8",
    "int16",
    "uint16",
    "int32",
    "uint32",
    "int64",
    "uint64",
    "float16",
    "float32",
    "float64",
    "complex64",
    "complex128",
)
@each("shape", [], [0], [3, 50])
def test_a_tensor_is_stored_raw_or_as_a_list(cases, dtype, shape):
    array = cases.array(shape, dtype, -120, 120)
    number = helper.np_dtype_to_tensor_dtype(array.dtype)
    check(holding(numpy_helper.from_array(array, "w")), [array])
    check(holding(helper.make_tensor("w", number, shape, array.flatten())), [array])


def field(number, payload):
    assert len(payload) < 128
    return bytes([number << 3 | 2, len(payload)]) + payload


@each(
    ("number", "elements", "expected"),
    (
        TensorProto.FLOAT,
        b"\x25" + struct.pack("<f", 1) + field(4, struct.pack("<2f", 2, 3)),
        np.float32([1, 2, 3]),
    ),
    (TensorProto.DOUBLE, (b"\x51" + struct.pack("<d", 4)) * 3, np.float64([4, 4, 4])),
    (TensorProto.INT64, b"\x38\x07" + field(7, b"\x08\x09"), np.int64([7, 8, 9])),
)
def test_a_list_may_be_unpacked_or_in_pieces(number, elements, expected):
    tensor = field(1, b"\x03") + bytes([0x10, number]) + field(8, b"w") + elements
    graph = field(5, tensor) + field(12, field(1, b"w"))
    content = b"\x08\x08" + field(7, graph) + field(8, b"\x10\x0d")
    np.testing.assert_array_equal(fuselet.load(content).run({})["w"], expected, strict=True)


def test_an_initializer_that_is_listed_as_an_input_is_a_constant(cases):
    model = small_network(cases)
    model.graph.input.append(helper.make_tensor_value_info("c1", TensorProto.FLOAT, [2]))
    assert [info.name for info in fuselet.load(model.bytes()).inputs] == ["x0"]
    check(model)


def test_nodes_may_come_in_any_order(cases):
    model = small_network(cases)
    expected = onnx_runtime(model)
    model.graph.output.add(name=model.graph.node[-1].output[0])
    model.graph.node.reverse()
    check(model, expected)


def test_an_output_may_be_an_input_a_weight_or_an_inner_tensor(cases):
    model = small_network(cases)
    for name in ("y4_0", "y0_0", "c1"):
        model.graph.output.add(name=name)
    model.graph.output.append(model.graph.input[0])
    check(model)


def test_the_standard_domain_has_two_names():
    check(single("ai.onnx.Neg", np.float32([2])), [np.float32([-2])])


def test_one_error_lists_every_operator_that_is_lacking(cases):
    inner = single("StringConcat", "a", "b").proto().graph
    model = Builder()
    y = model.add("ImageDecoder", model.add("Relu", model.add("ImageDecoder", cases.array([2]))))
    model.add("org.example.Relu", y, body=inner)
    with pytest.raises(
        fuselet.Error, match=r"supported: ImageDecoder, StringConcat, org\.example\.Relu$"
    ):
        fuselet.load(model.bytes())


@each("opset", 6, 30)
def test_an_opset_out_of_range_is_refused(cases, opset):
    check_refused(single("Relu", cases.array([2]), opset=opset), f"opset {opset} is not supported")


@each("versions", (11, 13), (13, 11))
def test_a_domain_that_is_imported_twice_has_its_higher_opset(cases, versions):
    x = cases.array([2, 3, 4])
    proto = single("Softmax", x, axis=1, opset=versions[0]).proto()
    proto.opset_import.add(domain="ai.onnx", version=versions[1])
    (y,) = fuselet.load(proto.SerializeToString()).run({"x0": x}).values()
    np.testing.assert_allclose(y, np.exp(x) / np.exp(x).sum(1, keepdims=True), rtol=1e-5)


@each(("op", "version"), ("com.microsoft.Gelu", 2), ("ai.onnx.ml.Binarizer", 6))
def test_a_newer_opset_of_another_domain_is_refused(cases, op, version):
    proto = single(op, cases.array([2])).proto()
    proto.opset_import[1].version = version
    with pytest.raises(fuselet.Error, match=f"opset {version} of .* is not supported"):
        fuselet.load(proto.SerializeToString())


@each(
    ("fields", "message"),
    ({"data_type": TensorProto.STRING}, "string is not supported"),
    ({"data_type": TensorProto.FLOAT8E4M3FN}, "float8e4m3fn is not supported"),
    ({"data_type": -1}, "element type -1 is unknown"),
    ({"data_location": TensorProto.EXTERNAL}, "external file"),
    ({"raw_data": bytes(7)}, "needs 8 bytes, but the file has 7"),
    ({"float_data": [1, 2, 3]}, "needs 8 bytes, but the file has 12"),
    ({"data_type": TensorProto.INT8, "int32_data": [1]}, "needs 2 bytes, but the file has 1"),
    ({"data_type": TensorProto.BOOL, "raw_data": b"\x01\x02"}, "neither 0 nor 1"),
    ({"dims": [-2]}, "negative extent"),
    ({"dims": [2**40, 2**40]}, "past the limit"),
)
def test_a_bad_tensor_is_named(fields, message):
    tensor = TensorProto(**{"name": "w", "data_type": TensorProto.FLOAT, "dims": [2]} | fields)
    check_refused(holding(tensor), f'tensor "w": .*{message}')


def test_an_input_that_is_no_tensor_is_named():
    model = single("Identity", "s")
    model.graph.input.append(helper.make_tensor_sequence_value_info("s", TensorProto.FLOAT, [2]))
    check_refused(model, 'input "s": the type "sequence" is not supported')


IMAGE = np.zeros([1, 2, 4, 4], "float32")
FILTER = Const(np.zeros([2, 2, 1, 1], "float32"))


@each(
    ("op", "operands", "attributes", "message"),
    ("Relu", ["ghost"], {}, '"ghost" is read, but nothing has written it'),
    ("Relu", ["y0_0"], {}, '"y0_0" is read, but nothing has written it'),
    ("Relu", [IMAGE, IMAGE], {}, "has 2 inputs, but takes at most 1"),
    ("Relu", [IMAGE], {"outputs": 2}, "no output 1"),
    ("Add", [IMAGE, None], {}, "input is missing"),
    ("Sum", [], {}, "input is missing"),
    ("Concat", [IMAGE], {}, "attribute axis is missing"),
    ("Softmax", [IMAGE], {"axis": 1.0}, "attribute axis must be an integer"),
    ("Softmax", [IMAGE], {"axis": 4}, "has no axis 4"),
    ("Conv", [IMAGE, FILTER], {"strides": [1]}, r"strides \[1\] must have 2 elements"),
    ("Conv", [IMAGE, FILTER], {"strides": [0, 1]}, "stride 0"),
    ("Conv", [IMAGE, FILTER], {"kernel_shape": [3, 3]}, "kernel_shape"),
    ("Conv", [IMAGE, FILTER], {"auto_pad": "SAME"}, 'auto_pad "SAME" is not supported'),
    ("Transpose", [IMAGE], {"perm": [0, 1, 1, 2]}, "not an order"),
    ("Reshape", [IMAGE, [-1, -1]], {}, "negative"),
    ("Slice", [IMAGE, [0, 0], [1, 1], [1, -3]], {}, "axis 1 is given twice"),
    ("Gather", [IMAGE, [1]], {}, "index 1 is outside"),
    ("Range", [Const(0), Const(2**62), Const(1)], {}, "past the limit"),
    ("Range", [Const(0), Const(2), Const(0.5)], {}, "of one type"),
    ("Cast", [IMAGE], {"to": TensorProto.FLOAT8E5M2}, "float8e5m2 is not supported"),
)
def test_a_bad_node_is_named_with_the_cause(op, operands, attributes, message):
    check_refused(single(op, *operands, **attributes), rf"y0_0 \({op}\): .*{message}")


def test_a_file_that_is_cut_off_anywhere_is_reported_so(cases):
    content = small_network(cases).bytes()
    for length in range(2, len(content)):
        with pytest.raises(fuselet.Error, match="cut off"):
            fuselet.load(content[:length])


def test_subgraphs_that_nest_without_end_are_refused():
    def nested(number, payload):
        return bytes([number << 3 | 2, len(payload) & 127 | 128, len(payload) >> 7]) + payload

    graph = b""
    for _ in range(1000):
        graph = nested(1, nested(5, nested(6, graph)))
    with pytest.raises(fuselet.Error, match="nest past the limit"):
        fuselet.load(b"\x08\x08" + nested(7, graph))


def test_a_changed_byte_gives_a_result_or_an_error(cases):
    model = small_network(cases)
    refused = 0
    for at in range(len(model.bytes())):
        content = bytearray(model.bytes())
        content[at] ^= cases.randint(1, 255)
        try:
            fuselet.load(bytes(content), threads=1).run(model.feeds)
        except fuselet.Error:
            refused += 1
    # Most weights may change freely, and most other bytes may not.
    assert 0 < refused < len(content)
