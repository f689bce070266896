#!/usr/bin/env python3
"""Races our encoder against ONNX Runtime on all-MiniLM-L6-v2, at each precision, in one run.

Needs `pip install onnxruntime tokenizers numpy huggingface_hub`, and first
`cargo build --release -p unstale-model --example embed`.

Both sides tokenise and embed the same abstracts, one text at a time (ONNX Runtime's fastest batch). Rounds alternate,
and each side's best counts. With one thread the clock is CPU time, which other work on the machine barely moves.
Our time includes starting the process and quantising the weights; ONNX Runtime's excludes loading and a warm-up.
"""

import argparse
import gzip
import json
import resource
import subprocess
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download, snapshot_download
from tokenizers import Tokenizer

ROOT = Path(__file__).resolve().parent.parent
MODEL = "sentence-transformers/all-MiniLM-L6-v2"
ONNX = {"float32": "onnx/model.onnx", "int8": "onnx/model_quantized.onnx"}
WINDOW = 256


def children_cpu() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def ours(command: list[str], texts: list[str], threads: int) -> tuple[float, Any]:
    clock = children_cpu if threads == 1 else time.perf_counter
    started = clock()
    done = subprocess.run(command, input=json.dumps(texts), text=True, stdout=subprocess.PIPE, check=True)
    return clock() - started, np.array(json.loads(done.stdout)["vectors"])


def theirs(session: Any, tokenizer: Any, texts: list[str], threads: int) -> tuple[float, Any]:
    clock = time.process_time if threads == 1 else time.perf_counter
    started, vectors = clock(), []
    for text in texts:
        ids = np.array([tokenizer.encode(text).ids])
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        mean = session.run(None, inputs)[0][0].mean(axis=0)
        vectors.append(mean / np.linalg.norm(mean))
    return clock() - started, np.array(vectors)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--bin", default=str(ROOT / "target/release/examples/embed"))
    parser.add_argument("--corpus", type=Path, default=ROOT.parent / "shared/data/retrieval/corpus.jsonl.gz")
    parser.add_argument("--texts", type=int, default=200)
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--rounds", type=int, default=3)
    args = parser.parse_args()

    folder = snapshot_download(MODEL, allow_patterns=["*.json", "model.safetensors"])
    tokenizer = Tokenizer.from_file(f"{folder}/tokenizer.json")
    tokenizer.no_padding()
    tokenizer.no_truncation()
    with gzip.open(args.corpus) as corpus:
        abstracts = [json.loads(line)["text"] for line, _ in zip(corpus, range(5 * args.texts))]
    texts = [text for text in abstracts if len(tokenizer.encode(text)) <= WINDOW][: args.texts]
    tokens = sum(len(tokenizer.encode(text)) for text in texts) / len(texts)
    print(f"{len(texts)} texts of {tokens:.0f} tokens, {args.threads} thread(s), onnxruntime {onnxruntime.__version__}")

    exact = None
    for precision, file in ONNX.items():
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = args.threads
        session = onnxruntime.InferenceSession(hf_hub_download("Xenova/all-MiniLM-L6-v2", file), options)
        theirs(session, tokenizer, texts[:4], args.threads)
        command = [args.bin, folder, precision, str(args.threads)]
        rounds = [
            (ours(command, texts, args.threads), theirs(session, tokenizer, texts, args.threads))
            for _ in range(args.rounds)
        ]
        exact = rounds[0][1][1] if exact is None else exact
        best = [min(side, key=lambda run: run[0]) for side in zip(*rounds)]
        for name, (seconds, vectors) in zip(("unstale", "ONNX Runtime"), best):
            cosine = (vectors * exact).sum(axis=1).mean()
            print(f"{precision:8}{name:14}{len(texts) / seconds:6.1f} texts/s  cosine to float32 {cosine:.4f}")
        print(f"{precision:8}{'ratio':14}{best[1][0] / best[0][0]:6.2f}")


if __name__ == "__main__":
    main()
