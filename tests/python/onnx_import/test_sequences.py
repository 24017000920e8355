"""Sequences and optional values inside a graph."""

import numpy as np
import pytest

import fuselet
from onnx_import.builder import Builder, Const
from onnx_import.harness import check, check_refused, each, repeat
from onnx_import.text import Text, check_in_turn


@repeat(24)
def test_a_split_is_changed_and_read_like_a_list(cases):
    model, x = Builder(), cases.array(cases.shape(), cases.choice(["float32", "float16", "int64"]))
    axis = cases.axis(x.ndim)
    extent = x.shape[axis]
    split = cases.choice([None, Const(1), Const(2), [0, 1, extent - 1]])
    parts = model.add("SplitToSequence", x, split, axis=axis)
    first = model.add("SequenceAt", parts, Const(0))
    parts = model.add("SequenceInsert", parts, first, cases.choice([None, np.array(-1), Const(1)]))
    parts = model.add("SequenceErase", parts, cases.choice([None, np.array(0), Const(-2)]))
    for name in (
        model.add("SequenceLength", parts),
        model.add("SequenceAt", parts, cases.fed_or_stored(cases.randint(-1, 0))),
        model.add("ConcatFromSequence", parts, axis=axis),
    ):
        model.graph.output.add(name=name)
    check(model)


@each("count", 3, 2000)
def test_unbind_and_stack_undo_each_other(cases, count):
    model, x = Builder(), cases.array([2, count, 5])
    parts = model.add("SplitToSequence", x, axis=1, keepdims=0)
    model.add("ConcatFromSequence", parts, axis=-1, new_axis=1)
    check(model, [np.moveaxis(x, 1, -1)])


def test_a_sequence_within_one_plan_costs_no_step(cases):
    model = Builder()
    parts = model.add("SplitToSequence", cases.array([3, 8]), keepdims=0)
    model.add("Add", *(model.add("SequenceAt", parts, Const(i)) for i in (0, -1)))
    assert len(fuselet.load(model.bytes()).plan()) == 1


GROWING = """g (float[N, 3] x, int64 trips) => (float[A, B] y, float[C, 3] middle)
    <int64[1] zero = {0}, int64[1] one = {1}, int64 back = {-2}> {
    none = SequenceEmpty()
    all = Loop(trips, "", none) <body = b (int64 i, bool c, so_far) => (bool more, longer) {
        more = Identity(c)
        end = Add(i, one)
        rows = Slice(x, zero, end, zero)
        longer = SequenceInsert(so_far, rows)
    }>
    y = ConcatFromSequence<axis = -2>(all)
    middle = SequenceAt(all, back)
}"""


def test_a_loop_collects_tensors_of_different_shapes(cases):
    check_in_turn(
        GROWING, *({"x": cases.array([n, 3]), "trips": t} for n, t in [(4, 2), (9, 30), (1, 5)])
    )


def test_a_long_loop_needs_only_a_few_plans(cases):
    session = fuselet.load(Text(GROWING).bytes(), strict=True).session()
    outputs = session.run({"x": cases.array([5, 3]), "trips": np.array(3000)})
    assert outputs["y"].shape == (5 * 3000 - 10, 3)
    assert session.preparation().plans < 40


def test_a_loop_reads_a_captured_sequence_and_a_branch_gives_one(cases):
    source = """g (float[N, 2] x, bool twice) => (float[M, 2] y) {
        rows = SplitToSequence<keepdims = 0>(x)
        chosen = If(twice) <
            then_branch = a () => (r) {
                t = Einsum<equation = "ab->b">(x)
                r = SequenceInsert(rows, t) },
            else_branch = b () => (r) { r = Identity(rows) }>
        count = SequenceLength(chosen)
        y = Loop(count, "") <body = c (int64 i, bool c) => (bool more, float[2] row) {
            more = Identity(c)
            taken = SequenceAt(chosen, i)
            row = Neg(taken)
        }>
    }"""
    check_in_turn(
        source, *({"x": cases.array([n, 2]), "twice": t} for n in (1, 4, 7) for t in (True, False))
    )


def test_a_models_own_functions_take_and_give_sequences(cases):
    source = """g (float[3, 2] x) => (float[2] y) { rows = local.Unbind(x)  y = local.Last(rows) }
        <domain: "local", opset_import: ["": 18]>
        Unbind (x) => (rows) { rows = SplitToSequence<keepdims = 0>(x) }
        <domain: "local", opset_import: ["": 18]>
        Last (rows) => (y) { at = Constant<value_int = -1>()  y = SequenceAt(rows, at) }"""
    x = cases.array([3, 2])
    check(Text(source, x=x), [x[-1]])


def test_a_branch_decides_whether_an_optional_value_is_there(cases):
    source = """g (float[N] x, bool given) => (float[N] y, bool has) {
        maybe = If(given) <then_branch = a () => (r) { n = Neg(x)  r = Optional(n) },
                           else_branch = b () => (r) { r = Optional<type = float[N]>() }>
        has = OptionalHasElement(maybe)
        y = If(has) <then_branch = c () => (float[N] r) { r = OptionalGetElement(maybe) },
                     else_branch = d () => (float[N] r) { r = Abs(x) }>
    }"""
    for given in True, False:
        x = cases.array([3])
        check(Text(source, x=x, given=given), [-x if given else np.abs(x), np.array(given)])


@each(
    ("nodes", "message"),
    (
        "s = SequenceConstruct(x)  at = Constant<value_int = 1>()  y = SequenceAt(s, at)",
        "position 1 is outside a sequence of 1",
    ),
    (
        "s = SequenceEmpty()  y = ConcatFromSequence<axis = 0>(s)",
        "an empty sequence cannot be joined",
    ),
    (
        "s = SequenceEmpty<dtype = 7>()  t = SequenceInsert(s, x)  y = SequenceLength(t)",
        "cannot join a sequence of int64",
    ),
    ("s = SequenceConstruct(x)  y = Neg(s)", '"s" must be a tensor, not a sequence'),
    ("y = SequenceLength(x)", '"x" must be a sequence'),
    ("y = SequenceConstruct(x)", 'output "y": the type "sequence" is not supported'),
    ("o = Optional<type = float[2]>()  y = OptionalGetElement(o)", "has no element"),
)
def test_a_misuse_is_named(nodes, message):
    check_refused(Text(f"g (float[2] x) => (y) {{ {nodes} }}", x=np.float32([1, 2])), message)


def test_stored_tensors_that_do_not_fit_together_are_an_error(cases):
    model = fuselet.load(Text(GROWING.replace("axis = -2", "axis = 1")).bytes())
    with pytest.raises(fuselet.Error, match="tensor 1 of the sequence has a shape"):
        model.run({"x": cases.array([4, 3]), "trips": np.array(3)})


@each("axis", -4, -3, 2)
def test_stored_tensors_are_joined_only_along_an_axis_that_they_have(cases, axis):
    source = GROWING.replace("axis = -2", f"axis = {axis}")
    check_refused(Text(source, x=cases.array([9, 3]), trips=np.array(9)), f"no axis {axis}")


# The second call puts plain tensors where the first has the three parts of a sequence.
FORGED = """g (float[2] x, int64[1, 10] table, int64[2] sizes) => (y, z) {
    s = SequenceConstruct(x)
    y = local.join(s)
    z = local.join(x, table, sizes)
}
<domain: "local", opset_import: ["": 21]>
join (list) => (whole) { whole = ConcatFromSequence<axis = 0>(list) }"""


@each(("offset", "rank", "extent"), (1, 1, 2), (-1, 1, 2), (0, 1, 99), (0, 9, 2), (0, -1, 2))
def test_a_forged_sequence_reads_nothing_out_of_bounds(offset, rank, extent):
    table = np.int64([[offset, rank, extent] + [0] * 7])
    model = Text(FORGED, x=np.float32([1, 2]), table=table, sizes=np.int64([1, 2]))
    check_refused(model, "the sequence is damaged")
