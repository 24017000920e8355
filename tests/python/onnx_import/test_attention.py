"""Attention and rotary embeddings, of ONNX and of ONNX Runtime's own domain."""

import numpy as np
from onnx import TensorProto

from onnx_import.builder import Const, single
from onnx_import.harness import check, check_refused, each, onnx_runtime, repeat, specification


def small(cases, *shape):
    return cases.array(shape, low=-1, high=1)


def mean_of_values(queries, keys):
    """Operands whose scores are all 0 and whose value i is i + 1, so each result is a mean."""
    values = np.arange(1, keys + 1, dtype=np.float32).reshape(1, 1, keys, 1)
    return np.zeros([1, 1, queries, 1], np.float32), np.zeros_like(values), values


def column(*results):
    return [np.float32(results).reshape(1, 1, -1, 1)]


@repeat(60)
def test_attention_follows_the_specification(cases):
    batch, groups, sharing, queries, keys = cases.shape(5, 3)
    heads, keys = groups * sharing, keys + cases.randint(0, 3)
    operands = [small(cases, batch, heads, queries, 4)]
    operands += [small(cases, batch, groups, keys, size) for size in (4, 3)]
    attributes = {
        "is_causal": cases.coin(),
        "left_window_size": cases.choice([-1, -1, 0, 2]),
        "right_window_size": cases.choice([-1, -1, 0, 1]),
        "softcap": cases.choice([0.0, 0.5]),
        "scale": cases.choice([None, 0.0, 2.0]),
        "softmax_precision": cases.choice([None, TensorProto.FLOAT, TensorProto.DOUBLE]),
        "qk_matmul_output_mode": cases.randint(1, 3),
    }
    if cases.coin():
        operands = [x.swapaxes(1, 2).reshape(batch, x.shape[2], -1) for x in operands]
        attributes |= {"q_num_heads": heads, "kv_num_heads": groups}
    past = cases.choice([0, 0, 2])
    cache = [small(cases, batch, groups, past, size) for size in (4, 3)] if past else [None, None]
    if not past and cases.coin():
        cache.append(cases.array([batch], "int64", 0, keys + 1))
    mask_shape = [*cases.broadcastable([batch, heads]), queries, cases.randint(1, past + keys)]
    mask = cases.choice([None, cases.array(mask_shape, "bool"), cases.array(mask_shape)])
    model = single("Attention", *operands, mask, *cache, opset=25, outputs=4, **attributes)
    check(model, specification)


def test_a_window_reaches_to_both_sides_of_its_query():
    windows = {"left_window_size": 2, "right_window_size": 1}
    check(single("Attention", *mean_of_values(4, 6), opset=25, **windows), column(1.5, 2, 2.5, 3.5))


def test_the_cap_lets_no_weight_past_the_causal_mask():
    model = single("Attention", *mean_of_values(3, 3), opset=23, is_causal=1, softcap=1.0)
    check(model, column(1, 1.5, 2))


@each(("length", "means"), (4, [2, 2.5]), (1, [0, 1]))
def test_causal_queries_are_the_last_tokens_of_a_static_cache(length, means):
    operands = *mean_of_values(2, 6), None, None, None, np.int64([length])
    check(single("Attention", *operands, opset=24, is_causal=1), column(*means))


@each("mask", np.bool_([[0, 0], [1, 1]]), np.float32([[-np.inf, -np.inf], [0, 0]]))
def test_a_query_without_keys_gives_zeros(mask):
    check(single("Attention", *mean_of_values(2, 2), mask, opset=23), column(0, 1.5))


def test_the_first_output_mode_gives_the_scores_before_the_cap():
    x = np.full([1, 1, 1, 1], 3, np.float32)
    check(single("Attention", x, x, x, opset=23, softcap=1.0, outputs=4), [x, x, x, x * x])


@each(("dtype", "value_type"), ("float32", "float16"), ("float16", "float32"))
def test_the_values_keep_their_own_type(dtype, value_type):
    queries, keys, values = mean_of_values(1, 2)
    queries, keys, values = queries.astype(dtype), keys.astype(dtype), values.astype(value_type)
    model = single("Attention", queries, keys, values, opset=23, outputs=3)
    check(model, [column(1.5)[0].astype(dtype), keys, values])


def test_attention_refuses_what_its_specification_forbids():
    operands = mean_of_values(2, 2)
    past = operands[1]
    for message, extra, attributes in [
        ("past_value", [None, past], {}),
        ("nonpad_kv_seqlen", [None, past, past, np.int64([2])], {}),
        ("left_window_size", [], {"left_window_size": -2}),
        ("q_num_heads", [], {"q_num_heads": 2, "kv_num_heads": 1}),
    ]:
        check_refused(single("Attention", *operands, *extra, opset=25, **attributes), message)


@repeat(8)
def test_rotary_embedding_follows_the_specification(cases):
    width = cases.choice([0, 4])
    x, heads = cases.choice([(cases.array([2, 3, 16]), 2), (cases.array([2, 2, 3, 8]), None)])
    positions = cases.choice([None, cases.array([2, 3], "int64", 0, 6)])
    rows = [2, 3] if positions is None else [6]
    caches = [small(cases, *rows, (width or 8) // 2) for _ in range(2)]
    attributes = {"num_heads": heads, "rotary_embedding_dim": width, "interleaved": cases.coin()}
    check(single("RotaryEmbedding", x, *caches, positions, opset=23, **attributes), specification)


@repeat(16)
def test_microsoft_rotary_embedding(cases):
    positions = cases.choice([np.int64([2]), np.int64([[0, 5, 2], [1, 1, 4]])])
    width = cases.choice([0, 4])
    caches = [Const(small(cases, 6, (width or 8) // 2)) for _ in range(2)]
    attributes = {
        "interleaved": cases.coin(),
        "rotary_embedding_dim": width,
        "num_heads": 2 if width else cases.choice([None, 2]),
        "scale": cases.choice([None, 2.0]),
        "is_packed_batching": cases.coin(),
    }
    x = cases.array(cases.choice([[2, 3, 16], [2, 2, 3, 8]]))
    check(single("com.microsoft.RotaryEmbedding", x, positions, *caches, **attributes))


def test_a_cache_that_is_wider_than_the_rotated_features_is_refused(cases):
    operands = cases.array([1, 1, 2, 8]), np.int64([1]), small(cases, 6, 4), small(cases, 6, 4)
    model = single("com.microsoft.RotaryEmbedding", *operands, num_heads=1, rotary_embedding_dim=4)
    check_refused(model, "rotary_embedding_dim")


def padding_mask(cases, queries, keys, vectors):
    """For a batch of 2, in one of ONNX Runtime's forms. The first key is never padding."""
    flags = cases.array([2, queries, keys], "int32", 0, 2)
    flags[..., 0] = 1
    ends = [cases.randint(1, keys) for _ in range(2)]
    return cases.choice([None, flags, flags[:, 0], *(np.int32(ends + rest) for rest in vectors)])


def multi_head_attributes(cases):
    return {
        "num_heads": 2,
        "unidirectional": cases.coin(),
        "scale": cases.choice([None, 0.0, 2.0]),
        "mask_filter_value": cases.choice([None, -1.0]),
    }


@repeat(24)
def test_attention_with_its_projection(cases):
    tokens, past = cases.randint(1, 4), cases.choice([0, 2])
    sizes = None if past else cases.choice([None, [6, 6, 12]])
    operands = [small(cases, 2, tokens, 6), Const(small(cases, 6, 24))]
    operands.append(cases.choice([None, Const(small(cases, 24))]))
    operands.append(padding_mask(cases, tokens, past + tokens, [[], [0, 0]]))
    operands.append(small(cases, 2, 2, 2, past, 4) if past else None)
    if not past and cases.coin():
        operands.append(small(cases, *cases.shape(2, 2), tokens, tokens))
    attributes = multi_head_attributes(cases) | {"qkv_hidden_sizes": sizes}
    check(single("com.microsoft.Attention", *operands, outputs=1 + (past > 0), **attributes))


def test_attention_projects_halves(cases):
    operands = [np.float16(small(cases, *shape)) for shape in ([2, 3, 6], [6, 24], [24])]
    wide = single("com.microsoft.Attention", *map(np.float32, operands), num_heads=2)
    check(single("com.microsoft.Attention", *operands, num_heads=2), np.float16(onnx_runtime(wide)))


def test_a_mask_may_say_where_the_keys_start(cases):
    operands = small(cases, 2, 4, 6), Const(small(cases, 6, 24)), Const(small(cases, 24))
    check(single("com.microsoft.Attention", *operands, np.int32([4, 3, 1, 0]), num_heads=2))


@repeat(12)
def test_quantised_attention(cases):
    past, columns = cases.choice([0, 2]), cases.choice([[], [24]])
    operands = [cases.bytes_of([2, 4, 6], "uint8"), Const(cases.bytes_of([6, 24], "uint8"))]
    operands += [Const(small(cases, 24)), Const(0.01, "float32")]
    operands.append(Const(cases.array(columns, low=0.002, high=0.004)))
    operands.append(padding_mask(cases, 4, past + 4, [[]]))
    operands += [Const(120, "uint8"), Const(cases.array(columns, "uint8", 120, 140))]
    operands.append(small(cases, 2, 2, 2, past, 4) if past else None)
    attributes = multi_head_attributes(cases)
    check(single("com.microsoft.QAttention", *operands, outputs=1 + (past > 0), **attributes))


@repeat(40)
def test_multi_head_attention(cases):
    (queries, keys), past = cases.shape(2, 4), cases.choice([0, 2])
    shape = [2, keys, 8] if past or cases.coin() else [2, 2, keys, 4]
    operands = [small(cases, 2, queries, 8), small(cases, *shape), small(cases, *shape)]
    operands.append(cases.choice([None, Const(small(cases, 24))]))
    operands.append(padding_mask(cases, queries, past + keys, [[], [0] * 6]))
    operands.append(cases.choice([None, small(cases, *cases.shape(2, 2), queries, past + keys)]))
    operands += [small(cases, 2, 2, past, 4) for _ in range(2 if past else 0)]
    attributes = multi_head_attributes(cases)
    check(single("com.microsoft.MultiHeadAttention", *operands, outputs=3, **attributes))


def test_multi_head_attention_gives_its_scores(cases):
    operands = [small(cases, 2, 3, 8), small(cases, 2, 4, 8), small(cases, 2, 4, 6), None, None]
    operands.append(small(cases, 1, 2, 3, 4))
    model = single("com.microsoft.MultiHeadAttention", *operands, num_heads=2, outputs=4)
    model.graph.output.add(name="y0_0")
    model.graph.output.add(name="y0_3").type.tensor_type.elem_type = TensorProto.FLOAT
    check(model)


def test_unidirectional_queries_count_from_the_first_key_but_the_last_sees_all():
    operands = [x[0] for x in mean_of_values(3, 5)]
    model = single("com.microsoft.MultiHeadAttention", *operands, num_heads=1, unidirectional=1)
    check(model, [column(1, 1.5, 3)[0][0]])


GROUP_QUERY_INPUTS = [
    *("query", "key", "value", "past_key", "past_value", "seqlens_k", "total_sequence_length"),
    *("cos_cache", "sin_cache", "position_ids", "attention_bias", "head_sink", "k_scale"),
    *("v_scale", "q_norm_weight", "k_norm_weight", "query_seqlens"),
]


def step(cases, tokens, capacity, ends, total=None):
    """The inputs of GroupQueryAttention by name, for sequences that grow to `ends`."""
    batch = len(ends)
    return {
        "query": small(cases, batch, tokens, 64),
        **{name: small(cases, batch, tokens, 32) for name in ("key", "value")},
        **{name: small(cases, batch, 2, capacity, 16) for name in ("past_key", "past_value")},
        "seqlens_k": np.int32(ends) - 1,
        "total_sequence_length": np.int32(total or max(ends)),
    }


def group_query(inputs, outputs=3, **attributes):
    operands = [inputs.get(name) for name in GROUP_QUERY_INPUTS]
    attributes |= {"num_heads": 4, "kv_num_heads": 2, "outputs": outputs}
    return single("com.microsoft.GroupQueryAttention", *operands, **attributes)


def without_padding(model, tokens, valid):
    """Zeroes the results after each sequence's `valid` tokens, which are unspecified."""
    is_valid = np.arange(tokens)[:, None] < np.reshape(valid, [-1, 1, 1])
    y = model.add("Where", is_valid, "y0_0", Const(0, "float32"))
    for name in (y, "y0_1", "y0_2"):
        model.graph.output.add(name=name)
    return model


def add_options(cases, inputs):
    """Adds some of the optional inputs that go with any cache, and returns attributes."""
    batch, tokens, _ = inputs["query"].shape
    attributes = {
        "softcap": cases.choice([0.0, 0.5]),
        "scale": cases.choice([None, 0.5]),
        "smooth_softmax": cases.choice([-1, 0, 1]),
        "do_rotary": cases.coin(),
        "rotary_interleaved": cases.coin(),
    }
    inputs |= {name: Const(small(cases, 24, 8)) for name in ("cos_cache", "sin_cache")}
    optional = {
        "position_ids": cases.array([batch, tokens], "int64", 0, 9),
        "attention_bias": small(cases, batch, 1, tokens, inputs["total_sequence_length"]),
        "head_sink": Const(small(cases, 4)),
    }
    inputs |= {name: operand for name, operand in optional.items() if cases.coin()}
    if inputs["key"].size and cases.coin():
        inputs["query"] = np.concatenate([inputs.pop(x) for x in ("query", "key", "value")], axis=2)
    return attributes


@repeat(10)
@each(
    ("tokens", "capacity", "ends"),
    (4, 0, [4, 2]),  # A first prompt, with padding.
    (3, 7, [3]),  # The same into a static cache.
    (1, 5, [6, 3]),
    (1, 7, [2, 4]),
    (3, 2, [5]),
)
def test_group_query_attention(cases, tokens, capacity, ends):
    inputs = step(cases, tokens, capacity, ends)
    attributes = add_options(cases, inputs)
    # With a window, ONNX Runtime's own two kernels give different results for the padding.
    window = cases.randint(1, 3) if min(ends) >= tokens else -1
    attributes |= cases.choice([{}, {"causal": 0}, {"local_window_size": window}])
    stage = cases.choice([0, 0, 1, 2])
    check(group_query(inputs, outputs=3 + (stage > 0), qk_output=stage, **attributes))


@repeat(4)
def test_the_padding_of_a_prompt_changes_no_window(cases):
    inputs = step(cases, 4, 0, [4, 2])
    model = group_query(inputs, local_window_size=2, **add_options(cases, inputs))
    check(without_padding(model, 4, [4, 2]))


@repeat(4)
@each(("tokens", "ends"), (3, [3]), (1, [4, 2]), (2, [5]))
def test_a_layer_without_keys_reads_the_cache_of_another(cases, tokens, ends):
    inputs = step(cases, tokens, max(ends), ends)
    inputs |= {name: inputs[name][:, :0] for name in ("key", "value")}
    check(group_query(inputs, **add_options(cases, inputs)))


@repeat(30)
def test_a_sliding_cache_keeps_its_size_and_the_latest_tokens(cases):
    window, tokens = cases.randint(1, 4), cases.choice([1, 1, 3, 7])
    capacity = window + cases.randint(0, 2)
    ends = [tokens + cases.choice([0, cases.randint(1, 12)]) for _ in range(1 + (tokens == 1))]
    inputs = step(cases, tokens, capacity, ends)
    attributes = add_options(cases, inputs)
    model = group_query(inputs, sliding_window_cache=1, local_window_size=window, **attributes)
    expected = onnx_runtime(model)
    for sequence, kept in enumerate(ends):
        while kept > capacity:
            kept -= capacity - window + 1
        # ONNX Runtime leaves the unused rows of the cache uninitialised.
        for cache in expected[1:]:
            cache[sequence, :, kept:] = 0
    check(model, expected)


@repeat(12)
def test_padding_after_query_seqlens_stays_out_of_the_cache(cases):
    valid = [3, cases.randint(0, 2)]
    ends = [count + cases.randint(count == 0, 4) for count in valid]
    inputs = step(cases, 3, 8, ends, total=8) | {"query_seqlens": np.int32(valid)}
    model = group_query(inputs, **add_options(cases, inputs))
    check(without_padding(model, 3, valid))


def test_a_group_query_whose_keys_are_all_hidden_gives_zeros(cases):
    inputs = step(cases, 2, 0, [2])
    inputs["attention_bias"] = np.float32([[[[-np.inf, 0], [0, 0]]]])
    check(group_query(inputs))


@each(
    ("message", "inputs", "attributes"),
    ("k_quant_type", {}, {"k_quant_type": "PER_TENSOR"}),
    ("kv_cache_bit_width", {}, {"kv_cache_bit_width": 8}),
    ("k_scale", {"k_scale": np.float32([2])}, {}),
    ("q_norm_weight", {"q_norm_weight": np.ones(16, np.float32)}, {}),
    ("local_window_size", {}, {"causal": 0, "local_window_size": 2}),
    ("sliding_window_cache", {}, {"sliding_window_cache": 1, "local_window_size": 5}),
    ("total_sequence_length", {"total_sequence_length": np.int32(9)}, {}),
    ("index 6 is outside", {"seqlens_k": np.int32([5])}, {}),
    ("from position -1 do not fit", {"seqlens_k": np.int32([0])}, {}),
)
def test_group_query_attention_refuses_what_it_cannot_honour(cases, message, inputs, attributes):
    check_refused(group_query(step(cases, 2, 4, [4]) | inputs, **attributes), message)
