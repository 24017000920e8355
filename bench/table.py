"""The benchmark's results as Markdown."""

import re
import statistics
from dataclasses import dataclass, field
from importlib import metadata
from pathlib import Path

from worker import LITERT, ONNX_RUNTIME, OPENVINO, OURS

PEER_PACKAGES = {LITERT: "ai-edge-litert", ONNX_RUNTIME: "onnxruntime", OPENVINO: "openvino"}
ENGINES = [OURS, *PEER_PACKAGES]
BEGIN, END = "<!-- make bench: begin -->", "<!-- make bench: end -->"


@dataclass
class Result:
    model: str
    own_engine: str
    # The median of each round in seconds, for each engine that ran the model.
    rounds: dict[str, list[float]] = field(default_factory=dict)
    # The engines whose answer is out of bounds.
    wrong: set[str] = field(default_factory=set)

    def speedup(self, peer: str) -> float | None:
        if OURS not in self.rounds or peer not in self.rounds:
            return None
        pairs = zip(self.rounds[peer], self.rounds[OURS], strict=True)
        return statistics.median(theirs / ours for theirs, ours in pairs)

    def speedups(self) -> tuple[float | None, float | None]:
        """Against the format's own engine, and against the fastest peer."""
        each = filter(None, map(self.speedup, PEER_PACKAGES))
        return self.speedup(self.own_engine), min(each, default=None)

    def time_cell(self, engine: str) -> str:
        if engine not in self.rounds:
            return "-"
        milliseconds = statistics.median(self.rounds[engine]) * 1e3
        digits = f"{milliseconds:#.3g}" if milliseconds < 99.95 else f"{milliseconds:.0f}"
        return digits + ("\\*" if engine in self.wrong else "")


def ratio_cell(ratio: float | None) -> str:
    return "-" if ratio is None else f"{ratio:.2f}x"


def table(results: list[Result], threads: int) -> str:
    rows = [
        ["Model", *ENGINES, "Against own engine", "Against fastest"],
        ["---", *["---:"] * (len(ENGINES) + 2)],
    ]
    rows += [
        [result.model, *map(result.time_cell, ENGINES), *map(ratio_cell, result.speedups())]
        for result in results
    ]
    # A mean over some of the models would pass for one over all of them.
    columns = zip(*(result.speedups() for result in results), strict=True)
    means = [statistics.geometric_mean(column) if all(column) else None for column in columns]
    rows.append(["**Geometric mean**", *[""] * len(ENGINES), *map(ratio_cell, means)])

    lines = [f"Milliseconds on {threads} thread{'s' * (threads > 1)}:", ""]
    lines += [f"| {' | '.join(row)} |" for row in rows]
    if any(result.wrong for result in results):
        lines += ["", "\\* The answer is outside the bound."]
    return "\n".join(lines)


def conditions(rounds: int) -> str:
    import fuselet

    cpu = re.search(r"^(?:model name|CPU part)\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M)
    installed = {package.name: package.version for package in metadata.distributions()}
    peers = ", ".join(f"{peer} {installed.get(name, '-')}" for peer, name in PEER_PACKAGES.items())
    return (
        f"CPU: {cpu[1] if cpu else 'unknown'}, on the `{fuselet.cpu_tier()}` tier. "
        f"Rounds: {rounds}.\nFuselet {fuselet.__version__}, {peers}."
    )


def update(page: Path, text: str) -> None:
    """Replaces what stands between the page's two markers."""
    before, _, rest = page.read_text().partition(BEGIN)
    _, found, after = rest.partition(END)
    if not found:
        raise SystemExit(f"{page} lacks the lines {BEGIN} and {END}")
    page.write_text(f"{before}{BEGIN}\n{text}\n{END}{after}")
