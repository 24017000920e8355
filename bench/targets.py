"""The measures that sum up each part of the benchmark, and the targets that they are held to."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from results import Record, Result, mean

COMPARISONS = {"at least": operator.ge, "above": operator.gt, "at most": operator.le}


@dataclass(frozen=True)
class Measure:
    name: str
    value: float | None
    comparison: str
    target: float
    # The one that it comes from, unless it is a mean.
    model: str = ""

    def is_met(self) -> bool:
        return self.value is not None and COMPARISONS[self.comparison](self.value, self.target)


def worst(
    name: str,
    results: list[Result],
    ratio: Callable[[Result], float | None],
    comparison: str,
    target: float,
) -> Measure:
    values = [(ratio(result) or 0, result.model) for result in results]
    if not all(value for value, _ in values):
        return Measure(name, None, comparison, target)
    value, model = (max if comparison == "at most" else min)(values)
    return Measure(name, value, comparison, target, model)


def language_measures(table: str, results: list[Result]) -> Iterator[Measure]:
    def mean_of(word: str) -> float | None:
        return mean(result.against_own() for result in results if word in result.model)

    if table == "decoder":
        yield Measure("Prompts against llama.cpp: mean", mean_of("prompt"), "at least", 2)
        yield Measure("Decoding against llama.cpp: mean", mean_of("decoding"), "at least", 1.5)
    elif table == "plain":
        name = "The plain interface against ONNX Runtime: {}"
        yield Measure(name.format("mean"), mean_of(""), "at least", 1.5)
        yield worst(name.format("worst"), results, Result.against_own, "at least", 1)
    elif table == "speech":
        for result in results:
            target = 1.5 if "int8" in result.model else 1.15
            name = "Speech against ONNX Runtime"
            yield Measure(name, result.against_own(), "at least", target, result.model)
    elif table == "time":
        yield Measure("The first token against ONNX Runtime", mean_of(""), "above", 1)


def measures(part: str, record: Record) -> Iterator[Measure]:
    for table, results in record.tables.items():
        fastest = mean(map(Result.against_fastest, results))
        own = mean(map(Result.against_own, results))
        if part == "language":
            yield from language_measures(table, results)
        elif part == "suite":
            yield Measure(
                f"Suite, {table}: mean against the fastest peer", fastest, "at least", 1.3
            )
            name = f"Suite, {table}: worst against the fastest right peer"
            yield worst(name, results, Result.against_fastest_right, "at least", 0.97)
        elif part == "others":
            name = f"Other models, {table}: {{}} against the fastest peer"
            yield Measure(name.format("mean"), fastest, "at least", 1.15)
            yield worst(name.format("worst"), results, Result.against_fastest, "at least", 0.8)
        elif part == "scaling":
            name = f"Time for ten times the input, {table}: worst"
            yield worst(name, results, Result.growth, "at most", 11)
        elif part == "shapes":
            name = f"Changing shapes, {table}: {{}}"
            yield Measure(name.format("mean against ONNX Runtime"), own, "at least", 1.3)
            name_of_worst = name.format("worst against ONNX Runtime")
            yield worst(name_of_worst, results, Result.against_own, "at least", 1)
            cost = mean(map(Result.new_over_repeat, results))
            yield Measure(name.format("mean of a new shape over a repeat"), cost, "at most", 1.07)
        elif table.startswith("time"):
            yield Measure("First output: mean against the own engine", own, "at least", 1.5)
        else:
            yield Measure("Memory added: mean against the own engine", own, "above", 1)
