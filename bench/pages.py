"""Puts results into the documentation, each between its own pair of markers."""

from pathlib import Path

from chart import chart
from results import Record
from table import section, summary

PAGE = "docs/performance.md"
CHART = "docs/speed.svg"
HEADLINE_PARTS = ["suite", "shapes", "language"]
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


def publish(root: Path, part: str, variant: list[str], record: Record) -> None:
    """`variant` names the settings that differ from the defaults."""
    page = root / PAGE
    text = section(part, record)
    name = ", ".join([part, *variant])
    if variant:
        text = f"### {name.capitalize()}\n\n{text}"
        begin, end = markers(name)
        if begin not in (content := page.read_text()):
            page.write_text(content.replace(VARIANTS, f"{begin}\n{end}\n\n{VARIANTS}"))
    replace(page, name, text)
    if name == "suite" and not record.failed():
        (root / CHART).write_text(chart(record.tables))


def publish_headline(root: Path, records: dict[str, Record]) -> None:
    """Only parts that one run has measured go together, so that they are from one CPU."""
    chosen = {part: records[part] for part in HEADLINE_PARTS if part in records}
    if len(chosen) == len(HEADLINE_PARTS) and not any(each.failed() for each in chosen.values()):
        processor = chosen["suite"].conditions.splitlines()[0].partition(" Rounds")[0]
        replace(root / "README.md", "headline", f"{processor}\n\n{summary(chosen)}")
