"""The means and worst cases that sum up each part of the benchmark."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

from results import Record, Result, mean

Ratio = Callable[[Result], float | None]


@dataclass(frozen=True)
class Summary:
    name: str
    # Each is None unless every model has the ratio.
    mean: float | None
    worst: float | None
    worst_model: str


def sum_up(name: str, results: list[Result], ratio: Ratio, is_a_cost: bool = False) -> Summary:
    values = [(ratio(result) or 0, result.model) for result in results]
    if not values or not all(value for value, _ in values):
        return Summary(name, None, None, "")
    return Summary(name, mean(map(ratio, results)), *(max if is_a_cost else min)(values))


def language_summaries(table: str, results: list[Result]) -> Iterator[Summary]:
    if table == "decoder":
        for word, name in (("prompt", "Reading a prompt"), ("decoding", "Generating tokens")):
            chosen = [result for result in results if word in result.model]
            yield sum_up(f"{name}, against llama.cpp", chosen, Result.against_own)
    elif table in ("plain", "speech"):
        name = "Speech" if table == "speech" else "Language models through `run`"
        yield sum_up(f"{name}, against ONNX Runtime", results, Result.against_own)


def summaries(part: str, record: Record) -> Iterator[Summary]:
    for table, results in record.tables.items():
        if part == "language":
            yield from language_summaries(table, results)
        elif part in ("suite", "others"):
            name = "Fixed shapes" if part == "suite" else "Other models"
            name += f" on {table}, against the fastest peer"
            yield sum_up(name, results, Result.against_fastest)
        elif part == "scaling":
            yield sum_up("Time for ten times the input", results, Result.growth, is_a_cost=True)
        elif part == "shapes":
            yield sum_up("Changing shapes, against ONNX Runtime", results, Result.against_own)
        else:
            name = "First output" if table.startswith("time") else "Memory added"
            yield sum_up(f"{name}, against the own engine", results, Result.against_own)
