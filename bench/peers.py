"""Measures Fuselet beside LiteRT, ONNX Runtime and OpenVINO. See docs/benchmarking.md."""

import argparse
import os
import sys
from pathlib import Path

import pages
import table
import workloads
from changing_workloads import changing
from language import language
from measures import Method, Workloads, note
from oracle import data
from oracle.agreement import QUANTIZED_BOUND
from results import Record
from workloads import Workload

PARTS = ["suite", "others", "start", "scaling", "shapes", "language"]


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("words", nargs="*", metavar="PART|MODEL", help=f"of {', '.join(PARTS)}; files or names")
    add("--threads", nargs="+", type=int, help="the suite takes all, and the rest the first")
    add("--rounds", type=int, default=20)
    add("--fast-math", action="store_true", help="for Fuselet only")
    add("--tier", default=os.environ.get("FUSELET_ISA"), help="caps Fuselet, but not the peers")
    add("--no-peers", action="store_true")
    add("--no-update", action="store_true", help="leave the documentation alone")
    add("--saved", action="store_true", help="report the saved results instead of measuring")
    add("--quantized-bound", type=float, default=QUANTIZED_BOUND, help="for models given as files")
    add("--generated", type=Path, default=data.ROOT / "build/models", metavar="FOLDER")
    add("--results", type=Path, default=data.ROOT / "build/bench", metavar="FOLDER")
    return parser


def choose_workloads(
    options: argparse.Namespace, named: list[str], threads: list[int]
) -> dict[str, Workloads]:
    suite = workloads.suite(options.generated)
    public = workloads.public()
    # These parts have workloads that no other can run.
    own: dict[str, Workloads] = {
        "shapes": changing(options.generated),
        "language": language(options.generated, threads),
    }
    parts = [part for part in PARTS if part in options.words]
    if named:
        known = {workload.name: workload for workload in public + suite}
        chosen = [known.get(word, Workload(Path(word), options.quantized_bound)) for word in named]
        for part in own.keys() & parts:
            by_name = {workload.name: workload for workload in own[part]}
            if unknown := [word for word in named if word not in by_name]:
                raise SystemExit(f"the part {part} has no {unknown[0]}, only {'; '.join(by_name)}")
            own[part] = [by_name[word] for word in named]
        return {part: own.get(part, chosen) for part in parts or ["others"]}
    others = [workload for workload in public if workload not in suite]
    usual: dict[str, Workloads] = {
        "suite": suite,
        "others": others,
        "start": suite,
        "scaling": public,
        **own,
    }
    return {part: usual[part] for part in parts or PARTS}


def main() -> int:
    parser = make_parser()
    options = parser.parse_intermixed_args()
    cores = len(os.sched_getaffinity(0))
    threads = options.threads or [1, 2][:cores]
    if not all(1 <= count <= cores for count in threads):
        parser.error(f"--threads must be from 1 to {cores}, the cores that this process may use")
    if options.rounds < 1:
        parser.error("--rounds must be at least 1")
    if not data.FOLDER.is_dir():
        parser.error(f"{data.FOLDER} is missing: `make data` downloads it")
    if options.tier:
        os.environ["FUSELET_ISA"] = options.tier
    import fuselet

    if options.tier and options.tier != fuselet.cpu_tier():
        parser.error(f"this CPU has no tier {options.tier}")

    named = [word for word in options.words if word not in PARTS]
    chosen = choose_workloads(options, named, threads)
    settings = {
        options.tier: options.tier,
        "fast_math": options.fast_math,
        "alone": options.no_peers,
    }
    variant = [name for name, is_set in settings.items() if is_set]
    files = {
        part: options.results / f"{'-'.join([part, *variant, *['named'] * bool(named)])}.json"
        for part in chosen
    }
    models = [workload.model for each in chosen.values() for workload in each]
    for path in files.values() if options.saved else models:
        if not path.is_file():
            parser.error(f"{path} is missing")

    records = {}
    for part, each in chosen.items():
        if not options.saved:
            counts = threads if part == "suite" or (named and options.threads) else threads[:1]
            method = Method(counts, options.rounds, options.fast_math, not options.no_peers)
            Record(method.conditions(part), method.tables(part, each)).save(files[part])
        record = records[part] = Record.load(files[part])
        print(table.section(part, record), end="\n\n", flush=True)
        if not named and not options.no_update:
            pages.publish(data.ROOT, part, variant, record)
    print(table.summary(records))
    if not named and not variant and not options.no_update:
        pages.publish_headline(data.ROOT, records)

    failed = any(record.failed() for record in records.values())
    if failed:
        note("Fuselet failed on a model, or gave a wrong answer.")
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
