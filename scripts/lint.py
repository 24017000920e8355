"""Runs the linters on every file, on the named files, or on those changed since a revision."""

import argparse
import json
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
# A file is checked as the first of these compiles it.
BUILDS = [ROOT / "build/aarch64", ROOT / "build/release"]


def output_of(*command: str | Path) -> list[str]:
    return subprocess.check_output(command, text=True).splitlines()


def passes(*command: str | Path) -> bool:
    """Runs a linter, and shows what it said only if it fails."""
    result = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    if result.returncode != 0:
        print(result.stdout, end="", flush=True)
    return result.returncode == 0


def project_files(since: str | None) -> list[Path]:
    tracked = ["diff", "--name-only", since] if since else ["ls-files"]
    names = output_of("git", *tracked)
    names += output_of("git", "ls-files", "--others", "--exclude-standard")
    return [ROOT / name for name in names if (ROOT / name).is_file()]


def includers(build: Path) -> dict[Path, list[Path]]:
    """For each header, the sources that included it in the latest build."""
    result: dict[Path, list[Path]] = {}
    source = None
    for line in output_of("ninja", "-C", build, "-t", "deps"):
        if not line.startswith(" "):
            source = None
        elif not line.startswith("    /usr/"):
            path = (build / line.strip()).resolve()
            source = source or path
            result.setdefault(path, []).append(source)
    return result


def translation_units(files: set[Path], build: Path) -> list[Path]:
    """Sources of one build that cover some of `files`, which are then removed from that set."""
    commands = json.loads((build / "compile_commands.json").read_text())
    compiled = {Path(command["file"]).resolve() for command in commands}
    users = includers(build)
    units = compiled & files
    for path in sorted(files):
        sources = compiled.intersection(users.get(path, []))
        if sources and not sources & units:
            units.add(min(sources, key=lambda source: (source.stem != path.stem, source)))
        if sources:
            files.remove(path)
    return sorted(units)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=lambda name: Path(name).resolve())
    parser.add_argument("--since", metavar="REVISION", help="only what differs from this revision")
    parser.add_argument("--builds", nargs="+", type=Path, default=BUILDS, help="built trees")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--fix", action="store_true", help="reformat, and apply ruff's fixes")
    parser.add_argument("--no-tidy", action="store_true", help="leave out clang-tidy, the slowest")
    options = parser.parse_args()
    builds = [build.resolve() for build in options.builds]
    os.chdir(ROOT)

    files = options.files or project_files(options.since)
    cpp = [path for path in files if path.suffix in {".c", ".cpp", ".h", ".inc"}]
    python = [path for path in files if path.suffix in {".py", ".pyi"}]
    results = {"includes": passes(sys.executable, "scripts/check_includes.py")}
    if python:
        ruff = (sys.executable, "-m", "ruff")
        results["ruff format"] = passes(
            *ruff, "format", *([] if options.fix else ["--diff"]), *python
        )
        results["ruff"] = passes(*ruff, "check", *(["--fix"] if options.fix else []), *python)
        results["mypy"] = passes(sys.executable, "-m", "mypy")
    if cpp:
        mode = "-i" if options.fix else "--dry-run"
        results["clang-format"] = passes("clang-format-19", mode, "--Werror", *cpp)
    if cpp and not options.no_tidy:
        # The compiler's own warnings are the build's business, and its flags are GCC's.
        tidy = ("clang-tidy-19", "--quiet", "--extra-arg=-w", f"--config-file={ROOT}/.clang-tidy")
        left = set(cpp)
        units = [(build, unit) for build in builds for unit in translation_units(left, build)]
        with ThreadPoolExecutor(options.jobs) as pool:
            verdicts = pool.map(lambda unit: passes(*tidy, "-p", *unit), units)
            results["clang-tidy"] = set(verdicts) <= {True}

    for name, passed in results.items():
        print(f"{name}: {'ok' if passed else 'FAILED'}")
    return 0 if all(results.values()) else 1


if __name__ == "__main__":
    sys.exit(main())
