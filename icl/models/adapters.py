"""Adapters, such as LoRA, which peft applies. It takes seconds to import, so that waits until one is loaded."""

import warnings
from pathlib import Path
from typing import Any

from icl.common.errors import IclError, brief
from icl.models.memory import is_out_of_memory

_MERGE = "Merge it with peft's merge_and_unload(), save that model and its tokenizer to a new folder, and give that."


def check(settings: dict[str, Any], name: str) -> None:
    """The engines call the adapted layers themselves, so an adapter that acts outside them would be ignored."""
    kind = settings.get("peft_type")
    if settings.get("num_virtual_tokens") or settings.get("alora_invocation_tokens") or kind in ("XLORA", "POLY"):
        raise IclError(
            f"The {kind} adapter {name} adds to each prompt or depends on it, which is not supported.\n"
            "Give an adapter that only changes the model's layers, such as LoRA, DoRA or IA3."
        )
    if settings.get("task_type") not in (None, "CAUSAL_LM"):
        raise IclError(
            f"The adapter {name} was trained for {settings['task_type']}, and not to predict text.\n"
            "Give one whose task_type is CAUSAL_LM."
        )


def apply(model: Any, folder: Path, name: str) -> Any:
    """The model with the adapter in its layers. Merging would round the change away in half precision."""
    from peft import PeftModel

    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # weights that do not match are refused below
            adapted = PeftModel.from_pretrained(model, str(folder), torch_device="cpu")
            report = adapted.load_adapter(str(folder), "default", torch_device="cpu")  # only this call reports
    except Exception as error:  # peft, torch and safetensors each have their own types
        if is_out_of_memory(error):
            raise
        raise IclError(f"Cannot apply the adapter {name} to its base ({brief(error)}).\n{_MERGE}") from error
    if unmatched := [*report.missing_keys, *report.unexpected_keys]:
        raise IclError(
            f"The adapter {name} does not match its base: only one of the two has {min(unmatched)}.\n"
            "Check base_model_name_or_path and target_modules in its adapter_config.json."
        )
    return adapted.get_base_model()
