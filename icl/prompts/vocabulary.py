"""All that a prompt needs to know of a model: its tokenizer and its window."""

from functools import lru_cache
from typing import Any

from icl.prompts.layout import Ids


class Vocabulary:
    def __init__(self, tokenizer: Any, window: int | None, newline_is_eos: bool = False) -> None:
        self.tokenizer = tokenizer
        self.window = window
        self._newline_is_eos = newline_is_eos
        self._anchor = self._bare("a")
        dressed = tuple(tokenizer("a")["input_ids"])
        self.begin: Ids = dressed[: dressed.index(self._anchor[0])]
        self.encode = lru_cache(maxsize=2**16)(self._encode)

    def _bare(self, text: str) -> Ids:
        """No special token is added, and text that looks like one stays text."""
        return tuple(self.tokenizer(text, add_special_tokens=False, split_special_tokens=True, verbose=False).input_ids)

    def _encode(self, text: str) -> Ids:
        if self._newline_is_eos and "\n" in text:
            line, _, rest = text.partition("\n")
            return (*self._encode(line), self.tokenizer.eos_token_id, *self._encode(rest))
        if text[:1].isspace():
            # SentencePiece puts a space of its own before a text, which would double our separator. After a word it
            # does not. Byte-level tokenizers such as GPT-2's give the same ids either way.
            anchored = self._bare("a" + text)
            if anchored[: len(self._anchor)] == self._anchor:
                return anchored[len(self._anchor) :]
        return self._bare(text)
