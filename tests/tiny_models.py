"""Tiny random models of many architectures, with weights large enough for a wrong mask or position to show."""

import torch
from transformers import AutoConfig, AutoModelForCausalLM

_LLAMA = {"intermediate_size": 32, "num_key_value_heads": 1}
ARCHITECTURES = {
    "gpt2": {},
    "gptj": {"rotary_dim": 4},
    "xglm": {"ffn_dim": 32},
    "opt": {"ffn_dim": 32, "word_embed_proj_dim": 16},
    "llama": _LLAMA,
    "qwen2": _LLAMA,
    "qwen3": _LLAMA | {"head_dim": 8},
    "mistral": _LLAMA | {"sliding_window": 8},
    "gemma2": _LLAMA | {"head_dim": 8, "final_logit_softcapping": 2.0, "attn_logit_softcapping": 1.0},
    "granite": _LLAMA | {"logits_scaling": 4.0},
    "cohere": _LLAMA | {"logit_scale": 0.5},
    "qwen3_moe": _LLAMA | {"head_dim": 8, "num_experts": 2, "num_experts_per_tok": 1, "moe_intermediate_size": 8},
    "gpt_neo": {"attention_types": [[["global", "local"], 1]], "window_size": 100},
    "bloom": {},
    "mamba": {"state_size": 4},
    "lfm2": _LLAMA | {"layer_types": ["conv", "full_attention"]},
}


def tiny(architecture, seed=0, **changes):
    size = {"vocab_size": 64, "hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
    size |= (
        {"max_position_embeddings": 512, "bos_token_id": 0, "eos_token_id": 0} | ARCHITECTURES[architecture] | changes
    )
    if architecture in ("bloom", "mamba"):
        del size["max_position_embeddings"]
    torch.manual_seed(seed)
    attention = "eager" if architecture == "gemma2" else None
    model = AutoModelForCausalLM.from_config(AutoConfig.for_model(architecture, **size), attn_implementation=attention)
    with torch.no_grad():
        for parameter in model.parameters():
            if parameter.ndim > 1:
                parameter.normal_(std=0.3)
    return model.eval()
