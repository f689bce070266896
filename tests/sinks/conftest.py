"""Gives each test a collection of its own.

UNSTALE_TEST_QDRANT, and likewise for each kind, is a real server's URL, and UNSTALE_TEST_QDRANT_KEY its key.
"""

import importlib
import os
import secrets
from types import SimpleNamespace

import pytest
from databases import KINDS
from relay import HttpRelay, PostgresRelay

KEY = "key-of-the-stand-in"


@pytest.fixture(scope="session")
def servers(tmp_path_factory):
    started = {}

    def server(kind):
        variable = f"UNSTALE_TEST_{kind.upper()}"
        if url := os.environ.get(variable):
            return SimpleNamespace(url=url, grpc_url=url, key=os.environ.get(f"{variable}_KEY"), real=True)
        if kind == "pgvector":
            pytest.fail(f"set {variable} to a PostgreSQL URL; .ci/postgres.sh starts a server")
        if kind not in started:
            stand_in = getattr(importlib.import_module(f"servers.{kind}"), kind.capitalize())
            started[kind] = stand_in(KEY, tmp_path_factory.mktemp(kind))
            started[kind].real = False
        return started[kind]

    yield server
    for one in started.values():
        one.close()


@pytest.fixture
def attach(servers, index):
    """Adds a sink to the index, behind a relay, and returns its collection."""
    attached = []

    def attach(kind, prefix="unstale", **keys):
        server = servers(kind)
        database = KINDS[kind](server.url, server.key, f"{prefix}{secrets.token_hex(6)}")
        database.relay = (PostgresRelay if kind == "pgvector" else HttpRelay)(server.url)
        # A real Pinecone shows a write only some seconds later.
        database.lag = 60 if server.real and kind == "pinecone" else 0
        database.config = {"name": f"sink{len(attached)}", "kind": kind, "url": database.relay.url}
        database.config |= {"collection": database.name, "api_key": database.key, **keys}
        index.sinks.append(database.config)
        attached.append(database)
        return database

    yield attach
    for database in attached:
        database.relay.close()
        database.close()


@pytest.fixture(params=KINDS)
def sink(request, attach):
    return attach(request.param)
