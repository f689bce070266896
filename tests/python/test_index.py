"""What only an `Index` does, and the functions that need none."""

import hashlib
import hmac
import json
import logging
import threading
from pathlib import Path

import pytest
import unstale
from web import Server
from world import free_port, until


def test_a_sync_reports_changes_and_holds_a_mass_removal(index, shop):
    shop.rewrite("kettle")
    assert index.sync(dry_run=True).changed == index.sync("shop").changed == 1
    for _ in range(30):
        shop.add(sections=1)
    assert index.sync().added == 30
    for name in list(shop.products)[-30:]:
        del shop.products[name]
    report = index.sync()
    # The start page is held too, since it has lost most of its text.
    assert report.held == 31 and report.problems[0].startswith("shop: ")
    assert [trouble.count for trouble in index.overview().troubles if trouble.kind == "held"] == [31]
    assert index.accept_removals("shop").removed == 30
    assert index.activity().tasks[0].counts.removed == 30
    assert index.reprocess().problems == [] and index.verify().ok


def test_a_path_is_relative_to_the_working_directory_or_home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    Path("notes").mkdir()
    Path("notes/tea.md").write_text("# Tea\n\n## Green\n\nSteep green tea for two minutes.\n")
    with unstale.Index("~/index", config='[embedder]\nkind = "none"') as index:
        link = "https://example.com/{stem}/"
        assert index.add(Path("notes"), link=link, labels={"shelf": "top"}, sync=False).sources[0].name == "notes"
        assert index.search("tea") == [] and index.sync().added == 1
        [hit] = index.search("steep", filters="shelf=top", sections=True)
        assert hit.link.startswith("https://example.com/tea/") and "Steep" in index.show(hit.section).text
    assert index.folder == tmp_path / "home/index" and not (index.folder / "unstale.toml").exists()


def test_a_missing_or_closed_index_is_refused(index, tmp_path):
    with pytest.raises(unstale.UsageError, match="there is no index"):
        unstale.Index(tmp_path / "nothing", must_exist=True)
    index.close()
    assert not (index.folder / ".unstale/store.sqlite-wal").exists()
    with pytest.raises(unstale.UsageError, match="closed"):
        index.search("kettle")


def test_an_export_equals_the_commands(index, folder, tmp_path):
    exported = index.export(tmp_path / "chunks.jsonl", vectors=True)
    written = (tmp_path / "chunks.jsonl").read_text()
    assert written == folder.run("export", "--vectors").stdout and exported.chunks == len(written.splitlines())
    with pytest.raises(unstale.Error, match="cannot write"):
        index.export(tmp_path / "no/such/folder.csv")


def test_sinks_receivers_watches_and_live_apis_are_typed(index, folder):
    api = Server(lambda request: {"stock": 3})
    nowhere = f"http://127.0.0.1:{free_port()}"
    folder.append(
        f'[[notify]]\nurl = "{api.url}/hook"\n[[watch]]\nname = "price"\nquery = "kettle"\n'
        f'[[live]]\nname = "stock"\ndescription = "What is in stock"\nurl = "{api.url}/stock"\n'
        f'[[sink]]\nname = "copy"\nkind = "qdrant"\nurl = "{nowhere}"\ncollection = "copy"'
    )
    index.reload()
    assert index.sync().sinks[0].error and index.verify().sinks[0].problems
    status = index.status()
    assert status.sinks[0].pending and status.notify[0].pending == 0 and status.watches[0].answer
    assert [tool.name for tool in index.live_tools()] == ["stock"]
    assert json.loads(index.call_live("stock").text) == {"stock": 3}
    with pytest.raises(unstale.UsageError, match="store"):
        index.migrate()
    api.close()


def test_another_embedder_is_tried(index):
    trial = index.try_embedder([{"text": "kettle", "relevant": ["kettle"]}], model="wide-words")
    assert trial.questions == 1 and trial.tried.hit_at_5 == trial.present.hit_at_5 == 1


def test_a_server_of_ones_own_can_check_its_callers(index, folder, shop):
    folder.append(f'[[source]]\nname = "hooked"\nurl = "{shop.url}/hooked/"\nhook_secret = "open-sesame"')
    index.reload()
    headers = {"X-Hub-Signature-256": "sha256=" + hmac.new(b"open-sesame", b"{}", hashlib.sha256).hexdigest()}
    assert index.is_hook_signed("hooked", headers, b"{}") and not index.is_hook_signed("hooked", headers, b"[]")
    assert index.takes_hooks("hooked") and not index.takes_hooks("shop") and index.has_token()
    assert index.accepts_token("a-token-of-the-server") and not index.accepts_token("another")
    assert index.hide_secrets("say open-sesame") == "say ***"
    with pytest.raises(unstale.UsageError, match="not a public host"):
        index.add_website(f"{shop.url}/more/")
    assert index.add_website(f"{shop.url}/more/", name="more", max_pages=5, allow_private=True) == "more"
    assert index.remove_website("more").problems == [] and "more" not in index.source_names()
    with pytest.raises(unstale.UsageError, match="not a site"):
        index.remove_website("pushed")


def test_a_daemon_thread_works_until_the_index_is_closed(index, shop):
    events = []
    index.observe(events.append)
    daemon = threading.Thread(target=index.keep_fresh)
    daemon.start()
    shop.rewrite("kettle")
    index.request_embedding()
    index.request_check(urls=shop.address("kettle"))
    [done] = until("the check is reported", lambda: [event for event in events if event.kind == "done"])
    assert (done.source, done.report.changed) == ("shop", 1)
    index.close()
    daemon.join(60)
    assert not daemon.is_alive()


def test_logs_go_to_logging_without_secrets(folder, shop, caplog, monkeypatch):
    monkeypatch.setenv("KEY", "open-sesame")
    folder.append(f'[[source]]\nname = "keyed"\nurl = "{shop.url}/kettle?key=${{KEY}}"\ncrawl = false')
    with unstale.Index(folder.path) as index:
        index.sync("shop")
        assert caplog.records == []
        with caplog.at_level(logging.DEBUG, "unstale"):
            index.sync("keyed")
        with pytest.raises(unstale.Error, match=r"\$\{KEY\}"):
            index.show(f"{shop.url}/open-sesame")
    assert {record.levelname for record in caplog.records} == {"DEBUG", "INFO"}
    assert "key=${KEY}" in caplog.text and "sesame" not in str([vars(record) for record in caplog.records])
    assert any(record.unstale.get("status") == 200 for record in caplog.records)


def test_rows_are_audited(index, shop, tmp_path):
    index.export(tmp_path / "rows.jsonl")
    shop.rewrite("kettle")
    audit = unstale.audit(tmp_path / "rows.jsonl", all=True)
    assert [page.url for page in audit.worst] == [shop.address("kettle")] and audit.worst[0].edits
    assert 0 < audit.stale.share < 1 and "no longer" in audit.headline and len(audit.rows) == audit.total_rows
    with pytest.raises(unstale.UsageError, match="`collection` is missing"):
        unstale.audit(kind="qdrant", url=shop.url)


def test_a_page_is_extracted(shop):
    shop.add("kettle", price=49)
    assert unstale.extract(shop.address("kettle")).fields["price"] == 49
    with pytest.raises(unstale.Error, match="404"):
        unstale.extract(shop.address("toaster"))


def test_policies_are_simulated(tmp_path):
    (tmp_path / "trace.jsonl").write_text('{"path": "a.md", "change_times": [5, 300, 700]}\n')
    outcomes = unstale.simulate(tmp_path / "trace.jsonl", every="1d", hours=1000)
    assert {outcome.policy for outcome in outcomes} == {"unstale", "uniform", "buckets", "nutch"}
    assert all(outcome.fetches > 0 for outcome in outcomes)
