"""Convert SmolLM2 from a Hugging Face folder to GGUF: to_gguf.py MODEL_DIR OUT_FILE.

conda-forge's llama.cpp ships no converter. This one knows a single shape of model:
the Llama architecture with tied embeddings and SmolLM's byte-level BPE.
"""

# `make lint` runs without the engines' packages.
# mypy: disable-error-code="import-not-found"

import json
import sys
from pathlib import Path
from typing import Any

import gguf
import torch
from safetensors.torch import load_file


def read_json(path: Path) -> Any:
    return json.loads(path.read_text(encoding="utf-8"))


def add_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    heads = config["num_attention_heads"]
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(heads)
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_dimension_count(config["hidden_size"] // heads)
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)


def add_vocabulary(writer: gguf.GGUFWriter, folder: Path) -> None:
    tokenizer = read_json(folder / "tokenizer.json")
    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    special = {t["content"] for t in tokenizer["added_tokens"] if t["special"]}
    kinds = gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.CONTROL if token in special else kinds.NORMAL for token in tokens])
    writer.add_add_bos_token(False)
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer)


def interleave_rotary(weight: torch.Tensor, heads: int) -> torch.Tensor:
    """Hugging Face rotates row i with row i + half a head; llama.cpp, neighbours."""
    halves = weight.reshape(heads, 2, -1, weight.shape[1])
    return halves.transpose(1, 2).reshape(weight.shape)


def add_weights(writer: gguf.GGUFWriter, folder: Path, config: dict[str, Any]) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for source, weight in load_file(folder / "model.safetensors").items():
        name = names.get_name(source, try_suffixes=(".weight",))
        if name is None:
            sys.exit(f"to_gguf: {source} is not a Llama tensor")
        if ".attn_q." in name:
            weight = interleave_rotary(weight, config["num_attention_heads"])
        elif ".attn_k." in name:
            weight = interleave_rotary(weight, config["num_key_value_heads"])
        # llama.cpp takes norm vectors in 32 bits only.
        dtype = torch.float32 if weight.dim() == 1 else torch.float16
        writer.add_tensor(name, weight.to(dtype).numpy())


def main() -> None:
    folder, out = map(Path, sys.argv[1:])
    config = read_json(folder / "config.json")
    writer = gguf.GGUFWriter(out, "llama")
    add_shape(writer, config)
    add_vocabulary(writer, folder)
    add_weights(writer, folder, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    main()
