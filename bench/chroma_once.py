"""The peer of a one-shot search: chroma_once.py FOLDER MODEL TOKENIZER QUESTION. It embeds as Chroma's default does."""

import sys

import chromadb
import numpy as np
import onnxruntime
from tokenizers import Tokenizer

folder, model, words, question = sys.argv[1:]
tokenizer = Tokenizer.from_file(words)
tokenizer.no_padding()
ids = np.array([tokenizer.encode(question).ids])
inputs = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
vector = onnxruntime.InferenceSession(model).run(None, inputs)[0][0].mean(axis=0)
chunks = chromadb.PersistentClient(folder, chromadb.Settings(anonymized_telemetry=False)).get_collection("chunks")
print(chunks.query([vector / np.linalg.norm(vector)], n_results=5)["documents"])
