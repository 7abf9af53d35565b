"""From a model's files to its tokenizer, and to its weights on a device."""

import json
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import torch
import transformers
from transformers import AutoTokenizer, PreTrainedTokenizerFast

from icl.common.errors import IclError, brief
from icl.models import adapters, architecture
from icl.models.checkpoint import Checkpoint
from icl.models.memory import is_out_of_memory
from icl.models.names import Source
from icl.models.options import RunOptions
from icl.models.tokenizer import Tokenizer

# Masks and tables of positions, which older versions of transformers saved and which a model now makes for itself.
_OLD_BUFFER = re.compile(r"(attn|attention)\.bias$|masked_bias|mask$|inv_freq|_cached$|position_ids|_extra_state")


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
    name = checkpoint.base.source.repo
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
                with _without_adapter(checkpoint) as folder:
                    model, report = auto.from_pretrained(folder, trust_remote_code=False, **settings)
        if report["missing_keys"]:  # transformers has filled them with random numbers
            raise ValueError(f"it lacks weights such as {min(report['missing_keys'])}")
    except Exception as error:  # transformers, safetensors and pickle each have their own types
        if is_out_of_memory(error):
            raise
        raise IclError(
            f"Cannot load the model {name} ({brief(error)}).\n"
            "Give a causal language model that transformers has saved, or fetch this one again."
        ) from error
    if unused := sorted(key for key in report["unexpected_keys"] if _matters(key, model)):
        raise IclError(
            f"{name} has weights that transformers does not use, such as {unused[0]}, so its losses would be wrong.\n"
            "If it is quantised, give the original or serve this one. Otherwise give the config.json it was saved with."
        )
    if checkpoint.adapter_files:
        model = adapters.apply(model, checkpoint.home, checkpoint.source.repo)
    return model.eval()


@contextmanager
def _without_adapter(checkpoint: Checkpoint) -> Iterator[Path]:
    """The folder of the weights. transformers would apply an adapter that it found there, and report only on that."""
    if checkpoint.base.adapter is None:
        yield checkpoint.weights[0].parent
        return
    with tempfile.TemporaryDirectory() as folder:
        for file in set(checkpoint.files) - set(checkpoint.adapter_files):
            Path(folder, file.name).symlink_to(file.absolute())
        yield Path(folder)


def _matters(key: str, model: Any) -> bool:
    """Whether a weight belongs to a layer that text passes through. A vision tower or another head does not."""
    if _OLD_BUFFER.search(key):
        return False
    in_use = {*model.get_decoder().modules(), model.get_output_embeddings()}
    stacks = {layer for stack in in_use if isinstance(stack, torch.nn.ModuleList) for layer in stack.modules()}
    for root in (model, model.base_model):  # some checkpoints leave out the first part of each name
        owner = root
        for part in key.split("."):
            if part not in dict(owner.named_children()):
                break
            owner = owner.get_submodule(part)
        if owner in in_use and (owner in stacks or hasattr(owner, "weight")):
            return True
    return False


def _state_dict(file: Path) -> dict[str, torch.Tensor]:
    saved = torch.load(file, map_location="cpu", weights_only=True)
    return {key.removeprefix("module."): value for key, value in saved.items()}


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


@lru_cache(maxsize=4)
def load_tokenizer(source: Source, config_folder: Path, folder: Path, has_vocabulary: bool, *digests: str) -> Tokenizer:
    """Kept between runs, since a tokenizer takes a second to load. An edited file has another digest."""
    config = architecture.load_config(config_folder, source.repo)
    model = None if source.server else architecture.blueprint(config, source.repo)
    try:
        backend = _load_backend(folder, config)
        # Given no files, transformers may make a tokenizer of special tokens alone. One that reads bytes needs none.
        if not has_vocabulary and len(backend) < 256:
            raise ValueError("it has no vocabulary")
        if not backend.chat_template and (file := folder / "chat_template.json").is_file():
            backend.chat_template = json.loads(file.read_bytes())["chat_template"]  # where an image processor keeps it
        tokenizer = Tokenizer(backend, architecture.window_of(config), source.newline_is_eos)
    except Exception as error:  # transformers raises many types for files that it cannot use
        cause = f"Cannot load the tokenizer of {source.repo} ({brief(error)})."
        if not has_vocabulary:
            cause = f"{source.repo} has no tokenizer."
        raise IclError(f"{cause}\nSave the model's tokenizer beside it, with tokenizer.save_pretrained().") from error
    if model is not None:
        architecture.check_embeddings(model, tokenizer, source.repo)
    return tokenizer


@lru_cache(maxsize=16)
def is_given_by(tokenizer: Tokenizer, files: tuple[Path, ...], config_folder: Path, name: str) -> bool:
    """Whether these files alone give the same tokenizer."""

    def described(one: Tokenizer) -> object:
        return one.backend.backend_tokenizer.to_str(), one.begin, one.backend.eos_token_id

    with tempfile.TemporaryDirectory() as folder, suppress(Exception):  # without the others it may fail in any way
        for file in files:
            shutil.copyfile(file, Path(folder, file.name))
        alone = _load_backend(Path(folder), architecture.load_config(config_folder, name))
        return described(Tokenizer(alone, tokenizer.window)) == described(tokenizer)
    return False


def _load_backend(folder: Path, config: Any) -> Any:
    """`config` carries the Hub id, by which transformers corrects some tokenizers' classes. A path would hide it."""
    tokenizer = AutoTokenizer.from_pretrained(folder, config=config, trust_remote_code=False)
    if _is_rebuilt_wrongly(tokenizer, folder / "tokenizer.json"):
        return PreTrainedTokenizerFast.from_pretrained(folder)
    return tokenizer


def _is_rebuilt_wrongly(tokenizer: Any, file: Path) -> bool:
    """Some byte-level tokenizers declare Llama's class. transformers 5.17 obeys, and they then lose every space."""
    if not (file.is_file() and tokenizer.is_fast) or "ByteLevel" in repr(tokenizer.backend_tokenizer.decoder):
        return False
    return "ByteLevel" in json.dumps(json.loads(file.read_bytes()).get("decoder"))
