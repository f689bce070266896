"""Parquet to and from pyarrow."""

from datetime import UTC, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from world import DIMENSIONS


@pytest.mark.parametrize("compression", ["snappy", "zstd", "gzip", "lz4", "none"])
def test_what_pyarrow_writes_is_read_and_what_we_write_reads_in_pyarrow(compression, index, tmp_path):
    row = {
        "title": "Lamp",
        "scraped_at": datetime(2026, 8, 1, 6, tzinfo=UTC),
        "price": Decimal("12.50"),
        "currency": "EUR",
        "specs": {"weight": "1.2 kg"},
        "tags": ["desk", "steel"],
        "brand": None,
    }
    rows = [{"url": f"https://shop.example/{n}", **row, "title": f"Lamp {n}"} for n in range(30)]
    pq.write_table(pa.Table.from_pylist(rows), index.folder / "feed.parquet", compression=compression, row_group_size=7)
    index.sources = [{"name": "feed", "path": "feed.parquet"}]
    assert index.json("sync")["added"] == 30
    chunks = index.export()
    assert (chunks[0]["scraped_at"], chunks[0]["fields"]["price"], chunks[0]["fields"]["tags"]) == (
        "2026-08-01T06:00:00Z",
        12.5,
        row["tags"],
    )

    index.run("export", "--vectors", "-o", str(tmp_path / "out.parquet"))
    ours = pq.read_table(tmp_path / "out.parquet").to_pylist()
    assert [(it["id"], it["text"]) for it in ours] == [(it["id"], it["text"]) for it in chunks]
    assert ours[0]["scraped_at"] == row["scraped_at"] and {len(it["vector"]) for it in ours} == {DIMENSIONS["words"]}
