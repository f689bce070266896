"""A stand-in for Pinecone's API of 2026-04, with a host for each index. It refuses what the specification does."""

import base64
import json
import re

from web import Refused, Server

MOST_BYTES = 2 << 20
MOST_RECORDS = 1000
METADATA_BYTES = 40_960
LONGEST_URL = 8192


def invalid(message):
    raise Refused(400, {"code": 3, "message": message, "details": []})


def refuse(status, code, message):
    raise Refused(status, {"error": {"code": code, "message": message}, "status": status})


def admit(request, key):
    if request.headers.get("Api-Key") != key:
        refuse(401, "UNAUTHENTICATED", "Invalid API key.")
    if request.headers.get("X-Pinecone-Api-Version") != "2026-04":
        refuse(400, "INVALID_ARGUMENT", "Unsupported API version.")
    if len(request.target) > LONGEST_URL:
        raise Refused(414, "URI Too Long")


class Pinecone(Server):
    def __init__(self, key, folder):
        self.key, self.indexes = key, {}
        super().__init__(self.answer)

    def answer(self, request):
        admit(request, self.key)
        match request.method, request.path:
            case "POST", ["indexes"]:
                asked = request.json
                if not re.fullmatch(r"[a-z0-9]([a-z0-9-]{0,43}[a-z0-9])?", asked["name"]):
                    refuse(400, "INVALID_ARGUMENT", "Name must consist of lower case alphanumeric characters or '-'")
                if asked["spec"]["serverless"]["cloud"] not in ("aws", "gcp", "azure"):
                    refuse(404, "NOT_FOUND", "Resource cloud not found.")
                if asked["name"] in self.indexes:
                    refuse(409, "ALREADY_EXISTS", "Resource already exists.")
                self.indexes[asked["name"]] = Index(self.key, asked)
                raise Refused(201, self.indexes[asked["name"]].model())
            case "GET", ["indexes", name] if name in self.indexes:
                model = self.indexes[name].model()
                self.indexes[name].ready = True
                return model
            case "DELETE", ["indexes", name] if name in self.indexes:
                self.indexes.pop(name).close()
                raise Refused(202, None)
        refuse(404, "NOT_FOUND", "Resource not found")


class Index(Server):
    def __init__(self, key, asked):
        # One index stands for all in being slow to start, or the suite would mostly wait.
        self.key, self.asked, self.namespaces, self.ready = key, asked, {}, "slow" not in asked["name"]
        # This many of the next listings show no record, as if the writes had not reached the readers.
        self.stale_listings = 0
        super().__init__(self.answer)

    def model(self):
        status = {"ready": self.ready, "state": "Ready" if self.ready else "Initializing"}
        return {**self.asked, "host": self.host, "vector_type": "dense", "status": status}

    def answer(self, request):
        admit(request, self.key)
        if len(request.raw) > MOST_BYTES:
            invalid("Request size exceeds the maximum supported size of 2MB")
        name = request.json.get("namespace", "") if request.raw else request.param("namespace", "")
        records = self.namespaces.get(name, {})
        match request.method, request.path:
            case "POST", ["vectors", "upsert"]:
                sent = request.json["vectors"]
                if not 1 <= len(sent) <= MOST_RECORDS:
                    invalid("Batch size must be between 1 and 1000")
                self.namespaces[name] = records | {record["id"]: self.checked(record) for record in sent}
                return {"upsertedCount": len(sent)}
            case "POST", ["vectors", "delete"]:
                if not 1 <= len(request.json["ids"]) <= MOST_RECORDS:
                    invalid("Number of provided IDs must be between 1 and 1000")
                if name not in self.namespaces:
                    raise Refused(404, {"code": 5, "message": "Namespace not found", "details": []})
                for id in request.json["ids"]:
                    records.pop(id, None)
                return {}
            case "GET", ["vectors", "list"]:
                limit, after = int(request.param("limit", 100)), base64.b64decode(request.param("paginationToken", ""))
                if not 1 <= limit <= 100:
                    invalid("Limit must be between 1 and 100")
                if self.stale_listings:
                    self.stale_listings, records = self.stale_listings - 1, {}
                ids = [id for id in sorted(records) if id > after.decode()]
                more = (
                    {"pagination": {"next": base64.b64encode(ids[limit - 1].encode()).decode()}} if ids[limit:] else {}
                )
                return {"vectors": [{"id": id} for id in ids[:limit]], "namespace": name, **more}
            case "GET", ["vectors", "fetch"] if request.query.get("ids"):
                return {"vectors": {id: records[id] for id in request.query["ids"] if id in records}, "namespace": name}
        invalid("no such route")

    def checked(self, record):
        metadata = record.get("metadata", {})
        if len(record["values"]) != self.asked["dimension"] or not any(record["values"]):
            invalid(f"Vector dimension does not match the dimension of the index {self.asked['dimension']}")
        if "sparseValues" in record and self.asked["metric"] != "dotproduct":
            invalid("Index configuration does not support sparse values")
        if len(json.dumps(metadata, ensure_ascii=False).encode()) > METADATA_BYTES:
            invalid(f"Metadata size exceeds the limit of {METADATA_BYTES} bytes per vector")
        for key, value in metadata.items():
            strings = isinstance(value, list) and all(isinstance(item, str) for item in value)
            if key.startswith("$") or not (strings or isinstance(value, str | int | float)):
                invalid(f"Metadata value must be a string, number, boolean or list of strings, for field '{key}'")
        return {**record, "metadata": {k: float(v) if type(v) is int else v for k, v in metadata.items()}}
