"""Figures as Markdown tables and an SVG chart, and their place in a page."""

import math
import re
import sys
import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from statistics import geometric_mean

COLORS = ["#9aa5b1", "#52606d", "#d9480f", "#f5a25d", "#fbd8b5"]  # the peers', then promsel's


def say(text: str) -> None:
    print(f"bench: {time.strftime('%T')} {text}", file=sys.stderr, flush=True)


def figure(number: float) -> str:
    """Three significant digits, but all those before the point."""
    decimals = 2 - math.floor(math.log10(number)) if number > 0 else 0
    return f"{number:,.{max(decimals, 0)}f}"


def times(ratio: float) -> str:
    return f"{figure(ratio)}×"


def mebibytes(n_bytes: int) -> int:
    return round(n_bytes / 2**20)


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    def text(cell: object) -> str:
        if isinstance(cell, int):
            return f"{cell:,}"
        return figure(cell) if isinstance(cell, float) else str(cell)

    lines = [list(headings), *([text(cell) for cell in row] for row in rows)]
    widths = [max(3, *map(len, column)) for column in zip(*lines, strict=True)]
    padded = [
        [first.ljust(widths[0]), *map(str.rjust, others, widths[1:])] for first, *others in lines
    ]
    padded.insert(1, ["-" * widths[0], *(":".rjust(width, "-") for width in widths[1:])])
    return "".join(f"| {' | '.join(line)} |\n" for line in padded)


def lead_table(
    unit: str, queries: list[str], figures: dict[str, list[float]], leads: dict[str, list[float]]
) -> str:
    """A row for each query, with a column for each engine's figure and for each lead."""
    rows: list[list[object]] = [
        [name, *(f[i] for f in figures.values()), *(times(lead[i]) for lead in leads.values())]
        for i, name in enumerate(queries)
    ]
    means = [f"**{times(geometric_mean(lead))}**" for lead in leads.values()]
    rows.append(["Geometric mean", *map(geometric_mean, figures.values()), *means])
    rows.append(["Least", *[""] * len(figures), *(times(min(lead)) for lead in leads.values())])
    return table([unit, *figures, *leads], rows)


def chart(queries: list[str], ms: dict[str, list[float]], n_records: int) -> str:
    """A dot for each engine and query, on a logarithmic axis, where bars would mislead."""
    left, right, top, row_height = 110, 730, 70, 34
    bottom = top + row_height * len(queries)
    low = math.floor(math.log10(min(map(min, ms.values()))))
    high = math.floor(math.log10(max(map(max, ms.values())))) + 1

    def x_of(value: float) -> float:
        return round(left + (math.log10(value) - low) / (high - low) * (right - left), 1)

    def label(x: float, y: float, text: str, anchor: str = "start") -> str:
        return f'<text x="{x}" y="{y}" text-anchor="{anchor}">{text}</text>'

    def dot(x: float, y: float, color: str) -> str:
        return f'<circle cx="{x}" cy="{y}" r="6" fill="{color}" stroke="white"/>'

    def rule(x1: float, y1: float, x2: float, y2: float) -> str:
        return f'<path d="M{x1} {y1}L{x2} {y2}" stroke="#d9dee3"/>'

    title = f"Median time of a query over {n_records:,} records; further left is faster"
    parts = ['<rect width="100%" height="100%" fill="white"/>', label(left, 22, title)]
    for exponent in range(low, high + 1):
        x = x_of(10.0**exponent)
        parts += [
            rule(x, top, x, bottom),
            label(x, bottom + 18, f"{10.0**exponent:g} ms", "middle"),
        ]
    for i, query in enumerate(queries):
        y = top + row_height * (i + 0.5)
        parts += [rule(left, y, right, y), label(left - 12, y + 4, query, "end")]
    legend_x = left
    for name, color in zip(ms, COLORS, strict=False):
        parts += [dot(legend_x + 6, 46, color), label(legend_x + 18, 50, name)]
        legend_x += 34 + 7 * len(name)
    for column, color in reversed(list(zip(ms.values(), COLORS, strict=False))):
        parts += [dot(x_of(v), top + row_height * (i + 0.5), color) for i, v in enumerate(column)]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{right + 40}" height="{bottom + 34}"'
        f' font-family="sans-serif" font-size="13" fill="#1f2933">\n<title>{title}</title>\n'
        + "\n".join(parts)
        + "\n</svg>\n"
    )


def fill_in(page: Path, section: str, text: str) -> None:
    """Replaces what lies between <!-- SECTION --> and <!-- end -->."""
    region = re.compile(rf"(?<=<!-- {section} -->\n).*?(?=<!-- end -->)", re.DOTALL)
    content, n_regions = region.subn(lambda _: text, page.read_text(), count=1)
    assert n_regions == 1, f"{page} needs a place for {section}"
    page.write_text(content)
