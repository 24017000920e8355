"""The encodings of weights: dynamic range, narrow types, blocks, shuffling and sparsity."""

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import OpResolverType

import fuselet
from tflite.builder import Model, Op, constant, ints, options, result, serialize, single
from tflite.harness import BACKENDS, check, run_litert, seeds
from tflite.test_products import weights_and_bias, window

each_granularity = pytest.mark.parametrize("per_channel", [False, True])


def hybrid_operands(draw, shape, axis, per_channel):
    weights, _ = weights_and_bias(draw, draw.result("int8"), shape, axis, per_channel)
    return [weights, constant(draw.rng.uniform(-1, 1, shape[axis]), np.float32)]


def uneven(draw, shape):
    """Each row or image has a range of its own, and some are all zero."""
    x = draw.tensor("float32", shape, -1, 3)
    x.data *= draw.rng.choice([0, 0.1, 1, -2, 3], [shape[0]] + [1] * (len(shape) - 1))
    return x


def check_hybrid(model):
    """Float arithmetic on the dequantised weights would be some 3e-3 away."""
    check(model, tolerance=1e-4)
    kernels = [step.kernel for step in fuselet.load(model.bytes(), strict=True).plan()]
    assert not [name for name in kernels if "f32" in name and ("gemm" in name or "conv" in name)]


def packed(tensor, name, bits):
    """Stores a constant's small integers as the narrow type."""
    fields = tensor.data.astype(np.uint8).reshape(-1, 1)
    bit_rows = np.unpackbits(fields, axis=1, bitorder="little")[:, :bits]
    tensor.stored = np.packbits(bit_rows.ravel(), bitorder="little").tobytes()
    tensor.fields["type"] = getattr(schema.TensorType, name)
    return tensor


@each_granularity
@seeds(8)
def test_dynamic_range_fully_connected(draw, per_channel):
    x = uneven(draw, [draw.choice(1, 2, 5), draw.integer(1, 40)])
    operands = hybrid_operands(draw, [draw.integer(2, 35), x.data.shape[1]], 0, per_channel)
    table = options("FullyConnected", asymmetricQuantizeInputs=draw.flag())
    table.fusedActivationFunction = draw.activation()
    check_hybrid(single("FULLY_CONNECTED", [x, *operands], result(), table))


@each_granularity
@seeds(8)
def test_dynamic_range_conv_2d(draw, per_channel):
    kernel, image, fields = window(draw, "HW")
    fields |= {"dilationHFactor": 1, "dilationWFactor": 1}  # LiteRT has no dilation here.
    x = uneven(draw, [*image, draw.integer(1, 9)])
    shape = [draw.integer(2, 19), *kernel, x.data.shape[-1]]
    inputs = [x, *hybrid_operands(draw, shape, 0, per_channel)]
    check_hybrid(single("CONV_2D", inputs, result(), options("Conv2D", **fields)))


def test_a_convolution_for_each_image_counts_as_nodes(draw):
    inputs = [uneven(draw, [1, 2, 2, 3]), *hybrid_operands(draw, [4, 1, 1, 3], 0, True)]
    model = single("CONV_2D", inputs, result(), options("Conv2D", strideH=1, strideW=1))
    with pytest.raises(fuselet.Error, match="max_nodes"):
        fuselet.load(model.bytes(), input_shapes={"t0": [10**8, 2, 2, 3]})


@seeds(8)
def test_dynamic_range_depthwise_conv_2d(draw):
    kernel, image, fields = window(draw, "HW")
    x = uneven(draw, [*image, draw.integer(2, 20)])
    inputs = [x, *hybrid_operands(draw, [1, *kernel, x.data.shape[-1]], 3, True)]
    table = options("DepthwiseConv2D", depthMultiplier=1, **fields)
    check_hybrid(single("DEPTHWISE_CONV_2D", inputs, result(), table))


@each_granularity
@seeds(4)
def test_dynamic_range_transpose_conv(draw, per_channel):
    x, stride = uneven(draw, [2, *draw.shape(3)]), draw.integer(1, 3)
    batch, height, width, depth = x.data.shape
    weights, bias = hybrid_operands(draw, [5, *draw.shape(2, 4), depth], 0, per_channel)
    inputs = [ints([batch, height * stride, width * stride, 5]), weights, x, bias]
    table = options("TransposeConv", strideW=stride, strideH=stride)
    check_hybrid(single("TRANSPOSE_CONV", inputs, result(), table))


@seeds(6)
def test_dynamic_range_batch_matmul(draw):
    (batch, rows, depth, columns), flip = draw.shape(4, 9), draw.flag()
    weights, _ = hybrid_operands(draw, [columns, depth] if flip else [depth, columns], 0, False)
    table = options("BatchMatMul", adjY=flip, asymmetricQuantizeInputs=draw.flag())
    inputs = [uneven(draw, [batch, rows, depth]), weights]
    check_hybrid(single("BATCH_MATMUL", inputs, result(), table))


def test_early_converters_call_signed_weights_uint8(draw):
    weights, bias = hybrid_operands(draw, [5, 16], 0, False)
    weights.fields["type"] = schema.TensorType.UINT8
    inputs = [uneven(draw, [3, 16]), weights, bias]
    check_hybrid(single("FULLY_CONNECTED", inputs, result(), options("FullyConnected")))


@pytest.mark.parametrize("name", ["CONV_2D", "DEPTHWISE_CONV_2D", "FULLY_CONNECTED"])
@seeds(3)
def test_int4_weights(draw, name):
    kind, shape, axis = {
        "CONV_2D": ("Conv2D", [5, 3, 3, 3], 0),
        "DEPTHWISE_CONV_2D": ("DepthwiseConv2D", [1, 3, 3, 3], 3),
        "FULLY_CONNECTED": ("FullyConnected", [5, 18], 0),
    }[name]
    x = draw.tensor("int8", [1, 6, 5, 3])
    weights, bias = weights_and_bias(draw, x, shape, axis, True)
    weights.data //= 16
    table = options(kind)
    vars(table).update(strideW=1, strideH=1, depthMultiplier=1)
    inputs = [x, packed(weights, "INT4", 4), bias]
    check(single(name, inputs, draw.result("int8", -1.5, 1.5), table))


@pytest.mark.parametrize(
    ("name", "bits", "values"),
    [("INT4", 4, range(-8, 7)), ("UINT4", 4, range(16)), ("INT2", 2, [-2, 1, 0, -1, 1])],
)
def test_narrow_integers_keep_their_order_and_sign(name, bits, values):
    stored = packed(constant(list(values), np.int8, scale=0.5), name, bits)
    check(single("DEQUANTIZE", [stored], result()), expected=[np.float32(list(values)) / 2])


def test_bfloat16_constants_are_widened():
    stored = constant([0x3F80, 0xC020, 0x7F80], np.uint16)
    stored.fields["type"] = schema.TensorType.BFLOAT16
    check(single("CAST", [stored], result()), expected=[np.float32([1, -2.5, np.inf])])


def test_float16_weights_need_no_dequantize(draw):
    x, weights = draw.tensor("float32", [3, 7]), constant(draw.rng.normal(size=(4, 7)), np.float16)
    model = single("FULLY_CONNECTED", [x, weights, constant([1, 2, 3, 4], np.float16)], result())
    check(model, expected=[x.data @ weights.data.T + np.float32([1, 2, 3, 4])])


@pytest.mark.parametrize(("block", "offset"), [([1, 32], False), ([1, 32], True), ([2, 24], False)])
def test_weights_in_blocks(draw, block, offset):
    x, stored = draw.tensor("float32", [3, 64]), draw.rng.integers(-8, 8, (4, 64))
    grid = [-(-extent // size) for extent, size in zip(stored.shape, block, strict=True)]
    scales = constant(draw.rng.uniform(0.01, 0.1, grid), np.float16)
    zeros = constant(draw.rng.integers(-3, 3, grid) * offset, np.int32)
    details = schema.BlockwiseQuantizationT(4, 5 if offset else -1, 32)
    details.blockShape = None if block[0] == 1 else block
    quantization = schema.QuantizationParametersT(detailsType=2, details=details)
    weights = packed(constant(stored, np.int8, fields={"quantization": quantization}), "INT4", 4)
    inputs = [x, weights, constant(np.zeros(4), np.float32)]
    model = Model([Op("FULLY_CONNECTED", inputs, [result()], intermediates=[scales, zeros])])

    def spread(tensor):
        return np.kron(np.float32(tensor.data), np.ones(block))[:, :64]

    check(model, expected=[np.float32(x.data @ ((stored - spread(zeros)) * spread(scales)).T)])
    assert ("gemm_q4" in fuselet.load(model.bytes()).plan()[0].kernel) == (block[0] == 1)


@each_granularity
@pytest.mark.parametrize("narrow", [False, True])
def test_a_quantised_embedding(draw, per_channel, narrow):
    table, _ = hybrid_operands(draw, [9, 6], 0, per_channel)
    table.data //= 16
    ids = ints([8, 0, 3, 3])
    ids.is_constant = False
    inputs = [ids, packed(table, "INT4", 4) if narrow else table]
    check(single("EMBEDDING_LOOKUP", inputs, result()))


def test_shuffled_weights(draw):
    x = draw.tensor("uint8", [4, 32], -1, 1, like=result(np.uint8, 1 / 128, 128))
    plain = draw.rng.integers(-127, 128, (8, 32))
    tiles = plain.reshape(2, 4, 2, 16).transpose(0, 2, 1, 3).reshape(8, 32)
    weights = constant(tiles.astype(np.uint8), scale=1 / 512, zero_point=128)
    inputs = [x, weights, constant(draw.rng.integers(-999, 999, 8), np.int32, scale=2**-16)]
    y, table = result(np.int16, 2**-12), options("FullyConnected", weightsFormat=1)
    workspace = draw.tensor("uint8", x.data.shape)
    check(Model([Op("FULLY_CONNECTED", inputs, [y, workspace], table)], [y]))


def sparse(dense, order, compressed, blocks, index_type="Int32"):
    """A constant in the format's tree. `blocks` has a size for some of the axes."""
    sizes = [blocks.get(axis, 1) for axis in range(dense.ndim)]
    tiled = dense.reshape(np.stack([np.array(dense.shape) // sizes, sizes], 1).ravel())
    places = [2 * axis for axis in range(dense.ndim)] + [2 * axis + 1 for axis in blocks]
    rest = [axis for axis in range(tiled.ndim) if axis not in places]
    nodes = [tiled.transpose([places[axis] for axis in order] + rest)]
    vector, kind = getattr(schema, f"{index_type}VectorT"), f"{index_type}Vector"
    levels = []
    for axis, is_compressed in zip(order, compressed, strict=True):
        extent = tiled.shape[places[axis]]
        kept = [[i for i in range(extent) if n[i].any() or not is_compressed] for n in nodes]
        levels.append(schema.DimensionMetadataT(int(is_compressed), extent))
        if is_compressed:
            level = levels[-1]
            level.arraySegmentsType = level.arrayIndicesType = getattr(
                schema.SparseIndexVector, kind
            )
            level.arraySegments = vector(np.cumsum([0, *map(len, kept)]).tolist())
            level.arrayIndices = vector([i for indices in kept for i in indices])
        nodes = [node[i] for node, indices in zip(nodes, kept, strict=True) for i in indices]
    sparsity = schema.SparsityParametersT(list(order), list(blocks), levels)
    return constant(dense, fields={"sparsity": sparsity}, stored=np.array(nodes).tobytes())


@pytest.mark.parametrize("dtype", ["float32", "float16", "int8"])
@seeds(8)
def test_densify(draw, dtype):
    shape = draw.shape(draw.integer(1, 4), 3)
    blocks = {axis: draw.choice(2, 4) for axis in range(len(shape)) if draw.integer(0, 2) == 0}
    shape = [extent * blocks.get(axis, 1) for axis, extent in enumerate(shape)]
    dense = (draw.rng.integers(1, 99, shape) * (draw.rng.random(shape) < 0.3)).astype(dtype)
    dense.flat[-1] = 1
    order = [*draw.rng.permutation(len(shape)), *range(len(shape), len(shape) + len(blocks))]
    compressed = [axis < len(shape) and draw.flag() for axis in order]
    stored = sparse(dense, order, compressed, blocks, draw.choice("Int32", "Uint16", "Uint8"))
    model = single("DENSIFY", [stored], result(dtype))
    check(model)
    check(model, expected=[dense])


def sparse_layer(draw):
    dense = np.float32(draw.rng.normal(size=(6, 16)) * (draw.rng.random((6, 16)) < 0.2))
    weights = sparse(dense, [0, 1, 2], [False, True, False], {1: 4})
    inputs = [draw.tensor("float32", [3, 16]), weights, constant(np.ones(6), np.float32)]
    return single("FULLY_CONNECTED", inputs, result(), options("FullyConnected"))


def test_an_operator_may_read_sparse_weights_itself(draw):
    model = sparse_layer(draw)
    check(model, expected=run_litert(model, OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES))


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda s: s.traversalOrder.reverse() or s.traversalOrder.pop(), "the order"),
        (lambda s: s.dimMetadata.pop(), "no level of sparsity 2"),
        (lambda s: setattr(s, "blockMap", [2]), "do not divide axis 2"),
        (lambda s: setattr(s.dimMetadata[2], "denseSize", 0), "blocks of 0"),
        (lambda s: setattr(s.dimMetadata[0], "denseSize", 7), "7 entries, not 6"),
        (lambda s: s.dimMetadata[1].arrayIndices.values.pop(), "segments"),
        (lambda s: s.dimMetadata[1].arraySegments.values.pop(), "segments"),
        (lambda s: s.dimMetadata[1].arrayIndices.values.insert(0, 4), "the index 4"),
    ],
)
def test_damaged_sparsity_is_named(draw, backend, damage, cause):
    tables = sparse_layer(draw).tables()
    damage(tables.subgraphs[0].tensors[1].sparsity)
    with pytest.raises(fuselet.Error, match=cause):
        fuselet.load(serialize(tables), backend=backend)
