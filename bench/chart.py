"""The README's chart: each model's speed against its fastest peer, as SVG."""

import math
from html import escape

from results import Result, mean

WIDTH, LEFT, RIGHT, TOP, BOTTOM, ROW = 680, 200, 44, 56, 30, 22
COLOURS = ["#1f5fa8", "#e69f00", "#5aa469", "#8c8c8c"]
INK, GRID = "#24292f", "#e1e4e8"


def text(x: float, y: float, words: str, attributes: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}"{attributes}>{escape(words)}</text>'


def box(x: float, y: float, width: float, height: float, colour: str) -> str:
    size = f'width="{width:.1f}" height="{height:.1f}"'
    return f'<rect x="{x:.1f}" y="{y:.1f}" {size} fill="{colour}"/>'


def chart(tables: dict[str, list[Result]]) -> str:
    """A bar for each of `tables`, which list the same models. The axis starts at 0."""
    rows = [
        (results[0].model, [result.against_fastest() or 0 for result in results])
        for results in zip(*tables.values(), strict=True)
    ]
    rows.sort(key=lambda row: -row[1][0])
    means = [mean(map(Result.against_fastest, results)) or 0 for results in tables.values()]
    rows.insert(0, ("Geometric mean", means))

    longest = max(1, *(ratio for _, ratios in rows for ratio in ratios))
    scale = (WIDTH - LEFT - RIGHT) / longest
    bottom = TOP + ROW * len(rows)
    title = "Speed against the fastest of LiteRT, ONNX Runtime and OpenVINO"
    shapes = [
        box(0, 0, WIDTH, bottom + BOTTOM, "#fff"),
        text(12, 22, title, ' font-size="14" font-weight="bold"'),
    ]
    step = 0.5 if longest <= 4 else math.ceil(longest / 8)
    for tick in (step * i for i in range(int(longest / step) + 1)):
        shapes.append(box(LEFT + tick * scale - 0.5, TOP, 1, bottom - TOP, GRID))
        shapes.append(text(LEFT + tick * scale, bottom + 16, f"{tick:g}x", ' text-anchor="middle"'))
    shapes.append(box(LEFT + scale - 0.5, TOP - 4, 1, bottom - TOP + 4, INK))

    colours = [COLOURS[i % len(COLOURS)] for i in range(len(tables))]
    for i, (name, colour) in enumerate(zip(tables, colours, strict=True)):
        shapes += [box(LEFT + 90 * i, 34, 10, 10, colour), text(LEFT + 90 * i + 15, 43, name)]
    thickness = (ROW - 4) / len(tables)
    for row, (name, ratios) in enumerate(rows):
        top = TOP + row * ROW + 2
        weight = "" if row else ' font-weight="bold"'
        shapes.append(text(LEFT - 8, top + ROW / 2 + 2, name, f' text-anchor="end"{weight}'))
        for i, ratio in enumerate(ratios):
            y = top + i * thickness
            shapes.append(box(LEFT, y, ratio * scale, thickness - 1, colours[i]))
            # Past the line at 1, which would strike it through.
            x = LEFT + max(ratio, 1) * scale + 4
            shapes.append(text(x, y + thickness / 2 + 3, f"{ratio:.2f}", ' font-size="9"'))

    height = bottom + BOTTOM
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" height="{height}" '
        f'viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="11" fill="{INK}">'
    )
    return "\n".join([opening, f"<title>{title}</title>", *shapes, "</svg>\n"])
