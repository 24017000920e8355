"""Puts results into the documentation, each between its own pair of markers."""

from pathlib import Path

from chart import chart
from results import Record, Result, mean
from table import ratio_cell, section

PAGE = "docs/performance.md"
CHART = "docs/speed.svg"
# A section for other settings than the defaults is added before this, when it is first written.
VARIANTS = "<!-- make bench: other settings go here -->"


def markers(name: str) -> tuple[str, str]:
    return f"<!-- make bench: begin {name} -->", f"<!-- make bench: end {name} -->"


def replace(page: Path, name: str, text: str) -> None:
    begin, end = markers(name)
    before, _, rest = page.read_text().partition(begin)
    _, found, after = rest.partition(end)
    if not found:
        raise SystemExit(f"{page} lacks the lines {begin} and {end}")
    page.write_text(f"{before}{begin}\n{text}\n{end}{after}")


def headline(suite: Record) -> str:
    means = " and ".join(
        f"{ratio_cell(mean(map(Result.against_fastest, results)))} on {threads}"
        for threads, results in suite.tables.items()
    )
    count = len(next(iter(suite.tables.values())))
    return (
        "Against the fastest of LiteRT, ONNX Runtime and OpenVINO on each model, the geometric\n"
        f"mean of Fuselet's speed over {count} models is {means}.\n"
        f"{suite.conditions.splitlines()[0]}\n\n"
        f"![Each model's speed against its fastest peer]({CHART})"
    )


def publish(root: Path, part: str, variant: list[str], record: Record) -> None:
    """`variant` names the settings that differ from the defaults."""
    page = root / PAGE
    text = section(part, record, with_targets=not variant)
    name = ", ".join([part, *variant])
    if variant:
        text = f"### {name.capitalize()}\n\n{text}"
        begin, end = markers(name)
        if begin not in (content := page.read_text()):
            page.write_text(content.replace(VARIANTS, f"{begin}\n{end}\n\n{VARIANTS}"))
    replace(page, name, text)
    if name == "suite" and not record.failed():
        (root / CHART).write_text(chart(record.tables))
        replace(root / "README.md", "headline", headline(record))
