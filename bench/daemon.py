#!/usr/bin/env python3
"""The daemon with the default model: the delay of searches while it syncs, and its memory over a soak of a changing site.

Usage: daemon.py [SECONDS [SLOWER]]. The soak lasts SECONDS, and its checks, edits and searches are SLOWER times as far apart.
"""

import statistics
import sys
import threading
import time
from pathlib import Path
from urllib.parse import quote

from rig import Site, get, scratch, serving, unstale

PAGES = 500
PHASE_SECONDS = 20


def delays(origin: str, site: Site) -> list[float]:
    found, end = [], time.monotonic() + PHASE_SECONDS
    while (began := time.monotonic()) < end:
        assert get(f"{origin}/v1/search?q={quote(site.prose.words(5))}")["hits"]
        found.append(time.monotonic() - began)
        time.sleep(0.02)
    return found


def private_megabytes(process: int) -> float:
    lines = Path(f"/proc/{process}/status").read_text().splitlines()
    return next(int(line.split()[1]) / 1024 for line in lines if line.startswith("RssAnon"))


def latency(folder: Path, site: Site) -> None:
    with serving(folder) as (origin, _):
        get(f"{origin}/v1/search?q=warm")
        idle = delays(origin, site)
        # The index keeps its size, so that only the work beside the searches differs.
        done = threading.Event()

        def publish() -> None:
            while not done.is_set():
                site.edit(PAGES // 2)
                get(f"{origin}/v1/refresh", b'{"source": "site"}')
                done.wait(2)

        threading.Thread(target=publish).start()
        time.sleep(1)
        busy = delays(origin, site)
        done.set()
        assert get(f"{origin}/v1/status")["chunks_pending"] > 0, "the embedder was not kept busy"
    ours, calm = (statistics.quantiles(sample, n=100)[-1] * 1000 for sample in (busy, idle))
    print(f"p99 of hybrid searches: {ours:.1f} ms while it syncs, {calm:.1f} ms when idle, {ours / calm:.1f} times")


def soak(folder: Path, site: Site, seconds: int, slower: int) -> None:
    """History is pruned throughout, so the store keeps its size. Caches then fill and stop, and only a leak goes on."""
    (folder / "unstale.toml").write_text(site.source(f'max_age = "{4 * slower}s"\n[store]\nretention = "20s"'))
    checks, peaks = [0], []
    with serving(folder) as (origin, process):
        for tenth in range(1, 11):
            peak, end = 0.0, time.monotonic() + seconds / 10
            while time.monotonic() < end:
                site.edit(10)
                get(f"{origin}/v1/search?q={quote(site.prose.words(5))}")
                status = get(f"{origin}/v1/status")
                time.sleep(slower)
                peak = max(peak, private_megabytes(process))
            checks.append(status["sources"][0]["checks"])
            peaks.append(peak)
            stored = (folder / ".unstale/store.sqlite").stat().st_size / 2**20
            print(f"  {tenth}/10: {checks[-1]:,} checks, {peak:.1f} MB private, a store of {stored:.0f} MB", flush=True)
    slope = statistics.linear_regression(checks[6:], peaks[5:]).slope * 2**20
    print(f"soak of {seconds} s: over its second half, private memory grew by {slope:.0f} bytes a check")


def main() -> None:
    with scratch() as folder:
        site = Site(folder, PAGES)
        (folder / "unstale.toml").write_text(site.source())
        with site.served():
            unstale(folder, "sync")
            seconds = int(sys.argv[1]) if len(sys.argv) > 1 else 720
            if seconds:
                soak(folder, site, seconds, int(sys.argv[2]) if len(sys.argv) > 2 else 1)
            (folder / "unstale.toml").write_text(site.source())
            latency(folder, site)


if __name__ == "__main__":
    main()
