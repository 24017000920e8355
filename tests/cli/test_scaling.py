"""A picture is scaled as the model's file or the flags say, and never by a guess."""

import json
import shutil

import flatbuffers
import numpy as np
import onnx
import pytest
from ai_edge_litert import schema_py_generated as schema
from PIL import Image

import fuselet
from oracle import data
from tflite.builder import Model, Op, Tensor, ints, serialize

PIXELS = np.random.default_rng(0).integers(0, 256, (1, 5, 6, 3), np.uint8)
RANGE = "Image.NominalPixelRange"


@pytest.fixture
def png(tmp_path):
    Image.fromarray(PIXELS[0]).save(tmp_path / "image.png")
    return tmp_path / "image.png"


@pytest.fixture
def seen(cli, png, tmp_path):
    """What a model that copies its input was given."""

    def run(model, *flags):
        cli("run", model, "-i", png, "-o", tmp_path / "out", *flags)
        (path,) = (tmp_path / "out").iterdir()
        return np.load(path)

    return run


@pytest.fixture
def stating(identity):
    """An ONNX model that copies its input, with this metadata."""

    def make(metadata, dtype="float32"):
        path = identity(PIXELS.shape, dtype)
        model = onnx.load(path)
        onnx.helper.set_model_props(model, metadata)
        onnx.save(model, path)
        return path

    return make


def tflite_metadata(*scalings):
    """A ModelMetadata with a (mean, std) for each input. The slots are those of its schema."""
    builder = flatbuffers.Builder()

    def table(slots, union_type=0):
        builder.StartObject(max(slots) + 1)
        builder.PrependUint8Slot(0, union_type, 0)
        for slot, offset in slots.items():
            builder.PrependUOffsetTRelativeSlot(slot, offset, 0)
        return builder.EndObject()

    def vector(tables):
        builder.StartVector(4, len(tables), 4)
        for offset in reversed(tables):
            builder.PrependUOffsetTRelative(offset)
        return builder.EndVector()

    def tensor(scaling):
        lists = [builder.CreateNumpyVector(np.array(each, np.float32)) for each in scaling]
        return table({4: vector([table({1: table(dict(enumerate(lists)))}, union_type=1)])})

    subgraph = table({2: vector([tensor(scaling) for scaling in scalings])})
    builder.Finish(table({3: vector([subgraph])}), b"M001")
    return bytes(builder.Output())


def tflite_file(model, metadata, buffer=None):
    tables = model.tables()
    tables.buffers.append(schema.BufferT(np.frombuffer(metadata, np.uint8)))
    tables.metadata = [schema.MetadataT("TFLITE_METADATA", buffer or len(tables.buffers) - 1)]
    return serialize(tables)


def copying(dtype="float32", scale=None, zero_point=0):
    x = Tensor(PIXELS.astype(dtype), scale, zero_point)
    return Model([Op("RESHAPE", [x, ints(PIXELS.shape)], [x.like()])])


@pytest.mark.parametrize(
    ("metadata", "expected"),
    [
        ({RANGE: "NominalRange_0_255"}, PIXELS),
        ({RANGE: "Normalized_0_1"}, PIXELS / 255),
        ({RANGE.upper(): "normalized_1_1"}, PIXELS / 127.5 - 1),
        ({RANGE: "NominalRange_16_235"}, 16 + PIXELS * (219 / 255)),
        ({RANGE: "Normalized_0_1", "Image.BitmapPixelFormat": "Bgr8"}, PIXELS[..., ::-1] / 255),
        ({"fuselet.mean": "1, 2.5,-3", "fuselet.std": "[4]"}, (PIXELS - [1, 2.5, -3]) / 4),
        ({"fuselet.mean": "0", "fuselet.std": "2", RANGE: "Normalized_0_1"}, PIXELS / 2),
    ],
)
def test_onnx_metadata_gives_the_scaling(seen, stating, metadata, expected):
    np.testing.assert_allclose(seen(stating(metadata)), expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("flags", "expected"),
    [(["--mean", 1, "--std", 2], (PIXELS - 1.0) / 2), (["--mean", 5], (PIXELS - 5.0) / 255)],
)
def test_a_flag_replaces_what_the_file_states(seen, stating, flags, expected):
    np.testing.assert_allclose(seen(stating({RANGE: "Normalized_0_1"}), *flags), expected, 1e-6)


@pytest.mark.parametrize(
    ("metadata", "dtype", "flags"),
    [
        ({}, "float32", []),
        ({}, "float16", []),
        ({}, "float32", ["--mean", 0]),
        ({}, "float32", ["--std", 255]),
        ({}, "uint8", ["--mean", 10]),
        ({RANGE: "Normalized_0_2"}, "float32", []),
        ({RANGE: "Normalized_0_1", "Image.ColorSpaceGamma": "Linear"}, "float32", []),
        ({RANGE: "Normalized_0_1", "fuselet.mean": "1"}, "float32", []),
        ({"fuselet.mean": "1 apple", "fuselet.std": "1"}, "float32", []),
        ({"fuselet.mean": "1", "fuselet.std": "0"}, "float32", []),
    ],
)
def test_run_asks_for_a_scaling_that_is_not_stated(cli, stating, png, metadata, dtype, flags):
    message = cli.error("run", stating(metadata, dtype), "-i", png, *flags)
    assert "--mean 0 --std 255" in message
    assert "--mean 127.5 --std 127.5" in message


def test_many_pictures_ask_once(cli, stating, png, tmp_path):
    shutil.copy(png, tmp_path / "other.png")
    assert cli.error("run", stating({}), tmp_path).count("does not state") == 1


@pytest.mark.parametrize("command", [["bench", "--runs", 1], ["inspect"], ["compare"]])
def test_commands_that_show_no_answer_do_not_ask(cli, stating, png, command):
    assert json.loads(cli(*command, stating({}), "-i", png, "--json"))


def test_inspect_and_python_show_the_scaling(cli, demo, stating):
    assert "mean 127.5, std 127.5" in cli("inspect", demo / "shapes.onnx")
    model = stating({RANGE: "Normalized_0_1", "Image.BitmapPixelFormat": "Bgr8"})
    (shown,) = json.loads(cli("inspect", model, "--json"))["inputs"]
    assert (shown["scaling"], shown["is_bgr"]) == ({"mean": [0], "std": [255]}, True)
    (info,) = fuselet.inspect(model).inputs
    assert (info.scaling.mean, info.scaling.deviation, info.is_bgr) == ((0,), (255,), True)


def test_of_several_onnx_inputs_only_a_denoted_one_is_the_picture(save_onnx):
    tensor = ("float32", PIXELS.shape)
    nodes = [onnx.helper.make_node("Mul", ["mask", "image"], ["y"])]
    model = onnx.load(save_onnx(nodes, {"mask": tensor, "image": tensor}, {"y": tensor}))
    onnx.helper.set_model_props(model, {RANGE: "Normalized_0_1"})

    def stated():
        return [bool(each.scaling) for each in fuselet.inspect(model.SerializeToString()).inputs]

    assert stated() == [False, False]
    model.graph.input[1].type.denotation = "IMAGE"
    assert stated() == [False, True]


@pytest.mark.parametrize(
    ("model", "scaling", "expected"),
    [
        (copying(), ([0], [1]), PIXELS),
        (copying(), ([1, 2, 3], [2, 4, 8]), (PIXELS - [1, 2, 3]) / [2, 4, 8]),
        (copying("uint8", 1 / 64, 100), ([128], [128]), np.rint(PIXELS / 2 - 64) + 100),
        (copying("int16", 1 / 1024), ([0], [256]), PIXELS * 4.0),
        (copying("uint8"), ([127.5], [127.5]), PIXELS),
        (copying("int32"), ([100], [1]), PIXELS - 100.0),
        (copying("int8", 1 / 64, 3), ([], []), PIXELS - 128.0),
    ],
)
def test_tflite_metadata_gives_the_scaling(seen, tmp_path, model, scaling, expected):
    (tmp_path / "model").write_bytes(tflite_file(model, tflite_metadata(scaling)))
    np.testing.assert_array_equal(seen(tmp_path / "model"), expected)


def test_a_quantised_input_of_16_bits_needs_flags_and_then_quantises(cli, seen, png, tmp_path):
    (tmp_path / "model").write_bytes(copying("int16", 1 / 1024).bytes())
    assert "--mean" in cli.error("run", tmp_path / "model", "-i", png)
    np.testing.assert_array_equal(seen(tmp_path / "model", "--mean", 0, "--std", 512), PIXELS * 2.0)


def test_each_tflite_input_has_its_own_scaling_in_a_signature_too():
    a, b = Tensor(np.ones(3, np.float32)), Tensor(np.ones(3, np.float32))
    model = Model([Op("MAXIMUM", [a, b], [a.like()])], inputs=[b, a])
    model.signatures["serve"] = model
    loaded = fuselet.load(tflite_file(model, tflite_metadata(([1], [2]), ([3], [4]))))
    assert [(each.name, each.scaling.mean) for each in loaded.inputs] == [
        ("t1", (1,)),
        ("t0", (3,)),
    ]
    assert [each.scaling.deviation for each in loaded.signatures["serve"].inputs] == [(2,), (4,)]


def test_damaged_tflite_metadata_states_nothing_and_the_model_still_runs():
    good = tflite_metadata(([1], [2]))
    useless = [good[:length] for length in range(len(good))]
    useless += [tflite_metadata(([np.nan], [1])), tflite_metadata(([1], [0]))]
    useless += [tflite_metadata(([1], [2]), ([1], [2])), good.replace(b"M001", b"M002")]
    files = [tflite_file(copying(), each) for each in useless]
    for file in [*files, tflite_file(copying(), good, buffer=99)]:
        assert fuselet.load(file).inputs[0].scaling is None
    for at in range(len(good)):
        model = copying()
        file = tflite_file(model, good[:at] + bytes([good[at] ^ 0xFF]) + good[at + 1 :])
        np.testing.assert_array_equal(*fuselet.load(file).run(model.feeds()).values(), PIXELS)


@pytest.mark.shared_data
def test_the_metadata_of_a_published_model_is_read():
    (info,) = fuselet.inspect(data.FOLDER / "models/mobilenet_v1_025_128_uint8.tflite").inputs
    assert (info.scaling.mean, info.scaling.deviation) == ((127.5,), (127.5,))
