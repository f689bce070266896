"""What it means for a sink to be true."""

import json
import time
from datetime import datetime

from world import embed

SAME = ("url", "source", "title", "heading", "chunk_type", "text", "category", "language")


def facts(row):
    row = {**(row.get("metadata") or {}), **row}
    times = datetime.fromisoformat(row["scraped_at"])
    return {**{key: row.get(key) or None for key in SAME}, "scraped_at": times, "price": row.get("price")}


def fields(row):
    """Pinecone holds fields only as keys of their own."""
    held = (row.get("metadata") or row).get("fields", {key: row[key] for key in ("brand", "currency") if key in row})
    held = json.loads(held) if isinstance(held, str) else held
    return {key: held.get(key) for key in ("brand", "currency")}


def eventually(database, check):
    deadline = time.monotonic() + database.lag
    while time.monotonic() < deadline:
        try:
            return check()
        except AssertionError:
            time.sleep(2)
    return check()


def equals_export(database, index, besides=()):
    """The collection holds the exported chunks, each with the vector of its text, and nothing but `besides`."""
    chunks = index.export()
    wanted = {c["id"]: (facts({**c, "price": c["fields"].get("price")}), fields(c)) for c in chunks}

    def check():
        rows = database.rows()
        assert sorted(row["id"] for row in rows) == sorted([*wanted, *besides])
        for row in (row for row in rows if row["id"] in wanted):
            assert (facts(row), fields(row)) == wanted[row["id"]]
            whole = {**(row.get("metadata") or {}), **row}
            assert whole["outdated"] is False and whole["hash"] and whole["timescale"] and whole["last_scanned"]
            # What was embedded also has the title and headings before the text.
            near = embed(f"{whole['title']} {whole.get('heading') or ''} {row['text']}", index.model)
            assert sum(a * b for a, b in zip(row["vector"], near, strict=True)) > 0.98

    eventually(database, check)
    return chunks
