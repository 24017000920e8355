"""The part `language`: text and speech models beside llama.cpp and ONNX Runtime."""

import functools
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

import language_tasks as tasks
from results import LLAMA_CPP, ONNX_RUNTIME, OURS, Result
from worker import PAUSE_SECONDS, Job, PinnedProcess

# A round takes seconds, and holds many calls.
MOST_ROUNDS = 5
PLAIN_PROMPT = 128

Agreement = Callable[[NDArray[Any], NDArray[Any]], bool]


def within_rounding(ours: NDArray[Any], theirs: NDArray[Any]) -> bool:
    return bool(np.abs(ours - theirs).max() <= 1e-4 * np.abs(theirs).max())


def correlates(ours: NDArray[Any], theirs: NDArray[Any]) -> bool:
    """For results that rounded activations move. tests/large holds their perplexity."""
    return ours.shape == theirs.shape and np.corrcoef(ours.ravel(), theirs.ravel())[0, 1] > 0.9


@dataclass(frozen=True)
class LanguageWorkload:
    # The tables are "decoder", "plain", "speech" and "start".
    table: str
    name: str
    model: Path
    # Takes the tokens of a text, if `tokens` says how many.
    task: Callable[..., tasks.Round]
    agrees: Agreement
    tokens: int = 0
    threads: int = 1
    # The same network for llama.cpp, which is then the peer.
    gguf: Path | None = None

    def measure(self, ours: Job, rounds: int, with_peer: bool) -> Iterator[tuple[str, Result]]:
        """Each result with the name of its table."""
        peer = LLAMA_CPP if self.gguf else ONNX_RUNTIME
        jobs = [ours, replace(ours, engine=peer, model=self.gguf or self.model)][: 1 + with_peer]
        task = self.task
        if self.tokens:
            task = functools.partial(task, tasks.text_tokens(self.model.parent, self.tokens))
        rounds = min(rounds, MOST_ROUNDS)
        is_start = self.table == "start"
        results: dict[str, Result] = {}
        for count in [1] * rounds if is_start else [rounds]:
            for reports in take_turns(task, jobs, count):
                for what in reports[OURS].costs:
                    name = ", ".join(filter(None, [self.name, "" if is_start else what]))
                    result = results.setdefault(what, Result(name, peer))
                    for engine, report in reports.items():
                        result.rounds.setdefault(engine, []).append(report.costs[what])
                    if with_peer and not self.agrees(reports[OURS].answer, reports[peer].answer):
                        result.wrong = [OURS]
        return ((what if is_start else self.table, result) for what, result in results.items())


def take_turns(task: tasks.Task, jobs: list[Job], rounds: int) -> Iterator[dict[str, tasks.Report]]:
    with ExitStack() as stack:
        processes = {}
        for job in jobs:
            process = PinnedProcess(functools.partial(tasks.serve, task), job)
            processes[job.engine] = stack.enter_context(closing(process))
            process.receive()
        for _ in range(rounds):
            reports = {}
            for engine, process in processes.items():
                time.sleep(PAUSE_SECONDS)
                reports[engine] = process.ask(True)
            yield reports


def language(generated_folder: Path, threads: list[int]) -> list[LanguageWorkload]:
    made = generated_folder / "sequences"
    genai = made / "smollm2_genai_int4/model.onnx"
    decoding = functools.partial(tasks.generate, is_plain=False)
    plainly = functools.partial(tasks.generate, is_plain=True)
    workloads = [
        LanguageWorkload(
            "decoder",
            f"{prompt} tokens, {count} thread{'s' * (count > 1)}",
            genai,
            decoding,
            correlates,
            prompt + tasks.DECODED_TOKENS,
            count,
            made / "smollm2_gguf/model_q4_0.gguf",
        )
        for count in threads
        for prompt in [128, 2048]
    ]
    for name, model, agrees in [
        ("smollm2_f32", made / "smollm2/model.onnx", within_rounding),
        ("smollm2_int8", made / "smollm2/model_int8.onnx", correlates),
        ("smollm2_q4", made / "smollm2/model_q4.onnx", within_rounding),
        ("smollm2_genai_int4", genai, correlates),
    ]:
        tokens = PLAIN_PROMPT + tasks.DECODED_TOKENS
        workloads.append(LanguageWorkload("plain", name, model, plainly, agrees, tokens))
    for kind, suffix in [("f32", ""), ("int8", "_int8")]:
        model = made / f"whisper_tiny/decoder_model_merged{suffix}.onnx"
        for way, is_plain in [("", False), (", plain", True)]:
            task = functools.partial(tasks.transcribe, is_plain=is_plain)
            name = f"whisper_tiny_{kind}{way}"
            workloads.append(LanguageWorkload("speech", name, model, task, np.array_equal))
    return [
        *workloads,
        LanguageWorkload(
            "speech", "kokoro_f32", made / "kokoro/model.onnx", tasks.speak, correlates
        ),
        LanguageWorkload("start", "first_token", genai, tasks.start, correlates, 16),
    ]
