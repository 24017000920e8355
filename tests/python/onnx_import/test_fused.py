"""Attention, and the fused operators of ONNX Runtime's own domain."""

import numpy as np

from onnx_import.builder import Const, single
from onnx_import.harness import check, each, repeat


def microsoft(op, *operands, **attributes):
    return single(f"com.microsoft.{op}", *operands, **attributes)


def small(cases, *shape):
    return cases.array(shape, low=-1, high=1)


@each(
    ("op", "operands"),
    ("Gelu", 1),
    ("QuickGelu", 1),
    ("FastGelu", 1),
    ("FastGelu", 2),
    ("BiasGelu", 2),
)
def test_gelu(cases, op, operands):
    check(microsoft(op, *[cases.array([2, 3, 8]), Const(cases.array([8]))][:operands]))


@each(
    ("activation", "parameters"),
    ("Relu", None),
    ("Tanh", None),
    ("Sigmoid", None),
    ("LeakyRelu", [0.1]),
    ("HardSigmoid", [0.3, 0.4]),
    ("Clip", [0.0, 1.5]),
)
def test_a_product_with_its_activation(cases, activation, parameters):
    operands = [small(cases, 1, 2, 5, 5), Const(small(cases, 3, 2, 3, 3)), Const(small(cases, 3))]
    operands.append(small(cases, 1, 3, 3, 3))
    check(microsoft("FusedConv", *operands, activation=activation, activation_params=parameters))
    if activation != "Clip":
        named = dict(zip(["activation_alpha", "activation_beta"], parameters or [], strict=False))
        operands = [small(cases, 2, 4), Const(small(cases, 4, 3)), Const(small(cases, 3))]
        check(microsoft("FusedGemm", *operands, activation=activation, beta=0.5, **named))


@repeat(12)
def test_fused_matmul(cases):
    flags = {name: cases.coin() for name in ("transA", "transB", "transBatchA", "transBatchB")}
    check(
        microsoft("FusedMatMul", small(cases, 3, 3, 3), small(cases, 3, 3, 3), alpha=0.5, **flags)
    )


@each(("op", "parameters"), ("SkipLayerNormalization", 3), ("SkipSimplifiedLayerNormalization", 2))
def test_a_normalisation_with_its_residual(cases, op, parameters):
    operands = [cases.array([2, 3, 8]) for _ in range(2)]
    operands += [Const(cases.array([8])) for _ in range(parameters)]
    model = microsoft(op, *operands, outputs=4, epsilon=1e-5)
    model.graph.node[0].output[1:3] = ["", ""]
    for name in ("y0_0", "y0_3"):
        model.graph.output.add(name=name)
    check(model)


def test_the_embedding_layer_of_bert(cases):
    tokens, segments = (cases.array([2, 4], "int32", 0, high) for high in (9, 2))
    tables = [Const(cases.array(shape)) for shape in ([9, 8], [6, 8], [2, 8], [8], [8])]
    mask = np.int32([[1, 1, 1, 0], [1, 1, 0, 0]])
    check(microsoft("EmbedLayerNormalization", tokens, segments, *tables, mask, outputs=3))


MASKS = [None, np.int32([3, 2]), np.int32([4, 3, 1, 0]), np.int32([[1, 1, 0, 1], [1, 0, 0, 0]])]


@each("mask", *MASKS)
@each("past", 0, 1)
def test_attention_with_its_projection(cases, mask, past):
    operands = [small(cases, 2, 4 - past, 6), Const(small(cases, 6, 24)), Const(small(cases, 24))]
    operands += [mask, small(cases, 2, 2, 2, past, 4) if past else None]
    check(microsoft("Attention", *operands, num_heads=2, unidirectional=past, outputs=1 + past))


@each("mask", *MASKS[:2], MASKS[3])
def test_multi_head_attention(cases, mask):
    operands = [small(cases, 2, 3, 8), small(cases, 2, 4, 8), small(cases, 2, 4, 6)]
    operands += [Const(small(cases, 22)), mask, small(cases, 1, 2, 3, 4)]
    check(microsoft("MultiHeadAttention", *operands, num_heads=2))


@repeat(16)
def test_group_query_attention(cases):
    tokens, past = cases.choice([(4, 0), (1, 5), (3, 2)])
    lengths = [past + tokens - 1] + [past - 2] * (tokens == 1)
    batch = len(lengths)
    operands = [small(cases, batch, tokens, 16 * heads) for heads in (4, 2, 2)]
    if cases.coin():
        operands = [np.concatenate(operands, axis=2), None, None]
    operands += [small(cases, batch, 2, past, 16) for _ in range(2)]
    operands += [np.int32(lengths), np.int32(past + tokens)]
    attributes = {"softcap": cases.choice([0.0, 0.5]), "local_window_size": cases.choice([-1, 2])}
    if cases.coin():
        operands += [Const(small(cases, 8, 8)) for _ in range(2)]
        attributes |= {"do_rotary": 1, "rotary_interleaved": cases.coin()}
    attributes |= {"num_heads": 4, "kv_num_heads": 2, "outputs": 3}
    check(microsoft("GroupQueryAttention", *operands, **attributes))


def test_quantised_attention(cases):
    x, weights = cases.bytes_of([2, 4, 6], "uint8"), Const(cases.bytes_of([6, 24], "uint8"))
    scales = [Const(0.01, "float32"), Const(0.005, "float32")]
    zeros = [Const(120, "uint8"), Const(131, "uint8")]
    operands = [x, weights, Const(small(cases, 24)), *scales, MASKS[1], *zeros]
    check(microsoft("QAttention", *operands, num_heads=2))


@each("interleaved", 0, 1)
@each("positions", np.int64([2]), np.int64([[0, 5, 2], [1, 1, 4]]))
def test_rotary_embedding(cases, interleaved, positions):
    caches = [Const(small(cases, 6, 2)) for _ in range(2)]
    x = cases.array([2, 3, 8])
    check(microsoft("RotaryEmbedding", x, positions, *caches, interleaved=interleaved))


@each("columns", [], [5])
def test_quantised_products_with_float_results(cases, columns):
    weights = Const(cases.bytes_of([7, 5], "uint8"))
    scale = Const(cases.array(columns, low=0.01, high=0.02))
    zero, bias = Const(cases.bytes_of(columns, "uint8")), Const(cases.array([5]))
    check(microsoft("DynamicQuantizeMatMul", cases.array([2, 3, 7]), weights, scale, zero, bias))
    operands = [cases.bytes_of([2, 3, 7], "uint8"), weights, np.float32(0.1), scale]
    check(microsoft("MatMulIntegerToFloat", *operands, np.uint8(99), zero, bias))


@each("bits", 4, 8)
@each("has_zeros", False, True)
def test_weights_in_blocks(cases, bits, has_zeros):
    operands = [cases.array([2, 40]), Const(cases.bytes_of([5, 3, 2 * bits], "uint8"))]
    operands.append(Const(small(cases, 5, 3)))
    if has_zeros:
        operands.append(Const(cases.bytes_of([5, -(-3 * bits // 8)], "uint8")))
    check(microsoft("MatMulNBits", *operands, K=40, N=5, bits=bits, block_size=16))


def test_quantised_where(cases):
    def parameters():
        return [Const(cases.uniform(0.05, 0.1), "float32"), Const(cases.randint(99, 150), "uint8")]

    sides = [each for _ in range(2) for each in (cases.bytes_of([9], "uint8"), *parameters())]
    check(microsoft("QLinearWhere", cases.array([9], "bool"), *sides, *parameters()), steps=1)
