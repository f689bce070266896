"""Qdrant's REST API over the makers' own local engine and request models, with Qdrant Cloud's strict mode."""

from pydantic import ValidationError
from qdrant_client import QdrantClient, models
from web import Refused, Server

MOST_BYTES = 32 << 20


def refuse(status, message):
    raise Refused(status, {"status": {"error": message}, "time": 0})


def filtered_keys(condition):
    if isinstance(condition, dict):
        yield from [condition["key"]] if "key" in condition else []
        condition = list(condition.values())
    for part in condition if isinstance(condition, list) else []:
        yield from filtered_keys(part)


def dump(value):
    return value.model_dump(mode="json")


class Qdrant(Server):
    def __init__(self, key, folder):
        self.key, self.engine, self.indexes = key, QdrantClient(":memory:"), {}
        super().__init__(self.answer)

    def answer(self, request):
        if not request.path:
            return {"title": "qdrant", "version": "1.20.0"}
        if request.headers.get("api-key") != self.key:
            refuse(403, "Invalid api-key")
        if len(request.raw) > MOST_BYTES:
            refuse(400, "Payload error: JSON payload is larger than allowed")
        if request.path[0] != "collections" or len(request.path) < 2:
            refuse(404, "no such route")
        try:
            return {"result": self.route(request, request.path[1]), "status": "ok", "time": 0}
        except (ValidationError, ValueError) as error:
            refuse(400, f"Wrong input: {error}")

    def route(self, request, name):
        engine, route = self.engine, (request.method, "/".join(request.path[2:]))
        exists = engine.collection_exists(name)
        # Without `wait`, a write may never be applied.
        waits = request.param("wait") == "true"
        match route:
            case "GET", "exists":
                return {"exists": exists}
            case "PUT", "" if exists:
                refuse(409, f"Wrong input: Collection `{name}` already exists!")
            case "PUT", "":
                asked = models.CreateCollection(**request.json)
                self.indexes[name] = {}
                return engine.create_collection(name, asked.vectors, asked.sparse_vectors)
            case _ if not exists:
                refuse(404, f"Not found: Collection `{name}` doesn't exist!")
            case "GET", "":
                return {**dump(engine.get_collection(name)), "payload_schema": self.indexes[name]}
            case "DELETE", "":
                return engine.delete_collection(name)
            case "PUT", "index":
                asked = models.CreateFieldIndex(**request.json)
                self.indexes[name][asked.field_name] = {"data_type": asked.field_schema.value, "points": 0}
                return {"operation_id": 0, "status": "completed" if waits else "acknowledged"}
            case ("PUT", "points") | ("POST", "points/delete") if not waits:
                return {"operation_id": 0, "status": "acknowledged"}
            case "PUT", "points":
                return dump(engine.upsert(name, models.PointsList(**request.json).points))
            case "POST", "points":
                asked = models.PointRequest(**request.json)
                return [
                    dump(point) for point in engine.retrieve(name, asked.ids, asked.with_payload, asked.with_vector)
                ]
            case "POST", "points/delete":
                return dump(engine.delete(name, models.PointIdsList(**request.json)))
            case "POST", "points/scroll":
                asked = models.ScrollRequest(**request.json)
                points, after = engine.scroll(
                    name, limit=asked.limit, offset=asked.offset, with_vectors=bool(asked.with_vector)
                )
                return {"points": [dump(point) for point in points], "next_page_offset": after}
            case "POST", "points/query":
                for key in set(filtered_keys(request.json.get("filter"))) - set(self.indexes[name]):
                    refuse(400, f'Bad request: Index required but not found for "{key}"')
                asked = models.QueryRequest(**request.json)
                return dump(
                    engine.query_points(name, asked.query, asked.using, query_filter=asked.filter, limit=asked.limit)
                )
        refuse(404, "no such route")
