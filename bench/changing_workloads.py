"""The workloads of the part `shapes`: models whose callers hardly ever repeat a shape."""

import functools
import itertools
import json
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from oracle import data
from oracle.engines import Arrays
from oracle.inputs import photograph, speech

# The values of a model's open extents in one call, such as its sentences and their tokens.
Extents = tuple[int, ...]

TEXT = (
    "The train left the station a little after six, and the rain had not yet stopped. Most of the "
    "passengers were asleep before it reached the river. A woman near the door was reading a long "
    "letter from her brother, who had moved to the coast in the spring. He wrote that the house "
    "was small but dry, that the garden needed work, and that she should come and see it before "
    "the winter. She read it twice, put it away, and watched the fields go by."
)
# The first sentence of the text, in the phonetic alphabet.
PHONEMES = "ðə tɹˈeɪn lˈɛft ðə stˈeɪʃən ɐ lˈɪɾəl ˈæftɚ sˈɪks"  # noqa: RUF001


@dataclass(frozen=True)
class ChangingWorkload:
    name: str
    model: Path
    # The values that each open extent takes.
    ranges: tuple[range, ...]
    # Takes the model's path, and then a value for each open extent.
    make_inputs: Callable[..., Arrays]

    def all_extents(self) -> list[Extents]:
        """Every combination of the open extents' values, from the smallest to the largest."""
        return list(itertools.product(*self.ranges))

    def inputs(self, extents: Extents) -> Arrays:
        return self.make_inputs(self.model, *extents)


@functools.cache
def read_json(path: Path) -> Any:
    return json.loads(path.read_bytes())


@functools.cache
def sound() -> NDArray[np.float32]:
    """Half a minute of speech at 16 kHz."""
    return speech((480_000,), 0).astype(np.float32)


@functools.cache
def picture() -> NDArray[np.float32]:
    """A photograph as [1, 3, 480, 480], with values from 0 to 1."""
    return np.array(photograph((1, 3, 480, 480), 0), np.float32)


@functools.cache
def spectrogram() -> NDArray[np.float32]:
    """Standardised logarithms of 80 frequencies, in frames of 25 ms that start every 10 ms."""
    frames = sliding_window_view(sound(), 400)[::160] * np.hanning(400)
    levels = np.log(np.abs(np.fft.rfft(frames)[:, :80]) + 1e-3)
    return np.array((levels - levels.mean()) / levels.std(), np.float32)


def sentences(model: Path, count: int, tokens: int) -> Arrays:
    """Each sentence is a token shorter than the one before, and is padded as a tokenizer would."""
    vocabulary = read_json(model.with_name("tokenizer.json"))["model"]["vocab"]
    words = re.findall(r"\w+|\S", TEXT.lower())
    ids = np.zeros((count, tokens), np.int64)
    for index, sentence in enumerate(ids):
        chosen = ["[CLS]", *words[18 * index :][: tokens - index - 2], "[SEP]"]
        sentence[: len(chosen)] = [vocabulary[word] for word in chosen]
    mask = (ids != 0).astype(np.int64)
    return {"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)}


def phonemes(model: Path, length: int) -> Arrays:
    """Piper expects a pad after each phoneme. The scales turn its noise off."""
    table = read_json(model.with_name("en_US-ljspeech-medium.onnx.json"))["phoneme_id_map"]
    symbols = "_".join("^" + PHONEMES)[: length - 1] + "$"
    return {
        "input": np.array([[table[symbol][0] for symbol in symbols]], np.int64),
        "input_lengths": np.array([length], np.int64),
        "scales": np.array([0, 1, 0], np.float32),
    }


def frames(_: Path, count: int) -> Arrays:
    return {"x": spectrogram()[:count, None].copy()}


def sound_windows(_: Path, count: int) -> Arrays:
    """Each window has 512 new samples, after the last 64 of the window before."""
    state = np.zeros((1, 1, 128), np.float32)
    windows = sliding_window_view(sound(), 576)[::512]
    return {"input": windows[:count].copy(), "h": state, "c": state}


def text_bytes(_: Path, length: int) -> Arrays:
    return {"input": np.array([list(TEXT.encode()[:length])], np.uint8)}


def text_line(_: Path, width: int) -> Arrays:
    return {"x": np.ascontiguousarray(picture()[..., 200:248, :width] * 2 - 1)}


def crop(_: Path, height: int, width: int) -> Arrays:
    return {"input": np.ascontiguousarray(picture()[..., :height, 80 : 80 + width] * 255)}


def changing(generated_folder: Path) -> list[ChangingWorkload]:
    def workload(
        model: Path, ranges: Iterable[range], make_inputs: Callable[..., Arrays], name: str = ""
    ) -> ChangingWorkload:
        return ChangingWorkload(name or model.stem, model, tuple(ranges), make_inputs)

    made = generated_folder / "sequences"
    public, field = data.FOLDER / "models", data.FOLDER / "field-models"
    batches = [range(1, 4), range(5, 55)]
    return [
        workload(made / "minilm/model.onnx", batches, sentences, "minilm_f32"),
        workload(made / "minilm/model_quantized.onnx", batches, sentences, "minilm_int8"),
        workload(made / "piper/model_no_noise.onnx", [range(30, 67)], phonemes, "piper_f32"),
        workload(made / "bilstm/model.onnx", [range(500, 1138)], frames, "bilstm_f32"),
        workload(field / "faster_whisper_vad_v6_f32.onnx", [range(100, 804)], sound_windows),
        # It takes its bytes in pairs.
        workload(field / "nnsplit_en_lstm.onnx", [range(100, 401, 2)], text_bytes),
        workload(public / "ppocr_v2_cls_f32.onnx", [range(100, 444)], text_line),
        # Its feature pyramid needs sides that are multiples of 32.
        workload(public / "yunet_n_dynamic_f32.onnx", [range(160, 321, 32)] * 2, crop),
    ]
