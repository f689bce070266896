"""Writes a BERT or Llama model of the hub as GGUF, for llama-server. Usage: to_gguf.py REPOSITORY FILE"""

import json
import sys
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import safetensors
from huggingface_hub import hf_hub_download


def read(repository: str, name: str) -> Any:
    return json.loads(Path(hf_hub_download(repository, name)).read_text())


def floats(tensor: dict[str, Any]) -> Any:
    if tensor["dtype"] == "BF16":
        return (np.frombuffer(tensor["data"], "<u2").astype("<u4") << 16).view("<f4").reshape(tensor["shape"])
    return np.frombuffer(tensor["data"], "<f4").reshape(tensor["shape"])


def describe_bert(writer: Any, config: Any, tokens: list[str]) -> None:
    writer.add_layer_norm_eps(config["layer_norm_eps"])
    writer.add_causal_attention(False)
    writer.add_pooling_type(gguf.PoolingType.MEAN)
    writer.add_token_type_count(config["type_vocab_size"])
    writer.add_tokenizer_model("bert")
    # llama.cpp marks the start of a word, where WordPiece marks its continuation.
    marker = [token.startswith("[") and token.endswith("]") for token in tokens]
    marked = [t if m else t[2:] if t.startswith("##") else f"\u2581{t}" for t, m in zip(tokens, marker, strict=True)]
    writer.add_token_list(marked)
    writer.add_token_types([gguf.TokenType.CONTROL if m else gguf.TokenType.NORMAL for m in marker])


def describe_llama(writer: Any, config: Any, tokens: list[str], tokenizer: Any, template: str) -> None:
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    added = {token["content"] for token in tokenizer["added_tokens"]}
    writer.add_token_types([gguf.TokenType.CONTROL if t in added else gguf.TokenType.NORMAL for t in tokens])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(template)


def main(repository: str, file: str) -> None:
    config, tokenizer = read(repository, "config.json"), read(repository, "tokenizer.json")
    kind, vocabulary = config["model_type"], tokenizer["model"]["vocab"]
    tokens = sorted(vocabulary, key=vocabulary.get)
    writer = gguf.GGUFWriter(file, kind)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    if kind == "bert":
        describe_bert(writer, config, tokens)
    else:
        template = read(repository, "tokenizer_config.json")["chat_template"]
        describe_llama(writer, config, tokens, tokenizer, template)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH[kind.upper()], config["num_hidden_layers"])
    head = config["hidden_size"] // config["num_attention_heads"]
    for name, tensor in safetensors.deserialize(Path(hf_hub_download(repository, "model.safetensors")).read_bytes()):
        if name.startswith("pooler.") or name.endswith("position_ids"):
            continue
        values = floats(tensor)
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # llama.cpp rotates neighbouring pairs of a head, where transformers rotates its two halves.
            values = values.reshape(-1, 2, head // 2, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
        writer.add_tensor(names.get_name(name, try_suffixes=(".weight", ".bias")), values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main(*sys.argv[1:])
