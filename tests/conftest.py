"""Gives each test a shop, an embeddings API, and an index of the one by the other."""

import os
import random

import pytest
from world import Embedder, Index, Shop


@pytest.fixture
def shop(request):
    shop = Shop(random.Random(f"{os.environ.get('UNSTALE_TEST_SEED', '')} {request.node.name}"))
    for _ in range(6):
        shop.add()
    yield shop
    shop.close()


@pytest.fixture
def embedder():
    embedder = Embedder()
    yield embedder
    embedder.close()


@pytest.fixture
def index(tmp_path, shop, embedder):
    return Index(tmp_path / "index", shop, embedder)
