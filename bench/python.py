#!/usr/bin/env python3
"""A search from Python against the same search from Rust, and the wheel's command against the binary.

Usage: python.py TIME_SEARCHES [PAGES], in an environment that has the wheel. TIME_SEARCHES is that example, built for
release. Both sides search one index, under the default model, and take turns at going first.
"""

import asyncio
import json
import statistics
import subprocess
import sys
import time
from pathlib import Path

import unstale
from rig import BINARY, Prose, metered, scratch

QUERIES, ROUNDS = 100, 5


class Rust:
    def __init__(self, program: str, folder: Path) -> None:
        self.process = subprocess.Popen([program, folder], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)

    def search(self, mode: str, queries: list[str]) -> list[tuple[float, list[str]]]:
        assert self.process.stdin and self.process.stdout
        print(*(f"{mode} {query}" for query in queries), sep="\n", file=self.process.stdin, flush=True)
        replies = [self.process.stdout.readline().split() for _ in queries]
        return [(float(seconds), ids) for seconds, *ids in replies]


def blocking(index: unstale.Index, mode: str, queries: list[str]) -> list[tuple[float, list[str]]]:
    timed = []
    for query in queries:
        began = time.perf_counter()
        hits = index.search(query, mode=mode)
        timed.append((time.perf_counter() - began, [hit.id for hit in hits]))
    return timed


async def awaiting(index: unstale.Index, mode: str, queries: list[str]) -> list[tuple[float, list[str]]]:
    timed = []
    for query in queries:
        began = time.perf_counter()
        hits = await index.asearch(query, mode=mode)
        timed.append((time.perf_counter() - began, [hit.id for hit in hits]))
    return timed


def compare(index: unstale.Index, rust: Rust, mode: str, prose: Prose) -> None:
    seconds: dict[str, list[float]] = {"Rust": [], "search": [], "asearch": []}
    # The first round warms both sides, and does not count. Each round has new queries, so that no cache answers.
    for turn in range(ROUNDS + 1):
        queries = [prose.words(4) for _ in range(QUERIES)]
        found = []
        for side in list(seconds)[:: 1 if turn % 2 else -1]:
            if side == "Rust":
                timed = rust.search(mode, queries)
            else:
                timed = (
                    blocking(index, mode, queries) if side == "search" else asyncio.run(awaiting(index, mode, queries))
                )
            found.append([ids for _, ids in timed])
            if turn > 0:
                seconds[side] += [taken for taken, _ in timed]
        assert found[0] == found[1] == found[2] and any(found[0])
    medians = {side: statistics.median(taken) * 1000 for side, taken in seconds.items()}
    base = medians.pop("Rust")
    print(
        f"{mode}: Rust {base:.2f} ms",
        *(f"{side} {ms:.2f} ms, {ms / base:.2f} times" for side, ms in medians.items()),
        sep="; ",
    )


def main() -> None:
    program, *size = sys.argv[1:]
    pages, prose = int(size[0]) if size else 2000, Prose()
    with scratch() as folder:
        records = (json.dumps({"id": n, "title": prose.words(3), "text": prose.words(40)}) for n in range(pages))
        (folder / "pages.jsonl").write_text("\n".join(records) + "\n")
        with unstale.Index(folder) as index:
            print(f"{index.add(folder / 'pages.jsonl').chunks_embedded:,} chunks, 5 hits a search")
            rust = Rust(program, folder)
            for mode in ("hybrid", "keyword"):
                compare(index, rust, mode, prose)
            rust.process.communicate()
    commands = (BINARY, Path(sys.executable).with_name("unstale"))
    runs = [[metered(command, "--version").seconds for command in commands] for _ in range(21)]
    binary, wheel = (statistics.median(side) * 1000 for side in zip(*runs, strict=True))
    print(f"`unstale --version`: the binary {binary:.0f} ms, the wheel's command {wheel:.0f} ms")


if __name__ == "__main__":
    main()
