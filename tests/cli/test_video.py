"""Y4M frames, from a file or as they come through a pipe."""

import json
import subprocess

import numpy as np
import pytest

CHROMA = {"420jpeg": 2 * 3, "422": 3 * 3, "444": 3 * 5, "mono": 0}


def frame(luma, kind="420jpeg", red=128):
    return b"FRAME\n" + bytes([luma] * 15 + [128] * CHROMA[kind] + [red] * CHROMA[kind])


@pytest.mark.parametrize("kind", CHROMA)
def test_each_sampling_gives_its_colours(cli, identity, tmp_path, kind):
    (tmp_path / "a.y4m").write_bytes(
        f"YUV4MPEG2 W5 H3 F25:1 Ip C{kind} XCOLORRANGE=FULL\n".encode() + frame(100, kind, 178)
    )
    (values,) = json.loads(cli("run", identity([5, 5, 3], "uint8"), "-i", tmp_path / "a.y4m"))[
        "outputs"
    ].values()
    np.testing.assert_array_equal(
        values["values"], ([100] * 3 if kind == "mono" else [170, 64, 100]) * 25
    )


def test_each_piped_frame_is_answered_before_the_next_comes(build, identity):
    command = [build / "bin/fuselet", "run", identity([2, 2], "uint8"), "-i", "-"]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0
    ) as process:
        process.stdin.write(b"YUV4MPEG2 W5 H3 F4:1\n")
        for number, (luma, grey) in enumerate([(16, 0), (235, 255)]):
            process.stdin.write(frame(luma))
            line = json.loads(process.stdout.readline())
            assert (line["frame"], line["seconds"], line["outputs"]["y"]["values"]) == (
                number,
                number / 4,
                [grey] * 4,
            )
    assert process.returncode == 0


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"YUV4MPEG2 W5 H3\n" + frame(0)[:-1], "cut off"),
        (b"YUV4MPEG2 W5 H3\nnoise", "damaged"),
        (b"YUV4MPEG2 W5 H3\n", "no frame"),
        (b"YUV4MPEG2 W5 H3 C420p10\n", "-pix_fmt yuv420p"),
        (b"YUV4MPEG2 W99999 H3\n", "limits"),
        (b"\0\0\0\x18ftypheic", "heif-convert"),
        (b"\0\0\0\x18ftypavif", "avifdec"),
        (b"\0\0\0\x18ftypisom", "yuv4mpegpipe"),
        (b"\x1a\x45\xdf\xa3", "yuv4mpegpipe"),
    ],
)
def test_what_is_not_read_is_named(cli, identity, tmp_path, content, cause):
    (tmp_path / "file").write_bytes(content)
    assert cause in cli.error("run", identity([2, 2], "uint8"), "-i", tmp_path / "file")
