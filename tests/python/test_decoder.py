"""`Decoder`, beside ONNX Runtime's plain interface on small transformers of our own."""

import ctypes

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper

import fuselet
from onnx_import.builder import Builder, Const, single
from onnx_import.harness import Cases, each
from onnx_import.llama import LONGEST, WORDS, Llama
from oracle.decoding import PlainDecoder
from oracle.engines import OnnxRuntime

TOKENS = np.random.default_rng(0).integers(0, WORDS, LONGEST + 1).tolist()
each_attention = each("attention", "spelled", "onnx", "grouped")


@pytest.fixture
def make(tmp_path):
    return lambda *forms: Llama(Cases(0), *forms).save(tmp_path)


def peer(path):
    return PlainDecoder(OnnxRuntime(path, plain=True), path)


def assert_near(got, want, bound=1e-5):
    np.testing.assert_allclose(got, want, rtol=0, atol=bound * np.abs(want).max(), strict=True)


def feeds(*lengths):
    ends = np.cumsum(lengths)
    return [TOKENS[end - length : end] for end, length in zip(ends, lengths, strict=True)]


@each_attention
@each("lengths", (5, 1, 1, 3, 1), (1, 1, 1, 2), (300, 1, 257, 1))
def test_it_gives_the_last_logits_of_the_plain_interface(make, attention, lengths):
    path = make(attention)
    decoder, expected = fuselet.Decoder(path), peer(path)
    for tokens in feeds(*lengths):
        assert_near(decoder.feed(tokens), expected.feed(tokens))
        assert decoder.length == expected.length


@each_attention
@each("weights", "float", "blocks")
def test_the_plain_interface_gives_the_same_greedy_tokens(make, attention, weights):
    path = make(attention, weights)
    ours, expected = PlainDecoder(fuselet.load(path).run, path), peer(path)
    tokens = TOKENS[:9]
    for _ in range(64):
        logits = expected.all_logits(tokens)
        got = ours.all_logits(tokens)
        assert_near(got, logits)
        tokens = [int(logits[-1].argmax())]
        assert [got[-1].argmax()] == tokens


@each_attention
@pytest.mark.parametrize(
    ("forms", "kernel", "bound"),
    [
        # The cache of a quantised model is float16, and int8 activations are coarser still.
        (["blocks"], "gemm_q4_f32", 2e-3),
        (["rounded"], "gemm_q4_i8", 5e-2),
        (["dynamic"], "range_f32", 1e-1),
        (["float", "float16"], "gemm_f16_f32", 1e-2),
    ],
)
def test_narrow_weights_run_on_their_kernels(make, attention, forms, kernel, bound):
    path = make(attention, *forms)
    decoder, expected = fuselet.Decoder(path), peer(path)
    for tokens in feeds(20, 1, 1):
        assert_near(decoder.feed(tokens), expected.feed(tokens), bound)
    kernels = " ".join(step.kernel for step in decoder.plan())
    assert kernel in kernels
    assert "attention_f16" in kernels


@each_attention
def test_a_token_copies_no_cache_and_a_prompt_has_one_row_of_logits(make, attention):
    decoder = fuselet.Decoder(make(attention), strict=True)
    decoder.feed(TOKENS[:200])

    assert [s.multiply_adds for s in decoder.plan() if "gemm" in s.kernel][-1] == WORDS * 128
    decoder.feed(3)
    kernels = [step.kernel.rsplit("_", 1)[0] for step in decoder.plan()]
    for name, count in {"attention_f32": 2, "rotary_f32": 4, "append": 4, "gather": 1}.items():
        assert kernels.count(name) >= count, kernels
    # A layer's keys are 50 kB by now, and only these steps may touch as much.
    large = {step.kernel.split("_")[0] for step in decoder.plan() if step.bytes > 40_000}
    assert large <= {"gemm", "attention", "append", "gather"}


@each_attention
def test_hundreds_of_tokens_take_a_few_plans(make, attention):
    decoder, plans = fuselet.Decoder(make(attention)), 0
    for tokens in feeds(4, *[1] * 600):
        decoder.feed(tokens)
        plans += decoder.preparation().plans
    assert plans <= 2


@each("weights", "float", "rounded", "dynamic")
def test_logits_depend_neither_on_the_threads_nor_on_what_was_rewound(make, weights):
    path = make("grouped", weights)
    alone, shared = fuselet.Decoder(path, threads=1), fuselet.Decoder(path, threads=3)
    for tokens in feeds(300, 1, 40, 1):
        length = shared.length
        shared.feed(TOKENS[:-90:-1])
        shared.rewind(length)
        np.testing.assert_array_equal(shared.feed(tokens), alone.feed(tokens))


@each_attention
@pytest.mark.parametrize(
    ("context", "tokens", "message"),
    [
        (12, TOKENS[:3], "3 tokens after 10 are past the context of 12"),
        (None, TOKENS, "outside an axis of extent 700"),
        (None, [*TOKENS[:300], WORDS], "the index 150 is outside"),
        (None, [-1], "there is no token -1"),
        (None, [], "no tokens"),
        (None, [0.5], "must be integers"),
        (None, [[1], [2]], "not a batch"),
    ],
)
def test_an_error_leaves_the_state_whole(make, attention, context, tokens, message):
    path = make(attention)
    decoder, untouched = fuselet.Decoder(path, context), fuselet.Decoder(path)
    for each_one in (decoder, untouched):
        each_one.feed(np.int32([TOKENS[:10]]))
    with pytest.raises(fuselet.Error, match=message):
        decoder.feed(tokens)
    assert decoder.length == 10
    np.testing.assert_array_equal(decoder.feed([4, 2]), untouched.feed([4, 2]))


def test_it_rewinds_only_to_what_it_holds(make):
    decoder = fuselet.Decoder(make())
    decoder.feed([1, 2])
    for length in (-1, 3):
        with pytest.raises(fuselet.Error, match=f"cannot rewind to {length} tokens from 2"):
            decoder.rewind(length)


@each("backend", "reference", "opencl")
def test_other_backends_decode(make, backend):
    if backend == "opencl" and not fuselet.devices():
        pytest.skip("there is no OpenCL device")
    path = make("grouped")
    decoder, expected = fuselet.Decoder(path, backend=backend), peer(path)
    for tokens in feeds(3, 1, 1, 2):
        assert_near(decoder.feed(tokens), expected.feed(tokens))
    if backend == "opencl":
        kernels = [step.kernel for step in decoder.plan() if step.backend == "opencl"]
        assert any(kernel.startswith("attention") for kernel in kernels)


def test_a_model_that_is_no_decoder_is_refused(tmp_path):
    path = tmp_path / "model.onnx"
    path.write_bytes(single("Relu", np.zeros(3, "f")).bytes())
    with pytest.raises(fuselet.Error, match="no decoder with a cache"):
        fuselet.Decoder(path)
    model = Llama(Cases(0))
    model.declare("mood", "float32", [1])
    with pytest.raises(fuselet.Error, match='cannot make the input "mood"'):
        fuselet.Decoder(model.save(tmp_path))


def test_the_c_interface(make, build):
    c, path = ctypes.CDLL(next(build.rglob("libfuselet.so"))), make()
    c.fuselet_error_message.restype, c.fuselet_decoder_length.restype = (
        ctypes.c_char_p,
        ctypes.c_int64,
    )
    decoder, logits, count = ctypes.c_void_p(), ctypes.POINTER(ctypes.c_float)(), ctypes.c_size_t()
    assert (
        c.fuselet_decoder_create(bytes(path), ctypes.c_int64(4), None, ctypes.byref(decoder)) == 0
    )

    def feed(*tokens):
        array = (ctypes.c_int64 * len(tokens))(*tokens)
        results = map(ctypes.byref, (logits, count))
        return c.fuselet_decoder_feed(decoder, array, ctypes.c_size_t(len(tokens)), *results)

    assert (feed(5, 6, 7), feed(1, 2), count.value) == (0, 3, 0)
    assert b"past the context of 4" in c.fuselet_error_message()
    assert (c.fuselet_decoder_rewind(decoder, ctypes.c_int64(1)), feed(8)) == (0, 0)
    assert_near(np.float32(logits[: count.value]), peer(path).feed([5, 8]))
    assert c.fuselet_decoder_length(decoder) == 2
    assert c.fuselet_decoder_set_encoder_output(decoder, None) == 1
    c.fuselet_decoder_free(decoder)


def merged_decoder(folder):
    """As optimum joins the decoder of a first call with that of later ones."""
    table = Cases(1).array([WORDS, 8], low=-1, high=1)
    kinds = ["decoder.key", "decoder.value", "encoder.key", "encoder.value"]
    pasts = [f"past_key_values.0.{kind}" for kind in kinds]

    def values(names, shape=None):
        return [helper.make_tensor_value_info(n, TensorProto.FLOAT, shape) for n in names]

    def branch(has_past):
        b = Builder(23)
        x = b.add("Unsqueeze", b.add("Gather", Const(table), "input_ids"), [1])
        heard = b.add("Unsqueeze", "encoder_hidden_states", [1])
        past = pasts[:2] if has_past else [None, None]
        y, *own = b.add("Attention", x, x, b.add("Neg", x), None, *past, outputs=3, is_causal=1)
        cross = pasts[2:] if has_past else [b.add("Tanh", heard), b.add("Neg", heard)]
        y = b.add("Squeeze", b.add("Attention", y, *cross), [1])
        logits = b.add("MatMul", y, Const(table.T))
        if has_past:
            cross = [b.add("Identity", Const(np.zeros([0, 1, 1, 8], "f"))) for _ in cross]
        b.graph.output.extend(values([logits, *own, *cross]))
        return onnx.compose.add_prefix_graph(b.graph, f"{has_past}", rename_inputs=False)

    graphs = {"then_branch": branch(True), "else_branch": branch(False)}
    for name, graph in zip(["True", "False"], graphs.values(), strict=True):
        for node in graph.node:
            outer = {
                f"{name}{each}": each for each in ["input_ids", "encoder_hidden_states", *pasts]
            }
            node.input[:] = [outer.get(each, each) for each in node.input]
    outputs = ["logits", *(f"present.0.{kind}" for kind in kinds)]
    inputs = [
        helper.make_tensor_value_info("input_ids", TensorProto.INT64, ["batch", "length"]),
        helper.make_tensor_value_info("use_cache_branch", TensorProto.BOOL, [1]),
        *values(["encoder_hidden_states"], ["batch", "frames", 8]),
        *values(pasts[:2], ["batch", 1, "past", 8]),
        *values(pasts[2:], ["batch", 1, "heard", 8]),
    ]
    model = Builder(23)
    node = helper.make_node("If", ["use_cache_branch"], outputs, **graphs)
    model.graph = helper.make_graph([node], "merged", inputs, values(outputs))
    (folder / "merged.onnx").write_bytes(model.bytes())
    return folder / "merged.onnx"


def test_a_merged_decoder_attends_to_each_new_encoder_output(tmp_path):
    path = merged_decoder(tmp_path)
    decoder, expected = fuselet.Decoder(path), peer(path)
    with pytest.raises(fuselet.Error, match="needs its encoder's output"):
        decoder.feed([1])
    for frames in (30, 7):
        heard = Cases(frames).array([1, frames, 8])
        decoder.set_encoder_output(heard)
        expected.set_encoder_output(heard)
        for tokens in feeds(3, 1, 4, 1):
            assert_near(decoder.feed(tokens), expected.feed(tokens))
        for each_one in (decoder, expected):
            each_one.rewind(2)
        assert_near(decoder.feed([9]), expected.feed([9]))
    with pytest.raises(fuselet.Error, match="model expects"):
        decoder.set_encoder_output(np.zeros([1, 4, 9], "f"))
