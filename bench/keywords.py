#!/usr/bin/env python3
"""Keyword search on PostgreSQL, in a store of CHUNKS chunks and in one of a tenth as many, in turns under `serve`.

Each chunk is a record of 20 to 80 made-up words with Zipf's frequencies. A database that an earlier run left on the
server is used again.
"""

import argparse
import json
import statistics
import time
from collections import Counter
from pathlib import Path
from urllib.parse import urlencode

import psycopg
from rig import NO_VECTORS, Prose, get, scratch, serving, unstale

TURNS = 20
# Each chunk is in one of this many lots, so a filter for one lot passes 1%.
LOTS = 101


def build(folder: Path, server: str, chunks: int) -> None:
    name = f"keywords_{chunks}"
    url = f"{server}{'&' if '?' in server else '?'}dbname={name}"
    folder.mkdir()
    store = f'[store]\nurl = "{url}"\n{NO_VECTORS}'
    with psycopg.connect(server, autocommit=True) as connection:
        if not connection.execute("SELECT 1 FROM pg_database WHERE datname = %s", [name]).fetchone():
            connection.execute(f"CREATE DATABASE {name}")
            prose = Prose()
            with (folder / "chunks.jsonl").open("w") as out:
                for n in range(chunks):
                    record = {"id": n, "title": prose.words(prose.dice.randint(20, 80)), "lot": n * 7919 % LOTS}
                    print(json.dumps(record | {"language": "en"}), file=out)
            (folder / "unstale.toml").write_text(f'{store}[[source]]\nname = "s"\npath = "chunks.jsonl"\n')
            print(f"first sync of {chunks:,} chunks: {unstale(folder, 'sync')}")
    # With no source, the daemon only answers.
    (folder / "unstale.toml").write_text(store)


def timed(origin: str, words: str, filters: str) -> float:
    began = time.perf_counter()
    hits = get(f"{origin}/v1/search?{urlencode({'mode': 'keyword', 'k': 10, 'q': words, 'filter': filters})}")["hits"]
    elapsed = time.perf_counter() - began
    assert len(hits) == 10
    return elapsed * 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("server", help="the URL of a PostgreSQL server with pgvector")
    parser.add_argument("chunks", type=int, nargs="?", default=200_000)
    args = parser.parse_args()
    common = [word for word, _ in Counter(Prose().pool).most_common(40)]
    # The ten commonest words are each in 35% to 97% of the chunks.
    cases = {
        "a common word": [(common[turn % 10], "") for turn in range(TURNS)],
        "with a new filter that 1% pass": [(common[turn % 10], f"lot={turn}") for turn in range(TURNS)],
        "two common words": [(f"{common[turn % 10]} {common[10 + turn]}", "") for turn in range(TURNS)],
    }
    with scratch() as folder:
        build(folder / "small", args.server, args.chunks // 10)
        build(folder / "large", args.server, args.chunks)
        with serving(folder / "small") as (small, _), serving(folder / "large") as (large, _):
            print(f"{args.chunks // 10:,} chunks, and {args.chunks:,}:")
            for name, queries in cases.items():
                runs = [[timed(origin, *query) for origin in (small, large)] for query in queries]
                few, many = (statistics.median(side) for side in zip(*runs, strict=True))
                print(f"  {name}: {few:.1f} ms, and {many:.1f} ms: {many / few:.2f} times the time")


if __name__ == "__main__":
    main()
