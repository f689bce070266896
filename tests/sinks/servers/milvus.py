"""Milvus's REST v2 over the makers' own Milvus Lite, which speaks only gRPC."""

import json
import random
import time

from milvus_lite.adapter.grpc.server import start_server_in_thread
from pymilvus import DataType, MilvusClient, MilvusException
from web import Refused, Server

TYPES = {
    "Bool": DataType.BOOL,
    "Int64": DataType.INT64,
    "Float": DataType.FLOAT,
    "Double": DataType.DOUBLE,
    "VarChar": DataType.VARCHAR,
    "JSON": DataType.JSON,
    "Array": DataType.ARRAY,
    "FloatVector": DataType.FLOAT_VECTOR,
    "SparseFloatVector": DataType.SPARSE_FLOAT_VECTOR,
}
NAMES = {kind: name for name, kind in TYPES.items()}
MOST_ROWS = 16_384
DYNAMIC_BYTES = 65_536


def refuse(code, message):
    raise Refused(200, {"code": code, "message": message})


class Milvus(Server):
    def __init__(self, key, folder):
        self.key = key
        self.grpc, self.database, port = start_server_in_thread(str(folder))
        self.grpc_url = f"http://127.0.0.1:{port}"
        self.engine = MilvusClient(self.grpc_url)
        # A load takes this many seconds, and each of these collections is loaded at its time.
        self.load_seconds, self.loaded_at = 0, {}
        super().__init__(self.answer)

    def close(self):
        super().close()
        self.engine.close()
        self.grpc.stop(1).wait()
        self.database.close()

    def answer(self, request):
        if request.headers.get("Authorization") != f"Bearer {self.key}":
            raise Refused(401, {"code": 1800, "message": "user hasn't authenticated"})
        handler = getattr(self, "_".join(request.path[2:]), None)
        if request.method != "POST" or request.path[:2] != ["v2", "vectordb"] or not handler:
            raise Refused(404, "404 page not found")
        asked = request.json
        name = asked["collectionName"]
        if asked.get("dbName", "default") != "default":
            refuse(800, f"database not found[database={asked['dbName']}]")
        if handler != self.collections_create and not self.engine.has_collection(name):
            refuse(100, f"can't find collection[database=default][collection={name}]")
        try:
            return {"code": 0, "data": handler(name, asked)}
        except MilvusException as error:
            refuse(1100, error.message)

    def collections_create(self, name, asked):
        schema = self.engine.create_schema(
            auto_id=asked["schema"].get("autoID", False),
            enable_dynamic_field=asked["schema"].get("enableDynamicField", False),
        )
        for field in asked["schema"]["fields"]:
            options = {"is_primary": field.get("isPrimary", False), "nullable": field.get("nullable", False)}
            options |= {"element_type": TYPES[field["elementDataType"]]} if "elementDataType" in field else {}
            schema.add_field(
                field["fieldName"], TYPES[field["dataType"]], **options, **field.get("elementTypeParams", {})
            )
        indexes = self.engine.prepare_index_params()
        for index in asked.get("indexParams", []):
            metric = {"metric_type": index["metricType"]} if "metricType" in index else {}
            indexes.add_index(index["fieldName"], index["indexType"], index["indexName"], **metric)
        self.engine.create_collection(name, schema=schema, index_params=indexes)
        return {}

    def collections_describe(self, name, _):
        found = self.engine.describe_collection(name)
        fields = [
            {
                "name": field["name"],
                "type": NAMES[field["type"]],
                "primaryKey": field.get("is_primary", False),
                "autoId": field.get("auto_id", False),
                "nullable": field.get("nullable", False),
                "params": [{"key": key, "value": str(value)} for key, value in field["params"].items()],
            }
            for field in found["fields"]
        ]
        load = f"LoadState{self.engine.get_load_state(name)['state'].name}"
        load = "LoadStateLoading" if self.is_loading(name) else load
        return {"fields": fields, "enableDynamicField": found["enable_dynamic_field"], "load": load}

    def is_loading(self, name):
        return time.monotonic() < self.loaded_at.get(name, 0)

    def collections_release(self, name, _):
        self.engine.release_collection(name)
        return {}

    def collections_load(self, name, _):
        self.loaded_at.setdefault(name, time.monotonic() + self.load_seconds)
        self.engine.load_collection(name)
        return {}

    def collections_drop(self, name, _):
        self.engine.drop_collection(name)
        return {}

    def entities_upsert(self, name, asked):
        """Adds the checks that a server makes and Milvus Lite does not."""
        fields = {field["name"]: field for field in self.engine.describe_collection(name)["fields"]}
        key = next(field for field in fields if fields[field].get("is_primary"))
        if len({row[key] for row in asked["data"]}) < len(asked["data"]):
            refuse(1100, "duplicate primary keys are not allowed in the same batch")
        for row in asked["data"]:
            for field, value in row.items():
                most = fields.get(field, {}).get("params", {}).get("max_length")
                if most and isinstance(value, str) and len(value.encode()) > most:
                    refuse(1100, f"length of varchar field {field} exceeds max length")
            if len(json.dumps({k: v for k, v in row.items() if k not in fields})) > DYNAMIC_BYTES:
                refuse(1100, "the length of dynamic field exceeds max length")
        # Milvus Lite takes no batch in which a nullable vector is always null, so zeros stand in for null.
        vectors = {field: about for field, about in fields.items() if about["type"] == DataType.FLOAT_VECTOR}
        nulls = {field: [0] * about["params"]["dim"] for field, about in vectors.items() if about.get("nullable")}
        rows = [nulls | row for row in asked["data"]]
        # A server replaces a row whole, where Milvus Lite merges. The first upsert refuses a bad row before any is lost.
        self.engine.upsert(name, rows)
        self.engine.delete(name, ids=[row[key] for row in rows])
        return {"upsertCount": self.engine.insert(name, rows)["insert_count"]}

    def entities_delete(self, name, asked):
        self.engine.delete(name, filter=asked["filter"])
        return {}

    def entities_query(self, name, asked):
        """Gives any rows up to the limit, in any order, a JSON field as text, and an array in its wrappers."""
        if self.is_loading(name):
            refuse(103, "collection not fully loaded")
        limit = asked.get("limit", 100)
        if limit > MOST_ROWS:
            refuse(1100, "invalid max query result window")
        rows = [dict(row) for row in self.engine.query(name, asked["filter"], asked["outputFields"], limit=MOST_ROWS)]
        kinds = {field["name"]: field["type"] for field in self.engine.describe_collection(name)["fields"]}

        def encoded(key, value):
            if kinds.get(key) == DataType.FLOAT_VECTOR and not any(value):
                return None
            if kinds.get(key) == DataType.ARRAY and value is not None:
                return {"Data": {"StringData": {"data": list(value)} if value else {}}}
            return json.dumps(value) if kinds.get(key) == DataType.JSON else value

        rows = random.Random(len(rows)).sample(rows, min(limit, len(rows)))
        rows = [{key: encoded(key, value) for key, value in row.items()} for row in rows]
        return json.loads(json.dumps(rows, default=float))
