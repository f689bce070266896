#!/usr/bin/env python3
"""Workers on PostgreSQL: four against one where hosts are slow, and what one page costs the database.

Usage: workers.py CLUSTER URL, of a server that .ci/postgres.sh started.
"""

import asyncio
import json
import subprocess
import sys
import threading
import time
from functools import cache
from pathlib import Path

import psycopg
from rig import BINARY, NO_VECTORS, ROOT, Prose, Site, free_port, scratch, unstale

HOSTS, PAGES = 64, 36
LATENCY = 0.5
SIZED_PAGES = 20_000
PROSE = Prose()


class Hosts:
    """Sites of `PAGES` pages on ports of their own. Raising `edition` edits one page in ten."""

    def __init__(self) -> None:
        self.ports = list({free_port() for _ in range(2 * HOSTS)})[:HOSTS]
        self.latency, self.edition = LATENCY, 0
        threading.Thread(target=asyncio.run, args=[self.listen()], daemon=True).start()

    async def listen(self) -> None:
        servers = [await asyncio.start_server(self.answer, "127.0.0.1", port) for port in self.ports]
        await asyncio.gather(*(server.serve_forever() for server in servers))

    async def answer(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        port = writer.get_extra_info("sockname")[1]
        while not reader.at_eof():
            try:
                path = (await reader.readuntil(b"\r\n\r\n")).split()[1].decode()[1:]
            except (asyncio.IncompleteReadError, ConnectionError):
                break
            await asyncio.sleep(self.latency)
            status, body = (200, self.page(port, path)) if path.isdigit() or not path else (404, "")
            writer.write(
                f"HTTP/1.1 {status} X\r\nContent-Type: text/html\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
            )
        writer.close()

    def page(self, port: int, path: str) -> str:
        links = "".join(f'<a href="/{n}">{n}</a>' for n in range(PAGES))
        edit = f" Edition {self.edition}." if path.endswith("5") else ""
        return f"<title>Page</title><nav>{links}</nav><main><p>{text(port, path)}.{edit}</p></main>"


@cache
def text(port: int, path: str) -> str:
    return PROSE.words(100)


def new_store(server: str, name: str) -> str:
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"DROP DATABASE IF EXISTS {name}")
        connection.execute(f"CREATE DATABASE {name}")
    return f"{server.rpartition('/')[0]}/{name}"


def configure(folder: Path, server: str, sources: str) -> None:
    (folder / "unstale.toml").write_text(f'{NO_VECTORS}[store]\nurl = "{new_store(server, "racing")}"\n{sources}')


def pages_a_second(folder: Path, workers: int, pages: int) -> tuple[float, float]:
    """The speed of `sync --due`, and the share of the time for which the machine's cores were busy."""
    before, began = ticks(), time.monotonic()
    command = [BINARY, "--dir", str(folder), "sync", "--due", "--json"]
    running = [subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) for _ in range(workers)]
    checked = sum(json.loads(worker.communicate()[0])["checked"] for worker in running)
    seconds, after = time.monotonic() - began, ticks()
    assert checked == pages, checked
    return pages / seconds, 1 - (after[1] - before[1]) / (after[0] - before[0])


def first_sync_of_many_sources(folder: Path, server: str, hosts: Hosts, workers: int) -> tuple[float, float]:
    sources = "".join(f'[[source]]\nname = "s{port}"\nurl = "http://127.0.0.1:{port}/"\n' for port in hosts.ports)
    configure(folder, server, sources)
    return pages_a_second(folder, workers, HOSTS * (PAGES + 1))


def due_pages_of_one_source(folder: Path, server: str, hosts: Hosts, workers: int) -> tuple[float, float]:
    urls = [f"http://127.0.0.1:{port}/{number}" for port in hosts.ports for number in range(PAGES)]
    configure(folder, server, f'[[source]]\nname = "all"\nmax_age = "5s"\nurls = {json.dumps(urls)}\n')
    hosts.latency = 0
    unstale(folder, "sync")
    hosts.latency, hosts.edition = LATENCY, hosts.edition + 1
    time.sleep(5)
    return pages_a_second(folder, workers, len(urls))


def ticks() -> tuple[int, int]:
    """The time of all cores so far, and how much of it they were idle."""
    spent = [int(part) for part in Path("/proc/stat").read_text().split()[1:9]]
    return sum(spent), spent[3] + spent[4]


def race(folder: Path, server: str) -> None:
    hosts = Hosts()
    for case in (first_sync_of_many_sources, due_pages_of_one_source):
        (one, _), (four, busy) = (case(folder, server, hosts, workers) for workers in (1, 4))
        print(f"{case.__name__.replace('_', ' ')}, on {HOSTS} hosts that take {LATENCY} s a request:")
        print(f"  {one:.0f} pages a second with one worker, {four:.0f} with four, {four / one:.2f} times")
        print(f"  with four, the machine's cores were {busy:.0%} busy", flush=True)


def costs(folder: Path, server: str) -> None:
    site, url = Site(folder, SIZED_PAGES), new_store(server, "sizing")
    # A rate makes each request take its turn in the store, as on a real host.
    (folder / "unstale.toml").write_text(
        f'{NO_VECTORS}[store]\nurl = "{url}"\n[fetch]\nrequests_per_second = 1e6\n{site.source()}'
    )
    with site.served(), psycopg.connect(url, autocommit=True) as database:

        def value(query: str) -> float:
            return float((database.execute(query).fetchone() or [0])[0] or 0)

        database.execute("CREATE EXTENSION pg_stat_statements")
        for phase in ("new", "unchanged", "changed"):
            site.edit(SIZED_PAGES if phase == "changed" else 0)
            database.execute("SELECT pg_stat_statements_reset()")
            cpu = unstale(folder, "sync").cpu * 1000 / SIZED_PAGES
            calls, busy, log = (
                value(f"SELECT sum({it}) FROM pg_stat_statements") / SIZED_PAGES
                for it in ("calls", "total_exec_time", "wal_bytes")
            )
            database.execute("ANALYZE")
            rows = value("SELECT sum(reltuples) FROM pg_class JOIN pg_stat_user_tables ON relid = oid") / SIZED_PAGES
            size = value("SELECT pg_database_size(current_database())") / SIZED_PAGES
            print(
                f"a {phase} page: {cpu:.2f} ms of a worker's CPU, {calls:.1f} statements in {busy:.2f} ms, {log:,.0f} bytes of log;"
            )
            print(f"  the store then has {rows:.1f} rows and {size:,.0f} bytes a page")


def main() -> None:
    cluster, server = sys.argv[1:]
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute("ALTER SYSTEM SET shared_preload_libraries = pg_stat_statements")
    subprocess.run([ROOT / ".ci/postgres.sh", "restart", cluster], check=True, stdout=subprocess.DEVNULL)
    with scratch() as folder:
        race(folder, server)
        costs(folder, server)


if __name__ == "__main__":
    main()
