"""Where a `Client` differs from an `Index`, and how it fails."""

import inspect
import pickle
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import unstale
from web import Server
from world import free_port, until


def test_the_docs_say_which_methods_need_an_index(client, shop):
    docs = (Path(__file__).parents[2] / "docs/python.md").read_text()
    rows = [line.split("|") for line in docs.partition("`Index` only |")[2].partition("\n\n")[0].splitlines()[2:]]
    shared, local = ({name for row in rows for name in re.findall(r"`(\w+)`", row[column])} for column in (2, 3))
    methods = dict(inspect.getmembers(unstale.BaseIndex, inspect.isfunction))
    blocking = {name for name, method in methods.items() if name[0] != "_" and not hasattr(method, "__wrapped__")}
    assert shared | local == blocking - {"close", "aclose"}

    refused = set()
    for name in shared | local:
        parameters = inspect.signature(getattr(client, name)).parameters.values()
        values = {"questions": [], "headers": {}, "body": b"", "records": [], "target": shop.url, "url": shop.url}
        try:
            getattr(client, name)(*(values.get(it.name, "x") for it in parameters if it.default is it.empty))
        except unstale.UnsupportedError:
            refused.add(name)
        except unstale.UsageError:
            pass
    assert refused == local


def test_a_requested_check_is_carried_out(client, shop):
    shop.rewrite("kettle")
    client.request_check("shop")
    [change] = until("the change is logged", lambda: list(client.changes(kind="changed")))
    assert change.url == shop.address("kettle") and client.accept_removals("shop").removed == 0


def test_refusals_name_the_way_out(folder, index, shop):
    with folder.serving() as client:
        assert pickle.loads(pickle.dumps(client)).search("kettle") and "token-of" not in repr(client)
        with pytest.raises(unstale.UsageError, match="--allow-add"):
            client.add(shop.url)
        with pytest.raises(unstale.UnsupportedError, match="`headers`"):
            client.add(shop.url, headers={"Key": "value"})
        with pytest.raises(unstale.UnsupportedError, match="`dry_run`"):
            client.sync(dry_run=True)
        with pytest.raises(unstale.UsageError, match="the token is missing"):
            unstale.Client(client.url).status()


def test_a_wrong_address_is_an_error(shop, stalled):
    for url in ["localhost:7878", "http://user:word@127.0.0.1", "http://127.0.0.1:port", None]:
        with pytest.raises(unstale.UsageError, match="address"):
            unstale.Client(url)
    for client, cause in [
        (unstale.Client(f"http://127.0.0.1:{free_port()}"), "Is `unstale serve` running"),
        (unstale.Client(shop.url), "answered 404"),
        (unstale.Client(stalled.url), "did not answer with JSON"),
        (unstale.Client(f"{stalled.url}/last", timeout=0.05), "did not answer in time"),
    ]:
        with pytest.raises(unstale.Error, match=cause):
            client.status()


def test_keys_from_a_newer_server_do_no_harm(monkeypatch):
    monkeypatch.undo()
    server = Server(lambda request: {"chunks": [{"id": "a", "state": "unknown", "url": None, "novel": 1}], "more": 2})
    [checked] = unstale.Client(server.url).check("a")
    assert (checked.state, checked.last_scanned, checked.diff) == ("unknown", None, None)
    server.close()


def test_add_waits_for_the_last_page(client, stalled):
    with ThreadPoolExecutor() as threads:
        report = threads.submit(client.add, f"{stalled.url}/", name="slow")
        try:
            until("two pages are read", lambda: [it.source for it in client.pages(state="indexed")].count("slow") == 2)
            assert [(it.kind, it.source) for it in client.overview().troubles] == [("unread", "slow")]
        finally:
            stalled.released.set()
        assert report.result().added == 3
