"""ConvTranspose."""

import numpy as np

import fuselet
from onnx_import.builder import Builder, Const, single
from onnx_import.harness import check, check_refused, each, repeat, specification
from onnx_import.test_quantization import parameters, quantized


def layer(cases, rank):
    """The shapes of an input and its weights, and the attributes."""
    groups, depth, filters = cases.shape(3, 3)
    sizes, strides = cases.shape(rank, 5), cases.shape(rank, 4)
    attributes = {
        "group": groups,
        "strides": strides,
        "dilations": [cases.choice([1, 1, 2, 3, 4]) for _ in sizes],
        "pads": [cases.randint(0, size // 2) for size in sizes * 2],
        "output_padding": [cases.randrange(stride) for stride in strides],
    }
    image = [cases.randint(2, 5) for _ in sizes]
    channels = groups * depth
    return [cases.randint(1, 2), channels, *image], [channels, filters, *sizes], attributes


@repeat(20)
@each("rank", 1, 2, 3)
def test_any_window(cases, rank):
    x, weights, attributes = layer(cases, rank)
    bias = cases.fed_or_stored(cases.array([weights[1] * attributes["group"]]))
    operands = cases.array(x), cases.fed_or_stored(cases.array(weights)), cases.choice([bias, None])
    check(single("ConvTranspose", *operands, **attributes))


@repeat(5)
@each("auto_pad", "VALID", "SAME_UPPER", "SAME_LOWER")
def test_automatic_padding(cases, auto_pad):
    weights = Const(cases.array([2, 3, cases.randint(3, 5), cases.randint(3, 5)]))
    x = cases.array([1, 2, *cases.shape(2)])
    check(single("ConvTranspose", x, weights, strides=cases.shape(2, 3), auto_pad=auto_pad))


def test_same_padding_multiplies_the_extent_by_a_stride_beyond_the_window():
    x, weights = np.float32([[[1, 2]]]), Const([[[1, 10]]], "float32")
    model = single("ConvTranspose", x, weights, strides=[3], auto_pad="SAME_UPPER")
    check(model, [np.float32([[[1, 10, 0, 2, 20, 0]]])])


@each("extent", 7, 8, 9, 10)
def test_an_output_shape_sets_the_padding(cases, extent):
    operands = cases.array([1, 2, 4, 4]), Const(cases.array([2, 3, 3, 3]))
    check(single("ConvTranspose", *operands, strides=[2, 2], output_shape=[extent, 9]))


def test_padding_may_crop_more_than_a_window(cases):
    operands = cases.array([1, 2, 9]), Const(cases.array([2, 3, 3]))
    check(single("ConvTranspose", *operands, strides=[2], pads=[7, 5]), specification)


@repeat(10)
@each("dtype", "int8", "uint8")
def test_between_quantized_values_it_multiplies_integers(cases, dtype):
    x_shape, weight_shape, attributes = layer(cases, 2)
    x = quantized(cases, x_shape, dtype)
    scale, _ = parameters(cases, dtype, 0.003, cases.choice([[], [weight_shape[1]]]))
    zero_point = Const(np.full(scale.value.shape, 0 if dtype == "int8" else 125, dtype))
    channels = weight_shape[1] * attributes["group"]
    bias_scale = Const(np.resize(x[1].value * scale.value, channels))
    model = Builder()
    real = [
        model.add("DequantizeLinear", *x),
        model.add(
            "DequantizeLinear", Const(cases.bytes_of(weight_shape, dtype)), scale, zero_point
        ),
        model.add(
            "DequantizeLinear",
            Const(cases.array([channels], "int32", -5000, 5000)),
            bias_scale,
            axis=0,
        ),
    ]
    y = model.add("ConvTranspose", *real, **attributes)
    model.add("QuantizeLinear", model.add("Relu", y), *parameters(cases, dtype, 0.03))
    check(model, steps=1)
    plan = fuselet.load(model.bytes(), strict=True).plan()
    assert [step.kernel for step in plan if "f32" in step.kernel] == []


def test_weights_that_do_not_fit_are_refused(cases):
    x = cases.array([1, 4, 3, 3])
    check_refused(single("ConvTranspose", x, cases.array([3, 1, 2, 2])), "3 input channels")
    check_refused(single("ConvTranspose", x, cases.array([4, 1, 2, 2]), group=3), "3 groups")
    check_refused(
        single("ConvTranspose", x, cases.array([4, 1, 2, 2]), pads=[9] * 4), "cannot give"
    )


def test_an_extent_that_overflows_is_refused(cases):
    x, weights = np.zeros([0, 1, 2**33], "float32"), cases.array([1, 1, 1])
    model = single("ConvTranspose", x, weights, strides=[2**30], auto_pad="SAME_UPPER")
    check_refused(model, "too large")
