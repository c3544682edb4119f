"""Converts SmolLM2's published weights to an 8-bit GGUF file, the format that Ollama loads.

Ollama can convert them too, but holds three full-size copies on the disk while it does.
"""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import gguf
from gguf.utility import SafetensorsLocal
from numpy.typing import NDArray

BF16 = gguf.GGMLQuantizationType.BF16
EIGHT_BITS = gguf.GGMLQuantizationType.Q8_0


def convert(folder: Path, target: Path) -> None:
    """Writes the GGUF file `target` from the model's Hugging Face files in `folder`."""
    config = json.loads((folder / "config.json").read_bytes())
    writer = gguf.GGUFWriter(target, "llama")
    _add_shape(writer, config)
    _add_tokenizer(writer, json.loads((folder / "tokenizer.json").read_bytes()), config)
    for name, values in _tensors(folder / "model.safetensors", config):
        if values.ndim == 1:
            writer.add_tensor(name, values)
        else:
            writer.add_tensor(name, gguf.quantize(values, EIGHT_BITS), raw_dtype=EIGHT_BITS)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_shape(writer: gguf.GGUFWriter, config: Mapping[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])


def _add_tokenizer(
    writer: gguf.GGUFWriter, tokenizer: Mapping[str, Any], config: Mapping[str, Any]
) -> None:
    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    special = {added["content"] for added in tokenizer["added_tokens"]}
    kinds = [gguf.TokenType.CONTROL if x in special else gguf.TokenType.NORMAL for x in tokens]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def _tensors(file: Path, config: Mapping[str, Any]) -> Iterator[tuple[str, NDArray[Any]]]:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    head_size = config["hidden_size"] // config["num_attention_heads"]
    with SafetensorsLocal(file) as stored:
        for key, tensor in stored.items():
            if tensor.dtype != BF16.name:
                raise ValueError(f"{key} is {tensor.dtype}, not {BF16.name}")
            values = gguf.dequantize(tensor.mmap_bytes(), BF16).reshape(tensor.shape)
            if key.endswith(("q_proj.weight", "k_proj.weight")):
                values = values[_paired_rows(len(values), head_size)]
            yield f"{names[key.removesuffix('.weight')]}.weight", values


def _paired_rows(rows: int, head_size: int) -> list[int]:
    """Returns the order in which GGUF expects the rows of a query or key matrix.

    Rotary position embeddings rotate each attention head's rows in pairs. The two rows of a pair
    are half a head apart in the published weights, and adjacent in GGUF.
    """
    half = head_size // 2
    return [
        row
        for head in range(0, rows, head_size)
        for first in range(head, head + half)
        for row in (first, first + half)
    ]
