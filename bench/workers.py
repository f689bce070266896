#!/usr/bin/env python3
"""Workers on PostgreSQL: four against one where sites are slow, and what one page costs the database.

Usage: workers.py CLUSTER URL, of a server that .ci/postgres.sh started.
"""

import asyncio
import json
import subprocess
import sys
import threading
import time
from functools import partial
from pathlib import Path

import psycopg
from rig import BINARY, NO_VECTORS, ROOT, Prose, Site, free_port, scratch, unstale

HOSTS, PAGES = 64, 36
# At the lower one, the sites answer together faster than commits can take turns.
LATENCIES = (0.5, 1.5)
SIZED_PAGES = 20_000
PROSE = Prose()


async def slow_site(latency: float, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    while not reader.at_eof():
        try:
            path = (await reader.readuntil(b"\r\n\r\n")).split()[1].decode()[1:]
        except (asyncio.IncompleteReadError, ConnectionError):
            break
        await asyncio.sleep(latency)
        links = "".join(f'<a href="/{n}">{n}</a>' for n in range(PAGES))
        body = f"<title>Page</title><nav>{links}</nav><main><p>{PROSE.words(100)}</p></main>"
        status, body = (200, body) if path.isdigit() or not path else (404, "")
        writer.write(
            f"HTTP/1.1 {status} X\r\nContent-Type: text/html\r\nContent-Length: {len(body)}\r\n\r\n{body}".encode()
        )
    writer.close()


async def listen(ports: list[int], latency: float) -> None:
    servers = [await asyncio.start_server(partial(slow_site, latency), "127.0.0.1", port) for port in ports]
    await asyncio.gather(*(server.serve_forever() for server in servers))


def new_store(server: str, name: str) -> str:
    with psycopg.connect(server, autocommit=True) as connection:
        connection.execute(f"DROP DATABASE IF EXISTS {name}")
        connection.execute(f"CREATE DATABASE {name}")
    return f"{server.rpartition('/')[0]}/{name}"


def pages_a_second(folder: Path, server: str, ports: list[int], workers: int) -> float:
    sources = "".join(f'[[source]]\nname = "s{port}"\nurl = "http://127.0.0.1:{port}/"\n' for port in ports)
    (folder / "unstale.toml").write_text(f'{NO_VECTORS}[store]\nurl = "{new_store(server, "racing")}"\n{sources}')
    began, command = time.monotonic(), [BINARY, "--dir", str(folder), "sync", "--due", "--json"]
    running = [subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) for _ in range(workers)]
    checked = sum(json.loads(worker.communicate()[0])["checked"] for worker in running)
    assert checked == HOSTS * (PAGES + 1), checked
    return float(checked / (time.monotonic() - began))


def ticks() -> tuple[int, int]:
    """The time of all cores so far, and how much of it they were idle."""
    spent = [int(part) for part in Path("/proc/stat").read_text().split()[1:9]]
    return sum(spent), spent[3] + spent[4]


def race(folder: Path, server: str, latency: float) -> None:
    ports = list({free_port() for _ in range(2 * HOSTS)})[:HOSTS]
    threading.Thread(target=asyncio.run, args=[listen(ports, latency)], daemon=True).start()
    one, before = pages_a_second(folder, server, ports, 1), ticks()
    four, after = pages_a_second(folder, server, ports, 4), ticks()
    print(
        f"pages a second at {latency} s a request: {one:.0f} with one worker, {four:.0f} with four, {four / one:.2f} times"
    )
    print(f"  with four, the machine's cores were {1 - (after[1] - before[1]) / (after[0] - before[0]):.0%} busy")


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
        for latency in LATENCIES:
            race(folder, server, latency)
        costs(folder, server)


if __name__ == "__main__":
    main()
