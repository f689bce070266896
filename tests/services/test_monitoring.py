"""Prometheus, the webhook verifier and schemathesis against the daemon, and the files in deploy/."""

import base64
import json
import os
import re
import subprocess
import urllib.request
from datetime import UTC, datetime
from pathlib import Path
from urllib.parse import quote

import psycopg
from standardwebhooks import Webhook
from web import Server
from world import free_port, get, running, until

DEPLOY = Path(__file__).parents[2] / "deploy"
SECRET = "whsec_" + base64.b64encode(b"a key of some thirty-two bytes..").decode()


def test_the_alerts_fire_and_clear():
    subprocess.run(["promtool", "test", "rules", DEPLOY / "prometheus/alerts.test.yml"], check=True)


def test_prometheus_scrapes_the_daemon_and_each_panel_and_rule_has_data(index, database, tmp_path):
    with psycopg.connect(database, autocommit=True) as connection:
        connection.execute(
            "CREATE TABLE stock AS SELECT 1 AS id, 'Lamp' AS name; ALTER TABLE stock ADD PRIMARY KEY (id)"
        )
    receiver, address = Server(lambda request: {}), f"127.0.0.1:{free_port()}"
    index.sources.append({"name": 'the "stock"', "url": database, "table": "stock"})
    index.sinks.append({"name": "prod", "kind": "pgvector", "url": database, "collection": "chunks"})
    index.tables["[[notify]]"] = {"url": receiver.url}
    index.run("sync")
    with index.serving() as origin:
        subprocess.run(["promtool", "check", "metrics"], input=get(f"{origin}/metrics"), text=True, check=True)
        job = {"job_name": "unstale", "scrape_interval": "1s", "static_configs": [{"targets": [origin[7:]]}]}
        config = tmp_path / "prometheus.yml"
        config.write_text(json.dumps({"rule_files": [str(DEPLOY / "prometheus/alerts.yml")], "scrape_configs": [job]}))
        flags = [f"--config.file={config}", f"--storage.tsdb.path={tmp_path}/tsdb", f"--web.listen-address={address}"]
        with running(["prometheus", *flags], f"http://{address}/-/ready", tmp_path / "prometheus.log"):

            def data(query):
                return json.loads(get(f"http://{address}/api/v1/query?query={quote(query)}"))["data"]["result"]

            panels = json.loads((DEPLOY / "grafana/dashboard.json").read_text())["panels"]
            measured = set(re.findall(r"unstale_\w+", (DEPLOY / "prometheus/alerts.yml").read_text()))
            for query in [target["expr"] for panel in panels for target in panel["targets"]] + sorted(measured):
                until(query, lambda query=query: data(query), 60)
            assert data('unstale_pages{source="shop"}')[0]["value"][1] == "7"
    index.run("remove", 'the "stock"')


def test_standardwebhooks_verifies_what_we_send_and_signs_what_we_take(index, shop):
    events = []
    receiver = Server(lambda request: events.append(Webhook(SECRET).verify(request.raw, dict(request.headers))) or {})
    index.tables["[[notify]]"] = {"url": receiver.url, "secret": SECRET}
    index.sources[0]["hook_secret"] = SECRET
    index.run("sync")
    assert [event["type"] for event in events] == ["page.added"] * 7

    with index.serving() as origin:

        def publish(at):
            signature = Webhook(SECRET).sign("msg_1", at, "{}")
            headers = {"webhook-id": "msg_1", "webhook-timestamp": int(at.timestamp()), "webhook-signature": signature}
            return get(urllib.request.Request(f"{origin}/hooks/shop", b"{}", headers))

        next(iter(shop.products.values()))["price"] = 1.5
        assert not publish(datetime(2020, 1, 1, tzinfo=UTC)) and publish(datetime.now(UTC))
        until("the change is pushed", lambda: len(events) == 8)
    assert events[-1]["data"]["fields"]["price"]["to"] == 1.5


def test_schemathesis_finds_no_server_error_and_no_reply_that_the_description_lacks(index, tmp_path):
    index.sources.append({"name": "docs", "mode": "append"})
    index.run("sync")
    checks = "not_a_server_error,status_code_conformance,content_type_conformance,response_schema_conformance"
    with index.serving() as origin:
        flags = ["--checks", checks, "--max-examples", "60", "--seed", "1", "--suppress-health-check", "all"]
        done = subprocess.run(
            ["schemathesis", "run", f"{origin}/openapi.json", *flags], cwd=tmp_path, capture_output=True, text=True
        )
    assert done.returncode == 0, done.stdout[-6000:]


def test_the_compose_file_is_valid_and_names_files_that_exist():
    secrets = {"UNSTALE_TOKEN": "token", "POSTGRES_PASSWORD": "password"}
    command = ["docker-compose", "-f", DEPLOY / "compose.yaml", "config", "--format", "json"]
    services = json.loads(subprocess.check_output(command, env=os.environ | secrets))["services"]
    mounts = [mount for service in services.values() for mount in service["volumes"] if mount["type"] == "bind"]
    assert len(mounts) == 6 and all(Path(mount["source"]).is_file() for mount in mounts)
    subprocess.run(["promtool", "check", "config", "--syntax-only", DEPLOY / "prometheus/prometheus.yml"], check=True)
