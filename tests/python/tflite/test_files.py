"""What the importer makes of whole files: their interface, what it lacks, and damage."""

import contextlib

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import fuselet
from tflite.builder import Model, Op, Tensor, constant, options, result, serialize, single
from tflite.harness import BACKENDS

X = np.float32([[1, -2, 3]])


def dense():
    """Tensors 0 to 3 are x, the weights, the bias and y, which is [[2.5, -4]] for `X`."""
    inputs = [
        Tensor(X, name="x"),
        constant([[1, 1, 1], [0, 1, -1]], np.float32, name="weights"),
        constant([0.5, 1], np.float32, name="bias"),
    ]
    y = Tensor(np.zeros((1, 2), np.float32), name="y")
    return single("FULLY_CONNECTED", inputs, y, options("FullyConnected"))


def quantized_conv():
    inputs = [
        Tensor(np.ones((1, 4, 4, 2), np.int8), 0.5, name="x"),
        constant(np.ones((3, 2, 2, 2)), np.int8, scale=[0.1, 0.2, 0.3], name="weights"),
        constant([1, 2, 3], np.int32, scale=[0.05, 0.1, 0.15], name="bias"),
    ]
    table = options("Conv2D", strideW=1, strideH=1)
    return single("CONV_2D", inputs, Tensor(np.int8(0), 0.25, name="y"), table)


def changed(model, path, value):
    """The file with one field set. The path, such as "tensors.1.shape", starts at the model or at
    its subgraph."""
    tables = model.tables()
    *steps, last = path.split(".")
    table = tables if hasattr(tables, path.split(".")[0]) else tables.subgraphs[0]
    for step in steps:
        table = table[int(step)] if step.isdigit() else getattr(table, step)
    assert hasattr(table, last), path
    setattr(table, last, value)
    return serialize(tables)


def failure(content, feeds=None):
    """The message with which loading fails or, given inputs, loading and running."""
    with pytest.raises(fuselet.Error) as caught:
        model = fuselet.load(content)
        if feeds is not None:
            model.run(feeds)
    return str(caught.value)


def test_inputs_and_outputs_keep_their_names_types_and_quantisation():
    x = Tensor(np.zeros((2, 3), np.uint8), 0.5, 7, name="pixels")
    model = fuselet.load(single("DEQUANTIZE", [x], Tensor(np.float32(x.data), name="y")).bytes())
    (pixels,), (y,) = model.inputs, model.outputs
    assert (pixels.name, tuple(pixels.shape), pixels.dtype) == ("pixels", (2, 3), np.uint8)
    assert (y.name, tuple(y.shape), y.dtype) == ("y", (2, 3), np.float32)
    assert (list(pixels.quantization.scales), list(pixels.quantization.zero_points)) == ([0.5], [7])


def test_an_axis_that_the_signature_leaves_open_follows_the_input():
    model = fuselet.load(changed(dense(), "tensors.0.shapeSignature", [-1, 3]))
    for batch in (1, 5, 2):
        assert model.run({"x": X.repeat(batch, 0)})["y"].tolist() == [[2.5, -4]] * batch


def test_missing_and_repeated_names_become_distinct():
    inputs = [Tensor(X, name=name) for name in ("a", "a", "")]
    model = fuselet.load(single("ADD_N", inputs, Tensor(X, name="y")).bytes())
    assert [info.name for info in model.inputs] == ["a", "a_1", "tensor_2"]
    assert model.run({"a": X, "a_1": 2 * X, "tensor_2": 4 * X})["y"].tolist() == (7 * X).tolist()


def test_an_early_file_has_only_the_one_byte_operator_code():
    content = changed(dense(), "operatorCodes.0.builtinCode", 0)
    assert fuselet.load(content).run({"x": X})["y"].tolist() == [[2.5, -4]]


def test_a_buffer_may_lie_unaligned_beyond_the_flatbuffer():
    tables = dense().tables()
    buffer = tables.buffers[1]
    weights, buffer.data = buffer.data.tobytes(), None
    buffer.offset, buffer.size = 4097, len(weights)
    content = serialize(tables).ljust(buffer.offset, b"\0") + weights
    assert fuselet.load(content).run({"x": X})["y"].tolist() == [[2.5, -4]]
    assert "cut off" in failure(content[:-1])


def test_one_error_lists_all_that_is_lacking_in_every_subgraph():
    def chain(*names):
        tensors = [Tensor(X) for _ in range(len(names) + 1)]
        return Model([Op(name, [tensors[i]], [tensors[i + 1]]) for i, name in enumerate(names)])

    tables = chain("SKIP_GRAM", "RELU", "MyOp", "SKIP_GRAM", "STABLEHLO_CBRT", "RELU").tables()
    inner = chain("HASHTABLE_FIND").tables()
    inner.subgraphs[0].operators[0].opcodeIndex = len(tables.operatorCodes)
    tables.operatorCodes += inner.operatorCodes
    tables.subgraphs += inner.subgraphs
    tables.operatorCodes[5].builtinCode = 9999
    assert failure(serialize(tables)).endswith(
        ": CUSTOM:MyOp, HASHTABLE_FIND, SKIP_GRAM, STABLEHLO_CBRT, builtin operator 9999"
    )


@pytest.mark.parametrize(
    ("path", "value", "what"),
    [
        ("tensors.0.type", schema.TensorType.INT4, "computed int4 tensors"),
        ("tensors.1.type", schema.TensorType.RESOURCE, "resource tensors"),
        ("tensors.1.type", schema.TensorType.FLOAT8_E5M2, "float8_e5m2 tensors"),
        ("tensors.1.type", schema.TensorType.STRING, "string tensors"),
        ("tensors.1.type", 99, "type 99 tensors"),
        ("tensors.1.externalBuffer", 1, "externally stored tensors"),
    ],
)
def test_what_an_operator_cannot_take_is_refused_by_name_at_load(path, value, what):
    assert f"FULLY_CONNECTED with {what}" in failure(changed(dense(), path, value))


@pytest.mark.parametrize(
    ("path", "value", "cause"),
    [
        ("version", 2, "schema version 2"),
        ("subgraphs", [], "no subgraph 0"),
        ("inputs", [4], "no tensor 4"),
        ("inputs", [], '"x" is read, but nothing has written it'),
        ("outputs", [-1], "no tensor -1"),
        ("operators.0.opcodeIndex", 1, "no operator code 1"),
        ("operators.0.inputs", [0, -7, 2], "no tensor -7"),
        ("operators.0.inputs", [0, -1, 2], "y (CONV_2D): input 1 is missing"),
        ("operators.0.inputs", [0], "input 1 is missing"),
        ("operators.0.outputs", [], "no outputs"),
        ("operators.0.outputs", [3, 3], '"y" is written twice'),
        ("operators.0.builtinOptions", None, "stride 0"),
        ("operators.0.builtinOptions.padding", 2, "no padding scheme 2"),
        ("operators.0.builtinOptions.dilationHFactor", -1, "dilation -1"),
        ("operators.0.builtinOptions.fusedActivationFunction", 5, "SIGN_BIT"),
        ("operators.0.builtinOptions.fusedActivationFunction", 6, "no fused activation 6"),
        ("tensors.1.buffer", 9, 'tensor "weights": there is no buffer 9'),
        ("tensors.1.shape", [3, 2, 2, 3], "needs 36 bytes, but its buffer has 24"),
        ("tensors.1.shape", [3, 2, -2, -2], "negative"),
        ("tensors.1.shape", [3, 2**31 - 1, 2**31 - 1, 2**31 - 1], 'tensor "weights"'),
        ("tensors.1.shape", [3, 1, 1, 8], "weights have 8 input channels"),
        ("tensors.1.quantization.quantizedDimension", 4, "3 scales do not fit axis 4"),
        ("tensors.1.quantization.zeroPoint", [0, 0], "3 scales but 2 zero points"),
        ("tensors.0.quantization.zeroPoint", [128], "zero point 128"),
        ("tensors.0.quantization.zeroPoint", [2**32], "zero point 4294967296"),
        ("tensors.0.quantization.scale", [np.nan], "not finite"),
        ("tensors.3.quantization", None, "declared as int8"),
    ],
)
def test_a_damaged_field_is_named(path, value, cause):
    model = quantized_conv()
    assert cause in failure(changed(model, path, value), model.feeds())


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "empty"),
        (b"version https://git-lfs.github.com/spec/v1\n", "Git LFS pointer"),
        (b"<!DOCTYPE html><html></html>", "web page"),
        (b"PK\x03\x04" + bytes(40), "ZIP archive"),
        (b"PK\x03\x04" + bytes(26) + b"model/data.pkl", "torch.onnx.export"),
        (b"\x80\x02\x8a\x0a" + bytes(40), "a PyTorch file"),
        (b"\x14\0\0\0ORTM" + bytes(40), "the .onnx file that it was made from"),
        (b"GGUF\x03" + bytes(40), "a GGUF file"),
        (b'\x08\x01\0\0\0\0\0\0{"__metadata__":{}}', "a safetensors file"),
        (b"\x89PNG\r\n\x1a\n" + bytes(40), "PNG image"),
        (bytes(64), "not a TFLite or ONNX model"),
    ],
)
def test_a_foreign_file_is_named(content, cause):
    assert cause in failure(content)


def test_a_file_that_is_cut_off_anywhere_says_so():
    content = dense().bytes()
    # The last bytes may be padding.
    for size in range(1, len(content) - 3):
        assert "cut off" in failure(content[:size]), size


@pytest.mark.parametrize("backend", BACKENDS)
def test_no_changed_byte_does_worse_than_an_error(backend):
    model = quantized_conv()
    content, feeds, runs = model.bytes(), model.feeds(), 0
    for at in range(len(content)):
        for bits in (0x01, 0x04, 0x80):
            damaged = content[:at] + bytes([content[at] ^ bits]) + content[at + 1 :]
            with contextlib.suppress(fuselet.Error):
                fuselet.load(damaged, backend=backend, threads=1).run(feeds)
                runs += 1
    assert 0 < runs < 3 * len(content)


def test_long_lists_of_operands_count_as_nodes():
    content = single("ADD_N", [Tensor(X)] * 1000, Tensor(X)).bytes()
    assert fuselet.load(content).outputs
    with pytest.raises(fuselet.Error, match="max_nodes"):
        fuselet.load(content, limits={"max_nodes": 100})


@pytest.mark.parametrize(("marks_ranks", "has_rank"), [(True, True), (True, False), (False, False)])
def test_an_input_without_extents_is_a_scalar_unless_the_file_says_otherwise(marks_ranks, has_rank):
    x = Tensor(np.zeros((), np.float32), fields={"hasRank": has_rank})
    terms = constant([1, 2], np.float32, fields={"hasRank": marks_ranks})
    model = fuselet.load(single("ADD", [x, terms], result()).bytes())
    assert model.inputs[0].has_rank == (has_rank or not marks_ranks)
    for shape in [()] if model.inputs[0].has_rank else [(), (3, 2), (2,)]:
        (y,) = model.run({"t0": np.ones(shape, np.float32)}).values()
        np.testing.assert_array_equal(y, np.ones(shape) + terms.data)
