"""The fused operators of ONNX Runtime's own domain."""

import numpy as np

from onnx_import.builder import Const, single
from onnx_import.harness import check, check_refused, each, repeat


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


@each(
    ("activation", "parameters"),
    ("Elu", {"alpha": 0.7}),
    ("Selu", {"alpha": 1.2, "gamma": 0.9}),
    ("Softplus", {}),
    ("Softsign", {}),
    ("ThresholdedRelu", {"alpha": 0.1}),
    ("ScaledTanh", {"alpha": 1.5, "beta": 0.4}),
    ("ParametricSoftplus", {"alpha": 1.5, "beta": 0.4}),
)
def test_an_activation_that_only_gemm_takes(cases, activation, parameters):
    named = {f"activation_{name}": value for name, value in parameters.items()}
    operands = [small(cases, 5, 4), Const(small(cases, 4, 3)), Const(small(cases, 3))]
    check(microsoft("FusedGemm", *operands, activation=activation, **named))


def test_a_beta_of_0_leaves_the_addend_out():
    one = np.float32([[1]])
    check(
        microsoft("FusedGemm", one, one, np.float32([np.nan]), activation="Relu", beta=0.0), [one]
    )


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
    check(microsoft(op, *operands, outputs=4, epsilon=1e-5))


def test_the_embedding_layer_of_bert(cases):
    tokens, segments = (cases.array([2, 4], "int32", 0, high) for high in (9, 2))
    tables = [Const(cases.array(shape)) for shape in ([9, 8], [6, 8], [2, 8], [8], [8])]
    mask = np.int32([[1, 1, 1, 0], [1, 2, 0, 1]])
    check(microsoft("EmbedLayerNormalization", tokens, segments, *tables, mask, outputs=3))


def test_a_negative_token_is_refused(cases):
    words, places, gain, bias = (Const(cases.array(shape)) for shape in ([9, 8], [6, 8], [8], [8]))
    operands = np.int32([[-1]]), None, words, places, None, gain, bias
    check_refused(microsoft("EmbedLayerNormalization", *operands, outputs=2), "-1 is negative")


@each("columns", [], [5])
def test_quantised_products_with_float_results(cases, columns):
    weights = Const(cases.bytes_of([7, 5], "uint8"))
    scale = Const(cases.array(columns, low=0.01, high=0.02))
    zero, bias = Const(cases.bytes_of(columns, "uint8")), Const(cases.array([5]))
    check(microsoft("DynamicQuantizeMatMul", cases.array([2, 3, 7]), weights, scale, zero, bias))
    operands = [cases.bytes_of([2, 3, 7], "uint8"), weights, np.float32(0.1), scale]
    check(microsoft("MatMulIntegerToFloat", *operands, np.uint8(99), zero, bias))


@each("a_shape", [], [4], [1, 4], [4, 1], [2, 4, 1])
@each("b_shape", [], [4], [1, 4], [4, 1])
@each("has_bias", False, True)
def test_the_scales_of_a_product_are_told_apart_by_their_shapes(cases, a_shape, b_shape, has_bias):
    a, weights = cases.bytes_of([2, 4, 7], "uint8"), Const(cases.bytes_of([7, 4], "uint8"))
    scales = [cases.fed_or_stored(cases.array(s, low=0.01, high=0.1)) for s in (a_shape, b_shape)]
    rest = [np.uint8(99), Const(128, "uint8"), Const(cases.array([4])) if has_bias else None]
    check(microsoft("MatMulIntegerToFloat", a, weights, *scales, *rest))


@each("bits", 2, 4, 8)
@each("has_zeros", False, True)
def test_weights_in_blocks(cases, bits, has_zeros):
    operands = [cases.array([2, 40]), Const(cases.bytes_of([5, 3, 2 * bits], "uint8"))]
    operands.append(Const(small(cases, 5, 3)))
    if has_zeros:
        operands.append(Const(cases.bytes_of([5, -(-3 * bits // 8)], "uint8")))
    check(microsoft("MatMulNBits", *operands, K=40, N=5, bits=bits, block_size=16))


def test_weights_that_are_packed_for_a_gpu_are_refused(cases):
    operands = cases.array([2, 16]), Const(cases.bytes_of([5, 1, 8], "uint8")), small(cases, 5, 1)
    model = microsoft("MatMulNBits", *operands, K=16, N=5, block_size=16, weight_prepacked=1)
    check_refused(model, "weight_prepacked")


def test_quantised_where(cases):
    def parameters():
        return [Const(cases.uniform(0.05, 0.1), "float32"), Const(cases.randint(99, 150), "uint8")]

    sides = [each for _ in range(2) for each in (cases.bytes_of([9], "uint8"), *parameters())]
    check(microsoft("QLinearWhere", cases.array([9], "bool"), *sides, *parameters()), steps=1)
