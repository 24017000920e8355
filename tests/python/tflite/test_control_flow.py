"""Branches, loops, calls, resource variables and signatures."""

import contextlib

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema

import fuselet
from tflite.builder import Model, Op, Tensor, constant, ints, options, serialize, single
from tflite.harness import BACKENDS, check, check_stateful, litert


def floats(*values):
    return Tensor(np.float32(values or (0, 0, 0)))


def integer(value=0):
    return Tensor(np.int32([value]))


def truth(value=False):
    return Tensor(np.array([value]))


def resource():
    return Tensor(np.int32(0), fields={"type": schema.TensorType.RESOURCE})


def handle(name):
    return Op("VAR_HANDLE", [], [resource()], options("VarHandle", container="", sharedName=name))


def binary(name):
    return single(name, [floats(), floats()], floats())


def branch(condition, arguments, outputs, then, otherwise):
    table = options("If", thenSubgraphIndex=then, elseSubgraphIndex=otherwise)
    return Op("IF", [condition, *arguments], outputs, table)


def loop(count, arguments, body):
    """Runs `count` times. `body` takes tensors like the arguments, and gives operators and the
    next values."""

    def alike():
        return [integer(), integer(), *(Tensor(t.data, fields=t.fields) for t in arguments)]

    tested, own, following = alike(), alike(), integer()
    ops, results = body(*own[2:])
    step = Op("ADD", [own[0], ints([1])], [following])
    table = options(
        "While",
        condSubgraphIndex=Model([Op("LESS", tested[:2], [truth()])], inputs=tested),
        bodySubgraphIndex=Model([step, *ops], [following, own[1], *results], own),
    )
    return Op("WHILE", [ints([0]), count, *arguments], alike(), table)


def apply(name, *inputs, table=None):
    """A body of one operator."""
    op = Op(name, list(inputs), [Tensor(inputs[0].data)], table)
    return [op], op.outputs


def accumulate(variable, x):
    """Operators that add `x` to a variable, and then the sum."""
    old, total = floats(), floats()
    ops = [Op("READ_VARIABLE", [variable], [old]), Op("ADD", [old, x], [total])]
    return [*ops, Op("ASSIGN_VARIABLE", [variable, total], [])], total


def set_up(**values):
    ops = []
    for name, value in values.items():
        ops.append(handle(name))
        ops.append(Op("ASSIGN_VARIABLE", [ops[-1].outputs[0], constant(value, np.float32)], []))
    return Op("CALL_ONCE", [], [], options("CallOnce", initSubgraphIndex=Model(ops)))


@pytest.mark.parametrize("backend", BACKENDS)
@pytest.mark.parametrize("computed", [False, True])
def test_each_run_takes_its_own_branch(backend, computed):
    x, y, flag, chosen = floats(1, 2, 3), floats(4, 5, 6), truth(), truth()
    ops = [Op("LOGICAL_NOT", [flag], [chosen])] * computed
    ops += [branch(chosen if computed else flag, [x, y], [floats()], binary("ADD"), binary("MUL"))]
    source = Model(ops)
    model = fuselet.load(source.bytes(), backend=backend)
    for value in (True, False, False, True):
        flag.data = np.array([value != computed])
        (got,) = model.run(source.feeds()).values()
        assert got.tolist() == ([5, 7, 9] if value else [4, 10, 18])


@pytest.mark.parametrize("value", [False, True])
def test_branches_may_give_their_input_a_constant_or_another_shape(value):
    a, b, joined = floats(), floats(), Tensor(np.zeros(6, np.float32))
    then = Model([], [a, constant([7, 8], np.float32)], [a])
    otherwise = Model(
        [Op("CONCATENATION", [b, b], [joined], options("Concatenation"))], [joined, b]
    )
    model = Model([branch(truth(value), [floats(1, 2, 3)], [floats(), floats()], then, otherwise)])
    expected = [[1, 2, 3], [7, 8]] if value else [[1, 2, 3, 1, 2, 3], [1, 2, 3]]
    check(model, expected=[np.float32(each) for each in expected])


@pytest.mark.parametrize("count", [0, 1, 2, 7])
def test_a_loop_may_swap_and_grow_its_values(count):
    def body(a, b, grown):
        (add,), (total,) = apply("ADD", a, b)
        (join,), (longer,) = apply("CONCATENATION", grown, a, table=options("Concatenation"))
        return [add, join], [total, a, longer]

    # LiteRT overwrites `a` before it passes it on.
    a, b, grown = (np.float32(each) for each in ([1, 2, 3], [0, 1, 0], [9]))
    model = Model([loop(integer(count), [Tensor(a), Tensor(b), Tensor(grown)], body)])
    for _ in range(count):
        a, b, grown = a + b, a, np.concatenate([grown, a])
    check(model, expected=[np.int32([count]), np.int32([count]), a, b, grown])


def test_loops_nest_and_hold_branches():
    def inner(x):
        positive, y = truth(), floats(0)
        halve, shift = (single(n, [floats(0), constant([3], "float32")], floats(0)) for n in pair)
        test = Op("GREATER", [x, constant([5], np.float32)], [positive])
        return [test, branch(positive, [x], [y], halve, shift)], [y]

    def outer(x):
        op = loop(ints([3]), [x], inner)
        return [op], op.outputs[2:]

    pair = ("DIV", "ADD")
    check(Model([loop(integer(4), [floats(1)], outer)]))


def test_a_loop_may_slice_by_its_counter():
    def body(at, total, rows):
        row = Op("SLICE", [rows, at, ints([1])], [floats(0)])
        (add,), (longer,) = apply("ADD", total, row.outputs[0])
        (step,), (following,) = apply("ADD", at, ints([1]))
        return [row, add, step], [following, longer, rows]

    check(Model([loop(integer(50), [integer(), floats(0), floats(*range(50))], body)]))


def test_weights_that_pass_through_a_loop_stay_constant(draw):
    def body(x, weights):
        ops, (y,) = apply("FULLY_CONNECTED", x, weights, None, table=options("FullyConnected"))
        return ops, [y, weights]

    weights = constant(draw.rng.uniform(-0.3, 0.3, (16, 16)), np.float32)
    source = Model([loop(integer(5), [draw.tensor("float32", [2, 16]), weights], body)])
    check(source)
    model = fuselet.load(source.bytes())
    model.run(source.feeds())
    (kernel,) = (step.kernel for step in model.plan() if "FULLY_CONNECTED" in step.nodes[0])
    outside = single("FULLY_CONNECTED", [source.inputs[1], weights], floats())
    assert kernel == fuselet.load(outside.bytes()).plan()[0].kernel


@pytest.mark.parametrize(
    ("name", "kind", "field"),
    [
        ("CALL", "Call", "subgraph"),
        ("STABLEHLO_COMPOSITE", "StableHLOComposite", "decompositionSubgraphIndex"),
    ],
)
def test_a_call_runs_its_subgraph(name, kind, field):
    table = options(kind, **{field: binary("SUB")})
    model = single(name, [floats(4, 4, 4), floats(1, 2, 3)], floats(), table)
    check(model, expected=[np.float32([3, 2, 1])])


@pytest.mark.parametrize("index", [-1, 0, 1, 2, 3, 4, 9])
def test_case(index):
    branches = [binary(name) for name in ("ADD", "MUL", "SUB", "DIV", "MAXIMUM")]
    table = options("StablehloCase", branchSubgraphIndices=branches)
    inputs = [Tensor(np.int32(index)), floats(1, 5, 3), floats(4, 2, 6)]
    check(single("STABLEHLO_CASE", inputs, floats(), table))


def test_variables_are_set_up_once_and_carry_over(draw):
    first, second = handle("first"), handle("second")
    ops, total = accumulate(first.outputs[0], floats(1, 2, 4))
    more, sums = accumulate(second.outputs[0], total)
    start = set_up(first=[1, 1, 1], second=[0, 5, 0])
    check_stateful(Model([start, first, second, *ops, *more], [ops[0].outputs[0], sums]), draw)


@pytest.mark.parametrize("passed", [False, True])
def test_a_loop_updates_a_variable_by_its_name_or_by_a_handle_that_it_is_passed(draw, passed):
    def body(x, given):
        own = handle("sum")
        return [own, *accumulate(given if passed else own.outputs[0], x)[0]], [x, given]

    variable, y = handle("sum"), floats()
    repeat = loop(integer(3), [floats(1, 2, 4), variable.outputs[0]], body)
    read = Op("READ_VARIABLE", [repeat.outputs[3] if passed else variable.outputs[0]], [y])
    model = Model([set_up(sum=[1, 0, 0]), variable, repeat, read])
    ours = fuselet.load(model.bytes())
    assert [ours.run(model.feeds())[model.name(y)].tolist() for _ in range(2)] == [
        [4, 6, 12],
        [7, 12, 24],
    ]


def test_only_the_branch_taken_assigns():
    variable, inner, x, flag, y = handle("sum"), handle("sum"), floats(), truth(), floats()
    adds = Model([inner, *accumulate(inner.outputs[0], x)[0]], [])
    choice = branch(flag, [floats(1, 2, 3)], [], adds, Model([], [], [floats()]))
    source = Model([variable, choice, Op("READ_VARIABLE", variable.outputs, [y])])
    model = fuselet.load(source.bytes())
    # A variable that nothing has assigned holds zeros.
    for value, count in [(False, 0), (True, 1), (False, 1), (True, 2)]:
        flag.data = np.array([value])
        assert model.run(source.feeds())[source.name(y)].tolist() == [count, 2 * count, 3 * count]


@pytest.fixture
def counter():
    """The main subgraph adds to a variable, and another scales it and subtracts from it."""
    start, variable, again = set_up(sum=[1, 1, 1]), handle("sum"), handle("sum")
    ops, total = accumulate(variable.outputs[0], Tensor(np.float32([1, 2, 3]), name="x"))
    main = Model([start, variable, *ops], [total])
    value, scaled, rest = floats(), floats(), floats()
    read = Op("READ_VARIABLE", again.outputs, [value])
    use = [Op("MUL", [value, floats()], [scaled]), Op("SUB", [scaled, floats()], [rest])]
    main.signatures = {"add": main, "peek": Model([start, again, read, *use], [value, rest])}
    return main


@pytest.mark.parametrize("backend", BACKENDS)
def test_signatures_have_their_own_names_and_share_the_variables(counter, backend):
    model, theirs = fuselet.load(counter.bytes(), backend=backend), litert(counter)
    assert [info.name for info in model.inputs] == ["x"]
    assert {
        name: [info.name for info in each.inputs + each.outputs]
        for name, each in model.signatures.items()
    } == {"add": ["in0", "out0"], "peek": ["in0", "in1", "out0", "out1"]}
    feeds = {"add": {"in0": np.float32([1, 2, 3])}}
    feeds["peek"] = {"in1": np.float32([1, 0, 2]), "in0": np.float32([2, 3, 4])}
    for name in ("peek", "add", "add", "peek", "add", "peek"):
        got = model.run(feeds[name], signature=name)
        np.testing.assert_equal(got, theirs.get_signature_runner(name)(**feeds[name]))
    model.run({"x": np.float32([1, 1, 1])})
    assert model.run(feeds["peek"], "peek")["out0"].tolist() == [5, 8, 11]
    model.reset()
    assert model.run(feeds["peek"], "peek")["out0"].tolist() == [1, 1, 1]


def test_an_unknown_signature_or_name_is_refused(counter):
    model = fuselet.load(counter.bytes())
    with pytest.raises(fuselet.Error, match='no signature named "sub"; it has "add", "peek"'):
        model.run({}, signature="sub")
    with pytest.raises(fuselet.Error, match="no input 'x'"):
        model.run({"x": np.zeros(3, np.float32)}, signature="add")


def test_the_commands_run_a_signature(counter, cli, tmp_path):
    path, x = tmp_path / "counter.tflite", tmp_path / "x.npy"
    path.write_bytes(counter.bytes())
    np.save(x, np.float32([2, 3, 4]))
    printed = cli("run", path, "--signature", "peek", "-i", f"in1={x}", "-i", x)
    assert "out0: float32" in printed
    assert "values 0 0 0" in printed
    assert "(SUB)" in cli("bench", path, "--signature", "peek", "--runs", 1, "--plan")
    assert '"add", "peek"' in cli.error("bench", path, "--signature", "sub")


def test_recursion_and_calls_that_do_not_fit_are_refused():
    for subgraph, cause in [
        (0, "call themselves"),
        (5, "no subgraph 5"),
        (binary("ADD"), "has 2 inputs and 1 outputs, but is called with 1 and 1"),
    ]:
        model = single("CALL", [floats()], floats(), options("Call", subgraph=subgraph))
        with pytest.raises(fuselet.Error, match=cause):
            fuselet.load(model.bytes())


def test_no_changed_index_does_worse_than_an_error(counter):
    tables, refused = counter.tables(), 0
    for graph in tables.subgraphs:
        for op in [graph, *graph.operators]:
            for side in ("inputs", "outputs"):
                whole = getattr(op, side)
                for changed in ([], whole[1:], *([*whole[:-1], i] for i in range(-1, 7))):
                    setattr(op, side, changed)
                    refused += 1
                    with contextlib.suppress(fuselet.Error):
                        fuselet.load(serialize(tables)).run(counter.feeds())
                        refused -= 1
                setattr(op, side, whole)
    assert refused > 100
