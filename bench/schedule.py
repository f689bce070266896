#!/usr/bin/env python3
"""Replays change traces with `unstale simulate`, prints the tables of docs/scheduling.md and draws its chart."""

from __future__ import annotations

import argparse
import json
import math
import subprocess
from html import escape
from pathlib import Path
from statistics import fmean
from typing import Any

from rig import BINARY, data_set

DAYS = (30, 14, 7, 3, 1)
# Label, policy, sitemap, colour (Okabe and Ito's palette, which the colour-blind can tell apart) and dashes.
LINES = (
    ("uniform", "uniform", "none", "#555555", "none"),
    ("buckets", "buckets", "none", "#e69f00", "none"),
    ("nutch", "nutch", "none", "#cc79a7", "none"),
    ("unstale", "unstale", "none", "#0072b2", "none"),
    ("unstale, honest sitemap", "unstale", "honest", "#0072b2", "5 4"),
)
WIDTH, HEIGHT, LEFT, TOP, GAP = 240, 280, 70, 64, 30
LEAST_SHARE, MOST_SHARE = 1e-5, 0.1


def simulate(trace: Path, policy: str, sitemap: str, days: int, seed: int = 1) -> dict[str, Any]:
    flags = ["--policy", policy, "--sitemap", sitemap, "--every", f"{days}d", "--seed", str(seed), "--json"]
    # With no budget, a source spends what checking each page twice in `max_age` would.
    flags += ["--max-age", f"{2 * days}d"]
    done = subprocess.run([BINARY, "simulate", str(trace), *flags], check=True, stdout=subprocess.PIPE)
    outcome: dict[str, Any] = json.loads(done.stdout)
    return outcome


def name(trace: Path) -> str:
    return trace.name.split(".")[0]


def tables(traces: list[Path], seeds: int) -> None:
    columns = [(policy, "none") for policy in ("uniform", "buckets", "nutch", "unstale")]
    columns += [("unstale", sitemap) for sitemap in ("honest", "frozen", "now")]
    print("| Trace | Fetches |", " | ".join(policy if map_ == "none" else map_ for policy, map_ in columns), "|")
    estimates = []
    for trace in traces:
        runs = [[simulate(trace, *column, 7, seed) for seed in range(1, seeds + 1)] for column in columns]
        shares = [fmean(run["stale_share"] for run in column) for column in runs]
        cells = [f"{shares[0]:.2%}", *(f"{share / shares[0]:.2f}" for share in shares[1:])]
        print(f"| {name(trace)} | {runs[0][0]['fetches']:,} |", " | ".join(cells), "|")
        for (policy, sitemap), column in zip(columns, runs, strict=True):
            if policy == "unstale" and sitemap in ("none", "honest"):
                means = (fmean(run["freshness"][key] for run in column) for key in column[0]["freshness"])
                estimates.append(f"| {name(trace)} | {sitemap} | " + " | ".join(f"{mean:.2%}" for mean in means) + " |")
    print("\n| Trace | Sitemap | Estimated | True | Mean absolute error |", *estimates, sep="\n")


def text(x: float, y: float, words: str, anchor: str = "middle", more: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" {more}>{escape(words)}</text>'


def stroke(points: list[tuple[float, float]], colour: str, dashes: str = "none", width: int = 2) -> str:
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    return (
        f'<polyline points="{path}" fill="none" stroke="{colour}" stroke-width="{width}" stroke-dasharray="{dashes}"/>'
    )


def panel(trace: Path, left: int) -> list[str]:
    """Both axes are logarithmic. A point stands at the fetches that its run really made."""
    runs = {line: [simulate(trace, line[1], line[2], days) for days in DAYS] for line in LINES}
    fetches = [run["fetches"] for run in runs[LINES[0]]]

    def x(count: int) -> float:
        return left + WIDTH * math.log(count / fetches[0]) / math.log(fetches[-1] / fetches[0])

    def y(share: float) -> float:
        return TOP + HEIGHT * math.log(MOST_SHARE / max(share, LEAST_SHARE)) / math.log(MOST_SHARE / LEAST_SHARE)

    parts = [text(left + WIDTH / 2, TOP - 10, name(trace), more='font-weight="bold"')]
    for share in (1e-5, 1e-4, 1e-3, 1e-2, 1e-1):
        parts.append(stroke([(left, y(share)), (left + WIDTH, y(share))], "#e4e4e4", width=1))
        if left == LEFT:
            parts.append(text(left - 6, y(share) + 4, f"{share * 100:g}%", "end"))
    for days, count in zip(DAYS, fetches, strict=True):
        parts.append(stroke([(x(count), TOP), (x(count), TOP + HEIGHT)], "#e4e4e4", width=1))
        parts.append(text(x(count), TOP + HEIGHT + 16, f"{days}d"))
    for (*_, colour, dashes), outcomes in runs.items():
        parts.append(stroke([(x(run["fetches"]), y(run["stale_share"])) for run in outcomes], colour, dashes))
    return parts


def chart(traces: list[Path]) -> str:
    width, height = LEFT + max(len(traces), 3) * (WIDTH + GAP), TOP + HEIGHT + 48
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="12">',
        "<title>Stale time against checks, for each policy</title>",
        f'<rect width="{width}" height="{height}" fill="white"/>',
        text(-TOP - HEIGHT / 2, 14, "Share of page-time stale", more='transform="rotate(-90)"'),
        text(width / 2, height - 10, "Checks: as many as checking every page this often would take"),
    ]
    for index, (label, *_, colour, dashes) in enumerate(LINES):
        left = LEFT + 120 * index
        parts += [stroke([(left, 20), (left + 26, 20)], colour, dashes), text(left + 32, 24, label, "start")]
    for index, trace in enumerate(traces):
        parts += panel(trace, LEFT + index * (WIDTH + GAP))
    return "\n".join([*parts, "</svg>\n"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--chart", type=Path, default=Path("docs/scheduling.svg"))
    parser.add_argument("--seeds", type=int, default=5, help="runs that each figure in the tables is the mean of")
    args = parser.parse_args()
    traces = sorted(data_set("changes").glob("*.jsonl*"))
    tables(traces, args.seeds)
    args.chart.write_text(chart(traces))


if __name__ == "__main__":
    main()
