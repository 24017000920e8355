"""Runs packages' first examples on their real engine and on the stand-ins, and compares them."""

import argparse
import os
import pickle
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

import quick_start_programs

# The results have passed through whole pipelines, some of which round what they give.
BOUND = 1e-3
QUIET = {"ORT_DISABLE_TELEMETRY": "1", "HF_HUB_DISABLE_TELEMETRY": "1", "DO_NOT_TRACK": "1"}


def run(package: str, models: Path, ours: bool) -> dict[str, Any]:
    with tempfile.NamedTemporaryFile() as file:
        launcher = [sys.executable, *(["-m", "fuselet.compat"] if ours else [])]
        command = [*launcher, quick_start_programs.__file__, package, str(models), file.name]
        process = subprocess.run(command, env=os.environ | QUIET, capture_output=True, text=True)
        if process.returncode != 0:
            sys.exit(f"{' '.join(command)} failed:\n{process.stderr}")
        report: dict[str, Any] = pickle.load(file)
    assert report["is_ours"] == ours
    return report


def distance(ours: Any, theirs: Any) -> float:
    """The greatest error of any array of floats, relative to its norm or to 1. Engines differ in
    how they round a probability near 0. All else must be equal."""
    if isinstance(theirs, dict) and list(ours) == list(theirs):
        return distance(list(ours.values()), list(theirs.values()))
    if isinstance(theirs, list | tuple) and len(ours) == len(theirs):
        if not theirs or not all(isinstance(each, float | np.floating) for each in theirs):
            return max(map(distance, ours, theirs), default=0.0)
        ours, theirs = np.array(ours, float), np.array(theirs, float)
    if isinstance(theirs, np.ndarray | np.floating | float):
        if np.shape(ours) != np.shape(theirs):
            return np.inf
        error = np.linalg.norm(np.subtract(ours, theirs, dtype=float))
        return float(np.nan_to_num(error / max(float(np.linalg.norm(theirs)), 1), nan=np.inf))
    return 0.0 if ours == theirs else np.inf


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("packages", nargs="*", default=list(quick_start_programs.PROGRAMS))
    parser.add_argument("--models", type=Path, required=True)
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    print("| Package | Error | Its work, ms | Against the real engine | From the start |")
    print("| --- " + "| ---: " * 4 + "|")
    wrong = []
    for package in arguments.packages:
        pairs = [
            [run(package, arguments.models, ours) for ours in (True, False)]
            for _ in range(arguments.rounds)
        ]
        error = max(distance(ours["result"], theirs["result"]) for ours, theirs in pairs)
        time = statistics.median(ours["repeat"] for ours, _ in pairs) * 1e3
        repeat, first = (
            statistics.median(theirs[key] / ours[key] for ours, theirs in pairs)
            for key in ("repeat", "first")
        )
        print(
            f"| {package} | {error:.1g} | {time:.3g} | {repeat:.2f}x | {first:.2f}x |", flush=True
        )
        if error > BOUND:
            wrong.append(package)
    sys.exit(f"These give another result: {', '.join(wrong)}" if wrong else None)


if __name__ == "__main__":
    main()
