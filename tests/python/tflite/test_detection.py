"""Non-maximum suppression and the post-processing of detectors, against LiteRT."""

import contextlib

import numpy as np
import pytest
from ai_edge_litert.interpreter import OpResolverType
from flatbuffers import flexbuffers

import fuselet
from tflite.builder import Tensor, constant, ints, result, single
from tflite.harness import check, each_type, run_litert, seeds


@pytest.mark.parametrize("sigma", [None, 0, 0.1, 0.5])
@seeds(6)
def test_non_max_suppression(draw, sigma):
    count = draw.integer(1, 40)
    boxes, scores = draw.tensor("float32", [count, 4], 0, 1), draw.tensor("float32", [count], 0, 1)
    limits = [draw.choice(0, 0.2, 0.5, 1), draw.choice(0, 0.3)] + [sigma] * (sigma is not None)
    inputs = [boxes, scores, ints(draw.integer(1, 50)), *(constant(v, "float32") for v in limits)]
    outputs = [result("int32"), *[result()] * (sigma is not None), result("int32")]
    check(single(f"NON_MAX_SUPPRESSION_V{len(inputs) - 1}", inputs, outputs))


def detector(draw, dtype, **settings):
    count, classes = draw.integer(1, 80), draw.choice(1, 3, 16, 37)
    settings = {
        "num_classes": classes,
        "max_detections": draw.integer(1, 20),
        "max_classes_per_detection": 1,
        "nms_score_threshold": draw.choice(0.0, 0.5, 0.97),
        "nms_iou_threshold": draw.choice(0.1, 0.5),
        **{"y_scale": 10.0, "x_scale": 9.0, "h_scale": 5.0, "w_scale": 4.0},
    } | settings
    inputs = [
        draw.tensor(dtype, [1, count, draw.choice(4, 6) if dtype == "float32" else 4]),
        draw.tensor(dtype, [1, count, classes + draw.integer(0, 1)], 0, 1),
        draw.operand(dtype, [count, 4], 0.1, 1),
    ]
    stored = bytes(flexbuffers.Dumps({k: v for k, v in settings.items() if v is not None}))
    return single("TFLite_Detection_PostProcess", inputs, [result() for _ in range(4)], stored)


def check_detections(model, per_box=1):
    expected = run_litert(model, OpResolverType.BUILTIN)
    # LiteRT leaves the places that it does not fill as they were.
    places = np.arange(expected[1].shape[1])
    classes = flexbuffers.Loads(model.ops[0].options)["num_classes"]
    unused = (places // per_box >= expected[3][0]) | (places % per_box >= classes)
    for output in expected[:3]:
        output[0, unused] = 0
    check(model, expected=expected)


@each_type("float32", "uint8")
@seeds(12)
def test_boxes_suppress_each_other_across_classes(draw, dtype):
    check_detections(detector(draw, dtype))


@seeds(8)
def test_a_box_is_listed_with_its_best_classes(draw):
    check_detections(detector(draw, "float32", max_classes_per_detection=3), per_box=3)


@each_type("float32", "uint8")
@seeds(12)
def test_boxes_suppress_each_other_within_a_class(draw, dtype):
    per_class = draw.choice(None, 1, 3)
    check_detections(detector(draw, dtype, use_regular_nms=True, detections_per_class=per_class))


def test_a_detector_with_room_for_no_box_counts_none(draw):
    empty = [np.zeros(shape, np.float32) for shape in [(1, 0, 4), (1, 0), (1, 0)]]
    model = detector(draw, "float32", max_detections=0)
    check(model, expected=[*empty, np.float32([0])])
    # Outputs that nothing reads lie in the arena, which is then empty too.
    model.outputs = model.outputs[3:]
    check(model, expected=[np.float32([0])])


def test_signed_scores_give_what_unsigned_ones_do(draw):
    model = detector(draw, "uint8", nms_score_threshold=0.0)
    expected = list(fuselet.load(model.bytes()).run(model.feeds()).values())
    offsets, scores, anchors = model.ops[0].inputs
    signed = Tensor((scores.data ^ 128).view("int8"), scores.scale, scores.zero_point - 128)
    op = model.ops[0]
    check(single(op.name, [offsets, signed, anchors], op.outputs, op.options), expected=expected)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"num_classes": 99}, "99 classes"),
        ({"x_scale": None}, "lack the number x_scale"),
        ({"max_detections": "ten"}, "lack the number max_detections"),
        ({"max_detections": -1}, "cannot be -1 detections"),
        ({"nms_iou_threshold": 2.0}, "must be from 0 to 1"),
    ],
)
def test_a_bad_option_is_named(draw, settings, cause):
    with pytest.raises(fuselet.Error, match=cause):
        fuselet.load(detector(draw, "float32", **settings).bytes())


def test_damaged_options_give_a_result_or_an_error(draw):
    model = detector(draw, "uint8")
    stored = model.ops[0].options
    for position in range(len(stored)):
        changed = bytes([stored[position] ^ (1 << position % 8)])
        model.ops[0].options = stored[:position] + changed + stored[position + 1 :]
        with contextlib.suppress(fuselet.Error):
            assert len(fuselet.load(model.bytes()).outputs) == 4
    model.ops[0].options = stored[:2]
    with pytest.raises(fuselet.Error, match="options are damaged"):
        fuselet.load(model.bytes())
