"""The benchmark's results as Markdown."""

import statistics
from collections.abc import Callable

from results import GROWN, ONNX_RUNTIME, OURS, PEERS, Record, Result, mean
from summaries import summaries

Ratios = dict[str, Callable[[Result], float | None]]
Columns = dict[str, Callable[[Result], str]]

OWN: Ratios = {"Against own engine": Result.against_own}
SPEED: Ratios = OWN | {"Against fastest": Result.against_fastest}
CHANGING: Ratios = {
    f"Against {ONNX_RUNTIME}": Result.against_own,
    "A new shape over a repeat": Result.new_over_repeat,
}


LANGUAGE_TITLES = {
    "decoder": "Milliseconds a token, for `Decoder` on SmolLM2-135M in 4 bits:",
    "plain": "Milliseconds a token through the plain interface, on 1 thread:",
    "speech": "Milliseconds for an utterance, on 1 thread:",
    "time": "Milliseconds from opening the 4-bit file to its first token, on 1 thread:",
    "memory": "MiB added by then, and by 16 more tokens:",
}


def markdown(header: list[str], rows: list[list[str]]) -> str:
    rule = ["---", *["---:"] * (len(header) - 1)]
    return "\n".join(f"| {' | '.join(row)} |" for row in [header, rule, *rows])


def ratio_cell(ratio: float | None) -> str:
    return "-" if ratio is None else f"{ratio:.2f}x"


def cost_cell(result: Result, engine: str, unit: float) -> str:
    if engine not in result.rounds:
        return "-"
    cost = statistics.median(result.rounds[engine]) / unit
    digits = f"{cost:#.3g}" if cost < 99.95 else f"{cost:.0f}"
    return digits + ("\\*" if engine in result.wrong else "")


def memory_cell(result: Result, engine: str) -> str:
    return f"{result.added_bytes[engine] / 2**20:.0f}" if engine in result.added_bytes else "-"


def table(
    results: list[Result], ratios: Ratios, unit: float = 1e-3, further: Columns | None = None
) -> str:
    """Leaves out the engines and ratios that no model has. The `further` columns have no mean."""
    further = further or {}
    engines = [e for e in [OURS, GROWN, *PEERS] if any(e in result.rounds for result in results)]
    ratios = {name: ratio for name, ratio in ratios.items() if any(map(ratio, results))}
    rows = [
        [
            result.model.replace("|", "\\|"),
            *(cost_cell(result, engine, unit) for engine in engines),
            *(ratio_cell(ratio(result)) for ratio in ratios.values()),
            *(cell(result) for cell in further.values()),
        ]
        for result in results
    ]
    if ratios and len(results) > 1:
        means = [ratio_cell(mean(map(ratio, results))) for ratio in ratios.values()]
        rows.append(["**Geometric mean**", *[""] * len(engines), *means, *[""] * len(further)])
    text = markdown(["Model", *engines, *ratios, *further], rows)
    if any(result.wrong for result in results):
        text += "\n\n\\* The answer is outside the bound."
    return text


def changing_table(results: list[Result]) -> str:
    further: Columns = {
        "Shapes": lambda result: str(result.shapes or "-"),
        "Plans": lambda result: str(result.plans if result.shapes else "-"),
        f"MiB, {OURS}": lambda result: memory_cell(result, OURS),
        f"MiB, {ONNX_RUNTIME}": lambda result: memory_cell(result, ONNX_RUNTIME),
    }
    return table(results, CHANGING, further=further)


def summary(records: dict[str, Record]) -> str:
    """A part in which Fuselet failed on any model has no figures."""
    rows = [
        [each.name, "Fuselet failed", "", ""]
        if record.failed()
        else [each.name, ratio_cell(each.mean), ratio_cell(each.worst), each.worst_model]
        for part, record in records.items()
        for each in summaries(part, record)
        if each.mean or record.failed()
    ]
    return markdown(["Ratio", "Mean", "Worst", "Worst case"], rows) if rows else ""


def section(part: str, record: Record) -> str:
    blocks = [record.conditions]
    for name, results in record.tables.items():
        kind, _, threads = name.rpartition(", ")
        if part == "language":
            ratios: Ratios = {"Against the peer": Result.against_own}
            blocks += [
                LANGUAGE_TITLES[name],
                table(results, ratios, 2**20 if name == "memory" else 1e-3),
            ]
        elif kind == "memory":
            blocks += [f"MiB added, on {threads}:", table(results, OWN, 2**20)]
        elif kind == "time":
            blocks += [f"Milliseconds to the first output, on {threads}:", table(results, OWN)]
        elif part == "shapes":
            blocks += [f"Milliseconds for a new shape, on {threads}:", changing_table(results)]
        else:
            ratios = {"Growth": Result.growth} if part == "scaling" else SPEED
            blocks += [f"Milliseconds on {threads}:", table(results, ratios)]
    return "\n\n".join(filter(None, blocks))
