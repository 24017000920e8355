"""from_frame against the colour standards, SciPy's interpolation and Pillow's filter."""

import os
import pickle
import subprocess

import numpy as np
import pytest
import scipy.ndimage
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import fuselet
from fuselet.functional import from_frame
from oracle import data

FORMATS = ["nv12", "nv21", "i420", "yuyv", "rgb", "bgr", "rgba", "bgra", "grey"]
PLAIN = {"mean": 0, "std": 1, "layout": "nhwc"}
RGB = np.random.default_rng(0).integers(0, 256, (30, 40, 3), np.uint8)


def padded(plane):
    room = np.zeros((len(plane), plane.shape[1] + 3, *plane.shape[2:]), np.uint8)
    room[:, :-3] = plane
    return room[:, :-3]


def random_frame(seed, format, height, width, matrix="bt601", full_range=False):
    """A frame's planes, with gaps between their rows, and its pixels in RGB."""
    random = np.random.default_rng(seed)
    if format in FORMATS[4:]:
        pixels = random.integers(
            0, 256, (height, width, 1 if format == "grey" else len(format)), np.uint8
        )
        order = [0, 0, 0] if format == "grey" else [format.index(name) for name in "rgb"]
        return padded(pixels), pixels[..., order].astype(float)
    rows = 1 if format == "yuyv" else 2
    y = random.integers(0, 256, (height, width + width % 2 * (rows == 1)), np.uint8)
    u, v = random.integers(0, 256, (2, -(-height // rows), -(-width // 2)), np.uint8)
    planes = {"i420": (y, u, v), "nv12": (y, np.dstack([u, v])), "nv21": (y, np.dstack([v, u]))}
    if format == "yuyv":
        planes[format] = (np.dstack([y, np.dstack([u, v]).reshape(y.shape)]),)
    luma = y / 255 if full_range else np.maximum(y - 16.0, 0) / 219
    blue, red = (
        (each.repeat(rows, 0).repeat(2, 1)[:height, : y.shape[1]] - 128.0)
        / (255 if full_range else 224)
        for each in (u, v)
    )
    of_red, of_blue = (0.299, 0.114) if matrix == "bt601" else (0.2126, 0.0722)
    red, blue = luma + 2 * (1 - of_red) * red, luma + 2 * (1 - of_blue) * blue
    green = (luma - of_red * red - of_blue * blue) / (1 - of_red - of_blue)
    return tuple(map(padded, planes[format])), np.clip(np.dstack([red, green, blue]), 0, 1) * 255


SIDES = st.tuples(st.integers(1, 33), st.integers(1, 33))
REGIONS = st.tuples(*[st.floats(-12, 25, width=32)] * 2, *[st.floats(2, 45, width=32)] * 2)


@pytest.mark.parametrize("format", FORMATS)
@given(st.integers(0, 99), SIDES, st.sampled_from(["bt601", "bt709"]), st.booleans())
def test_colours_follow_the_standards(format, seed, sides, matrix, full_range):
    planes, rgb = random_frame(seed, format, *sides, matrix, full_range)
    actual = from_frame(
        planes, rgb.shape[:2], format, matrix=matrix, full_range=full_range, **PLAIN
    )
    np.testing.assert_allclose(actual[0], rgb, atol=1e-3)


@pytest.mark.parametrize("format", FORMATS)
@given(SIDES, SIDES, REGIONS, st.floats(-4, 4), st.booleans())
def test_a_region_is_interpolated_and_filled_beyond_the_frame(
    format, sides, size, region, angle, mirrored
):
    planes, rgb = random_frame(0, format, *sides)
    actual, transform = from_frame(
        planes,
        size,
        format,
        region,
        "stretch",
        angle=angle,
        mirrored=mirrored,
        fill=(1, 2, 3),
        with_transform=True,
        **PLAIN,
    )
    left, top, width, height = region
    rows, columns = np.indices(size) + 0.5
    across, down = (
        (columns / size[1] - 0.5) * width * (1 - 2 * mirrored),
        (rows / size[0] - 0.5) * height,
    )
    at = left + width / 2 + 1j * (top + height / 2) + (across + 1j * down) * np.exp(1j * angle)
    np.testing.assert_allclose(
        np.dstack([columns, rows, 1 + 0 * rows]) @ transform.T,
        np.dstack([at.real, at.imag]),
        atol=1e-3,
    )
    margin = np.min([at.real, at.imag, rgb.shape[1] - at.real, rgb.shape[0] - at.imag], 0)
    assert (actual[0][margin < -1e-3] == [1, 2, 3]).all()
    expected = np.dstack(
        [
            scipy.ndimage.map_coordinates(
                plane, [at.imag - 0.5, at.real - 0.5], order=1, mode="nearest"
            )
            for plane in rgb.transpose(2, 0, 1)
        ]
    )
    # At a region's own edge, the pixels beyond it do not count.
    inner = (margin > 1e-3) & (abs(across) < width / 2 - 0.6) & (abs(down) < height / 2 - 0.6)
    np.testing.assert_allclose(actual[0][inner], expected[inner], atol=0.02)


@given(SIDES)
def test_an_antialiased_crop_is_pillows(size):
    crop = Image.fromarray(RGB[4:25, 7:38, 0].astype("float32"))
    actual = from_frame(RGB, size, "rgb", (7, 4, 31, 21), "stretch", antialias=True, **PLAIN)
    np.testing.assert_allclose(
        actual[0, ..., 0], crop.resize(size[::-1], Image.Resampling.BILINEAR), atol=0.01
    )


def test_a_letterbox_is_centred_and_a_crop_takes_the_centre():
    boxed = from_frame(RGB, (41, 40), "rgb", mean=0, std=255)
    np.testing.assert_allclose(
        boxed[0].transpose(1, 2, 0), np.pad(RGB / 255, [(5, 6), (0, 0), (0, 0)]), atol=1e-6
    )
    np.testing.assert_array_equal(
        from_frame(RGB, (30, 30), "rgb", fit="crop", **PLAIN)[0], RGB[:, 5:35]
    )


@pytest.mark.parametrize("format", ["nv12", "nv21", "i420"])
def test_one_array_holds_all_planes_as_in_opencv(format):
    planes, rgb = random_frame(1, format, 12, 10)
    joined = np.concatenate([plane.ravel() for plane in planes]).reshape(18, 10)
    for array in (joined, padded(joined), np.asfortranarray(joined), joined[::-1].copy()[::-1]):
        np.testing.assert_allclose(from_frame(array, (12, 10), format, **PLAIN)[0], rgb, atol=1e-3)


def test_the_result_is_scaled_ordered_and_quantised():
    def convert(**options):
        return from_frame(RGB, (30, 40), "rgb", layout="nhwc", **options)

    np.testing.assert_allclose(
        convert(bgr=True, mean=[1, 2, 3], std=(4, 5, 6))[0],
        (RGB[..., ::-1] - [1, 2, 3]) / [4, 5, 6],
        rtol=1e-6,
    )
    np.testing.assert_array_equal(convert(dtype="int8")[0], RGB - 128.0)
    np.testing.assert_allclose(convert(dtype="float16")[0], RGB / 255, atol=1e-3)
    np.testing.assert_allclose(
        convert(channels=1, std=1)[0, ..., 0], RGB @ [0.299, 0.587, 0.114], atol=1e-3
    )
    for dtype in ("int8", "int16"):
        stored = convert(mean=128, std=64, dtype=dtype, output=(1 / 128, 3)).array
        np.testing.assert_array_equal(
            stored[0],
            np.clip((RGB - 128.0) * 2 + 3, *{"int8": (-128, 127), "int16": (-999, 999)}[dtype]),
        )


def test_a_frame_may_lie_in_a_file_descriptor():
    (y, chroma), rgb = random_frame(2, "nv12", 6, 4)
    descriptor = os.memfd_create("frame")
    os.write(
        descriptor,
        b"".join(np.pad(plane.reshape(-1, 4), [(0, 1), (0, 4)]).tobytes() for plane in (y, chroma)),
    )
    buffer = fuselet.DmaBuffer(descriptor)
    os.close(descriptor)
    frame = fuselet.Frame(buffer, "nv12", size=(6, 4), strides=(8, 8), offsets=(0, 56))
    del buffer
    np.testing.assert_allclose(from_frame(frame, (6, 4), **PLAIN)[0], rgb, atol=1e-3)


@pytest.fixture(scope="module", params=["cpu", "reference", "opencl"])
def backend(request):
    if request.param == "opencl" and not fuselet.devices():
        pytest.skip("there is no OpenCL device")
    return request.param


@pytest.mark.parametrize(("dtype", "layout"), [("float32", "nchw"), ("int8", "nhwc")])
@settings(max_examples=25)
@given(st.sampled_from(FORMATS), REGIONS, st.floats(-4, 4))
def test_a_model_takes_frames_as_its_first_step(backend, dtype, layout, format, region, angle):
    options = {"fit": "crop", "mean": 100, "std": 1.5, "antialias": dtype == "int8", "bgr": True}
    frame = fuselet.Frame(random_frame(3, format, 21, 30)[0], format, region, angle)
    expected = from_frame(frame, (9, 11), layout=layout, dtype=dtype, **options)
    builder = fuselet.GraphBuilder()
    builder.output(
        "y", fuselet.functional.cast(builder.input("x", expected.shape, dtype), "float32")
    )
    model = pickle.loads(pickle.dumps(builder.build(backend, strict=True, frames={"x": options})))
    np.testing.assert_array_equal(model.run({"x": frame})["y"], expected)
    assert "from_frame" in model.plan()[0].kernel or backend == "reference"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"format": "p010"}, "not one of: nv12"),
        ({"format": "nv12"}, "rows, width"),
        ({"format": "rgba"}, "width, 4"),
        ({"frame": RGB[:29, :, 0], "format": "nv12"}, "height . 3 / 2"),
        ({"frame": (RGB[..., 0], RGB[..., 1]), "format": "nv12"}, "half of the height"),
        ({"frame": RGB / 255}, "is uint8"),
        ({"frame": RGB[:0]}, "sides from 1"),
        ({"region": (0, 0, 0, 5)}, "not empty"),
        ({"region": (np.nan, 0, 5, 5)}, "finite"),
        ({"size": (0, 8)}, "height and a width"),
        ({"std": 0}, "must not be 0"),
        ({"mean": (1, 2)}, "2 values"),
        ({"fill": 256}, "range"),
        ({"out": np.zeros(3)}, "differs"),
    ],
)
def test_a_fault_is_named(arguments, cause):
    with pytest.raises(fuselet.Error, match=cause):
        from_frame(**{"frame": RGB, "size": (8, 8), "format": "rgb"} | arguments)


def test_frames_and_tensors_do_not_stand_in_for_each_other(identity):
    path = identity([1, 8, 8, 3])
    with pytest.raises(fuselet.Error, match="takes a frame"):
        fuselet.load(path, frames={"x": {}}).run({"x": np.zeros((1, 8, 8, 3), "float32")})
    with pytest.raises(fuselet.Error, match="does not name it"):
        fuselet.load(path).run({"x": fuselet.Frame(RGB, "rgb")})


@pytest.mark.shared_data
def test_the_example_finds_a_tilted_face_and_its_nose(build):
    photo = (
        Image.open(data.FOLDER / "inputs/astronaut.png").resize((512, 512)).crop((100, 0, 356, 256))
    )
    frames = b""
    for degrees in (0, 25):
        y, u, v = np.asarray(photo.rotate(degrees).convert("YCbCr")).transpose(2, 0, 1)
        frames += (y * (219 / 255) + 16).astype("uint8").tobytes() + np.dstack([u, v])[
            ::2, ::2
        ].tobytes()
    models = [
        data.FOLDER / f"models/{name}_fp16.tflite"
        for name in ("blazeface_short_range", "face_mesh")
    ]
    lines = subprocess.check_output(
        [build / "examples/cpp/faces", *models, "256", "256"], input=frames
    ).splitlines()
    # The tip of the nose lies next to the centre, about which the picture turns.
    np.testing.assert_allclose(
        [[float(n) for n in line.split()[-2:]] for line in lines], [[124, 128]] * 2, atol=8
    )
