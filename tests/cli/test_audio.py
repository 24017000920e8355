import json
import struct
import wave

import numpy as np
import pytest
import soundfile
from onnx import helper
from scipy.io import wavfile

SAMPLES = np.array([0, 0.5, -0.25, -1])


@pytest.fixture
def wav(tmp_path):
    def save(samples, rate=16000):
        wavfile.write(tmp_path / "sound.WAV", rate, samples)
        return tmp_path / "sound.WAV"

    return save


@pytest.mark.parametrize(
    ("dtype", "scale", "zero"),
    [("u1", 2**7, 128), ("i2", 2**15, 0), ("i4", 2**31, 0), ("f4", 1, 0), ("f8", 1, 0)],
)
def test_each_encoding_gives_the_same_samples(echo, wav, dtype, scale, zero):
    assert echo(wav((SAMPLES * scale + zero).astype(dtype)), [4]).tolist() == SAMPLES.tolist()


def test_three_bytes_a_sample(echo, tmp_path):
    with wave.open(str(tmp_path / "a.wav"), "w") as file:
        file.setparams((1, 3, 16000, 4, "NONE", ""))
        file.writeframes(
            b"".join(int(x * 2**23).to_bytes(3, "little", signed=True) for x in SAMPLES)
        )
    assert echo(tmp_path / "a.wav", [4]).tolist() == SAMPLES.tolist()


@pytest.mark.parametrize(("magic", "order"), [(b"RIFF", "<"), (b"RIFX", ">")])
def test_an_extensible_header_after_an_odd_chunk_from_a_pipe(echo, tmp_path, magic, order):
    header = struct.pack(f"{order}IHHIIHHHHI", 40, 0xFFFE, 1, 16000, 32000, 2, 16, 22, 16, 4)
    header += struct.pack(f"{order}IHH", 1, 0, 16) + bytes.fromhex("800000aa00389b71")
    odd = b"LIST" + struct.pack(f"{order}I4x", 3)
    data = b"data\xff\xff\xff\xff" + (SAMPLES * 2**15).astype(f"{order}i2").tobytes()
    (tmp_path / "a.wav").write_bytes(
        magic + b"\xff\xff\xff\xffWAVE" + odd + b"fmt " + header + data
    )
    assert echo(tmp_path / "a.wav", [4]).tolist() == SAMPLES.tolist()


def test_channels_are_averaged(echo, wav):
    assert echo(wav(np.stack([SAMPLES, 0 * SAMPLES], 1)), [4]).tolist() == (SAMPLES / 2).tolist()


def test_the_length_follows_the_input(echo, wav):

    assert echo(wav(SAMPLES), [5, 1]).ravel().tolist() == [*SAMPLES, 0]
    assert echo(wav(SAMPLES), ["batch", "time"]).shape == (1, 4)
    assert echo(wav(SAMPLES), None, "float32", "--shape", "1x5").tolist() == [[*SAMPLES, 0]]
    assert echo(wav(SAMPLES), [4], "int16").tolist() == [0, 16384, -8192, -32768]


@pytest.mark.parametrize("rate", [8000, 44100])
def test_resampling_keeps_a_tone_and_drops_one_that_is_too_high(echo, wav, rate):
    def tone(hertz, rate):
        return np.sin(2 * np.pi * hertz * np.arange(rate) / rate) / 2

    file = wav(tone(440, rate) + tone(12000, rate) * (rate > 24000), rate)
    np.testing.assert_allclose(echo(file, ["n"])[99:-99], tone(440, 16000)[99:-99], atol=2e-3)
    assert echo(file, ["n"], "float32", "--rate", rate).shape == (rate,)


@pytest.mark.parametrize(
    ("name", "subtype"),
    [
        ("a.flac", None),
        ("a.ogg", None),
        ("a.mp3", None),
        ("a.aiff", None),
        ("a.wav", "ULAW"),
        ("a.wav", "IMA_ADPCM"),
        ("a.wav", "MS_ADPCM"),
    ],
)
def test_a_compressed_sound_gives_its_samples(echo, tmp_path, name, subtype):
    soundfile.write(tmp_path / name, np.sin(np.arange(8000) / 9) / 2, 16000, subtype)
    np.testing.assert_allclose(
        echo(tmp_path / name, ["n"])[:8000], soundfile.read(tmp_path / name)[0][:8000], atol=1e-4
    )


def test_a_long_sound_runs_window_by_window_with_its_state(cli, save_onnx, wav, tmp_path):
    window = ("float32", [3])
    nodes = [
        helper.make_node("Add", ["x", "sum"], ["next"]),
        helper.make_node("Neg", ["next"], ["y"]),
    ]
    model = save_onnx(nodes, {"x": window, "sum": window}, {"next": window, "y": window})
    command = ("run", model, "-i", wav(SAMPLES, 1000), "--rate", 1000, "--state", "sum=next")
    lines = [json.loads(line) for line in cli(*command, "--json").splitlines()]
    assert [(line["seconds"], line["outputs"]["y"]["values"]) for line in lines] == [
        (0, [0, -0.5, 0.25]),
        (0.003, [1, -0.5, 0.25]),
    ]
    assert cli(*command, "-o", tmp_path / "out").splitlines()[1].split() == [
        "0.003",
        "s",
        "y:",
        "1",
        "-0.5",
        "0.25",
    ]
    assert np.load(tmp_path / "out/000001/y.npy").tolist() == [1, -0.5, 0.25]


def test_faults_are_named(cli, identity, wav):
    file = wav(SAMPLES)
    assert "one waveform" in cli.error("run", identity([49, 10]), "-i", file)
    whole = file.read_bytes()
    for content, cause in [
        (whole[:-3], "cut off"),
        (whole[:30], "cut off"),
        (whole[:20] + b"\x55" + whole[21:], "compressed"),
        (whole[:22] + b"\0" + whole[23:], "damaged"),
    ]:
        file.write_bytes(content)
        assert cause in cli.error("run", identity([4]), "-i", file)
