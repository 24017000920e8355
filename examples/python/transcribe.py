"""Prints what is said in a sound file, with Whisper. See docs/language-models.md."""

import argparse
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import soundfile
import soxr
from numpy.typing import NDArray
from transformers import AutoTokenizer, WhisperFeatureExtractor

Floats = NDArray[np.float32]

RATE = 16_000
# Whisper hears so many samples at a time.
WINDOW = 30 * RATE


def read_sound(path: Path) -> Floats:
    samples, rate = soundfile.read(path, dtype="float32", always_2d=True)
    return np.asarray(soxr.resample(samples.mean(axis=1), rate, RATE), np.float32)


def features(folder: Path, sound: Floats) -> dict[str, Floats]:
    """The encoder's input for at most one window of sound."""
    extract = WhisperFeatureExtractor.from_pretrained(folder)
    return dict(
        extract(sound, sampling_rate=RATE, return_attention_mask=False, return_tensors="np")
    )


def decode(feed: Callable[[list[int]], Floats], settings: dict[str, Any]) -> Iterator[int]:
    """The likeliest tokens, one by one. `settings` is the model's generation_config.json."""
    tokens = [settings["decoder_start_token_id"]]
    if languages := list(settings.get("lang_to_id", {}).values()):
        spoken = languages[int(feed(tokens)[languages].argmax())]
        tokens = [spoken, settings["task_to_id"]["transcribe"]]
    tokens.append(settings["no_timestamps_token_id"])
    end = settings["eos_token_id"]
    banned = settings["suppress_tokens"] + settings["begin_suppress_tokens"]
    for _ in range(settings["max_length"] - 4):
        logits = feed(tokens)[: end + 1]
        logits[[token for token in banned if token <= end]] = -np.inf
        tokens, banned = [int(logits.argmax())], settings["suppress_tokens"]
        if tokens == [end]:
            return
        yield tokens[0]


def main() -> None:
    import fuselet

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="as optimum exports Whisper")
    parser.add_argument("sound", type=Path)
    parser.add_argument("--suffix", default="", help="of the model's files, such as _int8")
    options = parser.parse_args()
    try:
        sound = read_sound(options.sound)
        settings = json.loads((options.folder / "generation_config.json").read_bytes())
        encoder = fuselet.load(options.folder / f"encoder_model{options.suffix}.onnx")
        decoder = fuselet.Decoder(options.folder / f"decoder_model_merged{options.suffix}.onnx")
    except (OSError, RuntimeError) as error:
        raise SystemExit(error) from None
    tokenizer = AutoTokenizer.from_pretrained(options.folder)
    for start in range(0, len(sound), WINDOW):
        heard = encoder.run(features(options.folder, sound[start : start + WINDOW]))
        decoder.set_encoder_output(heard["last_hidden_state"])
        tokens = list(decode(decoder.feed, settings))
        print(tokenizer.decode(tokens, clean_up_tokenization_spaces=False).strip())


if __name__ == "__main__":
    main()
