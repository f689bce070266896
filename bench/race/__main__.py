"""Races unstale against a LangChain pipeline. In each ratio, above 1 means that unstale costs less."""

import argparse
import functools
import json
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

from rig import BINARY, metered

from .material import ENV, call, npm, peer_python, postgres
from .servers import Embedder, Site, stage
from .truth import Truth

Row = dict[str, float | None]
# The commands that sync and that export.
Commands = tuple[list[str], list[str]]
# Makes the commands from a folder, the site's URL and the embedder's.
Contestant = Callable[[Path, str, str | None], Commands]


def peer(concurrent: bool, folder: Path, url: str, embedder: str | None) -> Commands:
    command = [str(peer_python()), str(Path(__file__).with_name("peer.py")), "--dir", str(folder), "--url", url]
    command += ["--embedder", embedder] if embedder else []
    command += ["--concurrent"] if concurrent else []
    return [*command, "sync"], [*command, "export"]


def unstale(binary: str, rate: str | None, folder: Path, url: str, embedder: str | None) -> Commands:
    remote = f'kind = "openai"\nurl = "{embedder}"\nmodel = "hashed"'
    local = 'kind = "local"\nmodel = "sentence-transformers/all-MiniLM-L6-v2"'
    config = f'[[source]]\nname = "site"\nurl = "{url}"\n\n[embedder]\n{remote if embedder else local}\n'
    if rate:
        config += f"\n[fetch]\nrequests_per_second = {json.dumps(rate) if rate == 'auto' else rate}\n"
    (folder / "unstale.toml").write_text(config)
    return [binary, "--dir", str(folder), "sync", "--json"], [binary, "--dir", str(folder), "export"]


def measure(command: list[str], may_fail: bool = False) -> Row:
    cost = metered(*command, env=ENV, statuses=range(256) if may_fail else (0, 3))
    return {"wall_s": cost.seconds, "cpu_s": cost.cpu, "peak_rss_mib": cost.megabytes, "exit": cost.status}


def race(
    name: str, contestant: Contestant, site: Site, url: str, embedder: Embedder | None, truth: Truth
) -> dict[str, Row]:
    """What each phase costs one contestant. Each phase is a new process."""

    def fresh() -> Commands:
        return contestant(Path(tempfile.mkdtemp(dir=site.folder)), url, embedder.url if embedder else None)

    def traffic() -> Row:
        return {**site.take(), "embedded_chars": embedder.take() if embedder else None}

    site.show(site.folder / "warm")  # This untimed sync fetches the model, and fills the disk cache.
    measure(fresh()[0])
    traffic()
    sync, export = fresh()
    rows: dict[str, Row] = {}
    for phase, version in {"first": "old", "unchanged": "old", "update": "new", "outage": None}.items():
        print(f"{name}: {phase}", file=sys.stderr)
        site.show(site.folder / version if version else None)
        rows[phase] = measure(sync, may_fail=not version) | traffic()
        chunks = [json.loads(line) for line in call(*export).split("\n") if line]
        texts = [chunk["text"] for chunk in chunks]
        rows[phase] |= {"pages": len({chunk["url"] for chunk in chunks}), "chunks": len(texts)}
        if phase == "update":
            rows[phase] |= truth.judge(texts)
    return rows


def ratios(theirs: dict[str, Row], ours: dict[str, Row]) -> dict[str, Row]:
    costs = "wall_s", "cpu_s", "peak_rss_mib", "requests", "body_bytes", "embedded_chars"
    return {
        p: {k: a / b if (a := theirs[p][k]) is not None and (b := ours[p][k]) else None for k in costs} for p in ours
    }


def show(report: dict[str, Any]) -> None:
    def cell(value: float | None, share: bool) -> str:
        return "-" if value is None else format(value, ".1%" if share else "," if isinstance(value, int) else ",.2f")

    print("{old} -> {new}; server: {server}, {latency_ms} ms added; embedder: {embedder}\n".format(**report))
    columns = {name: report[name] for name in ("peer", "unstale", "peer/unstale") if name in report}
    print(" " * 26 + "".join(f"{name:>14}" for name in columns))
    for phase, row in next(iter(columns.values())).items():
        print(phase)
        for key in row:
            share = f"sample_{key}" in report["site"]
            print(f"  {key:24}" + "".join(f"{cell(c[phase].get(key), share):>14}" for c in columns.values()))
    print("site")
    for key, value in report["site"].items():
        print(f"  {key:24}{value:>14,}")


def main() -> None:
    sites = {"npm": npm, "postgres": postgres}
    parser = argparse.ArgumentParser(prog="bench/run race", description=__doc__)
    parser.add_argument("site", nargs="?", choices=sites)
    parser.add_argument("--old", type=Path, metavar="DIR", help="with --new, any two folders of HTML")
    parser.add_argument("--new", type=Path, metavar="DIR")
    parser.add_argument("--only", choices=["peer", "unstale"])
    parser.add_argument("--bin", default=BINARY, metavar="PATH")
    parser.add_argument("--local", action="store_true", help="embed with all-MiniLM-L6-v2, not the stand-in")
    parser.add_argument("--latency", type=int, default=0, metavar="MS", help="added to each request to the site")
    parser.add_argument("--rate", help="unstale's requests_per_second; default: auto with --latency, else no limit")
    parser.add_argument("--json", action="store_true")
    args = parser.parse_args()
    if (args.old or args.new) if args.site else not all(p and any(p.rglob("*.html")) for p in (args.old, args.new)):
        parser.error("name a site, or give --old and --new, each a folder with .html files")
    contestants: dict[str, Contestant] = {}
    if args.only != "unstale":
        contestants["peer"] = functools.partial(peer, args.latency > 0)
    if args.only != "peer":
        binary = shutil.which(args.bin) or parser.error(f"no binary at {args.bin}: give --bin, or --only peer")
        contestants["unstale"] = functools.partial(unstale, binary, args.rate or ("auto" if args.latency else None))

    (old_name, old), (new_name, new) = (
        sites[args.site]().items() if args.site else ((str(p), p) for p in (args.old, args.new))
    )
    truth = Truth(old, new)
    embedder = None if args.local else Embedder()
    with tempfile.TemporaryDirectory(prefix="unstale-race-") as scratch:
        site = Site(Path(scratch), args.latency / 1000)
        stage(old, site.folder / "old")
        stage(new, site.folder / "new", earlier=site.folder / "old")
        (site.folder / "page").mkdir()
        (site.folder / "page/index.html").write_text(f"<title>Warm-up</title><p>{'One page to warm up on. ' * 30}</p>")
        stage(site.folder / "page", site.folder / "warm")
        with site.serving() as url:
            results = {name: race(name, entry, site, url, embedder, truth) for name, entry in contestants.items()}
    if not args.only:
        results["peer/unstale"] = ratios(results["peer"], results["unstale"])
    report = {"old": old_name, "new": new_name, "server": site.server, "latency_ms": args.latency, "site": truth.facts}
    report |= {"embedder": "all-MiniLM-L6-v2" if args.local else "stand-in", **results}
    if args.json:
        print(json.dumps(report, indent=2))
    else:
        show(report)


if __name__ == "__main__":
    main()
