#!/usr/bin/env python3
"""The daemon with the default model: the delay of searches while it syncs, and its memory over a soak of a changing site."""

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


def soak(folder: Path, site: Site, seconds: int) -> None:
    (folder / "unstale.toml").write_text(site.source('max_age = "4s"\n[store]\nretention = "20s"'))
    samples = []
    with serving(folder) as (origin, process):
        for _ in range(seconds):
            site.edit(10)
            get(f"{origin}/v1/search?q={quote(site.prose.words(5))}")
            checks = get(f"{origin}/v1/status")["sources"][0]["checks"]
            time.sleep(1)
            samples.append(private_megabytes(process))
    fifths = [max(samples[seconds * n // 5 : seconds * (n + 1) // 5]) for n in range(5)]
    print(f"soak of {seconds} s and {checks:,} checks; peak private MB in each fifth:", *(f"{it:.0f}" for it in fifths))


def main() -> None:
    with scratch() as folder:
        site = Site(folder, PAGES)
        (folder / "unstale.toml").write_text(site.source())
        with site.served():
            unstale(folder, "sync")
            seconds = int(sys.argv[1]) if len(sys.argv) > 1 else 720
            if seconds:
                soak(folder, site, seconds)
            (folder / "unstale.toml").write_text(site.source())
            latency(folder, site)


if __name__ == "__main__":
    main()
