import struct
import zlib

import numpy as np
import pytest
from PIL import Image, ImageOps

PIXELS = np.random.default_rng(0).integers(0, 256, (30, 40, 3), np.uint8)
IMAGE = Image.fromarray(PIXELS)


@pytest.fixture
def png(tmp_path):
    IMAGE.save(tmp_path / "image.png")
    return tmp_path / "image.png"


@pytest.mark.parametrize(
    ("declared", "expected"),
    [
        ([1, 30, 40, 3], PIXELS[None]),
        ([30, 40, 3], PIXELS),
        ([1, 3, 30, 40], PIXELS.transpose(2, 0, 1)[None]),
        (["batch", 3, "height", "width"], PIXELS.transpose(2, 0, 1)[None]),
        (["batch", "height", "width", 3], PIXELS[None]),
    ],
)
def test_the_layout_follows_the_input_shape(echo, png, declared, expected):
    np.testing.assert_array_equal(echo(png, declared, "uint8"), expected, strict=True)


@pytest.mark.parametrize("shape", [[1, 1, 30, 40], [1, 30, 40, 1], [1, 30, 40], [30, 40]])
def test_one_channel_is_grey(echo, png, shape):
    grey = np.asarray(IMAGE.convert("L"), int).reshape(shape)
    assert np.abs(echo(png, shape, "uint8") - grey).max() <= 2


@pytest.mark.parametrize("size", [(7, 5), (39, 29), (100, 64), (10, 90), (90, 10)])
def test_resizing_matches_pillows_antialiased_bilinear(echo, png, size):
    expected = np.asarray(IMAGE.resize(size, Image.Resampling.BILINEAR), int)
    assert np.abs(echo(png, expected.shape, "uint8") - expected).max() <= 1


@pytest.mark.parametrize(
    ("name", "mode", "tolerance"),
    [
        ("a.BMP", "RGB", 0),
        ("a.bmp", "P", 0),
        ("a.png", "RGBA", 0),
        ("a.png", "P", 0),
        ("a.png", "L", 0),
        ("a.gif", "P", 0),
        ("a.ppm", "RGB", 0),
        ("a.pgm", "L", 0),
        ("a.tiff", "RGB", 0),
        ("a.tiff", "P", 0),
        ("a.webp", "RGB", 0),
        ("ä b.jpeg", "RGB", 3),  # JPEG leaves the decoder some freedom in rounding.
    ],
)
def test_each_format_gives_its_pixels(echo, tmp_path, name, mode, tolerance):
    IMAGE.convert(mode).save(tmp_path / name, subsampling=0)
    expected = np.asarray(Image.open(tmp_path / name).convert("RGB"), int)
    assert np.abs(echo(tmp_path / name, [30, 40, 3], "uint8") - expected).max() <= tolerance


@pytest.mark.parametrize(("orientation", "order"), list(zip(range(10), "<>" * 5, strict=True)))
@pytest.mark.parametrize(
    ("name", "tolerance"), [("a.jpg", 3), ("a.png", 0), ("a.webp", 0), ("a.tiff", 0)]
)
def test_a_picture_is_turned_as_its_exif_says(echo, tmp_path, name, tolerance, orientation, order):
    exif = Image.Exif()
    exif.endian, exif[0x10F], exif[0x112] = order, "camera", orientation
    IMAGE.save(tmp_path / name, subsampling=0, exif=exif)
    expected = np.asarray(ImageOps.exif_transpose(Image.open(tmp_path / name)), int)
    assert np.abs(echo(tmp_path / name, ["h", "w", 3], "uint8") - expected).max() <= tolerance


@pytest.mark.parametrize("prefix", [b"", b"Exif\0\0"])
def test_a_pngs_exif_may_follow_its_pixels(echo, png, prefix):
    exif = Image.Exif()
    exif[0x112] = 6
    chunk = b"eXIf" + prefix + exif.tobytes().removeprefix(b"Exif\0\0")
    framed = struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    file = png.read_bytes()
    png.write_bytes(file[:-12] + framed + file[-12:])
    np.testing.assert_array_equal(echo(png, ["h", "w", 3], "uint8"), np.rot90(PIXELS, -1))


def test_a_fourth_channel_is_opacity(echo, tmp_path):
    pixels = np.dstack([PIXELS, PIXELS[::-1, :, 0]])
    Image.fromarray(pixels).save(tmp_path / "a.png")
    np.testing.assert_array_equal(
        echo(tmp_path / "a.png", [30, 40, 4], "uint8", "--bgr"), pixels[..., [2, 1, 0, 3]]
    )


def test_a_jpeg_without_huffman_tables_has_the_standard_ones(echo, tmp_path):
    path = tmp_path / "a.jpg"
    IMAGE.save(path)
    file = path.read_bytes()
    expected = echo(path, PIXELS.shape, "uint8")
    path.write_bytes(file[: file.index(b"\xff\xc4")] + file[file.index(b"\xff\xda") :])
    np.testing.assert_array_equal(echo(path, PIXELS.shape, "uint8"), expected)


def test_sixteen_bits_give_the_same_picture_as_eight(echo, tmp_path):
    Image.fromarray(PIXELS[..., 0].astype("uint16") * 257).save(tmp_path / "a.png")
    np.testing.assert_array_equal(echo(tmp_path / "a.png", [30, 40], "uint8"), PIXELS[..., 0])


@pytest.mark.parametrize(
    ("dtype", "flags", "expected"),
    [
        ("float32", ["--mean", 127.5, "--std", 127.5], PIXELS / 127.5 - 1),
        ("float16", ["--mean", 127.5, "--std", 127.5], PIXELS / 127.5 - 1),
        ("float32", ["--mean", 0, "--std", 255], PIXELS / 255),
        ("float32", ["--mean", "1,2,-3", "--std", "4,5,6"], (PIXELS - [1, 2, -3]) / [4, 5, 6]),
        ("float32", ["--mean", 1, 2, 3, "--std", 127.5], (PIXELS - [1, 2, 3]) / 127.5),
        ("int8", [], PIXELS - 128.0),
        ("int32", [], PIXELS),
        ("uint8", ["--mean", 100, "--std", 0.5], np.clip((PIXELS - 100.0) * 2, 0, 255)),
    ],
)
def test_pixels_are_scaled(echo, png, dtype, flags, expected):
    actual = echo(png, [30, 40, 3], dtype, *flags)
    np.testing.assert_allclose(actual, expected.astype(dtype), rtol=1e-6)


@pytest.mark.parametrize(
    ("shape", "flags", "cause"),
    [
        ([1, 784], [], "not the shape of one image"),
        (["batch", 784], [], "not the shape of one image"),
        ([2, 8, 8, 3], [], "not the shape of one image"),
        ([1, 8, 8, 5], [], "not the shape of one image"),
        ([1, 3, 8, 3], [], "first or last"),
        ([1, 8, 8, 3], ["--mean", "1,2", "--std", 1], "--mean has 2 values"),
        ([1, 8, 8, 3], ["--mean", "nan", "--std", 1], "--mean must be finite"),
        ([1, 8, 8, 3], ["--mean", 0, "--std", 0], "--std must not be 0"),
    ],
)
def test_an_image_that_does_not_suit_is_refused(cli, identity, png, shape, flags, cause):
    assert cause in cli.error("run", identity(shape), "-i", png, *flags)


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.bmp", "a.gif", "a.ppm", "a.tiff", "a.webp"])
@pytest.mark.parametrize("kept", [12, 700, -100])
def test_a_cut_off_image_is_refused(cli, identity, tmp_path, name, kept):
    path = tmp_path / name
    IMAGE.save(path)
    path.write_bytes(path.read_bytes()[:kept])
    message = cli.error("run", identity([1, 8, 8, 3]), "-i", path)
    assert "is cut off" in message or "cannot decode" in message


def test_a_jpeg_with_too_many_huffman_codes_is_refused(cli, identity, tmp_path):
    path = tmp_path / "a.jpg"
    command = ("run", identity([1, 8, 8, 3], "uint8"), "-i", path)
    # In a comment, the marker and its counts mean nothing.
    IMAGE.save(path, progressive=True, comment=b"\xff\xc4\x00\x20" + b"\x7f" * 32)
    cli(*command)
    file = bytearray(path.read_bytes())
    counts = file.rindex(b"\xff\xc4") + 5
    file[counts + 14 : counts + 16] = b"\xf0\xf0"
    path.write_bytes(file)
    assert "Huffman table" in cli.error(*command)


@pytest.mark.parametrize(("side", "cause"), [(20000, "limits"), (16000, "is cut off")])
def test_an_enormous_image_is_refused(cli, identity, tmp_path, side, cause):
    IMAGE.save(tmp_path / "a.bmp")
    file = (tmp_path / "a.bmp").read_bytes()
    (tmp_path / "a.bmp").write_bytes(file[:18] + struct.pack("<ii", side, side) + file[26:])
    assert cause in cli.error("run", identity([1, 8, 8, 3]), "-i", tmp_path / "a.bmp")
