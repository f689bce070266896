"""Sends any iterable of records as batches of JSON Lines."""

import dataclasses
import json
import math
import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import date, time
from decimal import Decimal
from enum import Enum
from typing import Any
from uuid import UUID

from ._errors import UsageError
from .results import Pushed

BATCH_RECORDS = 1000
# A quarter of what the HTTP API takes at once, which leaves room for the record that passes it.
BATCH_BYTES = 8 << 20
MOST_PROBLEMS = 20
COUNTS = [field.name for field in dataclasses.fields(Pushed) if field.name != "problems"]


def push(records: Iterable[Mapping[str, Any]], send: Callable[[bytes], Pushed]) -> Pushed:
    """Returns the sum over all batches. Its problems name records by their place in `records`, from 1."""
    if isinstance(records, Mapping | str | bytes) or not isinstance(records, Iterable):
        raise UsageError(f"`records` is a {type(records).__name__}; give an iterable of dicts, such as a list")
    counts = dict.fromkeys(COUNTS, 0)
    problems: list[str] = []
    for batch in _batches(records):
        pushed = send(b"\n".join(batch.lines))
        for name in COUNTS:
            counts[name] += getattr(pushed, name)
        counts["failed"] += len(batch.problems)
        problems += batch.problems + [batch.renumbered(problem) for problem in pushed.problems]
        del problems[MOST_PROBLEMS:]
    return Pushed(**counts, problems=problems)


@dataclasses.dataclass
class Batch:
    records_before: int
    lines: list[bytes] = dataclasses.field(default_factory=list)
    size: int = 0
    problems: list[str] = dataclasses.field(default_factory=list)

    def add(self, record: object) -> None:
        try:
            line = json.dumps(_plain(record), ensure_ascii=False, separators=(",", ":")).encode()
        except (TypeError, ValueError, RecursionError) as error:
            # The index passes over an empty line, and still counts it.
            line = b""
            self.problems.append(f"record {self.records_before + len(self.lines) + 1}: {error}")
        self.lines.append(line)
        self.size += len(line)

    def renumbered(self, problem: str) -> str:
        return re.sub(r"^line (\d+):", lambda line: f"record {self.records_before + int(line[1])}:", problem)


def _batches(records: Iterable[object]) -> Iterator[Batch]:
    """Yields at least one batch, so that a wrong source is refused even if there is no record."""
    batch = Batch(0)
    for number, record in enumerate(records, 1):
        batch.add(record)
        if len(batch.lines) >= BATCH_RECORDS or batch.size >= BATCH_BYTES:
            yield batch
            batch = Batch(number)
    if batch.lines or batch.records_before == 0:
        yield batch


def _plain(value: object) -> object:
    """Returns the value in JSON's types. NaN and NaT, with which data frames mark a missing value, become null."""
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, float | Decimal):
        if not math.isfinite(value):
            return None
        return int(value) if isinstance(value, Decimal) and value == int(value) else float(value)
    if isinstance(value, Mapping):
        return {str(name): _plain(item) for name, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, set | frozenset):
        # A set's order differs between runs, which would count as a change.
        return sorted(map(_plain, value), key=repr)
    if isinstance(value, date | time):
        return value.isoformat() if value == value else None
    if isinstance(value, UUID | os.PathLike):
        return str(value)
    if isinstance(value, Enum):
        return _plain(value.value)
    if hasattr(value, "astype") and str(getattr(value, "dtype", "")) == "datetime64[ns]":
        # NumPy gives a time in nanoseconds as an integer.
        return _plain(value.astype("datetime64[us]"))
    if hasattr(value, "tolist"):
        return _plain(value.tolist())
    raise TypeError(f"JSON has no form for a value of type {type(value).__name__}")
