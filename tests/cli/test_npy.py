import io

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra import numpy as npst

TYPES = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "c8", "c16"]


def encode(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def with_header(text, body=b""):
    return b"\x93NUMPY\x01\x00" + len(text).to_bytes(2, "little") + text.encode() + body


@pytest.mark.parametrize("code", TYPES)
@pytest.mark.parametrize("byte_order", "<>")
def test_every_type_comes_back_unchanged(echo, tmp_path, code, byte_order):
    array = (np.arange(6).reshape(2, 3) * (1 + 2j if "c" in code else 7)).astype(code)
    (tmp_path / "x").write_bytes(encode(array.astype(byte_order + code)))
    np.testing.assert_array_equal(echo(tmp_path / "x", [2, 3], code), array, strict=True)


@given(
    shape=npst.array_shapes(min_dims=0, max_dims=5, min_side=0, max_side=4),
    order=st.sampled_from("CF"),
    version=st.sampled_from([(1, 0), (2, 0), (3, 0)]),
)
def test_array_order_and_version_make_no_difference(echo, tmp_path_factory, shape, order, version):
    array = np.arange(np.prod(shape), dtype=np.float32).reshape(shape)
    path = tmp_path_factory.mktemp("input") / "x.npy"
    path.write_bytes(encode(np.array(array, order=order), version))
    np.testing.assert_array_equal(echo(path, [None] * len(shape)), array, strict=True)


def test_a_header_from_another_writer_is_read(echo, tmp_path):
    header = '{"shape":(2L,),"fortran_order":False,"descr":"<i2"}'
    (tmp_path / "x.npy").write_bytes(with_header(header, b"\x01\x00\x00\x01"))
    assert echo(tmp_path / "x.npy", [2], "int16").tolist() == [1, 256]


def test_the_written_file_is_what_numpy_writes(cli, identity, npy, tmp_path):
    cli("run", identity([3]), "-i", npy([1, 2, 3]), "-o", tmp_path)
    assert (tmp_path / "y.npy").read_bytes() == (tmp_path / "x.npy").read_bytes()


GOOD = encode(np.zeros((2, 3), np.float32))
SHAPED = "{'descr': '<f4', 'fortran_order': False, 'shape': %s}"
BAD_FILES = {
    "nothing": (b"", "is empty"),
    "text": (b"1,2,3\n", "not an .npy, PNG, JPEG, BMP or WAV"),
    "short_header": (GOOD[:40], "cut off"),
    "short_data": (GOOD[:-1], "cut off"),
    "two_arrays": (GOOD + GOOD, "more than its array"),
    "version": (GOOD[:6] + b"\x04" + GOOD[7:], "version is 4"),
    "strings": (encode(np.array(["a"])), '"<U1"'),
    "objects": (encode(np.array([None])), '"|O"'),
    "records": (encode(np.zeros(1, "f4,f4")), "records"),
    "no_shape": (with_header("{'descr': '<f4', 'fortran_order': False}"), "damaged"),
    "negative": (with_header(SHAPED % "(-2, 3)"), "damaged"),
    "huge": (with_header(SHAPED % f"({2**33},)"), "cut off"),
    "overflow": (with_header(SHAPED % f"({2**40}, {2**40})"), "past the limit"),
    "wrong_shape": (encode(np.zeros((3, 2), np.float32)), "[3, 2]"),
    "wrong_rank": (encode(np.zeros(6, np.float32)), "[6]"),
    "wrong_type": (encode(np.zeros((2, 3), np.int32)), "int32"),
    "cut_archive": (b"PK\x03\x04" + bytes(40), "cut off or damaged"),
}


def test_float64_and_a_missing_batch_are_made_up_for(echo, npy):
    np.testing.assert_array_equal(
        echo(npy([0.1, 2], dtype="float64"), ["n", 2]), np.float32([[0.1, 2]]), strict=True
    )


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_an_archive_gives_its_arrays_by_name(cli, echo, identity, tmp_path, save):
    save(tmp_path / "a.npz", np.float32([1, 2]))
    assert echo(tmp_path / "a.npz", [2]).tolist() == [1, 2]
    save(tmp_path / "a.npz", b=[3.0, 4], x=[5.0, 6])
    assert echo(tmp_path / "a.npz", [2]).tolist() == [5, 6]
    assert 'no array named "z"' in cli.error(
        "run", identity([2], source="z"), "-i", tmp_path / "a.npz"
    )


@pytest.mark.parametrize(("content", "cause"), BAD_FILES.values(), ids=BAD_FILES)
def test_a_bad_file_is_refused_with_its_cause(cli, identity, tmp_path, content, cause):
    (tmp_path / "x.npy").write_bytes(content)
    message = cli.error("run", identity([2, 3]), "-i", tmp_path / "x.npy")
    assert cause in message.replace(str(tmp_path), "")
