"""The composites and the narrow weights of TFLite's language models."""

import pytest

import fuselet
from tflite.builder import Model, Op, constant, ints, options, result, single
from tflite.harness import check, run_litert, seeds
from tflite.test_weights import hybrid_operands, packed, uneven


class Decomposition:
    """The subgraph that defines a composite, written operator by operator."""

    def __init__(self):
        self.ops = []

    def __call__(self, name, *inputs, table=None):
        self.ops.append(Op(name, list(inputs), [result()], table))
        return self.ops[-1].outputs[0]

    def check(self, name, inputs, kernel):
        body = Model(self.ops, inputs=inputs)
        table = options("StableHLOComposite", name=name, decompositionSubgraphIndex=body)
        model = single("STABLEHLO_COMPOSITE", inputs, result(), table)
        check(model, expected=run_litert(body))
        kernels = [step.kernel for step in fuselet.load(model.bytes(), strict=True).plan()]
        assert [each for each in kernels if kernel in each], kernels


@pytest.mark.parametrize("repeats_by", ["BROADCAST_TO", "TILE"])
def test_scaled_dot_product_attention(draw, repeats_by):
    op, tokens, keys = Decomposition(), 5, 9
    inputs = [
        draw.tensor("float32", [1, *shape])
        for shape in ([tokens, 4, 8], [keys, 2, 8], [keys, 2, 8], [1, tokens, keys])
    ]

    def matrices(x, count, is_shared):
        x = op("TRANSPOSE", x, ints([0, 2, 1, 3]))
        if is_shared:
            x = op("RESHAPE", x, ints([1, 2, 1, count, 8]))
            x = op(
                repeats_by,
                x,
                ints([1, 1, 2, 1, 1] if repeats_by == "TILE" else [1, 2, 2, count, 8]),
            )
        return op("RESHAPE", x, ints([4, count, 8]))

    queries = matrices(op("MUL", inputs[0], constant(8**-0.5, "f")), tokens, False)
    scores = op(
        "BATCH_MATMUL",
        queries,
        matrices(inputs[1], keys, True),
        table=options("BatchMatMul", adjY=True),
    )
    scores = op("ADD", op("RESHAPE", scores, ints([1, 4, tokens, keys])), inputs[3])
    weights = op(
        "RESHAPE", op("SOFTMAX", scores, table=options("Softmax", beta=1)), ints([4, tokens, keys])
    )
    y = op("BATCH_MATMUL", weights, matrices(inputs[2], keys, True), table=options("BatchMatMul"))
    op("TRANSPOSE", op("RESHAPE", y, ints([1, 4, tokens, 8])), ints([0, 2, 1, 3]))
    op.check("odml.scaled_dot_product_attention", inputs, "attention_f32")


@pytest.mark.parametrize("keeps_axis", [False, True])
def test_rms_norm(draw, keeps_axis):
    op, x = Decomposition(), draw.tensor("float32", [1, 5, 24])
    sums = op("SUM", op("MUL", x, x), ints([2]), table=options("Reducer", keepDims=keeps_axis))
    mean = op("MUL", sums, constant(1 / 24, "f"))
    if not keeps_axis:
        mean = op("RESHAPE", mean, ints([1, 5, 1]))
    scaled = op("MUL", x, op("RSQRT", op("ADD", mean, constant(1e-6, "f"))))
    op("MUL", scaled, constant(draw.rng.uniform(0, 2, 24), "f"))
    op.check("odml.rms_norm", [x], "rms_normalize")


@pytest.mark.parametrize("asymmetric", [False, True])
@seeds(3)
def test_int4_weights_with_a_dynamic_range_stay_packed(draw, asymmetric):
    x = uneven(draw, [draw.choice(1, 2, 9), 2 * draw.integer(20, 50)])
    weights, bias = hybrid_operands(draw, [draw.integer(8, 35), x.data.shape[1]], 0, True)
    weights.data //= 16
    table = options("FullyConnected", asymmetricQuantizeInputs=asymmetric)
    whole = single("FULLY_CONNECTED", [x, weights, bias], result(), table)
    expected = run_litert(whole)
    model = single("FULLY_CONNECTED", [x, packed(weights, "INT4", 4), bias], result(), table)
    check(model, expected=expected, tolerance=1e-4)
    assert "gemm_q4_i8" in " ".join(step.kernel for step in fuselet.load(model.bytes()).plan())
