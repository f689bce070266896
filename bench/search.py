#!/usr/bin/env python3
"""Vector search against FAISS's flat and 8-bit indexes, and a one-shot search against a script that opens Chroma.

SEEDS is `unstale export --vectors` of real text under the default model.
Each chunk is a seed's sentence with that seed's vector, perturbed; a stand-in embeddings API hands these to unstale.
"""

import argparse
import base64
import json
import re
import sqlite3
import statistics
import sys
import threading
import time
from collections.abc import Callable, Sequence
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
from rig import get, metered, scratch, serving, unstale

QUERIES, K = 50, 10
# Each chunk is in one of this many lots, so a filter for one lot passes 1%.
LOTS = 101
# In this time after its second search, the daemon reads the vectors and the values of the fields into memory.
WARMING_SECONDS = 20
# The perturbed vector's cosine with its seed is about 0.86.
NOISE = 0.03
DEFAULT_MODEL = "local:sentence-transformers/all-MiniLM-L6-v2"


def perturbed(seeds: Any, count: int) -> Any:
    vectors = np.random.default_rng(1).standard_normal((count, seeds.shape[1]), dtype=np.float32)
    vectors *= NOISE
    for start in range(0, count, len(seeds)):
        part = vectors[start : start + len(seeds)]
        part += seeds[: len(part)]
        part /= np.linalg.norm(part, axis=1, keepdims=True)
    return vectors


def embedder(vectors: Any) -> str:
    """Answers a text that holds `item12` with vector 12."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

        def do_POST(self) -> None:
            texts = json.loads(self.rfile.read(int(self.headers["Content-Length"])))["input"]
            rows = (vectors[int(re.findall(r"item(\d+)", text)[0])] for text in texts)
            data = [{"index": at, "embedding": base64.b64encode(row.tobytes()).decode()} for at, row in enumerate(rows)]
            body = json.dumps({"data": data}).encode()
            self.wfile.write(b"HTTP/1.1 200 OK\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body))

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}/v1"


def build(folder: Path, texts: list[str], vectors: Any) -> str:
    """Indexes the chunks, unless an earlier run left them in the folder. Returns the table of their source."""
    source = '[[source]]\nname = "s"\npath = "chunks.jsonl"\nmin_interval = "1d"\n'
    table = f'[embedder]\nkind = "openai"\nurl = "{embedder(vectors)}"\nmodel = "seeds"\nbatch = 1024\n'
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "unstale.toml").write_text(source + table)
    if not (built := folder / f"built-{len(texts)}").exists():
        with (folder / "chunks.jsonl").open("w") as out:
            for n, text in enumerate(texts):
                record = {"id": n, "title": f"item{n} {text}", "lot": n * 7919 % LOTS, "language": "en"}
                print(json.dumps(record), file=out)
        assert unstale(folder, "sync").count("chunks_embedded") == len(texts)
        built.touch()
    return source


def timed(work: Callable[..., Any], *arguments: Any, **options: Any) -> tuple[float, Any]:
    """Returns the milliseconds that the call took, and its result."""
    began = time.perf_counter()
    result = work(*arguments, **options)
    return (time.perf_counter() - began) * 1000, result


def against_faiss(folder: Path, vectors: Any, count: int) -> None:
    """One query at a time, in turns. Our time includes two HTTP calls, making the filter's bitmap and reading the
    chunks. FAISS's is the scan alone, with the filter given as a finished bitmap. Recall is against the flat index."""
    import faiss

    flat = faiss.IndexFlatIP(vectors.shape[1])
    eight_bit = faiss.IndexScalarQuantizer(flat.d, faiss.ScalarQuantizer.QT_8bit, faiss.METRIC_INNER_PRODUCT)
    eight_bit.train(vectors[: min(count, 100_000)])
    for index in (flat, eight_bit):
        index.add(vectors[:count])
    lots = np.arange(count) * 7919 % LOTS

    def search(query: int, filters: str) -> list[int]:
        hits = get(f"{origin}/v1/search?mode=vector&k={K}&q=item{query}&filter={quote(filters)}")["hits"]
        return [int(hit["url"].rpartition("/")[2]) for hit in hits]

    def race(name: str, lots_of_turn: Callable[[int], Sequence[int]]) -> None:
        times, recalls = [], []
        for turn, query in enumerate(range(count, count + QUERIES)):
            wanted = lots_of_turn(turn)
            bits = np.packbits(np.isin(lots, wanted), bitorder="little")
            selector = faiss.IDSelectorBitmap(count, faiss.swig_ptr(bits))
            options = {"params": faiss.SearchParameters(sel=selector)} if wanted else {}
            ours, found = timed(search, query, f"lot in {','.join(map(str, wanted))}" if wanted else "")
            flats, (_, exact) = timed(flat.search, vectors[query : query + 1], K, **options)
            eights, (_, near) = timed(eight_bit.search, vectors[query : query + 1], K, **options)
            times.append((ours, flats, eights))
            recalls.append([len(set(side) & set(exact[0])) / K for side in (found, near[0])])
        (ours, flats, eights), (our_recall, their_recall) = np.median(times, axis=0), np.mean(recalls, axis=0)
        print(f"{name}: {ours:.1f} ms at recall {our_recall:.3f}")
        print(f"  FAISS, flat: {flats:.1f} ms; {flats / ours:.2f} times as fast")
        print(f"  FAISS, 8-bit: {eights:.1f} ms at recall {their_recall:.3f}; {eights / ours:.2f} times as fast")

    def nothing_passes(name: str, filters: str) -> None:
        elapsed, found = timed(search, count, filters)
        assert not found
        print(f"a new filter that nothing passes, {name}: {elapsed:.0f} ms")

    with serving(folder) as (origin, _):
        warm_until = time.monotonic() + WARMING_SECONDS
        while time.monotonic() < warm_until:
            search(count, "")
            time.sleep(0.5)
        nothing_passes("on a field of few values", "lot<0")
        race("no filter", lambda _: [])
        for share in (50, 10, 1):
            race(f"a new filter that {share}% pass", partial(lambda share, turn: range(turn, turn + share), share))
        race("a recurring filter that 1% pass", lambda _: [LOTS - 1])
        nothing_passes("on a key that differs in each page", "url^=nowhere")
    with serving(folder) as (origin, _):
        nothing_passes("as a process's first search", "lot<0")


def against_chroma(folder: Path, source: str, texts: list[str], vectors: Any) -> None:
    """Both start, load the same model, embed the question and answer."""
    import chromadb
    from huggingface_hub import hf_hub_download

    chunks = chromadb.PersistentClient(
        folder / "chroma", chromadb.Settings(anonymized_telemetry=False)
    ).create_collection("chunks")
    for at in range(0, len(texts), 5000):
        part = texts[at : at + 5000]
        chunks.add([str(n) for n in range(at, at + len(part))], vectors[at : at + len(part)], documents=part)
    # The vectors are the default model's, though they came by another way.
    with sqlite3.connect(folder / ".unstale/store.sqlite") as store:
        store.execute("UPDATE models SET identity = ?", [DEFAULT_MODEL])
    (folder / "unstale.toml").write_text(source)
    files = [hf_hub_download("Xenova/all-MiniLM-L6-v2", name) for name in ("onnx/model.onnx", "tokenizer.json")]
    peer = [sys.executable, Path(__file__).with_name("chroma_once.py"), folder / "chroma", *files]
    questions = [" ".join(text.split()[:10]) for text in texts[:11]]
    runs = [(unstale(folder, "search", "--", question), metered(*peer, question)) for question in questions]
    assert all(ours.out and theirs.out for ours, theirs in runs)
    we, they = (statistics.median(cost.seconds for cost in side) for side in zip(*runs, strict=True))
    print(
        f"one-shot search of {len(texts):,} chunks: {we:.3f} s (hybrid), Chroma {they:.3f} s, {they / we:.1f} times as fast"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("peer", choices=["faiss", "chroma"])
    parser.add_argument("seeds", type=Path)
    parser.add_argument("chunks", type=int, nargs="?")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="with faiss, keep the index here for the next run")
    args = parser.parse_args()
    count = args.chunks or (1_000_000 if args.peer == "faiss" else 100_000)
    seeds = [json.loads(line) for line in args.seeds.read_text().splitlines()]
    vectors = perturbed(np.array([seed["vector"] for seed in seeds], dtype=np.float32), count + QUERIES)
    sentences = [seed["text"].replace("\n", " ").split(". ") for seed in seeds]
    texts = [(its := sentences[n % len(seeds)])[n // len(seeds) % len(its)][:200] for n in range(count)]
    with scratch() as folder:
        if args.peer == "faiss":
            build(args.keep or folder, texts, vectors)
            against_faiss(args.keep or folder, vectors, count)
        else:
            against_chroma(folder, build(folder, texts, vectors), texts, vectors)


if __name__ == "__main__":
    main()
