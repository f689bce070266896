#!/usr/bin/env python3
"""100,000 pages against 10,000, on nginx over loopback, keyword side: a first sync, one with 1% changed, and nothing due."""

from rig import NO_VECTORS, Cost, Site, scratch, unstale


def costs(pages: int) -> dict[str, Cost]:
    with scratch() as folder:
        site = Site(folder, pages)
        (folder / "unstale.toml").write_text(NO_VECTORS + site.source())
        with site.served():
            first = unstale(folder, "sync")
            site.edit(pages // 100)
            second = unstale(folder, "sync")
            idle = min((unstale(folder, "sync", "--due") for _ in range(9)), key=lambda cost: cost.seconds)
        assert (first.count("added"), second.count("changed"), idle.count("checked")) == (pages + 1, pages // 100, 0)
        return {"first sync": first, "1% changed": second, "nothing due": idle}


def main() -> None:
    small, large = costs(10_000), costs(100_000)
    for phase, ours in large.items():
        time, memory = ours.seconds / small[phase].seconds, ours.megabytes / small[phase].megabytes
        print(f"{phase}: {time:.1f} times the time, {memory:.2f} times the memory ({ours}; against {small[phase]})")


if __name__ == "__main__":
    main()
