"""What the scorers share: reading labels, and precision and recall."""

import gzip
import hashlib
import json
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from rig import DATA, ROOT

Row = dict[str, Any]
# A score from 0 to 1, and what to look at if it is low.
Case = tuple[float, str]


@dataclass
class Result:
    headline: float
    cases: list[Case]


def read(file: Path) -> list[Row]:
    data = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
    return [json.loads(line) for line in data.splitlines()]


def labelled(name: str, file: str = "labels.jsonl.gz") -> list[Row]:
    """The rows of a set that `samples.txt` lists, so that the whole public set gives the figure in the docs."""
    lines = (line.split() for line in (ROOT / "bench/samples.txt").read_text().splitlines())
    sample = {each for first, *ids in lines if first == name for each in ids}

    def is_listed(row: Row) -> bool:
        key = row.get("id") or hashlib.sha256(row["text"].encode()).hexdigest()
        return (key[:8] if len(key) == 64 else key) in sample

    return [row for row in read(DATA / name / file) if not sample or is_listed(row)]


def harmonic(precision: float, recall: float) -> float:
    return 2 * precision * recall / (precision + recall) if precision + recall else 0.0


def ratio(part: float, whole: float) -> float:
    return part / whole if whole else 0.0


def shingles(text: str, size: int) -> Counter[tuple[str, ...]]:
    """Runs of `size` words; a shorter text is one run."""
    words = re.findall(r"\w+", text)
    return Counter(zip(*(words[start:] for start in range(min(size, len(words)))), strict=False))


def multiset_f1(got: Counter[Any], wanted: Counter[Any]) -> float:
    common = (got & wanted).total()
    return harmonic(ratio(common, got.total()), ratio(common, wanted.total()))
