#!/usr/bin/env python3
"""Races our encoder against ONNX Runtime on all-MiniLM-L6-v2, at each precision, and int8 against float32.

Needs `pip install onnxruntime 'tokenizers<1' numpy huggingface_hub`, and first
`cargo build --release -p unstale-model --example embed`.

Both sides are warm, and tokenise and embed the same abstracts, one at a time (ONNX Runtime's fastest batch). They take
turns every few texts, so that both meet the same load. With one thread the clock is CPU time, read from Linux's /proc.

The last lines compare our two precisions on each instruction set that the CPU has. Under `avx2` the kernels use
neither VNNI nor AVX-512.
"""

import argparse
import contextlib
import gzip
import json
import subprocess
import time
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from huggingface_hub import hf_hub_download, snapshot_download
from rig import DATA, ROOT
from tokenizers import Tokenizer

MODEL = "sentence-transformers/all-MiniLM-L6-v2"
ONNX = {"float32": "onnx/model.onnx", "int8": "onnx/model_quantized.onnx"}
WINDOW = 256
TURN = 10
INSTRUCTIONS = ("avx512", "avx2-vnni", "avx2", "neon")


def ours(process: Any, texts: list[str], threads: int) -> tuple[float, Any]:
    def cpu_time() -> float:
        files = Path(f"/proc/{process.pid}/task").glob("*/schedstat")
        return sum(int(file.read_text().split()[0]) for file in files) / 1e9

    clock = cpu_time if threads == 1 else time.perf_counter
    started = clock()
    print(json.dumps(texts), file=process.stdin, flush=True)
    vectors = np.array(json.loads(process.stdout.readline()))
    return clock() - started, vectors


def theirs(session: Any, tokenizer: Any, texts: list[str], threads: int) -> tuple[float, Any]:
    clock = time.process_time if threads == 1 else time.perf_counter
    started, vectors = clock(), []
    for text in texts:
        ids = np.array([tokenizer.encode(text).ids])
        inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        mean = session.run(None, inputs)[0][0].mean(axis=0)
        vectors.append(mean / np.linalg.norm(mean))
    return clock() - started, np.array(vectors)


def turns_of(texts: list[str]) -> list[list[str]]:
    """The first turn is taken twice, to warm up."""
    return [texts[at : at + TURN] for at in [0, *range(0, len(texts), TURN)]]


def against_itself(binary: str, folder: str, texts: list[str], threads: int, instructions: str) -> None:
    commands = [[binary, folder, precision, str(threads), instructions] for precision in ("float32", "int8")]
    probe = subprocess.run(commands[0], input="", capture_output=True, text=True, check=False)
    if "lacks those instructions" in probe.stderr:
        return
    with contextlib.ExitStack() as stack:
        processes = [
            stack.enter_context(subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True))
            for command in commands
        ]
        runs = [[ours(process, turn, threads) for process in processes] for turn in turns_of(texts)][1:]
    floats, integers = (len(texts) / sum(run[0] for run in side) for side in zip(*runs, strict=True))
    cosine = np.concatenate([(exact[1] * rounded[1]).sum(axis=1) for exact, rounded in runs]).mean()
    print(
        f"{instructions:10}int8 {integers:6.1f} texts/s, float32 {floats:6.1f}: "
        f"{integers / floats:.2f} times as fast; cosine {cosine:.4f}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--bin", default=str(ROOT / "target/release/examples/embed"))
    parser.add_argument("--corpus", type=Path, default=DATA / "retrieval/corpus.jsonl.gz")
    parser.add_argument("--texts", type=int, default=200)
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()

    folder = snapshot_download(MODEL, allow_patterns=["*.json", "model.safetensors"])
    tokenizer = Tokenizer.from_file(f"{folder}/tokenizer.json")
    tokenizer.no_padding()
    tokenizer.no_truncation()
    with gzip.open(args.corpus) as corpus:
        abstracts = [json.loads(line)["text"] for line, _ in zip(corpus, range(5 * args.texts), strict=False)]
    texts = [text for text in abstracts if len(tokenizer.encode(text)) <= WINDOW][: args.texts]
    tokens = sum(len(tokenizer.encode(text)) for text in texts) / len(texts)
    print(f"{len(texts)} texts of {tokens:.0f} tokens, {args.threads} thread(s), onnxruntime {onnxruntime.__version__}")

    exact = None
    for precision, file in ONNX.items():
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = args.threads
        session = onnxruntime.InferenceSession(hf_hub_download("Xenova/all-MiniLM-L6-v2", file), options)
        command = [args.bin, folder, precision, str(args.threads)]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
            turns = turns_of(texts)
            runs = [(ours(process, t, args.threads), theirs(session, tokenizer, t, args.threads)) for t in turns][1:]
        seconds = [sum(run[0] for run in side) for side in zip(*runs, strict=True)]
        vectors = [np.concatenate([run[1] for run in side]) for side in zip(*runs, strict=True)]
        exact = vectors[1] if exact is None else exact
        for side, name in enumerate(("unstale", "ONNX Runtime")):
            cosine = (vectors[side] * exact).sum(axis=1).mean()
            print(f"{precision:8}{name:14}{len(texts) / seconds[side]:6.1f} texts/s  cosine to float32 {cosine:.4f}")
        print(f"{precision:8}{'ratio':14}{seconds[1] / seconds[0]:6.2f}")
    for instructions in INSTRUCTIONS:
        against_itself(args.bin, folder, texts, args.threads, instructions)


if __name__ == "__main__":
    main()
