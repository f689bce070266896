#!/usr/bin/env python3
"""Draws docs/performance.svg from the rows of docs/performance.md that say "times as fast"."""

import html
import math
import re
from pathlib import Path

DOCS = Path(__file__).resolve().parent.parent / "docs"
WIDTH, ROW, LEVEL, DECADE = 760, 24, 420, 125


def bar(row: int, name: str, ratio: str) -> str:
    top, end = ROW * (row + 1.5), LEVEL + DECADE * math.log10(float(ratio))
    colour = "#1a7f64" if end >= LEVEL else "#c2410c"
    return (
        f'<text x="8" y="{top + 13}">{html.escape(name.replace("`", ""))}</text>'
        f'<rect x="{min(LEVEL, end):.0f}" y="{top}" width="{abs(end - LEVEL):.0f}" height="17" fill="{colour}"/>'
        f'<text x="{max(LEVEL, end) + 6:.0f}" y="{top + 13}">{ratio}</text>'
    )


def main() -> None:
    rows = re.findall(r"^\| ([^|]+) \|.*?\| ([\d.]+) times as fast", (DOCS / "performance.md").read_text(), re.M)
    height = ROW * (len(rows) + 2)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="12">',
        f'<rect width="{WIDTH}" height="{height}" fill="white"/>',
        f'<text x="{LEVEL}" y="20" text-anchor="middle">Times as fast as the peer (log scale; the line is 1)</text>',
        f'<path d="M{LEVEL} {ROW + 6}V{height - 8}" stroke="gray"/>',
        *(bar(row, name, ratio) for row, (name, ratio) in enumerate(rows)),
    ]
    (DOCS / "performance.svg").write_text("\n".join([*parts, "</svg>\n"]))


if __name__ == "__main__":
    main()
