"""What no rule reads is refused by name, and what cannot change a result is accepted."""

import numpy as np
import onnx
import pytest
from onnx import helper

import fuselet
from onnx_import.builder import Const, single
from onnx_import.harness import NEWEST_OPSET, check, check_refused, each
from onnx_import.test_control_flow import FUNCTION, Text

IMAGE = np.arange(16, dtype="float32").reshape(1, 1, 4, 4)
SCALES = Const([1, 1, 2, 2], "float32")
STRINGS = {"value_string", "value_strings"}


def missing(op, inputs=0, opset=NEWEST_OPSET, **attributes):
    """What `inspect` reports of a node whose inputs have no known shape."""
    model = single(op, *["x"] * inputs, opset=opset, **attributes)
    model.graph.input.append(helper.make_tensor_value_info("x", onnx.TensorProto.FLOAT, None))
    try:
        return " ".join(fuselet.inspect(model.bytes()).missing)
    except fuselet.Error as error:
        return str(error)


def supported_schemas():
    """Each version of each operator that some opset from 7 to the newest selects."""
    found = {}
    for name in {schema.name for schema in onnx.defs.get_all_schemas() if not schema.domain}:
        if missing(name) == name:
            continue
        for opset in range(7, NEWEST_OPSET + 1):
            if onnx.defs.has(name, opset):
                schema = onnx.defs.get_schema(name, opset)
                found[name, schema.since_version] = schema, opset
    assert len(found) > 400
    return found.values()


def test_every_attribute_and_input_of_every_opset_is_known():
    for schema, opset in supported_schemas():
        attributes = dict.fromkeys(set(schema.attributes) - STRINGS, 0)
        report = missing(schema.name, min(schema.max_input, 12), opset, **attributes)
        # A sequence cannot be the model's output.
        is_known = "sequence_lens" in report or report.startswith('output "y0_0": the type "seq')
        assert "is not supported" not in report or is_known, (schema.name, opset)


def test_every_operator_refuses_an_unknown_attribute_and_a_further_input_at_load():
    for schema, opset in supported_schemas():
        assert "attribute novelty is not supported" in missing(schema.name, 0, opset, novelty=0)
        if schema.max_input < 12:
            assert '("x") is not supported' in missing(schema.name, 12, opset)


@each(
    ("op", "operands", "attributes", "message"),
    ("Conv", [IMAGE, IMAGE], {"ceil_mode": 1}, "attribute ceil_mode"),
    ("SpaceToDepth", [IMAGE], {"blocksize": 2, "order": "CRD"}, "attribute order"),
    ("ReduceSum", [IMAGE, [1]], {"axes": [2]}, "attribute axes"),
    ("Clip", [IMAGE, Const(1, "float32")], {"min": 2.0}, "attribute min"),
    ("Constant", [], {"value_int": 1, "value_float": 2.0}, "attribute value_int"),
    ("Constant", [], {"value_string": "a"}, "attribute value_string"),
    ("Resize", [IMAGE, SCALES], {"opset": 10, "nearest_mode": "ceil"}, "attribute nearest_mode"),
    ("Resize", [IMAGE, SCALES, SCALES], {"opset": 10}, r'input 2 \("c1"\)'),
    ("Relu", [IMAGE, None, IMAGE], {}, r'input 2 \("x1"\)'),
    ("MaxPool", [IMAGE], {"kernel_shape": [1, 1], "outputs": 3}, "no output 2"),
)
def test_what_a_rule_leaves_unread_is_named(op, operands, attributes, message):
    check_refused(single(op, *operands, **attributes), message)


def test_an_attribute_has_one_value():
    model = single("Softmax", IMAGE, axis=1)
    model.graph.node[0].attribute.append(helper.make_attribute("axis", 2))
    check_refused(model, "attribute axis is given twice")
    model = single("Softmax", IMAGE, axis=1)
    model.graph.node[0].attribute[0].ref_attr_name = "outer"
    check_refused(model, 'attribute axis refers to "outer"')


def test_control_flow_reads_all_of_its_attributes():
    source = """g (float[2] x) => (float[2] y) {
        y = Scan<num_scan_inputs = 1, directions = [1],
                 body = b (float v) => (float w) { w = Neg(v) }>(x)
    }"""
    check_refused(Text(source, x=np.float32([1, 2])), "attribute directions is not supported")


def test_a_branch_that_is_not_taken_is_checked_too():
    source = """g (bool c, float x) => (float y) {
        y = If(c) <then_branch = t () => (float s) { s = Neg(x) },
                   else_branch = e () => (float s) { s = Abs<novelty = 1>(x) }>
    }"""
    with pytest.raises(fuselet.Error, match="attribute novelty is not supported"):
        fuselet.load(Text(source).bytes())


def test_a_call_may_pass_only_the_attributes_of_its_function():
    def call(name):
        main = f"g (float x) => (float y) {{ y = local.F<{name} = 1>(x) }}"
        return Text(f"{main} {FUNCTION} F <spare> (v) => (r) {{ r = Neg(v) }}", x=np.float32(2))

    check(call("spare"), [np.float32(-2)])
    check_refused(call("novelty"), "its function has no attribute novelty")


@each(
    ("op", "operands", "attributes"),
    ("Relu", [IMAGE], {"__note": "of a tool"}),
    ("Dropout", [IMAGE, Const(0.5, "float32")], {"seed": 3}),
    ("Dropout", [IMAGE], {"ratio": 0.9, "opset": 10}),
    ("Pad", [IMAGE, [0, 0, 1, 1] * 2, Const(9, "float32")], {"mode": "edge"}),
    ("Resize", [IMAGE, Const([0.5] * 8, "float32"), SCALES], {"cubic_coeff_a": -0.5}),
    ("MaxPool", [IMAGE], {"kernel_shape": [2, 2], "storage_order": 1}),
    ("ReduceSum", [IMAGE, [2]], {"noop_with_empty_axes": 1}),
    ("BatchNormalization", [IMAGE, *[Const([2], "float32")] * 4], {"momentum": 0.5}),
)
def test_what_cannot_change_the_result_is_accepted(op, operands, attributes):
    check(single(op, *operands, **attributes))


def test_inputs_that_are_left_out_do_not_count():
    check(single("Neg", IMAGE, None, None), [-IMAGE])


def test_pads_beside_auto_pad_must_be_zeros_or_agree():
    def pool(**pads):
        return single("MaxPool", IMAGE, kernel_shape=[2, 2], auto_pad="SAME_UPPER", **pads)

    expected = [np.pad(IMAGE[..., 1:, 1:], [(0, 0), (0, 0), (0, 1), (0, 1)], "edge")]
    check(pool(pads=[0, 0, 0, 0]), expected)
    check(pool(pads=[0, 0, 1, 1]), expected)
    check_refused(pool(pads=[1, 1, 0, 0]), r"pads \[1, 1, 0, 0\] contradicts auto_pad")
