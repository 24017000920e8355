"""The onnx package's own tests of single operators. Each gives its expected outputs or is refused
for a known cause, and none gives a wrong answer."""

import copy
import re
import warnings

import numpy as np
import onnx
import pytest
from onnx import TensorProto, numpy_helper
from onnx.backend.test.case.node import collect_testcases

import fuselet
from onnx_import.harness import BACKENDS

with warnings.catch_warnings():
    # Some cases overflow on purpose as they compute what they expect.
    warnings.simplefilter("ignore")
    CASES = {case.name: case for case in collect_testcases()}

WRONG_EXPECTATIONS = {
    "test_averagepool_3d_dilations_large_count_include_pad_is_1_ceil_mode_is_True": (
        "It counts as padding the cells by which ceil_mode overhangs the input, though the node "
        "has no pads. ONNX Runtime divides as we do."
    ),
    **dict.fromkeys(
        ["test_dft_inverse", "test_dft_inverse_opset19"],
        "It expects float32's rounding noise, 1.9e-7, where the exact result is 0.",
    ),
}

KNOWN_REFUSALS = "|".join(
    [
        "operators that are not supported",
        r"element type (string|float[468]e\w+|u?int[24]) is not supported",
        'type "(sequence|optional)" is not supported',
        "training_mode",
        'format "gguf:iq[123]_',
    ]
)


def standard_opset(model):
    return next((opset for opset in model.opset_import if not opset.domain), None)


def array(value):
    return numpy_helper.to_array(value) if isinstance(value, TensorProto) else np.asarray(value)


def refusal_of(case, proto, backend):
    """The message if the model is refused. If it runs, it must give what the case expects."""
    for inputs, expected in case.data_sets:
        try:
            model = fuselet.load(proto.SerializeToString(), backend=backend, threads=1)
            names = [info.name for info in model.inputs]
            outputs = model.run(dict(zip(names, map(array, inputs), strict=True)))
        except fuselet.Error as error:
            return str(error)
        for got, want in zip(outputs.values(), map(array, expected), strict=True):
            if "bernoulli" in case.name:
                # It expects NumPy's own draws. `test_draws` tests the distribution.
                assert (got.dtype, got.shape) == (want.dtype, want.shape)
                assert np.isin(got, [0, 1]).all()
                continue
            rtol = case.rtol if want.dtype.kind == "f" else 0
            if want.dtype.name == "bfloat16":
                # As ONNX's own runner compares them.
                assert got.dtype == want.dtype
                got, want, rtol = got.astype(float), want.astype(float), max(case.rtol, 2**-6)
            np.testing.assert_allclose(
                got, want, rtol=rtol, atol=case.atol, strict=True, err_msg=f"{case.name}, {backend}"
            )
    return None


def test_most_of_the_suite_is_supported():
    assert set(WRONG_EXPECTATIONS) <= set(CASES)
    models = (case.model.SerializeToString() for case in CASES.values())
    assert sum(not fuselet.inspect(model).missing for model in models) >= 1840


@pytest.mark.parametrize("name", CASES)
def test_a_node_gives_the_expected_outputs_or_is_refused(name, request):
    if reason := WRONG_EXPECTATIONS.get(name):
        request.applymarker(pytest.mark.xfail(reason=reason, raises=AssertionError, strict=True))
    for backend in BACKENDS:
        refusal = refusal_of(CASES[name], CASES[name].model, backend)
        assert refusal is None or re.search(KNOWN_REFUSALS, refusal)


def test_an_attribute_that_holds_its_default_changes_nothing():
    compared = 0
    for name, case in CASES.items():
        opset = standard_opset(case.model)
        if name in WRONG_EXPECTATIONS or opset is None or len(case.model.graph.node) != 1:
            continue
        if refusal_of(case, case.model, "cpu"):
            continue
        model = copy.deepcopy(case.model)
        (node,) = model.graph.node
        given = {attribute.name for attribute in node.attribute}
        for key, declared in onnx.defs.get_schema(node.op_type, opset.version).attributes.items():
            if key not in given and declared.default_value.type:
                node.attribute.append(declared.default_value)
        assert refusal_of(case, model, "cpu") is None, name
        compared += 1
    assert compared >= 900
