#!/usr/bin/env python3
"""100,000 pages against 10,000, on nginx over loopback, keyword side: a first sync, one with 1% changed, nothing due,
`status`, `/metrics`, and what the dashboard asks for."""

import time
from pathlib import Path

from rig import NO_VECTORS, OPENER, Cost, Site, scratch, serving, unstale

TRIES = 9
# Each path that is timed, with something that its reply must hold.
PATHS = {
    "/metrics": b"unstale_pages",
    "/v1/overview": b'"troubles"',
    "/v1/history": b"{",
    "/v1/changes?newest=true": b'"changes"',
    "/v1/pages": b'"pages"',
    "/v1/pages?containing=nowhere": b'"pages"',
}


def quickest(folder: Path, *arguments: str) -> Cost:
    return min((unstale(folder, *arguments) for _ in range(TRIES)), key=lambda cost: cost.seconds)


def seconds_for(origin: str, path: str) -> float:
    began = time.monotonic()
    with OPENER.open(origin + path) as reply:
        assert PATHS[path] in reply.read()
    return time.monotonic() - began


def costs(pages: int) -> tuple[dict[str, Cost], dict[str, float]]:
    """The cost of each command, and the seconds that each of `PATHS` takes."""
    with scratch() as folder:
        site = Site(folder, pages)
        (folder / "unstale.toml").write_text(NO_VECTORS + site.source())
        with site.served():
            first = unstale(folder, "sync")
            site.edit(pages // 100)
            second = unstale(folder, "sync")
            idle, status = quickest(folder, "sync", "--due"), quickest(folder, "status")
            with serving(folder) as (origin, _):
                replies = {path: min(seconds_for(origin, path) for _ in range(TRIES)) for path in PATHS}
        assert (first.count("added"), second.count("changed"), idle.count("checked")) == (pages + 1, pages // 100, 0)
        return {"first sync": first, "1% changed": second, "nothing due": idle, "status": status}, replies


def main() -> None:
    (small, small_replies), (large, large_replies) = costs(10_000), costs(100_000)
    for phase, ours in large.items():
        longer, memory = ours.seconds / small[phase].seconds, ours.megabytes / small[phase].megabytes
        print(f"{phase}: {longer:.1f} times the time, {memory:.2f} times the memory ({ours}; against {small[phase]})")
    for path in PATHS:
        many, few = large_replies[path] * 1000, small_replies[path] * 1000
        print(f"{path}: {many / few:.1f} times the time ({many:.1f} ms against {few:.1f} ms)")


if __name__ == "__main__":
    main()
