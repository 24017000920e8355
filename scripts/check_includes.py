"""Checks that each folder includes only the folders that the architecture allows it."""

import os
import re
import sys
from collections.abc import Iterator
from pathlib import Path

PUBLIC = "include/fuselet"
LEAF_HEADERS = {
    f"{PUBLIC}/{name}.h"
    for name in [
        "descriptions",
        "device_buffer",
        "error",
        "frames",
        "limits",
        "operations",
        "tensor",
    ]
}

# A file belongs to the deepest folder here that holds it. It may include that folder, the leaf
# headers, the folders listed for it, and whatever those may include.
MAY_INCLUDE: dict[str, list[str]] = {
    PUBLIC: [],
    "include": [],
    "src/base": [],
    "src/graph": ["src/base"],
    "src/ops": ["src/graph"],
    "src/import/common": ["src/ops"],
    "src/import/onnx": ["src/import/common"],
    "src/import/tflite": ["src/import/common"],
    "src/functions": ["src/ops"],
    "src/passes": ["src/ops"],
    "src/kernels": ["src/base"],
    "src/backends": ["src/ops"],
    "src/backends/cpu": ["src/backends", "src/kernels"],
    "src/backends/opencl": ["src/backends"],
    "src/backends/reference": ["src/backends"],
    "src/runtime": ["src/backends", "src/passes"],
    "src/api": [
        PUBLIC,
        "src/backends/cpu",
        "src/backends/opencl",
        "src/backends/reference",
        "src/functions",
        "src/import/onnx",
        "src/import/tflite",
        "src/runtime",
    ],
    "src/nnapi": ["include", "src/api", "src/import/common"],
    "cli": [PUBLIC],
    "examples": ["include", PUBLIC],
    "plugins": [PUBLIC],
    "python": [PUBLIC],
}

INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')


def folder_of(path: Path) -> str | None:
    return next((str(parent) for parent in path.parents if str(parent) in MAY_INCLUDE), None)


def allowed(folder: str) -> set[str]:
    return {folder}.union(*map(allowed, MAY_INCLUDE[folder]))


def resolve(root: Path, source: Path, name: str) -> Path | None:
    """The project's file that an include names, or None for a library's or a generated one."""
    paths = (Path(os.path.normpath(Path(base, name))) for base in (source.parent, "src", "include"))
    return next((path for path in paths if (root / path).is_file()), None)


def faults_in(root: Path, source: Path) -> Iterator[str]:
    folder = folder_of(source)
    if folder is None:
        yield f"{source}: its folder is not listed in {Path(__file__).name}"
        return
    folders = set() if str(source) in LEAF_HEADERS else allowed(folder)
    for number, line in enumerate((root / source).read_text().splitlines(), 1):
        header = (match := INCLUDE.match(line)) and resolve(root, source, match[1])
        if header and str(header) not in LEAF_HEADERS and folder_of(header) not in folders:
            yield f"{source}:{number}: {folder} may not include {header}"


def faults(root: Path) -> list[str]:
    tops = {Path(folder).parts[0] for folder in MAY_INCLUDE}
    files = sorted(path.relative_to(root) for top in tops for path in (root / top).rglob("*"))
    sources = [path for path in files if path.suffix in {".cpp", ".h", ".inc"}]
    return [fault for source in sources for fault in faults_in(root, source)]


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(__file__).resolve().parents[1])) or None)
