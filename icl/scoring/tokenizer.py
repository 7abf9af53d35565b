"""Loading a model's tokenizer, as the class that its files were made for."""

import json
from functools import lru_cache
from pathlib import Path
from typing import Any

from transformers import AutoTokenizer, PreTrainedTokenizerFast

from icl.common.errors import IclError, brief
from icl.prompts.vocabulary import Vocabulary
from icl.scoring import architecture
from icl.scoring.address import SPARE_TOKENS
from icl.scoring.names import Source


@lru_cache(maxsize=4)
def load_vocabulary(source: Source, folder: Path, *digests: str) -> Vocabulary:
    """Kept between runs, since a tokenizer takes a second to load. An edited file has another digest."""
    config = architecture.load_config(folder, source.repo)
    text = config.get_text_config()
    window = getattr(text, "max_position_embeddings", None) or getattr(text, "max_seq_len", None)
    if window and source.server:
        window -= SPARE_TOKENS
    model = None if source.server else architecture.blueprint(config, source.repo)
    try:
        vocabulary = Vocabulary(_load_tokenizer(folder, config), window, source.newline_is_eos)
    except Exception as error:  # transformers raises many types for files that it cannot use
        raise IclError(
            f"Cannot load the tokenizer of {source.repo} ({brief(error)}).\n"
            "Give a causal language model that transformers has saved, with its tokenizer."
        ) from error
    if model is not None:
        architecture.check_embeddings(model, vocabulary, source.repo)
    return vocabulary


def _load_tokenizer(folder: Path, config: Any) -> Any:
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
