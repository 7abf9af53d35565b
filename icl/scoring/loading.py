"""From a checkpoint to a scorer on a device."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch
import transformers

from icl.common.errors import IclError, brief
from icl.scoring import Scorer, architecture
from icl.scoring.checked import CheckedScorer, sees_ahead
from icl.scoring.checkpoint import Checkpoint
from icl.scoring.memory import is_out_of_memory
from icl.scoring.options import RunOptions
from icl.scoring.plain import PlainScorer

_OLD_MASK_BUFFER = re.compile(r"\.attn\.(masked_)?bias$")


def choose_device(name: str) -> torch.device:
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() else "mps" if torch.backends.mps.is_available() else "cpu"
    try:
        return torch.empty(0, device=name).device
    except (RuntimeError, AssertionError, ImportError) as error:
        raise IclError(f"The device {name!r} cannot be used here ({brief(error)}).\nUse 'auto' or 'cpu'.") from error


def _warm_up_mkl() -> None:
    """On Intel processors, a function that two threads first call at once may lose digits (pytorch/pytorch#188792)."""
    one_number = torch.ones(1)
    for function in (torch.tanh, torch.erf, torch.exp, torch.log, torch.sqrt, torch.sin, torch.cos):
        function(one_number)


def load_model(checkpoint: Checkpoint, options: RunOptions) -> Any:
    _warm_up_mkl()
    place = options.device_map or choose_device(options.device)
    name = checkpoint.source.repo
    config = architecture.load_config(checkpoint.folder, name)
    auto, weights = architecture.auto_class(config, name), checkpoint.weights
    try:
        # The fused attention kernel has no soft cap, and some versions of transformers leave it out silently.
        capped = getattr(config.get_text_config(), "attn_logit_softcapping", None)
        settings = {"dtype": getattr(torch, options.dtype), "attn_implementation": "eager" if capped else None}
        settings |= {"config": config, "device_map": place, "output_loading_info": True}
        with _quiet():
            if checkpoint.source.state_dict:
                causal: Any = transformers.MODEL_FOR_CAUSAL_LM_MAPPING[type(config)]
                model, report = causal.from_pretrained(None, state_dict=_state_dict(weights[0]), **settings)
            else:
                model, report = auto.from_pretrained(weights[0].parent, trust_remote_code=False, **settings)
        if report["missing_keys"]:  # transformers has filled them with random numbers
            raise ValueError(f"it lacks weights such as {min(report['missing_keys'])}")
        return model.eval()
    except Exception as error:  # transformers, safetensors and pickle each have their own types
        if is_out_of_memory(error):
            raise
        raise IclError(
            f"Cannot load the model {name} ({brief(error)}).\n"
            "Give a causal language model that transformers has saved, or fetch this one again."
        ) from error


def _state_dict(file: Path) -> dict[str, torch.Tensor]:
    saved = torch.load(file, map_location="cpu", weights_only=True)
    return {key.removeprefix("module."): value for key, value in saved.items() if not _OLD_MASK_BUFFER.search(key)}


@contextmanager
def _quiet() -> Iterator[None]:
    """No progress bar of transformers, which would leave a widget in a page, and no report on unused weights."""
    logging: Any = transformers.utils.logging
    was_on, verbosity = logging.is_progress_bar_enabled(), logging.get_verbosity()
    logging.disable_progress_bar()
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        if was_on:
            logging.enable_progress_bar()


def load_scorer(checkpoint: Checkpoint, options: RunOptions) -> Scorer:
    model = load_model(checkpoint, options)
    if sees_ahead(model):
        raise architecture.masked(checkpoint.source.repo)
    if options.engine == "plain":
        return PlainScorer(model)
    return CheckedScorer(
        model, checkpoint.source.repo, checkpoint.vocabulary.window, fall_back=options.engine == "auto"
    )
