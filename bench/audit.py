"""Audits a LangChain pipeline's rows of two manuals, against the release that they came from and against the next.

The truth is told by the race's own reader of pages, which shares no code with unstale.
"""

import json
import re
import subprocess
import sys
from collections import defaultdict
from pathlib import Path
from typing import Any

from race.material import cached, call, npm, peer_python, postgres
from race.truth import Version, squash
from rig import BINARY, ROOT, free_port, listening, scratch

# At most this share of rows may be called stale against their own release, and at least this share of the stale
# rows must be found against the next.
MOST_FALSE, LEAST_FOUND = 0.005, 0.95


def rows_that_lost_a_sentence(rows: list[Any], old: Version, new: Version) -> tuple[set[str], set[str]]:
    """The rows with a whole sentence that left the site, and those of pages whose main text is unchanged."""
    site = new.text()
    left = defaultdict(list)
    for path, paragraphs in old.main.items():
        if paragraphs != new.main.get(path):
            sentences = (squash(part) for text in paragraphs for part in re.split(r"(?<=[.!?]) ", text))
            left[path] = [sentence for sentence in sentences if 40 <= len(sentence) <= 300 and sentence not in site]
    stale, untouched = set(), set()
    for row in rows:
        path = Path(row["metadata"]["source"])
        if path not in left:
            untouched.add(row["id"])
        elif any(sentence in squash(row["page_content"]) for sentence in left[path]):
            stale.add(row["id"])
    return stale, untouched


def called_stale(rows: list[Any], site: Path) -> set[str]:
    port = free_port()
    server = [sys.executable, "-m", "http.server", "--bind", "127.0.0.1", "--directory", str(site), str(port)]
    with scratch() as folder, listening(server, port):
        with (folder / "rows.jsonl").open("w") as file:
            for row in rows:
                url = f"http://127.0.0.1:{port}/{row['metadata']['source']}"
                print(json.dumps({**row, "metadata": {"source": url}}), file=file)
        command = [BINARY, "audit", str(folder / "rows.jsonl"), "--all", "--json"]
        audit = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=False).stdout)
    if audit["unconfirmed"]:
        print(f"  {audit['unconfirmed']} rows are unconfirmed")
    return {row["id"] for row in audit["rows"] if row["state"] in ("changed", "gone")}


def rows_of(release: str, site: Path, loader: str) -> list[Any]:
    def fill(folder: Path) -> None:
        (folder / "rows.jsonl").write_text(call(peer_python(), ROOT / "bench/audit_rows.py", loader, site))

    file = cached(f"rows-{loader}-{release}", fill) / "rows.jsonl"
    return [json.loads(line) for line in file.read_text().splitlines()]


def main() -> None:
    missed = False
    for manual, loader in ((npm, "plain"), (postgres, "trafilatura")):
        (older, old), (newer, new) = manual().items()
        rows = rows_of(older, old, loader)
        stale, untouched = rows_that_lost_a_sentence(rows, Version.read(old), Version.read(new))
        false, called = called_stale(rows, old), called_stale(rows, new)
        print(f"{older}, {loader}: {len(false)} of {len(rows)} rows ({len(false) / len(rows):.2%}) are called stale")
        print(f"  against {newer}: {len(called & stale)} of the {len(stale)} rows that lost a sentence are found")
        print(f"  {len(called)} are called stale, {len(called & untouched)} of the {len(untouched)} on unchanged pages")
        missed |= len(false) > MOST_FALSE * len(rows) or len(called & stale) < LEAST_FOUND * len(stale)
    sys.exit("a rate is past its limit" if missed else None)


if __name__ == "__main__":
    main()
