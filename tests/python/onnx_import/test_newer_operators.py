"""Operators and attributes of opsets 26 to 29, beyond the cases of the onnx package's own suite."""

import numpy as np

import fuselet
from onnx_import.builder import Const, single
from onnx_import.harness import BACKENDS, check, check_refused, each, repeat, specification


def newest(op, *operands, **attributes):
    return single(op, *operands, opset=29, **attributes)


@repeat(12)
def test_linear_attention(cases):
    batch, tokens, heads, group, key_width, value_width = cases.shape(6, 3)
    rule = cases.choice(["linear", "gated", "delta", "gated_delta"])

    def packed(columns, high=1):
        return cases.array([batch, tokens, columns], low=-1, high=high)

    operands = [packed(heads * group * key_width), packed(heads * key_width)]
    operands += [packed(heads * value_width), cases.array([batch, heads, key_width, value_width])]
    operands.append(packed(heads * cases.choice([1, key_width]), 0) if "gated" in rule else None)
    operands.append(packed(cases.choice([1, heads])) if "delta" in rule else None)
    attributes = {"q_num_heads": heads * group, "kv_num_heads": heads, "update_rule": rule}
    check(newest("LinearAttention", *operands, outputs=2, **attributes), specification)


@repeat(8)
def test_a_causal_convolution(cases):
    batch, channels, length, size, dilation = cases.shape(5, 4)
    operands = [cases.array([batch, channels, length]), Const(cases.array([channels, 1, size]))]
    operands += [cases.array([channels]), cases.array([batch, channels, (size - 1) * dilation])]
    attributes = {"dilation": dilation, "activation": cases.choice(["none", "silu"])}
    check(newest("CausalConvWithState", *operands, outputs=2, **attributes), specification)


@repeat(6)
def test_a_grouped_product(cases):
    tokens, depth, columns, groups, selected = cases.shape(5)
    x, weights = cases.array([tokens, depth]), cases.array([groups, depth, columns])
    chosen = cases.array([tokens, selected], "int64", 0, groups)
    expected = np.einsum("mk,mskn->msn", x, weights[chosen])
    check(newest("GroupedMatMul", x, cases.fed_or_stored(weights), chosen), [expected])
    check_refused(newest("GroupedMatMul", x, weights, chosen + groups), "index")


@repeat(6)
def test_products_and_exponentials_along_an_axis(cases):
    x = cases.array(cases.shape())
    axis = cases.axis(x.ndim)
    check(newest("CumProd", x, Const(axis)), [np.cumprod(x, axis)])
    check(newest("LogCumSumExp", x * 50, axis=axis), [np.logaddexp.accumulate(x * 50, axis)])


@each(("op", "function"), ("Log1p", np.log1p), ("Expm1", np.expm1))
def test_small_results_keep_their_precision(op, function):
    sizes = np.geomspace(1e-30, 0.99, 4000)
    x = np.concatenate([-sizes, sizes, sizes * 80]).astype(np.float32)
    model = newest(op, x)
    for backend in BACKENDS:
        (got,) = fuselet.load(model.bytes(), backend=backend).run(model.feeds).values()
        np.testing.assert_allclose(got, function(x.astype(float)), rtol=1e-6)


@repeat(8)
def test_codes_are_packed_and_unpacked(cases):
    radix, size = cases.choice([(2, 1), (3, 5), (8, 1), (7, 9), (256, 1)])
    codes = cases.array(cases.shape(2, 23), "uint8", 0, radix)
    attributes = {"radix": radix, "group_size": size, "axis": cases.axis(2)}
    packing = newest("Pack", codes, output_type=cases.choice([2, 12]), **attributes)
    (words,) = specification(packing)
    check(packing, [words])
    check(newest("Unpack", words, Const(codes.shape[attributes["axis"]]), **attributes), [codes])
