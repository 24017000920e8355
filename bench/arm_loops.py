"""Models the AArch64 GEMM loops with llvm-mca, from the compiled objects. See docs/arm.md."""

import argparse
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TARGET = 0.9
TURNS = 200
MULTIPLY = re.compile(r"(fmla|smlal2?|sdot|smmla|bfmmla)\s")
BRANCH = re.compile(r"(?:b\.\w+|cbn?z|tbn?z|b)\s(?:.*\s)?0x([0-9a-f]+)")


@dataclass(frozen=True)
class Core:
    name: str
    tiers: list[str]
    in_order: bool = False


CORES = [
    Core("neoverse-n1", ["neon", "dotprod", "fp16"]),
    Core("neoverse-v1", ["neon", "dotprod", "i8mm", "bf16", "fp16"]),
    Core("neoverse-n2", ["neon", "dotprod", "i8mm", "bf16", "fp16"]),
    Core("cortex-a53", ["neon"], in_order=True),
    Core("cortex-a55", ["neon", "dotprod", "fp16"], in_order=True),
]


@dataclass(frozen=True)
class Kernel:
    name: str
    tier: str
    folder: str
    # A pattern for the end of the name of its tile's type.
    tile: str


KERNELS = [
    Kernel("fp32", "neon", "real", "Floats>"),
    Kernel("fp16", "fp16", "half", "HalfTile"),
    Kernel("int8, as int16", "neon", "integer", "Pairs>"),
    Kernel("int8", "dotprod", "integer", "Quads>"),
    Kernel("int8", "i8mm", "matrix", "Quads, .*?>"),
    Kernel("bf16", "bf16", "bfloat", "Bfloats, .*?>"),
]


@dataclass(frozen=True)
class Loop:
    name: str
    tier: str
    folder: str
    # A part of its name.
    function: str
    # Unpacking weights takes the same units as multiplying, so most stay well below the peak.
    target: float


TRANSFORMER_LOOPS = [
    Loop("4-bit by int8, many rows", "neon", "integer", "rounded_tile<4, 4, 1>", 0.9),
    Loop("4-bit by int8, many rows", "dotprod", "integer", "rounded_tile<4, 8, 1>", 0.65),
    Loop("4-bit by int8, one row", "neon", "integer", "rounded_tile<4, 1, 4>", 0.75),
    Loop("4-bit by int8, one row", "dotprod", "integer", "rounded_tile<4, 1, 4>", 0.3),
    Loop("16-bit by fp32, one row", "neon", "real", "float_tile<4>", 0.3),
    Loop("Attention, many queries", "neon", "real", "multiply_rows<4>", 0.85),
    Loop("Attention, four queries", "neon", "real", "attend_together<true, 4>", 0.3),
]

# The instructions of a function, by their addresses.
Code = dict[int, str]


def multiplies(loop: list[str]) -> list[str]:
    return list(filter(MULTIPLY.match, loop))


def spills(loop: list[str]) -> list[str]:
    """The instructions that use the stack or copy a vector."""
    return [line for line in loop if re.search(r"\bsp\b|^mov\s+v\d+\.16b", line)]


def read_tiles(listing: str, tile: str) -> dict[tuple[int, int], Code]:
    """The functions for one type of tile, by the width and the height of their tiles."""
    tiles: dict[tuple[int, int], Code] = {}
    for name, code in functions(listing).items():
        if found := re.search(rf"gemm_tiles<.*?::{tile}, (\d+), (\d+)>", name):
            tiles[int(found[2]), int(found[1])] = code
    return tiles


def main_loop(code: Code) -> list[str]:
    """Of the loops without any other branch, that with the most multiplies."""
    loops = []
    for end, line in code.items():
        if (branch := BRANCH.match(line)) and (start := int(branch[1], 16)) <= end:
            body = [text for address, text in code.items() if start <= address < end]
            if not any(map(BRANCH.match, body)):
                loops.append([*body, line.replace(f"0x{branch[1]}", "top")])
    return max(loops, key=lambda loop: len(multiplies(loop)))


def cycles(loop: list[str], core: Core) -> float:
    """For one turn, leaving out the time to fill the pipeline."""

    def total(turns: int) -> int:
        report = subprocess.run(
            [
                "llvm-mca-19",
                "-mtriple=aarch64",
                f"-mcpu={core.name}",
                f"-iterations={turns}",
                "-all-views=false",
                "-summary-view",
            ],
            input="\n".join(["top:", *loop]),
            stdout=subprocess.PIPE,
            text=True,
            check=True,
        ).stdout
        return int(re.findall(r"Total Cycles:\s+(\d+)", report)[0])

    return (total(2 * TURNS) - total(TURNS)) / TURNS


def share_of_peak(loop: list[str], core: Core) -> float:
    """The peak is the rate of the loop's first multiply, with a sum in each of 30 registers."""
    count, first = len(multiplies(loop)), multiplies(loop)[0]
    alone = [
        re.sub(r"v\d+(.*)v\d+(.*)v\d+", rf"v{register}\1v0\2v1", first) for register in range(2, 32)
    ]
    return cycles(alone, core) / len(alone) * count / cycles(loop, core)


def listing_of(build: Path, tier: str, folder: str) -> str:
    file = build / f"src/CMakeFiles/fuselet_{tier}.dir/Unity/unity_src_kernels_{folder}_cxx.cxx.o"
    return subprocess.check_output(
        ["llvm-objdump-19", "-dC", "--no-show-raw-insn", file], text=True
    )


def functions(listing: str) -> dict[str, Code]:
    found: dict[str, Code] = {}
    code: Code = {}
    for line in listing.splitlines():
        if line.endswith(">:"):
            code = found[line] = {}
        elif match := re.match(r"\s*([0-9a-f]+):\s+([^<]*)", line):
            code[int(match[1], 16)] = match[2].partition("//")[0].strip()
    return found


def busiest_block(code: Code) -> list[str]:
    """Of the runs of instructions between two branches, that with the most multiplies."""
    blocks: list[list[str]] = [[]]
    for line in code.values():
        if BRANCH.match(line):
            blocks.append([])
        else:
            blocks[-1].append(line)
    return max(blocks, key=lambda block: len(multiplies(block)))


def report_transformer_loops(build: Path) -> list[str]:
    """Prints their table, and returns their faults."""
    print(f"\n| Loop | Tier | {' | '.join(core.name for core in CORES)} |")
    print("| --- " * 2 + "| ---: " * len(CORES) + "|")
    faults = []
    for loop in TRANSFORMER_LOOPS:
        found = functions(listing_of(build, loop.tier, loop.folder))
        block = busiest_block(next(code for name, code in found.items() if loop.function in name))
        shares = {
            core.name: share_of_peak(block, core) for core in CORES if loop.tier in core.tiers
        }
        cells = [f"{shares[core.name]:.0%}" if core.name in shares else "-" for core in CORES]
        print(f"| {loop.name} | `{loop.tier}` | {' | '.join(cells)} |", flush=True)
        faults += [
            f"{loop.name} on {loop.tier} reaches {shares[core.name]:.1%} on {core.name}"
            for core in CORES
            if not core.in_order and shares.get(core.name, 1) < loop.target
        ]
    return faults


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", nargs="?", type=Path, default=ROOT / "build/aarch64")
    build = parser.parse_args().build

    print(f"| Loop | Tier | Tile | {' | '.join(core.name for core in CORES)} |")
    print("| --- " * 3 + "| ---: " * len(CORES) + "|")
    faults = []
    for kernel in KERNELS:
        listing = listing_of(build, kernel.tier, kernel.folder)
        loops = {tile: main_loop(code) for tile, code in read_tiles(listing, kernel.tile).items()}
        faults += [
            f"{kernel.name} on {kernel.tier}, {height} x {width}: {line}"
            for (width, height), loop in loops.items()
            for line in spills(loop)
        ]
        width, height = max(loops)
        cells = [kernel.name, f"`{kernel.tier}`", f"{height} x {4 * width}"]
        for core in CORES:
            if kernel.tier not in core.tiers:
                cells.append("-")
                continue
            share = share_of_peak(loops[width, height], core)
            cells.append(f"{share:.0%}")
            if share < TARGET and not core.in_order:
                faults.append(f"{kernel.name} on {kernel.tier} reaches {share:.1%} on {core.name}")
        print(f"| {' | '.join(cells)} |", flush=True)
    faults += report_transformer_loops(build)
    for fault in faults:
        print(fault, file=sys.stderr)
    return int(bool(faults))


if __name__ == "__main__":
    sys.exit(main())
