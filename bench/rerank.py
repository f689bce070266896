#!/usr/bin/env python3
"""Whether a cross-encoder would earn its time: nDCG@10 on SciFact, before and after it reorders the best hybrid hits.

Usage: rerank.py INDEX, the folder that `bench/run score retrieval --keep INDEX` built.
"""

import json
import math
import statistics
import sys
import time
from pathlib import Path
from typing import Any
from urllib.parse import quote

import numpy as np
from huggingface_hub import hf_hub_download
from rig import data_set, get, serving
from safetensors.numpy import load_file
from tokenizers import Tokenizer

MODEL = "cross-encoder/ms-marco-MiniLM-L6-v2"
LAYERS, HEADS, WINDOW = 6, 12, 512
DEPTH = 20


class CrossEncoder:
    """BERT with a classifier on its first token."""

    def __init__(self) -> None:
        self.weights = load_file(hf_hub_download(MODEL, "model.safetensors"))
        self.tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
        self.tokenizer.enable_truncation(WINDOW)

    def linear(self, name: str, rows: Any) -> Any:
        return rows @ self.weights[f"{name}.weight"].T + self.weights[f"{name}.bias"]

    def normed(self, name: str, rows: Any) -> Any:
        rows = (rows - rows.mean(-1, keepdims=True)) / np.sqrt(rows.var(-1, keepdims=True) + 1e-12)
        return rows * self.weights[f"{name}.LayerNorm.weight"] + self.weights[f"{name}.LayerNorm.bias"]

    def layer(self, name: str, rows: Any, wanted: int) -> Any:
        query, key, value = (
            self.linear(f"{name}.attention.self.{part}", some).reshape(len(some), HEADS, -1).swapaxes(0, 1)
            for part, some in (("query", rows[:wanted]), ("key", rows), ("value", rows))
        )
        scores = query / math.sqrt(query.shape[-1]) @ key.swapaxes(1, 2)
        weights = np.exp(scores - scores.max(-1, keepdims=True))
        mixed = (weights @ value / weights.sum(-1, keepdims=True)).swapaxes(0, 1).reshape(wanted, -1)
        mixed = self.linear(f"{name}.attention.output.dense", mixed)
        rows = self.normed(f"{name}.attention.output", rows[:wanted] + mixed)
        wide = self.linear(f"{name}.intermediate.dense", rows)
        wide *= 0.5 + 0.5 * np.tanh(wide * (0.7978846 + 0.0356774 * wide * wide))
        return self.normed(f"{name}.output", rows + self.linear(f"{name}.output.dense", wide))

    def score(self, query: str, text: str) -> float:
        tokens = self.tokenizer.encode(query, text)
        lookups = {"word": tokens.ids, "position": list(range(len(tokens.ids))), "token_type": tokens.type_ids}
        rows = sum(self.weights[f"bert.embeddings.{kind}_embeddings.weight"][at] for kind, at in lookups.items())
        rows = self.normed("bert.embeddings", rows)
        for number in range(LAYERS):
            rows = self.layer(f"bert.encoder.layer.{number}", rows, len(rows) if number < LAYERS - 1 else 1)
        return float(self.linear("classifier", np.tanh(self.linear("bert.pooler.dense", rows[0])))[0])


def ndcg(hits: list[Any], scores: Any, relevant: list[str]) -> float:
    ranking = list(dict.fromkeys(Path(hits[at]["url"]).stem for at in np.argsort(-scores, kind="stable")))
    gain = sum(1 / math.log2(rank + 2) for rank, document in enumerate(ranking[:10]) if document in relevant)
    return gain / sum(1 / math.log2(rank + 2) for rank in range(min(10, len(relevant))))


def scaled(scores: list[float]) -> Any:
    return (np.array(scores) - min(scores)) / (max(scores) - min(scores) or 1)


def main() -> None:
    model, gains, searching, reranking = CrossEncoder(), [], [], []
    lines = (data_set("retrieval") / "queries.jsonl").read_text().splitlines()
    with serving(Path(sys.argv[1])) as (origin, _):
        for query in map(json.loads, lines):
            began = time.perf_counter()
            hits = get(f"{origin}/v1/search?k={DEPTH}&q={quote(query['text'])}")["hits"]
            between = time.perf_counter()
            theirs = scaled([model.score(query["text"], f"{hit['title']} {hit['text']}") for hit in hits])
            searching.append(between - began)
            reranking.append(time.perf_counter() - between)
            ours = scaled([hit["score"] for hit in hits])
            gains.append([ndcg(hits, scores, query["relevant"]) for scores in (ours, theirs, ours + theirs)])
    plain, reranked, both = np.mean(gains, axis=0)
    print(f"nDCG@10: {plain:.4f} as searched, {reranked:.4f} reranked, {both:.4f} by the sum of both scores")
    print(f"a search takes {statistics.median(searching):.3f} s, and reranking it {statistics.median(reranking):.2f} s")


if __name__ == "__main__":
    main()
