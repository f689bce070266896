"""Runs `unstale extract` on many files."""

import json
import os
import subprocess
from concurrent.futures import ThreadPoolExecutor

from rig import BINARY

from .measures import Row


def extract_all(arguments: list[list[str]]) -> list[Row]:
    """The record that each list of arguments gives. A file that fails has no text, and so scores nothing."""

    def extract(each: list[str]) -> Row:
        done = subprocess.run([BINARY, "extract", "--json", *each], capture_output=True, text=True, check=False)
        record: Row = json.loads(done.stdout) if done.stdout else {"error": done.stderr.strip()}
        if record.get("error"):
            print(f"{each[0]} failed: {record['error']}")
        return record

    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(extract, arguments))
