#!/usr/bin/env python3
"""1,000,000 product records against 100,000, keyword side, and a second delivery with 5% of the prices changed."""

import json
import sys
from pathlib import Path

from rig import NO_VECTORS, Cost, Prose, scratch, unstale


def deliver(file: Path, count: int, day: int) -> None:
    """Every record bears the day of its delivery, as a scraper's would."""
    prose = Prose()
    with file.open("w") as out:
        for n in range(count):
            record = {
                "url": f"https://shop.example/p/{n}",
                "scraped_at": f"2026-08-0{day}T06:00:00Z",
                "title": prose.words(4),
                "brand": prose.words(1),
                "price": 10 + n % 500 + (day if n % 20 == 0 else 0),
                "currency": "EUR",
                "description": prose.words(25),
                "specs": {"weight": f"{n % 90 + 1} g"},
                "category": f"Range {n % 40}",
                "language": "en",
            }
            print(json.dumps(record), file=out)


def costs(count: int) -> tuple[Cost, Cost]:
    with scratch() as folder:
        (folder / "unstale.toml").write_text(f'{NO_VECTORS}[[source]]\nname = "shop"\npath = "feed.jsonl"\n')
        deliver(folder / "feed.jsonl", count, 1)
        first = unstale(folder, "sync")
        deliver(folder / "feed.jsonl", count, 2)
        second = unstale(folder, "sync")
        assert (first.count("added"), second.count("changed")) == (count, count // 20)
        print(
            f"{count:,} records: {first}; second delivery: {second}, {second.seconds / first.seconds:.2f} of the first"
        )
        return first, second


def main() -> None:
    most = int(sys.argv[1]) if len(sys.argv) > 1 else 1_000_000
    small, large = costs(most // 10)[0], costs(most)[0]
    print(f"ten times the records take {large.seconds / small.seconds:.1f} times as long")


if __name__ == "__main__":
    main()
