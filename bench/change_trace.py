#!/usr/bin/env python3
"""Prints the last two years of a git repository as a trace for `unstale simulate`, with one page a line.

A rename counts as a deletion and a creation, and a path that comes back is a new page.
"""

import argparse
import json
import subprocess
from collections.abc import Iterator
from pathlib import Path
from typing import Any

HOUR = 3600
TRACE_SECONDS = 730 * 24 * HOUR


def events(repository: Path, paths: list[str]) -> Iterator[tuple[int, str, str]]:
    """The time, git's status letter and the path of each change on the first-parent history, oldest first."""
    options = ["--first-parent", "--reverse", "--no-renames", "--name-status", "--format=%ct"]
    time = 0
    for line in git(repository, "-c", "core.quotePath=off", "log", *options, "--", *paths).splitlines():
        status, _, path = line.partition("\t")
        if path:
            yield time, status, path
        elif line:
            # A commit's date may be earlier than its parent's, and a trace's times only rise.
            time = max(time, int(line))


def git(repository: Path, *arguments: str) -> str:
    return subprocess.run(["git", "-C", repository, *arguments], stdout=subprocess.PIPE, text=True, check=True).stdout


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("repository", type=Path, help="a clone, checked out at the commit where the trace ends")
    parser.add_argument("paths", nargs="+", help="the pages, as git's pathspecs, such as 'docs/*.md'")
    args = parser.parse_args()
    start = int(git(args.repository, "log", "-1", "--format=%ct")) - TRACE_SECONDS
    live: dict[str, dict[str, Any]] = {}
    deleted = []
    for time, status, path in events(args.repository, args.paths):
        hours = round(max(0, time - start) / HOUR, 3)
        if status == "A":
            live[path] = {"path": path, "created": hours, "deleted": None, "change_times": []}
        elif status == "D":
            page = live.pop(path)
            deleted += [page | {"deleted": hours}] if hours > page["created"] else []
        elif hours > max([live[path]["created"], *live[path]["change_times"]]):
            live[path]["change_times"].append(hours)
    for page in sorted([*deleted, *live.values()], key=lambda page: (page["path"], page["created"])):
        print(json.dumps(page))


if __name__ == "__main__":
    main()
