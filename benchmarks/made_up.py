"""Random models and requests, so that nothing is downloaded. Speed depends on their shapes alone."""

from pathlib import Path
from string import ascii_lowercase
from typing import Any

import numpy as np
import torch
from tokenizers import Tokenizer, models, pre_tokenizers
from transformers import AutoConfig, AutoModelForCausalLM, PreTrainedTokenizerFast

from icl.scoring import Request
from icl.tasks import Example, Task

OPTIONS = 3
_TINY = {"vocab_size": 256, "hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 2}
_TINY |= {"max_position_embeddings": 1024, "bos_token_id": 0, "eos_token_id": 0}
SMALL: dict[str, dict[str, Any]] = {
    "GPT-2": _TINY | {"model_type": "gpt2"},
    "GPT-J": _TINY | {"model_type": "gptj", "rotary_dim": 8},
    "Llama": _TINY | {"model_type": "llama", "intermediate_size": 128, "num_key_value_heads": 1},
}
LARGE: dict[str, dict[str, Any]] = {
    "GPT-2 Large": {"model_type": "gpt2", "n_embd": 1280, "n_layer": 36, "n_head": 20},
    "GPT-J 6B": {"model_type": "gptj"},
}


def model(shape: dict[str, Any], device: torch.device, dtype: torch.dtype) -> Any:
    torch.manual_seed(0)
    with device:
        return AutoModelForCausalLM.from_config(AutoConfig.for_model(**shape), dtype=dtype).eval()


def sharp_model(shape: dict[str, Any], device: torch.device, dtype: torch.dtype) -> Any:
    """With weights large enough for a wrong mask or position to show."""
    made = model(shape, torch.device("cpu"), torch.float32)
    with torch.no_grad():
        for matrix in (parameter for parameter in made.parameters() if parameter.ndim > 1):
            matrix.normal_(std=0.3)
    return made.to(device, dtype)


def byte_tokenizer() -> Any:
    letters = sorted(pre_tokenizers.ByteLevel.alphabet())
    tokenizer = Tokenizer(models.BPE({letter: i for i, letter in enumerate(letters)}, []))
    tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
    return PreTrainedTokenizerFast(tokenizer_object=tokenizer)


def save(made: Any, folder: Path, tokenizer: Any = None) -> str:
    """As a model's folder. Unless a tokenizer is given, each byte is a token."""
    (tokenizer or byte_tokenizer()).save_pretrained(folder)
    made.save_pretrained(folder)
    return str(folder)


def task(number: int, items: int) -> Task:
    """Three classes. With a token for each byte, an input has 20 to 50 tokens, and a label 2 to 4."""
    random, classes = np.random.RandomState(number), ("a", "be", "sea")

    def examples(count: int) -> tuple[Example, ...]:
        texts = ["".join(random.choice(list(ascii_lowercase), size)) for size in random.randint(20, 51, size=count)]
        return tuple(Example(text, classes[i % OPTIONS], classes) for i, text in enumerate(texts))

    return Task(f"made-up-{number}", "classification", examples(64), examples(items))


def cell(method: str, items: int, k: int = 16) -> list[Request]:
    """One cell's requests. An input has 20 to 50 tokens, and a label 1 to 3."""
    random = np.random.RandomState(0)

    def ids(n: int) -> tuple[int, ...]:
        return tuple(random.randint(256, size=n).tolist())

    demonstrations, labels = ids(k * 37), [ids(n + 1) for n in range(OPTIONS)]
    texts = [ids(n) for n in random.randint(20, 51, size=items)]
    if method == "direct":
        return [Request(demonstrations + text, label) for text in texts for label in labels]
    return [Request(demonstrations + label, text) for text in texts for label in labels]
