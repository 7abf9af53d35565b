"""What kind of model a configuration describes, and whether it can give a score. No weights are needed."""

from contextlib import suppress
from copy import deepcopy
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers import AutoConfig, AutoModelForCausalLM, AutoModelForImageTextToText

from icl.common.errors import IclError, brief
from icl.models.tokenizer import Tokenizer

CAUSAL = "Give a causal language model, which predicts each token from those before it, such as openai-community/gpt2."
TOLERANCE = {torch.float32: 1e-4, torch.float16: 0.02, torch.bfloat16: 0.15}  # nats a token


def masked(name: str) -> IclError:
    return IclError(
        f"{name} is a masked model: it reads both ways, so it would see the answer that it scores.\n{CAUSAL}"
    )


def load_config(folder: Path, name: str) -> Any:
    """The configuration of a causal model. Any other is refused."""
    try:
        config = AutoConfig.from_pretrained(folder, trust_remote_code=False)
        config.get_text_config()
    except Exception as error:  # transformers raises many types for files that it cannot use
        raise IclError(
            f"Cannot use the config.json of {name} ({brief(error)}).\n"
            "Give a causal language model that this version of transformers knows, with no code of its own."
        ) from error
    check_causal(config, name)
    config.name_or_path = name
    return config


def check_causal(config: Any, name: str) -> None:
    text = config.get_text_config()
    if config.is_encoder_decoder:
        raise IclError(f"{name} is an encoder-decoder model, which does not score a prompt as one text.\n{CAUSAL}")
    # transformers loads such an encoder as a "causal" model, but masks nothing unless its configuration says so.
    is_encoder = type(config) in transformers.MODEL_FOR_MASKED_LM_MAPPING
    made_causal = getattr(text, "is_decoder", False) or getattr(text, "causal", False)
    if (is_encoder and not made_causal) or getattr(text, "is_causal", True) is False:
        raise masked(name)


@torch.no_grad()
def sees_ahead(model: Any) -> bool:
    """Whether later tokens change what the model predicts from earlier ones, whatever its configuration says."""
    one, other = (torch.tensor([[11, 12, *rest]], device=model.device) for rest in ([13, 14], [15, 16]))
    first, second = (model(input_ids=ids, use_cache=False).logits[0, :2].float() for ids in (one, other))
    return bool((first - second).abs().max() > 10 * TOLERANCE[model.dtype])


def window_of(config: Any) -> int | None:
    text = config.get_text_config()
    return getattr(text, "max_position_embeddings", None) or getattr(text, "max_seq_len", None)


def auto_class(config: Any, name: str) -> Any:
    """What loads the model. One that also reads images is given text alone."""
    if type(config) in transformers.MODEL_FOR_CAUSAL_LM_MAPPING:
        return AutoModelForCausalLM
    if type(config) in transformers.MODEL_FOR_IMAGE_TEXT_TO_TEXT_MAPPING:
        return AutoModelForImageTextToText
    raise IclError(f"{name} is a {config.model_type} model, which does not predict text.\n{CAUSAL}")


def blueprint(config: Any, name: str) -> Any:
    """The model's layers, with sizes and no numbers."""
    auto = auto_class(config, name)
    try:
        with torch.device("meta"):
            model = auto.from_config(deepcopy(config))
    except Exception as error:  # each architecture rejects a configuration in its own way
        raise IclError(f"Cannot build the model {name} from its config.json ({brief(error)}).\n{CAUSAL}") from error
    attention = [layer.is_causal for layer in model.modules() if hasattr(layer, "is_causal")]
    if not config.sub_configs and attention and not any(attention):
        raise masked(name)
    return model


def text_parameters(model: Any) -> int:
    """How many parameters a token of text passes through. Those that read images are not among them."""
    if model.config.get_text_config() is model.config:
        return int(model.num_parameters())
    parts = [model.get_decoder(), model.get_output_embeddings()]
    return sum(parameter.numel() for parameter in torch.nn.ModuleList(parts).parameters())


def check_embeddings(model: Any, tokenizer: Tokenizer, name: str) -> None:
    """Some models have no embedding for a special token that no prompt of text holds, such as an image's."""
    backend, embeddings = tokenizer.backend, model.get_input_embeddings().weight.shape[0]
    ids = set(backend.get_vocab().values())
    special = {i for i, token in backend.added_tokens_decoder.items() if token.special}
    used = {*tokenizer.begin, backend.eos_token_id, *(ids - special)} - {None}
    with suppress(IclError):  # it may have no chat template
        used.update(tokenizer.conversation(["a", "b", "c"])[0])
    if max(used) >= embeddings:
        raise IclError(
            f"The tokenizer of {name} has {max(ids) + 1:,} ids, but the model has only {embeddings:,} embeddings.\n"
            "Save the tokenizer that it was trained with beside it, or call resize_token_embeddings and save it again."
        )
