"""If, Loop, Scan and a model's own functions."""

import numpy as np
import pytest

import fuselet
from onnx_import.harness import check, check_refused, each, repeat
from onnx_import.text import Text, check_in_turn


def test_branches_capture_different_tensors_and_give_different_shapes(cases):
    source = """g (float[N] x) => (float[M] y) <float[1] w = {3}, float zero = {0}> {
        total = ReduceSum<keepdims = 0>(x)
        positive = Greater(total, zero)
        n = Neg(x)
        y = If(positive) <
            then_branch = a () => (float[M] r) { t = Mul(x, w)  r = Concat<axis = 0>(t, n) },
            else_branch = b () => (float[M] r) { r = If(positive) <
                then_branch = c () => (float[M] s) { s = Identity(x) },
                else_branch = d () => (float[M] s) { s = Add(n, total) }> }>
    }"""
    check_in_turn(source, *({"x": cases.array([n])} for n in (3, 3, 3, 3, 5, 1, 0)))


def test_a_branch_that_is_not_taken_need_not_fit_the_shapes(cases):
    source = """g (float[N] x) => (float[A, B] y) <int64 six = {6}, int64[2] to = {2, 3}> {
        size = Size(x)
        fits = Equal(size, six)
        y = If(fits) <then_branch = a () => (float[A, B] r) { r = Reshape(x, to) },
                      else_branch = b () => (float[A, B] r) { r = Flatten<axis = 0>(x) }>
    }"""
    check_in_turn(source, {"x": cases.array([6])}, {"x": cases.array([5])})


def test_a_loop_ends_by_its_count_or_its_condition():
    source = """g (int64 trips, bool go, float[2] x, float limit) => (float[2] y, float[N, 2] all) {
        y, all = Loop(trips, go, x) <body = b (int64 i, bool c, float[2] v)
                                              => (bool more, float[2] next, float[2] seen) {
            step = Cast<to = 1>(i)
            next = Sum(v, x, step)
            total = ReduceSum<keepdims = 0>(next)
            more = Less(total, limit)
            seen = Identity(v)
        }>
    }"""
    runs = [(5, True, 1e9), (50, True, 30), (0, True, 1e9), (4, False, 1e9), (1, True, 0)]
    x = np.float32([1, 2])
    check_in_turn(
        source, *({"trips": n, "go": go, "x": x, "limit": np.float32(end)} for n, go, end in runs)
    )


def test_carried_values_may_swap_and_grow(cases):
    source = """g (int64 trips, float[A] x, float[B] z) => (float[C] p, float[D] q) {
        p, q = Loop(trips, "", x, z) <body = b (int64 i, bool c, float[E] u, float[F] v)
                                               => (bool more, float[G] s, float[H] t) {
            more = Identity(c)
            s = Identity(v)
            t = Concat<axis = 0>(u, x)
        }>
    }"""
    x, z = cases.array([2]), cases.array([3])
    check_in_turn(source, *({"trips": n, "x": x, "z": z} for n in (0, 1, 2, 7, 70)))


def test_loops_nest_and_shapes_follow_the_iteration(cases):
    source = """g (int64 trips, float[6] x) => (float[N] y) <int64[1] first = {0}> {
        y = Loop(trips, "") <body = outer (int64 i, bool c) => (bool more, float total) {
            more = Identity(c)
            end = Unsqueeze(i, first)
            head = Slice(x, first, end)
            start = ReduceSum<keepdims = 0>(head)
            total = Loop(i, "", start) <body = inner (int64 j, bool d, float v)
                                               => (bool e, float w) {
                e = Identity(d)
                element = Gather(x, j)
                w = Max(v, element)
            }>
        }>
    }"""
    check_in_turn(source, *({"trips": n, "x": cases.array([6])} for n in (6, 2, 5)))


@repeat(12)
def test_a_scan_walks_any_axis_in_either_direction(cases):
    axes = cases.axes(3, 2)
    shapes = [np.insert([2, 3], axis % 3, 4) for axis in axes]
    source = f"""g (float[2, 3] s, float[A, B, C] a, float[D, E, F] b, float k)
                   => (float[2, 3] last, float[G, H, I] all) {{
        last, all = Scan(s, a, b) <num_scan_inputs = 2, scan_input_axes = {axes},
            scan_input_directions = [{cases.coin()}, {cases.coin()}],
            scan_output_axes = [{cases.axis(3)}], scan_output_directions = [{cases.coin()}],
            body = step (float[2, 3] v, float[2, 3] p, float[2, 3] q)
                     => (float[2, 3] w, float[2, 3] out) {{
                t = Mul(v, k)
                w = Add(t, p)
                out = Sub(w, q)
            }}>
    }}"""
    a, b = map(cases.array, shapes)
    check(Text(source, s=cases.array([2, 3]), a=a, b=b, k=np.float32(0.5)))


def test_a_scan_of_opset_8_has_a_batch_axis(cases):
    source = """g (float[3, 2] s, float[3, 4, 2] a) => (float[3, 2] last, float[3, 4, 2] all) {
        last, all = Scan("", s, a) <num_scan_inputs = 1, directions = [1],
            body = step (float[2] v, float[2] p) => (float[2] w, float[2] out) {
                w = Add(v, p)
                out = Neg(w)
            }>
    }"""
    check(Text(source, 8, s=cases.array([3, 2]), a=cases.array([3, 4, 2])))


def test_scanned_inputs_must_agree_in_length(cases):
    source = """g (float[3] a, float[4] b) => (float[3] y) {
        y = Scan(a, b) <num_scan_inputs = 2,
                        body = s (float p, float q) => (float r) { r = Add(p, q) }>
    }"""
    check_refused(Text(source, a=cases.array([3]), b=cases.array([4])), "differ in length")


FUNCTION = '<domain: "local", opset_import: ["": 18, "local": 1]>'


def test_a_function_takes_attributes_defaults_and_optional_inputs():
    source = f"""g (float[3] x, float top) => (float[3] a, float[3] b, float[3] c) {{
        a = local.Leaky<slope = 0.5>(x, top)
        b = local.Leaky(x)
        c = local.Outer<gain = 2.0>(x)
    }}
    {FUNCTION} Leaky <slope: float = 0.25> (v, high) => (r, unused) {{
        unused = LeakyRelu<alpha: float = @slope>(v)
        r = Clip(unused, "", high)
    }}
    {FUNCTION} Outer <gain> (v) => (r) {{
        yes = Constant<value = bool {{1}}>()
        r = If(yes) <
            then_branch = t () => (float[3] s) {{ s = local.Leaky<slope: float = @gain>(v) }},
            else_branch = e () => (float[3] s) {{ s = Identity(v) }}>
    }}"""
    expected = np.float32([[-2, 1, 3], [-1, 1, 8], [-8, 1, 8]])
    check(Text(source, x=np.float32([-4, 1, 8]), top=np.float32(3)), list(expected))


@each(
    ("body", "message"),
    ("r = local.F(v)", "call themselves"),
    ("r = ImageDecoder(v)", "not supported: ImageDecoder"),
    ("r = Neg(x)", '"x" is read, but nothing has written it'),
)
def test_a_bad_function_is_refused(body, message):
    source = f"g (float x) => (float y) {{ y = local.F(x) }} {FUNCTION} F (v) => (r) {{ {body} }}"
    check_refused(Text(source, x=np.float32(1)), message)


def test_functions_that_multiply_without_end_are_refused():
    source = "g (float x) => (float y) { y = local.F0(x) }"
    for i in range(25):
        calls = f"t = local.F{i + 1}(v) r = local.F{i + 1}(t)" if i < 24 else "r = Neg(v)"
        source += f"{FUNCTION} F{i} (v) => (r) {{ {calls} }}"
    with pytest.raises(fuselet.Error, match="past the limit"):
        fuselet.load(Text(source).bytes())


@each("passed", False, True)
def test_calls_that_multiply_a_long_list_are_refused(passed):
    def model(length):
        given = f"<value_ints = {[1] * length}>"
        if passed:
            calls = f"y = local.F{given}()"
            body = " ".join(f"r{i} = Constant<value_ints: ints = @value_ints>()" for i in range(20))
        else:
            calls = " ".join(f"y{i or ''} = local.F()" for i in range(20))
            body = f"r0 = Constant{given}()"
        function = f"{FUNCTION} F <value_ints> () => (r0) {{ {body} }}"
        return Text(f"g () => (int64[N] y) {{ {calls} }} {function}").bytes()

    limits = {"max_nodes": 100}
    assert fuselet.load(model(3), limits=limits).run({})["y"].tolist() == [1, 1, 1]
    with pytest.raises(fuselet.Error, match="max_nodes"):
        fuselet.load(model(2000), limits=limits)
