#!/usr/bin/env python3
"""Measures a followed PostgreSQL table: the delay from commit to searchable, and memory under a backlog.

Needs `pip install 'psycopg[binary]'`, Linux, and a server of its own: `.ci/postgres.sh start bench 25473` prints its URL.
There is no embedder, so this is the keyword side. Each change alters a different row from the last 9,999, so none is
folded into another.
"""

import argparse
import itertools
import json
import os
import socket
import statistics
import subprocess
import tempfile
import threading
import time
import urllib.request
from pathlib import Path

import psycopg

ROWS = 10_000
PROBE_GAP = 0.2
TABLE = f"""
DROP TABLE IF EXISTS bench_stock;
CREATE TABLE bench_stock (sku int PRIMARY KEY, name text, price numeric, stock int, description text);
INSERT INTO bench_stock SELECT i, 'Lamp ' || md5(i::text), 10 + i % 90, 0,
  'A steel lamp for a desk or a shelf, with a cord of ' || i || ' mm. Batch ' || md5((-i)::text) || '.'
FROM generate_series(0, {ROWS}) i"""
CHANGE = "UPDATE bench_stock SET price = price + 1, stock = stock + 1 WHERE sku"


def finds(address: str, word: str) -> bool:
    opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
    try:
        with opener.open(f"http://{address}/v1/search?q={word}&mode=keyword") as reply:
            return any(word in hit["text"] for hit in json.load(reply)["hits"])
    except OSError:
        return False


def cpu_seconds(process: int) -> float:
    fields = Path(f"/proc/{process}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def delay(unstale: list[str], url: str, rate: int, seconds: int) -> None:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        address = f"127.0.0.1:{probe.getsockname()[1]}"
    stop, written = threading.Event(), itertools.count()

    def write() -> None:
        with psycopg.connect(url, autocommit=True) as connection:
            began = time.monotonic()
            while not stop.is_set():
                step = next(written)
                time.sleep(max(0, began + step / rate - time.monotonic()))
                connection.execute(f"{CHANGE} = %s", [1 + step % ROWS], prepare=True)

    def rename(word: str) -> float:
        began = time.monotonic()
        connection.execute("UPDATE bench_stock SET name = %s WHERE sku = 0", [word])
        while not finds(address, word):
            if server.poll() is not None:
                raise SystemExit("`serve` exited")
            time.sleep(0.01)
        return time.monotonic() - began

    command = [*unstale, "serve", "--listen", address]
    with psycopg.connect(url, autocommit=True) as connection, subprocess.Popen(command) as server:
        try:
            rename("ready")
            threading.Thread(target=write).start()
            began, cpu, delays = time.monotonic(), cpu_seconds(server.pid), list[float]()
            while time.monotonic() - began < seconds:
                time.sleep(PROBE_GAP)
                delays.append(rename(f"probe{len(delays)}x"))
            elapsed, cpu = time.monotonic() - began, cpu_seconds(server.pid) - cpu
        finally:
            stop.set()
            server.terminate()
    median, high = statistics.median(delays), statistics.quantiles(delays, n=20, method="inclusive")[-1]
    print(f"{next(written) / elapsed:.0f} commits a second, with unstale on {cpu / elapsed:.0%} of a core")
    print(
        f"commit to searchable, {len(delays)} probes: median {median:.3f} s, 95% {high:.3f} s, most {max(delays):.3f} s"
    )


def backlog(unstale: list[str], url: str, changes: int) -> None:
    with psycopg.connect(url, autocommit=True) as connection:
        for _ in range(changes // ROWS):
            connection.execute(f"{CHANGE} > 0")
    began, samples, cpu = time.monotonic(), [], 0.0
    with subprocess.Popen([*unstale, "sync", "--json"], stdout=subprocess.PIPE) as sync:
        while sync.poll() is None:
            status = Path(f"/proc/{sync.pid}/status").read_text()
            samples += [int(line.split()[1]) / 1024 for line in status.splitlines() if line.startswith("RssAnon")]
            cpu = cpu_seconds(sync.pid)
            time.sleep(0.1)
        changed = json.loads(sync.communicate()[0])["changed"]
    fifths = [max(samples[len(samples) * n // 5 : len(samples) * (n + 1) // 5], default=0) for n in range(5)]
    print(f"backlog of {changes:,}: {changed:,} indexed in {time.monotonic() - began:.0f} s, {cpu:.0f} s of CPU")
    print("peak private memory in each fifth of the run, MB:", *(f"{peak:.0f}" for peak in fifths))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("unstale", help="the release binary")
    parser.add_argument("url")
    parser.add_argument("--rate", type=int, default=1000, help="commits a second")
    parser.add_argument("--seconds", type=int, default=30, help="0 skips the delay")
    parser.add_argument("--backlog", type=int, default=1_000_000, help="0 skips it")
    options = parser.parse_args()
    with psycopg.connect(options.url, autocommit=True) as connection:
        connection.execute(TABLE)
    with tempfile.TemporaryDirectory() as folder:
        source = f'[[source]]\nname = "stock"\nurl = "{options.url}"\ntable = "bench_stock"\n'
        Path(folder, "unstale.toml").write_text(f'[embedder]\nkind = "none"\n\n{source}')
        unstale = [options.unstale, "--dir", folder]
        subprocess.run([*unstale, "sync"], check=True)
        try:
            if options.seconds:
                delay(unstale, options.url, options.rate, options.seconds)
                subprocess.run([*unstale, "sync", "--json"], check=True, stdout=subprocess.DEVNULL)
            if options.backlog:
                backlog(unstale, options.url, options.backlog)
        finally:
            subprocess.run([*unstale, "remove", "stock", "--json"], check=True, stdout=subprocess.DEVNULL)


if __name__ == "__main__":
    main()
