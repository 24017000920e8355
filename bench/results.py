"""What was measured, the ratios that follow from it, and its form as JSON."""

import json
import statistics
from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path

OURS = "Fuselet"
LITERT = "LiteRT"
ONNX_RUNTIME = "ONNX Runtime"
OPENVINO = "OpenVINO"
LLAMA_CPP = "llama.cpp"
PEERS = [LITERT, ONNX_RUNTIME, OPENVINO, LLAMA_CPP]
# Fuselet on ten times the input.
GROWN = "Ten times the input"
# Fuselet on the shape that it has just run.
REPEAT = "A repeat"


@dataclass
class Result:
    model: str
    own_engine: str
    # Seconds or bytes in each round, for each engine that ran the model.
    rounds: dict[str, list[float]] = field(default_factory=dict)
    # The engines whose answer is out of bounds.
    wrong: list[str] = field(default_factory=list)
    # Where shapes change: the most shapes that one process saw, the most plans that Fuselet made
    # in one, and the most memory that each engine added to one.
    shapes: int = 0
    plans: int = 0
    added_bytes: dict[str, int] = field(default_factory=dict)

    def failed(self) -> bool:
        return OURS not in self.rounds or OURS in self.wrong or GROWN in self.wrong

    def ratio(self, other: str) -> float | None:
        """The other's cost over Fuselet's."""
        if OURS not in self.rounds or other not in self.rounds:
            return None
        pairs = zip(self.rounds[other], self.rounds[OURS], strict=True)
        return statistics.median(theirs / ours for theirs, ours in pairs)

    def against_own(self) -> float | None:
        return self.ratio(self.own_engine)

    def against_fastest(self) -> float | None:
        return min(filter(None, map(self.ratio, PEERS)), default=None)

    def growth(self) -> float | None:
        return self.ratio(GROWN)

    def new_over_repeat(self) -> float | None:
        ratio = self.ratio(REPEAT)
        return ratio and 1 / ratio


def mean(ratios: Iterable[float | None]) -> float | None:
    """Geometric. A mean over some of the models would pass for one over all, so there is none."""
    values = [ratio or 0 for ratio in ratios]
    return statistics.geometric_mean(values) if values and all(values) else None


@dataclass
class Record:
    """One part of the benchmark."""

    conditions: str
    tables: dict[str, list[Result]]

    def failed(self) -> bool:
        return any(result.failed() for results in self.tables.values() for result in results)

    def save(self, path: Path) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(asdict(self), indent=1))

    @staticmethod
    def load(path: Path) -> "Record":
        saved = json.loads(path.read_text())
        tables = {name: [Result(**row) for row in rows] for name, rows in saved["tables"].items()}
        return Record(saved["conditions"], tables)
