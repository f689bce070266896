"""A stand-in for Weaviate's REST API with auto-schema off. It refuses what Weaviate's specification and source do."""

import re
import uuid
from datetime import datetime

from web import Refused, Server

MOST_RESULTS = 10_000
RESERVED_SUFFIXES = ("_searchable", "_rangeable", "_temp", "__meta_count", "_propertyLength", "_nullState")
CHECKS = {
    "text": lambda value: isinstance(value, str),
    "text[]": lambda value: isinstance(value, list) and all(isinstance(item, str) for item in value),
    "number": lambda value: type(value) in (int, float),
    "int": lambda value: type(value) is int,
    "boolean": lambda value: isinstance(value, bool),
    "date": lambda value: isinstance(value, str) and datetime.fromisoformat(value).tzinfo is not None,
}


def refuse(status, message):
    raise Refused(status, {"error": [{"message": message}]})


def shown(one, request):
    hidden = () if request.param("include") == "vector" else ("vector", "vectors")
    return {key: value for key, value in one.items() if key not in hidden}


class Weaviate(Server):
    def __init__(self, key, folder):
        self.key, self.classes, self.shards = key, {}, {}
        # A cluster may allow only some types of index. An old server has no default for a named vector.
        self.index_types, self.default_index_type = {"hfresh"}, "hfresh"
        super().__init__(self.answer)

    def answer(self, request):
        if request.headers.get("Authorization") != f"Bearer {self.key}":
            raise Refused(401, {"code": 401, "message": "unauthorized: invalid api key"})
        match request.method, request.path:
            case "POST", ["v1", "schema"]:
                return self.create(request.json)
            case _, ["v1", "schema", name, *_] if name not in self.classes:
                raise Refused(404 if request.method == "GET" else 422, None)
            case "GET", ["v1", "schema", name]:
                return self.classes[name]
            case "DELETE", ["v1", "schema", name]:
                return self.classes.pop(name)
            case "POST", ["v1", "schema", name, "properties"]:
                return self.declare(self.classes[name], request.json)
            case "GET", ["v1", "schema", name, "tenants"]:
                return [{"name": tenant} for tenant in self.shards[name]]
            case "POST", ["v1", "schema", name, "tenants"]:
                for tenant in request.json:
                    self.shards[name].setdefault(tenant["name"], {})
                return request.json
            case "GET", ["v1", "objects"]:
                return self.listing(request)
            case "GET", ["v1", "objects", name, id]:
                if not (found := self.shard(name, request.param("tenant")).get(id)):
                    raise Refused(404, None)
                return shown(found, request)
            case "POST", ["v1", "batch", "objects"]:
                return [{"id": one["id"], "result": self.result(one)} for one in request.json["objects"]]
            case "DELETE", ["v1", "batch", "objects"]:
                return self.delete(request.json["match"], request.param("tenant"))
        refuse(404, "no such route")

    def create(self, asked):
        name = asked["class"][0].upper() + asked["class"][1:]
        if not re.fullmatch(r"[A-Z]\w{0,254}", name, re.ASCII) or name in self.classes:
            refuse(422, f"class name {name} is not valid, or already exists")
        if ("vectorizer" in asked) == ("vectorConfig" in asked):
            refuse(422, "set either a class's vectorizer or named vectors")
        for vector in asked.get("vectorConfig", {}).values():
            if vector.get("vectorIndexType", self.default_index_type) not in self.index_types:
                refuse(422, "this type of vector index is not allowed")
        created = {"multiTenancyConfig": {"enabled": False}, **asked, "class": name, "properties": []}
        for one in asked.get("properties", []):
            self.declare(created, one)
        self.classes[name] = created
        self.shards[name] = {} if created["multiTenancyConfig"]["enabled"] else {None: {}}
        return created

    def declare(self, owner, asked):
        name, (kind,) = asked["name"], asked["dataType"]
        if not re.fullmatch(r"[_A-Za-z]\w{0,230}", name, re.ASCII) or name in ("id", "_id", "_additional"):
            refuse(422, f"'{name}' is not a valid property name")
        if name.endswith(RESERVED_SUFFIXES):
            refuse(422, f"'{name}' is not a valid property name: its suffix is reserved")
        if any(name.lower() == one["name"].lower() for one in owner["properties"]):
            refuse(422, f"conflict for property {name}: already in use")
        if kind not in CHECKS or ("tokenization" in asked and not kind.startswith("text")):
            refuse(422, f"property '{name}': invalid dataType or tokenization")
        owner["properties"].append({**asked, "name": name[0].lower() + name[1:]})
        return asked

    def shard(self, name, tenant):
        if name not in self.classes:
            refuse(404, f"class {name} not found")
        if tenant not in self.shards[name]:
            refuse(422, f"class {name} has no tenant {tenant}")
        return self.shards[name][tenant]

    def result(self, one):
        try:
            self.put(one)
        except Refused as refusal:
            return {"status": "FAILED", "errors": refusal.args[1]}
        return {"status": "SUCCESS"}

    def put(self, one):
        shard, owner = self.shard(one["class"], one.get("tenant")), self.classes[one["class"]]
        kinds = {known["name"]: known["dataType"][0] for known in owner["properties"]}
        for name, value in one["properties"].items():
            if name not in kinds or not CHECKS[kinds[name]](value):
                refuse(422, f"no property '{name}' of that type in class '{one['class']}'")
        if set(one.get("vectors", {})) - set(owner.get("vectorConfig", {})) or ("vector" in one) == ("vectors" in one):
            refuse(422, "the object's vectors do not fit the class")

        def lengths(thing):
            return {name: len(vector) for name, vector in thing.get("vectors", {"": thing.get("vector")}).items()}

        first = lengths(next(iter(shard.values()), one))
        for name, length in lengths(one).items():
            if length != first.get(name, length):
                refuse(422, f"new node has a vector with length {length}")
        shard[str(uuid.UUID(one["id"]))] = one

    def listing(self, request):
        shard, limit = self.shard(request.param("class"), request.param("tenant")), int(request.param("limit", 25))
        if limit > MOST_RESULTS:
            refuse(422, "query maximum results exceeded")
        ids = [id for id in sorted(shard) if id > request.param("after", "")][:limit]
        return {"objects": [shown(shard[id], request) for id in ids]}

    def delete(self, match, tenant):
        shard, where = self.shard(match["class"], tenant), match["where"]
        if (where["path"], where["operator"]) != (["id"], "ContainsAny") or not where["valueTextArray"]:
            refuse(422, "this stand-in deletes only by id")
        ids = [id for id in where["valueTextArray"] if id in shard]
        deleted = [shard.pop(id) for id in ids[:MOST_RESULTS]]
        return {"results": {"matches": len(ids), "successful": len(deleted), "failed": 0, "limit": MOST_RESULTS}}
