"""Boxes, masks and labels in a picture's own terms, from what a model or its folder states."""

import json
import shutil

import numpy as np
import onnx
import pytest
import soundfile
from onnx import helper, numpy_helper
from PIL import Image, ImageOps

import fuselet
from oracle import data

SCALING = ("--mean", 0, "--std", 255)
ULTRALYTICS = {"author": "Ultralytics", "task": "detect", "names": "{0: 'cat', 1: \"men's hat\"}"}


@pytest.fixture
def png(tmp_path):
    Image.new("RGB", (200, 100), (10, 20, 30)).save(tmp_path / "in.png")
    return tmp_path / "in.png"


@pytest.fixture
def answering(save_onnx):
    """A model that takes a picture of 50 x 50 pixels, and always gives these outputs."""

    def make(metadata=None, **outputs):
        arrays = {name: np.float32(values) for name, values in outputs.items()}
        nodes = [
            helper.make_node("Constant", [], [name], value=numpy_helper.from_array(each))
            for name, each in arrays.items()
        ]
        path = save_onnx(
            nodes,
            {"x": ("float32", [1, 3, 50, 50])},
            {name: ("float32", each.shape) for name, each in arrays.items()},
        )
        model = onnx.load(path)
        helper.set_model_props(model, metadata or {})
        onnx.save(model, path)
        return path

    return make


def boxes(cli, *arguments):
    found = json.loads(cli("run", *arguments, "--json"))["detections"]
    return [
        (each["label"], round(each["score"], 2), np.round(each["box"]).tolist()) for each in found
    ]


def test_yolo_needs_no_flags_and_its_letterbox_is_undone(cli, answering, png):
    anchors = [
        [20, 22, 10, 10, 0.9, 0],
        [20, 22, 10, 11, 0.8, 0],
        [20, 22, 10, 10, 0, 0.5],
        [5, 20, 2, 2, 0.2, 0],
    ]
    model = answering(ULTRALYTICS, y=np.transpose(anchors)[None])
    assert fuselet.inspect(model).outputs[0].labels == ["cat", "men's hat"]
    assert boxes(cli, model, "-i", png) == [
        ("cat", 0.9, [60, 20, 100, 60]),
        ("men's hat", 0.5, [60, 20, 100, 60]),
    ]
    assert len(boxes(cli, model, "-i", png, "--threshold", 0.1)) == 3
    suppressed = answering(ULTRALYTICS | {"args": "{'nms': True}"}, y=[[[15, 17, 25, 27, 0.9, 1]]])
    assert "men's hat  [60, 20, 100, 60]" in cli("run", suppressed, "-i", png)


@pytest.mark.parametrize(
    ("layout", "outputs"),
    [
        (
            "ssd",
            {
                "a": [[[0.2, 0.3, 0.6, 0.5], [0, 0, 1, 1]]],
                "b": [[1, 0]],
                "c": [[0.75, 0.9]],
                "d": [1],
            },
        ),
        ("yolo_v5", {"y": [[[20, 20, 10, 20, 0.75, 0, 1]]]}),
        ("detr", {"logits": [[[-20, np.log(3), 0]]], "boxes": [[[0.4, 0.4, 0.2, 0.4]]]}),
    ],
)
def test_a_layout_is_named_and_never_guessed(cli, answering, png, layout, outputs):
    command = (answering(**outputs), "-i", png, "--fit", "stretch", *SCALING)
    assert "detections" not in cli("run", *command, "--json")
    assert boxes(cli, *command, "--layout", layout) == [("class 1", 0.75, [60, 20, 100, 60])]
    assert "must be [1, count, 6]" in cli.error(
        "run", answering(y=[1]), *command[1:], "--layout", "yolo_nms"
    )


def test_a_mask_gives_shares_and_is_drawn(cli, answering, png, tmp_path):
    scores = np.zeros((1, 3, 5, 4))
    scores[0, 2, :, :1] = 1
    command = ("run", answering(y=scores), "-i", png, *SCALING, "-o", tmp_path / "mask.png")
    assert "--layout" in cli.error(*command)
    assert not (tmp_path / "mask.png").exists()
    assert cli(*command, "--layout", "pixel_scores").split()[-6:] == [
        "75.00%",
        "class",
        "0",
        "25.00%",
        "class",
        "2",
    ]
    is_tinted = (np.asarray(Image.open(tmp_path / "mask.png")) != [10, 20, 30]).any(2)
    assert (is_tinted == (np.arange(200) < 50)).all()
    assert "would overwrite the input" in cli.error(
        *command[:-2], "--layout", "pixel_scores", "--draw", png
    )


def test_an_output_picture_is_scaled_back(cli, identity, png, tmp_path):
    cli(
        "run",
        identity([1, 3, "h", "w"]),
        "-i",
        png,
        "--layout",
        "picture",
        "--bgr",
        "--draw",
        tmp_path / "out.BMP",
        "--mean",
        "1,2,3",
        "--std",
        50,
    )
    np.testing.assert_array_equal(Image.open(tmp_path / "out.BMP"), Image.open(png))


def test_a_hugging_face_folder_needs_no_flags(cli, tmp_path):
    nodes = [helper.make_node("ReduceMax", ["pixel_values"], ["logits"], axes=[2, 3], keepdims=0)]
    graph = helper.make_graph(
        nodes,
        "",
        [helper.make_tensor_value_info("pixel_values", 1, list("bchw"))],
        [helper.make_tensor_value_info("logits", 1, ["b", 3])],
    )
    (tmp_path / "onnx").mkdir()
    onnx.save(
        helper.make_model(graph, opset_imports=[helper.make_opsetid("", 13)]),
        tmp_path / "onnx/model.onnx",
    )
    (tmp_path / "config.json").write_text(json.dumps({"id2label": dict(enumerate("RGB"))}))
    settings = {"image_mean": [0.2, 0, 0], "image_std": [1, 0.5, 1], "size": {"shortest_edge": 20}}
    settings |= {"do_center_crop": True, "crop_size": {"height": 10, "width": 10}}
    (tmp_path / "preprocessor_config.json").write_text(json.dumps(settings))
    picture = Image.new("RGB", (40, 40), "white")
    picture.paste((51, 102, 153), (8, 8, 32, 32))
    picture.save(tmp_path / "in.png")
    assert cli("run", tmp_path, "-i", tmp_path / "in.png").split()[-6:-2] == [
        "0.8000",
        "G",
        "0.6000",
        "B",
    ]


def test_a_size_that_the_model_cannot_take_names_the_flag(cli, save_onnx, png):
    model = save_onnx(
        [helper.make_node("SpaceToDepth", ["x"], ["y"], blocksize=16)],
        {"x": ("float32", [1, 3, "h", "w"])},
        {"y": ("float32", None)},
    )
    assert "--shape x=1x3x96x192" in cli.error("run", model, "-i", png, *SCALING)


def test_the_first_node_that_makes_nan_is_named(cli, save_onnx, npy):
    chain = [("Neg", "x", "a"), ("Sqrt", "a", "b"), ("Exp", "b", "y")]
    nodes = [
        helper.make_node(kind, [source], [target], f"to_{target}") for kind, source, target in chain
    ]
    model = save_onnx(nodes, {"x": ("float32", [1])}, {"y": ("float32", [1])})
    assert "makes one is to_b (Sqrt)" in cli.start("run", model, "-i", npy([1])).stderr
    assert 'the input "x"' in cli.start("run", model, "-i", npy([np.nan])).stderr


@pytest.mark.shared_data
def test_a_detector_draws_a_box_named_cat(cli, tmp_path):
    inputs = data.FOLDER / "inputs"
    command = (data.FOLDER / "models/ssd_mobilenet_v1_coco_uint8.tflite", "-i", inputs / "cat.png")
    label, _, (left, top, _, bottom) = boxes(
        cli, *command, "--labels", inputs / "coco_labels.txt", "--draw", tmp_path / "out.png"
    )[0]
    assert label == "cat"
    edge = (left + 1, (top + bottom) // 2)
    assert (
        Image.open(tmp_path / "out.png").getpixel(edge)
        != Image.open(inputs / "cat.png").getpixel(edge)[:3]
    )
    shifted = tmp_path / "labelmap.txt"
    shifted.write_text("???\n" + (inputs / "coco_labels.txt").read_text())
    assert boxes(cli, *command, "--labels", shifted)[0][0] == "cat"


@pytest.mark.shared_data
def test_tflite_metadata_gives_labels_and_the_rate(tmp_path):
    path = shutil.copy(data.FOLDER / "models/yamnet_wav_int8.tflite", tmp_path)
    info = fuselet.load(path).info()
    assert (info.inputs[0].meaning, info.inputs[0].sample_rate) == ("sound", 16000)
    assert (info.outputs[0].meaning, info.outputs[0].labels[0], len(info.outputs[0].labels)) == (
        "class_scores",
        "Speech",
        521,
    )


@pytest.mark.shared_data("ordinary-files")
def test_each_ordinary_picture_and_sound_gives_what_another_reader_finds(echo):
    pictures, sounds = (
        sorted(data.FOLDER.glob(f"ordinary-files/{kind}*")) for kind in ("picture", "sound")
    )
    assert pictures and sounds
    for path in pictures:
        expected = np.asarray(ImageOps.exif_transpose(Image.open(path)).convert("RGB"), int)
        # JPEG leaves the decoder free in how it rounds, and how it spreads chroma.
        assert np.abs(echo(path, ["h", "w", 3], "uint8") - expected).mean() <= (
            0.3 if path.suffix == ".jpg" else 0
        ), path
    for path in sounds:
        expected, rate = soundfile.read(path, always_2d=True)
        np.testing.assert_allclose(
            echo(path, ["n"], "float32", "--rate", rate), expected.mean(1), atol=1e-4
        )
