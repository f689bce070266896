#!/usr/bin/env python3
"""100,000 pages against 10,000, on nginx over loopback, keyword side: a first sync, one with 1% changed, nothing due,
`status` and `/metrics`."""

import time
from pathlib import Path

from rig import NO_VECTORS, OPENER, Cost, Site, scratch, serving, unstale

TRIES = 9


def quickest(folder: Path, *arguments: str) -> Cost:
    return min((unstale(folder, *arguments) for _ in range(TRIES)), key=lambda cost: cost.seconds)


def seconds_for_metrics(folder: Path) -> float:
    taken = []
    with serving(folder) as (origin, _):
        for _ in range(TRIES):
            began = time.monotonic()
            with OPENER.open(f"{origin}/metrics") as reply:
                assert b"unstale_pages" in reply.read()
            taken.append(time.monotonic() - began)
    return min(taken)


def costs(pages: int) -> tuple[dict[str, Cost], float]:
    """The cost of each command, and the seconds that `/metrics` takes."""
    with scratch() as folder:
        site = Site(folder, pages)
        (folder / "unstale.toml").write_text(NO_VECTORS + site.source())
        with site.served():
            first = unstale(folder, "sync")
            site.edit(pages // 100)
            second = unstale(folder, "sync")
            idle, status = quickest(folder, "sync", "--due"), quickest(folder, "status")
            metrics = seconds_for_metrics(folder)
        assert (first.count("added"), second.count("changed"), idle.count("checked")) == (pages + 1, pages // 100, 0)
        return {"first sync": first, "1% changed": second, "nothing due": idle, "status": status}, metrics


def main() -> None:
    (small, small_metrics), (large, large_metrics) = costs(10_000), costs(100_000)
    for phase, ours in large.items():
        longer, memory = ours.seconds / small[phase].seconds, ours.megabytes / small[phase].megabytes
        print(f"{phase}: {longer:.1f} times the time, {memory:.2f} times the memory ({ours}; against {small[phase]})")
    times = f"{large_metrics * 1000:.1f} ms against {small_metrics * 1000:.1f} ms"
    print(f"/metrics: {large_metrics / small_metrics:.1f} times the time ({times})")


if __name__ == "__main__":
    main()
