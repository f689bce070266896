"""What the benchmarks share: running the binary under a meter, and sites to point it at."""

import contextlib
import json
import os
import random
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections.abc import Container, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
BINARY = os.environ.get("UNSTALE_BIN", str(ROOT / "target/release/unstale"))
# The public data sets, which `bench/README.md` lists.
DATA = Path(os.environ.get("UNSTALE_BENCH_DATA", ROOT / "../unstale-data")).resolve()
NO_VECTORS = '[embedder]\nkind = "none"\n'
# Linux starts a child's peak memory at its parent's, so a bare interpreter starts what is measured.
METER = """
import os, sys, time
began = time.monotonic()
_, status, used = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
seconds, cpu = time.monotonic() - began, used.ru_utime + used.ru_stime
print("", seconds, cpu, used.ru_maxrss / 1024, os.waitstatus_to_exitcode(status), file=sys.stderr)
"""
OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))
SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprstvz" for vowel in "aeiou"]


@dataclass
class Cost:
    seconds: float
    cpu: float
    megabytes: float
    status: int
    out: str

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.cpu:.2f} s of CPU, {self.megabytes:.0f} MB"

    def count(self, name: str) -> int:
        return int(json.loads(self.out)[name])

    def lines(self) -> list[dict[str, Any]]:
        return [json.loads(line) for line in self.out.split("\n") if line]


def metered(*command: str | Path, env: dict[str, str] | None = None, statuses: Container[int] = (0,)) -> Cost:
    """Runs a command, which must exit with one of `statuses`."""
    meter = [sys.executable, "-ISc", METER, *command]
    done = subprocess.run(meter, env=env, stdin=subprocess.DEVNULL, capture_output=True, text=True, check=False)
    if done.returncode:
        raise SystemExit(f"{command[0]} did not start: {done.stderr[-2000:]}")
    seconds, cpu, megabytes, status = done.stderr.split()[-4:]
    if int(status) not in statuses:
        raise SystemExit(f"{command} exited with {status}: {done.stderr[-2000:]}")
    return Cost(float(seconds), float(cpu), float(megabytes), int(status), done.stdout)


def unstale(folder: Path, *arguments: str, statuses: Container[int] = (0,)) -> Cost:
    return metered(BINARY, "--dir", folder, "--json", *arguments, statuses=statuses)


def data_set(name: str) -> Path:
    """The folder of a public data set."""
    if not (DATA / name).is_dir():
        raise SystemExit(f"there is no {DATA / name}; bench/README.md says where to download it")
    return DATA / name


@contextlib.contextmanager
def scratch() -> Iterator[Path]:
    with tempfile.TemporaryDirectory(prefix="unstale-bench-") as folder:
        os.chmod(folder, 0o755)
        yield Path(folder)


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return int(probe.getsockname()[1])


def get(url: str, body: bytes | None = None) -> Any:
    with OPENER.open(url, body) as reply:
        return json.load(reply)


@contextlib.contextmanager
def listening(command: list[str], port: int) -> Iterator["subprocess.Popen[bytes]"]:
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        try:
            while socket.socket().connect_ex(("127.0.0.1", port)):
                if process.poll() is not None:
                    raise SystemExit(f"{command} exited with {process.returncode}")
                time.sleep(0.05)
            yield process
        finally:
            process.terminate()


@contextlib.contextmanager
def serving(folder: Path) -> Iterator[tuple[str, int]]:
    """The daemon's origin and process id."""
    port = free_port()
    with listening([BINARY, "--dir", str(folder), "serve", "--listen", f"127.0.0.1:{port}"], port) as process:
        yield f"http://127.0.0.1:{port}", process.pid


class Prose:
    """Made-up words with Zipf's frequencies, as a language has."""

    def __init__(self, seed: int = 1) -> None:
        self.dice = random.Random(seed)
        words = ["".join(self.dice.choices(SYLLABLES, k=self.dice.randint(2, 4))) for _ in range(50_000)]
        self.pool = self.dice.choices(words, [1 / rank for rank in range(1, len(words) + 1)], k=1 << 20)

    def words(self, count: int) -> str:
        return " ".join(self.dice.choices(self.pool, k=count))


class Site:
    """Static pages of three sections, about 2.5 KB of text each, in folders of a thousand with a sitemap each."""

    def __init__(self, folder: Path, pages: int) -> None:
        self.folder, self.pages, self.prose, self.port = folder, pages, Prose(), free_port()
        self.url = f"http://127.0.0.1:{self.port}/"
        maps = []
        for first in range(0, pages, 1000):
            numbers = range(first, min(first + 1000, pages))
            (folder / "www" / str(first // 1000)).mkdir(parents=True)
            for number in numbers:
                self.path(number).write_text(self.page(number))
            (folder / f"www/{first}.txt").write_text("".join(f"{self.url}{n // 1000}/{n}.html\n" for n in numbers))
            maps.append(f"Sitemap: {self.url}{first}.txt\n")
        (folder / "www/robots.txt").write_text("".join(maps))
        (folder / "www/index.html").write_text(self.page(0))

    def path(self, number: int) -> Path:
        return self.folder / f"www/{number // 1000}/{number}.html"

    def page(self, number: int) -> str:
        words, title = self.prose.words, self.prose.words(3)
        sections = "".join(f"<h2>{words(3)}</h2><p>{words(55)}.</p><p>{words(55)}.</p>" for _ in range(3))
        near = [(number + step) % self.pages for step in (1, 2, 3, 5, 8)]
        links = "".join(
            f'<a href="/{other // 1000}/{other}.html">{other}</a>' for other in near if other // 10 == number // 10
        )
        return f'<html lang="en"><title>{title}</title><nav>{links}</nav><main><h1>{title}</h1>{sections}</main></html>'

    def edit(self, count: int) -> None:
        for number in self.prose.dice.sample(range(self.pages), count):
            path = self.path(number)
            head, _, rest = path.read_text().partition("<p>")
            path.with_suffix(".new").write_text(f"{head}<p>{self.prose.words(55)}.{rest[rest.index('</p>') :]}")
            path.with_suffix(".new").rename(path)

    def source(self, more: str = "") -> str:
        return f'[[source]]\nname = "site"\nurl = "{self.url}"\nmax_pages = {2 * self.pages}\n{more}\n'

    @contextlib.contextmanager
    def served(self) -> Iterator[None]:
        server = f"listen 127.0.0.1:{self.port}; root {self.folder}/www; types {{ text/html html; text/plain txt; }}"
        config = f"daemon off; pid {self.folder}/pid; events {{}} http {{ access_log off; server {{ {server} }} }}"
        (self.folder / "nginx.conf").write_text(config)
        with listening(["nginx", "-e", "/dev/null", "-c", str(self.folder / "nginx.conf")], self.port):
            yield
