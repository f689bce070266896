"""What only some services have, and what takes more than one sink."""

import json

import pytest
from expect import equals_export
from world import DIMENSIONS


def test_a_sink_that_is_down_holds_up_no_other_and_catches_up(attach, index, shop):
    down, up = attach("qdrant"), attach("pgvector")
    index.run("sync")
    down.relay.down = True
    shop.rewrite(next(iter(shop.products)))
    assert down.config["name"] in index.says("sync", status=3)
    equals_export(up, index)
    lags = {sink["name"]: sink for sink in index.json("status")["sinks"]}
    assert (lags["sink0"]["pending"], lags["sink1"]["pending"]) == (1, 0) and "503" in lags["sink0"]["error"]
    index.run("verify", status=3)
    down.relay.heal()
    index.run("sync")
    equals_export(down, index)
    assert [sink["error"] for sink in index.json("status")["sinks"]] == [None, None]


def forbidden(sink):
    """Returns columns that the sink will not take."""
    if sink.kind == "pgvector":
        sink.run(f"ALTER TABLE {sink.table} ADD CHECK (fields ->> 'brand' <> 'Forbidden')")
        return {"brand": "Forbidden"}
    return {f"a_column_with_a_rather_long_name_{n}": f"value number {n}" for n in range(2000)}


@pytest.mark.parametrize("kind", ["pgvector", "pinecone", "milvus"])
def test_one_bad_record_is_named_keeps_its_old_rows_and_blocks_no_other(kind, attach, index, shop, tmp_path):
    sink, feed = attach(kind), tmp_path / "index" / "feed.jsonl"
    index.sources = [{"name": "feed", "path": feed.name}]

    def publish(price, odd):
        usual = {"price": price, "currency": "EUR", "brand": "Acme"}
        records = [{"url": f"https://shop.example/{n}", "name": f"Lamp {n}", **usual} for n in range(20)]
        records[7] |= odd
        feed.write_text("".join(f"{json.dumps(record)}\n" for record in records))

    publish(10, {})
    index.run("sync")
    publish(20, forbidden(sink))
    for _ in range(2):
        assert "https://shop.example/7" in index.says("sync", status=3)
    prices = {row["url"]: row["price"] for row in sink.rows()}
    assert prices == {f"https://shop.example/{n}": 10 if n == 7 else 20 for n in range(20)}
    publish(20, {})
    index.run("sync")
    equals_export(sink, index)


def test_a_row_that_postgres_will_not_delete_blocks_no_other(attach, index, shop):
    sink = attach("pgvector")
    index.run("sync")
    cited, other = (shop.address(name) for name in list(shop.products)[:2])
    sink.run(f"CREATE TABLE citing_{sink.name} (chunk uuid REFERENCES {sink.table})")
    sink.run(f"INSERT INTO citing_{sink.name} SELECT id FROM {sink.table} WHERE url = %s LIMIT 1", [cited])
    shop.products = dict(list(shop.products.items())[2:])
    assert cited in index.says("sync", status=3)
    assert [row["url"] for row in sink.rows() if row["url"] in (cited, other)] == [cited]
    sink.run(f"DROP TABLE citing_{sink.name}")
    index.run("sync")
    equals_export(sink, index)


def test_price_and_time_filter_in_postgres_and_any_name_is_only_a_name(attach, index, shop):
    sink = attach("pgvector", collection='Odd "name"; --', vector_name="The vector")
    sink.config["namespace"] = sink.name
    shop.products[shop.add("lamp", price=0.5)]["title"] = "Lamp'); DROP TABLE x; -- \\u0000 $1 %s"
    index.run("sync")
    table = f'{sink.name}."Odd ""name""; --"'
    cheap = sink.run(f"SELECT DISTINCT url FROM {table} WHERE price < 1 AND last_scanned > now() - interval '1 hour'")
    assert cheap.fetchall() == [{"url": shop.address("lamp")}]
    index.run("verify")
    sink.run(f"DROP SCHEMA {sink.name} CASCADE")


@pytest.mark.parametrize("dimension", [2001, 4001])
def test_postgres_takes_more_dimensions_than_its_index_does(dimension, attach, index, monkeypatch):
    monkeypatch.setitem(DIMENSIONS, "words", dimension)
    sink = attach("pgvector")
    index.run("sync")
    assert {len(row["vector"]) for row in sink.rows()} == {dimension}


def test_weaviate_writes_a_tenants_named_vector_and_a_field_of_two_types(attach, index, tmp_path):
    sink = attach("weaviate", namespace="acme", vector_name="body")
    sink.tenant = "acme"
    index.sources = [{"name": "feed", "path": "feed.jsonl"}]
    sizes = {"a": "42", "b": '"large"', "c": '{"Größe": 3}'}
    lines = (f'{{"url": "https://shop.example/{n}", "name": "Shoe {n}", "fit": {size}}}\n' for n, size in sizes.items())
    (tmp_path / "index" / "feed.jsonl").write_text("".join(lines))
    index.run("sync")
    rows = sink.rows()
    assert {tuple(row["vector"]) for row in rows} == {("body",)}
    assert len({row["fields"] for row in rows if "fit" in row["fields"]}) == 3
    index.run("verify")
    del sink.config["namespace"]
    assert "`namespace`" in index.says("sync", status=3)


def feed(index, **columns):
    index.sources = [{"name": "feed", "path": "feed.jsonl"}]
    record = {"url": "https://shop.example/oven", "name": "Oven", **columns}
    (index.folder / "feed.jsonl").write_text(f"{json.dumps(record)}\n")


def stand_in(servers, kind):
    server = servers(kind)
    if server.real:
        pytest.skip("only the stand-in can be made to behave so")
    return server


def test_weaviate_takes_a_page_with_a_field_whose_name_it_reserves(attach, index):
    sink = attach("weaviate")
    feed(index, max_temp=250, is_searchable=True)
    index.run("sync")
    assert {json.loads(row["fields"])["max_temp"] for row in sink.rows()} == {250}
    index.run("verify")


def test_weaviate_writes_a_field_to_the_property_that_differs_only_in_case(attach, index):
    sink = attach("weaviate")
    sink.create(DIMENSIONS["words"])
    sink.call("POST", f"/schema/{sink.title}/properties", {"name": "shopName", "dataType": ["text"]})
    feed(index, shopname="Acme")
    index.run("sync")
    assert {row["shopName"] for row in sink.rows()} == {"Acme"}
    index.run("verify")


def test_weaviate_is_told_the_type_of_index_only_if_it_has_no_default(attach, index, servers, monkeypatch):
    monkeypatch.setattr(stand_in(servers, "weaviate"), "index_types", {"hnsw"})
    monkeypatch.setattr(servers("weaviate"), "default_index_type", None)
    sink = attach("weaviate", vector_name="body")
    index.run("sync")
    assert sink.rows()


def test_a_weaviate_class_with_its_own_vectorizer_is_adopted_with_a_warning(attach, index, servers):
    stand_in(servers, "weaviate")
    sink = attach("weaviate")
    sink.call("POST", "/schema", {"class": sink.title, "vectorizer": "text2vec-openai"})
    assert "text2vec-openai" in index.says("sync")


def test_milvus_is_waited_for_while_it_loads(attach, index, shop, servers, monkeypatch):
    monkeypatch.setattr(stand_in(servers, "milvus"), "load_seconds", 4)
    sink = attach("milvus")
    sink.create(DIMENSIONS["words"])
    sink.call("collections/release")
    index.run("sync")
    equals_export(sink, index)


def test_an_adopted_array_field_of_milvus_verifies(attach, index):
    sink = attach("milvus")
    sizes = {"max_capacity": 8, "max_length": 64}
    colours = {"fieldName": "colours", "dataType": "Array", "elementDataType": "VarChar", "elementTypeParams": sizes}
    sink.create(DIMENSIONS["words"], [colours])
    feed(index, colours=["red", "black"])
    index.run("sync")
    assert ["red", "black"] in [row["colours"]["Data"]["StringData"].get("data") for row in sink.rows()]
    index.run("verify")


def test_pinecone_is_not_taken_for_empty_while_its_reads_lag(attach, index, shop, servers):
    server, sink = stand_in(servers, "pinecone"), attach("pinecone")
    index.run("sync")
    sink.relay.heal()
    server.indexes[sink.name].stale_listings = 1
    index.run("sync")
    assert sink.relay.writes == 0
    shop.add()
    index.run("sync")
    server.indexes[sink.name].stale_listings = 1
    index.run("verify")


def test_postgres_is_not_asked_to_create_an_extension_that_it_has(attach, index):
    sink = attach("pgvector")
    sink.run("CREATE EXTENSION IF NOT EXISTS vector")
    body = "BEGIN RAISE insufficient_privilege; END"
    sink.run(f"CREATE FUNCTION {sink.name}() RETURNS event_trigger LANGUAGE plpgsql AS '{body}'")
    when = "ON ddl_command_start WHEN TAG IN ('CREATE EXTENSION')"
    sink.run(f"CREATE EVENT TRIGGER {sink.name} {when} EXECUTE FUNCTION {sink.name}()")
    try:
        index.run("sync")
    finally:
        sink.run(f"DROP FUNCTION {sink.name} CASCADE")
    equals_export(sink, index)


def test_pinecone_waits_for_a_new_index_and_keeps_to_its_namespace(attach, index):
    sink = attach("pinecone", prefix="slow", namespace="shop")
    index.run("sync")
    assert not sink.rows()
    sink.namespace = "shop"
    equals_export(sink, index)


def test_a_renamed_sink_still_loses_what_was_removed_meanwhile(attach, index, shop):
    sink = attach("qdrant")
    index.run("sync")
    sink.config["name"] = "renamed"
    shop.products.popitem()
    index.run("sync")
    equals_export(sink, index)


@pytest.mark.parametrize("kind", ["qdrant", "weaviate", "pinecone", "milvus"])
def test_a_url_that_leads_to_something_else_is_not_taken_for_success(kind, index, shop):
    index.sinks.append({"name": "odd", "kind": kind, "url": shop.url, "collection": "docs"})
    assert "odd" in index.says("sync", status=3)
    assert index.json("status")["sinks"][0]["pending"] == len(shop.products) + 1
