"""Our delegate in the real LiteRT. The tests of each operator run it too, through `check`."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter

import fuselet
from oracle.engines import our_delegate
from test_compat import accumulator, assert_same, resize
from tflite.builder import Model, Op, Tensor, constant, options, single
from tflite.harness import invoke

X = np.float32([[1, -2, 3]])


def delegated(content, **settings):
    host = Interpreter(model_content=content, experimental_delegates=[our_delegate(**settings)])
    host.allocate_tensors()
    return host


def dense(x, weights, y):
    return Op("FULLY_CONNECTED", [x, weights, None], [y], options("FullyConnected"))


def test_inputs_are_resized_as_without_it():
    class Engine:
        @staticmethod
        def Interpreter(*arguments, **keywords):
            return Interpreter(*arguments, **keywords, experimental_delegates=[our_delegate()])

    x, y = Tensor(X, fields={"shapeSignature": [-1, 3]}), Tensor(X[:, :2])
    content = Model([dense(x, constant([[1, 2, 3], [4, 5, -6]], "f"), y)]).bytes()
    plain = type("Plain", (), {"Interpreter": Interpreter})
    assert_same(list(resize(Engine, content)), list(resize(plain, content)))


def test_an_output_whose_shape_depends_on_the_data_feeds_the_host():
    x, found, padded = Tensor(X), Tensor(np.zeros((1, 2), "int64")), Tensor(np.zeros((), "int64"))
    pad = options(
        "StablehloPad", edgePaddingLow=[1, 0], edgePaddingHigh=[0, 0], interiorPadding=[0, 0]
    )
    model = Model(
        [
            Op("WHERE", [x], [found]),
            Op("STABLEHLO_PAD", [found, constant(9, "int64")], [padded], pad),
        ]
    )
    host = delegated(model.bytes())
    for values in [[1, 0, 0]], [[1, 2, 3]], [[0, 5, 5]]:
        x.data = np.float32(values)
        assert invoke(host, model)[0].tolist() == [[9, 9], *np.argwhere(values).tolist()]


def test_a_graph_is_split_and_each_part_has_its_weights(capfd):
    x, a, b, weights, y = (Tensor(np.zeros(s, "f")) for s in [(1, 3)] * 3 + [(3, 3), (1, 3)])
    matrix = np.arange(9.0).reshape(3, 3)
    ops = [
        Op("DEQUANTIZE", [constant(matrix, "float16")], [weights]),
        dense(x, weights, a),
        Op("STABLEHLO_PAD", [a, constant(0, "f")], [b], pad_nothing()),
        dense(b, weights, y),
    ]
    model, x.data = Model(ops), X
    (result,) = invoke(delegated(model.bytes(), log="true"), model)
    np.testing.assert_allclose(result, X @ matrix.T @ matrix.T)
    log = capfd.readouterr().err
    assert "takes 3 of 4 nodes" in log
    assert "(STABLEHLO_PAD): " in log


def pad_nothing():
    zeros = [0, 0]
    return options(
        "StablehloPad", edgePaddingLow=zeros, edgePaddingHigh=zeros, interiorPadding=zeros
    )


def test_an_operator_that_neither_engine_has_is_named(capfd):
    with pytest.raises(RuntimeError, match="Mine"):
        model = single("Mine", [Tensor(X)], Tensor(X))
        invoke(delegated(model.bytes(), log=1), model)
    assert "CUSTOM:Mine is not supported" in capfd.readouterr().err


def test_the_host_keeps_resource_variables():
    content = accumulator()
    host, alone = delegated(content), fuselet.load(content)
    for _ in range(3):
        host.set_tensor(host.get_input_details()[0]["index"], X)
        host.invoke()
        (expected,) = alone.run({alone.inputs[0].name: X}).values()
        assert_same(host.get_tensor(host.get_output_details()[0]["index"]), expected)


def test_a_failed_run_is_the_host_s_error_and_the_interpreter_goes_on():
    index = Tensor(np.int32([7]))
    model = single("GATHER", [Tensor(X[0]), index], Tensor(X[0, :1]), options("Gather"))
    host = delegated(model.bytes())
    with pytest.raises(RuntimeError, match=r"Fuselet: .*\(GATHER\)"):
        invoke(host, model)
    index.data = np.int32([2])
    assert invoke(host, model)[0].tolist() == [3]


@pytest.mark.parametrize("option", [{"backend": "gpu"}, {"threads": -1}, {"backends": "CpuAcc"}])
def test_a_wrong_option_is_named(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        our_delegate(**option)


def test_many_interpreters_share_one_delegate():
    delegate, model = our_delegate(), single("ABS", [Tensor(X)], Tensor(X))
    for threads in [1, 2, 3] * 20:
        host = Interpreter(
            model_content=model.bytes(), experimental_delegates=[delegate], num_threads=threads
        )
        host.allocate_tensors()
        assert invoke(host, model)[0].tolist() == [[1, 2, 3]]
