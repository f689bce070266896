#!/usr/bin/env python3
"""Vector search against FAISS's flat index, and a one-shot search against a script that opens Chroma.

Usage: search.py faiss|chroma SEEDS [CHUNKS]. SEEDS is `unstale export --vectors` of real text under the default model.
Each chunk is a seed's sentence with that seed's vector, perturbed; a stand-in embeddings API hands these to unstale.
"""

import base64
import json
import re
import sqlite3
import statistics
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import numpy as np
from rig import get, metered, scratch, serving, unstale

QUERIES, K = 50, 10
# FAISS is given each filter as a finished bitmap. unstale makes its own, in the background, for a filter that recurs.
WARMING_SECONDS = 12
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
    with (folder / "chunks.jsonl").open("w") as out:
        for n, text in enumerate(texts):
            print(json.dumps({"id": n, "title": f"item{n} {text}", "lot": n * 7919 % 101, "language": "en"}), file=out)
    source = '[[source]]\nname = "s"\npath = "chunks.jsonl"\nmin_interval = "1d"\n'
    table = f'[embedder]\nkind = "openai"\nurl = "{embedder(vectors)}"\nmodel = "seeds"\nbatch = 1024\n'
    (folder / "unstale.toml").write_text(source + table)
    assert unstale(folder, "sync").count("chunks_embedded") == len(texts)
    return source


def timed(url: str) -> float:
    began = time.perf_counter()
    get(url)
    return time.perf_counter() - began


def against_faiss(folder: Path, vectors: Any, count: int) -> None:
    """One query at a time, warm. Our time includes two HTTP calls and reading the chunks; FAISS's is the scan alone."""
    import faiss

    flat = faiss.IndexFlatIP(vectors.shape[1])
    flat.add(vectors[:count])
    lots = np.arange(count) * 7919 % 101
    with serving(folder) as (origin, _):
        for below in (101, 50, 10, 1):
            bits = np.packbits(lots < below, bitorder="little")
            selector = faiss.IDSelectorBitmap(count, faiss.swig_ptr(bits))
            ours, theirs, found = [], [], 0
            search = f"{origin}/v1/search?mode=vector&k={K}&filter={f'lot%3C{below}' * (below < 101)}&q=item"
            new = statistics.median(timed(f"{search}{count + n}") for n in range(5)) * 1000
            warm_until = time.monotonic() + WARMING_SECONDS
            while time.monotonic() < warm_until:
                get(f"{search}{count}")
            for query in range(count, count + QUERIES):
                began = time.perf_counter()
                hits = get(f"{search}{query}")["hits"]
                between = time.perf_counter()
                _, best = flat.search(
                    vectors[query : query + 1], K, params=faiss.SearchParameters(sel=selector) if below < 101 else None
                )
                ours.append(between - began)
                theirs.append(time.perf_counter() - between)
                found += len({int(hit["url"].rpartition("/")[2]) for hit in hits} & set(best[0].tolist()))
            we, they = statistics.median(ours) * 1000, statistics.median(theirs) * 1000
            print(
                f"{below / 101:.0%} pass the filter: {we:.1f} ms, FAISS {they:.1f} ms, {they / we:.2f} times as fast; recall {found / QUERIES / K:.3f}"
            )
            print(f"  the first five searches with that filter: {new:.1f} ms, {they / new:.2f} times as fast")
        print(
            f"a new filter that nothing passes: {timed(f'{origin}/v1/search?mode=vector&filter=lot%3C0&q=item0'):.1f} s"
        )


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
    peer, file, *size = sys.argv[1:]
    count = int(size[0]) if size else 1_000_000 if peer == "faiss" else 100_000
    seeds = [json.loads(line) for line in Path(file).read_text().splitlines()]
    vectors = perturbed(np.array([seed["vector"] for seed in seeds], dtype=np.float32), count + QUERIES)
    sentences = [seed["text"].replace("\n", " ").split(". ") for seed in seeds]
    texts = [(its := sentences[n % len(seeds)])[n // len(seeds) % len(its)][:200] for n in range(count)]
    with scratch() as folder:
        source = build(folder, texts, vectors)
        if peer == "faiss":
            against_faiss(folder, vectors, count)
        else:
            against_chroma(folder, source, texts, vectors)


if __name__ == "__main__":
    main()
