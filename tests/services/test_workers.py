"""Several workers on one real PostgreSQL store, by themselves and under Airflow."""

import collections
import contextlib
import json
import os
import random
import signal
import sqlite3
import subprocess
import time
from pathlib import Path

import psycopg
import pytest
from web import Refused, Server
from world import Index, Shop, free_port, running, until

ROOT = Path(__file__).parents[2]
RATE, BURST = 4, 3


class Watched(Shop):
    def __init__(self, seed, products=3):
        self.arrivals, self.down = [], False
        super().__init__(random.Random(seed))
        for _ in range(products):
            self.add(sections=1)

    def answer(self, request):
        self.arrivals.append(time.monotonic())
        if self.down:
            raise Refused(503, "down")
        return super().answer(request)


@pytest.fixture
def shops(request, index, database):
    shops = [Watched(seed) for seed in range(request.param)]
    index.sources = [{"name": f"shop{n}", "url": f"{shop.url}/"} for n, shop in enumerate(shops)]
    index.tables["[store]"] = {"url": database}
    yield shops
    for shop in shops:
        shop.close()


@pytest.fixture
def listed(shops, index):
    """Shops whose products are all in one source. More are due than their rates allow, so workers share its rounds."""
    listed = [Watched(f"listed {number}", products=50) for number in range(6)]
    index.sources.append({"name": "list", "urls": [shop.address(name) for shop in listed for name in shop.products]})
    yield listed
    for shop in listed:
        shop.close()


def essence(index):
    return [(chunk["id"], chunk["url"], chunk["text"], chunk["fields"]) for chunk in index.export()]


def changes(index):
    return [json.loads(line) for line in index.run("changes", "--json")[0].splitlines()]


def has_had_helpers(database, count):
    with psycopg.connect(database) as connection:
        sql = "SELECT count(*) FROM unstale.leases WHERE name LIKE 'helper % of list'"
        return connection.execute(sql).fetchone()[0] >= count


def worker(index, stack):
    address = f"127.0.0.1:{free_port()}"
    command = index.command("serve", "--listen", address)
    return stack.enter_context(running(command, f"http://{address}/healthz", index.folder / "workers.log"))


@pytest.mark.parametrize("shops", [50], indirect=True)
def test_four_workers_killed_frozen_and_cut_off_end_as_one_undisturbed(
    shops, listed, index, embedder, database, tmp_path
):
    index.tables["[fetch]"] = {"requests_per_second": RATE}
    for source in index.sources:
        source["max_age"] = "12s"
    heard = []
    receiver = Server(lambda request: heard.append(request.json["data"]["seq"]) or {})
    index.tables["[[notify]]"] = {"url": receiver.url}
    restart = [ROOT / ".ci/postgres.sh", "restart", "services"]

    with contextlib.ExitStack() as stack:
        workers = [worker(index, stack) for _ in range(4)]
        workers[0].kill()
        workers[0] = worker(index, stack)
        until("the first sync", lambda: len(changes(index)) == 500)
        until("three workers help with one round", lambda: has_had_helpers(database, 3))
        # One host of the list loses most of its pages. Each worker sees only some of that, and the guard must hold all.
        whole, listed[0].products = listed[0].products, dict(list(listed[0].products.items())[:20])
        for step, shop in enumerate(shops + listed[1:]):
            first, second, *_ = shop.products
            shop.products[first]["price"] += 1
            del shop.products[second]
            match step:
                case 10:
                    workers[1].send_signal(signal.SIGSTOP)
                case 20 | 40:
                    workers[2].kill()
                    workers[2] = worker(index, stack)
                case 30:
                    subprocess.run(restart, check=True, stdout=subprocess.DEVNULL)
            time.sleep(0.2)
        # Each shop has a new price, a removed page, and if it is a source, a front page that no longer lists it.
        until("the others take over from the frozen one", lambda: len(changes(index)) >= 660, 240)
        until("the guard holds", lambda: index.json("status")["sources"][-1]["held"] == 30)
        listed[0].products = whole
        workers[1].send_signal(signal.SIGCONT)
        until("the held pages are back", lambda: index.json("status")["sources"][-1]["held"] == 0)
        until(
            "all is embedded and sent",
            lambda: (it := index.json("status"))["chunks_pending"] == it["notify"][0]["pending"] == 0,
        )
        assert [process.poll() for process in workers] == [None] * 4

    for shop in shops + listed:
        times = shop.arrivals
        assert max(sum(at <= other < at + 2 for other in times) for at in times) <= 2 * RATE + BURST
    logged = changes(index)
    assert set(collections.Counter((change["url"], change["kind"]) for change in logged).values()) == {1}
    assert len(logged) == 660 and {change["seq"] for change in logged} <= set(heard)
    assert list(dict.fromkeys(heard)) == sorted(set(heard))
    alone = Index(tmp_path / "alone", shops[0], embedder)
    alone.sources = index.sources
    # The list still names the five pages that were removed.
    assert alone.json("sync", status=3)["failed"] == 5
    assert essence(index) == essence(alone)
    index.run("verify")


@pytest.mark.parametrize("shops", [1], indirect=True)
def test_workers_whose_configurations_disagree_say_so(shops, index, embedder, tmp_path):
    other = Index(tmp_path / "other", shops[0], embedder)
    other.tables, other.sources = index.tables, [dict(index.sources[0])]
    with index.serving():
        until("the first sync", index.export)
        assert "different configuration" not in other.says("sync")
        other.sources[0]["max_age"] = "1d"
        assert "different configuration" in other.says("status")
        with other.serving():
            until(
                "the first one says so", lambda: "different configuration" in (index.folder / "serve.log").read_text()
            )


def test_migrate_moves_history_and_vectors_and_asks_nobody(index, shop, embedder, database):
    index.run("sync")
    shop.rewrite(next(iter(shop.products)))
    index.run("sync")
    before = index.export(), changes(index), index.run("export", "--vectors")
    index.tables["[store]"] = {"url": database}
    assert "unstale migrate" in index.says("sync", status=2)
    embedder.texts.clear()
    assert index.json("migrate")["changes"] == 8
    assert (index.export(), changes(index), index.run("export", "--vectors")) == before
    assert index.json("sync")["unchanged"] == 7 and not embedder.texts
    assert "holds an index already" in index.says("migrate", status=1)


@pytest.mark.parametrize("shops", [6], indirect=True)
def test_the_dag_runs_under_airflow_and_a_broken_promise_fails_its_last_task(shops, index, tmp_path):
    home = tmp_path / "airflow"
    settings = {"AIRFLOW_HOME": str(home), "UNSTALE_DIR": str(index.folder), "UNSTALE_SHARDS": "3"}
    settings |= {"AIRFLOW__CORE__DAGS_FOLDER": str(ROOT / "deploy/airflow"), "AIRFLOW__CORE__LOAD_EXAMPLES": "false"}

    def airflow(*arguments):
        index.command()
        return subprocess.run(["airflow", *arguments], env=os.environ | settings, capture_output=True, text=True)

    def states(day):
        said = airflow("dags", "test", "unstale", day)
        latest = "SELECT run_id FROM dag_run ORDER BY id DESC LIMIT 1"
        tasks = f"SELECT task_id, state, try_number FROM task_instance WHERE run_id = ({latest})"
        return collections.Counter(sqlite3.connect(home / "airflow.db").execute(tasks)), said.stdout[
            -3000:
        ] + said.stderr[-3000:]

    assert airflow("db", "migrate").returncode == 0
    shards = {("sync", "success", 1): 3, ("whole", "success", 1): 1}
    found, said = states("2026-02-01")
    assert found == shards | {("check_promises", "success", 1): 1}, said
    assert len({chunk["url"] for chunk in index.export()}) == 24

    shops[0].down, index.sources[0]["max_age"] = True, "1s"
    found, said = states("2026-02-02")
    assert found == shards | {("check_promises", "failed", 1): 1}, said
