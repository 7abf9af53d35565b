"""A GPT-2 or Llama model as llama.cpp's kind of file. It has no tokenizer, since every contender is given ids."""

from pathlib import Path
from typing import Any

import gguf
import torch
from transformers.pytorch_utils import Conv1D

ARCHITECTURES = {"gpt2": gguf.MODEL_ARCH.GPT2, "llama": gguf.MODEL_ARCH.LLAMA}


def _describe(writer: Any, config: Any) -> None:
    writer.add_tokenizer_model("none")
    writer.add_vocab_size(config.vocab_size)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_head_count(config.num_attention_heads)
    if config.model_type == "gpt2":
        writer.add_feed_forward_length(config.n_inner or 4 * config.hidden_size)
        writer.add_layer_norm_eps(config.layer_norm_epsilon)
    else:
        writer.add_feed_forward_length(config.intermediate_size)
        writer.add_head_count_kv(config.num_key_value_heads)
        writer.add_layer_norm_rms_eps(config.rms_norm_eps)
        writer.add_rope_freq_base(config.rope_parameters["rope_theta"])


def _laid_out(model: Any, name: str) -> torch.Tensor:
    layer, _, kind = name.rpartition(".")
    tensor: torch.Tensor = model.get_parameter(name).detach()
    if kind == "weight" and type(model.get_submodule(layer)) is Conv1D:
        return tensor.T
    if layer.endswith(("q_proj", "k_proj")):  # llama.cpp rotates neighbouring rows, and transformers two halves
        halves: torch.Tensor = tensor.unflatten(0, (-1, 2, model.config.head_dim // 2))
        return halves.transpose(1, 2).flatten(0, 2)
    return tensor


def write(model: Any, dtype: str, path: Path) -> None:
    """In bfloat16, vectors and positions stay float32, as llama.cpp needs."""
    config = model.config
    names = gguf.get_tensor_name_map(ARCHITECTURES[config.model_type], config.num_hidden_layers)
    writer = gguf.GGUFWriter(path, config.model_type)
    _describe(writer, config)
    for name, _ in model.named_parameters():
        values = _laid_out(model, name).contiguous().numpy()
        is_halved = dtype == "bfloat16" and values.ndim > 1 and ".wpe." not in name
        kind = gguf.GGMLQuantizationType.BF16 if is_halved else gguf.GGMLQuantizationType.F32
        theirs = names.get_name(name, try_suffixes=(".weight", ".bias"))
        writer.add_tensor(theirs, gguf.quantize(values, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
