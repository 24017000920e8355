"""What the part `language` has each engine do, in a process of its own."""

import importlib.util
import json
import time
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from changing_workloads import PHONEMES, TEXT, read_json
from oracle import data
from oracle.decoding import PlainDecoder
from results import LLAMA_CPP, OURS
from worker import Job, peak_resident_bytes

DECODED_TOKENS = 48


@dataclass(frozen=True)
class Report:
    # Seconds, or bytes, by the name of what was measured.
    costs: dict[str, float]
    # What the engines must agree on.
    answer: NDArray[Any]


Round = Callable[[], Report]
Task = Callable[[Job], Round]


class Decodes(Protocol):
    def feed(self, tokens: list[int]) -> NDArray[np.float32]: ...
    def rewind(self, length: int) -> None: ...


class LlamaCpp:
    def __init__(self, model: Path, threads: int, context: int) -> None:
        from llama_cpp import Llama

        self.llama = Llama(
            str(model),
            n_ctx=context,
            n_threads=threads,
            n_threads_batch=threads,
            flash_attn=True,
            verbose=False,
        )

    def feed(self, tokens: list[int]) -> NDArray[np.float32]:
        from llama_cpp import llama_get_logits_ith

        self.llama.eval(tokens)
        logits = llama_get_logits_ith(self.llama.ctx, -1)
        return np.ctypeslib.as_array(logits, (self.llama.n_vocab(),)).copy()

    def rewind(self, length: int) -> None:
        self.llama.n_tokens = length


def open_decoder(job: Job, is_plain: bool, context: int | None = None) -> Decodes:
    """ONNX Runtime always runs through its plain interface, and Fuselet if `is_plain`."""
    if job.engine == LLAMA_CPP:
        return LlamaCpp(job.model, len(job.cores), context or 0)
    if job.engine != OURS or is_plain:
        return PlainDecoder(job.load(), job.model)
    import fuselet

    return fuselet.Decoder(job.model, context, len(job.cores), fast_math=job.fast_math)


def text_tokens(folder: Path, count: int) -> list[int]:
    from transformers import AutoTokenizer

    once = AutoTokenizer.from_pretrained(folder).encode(TEXT)
    return np.resize(once, count).tolist()  # type: ignore[no-any-return]


def generate(tokens: list[int], job: Job, is_plain: bool) -> Round:
    """Feeds all but the last `DECODED_TOKENS` at once, and then those one by one."""
    decoder = open_decoder(job, is_plain, len(tokens))
    prompt = len(tokens) - DECODED_TOKENS

    def one_round() -> Report:
        decoder.rewind(0)
        start = time.perf_counter()
        logits = [decoder.feed(tokens[:prompt])]
        middle = time.perf_counter()
        logits += [decoder.feed([token]) for token in tokens[prompt:]]
        end = time.perf_counter()
        costs = {"prompt": (middle - start) / prompt, "decoding": (end - middle) / DECODED_TOKENS}
        return Report(costs, np.array(logits))

    one_round()
    return one_round


def start(tokens: list[int], job: Job) -> Round:
    """Only the first round counts."""

    def one_round() -> Report:
        PlainDecoder.describe(job.model)
        resident, began = job.import_engine(), time.perf_counter()
        decoder = open_decoder(job, is_plain=False)
        logits = decoder.feed(tokens)
        seconds = time.perf_counter() - began
        for token in tokens:
            decoder.feed([token])
        return Report({"time": seconds, "memory": peak_resident_bytes() - resident}, logits)

    return one_round


def transcribe(job: Job, is_plain: bool) -> Round:
    """From the features of the data's recording to its tokens. The job's model is the decoder."""
    spec = importlib.util.spec_from_file_location("example", data.TRANSCRIBER)
    assert spec is not None and spec.loader is not None
    example = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(example)
    features = example.features(job.model.parent, example.read_sound(data.SPEECH))
    settings = json.loads(job.model.with_name("generation_config.json").read_bytes())
    encoder_file = job.model.with_name(
        job.model.name.replace("decoder_model_merged", "encoder_model")
    )
    encode = Job(job.engine, encoder_file, {}, job.cores, job.fast_math).load()
    decoder: Any = open_decoder(job, is_plain)

    def one_round() -> Report:
        began = time.perf_counter()
        decoder.set_encoder_output(encode(features)["last_hidden_state"])
        tokens = list(example.decode(decoder.feed, settings))
        return Report({"": time.perf_counter() - began}, np.array(tokens))

    one_round()
    return one_round


def speak(job: Job) -> Round:
    """Kokoro says a sentence. Its answer is the loudness in each 25 ms, since its phases vary."""
    vocabulary = read_json(job.model.with_name("tokenizer.json"))["model"]["vocab"]
    inputs = {
        "input_ids": np.array([[0, *(vocabulary[symbol] for symbol in PHONEMES), 0]]),
        "style": np.random.default_rng(0).normal(0, 0.1, (1, 256)).astype(np.float32),
        "speed": np.ones(1, np.float32),
    }
    run = job.load()

    def one_round() -> Report:
        began = time.perf_counter()
        (sound,) = run(inputs).values()
        return Report({"": time.perf_counter() - began}, sound.reshape(-1, 600).std(axis=1))

    one_round()
    return one_round


def serve(task: Task, pipe: Connection, job: Job) -> None:
    one_round = task(job)
    pipe.send("ready")
    while pipe.recv():
        pipe.send(one_round())
